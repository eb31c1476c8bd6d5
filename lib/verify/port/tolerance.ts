/**
 * The two ways in which a port's floats may differ from its source's: in the bits of a NaN, and in the last places of a
 * result that the hardware only approximates. Memory has no types, so each is allowed only as far as the instructions
 * that the source ran can explain it.
 *
 * @module
 */

import { type Opcode, Trait } from "../../isa/types.ts";

interface Format {
  readonly mnemonics: RegExp;
  readonly exponentBits: number;
  /** Of an f64, those in its high word. */
  readonly fractionBits: number;
  /** By how much two approximations may differ, relative to the larger. */
  readonly error: number;
}

const F64: Format = { mnemonics: /_f64/, exponentBits: 11, fractionBits: 20, error: 0 };
const F32: Format = { mnemonics: /_f32|_mix/, exponentBits: 8, fractionBits: 23, error: 2 ** -16 };
const HALVES: readonly Format[] = [
  { mnemonics: /_f16/, exponentBits: 5, fractionBits: 10, error: 2 ** -9 },
  { mnemonics: /_bf16/, exponentBits: 8, fractionBits: 7, error: 2 ** -7 },
];
/** Sums of products that cancel keep the error of their terms, which are taken to be no larger than this. */
const MATRIX_TERM = 4;

export class Tolerance {
  readonly #formats: ReadonlySet<Format>;
  readonly #isApproximate: boolean;
  readonly #leastMagnitude: number;

  /** `opcodes` are those that the source ran. */
  constructor(opcodes: ReadonlySet<Opcode>) {
    const all = [...opcodes];
    const isUsed = ({ mnemonics }: Format): boolean => all.some(({ name }) => mnemonics.test(name));
    this.#formats = new Set([F64, F32, ...HALVES].filter(isUsed));
    // A matrix unit adds its products in an order of its own.
    const hasMatrix = all.some(({ traits, name }) => traits & Trait.Matrix && !name.includes("_i32_"));
    // Integer division starts from this reciprocal, and must still be exact.
    this.#isApproximate = hasMatrix ||
      all.some(({ traits, name }) => traits & Trait.Transcendental && !name.includes("_iflag_"));
    this.#leastMagnitude = hasMatrix ? MATRIX_TERM : 0;
  }

  /** Of two words that differ. `above` gives the next word of each, which may be the high half of an f64. */
  allows(was: number, is: number, above: () => readonly [number, number] | undefined): boolean {
    if (this.#agree(F32, was, is) || this.#agree(F64, was, is)) return true;
    const halvesAgree = (format: Format): boolean =>
      [0, 16].every((shift) => {
        const [a, b] = [was >>> shift & 0xffff, is >>> shift & 0xffff];
        return a === b || this.#agree(format, a, b);
      });
    if (HALVES.some(halvesAgree)) return true;
    const high = this.#formats.has(F64) && (was === 0 || is === 0) ? above() : undefined;
    return high !== undefined && [was, is].some((low, n) => low === 0 && isDefaultNan(F64, high[n])) &&
      high.every((word) => Number.isNaN(valueOf(F64, word)));
  }

  #agree(format: Format, was: number, is: number): boolean {
    if (!this.#formats.has(format)) return false;
    const [a, b] = [valueOf(format, was), valueOf(format, is)];
    // Small negative integers are NaNs too, so not any NaN passes for any other.
    if (Number.isNaN(a) && Number.isNaN(b)) {
      const free = signOf(format) | quietOf(format);
      return isDefaultNan(format, was) || isDefaultNan(format, is) || ((was ^ is) & ~free) === 0;
    }
    if (!this.#isApproximate || format.error === 0 || !Number.isFinite(a - b)) return false;
    // Small positive integers are denormals.
    const isDenormal = (bits: number): boolean => {
      const magnitude = bits & signOf(format) - 1;
      return magnitude > 0 && magnitude < 2 ** format.fractionBits;
    };
    if (isDenormal(was) || isDenormal(is)) return false;
    const floor = this.#leastMagnitude * F32.error;
    return Math.abs(a - b) <= Math.max(format.error * Math.max(Math.abs(a), Math.abs(b)), floor);
  }
}

function signOf({ exponentBits, fractionBits }: Format): number {
  return 2 ** (exponentBits + fractionBits);
}

function quietOf({ fractionBits }: Format): number {
  return 2 ** (fractionBits - 1);
}

function isDefaultNan(format: Format, bits: number): boolean {
  return bits % signOf(format) === signOf(format) - quietOf(format);
}

function valueOf(format: Format, bits: number): number {
  const largest = 2 ** format.exponentBits - 1, unit = 2 ** format.fractionBits;
  const exponent = bits >>> format.fractionBits & largest, fraction = bits % unit / unit;
  if (exponent === largest) return fraction === 0 ? Infinity : NaN;
  const magnitude = (Math.sign(exponent) + fraction) * 2 ** (Math.max(exponent, 1) - (largest >> 1));
  return bits >= signOf(format) ? -magnitude : magnitude;
}
