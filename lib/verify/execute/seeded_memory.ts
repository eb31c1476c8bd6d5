/**
 * Memory that is full of seeded numbers.
 *
 * @module
 */

import type { AccessSize, Memory } from "../../emulate/memory.ts";
import { mix } from "../../support/random.ts";

/** A word of memory, by the two halves of its address. */
export interface Cell {
  readonly high: number;
  readonly low: number;
}

/** Every address exists, and holds a function of the seed until it is written. */
export class SeededMemory implements Memory {
  /** By the high half of the address, then by the word's number. */
  readonly #written = new Map<number, Map<number, number>>();

  /** `shape` turns a random word, and the low half of its address, into the kind of data wanted. */
  constructor(
    private readonly seed: number,
    private readonly shape: (word: number, low: number) => number = (word) => word,
  ) {}

  load(high: number, low: number, size: AccessSize): number {
    if (size === 4 && (low & 3) === 0) return this.#word(high, low >>> 2);
    let value = 0;
    for (let byte = 0; byte < size; byte++) {
      value |= (this.#word(high, low + byte >>> 2) >>> 8 * (low + byte & 3) & 0xff) << 8 * byte;
    }
    return value >>> 0;
  }

  store(high: number, low: number, size: AccessSize, value: number): true {
    let words = this.#written.get(high);
    if (words === undefined) this.#written.set(high, words = new Map());
    if (size === 4 && (low & 3) === 0) words.set(low >>> 2, value >>> 0);
    else {
      for (let byte = 0; byte < size; byte++) {
        const index = low + byte >>> 2;
        const shift = 8 * (low + byte & 3);
        words.set(index, (this.#word(high, index) & ~(0xff << shift) | (value >>> 8 * byte & 0xff) << shift) >>> 0);
      }
    }
    return true;
  }

  /** The words that differ from those of `other`, which must have the same seed. */
  *differences(other: SeededMemory): Generator<Cell> {
    for (const memory of [this, other]) {
      for (const [high, words] of memory.#written) {
        for (const index of words.keys()) {
          if (this.#word(high, index) !== other.#word(high, index)) yield { high, low: 4 * index };
        }
      }
    }
  }

  #word(high: number, index: number): number {
    return this.#written.get(high)?.get(index) ?? this.shape(mix(mix(this.seed + high) + index), 4 * index) >>> 0;
  }
}
