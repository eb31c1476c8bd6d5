/**
 * Tells the atomics with which passes count from those with which a kernel may release or acquire.
 *
 * @module
 */

import { operandCode, operandOf } from "../../isa/fields.ts";
import { Role } from "../../isa/roles.ts";
import { buffersOf } from "../../object/buffers.ts";
import { bufferHolding } from "../data/buffers.ts";
import type { Graph } from "../program/graph.ts";
import { integerSource, scalarResult, scalarSource } from "../program/operands.ts";
import { Operands } from "../sites/operands.ts";

const operands = new Operands();

/** The instruction that runs before the one at `at`, or 0 unless there is just one. */
function onlyBefore(graph: Graph, at: number): number {
  const block = graph.blockOf(at);
  if (at !== graph.first(block)) return graph.listing.previous(at);
  const jumper = graph.firstJumper(block);
  if (graph.isFallenInto(block)) return jumper < 0 ? graph.last(block - 1) : 0;
  return jumper >= 0 && graph.nextJumper(jumper) < 0 ? graph.last(jumper) : 0;
}

/** What a pair holds before `use`, if that is the PC plus constants. */
function addressIn(graph: Graph, pair: number, use: number): number | undefined {
  const { listing, listing: { isa, code, table, encodingAt } } = graph;
  const seen = new Set([0]);
  let sum = 0;
  for (let at = onlyBefore(graph, use); !seen.has(at); at = onlyBefore(graph, at)) {
    seen.add(at);
    operands.load(table, encodingAt[at], 0);
    if (!operands.writes.subarray(0, operands.writeCount).some((register) => (register & ~1) === pair)) continue;
    if (scalarResult(isa, code.words[at]) !== pair) return undefined;
    if (listing.role(at) === Role.GetPc) return code.address(at) + 4 + sum;
    if (listing.role(at) !== Role.Add64 || scalarSource(isa, code.words[at], 0) !== pair) return undefined;
    sum += integerSource(code.words, at, 1) ?? NaN;
  }
  return undefined;
}

/** Whether it adds to 64 bits in a pass's buffer, or subtracts from them, and returns nothing. */
export function isCounter(graph: Graph, at: number): boolean {
  const { listing, listing: { isa, code: { words, object } } } = graph;
  const buffers = buffersOf(object);
  if (buffers.length === 0 || !/^global_atomic_(add|sub)_u64$/.test(listing.name(at))) return false;
  if (words[at + 1] >>> 20 & 1) return false;
  const pair = isa.registers.scalarOf(operandCode(operandOf(isa.opcode(graph.listing.id(at)), "saddr"), words, at));
  return bufferHolding(buffers, addressIn(graph, pair, at) ?? NaN, 1) !== undefined;
}
