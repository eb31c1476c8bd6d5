/**
 * The decoded program: a few typed arrays with one element per instruction. A program never changes; applying edits
 * gives another that shares its words and its graph.
 *
 * @module
 */

import type { Isa } from "../isa/types.ts";
import type { CodeObject } from "../object/types.ts";
import { release } from "../release.ts";
import { lastAtOrBelow } from "../search.ts";
import type { CodeSpace } from "./code_space.ts";
import type { CodeFunction, Graph, InstructionArrays } from "./graph.ts";

/** What all versions of a program have in common. */
export interface ProgramBase {
  readonly isa: Isa;
  readonly object: CodeObject;
  readonly space: CodeSpace;
  readonly graph: Graph;
}

export class Program implements ProgramBase, InstructionArrays {
  readonly isa: Isa;
  readonly object: CodeObject;
  readonly space: CodeSpace;
  readonly graph: Graph;
  readonly at: Uint32Array;
  readonly ids: Uint16Array;
  readonly lengths: Uint8Array;
  readonly blockStarts: Uint32Array;
  readonly opcodes: readonly number[];
  readonly length: number;
  /** The large arrays of analyses, to be released with the program. */
  readonly attachments: ArrayBufferView[] = [];

  constructor(base: ProgramBase, arrays: InstructionArrays) {
    this.isa = base.isa;
    this.object = base.object;
    this.space = base.space;
    this.graph = base.graph;
    this.at = arrays.at;
    this.ids = arrays.ids;
    this.lengths = arrays.lengths;
    this.blockStarts = arrays.blockStarts;
    this.opcodes = arrays.opcodes;
    this.length = arrays.at.length;
  }

  /** Frees the arrays of a program that nothing will look at again. */
  release(): void {
    release(this.at, this.ids, this.lengths, ...this.attachments);
  }

  /** The instruction's first word. */
  wordOf(index: number): number {
    return this.space.words[this.at[index]];
  }

  isAdded(index: number): boolean {
    return this.at[index] >= this.space.sourceWords;
  }

  /** The source word of the instruction, or of the one for which it was added. */
  originOf(index: number): number {
    return this.space.originOf(this.at[index]);
  }

  addressOf(index: number): number {
    return this.space.addressOf(this.originOf(index));
  }

  blockOf(index: number): number {
    const { blockStarts } = this;
    return lastAtOrBelow(this.graph.blockCount, (block) => blockStarts[block], index);
  }

  functionOf(block: number): CodeFunction {
    return this.graph.functions[this.graph.functionOf[block]];
  }

  /** The last instruction that stands for a source instruction at or before `word`, or -1. */
  indexAtOrBefore(word: number): number {
    return lastAtOrBelow(this.length, (index) => this.originOf(index), word);
  }

  /** In an unedited program, the first word of the instruction that `word` is part of. */
  instructionCovering(word: number): number | undefined {
    const index = this.indexAtOrBefore(word);
    return index >= 0 && word < this.at[index] + this.lengths[index] ? this.at[index] : undefined;
  }

  /** The first instruction that stands for the source instruction at `word`, or -1. */
  indexOfOrigin(word: number): number {
    const index = this.indexAtOrBefore(word - 1) + 1;
    return index < this.length && this.originOf(index) === word ? index : -1;
  }
}
