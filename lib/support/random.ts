/**
 * Seeded numbers: the same seed gives the same sequence on every machine.
 *
 * @module
 */

const GOLDEN_RATIO = 0x9e3779b9;

/** Scrambles 32 bits, so that nearby inputs give unrelated outputs. */
export function mix(value: number): number {
  value = Math.imul(value ^ value >>> 16, 0x21f0aaad);
  value = Math.imul(value ^ value >>> 15, 0x735a2d97);
  return (value ^ value >>> 15) >>> 0;
}

/** SplitMix32. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** A sequence that depends on each of several numbers. */
  static of(...seeds: number[]): Random {
    return new Random(seeds.reduce((state, seed) => mix(state + seed), GOLDEN_RATIO));
  }

  word(): number {
    return mix(this.#state = this.#state + GOLDEN_RATIO | 0);
  }

  below(limit: number): number {
    return this.word() % limit;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }

  /** A number from `low` up to `high`, with all 53 bits in use. */
  between(low: number, high: number): number {
    return low + (high - low) * (this.word() + this.word() / 2 ** 32) / 2 ** 32;
  }

  bytes(length: number): Uint8Array<ArrayBuffer> {
    return Uint8Array.from({ length }, () => this.word());
  }

  words(length: number): Uint32Array<ArrayBuffer> {
    return Uint32Array.from({ length }, () => this.word());
  }

  ints(length: number): Int32Array<ArrayBuffer> {
    return new Int32Array(this.words(length).buffer);
  }

  longs(length: number): BigUint64Array<ArrayBuffer> {
    return new BigUint64Array(this.words(2 * length).buffer);
  }

  reals(length: number, low: number = -8, high: number = 8): number[] {
    return Array.from({ length }, () => this.between(low, high));
  }

  floats(length: number, low: number = -8, high: number = 8): Float32Array<ArrayBuffer> {
    return Float32Array.from(this.reals(length, low, high));
  }
}
