/**
 * Every floating-point format narrower than a double: from a code to its value, and back in each rounding mode.
 *
 * @module
 */

import { exponentOf, f32FromBits, isNegative, power, roundEven, Rounding } from "./arithmetic.ts";

export class FloatFormat {
  readonly bits: number;
  readonly smallestNormal: number;
  readonly #fractionBits: number;
  readonly #bias: number;
  readonly #sign: number;
  readonly #largest: number;
  readonly #infinity: number | undefined;
  readonly #nan: number;
  #values: Float32Array | undefined;

  /**
   * `specials` says what the highest codes are: infinity and NaNs, one NaN, or ordinary numbers. In
   * `fnuz` they are ordinary numbers too, the code of -0 is the NaN, and the bias is one more.
   */
  constructor(
    exponentBits: number,
    fractionBits: number,
    specials: "ieee" | "nan" | "none" | "fnuz",
    signed: boolean = true,
  ) {
    const magnitudes = 2 ** (exponentBits + fractionBits);
    this.bits = exponentBits + fractionBits + (signed ? 1 : 0);
    this.#fractionBits = fractionBits;
    this.#bias = 2 ** (exponentBits - 1) - (specials === "fnuz" ? 0 : 1);
    this.#sign = signed ? magnitudes : 0;
    this.#infinity = specials === "ieee" ? magnitudes - 2 ** fractionBits : undefined;
    this.#largest = (this.#infinity ?? (specials === "nan" ? magnitudes - 1 : magnitudes)) - 1;
    const highestNan = this.#infinity === undefined ? magnitudes - 1 : this.#infinity + 2 ** (fractionBits - 1);
    this.#nan = specials === "fnuz" ? this.#sign : highestNan;
    this.smallestNormal = power(1 - this.#bias);
  }

  /** Bits above the format's are ignored. */
  decode(code: number): number {
    if (this.bits === 32) return f32FromBits(code);
    this.#values ??= new Float32Array(2 ** this.bits).map((_, each) => this.#valueOf(each));
    return this.#values[code & this.#values.length - 1];
  }

  #valueOf(code: number): number {
    if (code === this.#sign && code === this.#nan) return NaN;
    if (code & this.#sign) return -this.#valueOf(code - this.#sign);
    if (code > this.#largest) return code === this.#infinity ? Infinity : NaN;
    const field = Math.max(code >> this.#fractionBits, 1);
    return (code - (field - 1 << this.#fractionBits)) * power(field - this.#bias - this.#fractionBits);
  }

  /** With `saturates`, overflow gives the largest finite value; in 16 bits and more, infinity itself still stays. */
  encode(x: number, rounding: number = Rounding.NearestEven, saturates: boolean = false): number {
    if (rounding === Rounding.NearestEven) return this.#encode(x, roundEven, saturates);
    const outwards = rounding === (isNegative(x) ? Rounding.Down : Rounding.Up);
    return outwards ? this.#encode(x, Math.ceil, saturates) : this.#encode(x, Math.floor, true);
  }

  /** Adds `seed / 2^32` of the last place, then truncates. Less than half the smallest value gives 0. */
  encodeStochastic(x: number, seed: number, saturates: boolean): number {
    return this.#encode(x, (steps) => steps < 0.5 ? 0 : Math.floor(steps + (seed >>> 0) / 2 ** 32), saturates);
  }

  #encode(x: number, round: (steps: number) => number, saturates: boolean): number {
    if (x !== x) return this.#nan;
    const sign = isNegative(x) ? this.#sign : 0, size = Math.abs(x);
    const overflow = saturates
      ? sign + this.#largest
      : this.#infinity === undefined
      ? sign | this.#nan
      : sign + this.#infinity;
    if (size === Infinity) return this.bits >= 16 ? sign + this.#infinity! : overflow;
    const exponent = Math.max(exponentOf(size), 1 - this.#bias);
    const steps = round(size * power(this.#fractionBits - exponent));
    const code = (exponent + this.#bias - 1) * power(this.#fractionBits) + steps;
    if (code === 0 && sign === this.#nan) return 0;
    return code > this.#largest ? overflow : sign + code;
  }
}

export const F32: FloatFormat = new FloatFormat(8, 23, "ieee");
export const F16: FloatFormat = new FloatFormat(5, 10, "ieee");
export const BF16: FloatFormat = new FloatFormat(8, 7, "ieee");
export const FP8: FloatFormat = new FloatFormat(4, 3, "nan");
export const BF8: FloatFormat = new FloatFormat(5, 2, "ieee");
export const FP8_FNUZ: FloatFormat = new FloatFormat(4, 3, "fnuz");
export const BF8_FNUZ: FloatFormat = new FloatFormat(5, 2, "fnuz");
export const FP6: FloatFormat = new FloatFormat(2, 3, "none");
export const BF6: FloatFormat = new FloatFormat(3, 2, "none");
export const FP4: FloatFormat = new FloatFormat(2, 1, "none");
export const E5M3: FloatFormat = new FloatFormat(5, 3, "nan", false);

/** By the name that mnemonics use. */
export const FORMATS: Readonly<Record<string, FloatFormat>> = {
  f32: F32,
  f16: F16,
  bf16: BF16,
  fp8: FP8,
  bf8: BF8,
  fp6: FP6,
  bf6: BF6,
  fp4: FP4,
};

export function decodeE8M0(byte: number): number {
  return byte === 0xff ? NaN : power(byte - 127);
}
