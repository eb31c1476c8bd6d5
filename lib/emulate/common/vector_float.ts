/**
 * Vector floating-point arithmetic and comparisons. Transcendental functions, which hardware only approximates, give
 * the host's result.
 *
 * The guide's pseudocode for `v_div_scale` and `v_div_fmas` does not give correct quotients at the ends of the range.
 * These scale so that it does.
 *
 * @module
 */

import {
  exponentOf,
  fma64,
  fmaNarrow,
  fmaNarrowDirected,
  fmaScaled,
  ldexp,
  maxNumber,
  minNumber,
  power,
  roundEven,
  Rounding,
  saturate,
  sumToOdd,
} from "../arithmetic.ts";
import { FLOAT_COMPARISONS } from "../comparisons.ts";
import { F32 } from "../formats.ts";
import { flush } from "../mode.ts";
import { firstNan, signallingNanFirst } from "../nans.ts";
import { Operations } from "../operation.ts";

const ops = new Operations();
export const FLOAT_OPERATIONS: Operations = ops;

const { abs, min, max } = Math;

const BELOW_ONE = { f16: 1 - 2 ** -11, bf16: 1 - 2 ** -8, f32: 1 - 2 ** -24, f64: 1 - 2 ** -53 } as const;

function fma64Directed(a: number, b: number, c: number, rounding: number): number {
  return fmaScaled(a, b, c, 0, rounding);
}

function frexpExponent(x: number): number {
  return x === 0 || !Number.isFinite(x) ? 0 : exponentOf(x) + 1;
}

function median(a: number, b: number, c: number): number {
  if (a !== a || b !== b || c !== c) return minNumber(minNumber(a, b), c);
  return max(min(a, b), min(max(a, b), c));
}

/** The angle is in turns. Folding it first makes the zeros exact. */
function sineOfTurns(turns: number): number {
  if (turns === 0) return turns;
  const part = turns - Math.round(turns);
  return Math.sin(2 * Math.PI * (abs(part) > 0.25 ? Math.sign(part) / 2 - part : part));
}

function cosineOfTurns(turns: number): number {
  return sineOfTurns(0.25 - abs(turns - Math.round(turns)));
}

/** The last step of a division: the special cases, and otherwise the quotient with the right sign. */
function fixQuotient(quotient: number, denominator: number, numerator: number): number {
  const exact = numerator / denominator;
  if (exact === 0 || !Number.isFinite(exact)) return exact;
  return (Number.isFinite(quotient) ? abs(quotient) : abs(exact) > 1 ? Infinity : 0) * Math.sign(exact);
}

const APPROXIMATIONS: Readonly<Record<string, (x: number) => number>> = {
  rcp: (x) => 1 / x,
  rcp_iflag: (x) => 1 / x,
  rsq: (x) => 1 / Math.sqrt(x),
  sqrt: Math.sqrt,
  exp: (x) => 2 ** x,
  log: Math.log2,
};

