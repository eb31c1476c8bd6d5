/**
 * Reads and writes the parts of an encoded instruction. `at` is the index of its first word.
 *
 * @module
 */

import { InternalError } from "../support/errors.ts";
import { FIRST_VGPR_OPERAND, LITERAL32, LITERAL64, NULL_OPERAND, VCC_LO } from "./registers.ts";
import { Access, type Field, type Opcode, type Operand, Sizing } from "./types.ts";

export function findField(opcode: Opcode, name: string): Field | undefined {
  for (const field of opcode.fields) if (field.name === name) return field;
  return undefined;
}

export function fieldOf(opcode: Opcode, name: string): Field {
  const field = findField(opcode, name);
  if (field === undefined) throw new InternalError(`${opcode.mnemonic} has no field named ${name}`);
  return field;
}

export function findOperand(opcode: Opcode, name: string): Operand | undefined {
  for (const operand of opcode.operands) if (operand.name === name) return operand;
  return undefined;
}

export function operandOf(opcode: Opcode, name: string): Operand {
  const operand = findOperand(opcode, name);
  if (operand === undefined) throw new InternalError(`${opcode.mnemonic} has no operand named ${name}`);
  return operand;
}

export function fieldWidth(field: Field): number {
  let width = 0;
  for (const range of field.bits) width += range.width;
  return width;
}

/** The field's raw bits, unsigned. No range of bits crosses a word. */
export function readField(field: Field, words: Uint32Array, at: number): number {
  let value = 0;
  let done = 0;
  for (let i = 0; i < field.bits.length; i++) {
    const { shift, width } = field.bits[i];
    value |= (words[at + (shift >> 5)] >>> (shift & 31) & -1 >>> 32 - width) << done;
    done += width;
  }
  return value >>> 0;
}

/** Replaces the field's raw bits. A negative value is stored in two's complement. Throws if the value does not fit. */
export function writeField(field: Field, words: Uint32Array, at: number, value: number): void {
  const limit = 2 ** fieldWidth(field);
  if (!Number.isInteger(value) || value >= limit || value < -limit / 2) {
    throw new InternalError(`Cannot write ${value} to ${field.name}: it has ${fieldWidth(field)} bits`);
  }
  for (const { shift, width } of field.bits) {
    const mask = -1 >>> 32 - width << (shift & 31);
    const index = at + (shift >> 5);
    words[index] = words[index] & ~mask | value << (shift & 31) & mask;
    value >>= width;
  }
}

/** One bit, such as `Operand.neg`; 0 if there is no such bit. */
export function readBit(position: number | undefined, words: Uint32Array, at: number): 0 | 1 {
  return position === undefined || position < 0 ? 0 : (words[at + (position >> 5)] >>> (position & 31) & 1) as 0 | 1;
}

/** Whether a true16 operand keeps its half in bit 7 of the register number, and so reaches only v0 to v127. */
export function halfIsInField(operand: Operand): boolean {
  return operand.half !== undefined && operand.half === operand.field.bits[0].shift + 7;
}

/**
 * A register or source operand as a source code: a scalar register below 128, a constant below 256, or 256 plus a
 * VGPR's number in its bank. For an immediate, or a literal's first word, the raw bits.
 */
export function operandCode(operand: Operand, words: Uint32Array, at: number): number {
  if (operand.kind === "vcc") return VCC_LO;
  let code = readField(operand.field, words, at);
  if (operand.kind === "vector") {
    // The Y result of a VOPD leaves out its lowest bit, which is the opposite of the X result's.
    if (operand.field.bits[0].width === 7) code = code << 1 | ~words[at + 1] >>> 24 & 1;
    code += FIRST_VGPR_OPERAND;
  } else if (operand.kind === "scalar" && operand.field.bits[0].width === 6) code <<= 1;
  return code >= FIRST_VGPR_OPERAND && halfIsInField(operand) ? code & ~0x80 : code;
}

/** 1 if a true16 operand names the high half of its register. */
export function operandHalf(operand: Operand, words: Uint32Array, at: number): 0 | 1 {
  if (halfIsInField(operand) && operandCode(operand, words, at) < FIRST_VGPR_OPERAND) return 0;
  return readBit(operand.half, words, at);
}

/** VGPRs per matrix of a 16x16x128 f8f6f4 WMMA, by format: FP8, BF8, FP6, BF6, FP4. Undefined ones get the most. */
const MATRIX_WORDS = new Uint8Array([16, 16, 12, 12, 8, 16, 16, 16]);

/** Bit 0 of `th`, in an atomic. */
export function atomicReturns(words: Uint32Array, at: number): boolean {
  return (words[at + 1] >>> 20 & 1) === 1;
}

/** Applies a `Sizing` rule to an operand that is usually `count` registers wide and whose field starts at `shift`. */
export function sizedWords(sizing: number, count: number, shift: number, words: Uint32Array, at: number): number {
  // A matrix operand lies in the second word of the WMMA proper, which may follow a prefix.
  const body = at + (shift >> 5) - 1;
  switch (sizing) {
    case Sizing.Saddr:
      return (words[at] & 0x7f) === NULL_OPERAND ? 2 : 1;
    case Sizing.Sve:
      return words[at + 1] >>> 17 & 1;
    case Sizing.BufferAddress:
      return (words[at + 1] >>> 30 & 1) + (words[at + 1] >>> 31);
    case Sizing.Returned:
      return atomicReturns(words, at) ? count : 0;
    case Sizing.Tfe:
      return count + (words[at] >>> 22 & 1);
    case Sizing.MatrixA:
      return MATRIX_WORDS[words[body] >>> 11 & 7];
    case Sizing.MatrixB:
      return MATRIX_WORDS[words[body] >>> 12 & 4 | words[body + 1] >>> 27 & 3];
    default:
      return count;
  }
}

/** How many registers the operand covers in this instruction; 0 if it is absent. */
export function operandWords(operand: Operand, words: Uint32Array, at: number): number {
  if (operand.sizing === Sizing.Fixed) return operand.words;
  return sizedWords(operand.sizing, operand.words, operand.field.bits[0].shift, words, at);
}

/** The operand's `Access` bits in this instruction. */
export function operandAccess(operand: Operand, words: Uint32Array, at: number): number {
  return operand.sizing === Sizing.ReturnedInPlace && !atomicReturns(words, at) ? Access.Read : operand.access;
}

/** The length of the instruction's literal in words: 0, 1 or 2. */
export function literalWords(opcode: Opcode, words: Uint32Array, at: number): number {
  let length = 0;
  for (const operand of opcode.operands) {
    if (operand.kind === "literal") length = Math.max(length, operand.words);
    else if (operand.kind === "source") {
      const code = readField(operand.field, words, at);
      if (code === LITERAL64) return 2;
      if (code === LITERAL32) length = Math.max(length, 1);
    }
  }
  return length;
}

/** The raw, unsigned bits of the instruction's literal, if it has one. `constantOf` says what they mean. */
export function literalOf(opcode: Opcode, words: Uint32Array, at: number): bigint | undefined {
  const length = literalWords(opcode, words, at);
  if (length === 0) return undefined;
  const low = BigInt(words[at + opcode.words]);
  return length === 1 ? low : BigInt(words[at + opcode.words + 1]) << 32n | low;
}
