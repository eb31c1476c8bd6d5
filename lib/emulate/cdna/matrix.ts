/**
 * MFMA and SMFMAC. Products of f32 or f64 are a chain of FMAs. Any other is summed in doubles, and rounded once.
 *
 * @module
 */

import { findOperand, operandWords } from "../../isa/fields.ts";
import { f32FromBits, f32ToBits, fma64, fmaNarrow, saturate } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import { F32 } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { floatInput, flush, FP16_OVERFLOW } from "../mode.ts";
import { vgprNumber } from "../operands.ts";
import type { Semantics } from "../semantics.ts";
import type { Execute } from "../wave.ts";
import { broadcastLane, factorPlaces, LANES, type MatrixShape, permutedLane, resultPlaces } from "./matrix_layout.ts";
import {
  addendReader,
  type Element,
  F64,
  factorReader,
  type Fill,
  I32,
  I8,
  scaler,
  SINGLE,
  spreader,
} from "./matrix_operands.ts";
import type { Variant } from "./variant.ts";

/** What a mnemonic says. gfx90a's have no underscore before the type, and leave the blocks out. */
const MNEMONIC = /^v_(mfma|smfmac)(?:_scale)?_([fi]\d\d)_(\d+)x\d+x(\d+)(?:_\d+b(?=_))?_?([a-z]\w+?)(?:_1k)?$/;

/** By `cbsz` for A, and by `blgp` for B. */
const SELECTED_TYPES = ["fp8", "bf8", "fp6", "bf6", "fp4"];

const LARGEST_F32 = F32.decode(0x7f7fffff);

const [A, B, D] = [0, 1, 2].map(() => new Float64Array(2048));

function elementOf(type: string, { formats, flushesHalfProducts }: Variant): Element {
  if (type === "f64" || type === "i8") return type === "f64" ? F64 : I8;
  if (type === "f32") return { bits: 32, valueOf: (low, _, mode) => floatInput(F32, low, mode) };
  if (type === "xf32") return { bits: 32, valueOf: (low) => f32FromBits(low & ~0x1fff) };
  const format = formats[type], smallest = flushesHalfProducts ? format.smallestNormal : 0;
  return { bits: format.bits, valueOf: (low) => flush(format.decode(low), smallest) };
}

function typesOf(instruction: Instruction, type: string): string[] {
  if (type !== "f8f6f4") return type.includes("_") ? type.split("_") : [type, type];
  return ["cbsz", "blgp"].map((field) => {
    const selected = SELECTED_TYPES[instruction.field(field)];
    if (!selected) throw new Stop("illegal-instruction", `${field} names no format`);
    return selected;
  });
}

/** Adds the products to `D`. */
function multiply(
  { size, depth, blocks }: MatrixShape,
  fma: ((a: number, b: number, c: number) => number) | undefined,
): void {
  for (let row = 0; row < blocks * size; row++) {
    for (let j = 0; j < size; j++) {
      const left = row * depth, right = (row - row % size + j) * depth;
      let sum = D[row * size + j];
      if (fma) { for (let k = 0; k < depth; k++) sum = fma(A[left + k], B[right + k], sum); }
      else for (let k = 0; k < depth; k++) sum += A[left + k] * B[right + k];
      D[row * size + j] = sum;
    }
  }
}

const FUSED: Readonly<Record<string, typeof fma64>> = { f64: fma64, f32: (a, b, c) => Math.fround(fmaNarrow(a, b, c)) };

const negate: Fill = (_, matrix) => matrix.forEach((value, at) => matrix[at] = -value);

/** The steps that fill A, and those that fill B. */
function factorSteps(
  instruction: Instruction,
  shape: MatrixShape,
  type: string,
  isSparse: boolean,
  variant: Variant,
): Fill[][] {
  const [cbsz, abid, blgp] = ["cbsz", "abid", "blgp"].map((name) => instruction.field(name));
  const moves = [(lane: number) => broadcastLane(shape, cbsz, abid, lane), (lane: number) => permutedLane(blgp, lane)];
  const movesLanes = !isSparse && type !== "f8f6f4" && type !== "f64";
  if (movesLanes && 1 << cbsz > shape.blocks) {
    throw new Stop("illegal-instruction", `cbsz:${cbsz} names more blocks than there are`);
  }
  return typesOf(instruction, type).map((own, side) => {
    const operand = instruction.operand(`src${side}`),
      element = elementOf(own, variant),
      isPacked = isSparse && side === 0;
    // Eight registers are two operands of four, each for half of the depth.
    const run = operandWords(operand, instruction.words, 0) === 8 ? 128 / element.bits : undefined;
    const places = factorPlaces({ ...shape, depth: shape.depth / (isPacked ? 2 : 1) }, run);
    const steps = [factorReader(instruction, operand, element, places, movesLanes ? moves[side] : undefined)];
    const scale = findOperand(instruction.opcode, `scale_src${side}`);
    if (isPacked) steps.push(spreader(instruction, places));
    if (scale) steps.push(scaler(instruction, scale, shape));
    return instruction.field("neg") >> side & 1 ? [...steps, negate] : steps;
  });
}

const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);

function resultWriter(instruction: Instruction, type: string, places: Int32Array, smallest: number): Execute {
  const first = vgprNumber(instruction, instruction.operand("vdst")), words = type === "f64" ? 2 : 1;
  const wordOf = (value: number, word: number, clamps: boolean): number => {
    if (type === "i32") return clamps ? saturate(value, -(2 ** 31), 2 ** 31 - 1) : value;
    if (type === "f32") {
      return f32ToBits(
        clamps && Number.isFinite(value) ? saturate(value, -LARGEST_F32, LARGEST_F32) : flush(value, smallest),
      );
    }
    double[0] = value;
    return value === value ? doubleWords[word] : word * 0x7ff80000;
  };
  return (wave) => {
    const clamps = (wave.mode & FP16_OVERFLOW) !== 0;
    for (let register = 0; register < words * places.length / LANES; register++) {
      const row = wave.writeVector(first(wave) + register), start = LANES * Math.floor(register / words);
      for (let lane = 0; lane < LANES; lane++) row[lane] = wordOf(D[places[start + lane]], register % words, clamps);
    }
  };
}

export const matrix = (variant: Variant): Semantics => ({ name, operands }) => {
  const [, kind, result, size, depth, type] = MNEMONIC.exec(name) ?? [];
  if (!kind) return undefined;
  const sum = result === "f64" ? F64 : result === "f32" ? SINGLE : I32, isSparse = kind === "smfmac";
  const shape = { size: +size, depth: +depth, blocks: operands[0].words * 32 / sum.bits * LANES / (+size) ** 2 };
  const places = resultPlaces(shape, sum === F64);
  const smallest = variant.flushesHalfProducts && type.endsWith("f16") ? F32.smallestNormal : 0;
  return (instruction) => {
    const [left, right] = factorSteps(instruction, shape, type, isSparse, variant);
    const readAddend = addendReader(instruction, instruction.operand(isSparse ? "vdst" : "src2"), sum, places);
    const write = resultWriter(instruction, result, places, smallest), negatesAddend = instruction.field("neg") >> 2;
    return (wave) => {
      for (const step of left) step(wave, A);
      for (const step of right) step(wave, B);
      readAddend(wave, D);
      if (negatesAddend) negate(wave, D);
      multiply(shape, FUSED[type]);
      write(wave);
    };
  };
};
