/**
 * RDNA4's dense WMMA, in both wave sizes. Each sum is taken in doubles, and rounded once to f32.
 *
 * The layouts are those of section 7.12.2 of the ISA guide, and of AMD's matrix instruction calculator.
 *
 * @module
 */

import { getElement, putElement, Rounding, saturate, signExtend } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import { F32, type FloatFormat, FORMATS } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { FP16_OVERFLOW } from "../mode.ts";
import { isVgpr, readRows, rowReader, scalarReader, vgprNumber } from "../operands.ts";
import type { Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";

const SIZE = 16;

type Elements = Pick<FloatFormat, "bits" | "decode">;

/**
 * The group of 16 lanes that holds a row of C or D, or a value of k, and its position among a lane's elements. Bit
 * `first` of the index picks the group in wave32; wave64 gives the second half of each lane's elements to lanes 32-63.
 */
function placeOf(index: number, first: 2 | 3, waveSize: number): [group: number, position: number] {
  const group = index >> first & 1, second = index >> 5 - first & 1;
  return waveSize === 32 ? [group, 4 * second + (index & 3)] : [group + 2 * second, index & 3];
}

/** Gives the function that reads a matrix. The element that is `index` along, in lane `i` of a group, is at `16 * index + i`. */
function reader(
  instruction: Instruction,
  name: string,
  elements: Elements,
  first: 2 | 3,
): (wave: Wave) => number[] {
  const operand = instruction.operand(name);
  if (!isVgpr(instruction, operand)) {
    const read = scalarReader(instruction, operand);
    return (wave) => Array(SIZE * SIZE).fill(elements.decode(read(wave, 0)));
  }
  const read = rowReader(instruction, operand);
  return (wave) => {
    const rows = readRows(wave, read, SIZE * SIZE * elements.bits / 32 / wave.size);
    const lanes = Array.from({ length: wave.size }, (_, lane) => Int32Array.from(rows, (row) => row[lane]));
    return Array.from({ length: SIZE * SIZE }, (_, at) => {
      const [group, position] = placeOf(at >> 4, first, wave.size);
      return elements.decode(getElement(lanes[SIZE * group + at % SIZE], position, elements.bits));
    });
  };
}

function factorReader(instruction: Instruction, type: string, side: number): (wave: Wave) => number[] {
  const [low, high] = ["neg_lo", "neg_hi"].map((field) => instruction.field(field) >> side & 1);
  const elements = FORMATS[type] ?? { bits: 8, decode: (code: number) => low ? signExtend(code, 8) : code };
  const read = reader(instruction, `src${side}`, elements, elements.bits === 16 ? 2 : 3);
  if (elements.bits !== 16) return read;
  return (wave) => read(wave).map((value, at) => (at & SIZE ? high : low) ? -value : value);
}

function encoder(instruction: Instruction, type: string): (sum: number, mode: number) => number {
  if (type === "i32") return (sum) => instruction.field("clamp") ? saturate(sum, -(2 ** 31), 2 ** 31 - 1) : sum | 0;
  if (type === "f32") return (sum) => F32.encode(sum);
  return (sum, mode) => FORMATS[type].encode(Math.fround(sum), Rounding.NearestEven, (mode & FP16_OVERFLOW) !== 0);
}

export const matrix: Semantics = ({ name }) => {
  const [, result, a, b = a] = /^v_wmma_(\w+)_16x16x16_(b?f16|iu8|fp8|bf8)(?:_(\w+))?$/.exec(name) ?? [];
  if (!result) return undefined;
  const sums: Elements = FORMATS[result] ?? { bits: 32, decode: (code) => code | 0 };
  return (instruction) => {
    const factors = [a, b].map((type, side) => factorReader(instruction, type, side));
    const readAddend = reader(instruction, "src2", sums, 3), encode = encoder(instruction, result);
    const [negates, takesSize] = ["neg_lo", "neg_hi"].map((field) => result !== "i32" && instruction.field(field) & 4);
    const first = vgprNumber(instruction, instruction.operand("vdst"));
    return (wave) => {
      if (wave.activeLanes().length < wave.size) throw new Stop("illegal-instruction", "WMMA needs all lanes enabled");
      const [left, right] = factors.map((read) => read(wave)), words = SIZE * SIZE * sums.bits / 32 / wave.size;
      const lanes = Array.from({ length: wave.size }, () => new Int32Array(words));
      readAddend(wave).forEach((addend, at) => {
        const row = at >> 4, column = at % SIZE, [group, position] = placeOf(row, 3, wave.size);
        let sum = (negates ? -1 : 1) * (takesSize ? Math.abs(addend) : addend);
        for (let k = 0; k < SIZE; k++) sum += left[SIZE * k + row] * right[SIZE * k + column];
        putElement(lanes[SIZE * group + column], position, sums.bits, encode(sum, wave.mode));
      });
      for (let word = 0; word < words; word++) wave.writeVector(first(wave) + word).set(lanes.map((own) => own[word]));
    };
  };
};
