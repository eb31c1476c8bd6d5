/**
 * Gathers the code that edits hold, as words.
 *
 * @module
 */

import { assemble } from "../isa/assemble.ts";
import type { Isa } from "../isa/types.ts";
import type { Code } from "../passes/pass.ts";
import { withRoom } from "../support/arrays.ts";
import { cached } from "../support/cached.ts";

/** Passes repeat a few lines with different registers, so each is assembled once. */
const assembledLines = cached((_isa: Isa) => new Map<string, Uint32Array>());
const MAX_REMEMBERED = 1 << 16;

export class CodeBuffer {
  words: Uint32Array = new Uint32Array(256);
  length = 0;
  readonly #assembled: Map<string, Uint32Array>;

  constructor(readonly isa: Isa) {
    this.#assembled = assembledLines(isa);
  }

  /** Gives the new length. */
  add(code: Code | undefined): number {
    if (typeof code === "string") code = this.#assemble(code);
    if (code instanceof Uint32Array) return this.copy(code, 0, code.length);
    if (typeof code === "number") this.#push(code);
    else if (code !== undefined) {
      for (let n = 0; n < code.length; n++) {
        const part = code[n];
        if (typeof part === "number") this.#push(part);
        else if (part?.length !== 0) this.add(part);
      }
    }
    return this.length;
  }

  copy(words: Uint32Array, from: number, count: number): number {
    this.#makeRoom(count);
    for (let n = 0; n < count; n++) this.words[this.length++] = words[from + n];
    return this.length;
  }

  #push(word: number): void {
    this.#makeRoom(1);
    this.words[this.length++] = word;
  }

  #assemble(text: string): Uint32Array {
    let words = this.#assembled.get(text);
    if (words === undefined) {
      if (this.#assembled.size === MAX_REMEMBERED) this.#assembled.clear();
      this.#assembled.set(text, words = assemble(this.isa, text));
    }
    return words;
  }

  #makeRoom(count: number): void {
    if (this.length + count > this.words.length) this.words = withRoom(this.words, this.length + count);
  }
}
