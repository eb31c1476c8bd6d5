/**
 * Which scalar registers may still be read, by a backward fixed point over a function. Only the end of the program
 * kills everything: before a call, a return, a trap or an unresolved jump, every register is live. An instruction
 * that may be skipped kills nothing.
 *
 * @module
 */

import { ScalarEffect } from "../isa/types.ts";
import { BlockEffect, blockEffects } from "./block_effects.ts";
import { BlockFlag, type CodeFunction, NO_BLOCK } from "./graph.ts";
import { perProgram, type Program } from "./program.ts";
import { addSet, hasRegister, SET_WORDS } from "./scalar_set.ts";
import { mayBeSkipped } from "./vector_modes.ts";

const { Reads, Kills } = ScalarEffect;

export class Liveness {
  readonly #program: Program;
  /** By block. Starts as the reads that no earlier write of the block hides. */
  readonly #liveIn: Int32Array;
  readonly #liveOut: Int32Array;
  readonly #killed: Int32Array;
  readonly #isSolved: Uint8Array;
  /** Sites come in address order, so keeping one block's sets keeps queries linear. */
  #detailedBlock = NO_BLOCK;
  #detail = new Int32Array(0);
  /** By position in that block, where its set is in `#detail`. */
  #setAt = this.#detail;
  /** How many instructions `isLiveAfter` has looked at. */
  #searched = 0;

  constructor(program: Program) {
    this.#program = program;
    const words = program.graph.blockCount * SET_WORDS;
    this.#liveIn = new Int32Array(words);
    this.#liveOut = new Int32Array(words);
    this.#killed = new Int32Array(words);
    this.#isSolved = new Uint8Array(program.graph.functions.length);
  }

  /** The registers that are live just before an instruction, copied to `out`. */
  before(index: number, out: Int32Array): Int32Array {
    return this.#copyDetail(this.#program.blockOf(index), index, out);
  }

  /** The registers that are live just after an instruction, on any of its ways out. */
  after(index: number, out: Int32Array): Int32Array {
    return this.#copyDetail(this.#program.blockOf(index), index + 1, out);
  }

  /**
   * Like `after` for one register. It searches from the instruction outwards, which usually ends nearby. Once such searches
   * have cost as much as solving every function would, it asks the solution instead.
   */
  isLiveAfter(index: number, register: number): boolean {
    const program = this.#program;
    const { graph, blockStarts } = program;
    const start = program.blockOf(index);
    const own = this.#firstUse(index + 1, blockStarts[start + 1], register);
    if (own !== "none") return own === "read";
    if (this.#searched > program.length) {
      this.#solve(program.functionOf(start));
      return hasRegister(this.#liveOut, register, start * SET_WORDS);
    }
    const entered = new Set<number>();
    const passed = [start];
    for (const block of passed) {
      if (graph.flags[block] & BlockFlag.Open) return true;
      for (const successor of [graph.next[block], graph.taken[block]]) {
        if (successor === NO_BLOCK || entered.has(successor)) continue;
        entered.add(successor);
        const use = this.#firstUse(blockStarts[successor], blockStarts[successor + 1], register);
        if (use === "read") return true;
        if (use === "none") passed.push(successor);
      }
    }
    return false;
  }

  #firstUse(from: number, end: number, register: number): "read" | "kill" | "none" {
    const { encodings, table: { scalarStarts, scalarSets } } = this.#program;
    const word = register >> 5;
    const bit = 1 << register;
    for (let index = from; index < end; index++) {
      const sets = scalarStarts[encodings[index]] + word;
      if (((scalarSets[sets + Reads] | scalarSets[sets + Kills]) & bit) === 0) continue;
      const isRead = (scalarSets[sets + Reads] & bit) !== 0;
      if (!isRead && mayBeSkipped(this.#program, index)) continue;
      this.#searched += index - from;
      return isRead ? "read" : "kill";
    }
    this.#searched += end - from;
    return "none";
  }

  #copyDetail(block: number, position: number, out: Int32Array): Int32Array {
    if (block !== this.#detailedBlock) this.#detailBlock(block);
    const base = this.#setAt[position - this.#program.blockStarts[block]];
    for (let word = 0; word < SET_WORDS; word++) out[word] = this.#detail[base + word];
    return out;
  }

  #detailBlock(block: number): void {
    this.#solve(this.#program.functionOf(block));
    const first = this.#program.blockStarts[block];
    const count = this.#program.blockStarts[block + 1] - first;
    if (this.#detail.length < (count + 1) * SET_WORDS) {
      this.#detail = new Int32Array(2 * (count + 1) * SET_WORDS);
      this.#setAt = new Int32Array(2 * (count + 1));
    }
    const program = this.#program;
    const { encodings, table: { scalarStarts, scalarSets } } = program;
    const detail = this.#detail;
    const setAt = this.#setAt;
    for (let word = 0; word < SET_WORDS; word++) detail[word] = this.#liveOut[block * SET_WORDS + word];
    setAt[count] = 0;
    for (let n = count - 1, base = 0, last = 0; n >= 0; n--) {
      // The same effects again change nothing, and most vector instructions only read EXEC.
      const sets = scalarStarts[encodings[first + n]];
      if (sets !== last && sets !== 0) {
        const kills = mayBeSkipped(program, first + n) ? 0 : -1;
        last = sets & kills;
        for (let word = 0; word < SET_WORDS; word++, base++) {
          detail[base + SET_WORDS] = detail[base] & ~(scalarSets[sets + Kills + word] & kills) |
            scalarSets[sets + Reads + word];
        }
      }
      setAt[n] = base;
    }
    this.#detailedBlock = block;
  }

  #solve(owner: CodeFunction): void {
    if (this.#isSolved[owner.index]) return;
    this.#isSolved[owner.index] = 1;
    const { graph } = this.#program;
    for (const block of owner.blocks) this.#summarise(block);
    const pending = [...owner.blocks];
    while (pending.length > 0) {
      const block = pending.pop()!;
      const base = block * SET_WORDS;
      for (let word = base; word < base + SET_WORDS; word++) {
        this.#liveIn[word] |= this.#liveOut[word] & ~this.#killed[word];
      }
      for (let n = graph.predecessorCount(block) - 1; n >= 0; n--) {
        const predecessor = graph.predecessor(block, n);
        if (addSet(this.#liveOut, predecessor * SET_WORDS, this.#liveIn, base)) pending.push(predecessor);
      }
    }
  }

  #summarise(block: number): void {
    const { graph } = this.#program;
    const base = block * SET_WORDS;
    const effects = blockEffects(this.#program, block);
    addSet(this.#liveIn, base, effects, BlockEffect.Exposed);
    addSet(this.#killed, base, effects, BlockEffect.Kills);
    if (graph.flags[block] & BlockFlag.Open) this.#liveOut.fill(-1, base, base + SET_WORDS);
  }
}

export const scalarLiveness: (program: Program) => Liveness = perProgram((program: Program) => new Liveness(program));
