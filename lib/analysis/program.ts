/**
 * The decoded program: for each instruction, where its words are and the number of its encoding. A program never changes; applying edits
 * gives another that shares its words, and its graph too if they are straight-line.
 *
 * @module
 */

import type { EncodingTable } from "../isa/encodings.ts";
import { type Isa, ScalarEffect } from "../isa/types.ts";
import type { CodeObject } from "../object/types.ts";
import { isWorthReleasing, release } from "../support/release.ts";
import { lastKeyAtOrBelow } from "../support/search.ts";
import type { Target } from "../target/target.ts";
import type { CodeSpace } from "./code_space.ts";
import type { InstructionArrays } from "./columns.ts";
import type { CodeFunction, Graph } from "./graph.ts";
import { hasAnyOf } from "./scalar_set.ts";

/** What all versions of a program have in common. */
export interface ProgramBase {
  readonly target: Target;
  readonly isa: Isa;
  readonly table: EncodingTable;
  readonly object: CodeObject;
  readonly space: CodeSpace;
  readonly graph: Graph;
}

export class Program implements ProgramBase, InstructionArrays {
  readonly target: Target;
  readonly isa: Isa;
  readonly table: EncodingTable;
  readonly object: CodeObject;
  readonly space: CodeSpace;
  readonly graph: Graph;
  readonly at: Uint32Array;
  readonly encodings: Uint32Array;
  readonly ids: Uint16Array;
  readonly blockStarts: Uint32Array;
  readonly opcodes: readonly number[];
  readonly length: number;
  /** The results of `perProgram` analyses. */
  readonly analyses = new Map<unknown, unknown>();
  /** The large arrays of `bankModes` and of those analyses. They may be freed, so nothing else may keep one. */
  readonly attachments: ArrayBufferView[] = [];
  /** Kept here by `bankModes()`, which is asked too often for a lookup. */
  bankModes: Uint16Array | undefined;
  /** Likewise, by `vector_modes.ts`. */
  vectorModes: Uint8Array | undefined;
  /** Likewise in the source, by function, by `agprs.ts`. */
  agprBases: (number | undefined)[] | undefined;
  /** The program before any edit. */
  readonly source: Program;

  constructor(base: ProgramBase, arrays: InstructionArrays, graph: Graph = base.graph) {
    this.source = base instanceof Program ? base.source : this;
    this.target = base.target;
    this.isa = base.isa;
    this.table = base.table;
    this.object = base.object;
    this.space = base.space;
    this.graph = graph;
    this.at = arrays.at;
    this.ids = arrays.ids;
    this.encodings = arrays.encodings;
    this.blockStarts = arrays.blockStarts;
    this.opcodes = arrays.opcodes;
    this.length = arrays.at.length;
  }

  /** Frees the analyses of a large program. They are made again if they are asked for. */
  forgetLargeAnalyses(): void {
    if (!this.attachments.some(isWorthReleasing)) return;
    release(...this.attachments.splice(0));
    this.analyses.clear();
    this.bankModes = undefined;
  }

  /** Frees the arrays of a program that nothing will look at again. */
  release(): void {
    release(this.at, this.encodings, this.ids, ...this.attachments);
  }

  /** The instruction's first word. */
  wordOf(index: number): number {
    return this.space.words[this.at[index]];
  }

  wordCount(index: number): number {
    return this.table.lengths[this.encodings[index]];
  }

  roleOf(index: number): number {
    return this.isa.roles[this.ids[index]];
  }

  /** Where the instruction's `ScalarEffect` sets start in `table.scalarSets`. */
  scalarsOf(index: number): number {
    return this.table.scalarStarts[this.encodings[index]];
  }

  /** Whether one of those sets has any of `count` registers. */
  hasScalar(index: number, set: number, first: number, count: number = 1): boolean {
    return hasAnyOf(this.table.scalarSets, first, count, this.scalarsOf(index) + set);
  }

  /** Whether the instruction reads or writes any of `count` scalar registers. */
  namesScalar(index: number, first: number, count: number = 1): boolean {
    return this.hasScalar(index, ScalarEffect.Reads, first, count) ||
      this.hasScalar(index, ScalarEffect.Writes, first, count);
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
    return lastKeyAtOrBelow(this.graph.blockCount, this.blockStarts, index);
  }

  functionOf(block: number): CodeFunction {
    return this.graph.functions[this.graph.functionOf[block]];
  }

  /** The same function as the source has it. What is lent, planned and counted goes by that. */
  sourceFunctionOf(block: number): CodeFunction {
    return this.source.graph.functions[this.graph.functionOf[block]];
  }

  /** The first of the instructions that stand for the same source instruction as this one. */
  siteStart(index: number): number {
    while (index > 0 && this.originOf(index - 1) === this.originOf(index)) index--;
    return index;
  }

  /** The last instruction that stands for a source instruction at or before `word`, or -1. */
  indexAtOrBefore(word: number): number {
    const { at, space } = this;
    let low = 0;
    for (let high = this.length; low < high;) {
      const middle = low + high >>> 1;
      if (space.originOf(at[middle]) <= word) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /** In an unedited program, the first word of the instruction that `word` is part of. */
  instructionCovering(word: number): number | undefined {
    const index = this.indexAtOrBefore(word);
    return index >= 0 && word < this.at[index] + this.wordCount(index) ? this.at[index] : undefined;
  }

  /** The first instruction that stands for the source instruction at `word`, or -1. */
  indexOfOrigin(word: number): number {
    const index = this.indexAtOrBefore(word - 1) + 1;
    return index < this.length && this.originOf(index) === word ? index : -1;
  }
}

/**
 * Like `cached`, but the program keeps the result, and drops it in `forgetLargeAnalyses`. An analysis that holds any of
 * `Program.attachments` must be made this way.
 */
export function perProgram<Result>(analyse: (program: Program) => Result): (program: Program) => Result {
  return (program) => {
    let result = program.analyses.get(analyse) as Result | undefined;
    if (result === undefined) program.analyses.set(analyse, result = analyse(program));
    return result;
  };
}
