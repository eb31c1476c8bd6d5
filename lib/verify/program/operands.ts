/**
 * Reads the operands that the checks look into. Registers are given by their numbers, or as `NO_REGISTER`.
 *
 * @module
 */

import { inlineInteger } from "../../isa/constants.ts";
import { fieldOf, operandCode, operandOf, operandWords } from "../../isa/fields.ts";
import { LITERAL32, LITERAL64, NO_REGISTER } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { readSignedField } from "../../isa/scalar_operands.ts";
import type { Isa } from "../../isa/types.ts";

/** The destination of a SOP1, SOP2 or SOPK instruction. */
export function scalarResult({ registers }: Isa, word: number): number {
  return registers.scalarOf(word >>> 16 & 0x7f);
}

/** The operand code of source 0 or 1 of a SOP1, SOP2 or SOPC instruction. */
export function sourceCode(word: number, index: number): number {
  return word >>> 8 * index & 0xff;
}

export function scalarSource({ registers }: Isa, word: number, index: number): number {
  return registers.scalarOf(sourceCode(word, index));
}

/** The second register of the pair that starts at `register`. */
export function upperHalf(register: number): number {
  return register === NO_REGISTER ? NO_REGISTER : register + 1;
}

/** The integer that a scalar source stands for, if it is one. A 32-bit literal is unsigned. */
export function integerSource(words: Uint32Array, at: number, index: number): number | undefined {
  const code = sourceCode(words[at], index);
  if (code === LITERAL32) return words[at + 1];
  if (code === LITERAL64) return words[at + 1] + (words[at + 2] | 0) * 2 ** 32;
  return inlineInteger(code);
}

/** The same, if it is no literal. */
export function inlineSource(word: number, index: number): number | undefined {
  return inlineInteger(sourceCode(word, index));
}

/** How many bytes a short branch or call goes from its own address. */
export function branchBytes(word: number): number {
  return 4 + 4 * (word << 16 >> 16);
}

/** How many bytes a relative jump goes from its own address; undefined if a register decides. */
export function relativeJumpBytes(words: Uint32Array, at: number, length: number): number | undefined {
  const operand = integerSource(words, at, 0);
  return operand === undefined ? undefined : 4 * length + (length === 2 ? operand | 0 : operand);
}

/** How many registers of EXEC say which lanes are active. */
export function execHalves({ waveSize }: Isa): number {
  return waveSize / 32;
}

/** The scalar register of a move from or to one lane, and that lane if it is a constant. */
export function laneMove(isa: Isa, id: number, words: Uint32Array, at: number): { scalar: number; lane?: number } {
  const [result, source, selector] = isa.opcode(id).operands;
  const scalar = isa.registers.scalarOf(operandCode(isa.roles[id] === Role.ReadLane ? result : source, words, at));
  const lane = inlineInteger(operandCode(selector, words, at));
  return { scalar, lane: lane && lane & isa.waveSize - 1 };
}

export interface PrivateAddress {
  readonly hasBase: boolean;
  readonly base: number;
  readonly offset: number;
  /** Whether a VGPR is added. */
  readonly isPerLane: boolean;
}

/** Of an instruction that reaches private memory alone. */
export function privateAddress(isa: Isa, id: number, words: Uint32Array, at: number): PrivateAddress {
  const opcode = isa.opcode(id);
  const saddr = operandOf(opcode, "saddr");
  const base = operandCode(saddr, words, at);
  const hasBase = operandWords(saddr, words, at) > 0 && !isa.registers.isNull(base);
  return {
    hasBase,
    base: hasBase ? isa.registers.scalarOf(base) : NO_REGISTER,
    offset: readSignedField(fieldOf(opcode, "offset"), words, at),
    isPerLane: operandWords(operandOf(opcode, "vaddr"), words, at) > 0,
  };
}

/** Whether the register set that starts at `sets[set]` holds `register`. */
export function includes(sets: Int32Array, set: number, register: number): boolean {
  return (sets[set + (register >> 5)] & 1 << register) !== 0;
}
