/**
 * gfx1250's matrix products on other targets. Each uses the target's instruction for its types if there is one. If not,
 * its elements are widened to f16, which holds them all exactly, and each block is multiplied alone and then scaled.
 *
 * @module
 */

import { decode, decodeHalves, E8M0_BIAS, E8M0_NAN, F32_NAN, FORMATS, unpack } from "../float_formats.ts";
import type { Value } from "../ir/graph.ts";
import type { Operation } from "../operands.ts";
import {
  EVERY_BYTE,
  type Factor,
  fromHalf,
  isUpperLane,
  readAddend,
  readFactor,
  readScales,
  ROW_LANES,
  type Scales,
  SELECTED_TYPES,
  type Shape,
  widthOf,
  writeResult,
} from "./operands.ts";
import { chunksOf, hasByteFloats, multiply, multiplyScaled, SUM_WORDS } from "./unit.ts";

const SCALED_DEPTH = 128;

function zeros({ b }: Operation): Value[] {
  return Array(SUM_WORDS).fill(b.i32(0));
}

/** For each of this lane's sums, what lane `16 * half + i` holds, where `i` is the sum's row. */
function byRow({ b, context: { projection } }: Operation, word: Value, half: number): Value[] {
  const first = b.shift("lshr", b.and(projection.lane, ROW_LANES), 1);
  return Array.from({ length: SUM_WORDS }, (_, n) => projection.permute(word, b.add(first, ROW_LANES * half + n)));
}

/** RDNA4 has no matrix instruction for f32, and a depth of 4 is too little to pay for CDNA's layout. */
function singleProduct(operation: Operation, [left, right]: readonly Factor[], addend: readonly Value[]): Value[] {
  const { b } = operation, float = (word: Value): Value => b.bitcast(word, "float");
  let sums = addend.map(float);
  for (const half of [0, 1]) {
    left.words.forEach((word, k) => {
      const column = float(fromHalf(operation, right.words[k], half));
      sums = byRow(operation, word, half).map((row, n) => b.math("fma", float(row), column, sums[n]));
    });
  }
  return sums.map((sum) => b.bitcast(sum, "i32"));
}

/** MFMA's integers are signed. An unsigned byte is the signed one with its top bit flipped, minus -128. */
function integerProduct(operation: Operation, factors: readonly Factor[], addend: readonly Value[]): Value[] {
  const { b, context } = operation, clamps = operation.field("clamp") === 1, topBits = 0x80 * EVERY_BYTE;
  const areSigned = [0, 1].map((side) => operation.bit(operation.sources[side].neg) === 1);
  const [lefts, rights] = factors.map(({ words }, side) =>
    areSigned[side] || context.profile.isGfx12
      ? [words]
      : [words.map((word) => b.xor(word, topBits)), words.map(() => b.i32(topBits))]
  );
  const start = zeros(operation), totals = [clamps ? start : addend, start];
  lefts.forEach((left, i) =>
    rights.forEach((right, j) => totals[i ^ j] = multiply(context, "i8", [left, right], totals[i ^ j], areSigned))
  );
  const sums = totals[0].map((sum, n) => totals[1] === start ? sum : b.sub(sum, totals[1][n]));
  return clamps ? sums.map((sum, n) => b.math("sadd.sat", sum, addend[n])) : sums;
}

/** Halves the runs until they have `run` elements, or would end inside a register. */
function shortenRuns(operation: Operation, factor: Factor, run: number): Factor {
  const { b, context: { projection } } = operation, half = factor.run * widthOf(factor.type) / 64;
  if (factor.run <= run || !Number.isInteger(half)) return factor;
  const isUpper = isUpperLane(operation), other = b.xor(projection.lane, ROW_LANES);
  const words = chunksOf(factor.words, 2 * half).flatMap((own) => {
    const [front, back] = chunksOf(own, half);
    const far = front.map((word, n) => projection.permute(b.select(isUpper, word, back[n]), other));
    return [
      ...front.map((word, n) => b.select(isUpper, far[n], word)),
      ...back.map((word, n) => b.select(isUpper, word, far[n])),
    ];
  });
  return shortenRuns(operation, { ...factor, words, run: factor.run / 2 }, run);
}

/** As f16, in runs of `run` elements. */
function widen(operation: Operation, factor: Factor, run: number): readonly Value[] {
  const { b } = operation, narrow = shortenRuns(operation, factor, run), format = FORMATS[factor.type];
  const words = Array.from({ length: 16 * narrow.words.length / format.bits }, (_, n) => {
    const [low, high] = [2 * n, 2 * n + 1].map((index) => unpack(b, narrow.words, format.bits, index));
    return decodeHalves(b, b.or(low, b.shift("shl", high, 16)), format);
  });
  return shortenRuns(operation, { type: "f16", words, run: narrow.run }, run).words;
}

