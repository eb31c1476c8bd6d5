/**
 * The words of an object's code sections as one array, followed by the words that passes add. A position in it is a
 * "word"; a source word identifies a source instruction for as long as the rewrite lasts.
 *
 * @module
 */

import { sectionWords } from "../object/read.ts";
import type { CodeObject, Section } from "../object/types.ts";
import { releasable, release } from "../support/release.ts";
import { lastAtOrBelow } from "../support/search.ts";

export class CodeSpace {
  /** Replaced by a longer array when it is full, so hot loops must not keep it across an `append`. */
  words: Uint32Array;
  readonly sourceWords: number;
  readonly sections: readonly Section[];
  /** The first word of each section, then `sourceWords`. */
  readonly sectionStarts: readonly number[];
  #used: number;
  #origins = new Uint32Array(0);
  #passes = new Uint16Array(0);

  constructor(object: CodeObject) {
    this.sections = object.codeSections;
    const starts = [0];
    for (const section of this.sections) starts.push(starts[starts.length - 1] + (section.size >>> 2));
    this.sectionStarts = starts;
    this.sourceWords = this.#used = starts[starts.length - 1];
    if (this.sections.length === 1) {
      // A view of the input, which `append` never writes to because it has no room.
      this.words = sectionWords(object, this.sections[0]);
    } else {
      this.words = new Uint32Array(this.sourceWords);
      this.sections.forEach((section, index) => this.words.set(sectionWords(object, section), starts[index]));
    }
  }

  /** The source word at an address, or -1 if the address is misaligned or in no code section. */
  wordAt(address: number): number {
    const { sections } = this;
    const index = sections.length === 1 ? 0 : lastAtOrBelow(sections.length, (i) => sections[i].address, address);
    if (index < 0 || !(address >= sections[index].address) || address % 4 !== 0) return -1;
    const word = this.sectionStarts[index] + (address - this.sections[index].address) / 4;
    return word < this.sectionStarts[index + 1] ? word : -1;
  }

  addressOf(sourceWord: number): number {
    const index = this.sectionOf(sourceWord);
    return this.sections[index].address + 4 * (sourceWord - this.sectionStarts[index]);
  }

  sectionOf(sourceWord: number): number {
    if (this.sections.length === 1) return 0;
    return lastAtOrBelow(this.sections.length, (i) => this.sectionStarts[i], sourceWord);
  }

  /** One past the last word of the section that holds `sourceWord`. */
  sectionEnd(sourceWord: number): number {
    return this.sectionStarts[this.sectionOf(sourceWord) + 1];
  }

  /** The source instruction that the instruction at `word` is, or was added for. */
  originOf(word: number): number {
    return word < this.sourceWords ? word : this.#origins[word - this.sourceWords];
  }

  /** The number of the pass that added the instruction at `word`. */
  passOf(word: number): number {
    return this.#passes[word - this.sourceWords];
  }

  /** Makes room for `count` more words. */
  reserve(count: number): void {
    const added = this.#used - this.sourceWords;
    if (added + count <= this.#origins.length) return;
    // Growing copies all the source words, so leave room for the passes that follow.
    const room = 2 * (added + count) + (this.sourceWords >>> 3);
    const words = releasable(Uint32Array, this.sourceWords + room);
    const origins = releasable(Uint32Array, room);
    const passes = releasable(Uint16Array, room);
    words.set(this.words.subarray(0, this.#used));
    origins.set(this.#origins);
    passes.set(this.#passes);
    this.release();
    this.words = words;
    this.#origins = origins;
    this.#passes = passes;
  }

  /** Frees the words. Addresses can still be looked up. */
  release(): void {
    // Until something is added, the words may be a view of the input.
    if (this.#origins.length > 0) release(this.words, this.#origins, this.#passes);
  }

  /** Stores `count` words of one instruction, for which room was reserved, and gives its position. */
  append(code: Uint32Array, from: number, count: number, origin: number, pass: number): number {
    const word = this.#used;
    for (let i = 0; i < count; i++) this.words[word + i] = code[from + i];
    this.#origins[word - this.sourceWords] = origin;
    this.#passes[word - this.sourceWords] = pass;
    this.#used += count;
    return word;
  }
}
