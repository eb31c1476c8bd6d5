/**
 * Reads the operands of an MFMA or an SMFMAC into plain matrices of numbers, whatever EXEC holds.
 *
 * @module
 */

import { operandWords } from "../../isa/fields.ts";
import { INLINE_ZERO } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { f32FromBits } from "../arithmetic.ts";
import { decodeE8M0 } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { isVgpr, readRows, rowReader } from "../operands.ts";
import type { Wave } from "../wave.ts";
import { LANES, type MatrixShape } from "./matrix_layout.ts";

export interface Element {
  readonly bits: number;
  /** `low` has the element in its low bits, and others above. `high` is the second word of a double. */
  valueOf(low: number, high: number, mode: number): number;
}

const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);

export const F64: Element = {
  bits: 64,
  valueOf(low, high) {
    doubleWords[0] = low;
    doubleWords[1] = high;
    return double[0];
  },
};
export const SINGLE: Element = { bits: 32, valueOf: f32FromBits };
export const I32: Element = { bits: 32, valueOf: (low) => low };
export const I8: Element = { bits: 8, valueOf: (low) => low << 24 >> 24 };

export type Fill = (wave: Wave, matrix: Float64Array) => void;

/** `places` are from `factorPlaces`. A lane takes the items of lane `supplierOf(lane)`. */
export function factorReader(
  instruction: Instruction,
  operand: Operand,
  { bits, valueOf }: Element,
  places: Int32Array,
  supplierOf: (lane: number) => number = (lane) => lane,
): Fill {
  const read = rowReader(instruction, operand), words = operandWords(operand, instruction.words, 0);
  const items = places.length / LANES, suppliers = Uint8Array.from({ length: LANES }, (_, lane) => supplierOf(lane));
  return (wave, matrix) => {
    const rows = readRows(wave, read, words), { mode } = wave;
    for (let item = 0; item < items; item++) {
      const shift = item * bits & 31, first = rows[item * bits >> 5], second = rows[item * bits + bits - 1 >> 5];
      for (let lane = 0; lane < LANES; lane++) {
        const high = second[suppliers[lane]], low = first[suppliers[lane]] >>> shift | high << 1 << 31 - shift;
        matrix[places[items * lane + item]] = valueOf(low, high, mode);
      }
    }
  };
}

/** `places` are from `resultPlaces`. A constant stands for every element. */
export function addendReader(instruction: Instruction, operand: Operand, element: Element, places: Int32Array): Fill {
  const read = rowReader(instruction, operand),
    size = element.bits / 32,
    step = isVgpr(instruction, operand) ? size : 0;
  return (wave, matrix) => {
    for (let item = 0; item < places.length / LANES; item++) {
      const low = read(wave, step * item), high = read(wave, step * item + size - 1);
      for (let lane = 0; lane < LANES; lane++) {
        matrix[places[LANES * item + lane]] = element.valueOf(low[lane], high[lane], 0);
      }
    }
  };
}

const SCALED_RUN = 32;

/** Gives the function that multiplies each run of a row by its scale. An inline constant gives its exponent. */
export function scaler(instruction: Instruction, operand: Operand, { size, depth }: MatrixShape): Fill {
  const read = rowReader(instruction, operand),
    byte = 2 * instruction.bit(operand.opSelHigh) + instruction.bit(operand.opSel);
  const shift = !isVgpr(instruction, operand) && instruction.code(operand) >= INLINE_ZERO ? 23 : 8 * byte;
  return (wave, matrix) => {
    const row = read(wave, 0);
    for (let lane = 0; lane < LANES; lane++) {
      const scale = decodeE8M0(row[lane] >> shift & 0xff),
        first = lane % size * depth + Math.floor(lane / size) * SCALED_RUN;
      for (let at = first; at < first + SCALED_RUN; at++) matrix[at] *= scale;
    }
  };
}

/**
 * Gives the function that spreads a sparse A, read with `places`, to twice its depth. Each item has two bits that give
 * its position among four, and a register may have several sets of these.
 */
export function spreader(instruction: Instruction, places: Int32Array): Fill {
  const read = rowReader(instruction, instruction.operand("src2")), items = places.length / LANES;
  const set = instruction.field("cbsz") & 3 ? 0 : instruction.field("abid") % (16 / items);
  return (wave, matrix) => {
    const row = read(wave, 0), packed = matrix.slice(0, places.length);
    matrix.fill(0, 0, 2 * places.length);
    places.forEach((place, at) => {
      const position = row[Math.floor(at / items)] >> 2 * (set * items + at % items) & 3;
      matrix[4 * (place >> 1) + position] += packed[place];
    });
  };
}
