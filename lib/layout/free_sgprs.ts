/**
 * Finds aligned runs of scalar registers that are in none of several sets, a word at a time.
 *
 * @module
 */

import { emptySet, hasAnyOf, SET_WORDS } from "../analysis/scalar_set.ts";

export const NO_RUN = -1;

/** By alignment, the bits of a word at which a run may start. */
const ALIGNED = [0, -1, 0x55555555, 0, 0x11111111];

function alignmentOf(count: number): number {
  return count > 2 ? 4 : count;
}

/** The registers that a search must avoid. */
export class TakenSgprs {
  readonly #set = emptySet();

  /** Starts again, from those of `other` or from none. */
  reset(other?: TakenSgprs): this {
    for (let word = 0; word < SET_WORDS; word++) this.#set[word] = other === undefined ? 0 : other.#set[word];
    return this;
  }

  add(sets: Int32Array | undefined, base: number = 0): this {
    for (let word = 0; sets !== undefined && word < SET_WORDS; word++) this.#set[word] |= sets[base + word];
    return this;
  }

  hasAnyOf(first: number, count: number): boolean {
    return hasAnyOf(this.#set, first, count);
  }

  /** The first register of the lowest free run that lies from `start` up to `end`, or `NO_RUN`. */
  lowest(count: number, start: number, end: number): number {
    for (let word = start >> 5; 32 * word < end; word++) {
      let bits = this.#starts(word, count) & (word === start >> 5 ? -1 << start : -1);
      for (; bits !== 0; bits &= bits - 1) {
        const first = 32 * word + 31 - Math.clz32(bits & -bits);
        if (first + count > end) return NO_RUN;
        if (!this.hasAnyOf(first, count)) return first;
      }
    }
    return NO_RUN;
  }

  /** Likewise the highest, below `end`. */
  highest(count: number, end: number): number {
    for (let word = end - 1 >> 5; word >= 0; word--) {
      for (let bits = this.#starts(word, count); bits !== 0;) {
        const bit = 31 - Math.clz32(bits);
        if (32 * word + bit + count <= end && !this.hasAnyOf(32 * word + bit, count)) return 32 * word + bit;
        bits ^= 1 << bit;
      }
    }
    return NO_RUN;
  }

  /** The aligned places in a word at which the first two registers of a run are free. */
  #starts(word: number, count: number): number {
    const free = ~this.#set[word];
    return free & (count > 1 ? free >>> 1 : -1) & ALIGNED[alignmentOf(count)];
  }
}
