/**
 * A table that grows by rows, for lists too long to hold as objects.
 *
 * @module
 */

export class Rows {
  count = 0;
  #cells: Uint32Array;
  readonly #width: number;

  /** `columns` numbers at most five names from 0, in the order in which `add` takes them. */
  constructor(columns: Readonly<Record<string, number>>, capacity: number = 16) {
    this.#width = Object.keys(columns).length;
    this.#cells = new Uint32Array(this.#width * capacity);
  }

  get(row: number, column: number): number {
    return this.#cells[row * this.#width + column];
  }

  add(a: number, b: number = 0, c: number = 0, d: number = 0, e: number = 0): void {
    const width = this.#width;
    const at = this.count++ * width;
    if (at === this.#cells.length) {
      const larger = new Uint32Array(2 * at);
      larger.set(this.#cells);
      this.#cells = larger;
    }
    const cells = this.#cells;
    cells[at] = a;
    if (width > 1) cells[at + 1] = b;
    if (width > 2) cells[at + 2] = c;
    if (width > 3) cells[at + 3] = d;
    if (width > 4) cells[at + 4] = e;
  }
}
