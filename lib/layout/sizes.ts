/**
 * How many bytes lie between instructions of one block of the edited program. Between patches the source's words follow
 * each other as they did, so only the patches are looked at.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import type { Patch } from "./patches.ts";

export class Sizes {
  readonly #program: Program;
  readonly #patches: readonly Patch[];
  /** By block, and one more: the first patch that ends after its start. */
  readonly #firstPatches: number[] = [];
  /** By patch, and one more: the growth of all those before it. */
  readonly #growthBefore: number[] = [0];

  constructor(program: Program, patches: readonly Patch[]) {
    this.#program = program;
    this.#patches = patches;
    const { blockStarts } = program;
    for (let block = 0, n = 0, growth = 0; block < blockStarts.length; block++) {
      for (; n < patches.length && patches[n].end <= blockStarts[block]; n++) {
        this.#growthBefore.push(growth += patches[n].growth);
      }
      this.#firstPatches.push(n);
    }
  }

  /** The number of the first patch that ends after an instruction, which is in `block`. */
  patchFrom(index: number, block: number): number {
    let low = this.#firstPatches[block];
    for (let high = this.#firstPatches[block + 1]; low < high;) {
      const middle = low + high >>> 1;
      if (this.#patches[middle].end <= index) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Of the instructions from `first` up to `end`. */
  bytes(first: number, end: number, block: number): number {
    if (first === end) return 0;
    return this.#offsetOf(end - 1, block) + 4 * this.#program.wordCount(end - 1) - this.#offsetOf(first, block);
  }

  /** Where an instruction would be if every patch were inline, and nothing else changed. */
  #offsetOf(index: number, block: number): number {
    const program = this.#program;
    const n = this.patchFrom(index, block);
    if (n === this.#patches.length || index < this.#patches[n].first) {
      return 4 * program.at[index] + this.#growthBefore[n];
    }
    const { first, end, origin, sourceWords } = this.#patches[n];
    if (index === end - 1) return 4 * (origin + sourceWords - program.wordCount(index)) + this.#growthBefore[n + 1];
    let offset = 4 * origin + this.#growthBefore[n];
    for (let earlier = first; earlier < index; earlier++) offset += 4 * program.wordCount(earlier);
    return offset;
  }
}
