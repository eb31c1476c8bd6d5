/**
 * Floats of 32 bits and fewer, converted by arithmetic that is exact whatever MODE says of denormals.
 *
 * @module
 */

import type { Builder, Term } from "./ir/builder.ts";
import type { Value } from "./ir/graph.ts";

export interface FloatFormat {
  readonly bits: number;
  readonly mantissaBits: number;
  readonly bias: number;
  /** The bits below the sign, if there is one. All ones is a NaN, if it has any. */
  readonly magnitude: number;
  /** The code of the largest number. */
  readonly largest: number;
}

function format(exponentBits: number, mantissaBits: number, specialCodes: number, signBits: number = 1): FloatFormat {
  const magnitude = 2 ** (exponentBits + mantissaBits) - 1, bits = signBits + exponentBits + mantissaBits;
  return { bits, mantissaBits, bias: 2 ** (exponentBits - 1) - 1, magnitude, largest: magnitude - specialCodes };
}

/** By their names in mnemonics. */
export const FORMATS: Readonly<Record<string, FloatFormat>> = {
  f32: format(8, 23, 2 ** 23),
  f16: format(5, 10, 2 ** 10),
  bf16: format(8, 7, 2 ** 7),
  fp8: format(4, 3, 1),
  bf8: format(5, 2, 4),
  e5m3: format(5, 3, 1, 0),
  fp6: format(2, 3, 0),
  bf6: format(3, 2, 0),
  fp4: format(2, 1, 0),
};

export const E8M0_BIAS = 127;
export const E8M0_NAN = 0xff;

const F32 = FORMATS.f32;
const F32_INFINITY = 0x7f800000;
export const F32_NAN = 0x7fc00000;

function signBit({ bits, magnitude }: FloatFormat): number {
  return 2 ** bits - 1 - magnitude;
}

/** Element `index` of an array that starts at bit 0 of `words`, in the low bits of an `i32`. */
export function unpack(b: Builder, words: readonly Value[], bits: number, index: number): Value {
  const word = index * bits >> 5, first = index * bits & 31, low = b.shift("lshr", words[word], first);
  return b.field(first + bits > 32 ? b.or(low, b.shift("shl", words[word + 1], 32 - first)) : low, 0, bits);
}

/** The inverse of `unpack`, for all the elements. Their upper bits must be clear. */
export function pack(b: Builder, elements: readonly Value[], bits: number): Value[] {
  const words = Array.from({ length: elements.length * bits / 32 }, () => b.i32(0));
  elements.forEach((element, index) => {
    const word = index * bits >> 5, first = index * bits & 31;
    words[word] = b.or(words[word], b.shift("shl", element, first));
    if (first + bits > 32) words[word + 1] = b.shift("lshr", element, 32 - first);
  });
  return words;
}

/** The bits of the f32 that equals the code in the low bits of `code`. */
export function decode(b: Builder, code: Value, from: FloatFormat): Value {
  const { bits, mantissaBits, bias, largest } = from;
  if (bias === F32.bias) return b.shift("shl", code, 32 - bits);
  const magnitude = b.and(code, from.magnitude);
  const normal = b.add(b.shift("shl", magnitude, F32.mantissaBits - mantissaBits), F32.bias - bias << F32.mantissaBits);
  const denormal = b.binary("fmul", b.cast("uitofp", magnitude, "float"), 2 ** (1 - bias - mantissaBits));
  const finite = b.select(b.compare("ult", magnitude, 1 << mantissaBits), b.bitcast(denormal, "i32"), normal);
  const hasInfinity = largest + 1 < from.magnitude;
  const special = hasInfinity ? b.select(b.compare("eq", magnitude, largest + 1), F32_INFINITY, F32_NAN) : F32_NAN;
  const size = b.select(b.compare("ugt", magnitude, largest), special, finite);
  return b.or(size, b.shift("shl", b.and(code, signBit(from)), 32 - bits));
}

/**
 * The code of an f32, given as bits, times `2 ** power`. It rounds to nearest even; or, given random bits, adds the top
 * ones below the last place and truncates. Overflow gives infinity, or else a NaN, or else the largest number.
 */
export function encode(b: Builder, single: Value, to: FloatFormat, power: Term = 0, random?: Value): Value {
  const { bits, mantissaBits, bias, magnitude, largest } = to, size = b.and(single, F32.magnitude);
  const field = b.math("umax", b.shift("lshr", size, F32.mantissaBits), 1);
  const significand = b.sub(size, b.shift("shl", b.sub(field, 1), F32.mantissaBits));
  // The leading one goes to bit 24, so that at least one bit is always dropped.
  const lift = b.sub(b.call("ctlz", "i32", [significand, b.i1(false)]), 7), digits = b.shift("shl", significand, lift);
  const exponent = b.add(b.add(b.sub(field, lift), power), bias - F32.bias);
  const denormalShift = b.math("smax", b.sub(b.i32(0), exponent), 0);
  const dropped = b.math("umin", b.add(denormalShift, 24 - mantissaBits), 26);
  const nudge = random
    ? b.shift("lshr", random, b.sub(b.i32(32), dropped))
    : b.add(b.and(b.shift("lshr", digits, dropped), 1), b.sub(b.shift("shl", b.i32(1), b.sub(dropped, 1)), 1));
  const base = b.shift("shl", b.math("smin", b.math("smax", exponent, 0), 2 * bias + 2), mantissaBits);
  const rounded = b.add(base, b.shift("lshr", b.add(digits, nudge), dropped));
  // No random bits lift less than half the smallest value.
  const vanishes = b.or(b.compare("eq", size, 0), b.compare("eq", dropped, 26));
  const overflow = Math.min(largest + 1, magnitude);
  const finite = b.select(vanishes, 0, b.math("umin", rounded, overflow));
  const sign = b.and(b.shift("lshr", single, 32 - bits), signBit(to));
  const code = b.or(b.select(b.compare("eq", size, F32_INFINITY), overflow, finite), sign);
  return b.select(b.compare("ugt", size, F32_INFINITY), magnitude, code);
}

const BOTH_HALVES = 0x10001;

/** Two f16s that equal two floats of 8 bits or fewer, which are in the low bits of each half of `codes`. */
export function decodeHalves(b: Builder, codes: Value, from: FloatFormat): Value {
  const { bits, mantissaBits, bias } = from, { f16 } = FORMATS, type = "<2 x half>";
  if (bias === f16.bias) return b.shift("shl", codes, 16 - bits);
  const magnitudes = b.and(codes, from.magnitude * BOTH_HALVES);
  const rebias = (f16.bias - bias << f16.mantissaBits) * BOTH_HALVES;
  const normal = b.bitcast(b.add(b.shift("shl", magnitudes, f16.mantissaBits - mantissaBits), rebias), type);
  // That took a denormal for `2 ** -bias` plus half its value. For any other number, undoing so gives too much.
  const denormal = b.math("fma", normal, 2, -(2 ** (1 - bias)));
  const sizes = b.math("umin", b.bitcast(normal, "<2 x i16>"), b.bitcast(denormal, "<2 x i16>"));
  const signs = b.shift("shl", b.and(codes, signBit(from) * BOTH_HALVES), 16 - bits);
  const finite = b.or(b.bitcast(sizes, "i32"), signs);
  if (from.largest === from.magnitude) return finite;
  const areNan = b.and(b.shift("lshr", b.add(magnitudes, BOTH_HALVES), bits - 1), BOTH_HALVES);
  return b.or(finite, b.mul(areNan, f16.magnitude));
}
