/**
 * Reads and writes the parts of an encoded instruction. `at` is the index of its first word.
 *
 * @module
 */

import { InternalError } from "../support/errors.ts";
import { BankSlot, FIRST_VGPR_OPERAND, LITERAL32, LITERAL64, NULL_OPERAND, VCC_LO } from "./registers.ts";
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

/** How many low bits of a register's code the field leaves out, as the register is aligned. */
export function droppedBits({ kind, field }: Operand): number {
  return Math.max(0, (kind === "vector" ? 8 : 7) - field.bits[0].width);
}

/**
 * A register or source operand as a source code: a scalar register below 128, a constant below 256, or 256 plus a
 * VGPR's number in its bank, or an AGPR's: see `isAgpr`. For an immediate, or a literal's first word, the raw bits.
 */
export function operandCode(operand: Operand, words: Uint32Array, at: number): number {
  if (operand.kind === "vcc") return VCC_LO;
  let code = readField(operand.field, words, at);
  if (operand.isScalar !== undefined) {
    if (readBit(operand.isScalar, words, at)) return code;
    return operand.kind === "scalar" ? VCC_LO : FIRST_VGPR_OPERAND + code;
  }
  if (operand.kind === "vector") {
    // The Y result of a VOPD leaves out its lowest bit, which is the opposite of the X result's.
    if (operand.field.bits[0].width === 7) code = code << 1 | ~words[at + 1] >>> 24 & 1;
    code += FIRST_VGPR_OPERAND;
  } else if (operand.kind === "scalar") code <<= droppedBits(operand);
  return code >= FIRST_VGPR_OPERAND && halfIsInField(operand) ? code & ~0x80 : code;
}

/** Whether the operand names AGPRs in this instruction. */
export function isAgpr(operand: Operand, words: Uint32Array, at: number): boolean {
  return (operand.slot === BankSlot.Accumulator || readBit(operand.acc, words, at) === 1) &&
    operandCode(operand, words, at) >= FIRST_VGPR_OPERAND;
}

/** The operand's `BankSlot` in this instruction. */
export function operandSlot(operand: Operand, words: Uint32Array, at: number): BankSlot {
  return isAgpr(operand, words, at) ? BankSlot.Accumulator : operand.slot;
}

/** 1 if a true16 operand names the high half of its register. */
export function operandHalf(operand: Operand, words: Uint32Array, at: number): 0 | 1 {
  if (halfIsInField(operand) && operandCode(operand, words, at) < FIRST_VGPR_OPERAND) return 0;
  return readBit(operand.half, words, at);
}

/** VGPRs per matrix of a 16x16x128 f8f6f4 WMMA, by format: FP8, BF8, FP6, BF6, FP4. Undefined ones get the most. */
const MATRIX_WORDS = new Uint8Array([16, 16, 12, 12, 8, 16, 16, 16]);

/** Bit 0 of `th`, in a GFX12 atomic. */
export function atomicReturns(words: Uint32Array, at: number): boolean {
  return (words[at + 1] >>> 20 & 1) === 1;
}

/** The `saddr` that stands for none, on a processor without `null`. */
export const SADDR_OFF = 0x7f;
const SELECTS_DWORD = 6;

/** The bits of the field that decides the operand's size. */
function sizingBits({ sizedBy = 0 }: Operand, width: number, words: Uint32Array, at: number): number {
  return words[at + (sizedBy >> 5)] >>> (sizedBy & 31) & (1 << width) - 1;
}

/** How many registers the operand covers in this instruction; 0 if it is absent. */
export function operandWords(operand: Operand, words: Uint32Array, at: number): number {
  const count = operand.words;
  switch (operand.sizing) {
    case Sizing.Saddr:
      return sizingBits(operand, 7, words, at) === NULL_OPERAND ? 2 : 1;
    case Sizing.Sve:
    case Sizing.Returned:
      return count * sizingBits(operand, 1, words, at);
    case Sizing.BufferAddress:
      return sizingBits(operand, 2, words, at) + 1 >> 1;
    case Sizing.Tfe:
      return count + sizingBits(operand, 1, words, at);
    case Sizing.MatrixA:
      return MATRIX_WORDS[sizingBits(operand, 3, words, at)];
    case Sizing.MatrixB:
      // The format's top bit is in the first word of the WMMA proper, which may follow a prefix.
      return MATRIX_WORDS[sizingBits(operand, 2, words, at) | words[at + (operand.sizedBy! >> 5) - 1] >>> 12 & 4];
    case Sizing.MfmaFormat:
      return MATRIX_WORDS[sizingBits(operand, 3, words, at)] / 2;
    case Sizing.UnlessOff:
      return sizingBits(operand, 7, words, at) === SADDR_OFF ? 0 : count;
    case Sizing.WiderIfOff:
      return sizingBits(operand, 7, words, at) === SADDR_OFF ? 2 : 1;
    case Sizing.OnlyIfOff:
      return sizingBits(operand, 7, words, at) === SADDR_OFF ? 1 : 0;
    default:
      return count;
  }
}

/** The operand's `Access` bits in this instruction. */
export function operandAccess(operand: Operand, words: Uint32Array, at: number): number {
  if (operand.sizing === Sizing.ReturnedInPlace) {
    return sizingBits(operand, 1, words, at) ? operand.access : Access.Read;
  }
  if (operand.sizing !== Sizing.SdwaResult) return operand.access;
  // `dst_sel` has three bits, and the upper of the two of `dst_unused` preserves.
  const control = sizingBits(operand, 5, words, at);
  return control >> 4 === 1 && (control & 7) !== SELECTS_DWORD ? operand.access : Access.Write;
}

/** The length of the instruction's literal in words: 0, 1 or 2. */
export function literalWords(opcode: Opcode, words: Uint32Array, at: number): number {
  let length = 0;
  for (const operand of opcode.operands) {
    if (operand.kind === "literal") length = Math.max(length, operand.words);
    else if (operand.kind === "source") {
      const code = operandCode(operand, words, at);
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
