/**
 * Integer and floating-point helpers that JavaScript lacks.
 *
 * Types narrower than f64 are computed in doubles and rounded when they are stored. Sums are first rounded *to odd*,
 * which keeps enough of the exact result for that second rounding to be right in every mode.
 *
 * @module
 */

/** The values of MODE's fields. */
export const Rounding = { NearestEven: 0, Up: 1, Down: 2, TowardZero: 3 } as const;

const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);
const doubleBits = new BigUint64Array(double.buffer);
const single = new Float32Array(1);
const singleBits = new Int32Array(single.buffer);

export function f32FromBits(bits: number): number {
  singleBits[0] = bits;
  return single[0];
}

/** Rounds to nearest even. Every NaN gives the same bits, since JavaScript does not keep payloads reliably. */
export function f32ToBits(value: number): number {
  single[0] = value;
  return value === value ? singleBits[0] : 0x7fc00000;
}

const POWERS = new Float64Array(2098);
POWERS[0] = Number.MIN_VALUE;
for (let i = 1; i < POWERS.length; i++) POWERS[i] = 2 * POWERS[i - 1];

/** Exactly `2^exponent`, for -1074 to 1023. */
export function power(exponent: number): number {
  return POWERS[exponent + 1074];
}

/** `floor(log2 |x|)` of a finite number other than 0. */
export function exponentOf(x: number): number {
  double[0] = x;
  const field = doubleWords[1] >>> 20 & 0x7ff;
  return field === 0 && x !== 0 ? exponentOf(x * power(64)) - 64 : field - 1023;
}

export function isNegative(x: number): boolean {
  return x < 0 || 1 / x < 0;
}

/** `x * 2^exponent`, rounded once. */
export function ldexp(x: number, exponent: number): number {
  if (x === 0 || !Number.isFinite(x)) return x;
  const own = exponentOf(x);
  const fraction = x / power(own), total = own + exponent;
  if (total > 1023) return x * Infinity;
  return total >= -1074 ? fraction * power(total) : total === -1075 ? fraction / 2 * power(-1074) : x * 0;
}

