/**
 * Says where instructions are, for findings. A library has them by the hundred thousand, and unrolled code repeats its
 * mistakes, so names and texts are remembered.
 *
 * @module
 */

import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import type { EncodingTable } from "../isa/encodings.ts";
import { printInstruction } from "../isa/print.ts";
import { cached } from "../support/cached.ts";
import type { Location } from "../support/refusal.ts";

interface Text {
  readonly text: string;
  /** An encoding leaves out the literal, so a text holds only for the last two words that it was printed from. */
  readonly last: number;
  readonly beforeLast: number;
}

const textsIn = cached((_: EncodingTable) => new Map<number, Text>());

export class Locator {
  readonly #texts: Map<number, Text>;
  /** The instructions of the block that was last asked about, and the name of its kernel or function. */
  #first = 0;
  #end = 0;
  #owner = "";

  constructor(private readonly program: Program) {
    this.#texts = textsIn(program.table);
  }

  locate(index: number): Location {
    return { kernel: this.#ownerOf(index), address: this.program.addressOf(index), instruction: this.#textOf(index) };
  }

  /** Every name starts a block. */
  #ownerOf(index: number): string {
    const { program } = this;
    if (index >= this.#first && index < this.#end) return this.#owner;
    const block = program.blockOf(index);
    this.#first = program.blockStarts[block];
    this.#end = program.blockStarts[block + 1];
    return this.#owner = ownerName(program, program.originOf(index));
  }

  #textOf(index: number): string {
    const { isa, encodings, at, space: { words } } = this.program;
    const end = at[index] + this.program.wordCount(index);
    const last = words[end - 1] | 0;
    const beforeLast = words[Math.max(at[index], end - 2)] | 0;
    const known = this.#texts.get(encodings[index]);
    if (known !== undefined && known.last === last && known.beforeLast === beforeLast) return known.text;
    const text = printInstruction(isa, words, at[index]);
    this.#texts.set(encodings[index], { text, last, beforeLast });
    return text;
  }
}

export function locateIndex(program: Program, index: number): Location {
  return new Locator(program).locate(index);
}
