/**
 * Bounds on what a small file may expand to.
 *
 * A declared size is checked first, but never trusted: memory is taken only as a stream delivers. Past
 * `FREE_EXPANSION`, a stream must also show that it holds something. It may not outgrow the input that it has taken by
 * more than `EXPANSION_RATIO`, and may have no more filler, such as zeros, than other data.
 *
 * @module
 */

import { InputError } from "../../support/errors.ts";

/** The most that one compressed bundle or kpack member may expand to. */
const LARGEST_EXPANSION = 8 * 2 ** 30;

/** All compressed parts of a file together may expand to `FREE_EXPANSION` and `EXPANSION_RATIO` times its size. */
const FREE_EXPANSION = 256 * 2 ** 20;
const EXPANSION_RATIO = 1000;

/** A block is filler if its samples have fewer than `FEWEST_VALUES` different values. */
const BLOCK_SIZE = 64 * 1024;
const SAMPLE_DISTANCE = 251;
const FEWEST_VALUES = 16;

const FIRST_CAPACITY = 8 * 2 ** 20;
const GROWTH = 8;

export function mostExpansion(fileSize: number): number {
  return FREE_EXPANSION + EXPANSION_RATIO * fileSize;
}

/** Returns a function to call with each size that a file declares, before anything is expanded to it. */
export function expansionBudget(fileSize: number): (size: number, what: string) => void {
  const budget = mostExpansion(fileSize);
  let total = 0;
  return (size, what) => {
    total += size;
    if (size > LARGEST_EXPANSION) {
      throw new InputError(`Cannot decompress ${what}: it declares ${size} bytes, the limit is ${LARGEST_EXPANSION}`);
    }
    if (total > budget) {
      throw new InputError(`Cannot decompress ${what}: a file of ${fileSize} bytes may expand to at most ${budget}`);
    }
  };
}

/** Collects a stream's contents, up to `limit` bytes. */
export class Expansion {
  length = 0;
  #buffer = new Uint8Array();
  #judged = 0;
  #filler = 0;

  constructor(readonly limit: number, private readonly free: number = FREE_EXPANSION) {}

  get bytes(): Uint8Array {
    return this.#buffer.subarray(0, this.length);
  }

  /**
   * `consumed` is how much input the stream has taken so far.
   *
   * @throws {InputError} If the stream is too large. The message gives only the reason.
   */
  append(bytes: Uint8Array, consumed: number): void {
    const length = this.length + bytes.length;
    if (length > this.limit) throw new InputError(`it holds more than the ${this.limit} bytes it declares`);
    if (length > this.free) this.#judge(consumed);
    if (length > this.#buffer.length) this.#grow(length);
    this.#buffer.set(bytes, this.length);
    this.length = length;
  }

  #judge(consumed: number): void {
    for (; this.#judged + BLOCK_SIZE <= this.length; this.#judged += BLOCK_SIZE) {
      if (isFiller(this.#buffer.subarray(this.#judged, this.#judged + BLOCK_SIZE))) this.#filler += BLOCK_SIZE;
    }
    if (this.#filler > this.free + (this.#judged - this.#filler)) {
      throw new InputError(`it holds more than ${this.free} bytes of zeros or other filler`);
    }
    if (this.length > this.free + EXPANSION_RATIO * consumed) {
      throw new InputError(`${consumed} of its bytes expand to more than ${EXPANSION_RATIO} times as many`);
    }
  }

  /** The steps are counted down from the limit, so that the last copy is a small one. */
  #grow(length: number): void {
    let capacity = this.limit;
    while (capacity > FIRST_CAPACITY && capacity / GROWTH >= length) capacity = Math.ceil(capacity / GROWTH);
    const buffer = new Uint8Array(capacity);
    buffer.set(this.bytes);
    this.#buffer = buffer;
  }
}

function isFiller(block: Uint8Array): boolean {
  const values = new Set<number>();
  for (let at = 0; at + 1 < block.length && values.size < FEWEST_VALUES; at += SAMPLE_DISTANCE) {
    values.add(block[at] << 8 | block[at + 1]);
  }
  return values.size < FEWEST_VALUES;
}
