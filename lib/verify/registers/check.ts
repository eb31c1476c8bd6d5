/**
 * Shows that no register that added code changes is seen afterwards, and that none it borrows is still in use.
 *
 * @module
 */

import { scalarName, SCC, SGPR_LIMIT } from "../../isa/registers.ts";
import { Flow } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import { FIRST_VGPR } from "../passes.ts";
import type { Graph } from "../program/graph.ts";
import { Edge, FarJump } from "../program/listing.ts";
import { Borrow, Clobber, type Obligations, registerName, Resource } from "../program/obligations.ts";
import { includes, scalarResult } from "../program/operands.ts";
import type { NamedRegisters } from "./named.ts";
import { ScalarAccesses } from "./scalar_accesses.ts";
import { ScalarReads } from "./scalar_reads.ts";
import { VectorUses } from "./vector_uses.ts";

/**
 * A far jump borrows its pair, and leaves an address in it. One with a carry chain does the same to SCC, as does
 * a correction with one.
 */
export function noteFarJumps(graph: Graph, { clobbers, borrows, needs }: Obligations): void {
  const { isa, rules, farJumps, carries, code, findings, pieces } = graph.listing;
  for (let row = 0; row < carries.count; row++) {
    const [at, onward] = [carries.get(row, Edge.From), carries.get(row, Edge.To)];
    borrows.add(SCC, at);
    if (graph.listing.has(onward)) clobbers.add(SCC, at, onward, 0);
  }
  for (let row = 0; row < farJumps.count; row++) {
    const at = farJumps.get(row, FarJump.GetPc);
    const pair = scalarResult(isa, code.words[at]);
    const target = graph.taken[graph.blockOf(farJumps.get(row, FarJump.SetPc))];
    if (pair === rules.reservedPair) {
      findings.inCode({ kind: "bad-route" }, at, pieces.originOf(at), `a far jump borrows ${scalarName(pair, 2)}`);
    }
    if (pair < SGPR_LIMIT) needs.add(Resource.Sgprs, at, pair + 2);
    else needs.add(Resource.Vcc, at, 1);
    for (let register = pair; register < pair + 2; register++) {
      borrows.add(register, at);
      if (target >= 0) clobbers.add(register, at, graph.first(target), 0);
    }
    const carry = farJumps.get(row, FarJump.Carry);
    if (carry === 0) continue;
    borrows.add(SCC, carry);
    if (target >= 0) clobbers.add(SCC, carry, graph.first(target), 0);
  }
}

export function checkRegisters(graph: Graph, named: NamedRegisters, obligations: Obligations): void {
  const { clobbers, borrows, preserved, shared } = obligations;
  if (clobbers.count + borrows.count === 0) return;
  const { listing } = graph;
  const { findings, code, pieces } = listing;
  let reads: ScalarReads | undefined;
  let accesses: ScalarAccesses | undefined;
  const vectors = new VectorUses(graph, named, obligations);
  // Such a register needs no search: each site that has it writes it first, and is done with it at its end.
  const isPrivate = (register: number): boolean =>
    register < listing.isa.registers.sgprCount && !includes(shared, 0, register) && !named.hasScalar(register);
  const addresses = (path: readonly number[]): number[] => path.map((at) => code.address(at));

  for (let row = 0; row < clobbers.count && !findings.isFull; row++) {
    const register = clobbers.get(row, Clobber.Register);
    if (isPrivate(register)) continue;
    const onward = clobbers.get(row, Clobber.Onward);
    const path = register < FIRST_VGPR
      ? (reads ??= new ScalarReads(graph, named, preserved)).find(register, onward)
      : vectors.findRead(register - FIRST_VGPR, onward, clobbers.get(row, Clobber.IsExposed) === 1);
    if (path === undefined) continue;
    const write = clobbers.get(row, Clobber.Write);
    const reader = path.at(-1)!;
    const name = registerName(listing.isa, register);
    const flow = listing.isa.flow[listing.id(reader)];
    const how = flow === Flow.Next || flow === Flow.ConditionalBranch ? "reads it" : "leads to code that may read it";
    const message = `added code changes ${name}, and ${listing.name(reader)} at ${hex(code.address(reader))} ${how}`;
    const fault = { kind: "clobber", register: name, path: addresses([write, ...path]) } as const;
    findings.inCode(fault, write, pieces.originOf(write), message);
  }

  for (let row = 0; row < borrows.count && !findings.isFull; row++) {
    const register = borrows.get(row, Borrow.Register);
    const at = borrows.get(row, Borrow.At);
    if (isPrivate(register)) continue;
    const load = register >= FIRST_VGPR ? vectors.findLoad(register - FIRST_VGPR, at) : undefined;
    const busy = load && { path: load, reason: "a load may still write it" } ||
      (register < FIRST_VGPR ? (accesses ??= new ScalarAccesses(graph, named)).find(register, at) : undefined);
    if (busy === undefined) continue;
    const name = registerName(listing.isa, register);
    const fault = { kind: "busy-register", register: name, path: addresses(busy.path) } as const;
    findings.inCode(fault, at, pieces.originOf(at), `added code borrows ${name}, but ${busy.reason}`);
  }
  reads?.release();
  accesses?.release();
}
