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

/** The source's offset and the destination's, for the instructions that take both from M0. */
export function twoOffsets({ b, context }: Operation): Value[] {
  return [0, 16].map((first) => b.field(context.registers.read(M0), first, 10));
}

function reachable(operation: Operation, operand: Operand, offset: Value): Chunk[] {
  const { b, context } = operation;
  const first = operation.vgpr(operand) ?? operation.unsupported("it indexes from something that is no VGPR");
  const count = Math.min(indexLimit(offset) + 1, FIRST_VGPR + context.kernel.descriptor.allocatedVgprs - first);
  return Array.from({ length: Math.ceil(count / CHUNK) }, (_, chunk) => {
    const start = chunk * CHUNK, length = Math.min(CHUNK, count - start);
    const registers = Array.from({ length }, (_, n) => first + start + n);
    const words = registers.map((register) => operation.inOwnLanes(context.registers.read(register)));
    while (words.length < 2 || words.length & words.length - 1) words.push(b.i32(0));
    const isChosen = b.compare("ult", b.sub(offset, start), length);
    return { registers, vector: b.vector(words), index: b.and(offset, words.length - 1), isChosen };
  });
}

/** Past the wave's registers, a read gives v0. */
function readIndexed(operation: Operation, operand: Operand, offset: Value): Value {
  const { b, context } = operation;
  return reachable(operation, operand, offset).reduce(
    (other, { vector, index, isChosen }) => b.select(isChosen, b.element(vector, index), other),
    operation.inOwnLanes(context.registers.read(FIRST_VGPR)),
  );
}

/** Past the wave's registers, a write is dropped. */
function writeIndexed(operation: Operation, operand: Operand, offset: Value, word: Value): void {
  const { b } = operation;
  for (const { registers, vector, index, isChosen } of reachable(operation, operand, offset)) {
    const changed = b.select(isChosen, b.withElement(vector, word, index), vector);
    registers.forEach((register, n) => operation.writeVgpr(register, b.element(changed, n)));
  }
}

export function addIndexedMoves(handlers: Handlers): void {
  const add = (
    name: string,
    move: (operation: Operation, target: Operand, source: Operand, m0: Value) => void,
  ): void => {
    handlers.set(name, (each) => {
      if (each.opcode.dpp !== "none") each.unsupported("it has both DPP and an index");
      move(each, each.operands[0], each.operands[1], each.context.registers.read(M0));
    });
  };
  add("v_movrels_b32", (each, _, source, m0) => each.write(readIndexed(each, source, m0)));
  add("v_movreld_b32", (each, target, _, m0) => writeIndexed(each, target, m0, each.source(0)));
  add("v_movrelsd_b32", (each, target, source, m0) => writeIndexed(each, target, m0, readIndexed(each, source, m0)));
  add("v_movrelsd_2_b32", (each, target, source) => {
    const [from, to] = twoOffsets(each);
    writeIndexed(each, target, to, readIndexed(each, source, from));
  });
  add("v_swaprel_b32", (each, target, source) => {
    const [from, to] = twoOffsets(each), old = readIndexed(each, target, to);
    writeIndexed(each, target, to, readIndexed(each, source, from));
    each.context.commit();
    writeIndexed(each, source, from, old);
  });
}
