/**
 * Turns an instruction's operands into functions that read and write a wave's registers.
 *
 * @module
 */

import { constantBits, constantOf, inlineConstant } from "../isa/constants.ts";
import { literalOf, operandSlot } from "../isa/fields.ts";
import { FIRST_VGPR_OPERAND, LITERAL32, NO_REGISTER, SRC_SCC } from "../isa/registers.ts";
import type { Operand } from "../isa/types.ts";
import { Halves } from "./counters.ts";
import { Stop } from "./fault.ts";
import type { Instruction } from "./instruction.ts";
import type { ScalarReader, Wave } from "./wave.ts";

export const MOST_LANES = 64;

/** Gives one 32-bit word of an operand, for every lane. The caller must not change it, or keep it. */
export type RowReader = (wave: Wave, word: number) => Int32Array;

export type ScalarWriter = (wave: Wave, word: number, value: number) => void;

/** Reads a 64-bit constant. */
export function fixed(low: number, high: number): ScalarReader {
  return (_, word) => word === 0 ? low | 0 : high | 0;
}

function constantIn(instruction: Instruction, operand: Operand, code: number): bigint | undefined {
  const { opcode, words } = instruction;
  // `op_sel` can reach the high half of a literal, even in a 16-bit operand.
  if (code === LITERAL32 && constantBits(operand.type) === 16) return literalOf(opcode, words, 0);
  return constantOf(opcode, operand, words, 0) ?? inlineConstant(code, operand.type);
}

/** A source that only the wave's family can read. */
function specialReader(instruction: Instruction, operand: Operand): ScalarReader {
  let read: ScalarReader | undefined;
  return (wave, word) => {
    read ??= wave.program.family.specialSource(instruction, operand);
    if (read) return read(wave, word);
    const reason = `operand code ${instruction.code(operand)} is not allowed in ${operand.name}`;
    throw new Stop("illegal-instruction", reason);
  };
}

export function scalarReader(instruction: Instruction, operand: Operand): ScalarReader {
  const code = operand.kind === "literal" ? LITERAL32 : instruction.code(operand), { registers } = instruction.isa;
  if (operand.kind === "immediate") return fixed(code << 16 >> 16, 0);
  if (registers.isNull(code)) return fixed(0, 0);
  const first = registers.scalarOf(code);
  if (first !== NO_REGISTER) return (wave, word) => wave.readScalar(first + word);
  if (code === SRC_SCC) return (wave, word) => word === 0 ? wave.readScc() : 0;
  const bits = constantIn(instruction, operand, code);
  if (bits === undefined) return specialReader(instruction, operand);
  return fixed(Number(bits & 0xffffffffn), Number(bits >> 32n));
}

export function isVgpr(instruction: Instruction, operand: Operand): boolean {
  return operand.kind !== "literal" && instruction.code(operand) >= FIRST_VGPR_OPERAND;
}

/** Gives the number of the operand's first VGPR, with its bank, its index or the offset of the AGPRs. */
export function vgprNumber(instruction: Instruction, operand: Operand): (wave: Wave) => number {
  const first = instruction.code(operand) - FIRST_VGPR_OPERAND;
  if (first < 0) throw new Stop("illegal-instruction", `${operand.name} must be a VGPR`);
  const slot = operandSlot(operand, instruction.words, 0);
  return (wave) => first + wave.vgprOffsets[slot];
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
    const first = instruction.code(operand) - FIRST_VGPR_OPERAND, slot = operandSlot(operand, instruction.words, 0);
    return (wave, word) => wave.readVector(first + wave.vgprOffsets[slot] + word, halves);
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

export function scalarWriter(instruction: Instruction, operand: Operand): ScalarWriter {
  const first = instruction.scalar(operand);
  return first === NO_REGISTER ? () => {} : (wave, word, value) => wave.writeScalar(first + word, value);
}

/** For a result that must be waited for. */
export function lateScalarWriter(instruction: Instruction, operand: Operand): ScalarWriter {
  const first = instruction.scalar(operand);
  return first === NO_REGISTER ? () => {} : (wave, word, value) => wave.writeScalarLate(first + word, value);
}
