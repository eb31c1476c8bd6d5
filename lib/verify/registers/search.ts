/**
 * What the searches for reads and for outstanding accesses share.
 *
 * @module
 */

import { releasable } from "../../support/release.ts";

/** A fixed number of words for each block, filled in when the block is first met. Pages never touched cost nothing. */
export class BlockRecords {
  readonly words: Int32Array;
  readonly #starts: Uint32Array;
  readonly #width: number;
  #used = 1;

  /** `fill` writes a new record, at the index that it is given. */
  constructor(blocks: number, width: number, private readonly fill: (block: number, record: number) => void) {
    this.#starts = new Uint32Array(blocks);
    this.#width = width;
    this.words = releasable(Int32Array, 1 + blocks * width);
  }

  /** The index of the block's record in `words`. */
  of(block: number): number {
    if (this.#starts[block] !== 0) return this.#starts[block];
    const record = this.#starts[block] = this.#used;
    this.#used += this.#width;
    this.fill(block, record);
    return record;
  }
}

/** A breadth-first queue that remembers how each entry was reached. */
export class Frontier {
  readonly items: number[] = [];
  readonly #parents: number[] = [];
  count = 0;

  /** `parent` is the index of the entry that led here, or -1. */
  add(item: number, parent: number): void {
    this.items[this.count] = item;
    this.#parents[this.count++] = parent;
  }

  /** The items from the first to the one at `index`. */
  pathTo(index: number): number[] {
    const path: number[] = [];
    for (; index >= 0; index = this.#parents[index]) path.push(this.items[index]);
    return path.reverse();
  }
}

/** One bit for each block and key, in pages, for searches whose keys are too many for a record. */
export class PagedMarks {
  readonly #pages = new Map<number, Uint8Array>();

  /** Every key is below `keys`. */
  constructor(private readonly keys: number) {}

  /** Sets the bit, and gives whether it was clear. */
  claim(key: number, block: number): boolean {
    const page = this.#page(key, block);
    const wasClear = !(page[block >> 3 & 127] & 1 << (block & 7));
    page[block >> 3 & 127] |= 1 << (block & 7);
    return wasClear;
  }

  release(key: number, block: number): void {
    this.#page(key, block)[block >> 3 & 127] &= ~(1 << (block & 7));
  }

  #page(key: number, block: number): Uint8Array {
    const index = (block >> 10) * this.keys + key;
    let page = this.#pages.get(index);
    if (page === undefined) this.#pages.set(index, page = new Uint8Array(128));
    return page;
  }
}