for (const type of ["f16", "bf16", "f32", "f64"] as const) {
  const one = [type] as const, two = [type, type] as const, three = [type, type, type] as const;
  const isWide = type === "f64", fused = `fma_${type} fmac_${type} fmaak_${type} fmamk_${type}`;
  ops.define(`add_${type}`, type, two, isWide ? (a, b) => a + b : sumToOdd);
  ops.define(`sub_${type}`, type, two, (a, b) => sumToOdd(a, -b));
  ops.define(`subrev_${type}`, type, two, (a, b) => sumToOdd(b, -a));
  ops.define(`mul_${type}`, type, two, (a, b) => a * b);
  ops.define(fused, type, three, isWide ? fma64 : fmaNarrow);
  ops.define(`div_fixup_${type}`, type, three, fixQuotient);

  ops.define(`min_num_${type}`, type, two, minNumber);
  ops.define(`max_num_${type}`, type, two, maxNumber);
  ops.define(`minimum_${type}`, type, two, (a, b) => min(a, b));
  ops.define(`maximum_${type}`, type, two, (a, b) => max(a, b));
  ops.define(`min3_num_${type}`, type, three, (a, b, c) => minNumber(minNumber(a, b), c));
  ops.define(`max3_num_${type}`, type, three, (a, b, c) => maxNumber(maxNumber(a, b), c));
  ops.define(`minmax_num_${type}`, type, three, (a, b, c) => maxNumber(minNumber(a, b), c));
  ops.define(`maxmin_num_${type}`, type, three, (a, b, c) => minNumber(maxNumber(a, b), c));
  ops.define(`minimum3_${type}`, type, three, (a, b, c) => min(a, b, c));
  ops.define(`maximum3_${type}`, type, three, (a, b, c) => max(a, b, c));
  ops.define(`minimummaximum_${type}`, type, three, (a, b, c) => max(min(a, b), c));
  ops.define(`maximumminimum_${type}`, type, three, (a, b, c) => min(max(a, b), c));
  ops.define(`med3_num_${type}`, type, three, median);

  ops.define(`floor_${type}`, type, one, Math.floor);
  ops.define(`ceil_${type}`, type, one, Math.ceil);
  ops.define(`trunc_${type}`, type, one, Math.trunc);
  ops.define(`rndne_${type}`, type, one, roundEven);
  ops.define(`fract_${type}`, type, one, (a) => min(a - Math.floor(a), BELOW_ONE[type]));
  ops.define(`frexp_mant_${type}`, type, one, (a) => ldexp(a, -frexpExponent(a)));
  const integer = type === "f16" ? "i16" : "i32";
  ops.define(`frexp_exp_${integer}_${type}`, integer, one, frexpExponent);
  // A narrow result must stay within a double's range, to be rounded in the right direction.
  ops.define(`ldexp_${type}`, type, [type, integer], isWide ? ldexp : (a, b) => a * power(saturate(b, -400, 400)));

  const fma = isWide ? fma64Directed : fmaNarrowDirected;
  ops.defineDirected(`add_${type}`, (rounding) => (a, b) => fma(a, 1, b, rounding));
  ops.defineDirected(`sub_${type}`, (rounding) => (a, b) => fma(a, 1, -b, rounding));
  ops.defineDirected(`subrev_${type}`, (rounding) => (a, b) => fma(b, 1, -a, rounding));
  ops.defineDirected(fused, (rounding) => (a, b, c) => fma(a, b, c, rounding));
  ops.defineDirected(`fract_${type}`, (rounding) => (a) => min(fma(a, 1, -Math.floor(a), rounding), BELOW_ONE[type]));

  for (const [name, exact] of Object.entries(APPROXIMATIONS)) {
    // In f32 these flush denormals, whatever MODE says.
    const flushing = (x: number) => flush(exact(flush(x, F32.smallestNormal)), F32.smallestNormal);
    ops.define(`${name}_${type}`, type, one, type === "f32" ? flushing : exact);
  }
  ops.define(`sin_${type}`, type, one, sineOfTurns);
  ops.define(`cos_${type}`, type, one, cosineOfTurns);
  ops.define(`tanh_${type}`, type, one, Math.tanh);

  const named = (stems: string) => stems.split(" ").map((stem) => `${stem}_${type}`).join(" ");
  ops.defineNan(named("min_num max_num min3_num max3_num minmax_num maxmin_num med3_num"), firstNan);
  ops.defineNan(named("minimum maximum minimum3 maximum3 minimummaximum maximumminimum"), signallingNanFirst);
  ops.defineNan(named("sqrt rsq log sin cos"), firstNan);
  ops.defineNan(named("div_fixup"), ([, denominator, numerator], quiet) => firstNan([numerator, denominator], quiet));
  ops.defineNan(named("frexp_mant"), ([source]) => source);

  for (const [name, holds] of Object.entries(FLOAT_COMPARISONS)) {
    ops.define(`cmp_${name}_${type} cmpx_${name}_${type}`, "mask", two, holds);
  }
}

// A zero is exact, and adding 0 to it could change its sign.
ops.defineDirected("mul_f64", (rounding) => (a, b) => a === 0 || b === 0 ? a * b : fmaScaled(a, b, 0, 0, rounding));
ops.defineDirected("ldexp_f64", (rounding) => (a, b) => {
  return a === 0 ? a : fmaScaled(a, 1, 0, saturate(b, -4000, 4000), rounding);
});

/** Whether `classes` has the bit for a value whose highest word, from its sign down, is `high`. */
function isInClass(high: number, hasLowBits: boolean, exponentBits: number, classes: number): boolean {
  const exponent = high << 1 >>> 32 - exponentBits, fraction = high << 1 + exponentBits;
  const hasFraction = fraction !== 0 || hasLowBits, isSpecial = exponent === (1 << exponentBits) - 1;
  if (isSpecial && hasFraction) return (classes >> (fraction < 0 ? 1 : 0) & 1) === 1;
  const size = isSpecial ? 3 : exponent > 0 ? 2 : hasFraction ? 1 : 0;
  return (classes >> (high < 0 ? 5 - size : 6 + size) & 1) === 1;
}

ops.define("cmp_class_f16 cmpx_class_f16", "mask", ["b16", "u16"], (a, b) => isInClass(a << 16, false, 5, b));
ops.define("cmp_class_f32 cmpx_class_f32", "mask", ["b32", "i32"], (a, b) => isInClass(a, false, 8, b));
ops.define("cmp_class_f64 cmpx_class_f64", "mask", ["b64", "i32"], (a, b) => {
  return isInClass(Number(BigInt.asIntN(32, a >> 32n)), BigInt.asUintN(32, a) !== 0n, 11, b);
});

/**
 * A division scales its operands to keep every step clear of denormals. Gives the exponent to add to the denominator,
 * and to the numerator; where they differ, `div_fmas` undoes it.
 */