export function roundEven(x: number): number {
  const nearest = Math.round(x);
  return nearest - x === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

function sumError(a: number, b: number, sum: number): number {
  const part = sum - a;
  return (a - (sum - part)) + (b - part);
}

/** `a + b` if that is exact; otherwise whichever neighbour has its last bit set. */
export function sumToOdd(a: number, b: number): number {
  const sum = a + b;
  const error = sumError(a, b, sum);
  if (error === 0 || error !== error) return sum;
  double[0] = sum;
  if (doubleWords[0] & 1) return sum;
  if (error > 0 === sum > 0) doubleWords[0] |= 1;
  else if (doubleWords[0]-- === 0) doubleWords[1]--;
  return double[0];
}

/** For f32 and narrower operands, whose product is exact in a double. */
export function fmaNarrow(a: number, b: number, c: number): number {
  return sumToOdd(a * b, c);
}

/** `x` as an integer times a power of two. */
function decompose(x: number): [bigint, number] {
  double[0] = x;
  const field = doubleWords[1] >>> 20 & 0x7ff;
  const whole = BigInt.asUintN(52, doubleBits[0]) | (field === 0 ? 0n : 1n << 52n);
  return [x < 0 ? -whole : whole, Math.max(field, 1) - 1075];
}

/**
 * `fmaNarrow` for a result that is then rounded in a direction. Only a zero differs: terms that cancel give -0 when
 * rounding down, and otherwise +0.
 */
export function fmaNarrowDirected(a: number, b: number, c: number, rounding: number): number {
  return rounding === Rounding.Down ? -fmaNarrow(-a, b, -c) : fmaNarrow(a, b, c);
}

/** `(a * b + c) * 2^scale` in big integers, rounded once. */
export function fmaScaled(
  a: number,
  b: number,
  c: number,
  scale: number,
  rounding: number = Rounding.NearestEven,
): number {
  if (!Number.isFinite(a) || !Number.isFinite(b)) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const [wholeA, exponentA] = decompose(a), [wholeB, exponentB] = decompose(b), [wholeC, exponentC] = decompose(c);
  const low = Math.min(exponentA + exponentB, exponentC);
  const sum = (wholeA * wholeB << BigInt(exponentA + exponentB - low)) + (wholeC << BigInt(exponentC - low));
  if (sum === 0n) return fmaNarrowDirected(a, b, c, rounding);
  const size = sum < 0n ? -sum : sum, sign = sum < 0n ? -1 : 1;
  const dropped = Math.max(size.toString(2).length - 53, -1074 - low - scale, 0);
  const shift = BigInt(dropped), unit = 1n << shift, kept = size >> shift, twiceRest = 2n * (size - kept * unit);
  const isNearest = rounding === Rounding.NearestEven,
    isOutwards = rounding === (sum < 0n ? Rounding.Down : Rounding.Up);
  const grows = isNearest ? twiceRest + (kept & 1n) > unit && twiceRest > 0n : isOutwards && twiceRest > 0n;
  const result = ldexp(Number(kept) + Number(grows), low + scale + dropped);
  return sign * (isNearest || isOutwards ? result : Math.min(result, Number.MAX_VALUE));
}

function isModerate(x: number): boolean {
  const size = Math.abs(x);
  return size > 1e-120 && size < 1e120;
}

function highPart(x: number): number {
  const spread = x * 134217729;
  return spread - (spread - x);
}

/** Correctly rounded. Away from overflow and underflow this is Boldo and Melquiond's method. */
export function fma64(a: number, b: number, c: number): number {
  if (c === 0 && a * b !== 0) return a * b;
  if (!isModerate(a) || !isModerate(b) || !isModerate(c)) return fmaScaled(a, b, c, 0);
  const product = a * b;
  const highA = highPart(a), lowA = a - highA, highB = highPart(b), lowB = b - highB;
  const productError = highA * highB - product + highA * lowB + lowA * highB + lowA * lowB;
  const sum = c + product;
  return sum + sumToOdd(sumError(c, product, sum), productError);
}

/** IEEE's minimumNumber: a NaN loses. */
export function minNumber(a: number, b: number): number {
  return a !== a ? b : b !== b ? a : Math.min(a, b);
}

export function maxNumber(a: number, b: number): number {
  return a !== a ? b : b !== b ? a : Math.max(a, b);
}

/** NaN gives 0. */
export function saturate(x: number, low: number, high: number): number {
  return x > high ? high : x < low ? low : x === x ? x : 0;
}

export function toInt32(x: number): number {
  return Math.trunc(saturate(x, -0x80000000, 0x7fffffff));
}

export function toUint32(x: number): number {
  return Math.trunc(saturate(x, 0, 0xffffffff));
}

export function countOnes(x: number): number {
  x -= x >>> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >>> 2 & 0x33333333);
  return Math.imul(x + (x >>> 4) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

export function reverseBits(x: number): number {
  let reversed = 0;
  for (let bit = 0; bit < 32; bit++) reversed = reversed << 1 | x >>> bit & 1;
  return reversed >>> 0;
}

/** This and the next two give -1 where there is no such bit, as the instructions do. */
export function leadingZeros(x: number): number {
  return (x | 0) === 0 ? -1 : Math.clz32(x);
}

export function trailingZeros(x: number): number {
  return (x | 0) === 0 ? -1 : 31 - Math.clz32(x & -x);
}

export function leadingSigns(x: number): number {
  return leadingZeros(x ^ x >> 31);
}

/** The high word of the product of two 32-bit integers, each signed or not as its value says. */
export function multiplyHigh(a: number, b: number): number {
  return Math.round((a * b - (Math.imul(a, b) >>> 0)) / 2 ** 32);
}

/** `width` bits from bit 0, up to 32. */
export function lowBits(x: number, width: number): number {
  return (width >= 32 ? x : x & ~(-1 << width)) >>> 0;
}

export function signExtend(x: number, width: number): number {
  return width === 0 ? 0 : width >= 32 ? x | 0 : x << 32 - width >> 32 - width;
}

export function packHalves(low: number, high: number): number {
  return low & 0xffff | high << 16;
}

/** Element `index` of an array of `width`-bit elements that is packed from bit 0, and may cross words. */
export function getElement(words: Int32Array, index: number, width: number): number {
  const bit = index * width, at = bit >> 5, shift = bit & 31;
  return lowBits(words[at] >>> shift | (shift + width > 32 ? words[at + 1] << 32 - shift : 0), width);
}

/** The opposite of `getElement`, where the element's bits are still 0. */
export function putElement(words: Int32Array, index: number, width: number, value: number): void {
  const bit = index * width, at = bit >> 5, shift = bit & 31;
  words[at] |= value << shift;
  if (shift + width > 32) words[at + 1] |= value >>> 32 - shift;
}
