/**
 * Which NaN an operation gives, where the ISA guide says. Arithmetic is done on JavaScript's numbers, which keep no
 * payload, so these rules work on the sources' bits afterwards.
 *
 * The guide gives the sign and payload for minima, maxima, the end of a division, a mantissa, atomics, and an
 * invalid root, logarithm, sine or cosine. Any other NaN is the positive quiet one.
 *
 * @module
 */

import type { FloatType } from "./mode.ts";

/** The bits of a source that is a NaN. */
type Nan = bigint | undefined;

/** Gives undefined where the operation itself is invalid, as 0/0 is. */
export type NanRule = (sources: readonly Nan[], quiet: bigint) => Nan;

const WIDTHS: Readonly<Record<FloatType, readonly [exponent: bigint, fraction: bigint]>> = {
  f16: [5n, 10n],
  bf16: [8n, 7n],
  f32: [8n, 23n],
  f64: [11n, 52n],
};

export const firstNan: NanRule = (sources, quiet) => {
  const first = sources.find((bits) => bits !== undefined);
  return first && first | quiet;
};

/** Takes the sources two at a time, from the left. Of two NaNs a signalling one wins, and otherwise the first. */
export const signallingNanFirst: NanRule = (sources, quiet) =>
  sources.reduce((left, right) => {
    const pair = [left, right];
    return firstNan([...pair.filter((bits) => bits && (bits & quiet) === 0n), ...pair], quiet);
  });

/** The NaN that `rule` gives for sources with these bits. An invalid operation gives the negative quiet NaN. */
export function nanResult(rule: NanRule, type: FloatType, sources: readonly bigint[]): bigint {
  const [exponent, fraction] = WIDTHS[type], sign = 1n << exponent + fraction;
  const infinity = sign - (1n << fraction), quiet = 1n << fraction - 1n;
  const nans = sources.map((bits) => (bits & sign - 1n) > infinity ? bits & 2n * sign - 1n : undefined);
  return rule(nans, quiet) ?? sign | infinity | quiet;
}

export function isSignallingNan(type: FloatType, bits: bigint): boolean {
  const [exponent, fraction] = WIDTHS[type], sign = 1n << exponent + fraction;
  return (bits & sign - 1n) > sign - (1n << fraction) && (bits & 1n << fraction - 1n) === 0n;
}
