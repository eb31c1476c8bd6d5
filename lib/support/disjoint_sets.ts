/**
 * Union-find over the numbers from 0.
 *
 * @module
 */

export class DisjointSets {
  readonly #parents: Int32Array;

  constructor(count: number) {
    this.#parents = new Int32Array(count);
    for (let member = 0; member < count; member++) this.#parents[member] = member;
  }

  /** The lowest member of the set, which stands for it. */
  lowest(member: number): number {
    const parents = this.#parents;
    while (parents[member] !== member) member = parents[member] = parents[parents[member]];
    return member;
  }

  join(a: number, b: number): void {
    const first = this.lowest(a);
    const second = this.lowest(b);
    this.#parents[Math.max(first, second)] = Math.min(first, second);
  }
}