function divisionScales(type: "f32" | "f64", denominator: number, numerator: number): [number, number] {
  const [step, widestGap, lowest, precision] = type === "f32" ? [64, 96, -126, 23] : [128, 768, -1022, 53];
  const above = max(exponentOf(numerator), lowest - 1), below = max(exponentOf(denominator), lowest - 1);
  const hasTinyReciprocal = abs(1 / denominator) < power(lowest),
    hasTinyQuotient = abs(numerator / denominator) < power(lowest);
  if (above - below >= widestGap) return [step, 0];
  if (below < lowest) return [step, step];
  if (hasTinyReciprocal) return [-step, hasTinyQuotient ? 0 : -step];
  if (hasTinyQuotient) return [0, step];
  return above < lowest + precision ? [step, step] : [0, 0];
}

for (const type of ["f32", "f64"] as const) {
  const step = type === "f32" ? 64 : 128;
  ops.define(
    `div_scale_${type}`,
    type,
    [type, type, type],
    (x, denominator, numerator) => {
      if (denominator === 0 || numerator === 0) return NaN;
      return ldexp(x, divisionScales(type, denominator, numerator)[x === denominator ? 0 : 1]);
    },
    (_, denominator, numerator) => {
      const [below, above] = divisionScales(type, denominator, numerator);
      return denominator !== 0 && numerator !== 0 && below !== above;
    },
  );
  // The quotient's size tells which way it was scaled.
  const lastStep = (rounding: number) => (a: number, b: number, quotient: number, isScaled: number) => {
    const scale = isScaled ? abs(quotient) >= 1 ? step : -step : 0;
    if (type === "f32") return fmaNarrowDirected(a, b, quotient, rounding) * power(scale);
    const isPlain = !isScaled && rounding === Rounding.NearestEven;
    return isPlain ? fma64(a, b, quotient) : fmaScaled(a, b, quotient, scale, rounding);
  };
  ops.define(`div_fmas_${type}`, type, [type, type, type, "vcc"], lastStep(Rounding.NearestEven));
  ops.defineDirected(`div_fmas_${type}`, lastStep);
}

const TWO_OVER_PI_BITS = 1201n;
let twoOverPi: bigint | undefined;

/** The leading bits of 2/pi, by Machin's formula. */
function computeTwoOverPi(): bigint {
  const one = 1n << TWO_OVER_PI_BITS + 64n;
  const arccotangent = (x: bigint) => {
    let sum = 0n;
    for (let term = one / x, n = 1n; term !== 0n; term /= -x * x, n += 2n) sum += term / n;
    return sum;
  };
  return (one << TWO_OVER_PI_BITS + 1n) / (16n * arccotangent(5n) - 4n * arccotangent(239n));
}

ops.define("trig_preop_f64", "f64", ["f64", "i32"], (x, segment) => {
  const exponent = exponentOf(x) + 1023, skipped = 53 * (segment & 31) + max(exponent - 1077, 0);
  const bits = BigInt.asUintN(53, (twoOverPi ??= computeTwoOverPi()) << BigInt(skipped + 53) >> TWO_OVER_PI_BITS);
  return ldexp(Number(bits), (exponent >= 1968 ? 128 : 0) - 53 - skipped);
});

const SINGLES = ["f32", "f32", "f32"] as const;
const LOWEST_F32 = -F32.decode(0x7f7fffff);

ops.define("mul_dx9_zero_f32", "f32", ["f32", "f32"], (a, b) => a === 0 || b === 0 ? 0 : a * b);
ops.define("fma_dx9_zero_f32", "f32", SINGLES, (a, b, c) => a === 0 || b === 0 ? c : fmaNarrow(a, b, c));
ops.defineDirected("fma_dx9_zero_f32", (rounding) => (a, b, c) => {
  return a === 0 || b === 0 ? c : fmaNarrowDirected(a, b, c, rounding);
});
ops.define("mullit_f32", "f32", SINGLES, (a, b, c) => b > LOWEST_F32 && c > 0 ? a * b : LOWEST_F32);

/** For a direction: the cube map's face, the two coordinates on it, and twice the major axis. */
function cubeMap(x: number, y: number, z: number): readonly number[] {
  if (abs(z) >= abs(x) && abs(z) >= abs(y)) return z < 0 ? [5, -x, -y, 2 * z] : [4, x, -y, 2 * z];
  if (abs(y) >= abs(x)) return y < 0 ? [3, x, -z, 2 * y] : [2, x, z, 2 * y];
  return x < 0 ? [1, z, -y, 2 * x] : [0, -z, -y, 2 * x];
}

["id", "sc", "tc", "ma"].forEach((part, index) => {
  ops.define(`cube${part}_f32`, "f32", SINGLES, (x, y, z) => cubeMap(x, y, z)[index]);
});
