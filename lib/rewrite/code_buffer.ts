/**
 * Gathers the code that edits hold, as words and the labels among them.
 *
 * @module
 */

import type { Isa } from "../isa/types.ts";
import type { Code } from "../passes/pass.ts";
import { withRoom } from "../support/arrays.ts";
import { cached } from "../support/cached.ts";
import { type Assembled, assembleWithLabels, type LabelUse } from "./labels.ts";

/** Passes repeat a few lines with different registers, so each is assembled once. */
const assembledLines = cached((_isa: Isa) => new Map<string, Assembled>());
const MAX_REMEMBERED = 1 << 16;

export class CodeBuffer {
  /** Few enough at first to lie in V8's heap, where an array is much cheaper to make. */
  words: Uint32Array = new Uint32Array(16);
  length = 0;
  /** In the order of the text. */
  readonly labels: LabelUse[] = [];
  readonly #assembled: Map<string, Assembled>;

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

  /** Whether the instruction at `at` is a branch to a label. */
  branchesAt(at: number): boolean {
    return this.labels.some((use) => use.at === at && use.branch !== undefined);
  }

  /**
   * Some of the words as code again, with the labels that stand before them. Without `end`, it is all the rest, with
   * the labels at the end too.
   */
  slice(start: number, end: number = Infinity, rename: (use: LabelUse) => string = ({ name }) => name): Code {
    const parts: Code[] = [];
    let done = start;
    for (const use of this.labels.filter(({ at }) => at >= start && at < end)) {
      const { at, branch } = use;
      parts.push(this.words.slice(done, at), branch === undefined ? `${rename(use)}:` : `${branch} ${rename(use)}`);
      done = branch === undefined ? at : at + 1;
    }
    return [parts, this.words.slice(done, Math.min(end, this.length))];
  }

  #push(word: number): void {
    this.#makeRoom(1);
    this.words[this.length++] = word;
  }

  #assemble(text: string): Uint32Array {
    let assembled = this.#assembled.get(text);
    if (assembled === undefined) {
      if (this.#assembled.size === MAX_REMEMBERED) this.#assembled.clear();
      this.#assembled.set(text, assembled = assembleWithLabels(this.isa, text));
    }
    const { words, labels } = assembled;
    for (let n = 0; n < labels.length; n++) this.labels.push({ ...labels[n], at: this.length + labels[n].at });
    return words;
  }

  #makeRoom(count: number): void {
    if (this.length + count > this.words.length) this.words = withRoom(this.words, this.length + count);
  }
}

/** Whether some of the code is text, as any label is. */
export function hasText(code: Code | undefined): boolean {
  return typeof code === "string" || (Array.isArray(code) && code.some(hasText));
}

/** The same code as one array of words, unless it has text. */
export function flattened(isa: Isa, code: Code): Code {
  if (hasText(code)) return code;
  const buffer = new CodeBuffer(isa);
  const length = buffer.add(code);
  return buffer.words.slice(0, length);
}

/** The same code with other names for its labels. */
export function relabelled(isa: Isa, code: Code | undefined, rename: (use: LabelUse) => string): Code | undefined {
  const buffer = new CodeBuffer(isa);
  buffer.add(code);
  return buffer.labels.length === 0 ? code : buffer.slice(0, Infinity, rename);
}
