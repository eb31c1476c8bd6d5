/**
 * Turns an instruction's operands into functions that read and write a wave's registers.
 *
 * @module
 */

import { constantBits, constantOf, inlineConstant } from "../isa/constants.ts";
import { literalOf } from "../isa/fields.ts";
import { FIRST_VGPR_OPERAND, INLINE_ZERO, LITERAL32, NULL_OPERAND } from "../isa/registers.ts";
import type { Operand } from "../isa/types.ts";
import { Halves } from "./counters.ts";
import { Stop } from "./fault.ts";
import type { Instruction } from "./instruction.ts";
import { LDS_APERTURE, SCRATCH_APERTURE } from "./memory.ts";
import { BANK_BITS, BANK_SHIFTS } from "./mode.ts";
import type { Wave } from "./wave.ts";

export const MOST_LANES = 64;

const SCRATCH_BASE_LOW = 230;
const SCRATCH_BASE_HIGH = 231;
const SHARED_BASE = 235;
const SHARED_LIMIT = 236;
const PRIVATE_BASE = 237;
const PRIVATE_LIMIT = 238;
const SCC_OPERAND = 253;

/** Gives one 32-bit word of an operand that is the same in every lane, as a signed number. */
export type ScalarReader = (wave: Wave, word: number) => number;

/** Gives one 32-bit word of an operand, for every lane. The caller must not change it, or keep it. */
export type RowReader = (wave: Wave, word: number) => Int32Array;

function fixed(low: number, high: number): ScalarReader {
  return (_, word) => word === 0 ? low | 0 : high | 0;
}

function constantIn(instruction: Instruction, operand: Operand, code: number): bigint | undefined {
  const { opcode, words } = instruction;
  // `op_sel` can reach the high half of a literal, even in a 16-bit operand.
  if (code === LITERAL32 && constantBits(operand.type) === 16) return literalOf(opcode, words, 0);
  return constantOf(opcode, operand, words, 0) ?? inlineConstant(code, operand.type);
}

function scratchBaseReader(instruction: Instruction, operand: Operand, code: number): ScalarReader {
  const isWide = operand.words === 2;
  const isSafeOnA0 = !isWide || code === SCRATCH_BASE_LOW && instruction.opcode.format.startsWith("SOP");
  return (wave, word) => {
    if (!isSafeOnA0) wave.a0?.readsWideScratchBase();
    const isHigh = isWide ? word === 1 : code === SCRATCH_BASE_HIGH;
    return isHigh ? SCRATCH_APERTURE | wave.flatScratchBase / 2 ** 32 : wave.flatScratchBase | 0;
  };
}

export function scalarReader(instruction: Instruction, operand: Operand): ScalarReader {
  const code = operand.kind === "literal" ? LITERAL32 : instruction.code(operand);
  if (operand.kind === "immediate") return fixed(code << 16 >> 16, 0);
  if (code === NULL_OPERAND) return fixed(0, 0);
  if (code < INLINE_ZERO) return (wave, word) => wave.readScalar(code + word);
  if (code === SCC_OPERAND) return (wave, word) => word === 0 ? wave.readScc() : 0;
  if (code === SHARED_BASE || code === SHARED_LIMIT) return fixed(code === SHARED_BASE ? 0 : -1, LDS_APERTURE);
  if (instruction.isGfx1250 && (code === SCRATCH_BASE_LOW || code === SCRATCH_BASE_HIGH)) {
    return scratchBaseReader(instruction, operand, code);
  }
  if (!instruction.isGfx1250 && (code === PRIVATE_BASE || code === PRIVATE_LIMIT)) {
    return fixed(code === PRIVATE_BASE ? 0 : -1, SCRATCH_APERTURE);
  }
  const bits = constantIn(instruction, operand, code);
  if (bits === undefined) {
    throw new Stop("illegal-instruction", `operand code ${code} is not allowed in ${operand.name}`);
  }
  return fixed(Number(bits & 0xffffffffn), Number(bits >> 32n));
}

export function isVgpr(instruction: Instruction, operand: Operand): boolean {
  return operand.kind !== "literal" && instruction.code(operand) >= FIRST_VGPR_OPERAND;
}

function bankStart(wave: Wave, shift: number): number {
  return (wave.mode & BANK_BITS) >> shift << 8 & 0x300;
}

/** Gives the number of the operand's first VGPR, with its bank. */
export function vgprNumber(instruction: Instruction, operand: Operand): (wave: Wave) => number {
  const first = instruction.code(operand) - FIRST_VGPR_OPERAND;
  if (first < 0) throw new Stop("illegal-instruction", `${operand.name} must be a VGPR`);
  const shift = BANK_SHIFTS[operand.slot];
  return (wave) => first + bankStart(wave, shift);
}

/** Rows that hold a scalar operand for all lanes, reused in turn. No instruction needs so many at once. */
const SPARE_ROWS = Array.from({ length: 64 }, () => new Int32Array(MOST_LANES));
let nextSpare = 0;

export function spareRow(): Int32Array {
  return SPARE_ROWS[nextSpare = nextSpare + 1 & 63];
}

/** `halves` are those of the VGPR that the instruction uses. */
export function rowReader(instruction: Instruction, operand: Operand, halves: number = Halves.Both): RowReader {
  if (isVgpr(instruction, operand)) {
    const first = instruction.code(operand) - FIRST_VGPR_OPERAND, shift = BANK_SHIFTS[operand.slot];
    return (wave, word) => wave.readVector(first + bankStart(wave, shift) + word, halves);
  }
  const read = scalarReader(instruction, operand);
  return (wave, word) => {
    const row = spareRow(), value = read(wave, word);
    for (let lane = 0; lane < wave.size; lane++) row[lane] = value;
    return row;
  };
}

/** The first `count` words of an operand. */
export function readRows(wave: Wave, read: RowReader, count: number): Int32Array[] {
  const rows = [];
  for (let word = 0; word < count; word++) rows.push(read(wave, word));
  return rows;
}

export function scalarWriter(
  instruction: Instruction,
  operand: Operand,
): (wave: Wave, word: number, value: number) => void {
  const code = instruction.code(operand);
  return code === NULL_OPERAND ? () => {} : (wave, word, value) => wave.writeScalar(code + word, value);
}
