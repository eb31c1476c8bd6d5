/**
 * The constants that scalar instructions carry: branch offsets, inline integers and literals.
 *
 * @module
 */

import { inlineInteger } from "./constants.ts";
import { fieldWidth, readField } from "./fields.ts";
import { INLINE_ZERO, LITERAL32, LITERAL64 } from "./registers.ts";
import type { Field } from "./types.ts";

/** A short branch reaches this many bytes either way from the instruction that follows it, less 4 forwards. */
export const BRANCH_REACH = 0x20000;
export const BRANCH_BYTES = 4;

const LAST_INLINE_POSITIVE = INLINE_ZERO + 64;

/** How many bytes a branch or `s_call_i64` goes from its own address. */
export function branchDistance(word: number): number {
  return 4 + 4 * (word << 16 >> 16);
}

export function branchReaches(from: number, to: number): boolean {
  const distance = to - from - 4;
  return distance >= -BRANCH_REACH && distance < BRANCH_REACH;
}

/** The same branch, at `from`, going to `to`. */
export function withBranchTarget(word: number, from: number, to: number): number {
  return (word & 0xffff0000 | (to - from - 4) / 4 & 0xffff) >>> 0;
}

/** The operand code of an integer from -16 to 64. */
export function inlineCode(value: number): number {
  return value >= 0 ? INLINE_ZERO + value : LAST_INLINE_POSITIVE - value;
}

/**
 * The integer that source operand `code` of the one-word instruction at `at` stands for; undefined if it is a register
 * or a float. A 32-bit literal is read as unsigned.
 */
export function integerOperand(code: number, words: Uint32Array, at: number): number | undefined {
  if (code === LITERAL32) return words[at + 1];
  if (code === LITERAL64) return readInteger64(words, at + 1);
  return inlineInteger(code);
}

export function readInteger64(words: Uint32Array, at: number): number {
  return (words[at + 1] | 0) * 2 ** 32 + words[at];
}

export function writeInteger64(words: Uint32Array, at: number, value: number): void {
  words[at] = value;
  words[at + 1] = Math.floor(value / 2 ** 32);
}

/** How many bytes `s_add_pc_i64` goes from its own address; undefined if a register decides. */
export function relativeJumpDistance(words: Uint32Array, at: number, length: number): number | undefined {
  const code = words[at] & 0xff;
  const operand = integerOperand(code, words, at);
  if (operand === undefined) return undefined;
  return 4 * length + (code === LITERAL32 ? operand | 0 : operand);
}

export function readSignedField(field: Field, words: Uint32Array, at: number): number {
  const spare = 32 - fieldWidth(field);
  return readField(field, words, at) << spare >> spare;
}
