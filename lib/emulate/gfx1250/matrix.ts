/**
 * gfx1250's WMMA and SWMMAC: `D = A * B + C`, in all lanes whatever EXEC holds.
 *
 * The hardware's order of summation is unpublished. Here each sum is taken in doubles and rounded once to f32, so that
 * the order hardly ever shows.
 *
 * Doubt: the layout of 8-bit sparse matrices is an unconfirmed reading of the guide.
 *
 * @module
 */

import { findOperand } from "../../isa/fields.ts";
import { INLINE_ZERO } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { getElement, Rounding, saturate, signExtend } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import { BF6, BF8, decodeE8M0, E5M3, F32, type FloatFormat, FORMATS, FP4, FP6, FP8 } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { FP16_OVERFLOW } from "../mode.ts";
import { isVgpr, readRows, rowReader, scalarReader, vgprNumber } from "../operands.ts";
import type { Compile, Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { a0Of } from "./a0.ts";

/** What a mnemonic says. */
interface Product {
  readonly rows: number;
  readonly depth: number;
  readonly isSparse: boolean;
  /** The types of A and B. */
  readonly inputs: readonly string[];
  readonly accumulator: string;
  readonly result: string;
}

type Elements = Pick<FloatFormat, "bits" | "decode">;

const COLUMNS = 16;
const F8F6F4 = [FP8, BF8, FP6, BF6, FP4];
const SCALE_FORMATS = [decodeE8M0, (byte: number) => E5M3.decode(byte), (byte: number) => FP8.decode(byte)];
const SIDES = ["a", "b"];

/** A and B, a row or a column after another, and then the sparse A before it is spread out. */
const [LEFT, RIGHT, COMPRESSED] = Array.from({ length: 3 }, () => new Float64Array(32 * 128));
const SUMS = new Float64Array(32 * COLUMNS);
const laneWords = new Int32Array(16);

function illegal(reason: string): never {
  throw new Stop("illegal-instruction", reason);
}

function wordsInLane(rows: readonly Int32Array[], lane: number): Int32Array {
  for (let word = 0; word < rows.length; word++) laneWords[word] = rows[word][lane];
  return laneWords;
}

function elementsOf(instruction: Instruction, type: string, side: number): Elements {
  if (type === "f8f6f4") {
    return F8F6F4[instruction.field(`matrix_${SIDES[side]}_fmt`)] ?? illegal("no such matrix format");
  }
  if (type !== "iu8") return FORMATS[type === "f4" ? "fp4" : type];
  const isSigned = instruction.field("neg_lo") >> side & 1;
  return { bits: 8, decode: (code) => isSigned ? signExtend(code, 8) : code };
}

/** How many consecutive values of k a lane holds, before the lane 16 away has as many. */
function runLength({ isSparse, inputs }: Product, bits: number, side: number): number {
  if (isSparse) return 128 / bits << side;
  return bits < 8 ? 32 : inputs[side] === "f8f6f4" ? 16 : bits === 32 ? 2 : 8;
}

/** Gives the function that unpacks A or B, and returns the VGPRs that it read. */
function operandLoader(instruction: Instruction, product: Product, side: number): (wave: Wave) => number[] {
  const operand = instruction.operand(`src${side}`), first = vgprNumber(instruction, operand);
  const elements = elementsOf(instruction, product.inputs[side], side), { bits } = elements;
  const isCompressed = product.isSparse && side === 0, depth = product.depth / (isCompressed ? 2 : 1);
  const rows = side === 0 ? product.rows : COLUMNS, into = isCompressed ? COMPRESSED : side === 0 ? LEFT : RIGHT;
  const run = runLength(product, bits, side), perLane = depth / 2, words = perLane * bits * rows / 16 / 32;
  const negations = [operand.neg, bits === 16 ? operand.negHigh : operand.neg];
  const signs = negations.map((position) => bits >= 16 && instruction.bit(position) ? -1 : 1);
  return (wave) => {
    const numbers = Array.from({ length: words }, (_, word) => first(wave) + word);
    const registers = numbers.map((number) => wave.readVector(number));
    for (let lane = 0; lane < 32; lane++) {
      const own = wordsInLane(registers, lane);
      for (let index = 0; index < perLane * rows / 16; index++) {
        const row = (lane & 15) + (index >= perLane ? 16 : 0), within = index & perLane - 1;
        const k = 2 * (within & -run) + (lane >> 4) * run + (within & run - 1);
        into[row * depth + k] = elements.decode(getElement(own, index, bits)) * signs[index & 1];
      }
    }
    return numbers;
  };
}

/** Spreads the stored values of a sparse A over its rows, two in every four. */
function sparseSpreader(instruction: Instruction, { depth }: Product): (wave: Wave) => number[] {
  if (instruction.field("index_key")) throw new Stop("unmodelled", "the meaning of index_key is unpublished");
  const operand = instruction.operand("src2"), first = vgprNumber(instruction, operand), perLane = depth / 4;
  return (wave) => {
    const numbers = Array.from({ length: perLane / 16 }, (_, word) => first(wave) + word);
    const registers = numbers.map((number) => wave.readVector(number));
    LEFT.fill(0, 0, 16 * depth);
    for (let lane = 0; lane < 32; lane++) {
      const positions = wordsInLane(registers, lane), row = lane & 15;
      for (let index = 0; index < perLane; index++) {
        const stored = (lane >> 4) * perLane + index;
        LEFT[row * depth + 4 * (stored >> 1) + getElement(positions, index, 2)] = COMPRESSED[row * depth / 2 + stored];
      }
    }
    return numbers;
  };
}

/** Gives the function that multiplies each block of A or B by its scale. */
function scaler(
  instruction: Instruction,
  operand: Operand,
  { rows, depth }: Product,
  side: number,
): (wave: Wave) => void {
  if (instruction.code(operand) === INLINE_ZERO) return () => {};
  const decode = SCALE_FORMATS[instruction.field(`matrix_${SIDES[side]}_scale_fmt`)] ?? illegal("no such scale format");
  const count = side === 0 ? rows : COLUMNS, values = side === 0 ? LEFT : RIGHT, blocks = 4 * operand.words;
  const firstLane = count === 32 ? 0 : 16 * instruction.field(`matrix_${SIDES[side]}_scale`);
  const read = rowReader(instruction, operand), isPerBlock = isVgpr(instruction, operand), length = depth / blocks;
  return (wave) => {
    const registers = readRows(wave, read, operand.words);
    for (let row = 0; row < count; row++) {
      const bytes = wordsInLane(registers, firstLane + row);
      for (let block = 0; block < blocks; block++) {
        const scale = decode(getElement(bytes, isPerBlock ? block : 0, 8)), start = row * depth + block * length;
        for (let at = start; at < start + length; at++) values[at] *= scale;
      }
    }
  };
}

/** Where element `index` of a lane's part of C or D is in `SUMS`. */
function sumIndex(lane: number, index: number): number {
  return (2 * (index & 8) + 8 * (lane >> 4) + (index & 7)) * COLUMNS + (lane & 15);
}

function accumulatorLoader(instruction: Instruction, product: Product): (wave: Wave) => void {
  const operand = instruction.operand(product.isSparse ? "vdst" : "src2"), count = product.rows / 2;
  const elements: Elements = FORMATS[product.accumulator] ?? { bits: 32, decode: (code) => code | 0 };
  const isFloat = product.accumulator !== "i32", takesSize = isFloat && instruction.bit(operand.negHigh);
  const sign = isFloat && instruction.bit(operand.neg) ? -1 : 1;
  const valueOf = (code: number) => sign * (takesSize ? Math.abs(elements.decode(code)) : elements.decode(code));
  if (!isVgpr(instruction, operand)) {
    const read = scalarReader(instruction, operand);
    return (wave) => SUMS.fill(valueOf(read(wave, 0)));
  }
  const read = rowReader(instruction, operand);
  return (wave) => {
    const registers = readRows(wave, read, count * elements.bits / 32);
    for (let lane = 0; lane < 32; lane++) {
      const own = wordsInLane(registers, lane);
      for (let index = 0; index < count; index++) {
        SUMS[sumIndex(lane, index)] = valueOf(getElement(own, index, elements.bits));
      }
    }
  };
}

function multiply({ rows, depth, result }: Product, roundsEachTerm: boolean = false): void {
  for (let at = 0; at < rows * COLUMNS; at++) {
    const left = (at >> 4) * depth, right = (at & 15) * depth;
    if (roundsEachTerm && result !== "i32") {
      for (let k = 0; k < depth; k++) SUMS[at] = Math.fround(SUMS[at] + LEFT[left + k] * RIGHT[right + k]);
      continue;
    }
    let sum = -0;
    for (let k = 0; k < depth; k++) sum += LEFT[left + k] * RIGHT[right + k];
    SUMS[at] += sum;
  }
}

function resultEncoder(instruction: Instruction, type: string): (sum: number, mode: number) => number {
  if (type === "i32") {
    return instruction.field("clamp") ? (sum) => saturate(sum, -(2 ** 31), 2 ** 31 - 1) : (sum) => sum;
  }
  const format = FORMATS[type];
  if (format === F32) return (sum) => F32.encode(sum);
  return (sum, mode) => {
    const single = Math.fround(sum), saturates = (mode & FP16_OVERFLOW) !== 0;
    // Unlike other instructions, these saturate infinities too.
    return format.encode(
      saturates && Math.abs(single) === Infinity ? Math.sign(single) * 1e300 : single,
      Rounding.NearestEven,
      saturates,
    );
  };
}

function compileProduct(product: Product): Compile {
  return (instruction) => {
    const loaders = [0, 1].map((side) => operandLoader(instruction, product, side));
    if (product.isSparse) loaders.push(sparseSpreader(instruction, product));
    const steps = [0, 1].flatMap((side) => {
      const operand = findOperand(instruction.opcode, `scale_src${side}`);
      return operand ? [scaler(instruction, operand, product, side)] : [];
    }).concat(accumulatorLoader(instruction, product));
    const first = vgprNumber(instruction, instruction.operand("vdst")),
      encode = resultEncoder(instruction, product.result);
    const perWord = product.result.endsWith("16") ? 2 : 1;
    return (wave) => {
      const inputs = loaders.flatMap((load) => load(wave));
      for (const step of steps) step(wave);
      multiply(product, wave.options.roundsEachTerm);
      const results = Array.from({ length: product.rows / 2 / perWord }, (_, word) => first(wave) + word);
      a0Of(wave)?.matrices.issue(wave, instruction, results, inputs);
      results.forEach((number, word) => {
        const row = wave.writeVector(number);
        for (let lane = 0; lane < 32; lane++) {
          const low = encode(SUMS[sumIndex(lane, perWord * word)], wave.mode);
          row[lane] = perWord === 1 ? low : low | encode(SUMS[sumIndex(lane, 2 * word + 1)], wave.mode) << 16;
        }
      });
    };
  };
}

/** The depth of gfx1250's shortest dense product of each type. gfx1201's are shorter, and laid out otherwise. */
function shortestDepth(type: string): number {
  return type === "f32" ? 4 : type.endsWith("16") ? 32 : type === "iu4" ? Infinity : 64;
}

export const matrix: Semantics = ({ name }) => {
  const [, kind, output, rows, depth, a, b = a] =
    /^v_(wmma|swmmac)(?:_scale|_scale16)?_([a-z0-9]+)_(16|32)x16x(\d+)_([a-z0-9]+)(?:_([a-z0-9]+))?$/.exec(name) ?? [];
  const isSparse = kind === "swmmac";
  if (!kind || +depth < shortestDepth(a) * (isSparse ? 2 : 1)) return undefined;
  const [result, accumulator] = output === "bf16f32" ? ["bf16", "f32"] : [output, output];
  return compileProduct({ rows: +rows, depth: +depth, isSparse, inputs: [a, b], accumulator, result });
};
