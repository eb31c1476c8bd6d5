/**
 * Floating point by the book, for expected values: exact in big integers, or by search. It shares nothing with the
 * emulator's arithmetic.
 *
 * @module
 */

/** Significant bits, the exponent of the smallest step, and the first power of two that overflows. */
const PRECISION = {
  bf16: [8, -133, 128],
  f16: [11, -24, 16],
  f32: [24, -149, 128],
  f64: [53, -1074, 1024],
} as const;

/** `x * 2^1074`, which is whole for every double. */
function scaled(x: number): bigint {
  const bits = new BigUint64Array(Float64Array.of(Math.abs(x)).buffer)[0];
  const exponent = bits >> 52n, fraction = bits % 2n ** 52n;
  return (exponent === 0n ? fraction : fraction + 2n ** 52n << exponent - 1n) * (x < 0 ? -1n : 1n);
}

/** `a * b + c`, rounded once to nearest even. */
export function exactFma(type: keyof typeof PRECISION, a: number, b: number, c: number): number {
  if (!Number.isFinite(a) || !Number.isFinite(b) || a === 0 || b === 0) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const [bits, smallest, overflow] = PRECISION[type];
  const sum = scaled(a) * scaled(b) + (scaled(c) << 1074n);
  const magnitude = sum < 0n ? -sum : sum;
  const step = Math.max(magnitude.toString(2).length - 2148 - bits, smallest);
  const unit = 1n << BigInt(step + 2148);
  const below = magnitude / unit, twiceRest = magnitude % unit * 2n;
  const nearest = twiceRest > unit || twiceRest === unit && below % 2n === 1n ? below + 1n : below;
  const result = Number(nearest) * 2 ** step;
  return (result >= 2 ** overflow ? Infinity : result) * (sum < 0n ? -1 : 1);
}

export function roundEven(x: number): number {
  const nearest = Math.round(x);
  return nearest - x === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

export function fromBf16(bits: number): number {
  return new Float32Array(Uint32Array.of(bits << 16).buffer)[0];
}

export function toBf16(x: number): number {
  return new Uint32Array(Float32Array.of(x === 0 ? x : exactFma("bf16", x, 1, 0)).buffer)[0] >>> 16;
}

function magnitudes(exponentBits: number, fractionBits: number, bias: number): number[] {
  return Array.from({ length: 2 ** (exponentBits + fractionBits) }, (_, code) => {
    const exponent = code >> fractionBits, fraction = code % 2 ** fractionBits / 2 ** fractionBits;
    return exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias);
  });
}

const signed = (values: number[]) => [...values, ...values.map((value) => -value)];

/** The value of every code of the small formats. */
export const SMALL_FLOATS = {
  fp8: signed(magnitudes(4, 3, 7).with(127, NaN)),
  bf8: signed([...magnitudes(5, 2, 15).slice(0, 124), Infinity, NaN, NaN, NaN]),
  fp8fnuz: signed(magnitudes(4, 3, 8)).with(128, NaN),
  bf8fnuz: signed(magnitudes(5, 2, 16)).with(128, NaN),
  fp6: signed(magnitudes(2, 3, 1)),
  bf6: signed(magnitudes(3, 2, 3)),
  fp4: signed(magnitudes(2, 1, 1)),
  e5m3: magnitudes(5, 3, 15).with(255, NaN),
};

/** The code nearest to `x`, which must be within the format's range; the even one of two. */
export function nearestCode(values: readonly number[], x: number): number {
  let best = -1;
  values.forEach((value, code) => {
    if (!Number.isFinite(value) || (1 / value < 0) !== (1 / x < 0)) return;
    const gain = best < 0 ? 1 : Math.abs(values[best] - x) - Math.abs(value - x);
    if (gain > 0 || gain === 0 && code % 2 === 0) best = code;
  });
  return best;
}
