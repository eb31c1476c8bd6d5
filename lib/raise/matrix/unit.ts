/**
 * The matrix instructions of targets other than gfx1250, applied to registers in the source's layout.
 *
 * In every layout, lane `i` of each group of 16 holds part of row `i` of A, and the same part of column `i` of B. The
 * order of the terms of a sum is free, so any registers of A may be multiplied with the same registers of B.
 *
 * @module
 */

import type { RaiseContext } from "../context.ts";
import { bitsOf, type Type, type Value, vectorOf } from "../ir/graph.ts";
import type { Profile } from "../profile.ts";
import { enterWholeWave, gatherSums, leaveWholeWave, spreadFactors, spreadSums } from "./halves.ts";

/** One instruction. */
interface Step {
  readonly intrinsic: string;
  /** Of A and B. */
  readonly type: Type;
}

/** The registers of a 16 by 16 sum in the source's layout. */
export const SUM_WORDS = 8;

function wmmaStep({ waveSize }: Profile, kind: string): Step {
  const share = 256 / waveSize;
  const type = kind.endsWith("16") ? vectorOf(share, kind === "f16" ? "half" : "i16") : vectorOf(share / 4, "i32");
  return { intrinsic: kind === "i8" ? "wmma.i32.16x16x16.iu8" : `wmma.f32.16x16x16.${kind.replace("_", ".")}`, type };
}

/** The longest first. gfx942's 8-bit floats are FNUZ, which has neither the source's range nor its special values. */
function mfmaSteps({ processor }: Profile, kind: string): Step[] {
  const everywhere: Record<string, Step> = {
    f16: { intrinsic: "mfma.f32.16x16x16f16", type: "<4 x half>" },
    bf16: { intrinsic: "mfma.f32.16x16x16bf16.1k", type: "<4 x i16>" },
    i8: { intrinsic: "mfma.i32.16x16x32.i8", type: "i64" },
  };
  const onGfx950: Record<string, Step> = {
    f16: { intrinsic: "mfma.f32.16x16x32.f16", type: "<8 x half>" },
    bf16: { intrinsic: "mfma.f32.16x16x32.bf16", type: "<8 x bfloat>" },
    i8: { intrinsic: "mfma.i32.16x16x64.i8", type: "<4 x i32>" },
  };
  if (kind in everywhere) return processor === "gfx950" ? [onGfx950[kind], everywhere[kind]] : [everywhere[kind]];
  return processor === "gfx950" ? [{ intrinsic: `mfma.f32.16x16x32.${kind.replace("_", ".")}`, type: "i64" }] : [];
}

function stepsFor(profile: Profile, kind: string): Step[] {
  return profile.isGfx12 ? [wmmaStep(profile, kind)] : mfmaSteps(profile, kind);
}

export function hasByteFloats(profile: Profile): boolean {
  return stepsFor(profile, "fp8_fp8").length > 0;
}

export function chunksOf<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: items.length / size }, (_, n) => items.slice(n * size, (n + 1) * size));
}

/** Registers of the source, and how many of them make one operand or part of one. */
type Factor = readonly [words: readonly Value[], chunk: number];

/** Runs `apply` on each source wave's registers, in the target's layout. */
function forEachWave(
  { b, profile }: RaiseContext,
  factors: readonly Factor[],
  sums: readonly Value[],
  apply: (factors: Value[][], sums: Value[]) => Value[],
): Value[] {
  if (profile.waveSize === 32) return apply(factors.map(([words]) => [...words]), [...sums]);
  const inPairs = (words: readonly Value[], spread: typeof spreadSums): Value[][] => {
    const entered = words.map((word) => enterWholeWave(b, word)), half = words.length / 2;
    return entered.slice(0, half).map((word, n) => spread(b, profile, word, entered[half + n]));
  };
  const spread = factors.map(([words, chunk]) =>
    chunksOf(words, chunk).flatMap((part) => inPairs(part, spreadFactors))
  );
  const addends = inPairs(sums, spreadSums);
  const [first, second] = [0, 1].map((wave) => {
    const own = (pairs: Value[][]): Value[] => pairs.map((pair) => pair[wave]);
    return apply(spread.map(own), own(addends));
  });
  const gathered = first.map((word, n) => gatherSums(b, profile, word, second[n]));
  return [0, 1].flatMap((n) => gathered.map((pair) => leaveWholeWave(b, pair[n])));
}

/**
 * `sums + left * right`. `kind` is `f16`, `bf16`, `i8`, or a pair such as `fp8_bf8` if the target `hasByteFloats`. Only
 * RDNA4 can take unsigned integers.
 */
export function multiply(
  context: RaiseContext,
  kind: string,
  [left, right]: readonly (readonly Value[])[],
  sums: readonly Value[],
  areSigned: readonly boolean[] = [true, true],
): Value[] {
  const { b, profile } = context, waves = profile.waveSize / 32;
  const { intrinsic, type } = stepsFor(profile, kind).find(({ type }) => waves * bitsOf(type) <= 32 * left.length)!;
  const size = bitsOf(type) / 32, sumType = vectorOf(SUM_WORDS / waves, kind === "i8" ? "i32" : "float");
  const argumentsOf = (x: Value, y: Value, sum: Value): Value[] => {
    if (!profile.isGfx12) return [x, y, sum, b.i32(0), b.i32(0), b.i32(0)];
    return kind === "i8" ? [b.i1(areSigned[0]), x, b.i1(areSigned[1]), y, sum, b.i1(false)] : [x, y, sum];
  };
  return forEachWave(context, [[left, size * waves], [right, size * waves]], sums, (factors, addend) => {
    const [xs, ys] = factors.map((words) => chunksOf(words, size).map((part) => b.join(part, type)));
    const add = (sum: Value, x: Value, n: number): Value =>
      b.call(`amdgcn.${intrinsic}`, sumType, argumentsOf(x, ys[n], sum), "lanes");
    return b.split(xs.reduce(add, b.join(addend, sumType)));
  });
}

export interface ScaledFactor {
  readonly words: readonly Value[];
  /** The number that both processors give its format. */
  readonly format: number;
  /** The four E8M0 scales of this lane's row. */
  readonly scales: Value;
}

/** gfx950's product of depth 128, in which group `g` of 16 lanes gives the scale of block `g`. */
export function multiplyScaled(
  context: RaiseContext,
  factors: readonly ScaledFactor[],
  sums: readonly Value[],
): Value[] {
  const { b, projection } = context, ownByte = b.shift("lshr", b.and(projection.lane, 16), 1);
  // 8-bit operands are two of depth 64.
  const elements = factors.map(({ words }): Factor => [words, words.length === 16 ? 8 : words.length]);
  const scales = factors.map(({ scales }): Factor => [
    [0, 16].map((first) => b.shift("lshr", scales, b.add(ownByte, first))),
    2,
  ]);
  return forEachWave(context, [...elements, ...scales], sums, ([x, y, [xScale], [yScale]], addend) => {
    const formats = factors.map(({ format }) => b.i32(format)), sum = b.join(addend, "<4 x float>");
    const args = [b.vector(x), b.vector(y), sum, ...formats, b.i32(0), xScale, b.i32(0), yScale];
    return b.split(b.call("amdgcn.mfma.scale.f32.16x16x128.f8f6f4", sum.type, args, "lanes"));
  });
}
