/**
 * Hides the zero in `0 - x`. LLVM 22 folds that into the next instruction as `-x`, which has the wrong sign if x is 0.
 *
 * @module
 */

import type { Builder } from "./builder.ts";
import { bitsOf, type Block, type Value } from "./graph.ts";

/** How many operations back a zero is looked for. A pair of halves is five away from its constant. */
const DEPTH = 7;
const MOVES = ["bitcast", "fneg", "fabs", "insertelement"];
const CHOICES = ["phi", "select", "merge"];

/** Whether LLVM may find that the value, or an element of it, is a zero of either sign. */
function mayBeZero(value: Value, followsChoices: boolean, depth: number = DEPTH): boolean {
  const { op, args, constant, type } = value;
  if (constant !== undefined) return type !== "i1" && BigInt.asUintN(bitsOf(type) - 1, constant) === 0n;
  if (op === "trunc") {
    const [whole, count] = args[0].op === "lshr" ? args[0].args : [args[0]];
    return whole.constant !== undefined && BigInt.asUintN(15, whole.constant >> (count?.constant ?? 0n)) === 0n;
  }
  const inputs = MOVES.includes(op) ? args.slice(0, 2) : followsChoices && CHOICES.includes(op) ? args : [];
  return depth > 0 && inputs.some((input) => mayBeZero(input, followsChoices && op !== "phi", depth - 1));
}

/** The arguments from which the operation subtracts, once LLVM has moved the signs about. */
function zerosIn({ op, args }: Value): number[] {
  const places = op === "fadd" || op === "fsub" ? [0, 1] : op === "fma" ? [2] : [];
  const subtracts = op === "fsub" || (places.length > 0 && args.some((input) => input.op === "fneg"));
  return places.filter((n) => mayBeZero(args[n], subtracts));
}

export function hideZeros(blocks: readonly Block[], b: Builder): void {
  for (const block of blocks) {
    const { values } = b.block = block;
    block.values = [];
    for (const value of values) {
      for (const n of zerosIn(value)) value.args[n] = b.opaque(value.args[n]);
      block.values.push(value);
    }
  }
}
