/**
 * The nodes of a graph that need another visit, in sweeps through a fixed order. A sweep costs only what it visits.
 *
 * @module
 */

export class Worklist {
  readonly #order: Int32Array;
  readonly #ranks: Int32Array;
  /** By rank. */
  readonly #isListed: Uint8Array;
  /** The ranks of this sweep as a binary heap, which a sorted list is, and those of the next. */
  #heap: number[] = [];
  #later: number[] = [];
  #rank = -1;
  #isFirstSweep = true;

  /** At first it has them all. `ranks` has each node's place in `order`. */
  constructor(order: Int32Array, ranks: Int32Array) {
    this.#order = order;
    this.#ranks = ranks;
    this.#isListed = new Uint8Array(order.length).fill(1);
  }

  add(node: number): void {
    const rank = this.#ranks[node];
    if (this.#isListed[rank] === 1) return;
    this.#isListed[rank] = 1;
    if (rank <= this.#rank) return void this.#later.push(rank);
    const heap = this.#heap;
    let at = heap.length;
    for (let parent; at > 0 && heap[parent = at - 1 >> 1] > rank; at = parent) heap[at] = heap[parent];
    heap[at] = rank;
  }

  take(): number | undefined {
    this.#isFirstSweep &&= this.#rank + 1 < this.#order.length;
    if (!this.#isFirstSweep && this.#heap.length === 0) {
      if (this.#later.length === 0) return undefined;
      [this.#heap, this.#later] = [this.#later.sort((a, b) => a - b), []];
    }
    this.#rank = this.#isFirstSweep ? this.#rank + 1 : this.#takeLowest();
    this.#isListed[this.#rank] = 0;
    return this.#order[this.#rank];
  }

  #takeLowest(): number {
    const heap = this.#heap;
    const [lowest, last] = [heap[0], heap.pop()!];
    let at = 0;
    for (let child; (child = 2 * at + 1) < heap.length; at = child) {
      if (child + 1 < heap.length && heap[child + 1] < heap[child]) child++;
      if (heap[child] >= last) break;
      heap[at] = heap[child];
    }
    if (heap.length > 0) heap[at] = last;
    return lowest;
  }
}