/** Gives a double: a scaled block may overflow f32, though another cancels or outweighs it. */
function scaled({ b }: Operation, sum: Value, scales: readonly (readonly [type: string, byte: Value])[]): Value {
  let power = b.i32(0);
  for (const [type, byte] of scales) {
    if (type === "e8m0") {
      power = b.add(power, b.sub(byte, E8M0_BIAS));
      sum = b.select(b.compare("eq", byte, E8M0_NAN), b.bitcast(b.i32(F32_NAN), "float"), sum);
    } else sum = b.binary("fmul", sum, b.bitcast(decode(b, byte, FORMATS[type]), "float"));
  }
  return b.call("ldexp", "double", [b.cast("fpext", sum, "double"), power]);
}

function productByBlocks(
  operation: Operation,
  factors: readonly Factor[],
  scales: readonly (Scales | undefined)[],
  addend: readonly Value[],
): Value[] {
  const { b, context } = operation,
    blocks = 4 * (scales[0] ?? scales[1])!.words.length,
    run = SCALED_DEPTH / blocks / 2;
  const [lefts, rights] = factors.map((factor) => chunksOf(widen(operation, factor, run), run / 2));
  const ofSums = scales.flatMap((own, side) => {
    if (own === undefined) return [];
    const fetched = own.words.map((word): Value[] =>
      side === 0 ? byRow(operation, word, own.half) : Array(SUM_WORDS).fill(fromHalf(operation, word, own.half))
    );
    return [{ type: own.type, fetched }];
  });
  const sums: Value[] = [];
  lefts.forEach((left, block) => {
    multiply(context, "f16", [left, rights[block]], zeros(operation)).forEach((part, n) => {
      const own = ofSums.map(({ type, fetched }) => [type, unpack(b, fetched.map((all) => all[n]), 8, block)] as const);
      const term = scaled(operation, b.bitcast(part, "float"), own);
      sums[n] = block === 0 ? term : b.binary("fadd", sums[n], term);
    });
  });
  return sums.map((sum, n) => {
    const total = b.binary("fadd", sum, b.cast("fpext", b.bitcast(addend[n], "float"), "double"));
    return b.bitcast(b.cast("fptrunc", total, "float"), "i32");
  });
}

function product(
  operation: Operation,
  factors: readonly Factor[],
  scales: readonly (Scales | undefined)[],
  addend: readonly Value[],
): Value[] {
  const { b, context } = operation, { profile } = context, [left, right] = factors;
  const words = [left.words, right.words], isScaled = scales.some((own) => own !== undefined);
  if (left.type === "f32") return singleProduct(operation, factors, addend);
  if (left.type === "iu8") return integerProduct(operation, factors, addend);
  if (widthOf(left.type) === 16) return multiply(context, left.type, words, addend);
  if (!isScaled && hasByteFloats(profile) && factors.every(({ type }) => widthOf(type) === 8)) {
    return multiply(context, `${left.type}_${right.type}`, words, addend);
  }
  if (profile.processor === "gfx950" && scales.every((own) => !own || own.type === "e8m0" && own.words.length === 1)) {
    const described = factors.map(({ type, words }, side) => ({
      words,
      format: SELECTED_TYPES.indexOf(type),
      scales: scales[side]
        ? fromHalf(operation, scales[side].words[0], scales[side].half)
        : b.i32(E8M0_BIAS * EVERY_BYTE),
    }));
    return multiplyScaled(context, described, addend);
  }
  if (isScaled) return productByBlocks(operation, factors, scales, addend);
  return multiply(context, "f16", factors.map((each) => widen(operation, each, Math.min(left.run, right.run))), addend);
}

export function lowerProduct(operation: Operation, shape: Shape): void {
  const [left, right] = [0, 1].map((side) => readFactor(operation, shape, side));
  const [ofRows, ofColumns] = [0, 1].map((side) => readScales(operation, side));
  // 32 rows are two products, and each takes its scales from its own 16 lanes.
  const addends = chunksOf(readAddend(operation, shape), SUM_WORDS);
  const sums = chunksOf(left.words, left.words.length / addends.length).flatMap((words, half) => {
    const own = ofRows && addends.length > 1 ? { ...ofRows, half } : ofRows;
    return product(operation, [{ ...left, words }, right], [own, ofColumns], addends[half]);
  });
  writeResult(operation, shape, sums);
}
