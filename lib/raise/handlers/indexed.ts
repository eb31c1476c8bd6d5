/**
 * VGPRs that M0 selects. The registers that it can reach become vectors with a dynamic index, which LLVM lowers in the
 * same way again.
 *
 * @module
 */

import { M0 } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import type { Value } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { FIRST_VGPR } from "../registers.ts";

/** The longest vector that the back end indexes in registers. */
const CHUNK = 32;

/** A number that the index cannot exceed, from how its own block computed it. */
export function indexLimit(index: Value, depth: number = 6): number {
  if (index.constant !== undefined) return Number(index.constant);
  if (depth === 0 || !["and", "umin", "add", "or", "shl"].includes(index.op)) return Infinity;
  const [left, right] = index.args.map((input) => indexLimit(input, depth - 1));
  if (index.op === "and" || index.op === "umin") return Math.min(left, right);
  return index.op === "shl" ? (left + 1) * 2 ** right - 1 : left + right;
}

interface Chunk {
  /** Numbers in the register file. */
  readonly registers: readonly number[];
  readonly vector: Value;
  readonly index: Value;
  readonly isChosen: Value;
}

function reachable(operation: Operation, operand: Operand): Chunk[] {
  const { b, context } = operation, m0 = context.registers.read(M0);
  const first = operation.vgpr(operand) ?? operation.unsupported("it indexes from something that is no VGPR");
  const count = Math.min(indexLimit(m0) + 1, FIRST_VGPR + context.kernel.descriptor.allocatedVgprs - first);
  return Array.from({ length: Math.ceil(count / CHUNK) }, (_, chunk) => {
    const start = chunk * CHUNK, length = Math.min(CHUNK, count - start);
    const registers = Array.from({ length }, (_, n) => first + start + n);
    const words = registers.map((register) => operation.inOwnLanes(context.registers.read(register)));
    while (words.length < 2 || words.length & words.length - 1) words.push(b.i32(0));
    const isChosen = b.compare("ult", b.sub(m0, start), length);
    return { registers, vector: b.vector(words), index: b.and(m0, words.length - 1), isChosen };
  });
}

/** Past the wave's registers, a read gives v0. */
function readIndexed(operation: Operation): Value {
  const { b, context } = operation;
  return reachable(operation, operation.sources[0]).reduce(
    (other, { vector, index, isChosen }) => b.select(isChosen, b.element(vector, index), other),
    operation.inOwnLanes(context.registers.read(FIRST_VGPR)),
  );
}

/** Past the wave's registers, a write is dropped. */
function writeIndexed(operation: Operation, word: Value): void {
  const { b } = operation;
  for (const { registers, vector, index, isChosen } of reachable(operation, operation.destination)) {
    const changed = b.select(isChosen, b.withElement(vector, word, index), vector);
    registers.forEach((register, n) => operation.writeVgpr(register, b.element(changed, n)));
  }
}

export function addIndexedMoves(handlers: Handlers): void {
  const add = (name: string, move: (operation: Operation) => void): void => {
    handlers.set(
      name,
      (each) => each.opcode.dpp === "none" ? move(each) : each.unsupported("it has both DPP and an index"),
    );
  };
  add("v_movrels_b32", (operation) => operation.write(readIndexed(operation)));
  add("v_movreld_b32", (operation) => writeIndexed(operation, operation.source(0)));
  add("v_movrelsd_b32", (operation) => writeIndexed(operation, readIndexed(operation)));
}
