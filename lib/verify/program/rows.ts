/**
 * A table that grows by rows, for lists too long to hold as objects.
 *
 * @module
 */

import { release } from "../../support/release.ts";

/** Most tables stay empty, and a typed array is slow to make. */
const NO_CELLS = new Uint32Array(0);

export class Rows {
  count = 0;
  #cells: Uint32Array = NO_CELLS;
  readonly #width: number;

  /** `columns` numbers at most five names from 0, in the order in which `add` takes them. */
  constructor(columns: Readonly<Record<string, number>>, private readonly firstCapacity: number = 32) {
    this.#width = Object.keys(columns).length;
  }

  get(row: number, column: number): number {
    return this.#cells[row * this.#width + column];
  }

  add(a: number, b: number = 0, c: number = 0, d: number = 0, e: number = 0): void {
    const width = this.#width;
    const at = this.count++ * width;
    if (at === this.#cells.length) this.#grow();
    const cells = this.#cells;
    cells[at] = a;
    if (width > 1) cells[at + 1] = b;
    if (width > 2) cells[at + 2] = c;
    if (width > 3) cells[at + 3] = d;
    if (width > 4) cells[at + 4] = e;
  }

  #grow(): void {
    const larger = new Uint32Array(Math.max(2 * this.#cells.length, this.firstCapacity * this.#width));
    larger.set(this.#cells);
    release(this.#cells);
    this.#cells = larger;
  }
}
