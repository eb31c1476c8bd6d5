/**
 * Basic blocks and functions. Replacements are straight-line code, so one graph serves a program through all its edits.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import type { Kernel } from "../object/types.ts";
import { DisjointSets } from "../support/disjoint_sets.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { fallsThrough, hasDirectTarget, isCall, LEADER, LENGTH_MASK, type Reach } from "./reach.ts";

export const NO_BLOCK = -1;

/** In `ControlFacts.jumps`: the jump is in an arm that constants rule out. */
export const NEVER_RUNS = -1;

/** Bits of `Graph.flags`. */
export const BlockFlag = {
  KernelEntry: 1,
  /** A call, or a jump that we cannot resolve, may arrive here. */
  CallableEntry: 2,
  /** It ends in a call, a return, a trap or some other way into code that may read any register. */
  Open: 4,
  /** It ends in a call. */
  Calls: 8,
  /** It ends in a return, or in another jump that we cannot resolve. */
  Returns: 16,
  /** A function symbol or a kernel names its start. */
  Named: 32,
} as const;

/** What decoding alone cannot tell about control flow. All positions are source words. */
export interface ControlFacts {
  readonly kernels: ReadonlyMap<number, readonly Kernel[]>;
  /** By a kernel's entry, the other place at which its waves may start. */
  readonly secondEntries?: ReadonlyMap<number, number>;
  readonly callable: ReadonlySet<number>;
  /** Where kernels and function symbols start. */
  readonly named?: readonly number[];
  /** The target of each indirect jump that is a long branch. */
  readonly jumps: ReadonlyMap<number, number>;
}

/** Blocks that branches connect. Hand-written code may give one several entries, or gaps. */
export interface CodeFunction {
  readonly index: number;
  /** In address order. */
  readonly blocks: readonly number[];
  /** The kernels that start in it. */
  readonly kernels: readonly Kernel[];
  /** Whether it shares its registers with no other code: nothing calls it, and it neither calls nor returns. */
  readonly isSelfContained: boolean;
  readonly isCallable: boolean;
}

/** The source instructions in address order. */
export interface InstructionArrays {
  /** Each instruction's first word. */
  readonly at: Uint32Array;
  /** Each one's number in the table of encodings, which has its facts. */
  readonly encodings: Uint32Array;
  /** Each one's opcode, copied from there so that a search for sites runs along one array. */
  readonly ids: Uint16Array;
  /** Each block's first instruction, then the number of instructions. */
  readonly blockStarts: Uint32Array;
  /** Every id that occurs, and perhaps some that edits have removed. */
  readonly opcodes: readonly number[];
}

export function listInstructions(reach: Reach): InstructionArrays {
  const { marks, instructionCount, encodings: byWord, table: { ids: byEncoding } } = reach;
  const at = new Uint32Array(instructionCount);
  const ids = new Uint16Array(instructionCount);
  const encodings = new Uint32Array(instructionCount);
  const starts: number[] = [];
  const opcodes: number[] = [];
  const isListed = new Uint8Array(reach.isa.opcodeCount);
  for (let word = 0, index = 0; index < instructionCount;) {
    const length = marks[word] & LENGTH_MASK;
    if (length === 0) {
      word++;
      continue;
    }
    if (marks[word] & LEADER) starts.push(index);
    at[index] = word;
    const id = ids[index] = byEncoding[byWord[word]];
    if (isListed[id] === 0) opcodes.push(id);
    isListed[id] = 1;
    encodings[index++] = byWord[word];
    word += length;
  }
  starts.push(instructionCount);
  return { at, encodings, ids, blockStarts: new Uint32Array(starts), opcodes };
}

export class Graph {
  readonly blockCount: number;
  /** Each block's first source word. */
  readonly firstWords: Uint32Array;
  /** The block reached by falling through, or by returning from a call. */
  readonly next: Int32Array;
  /** The block reached by the closing branch, short or long. */
  readonly taken: Int32Array;
  /** The block that a closing direct call goes to. */
  readonly callees = new Map<number, number>();
  /** By the block at a kernel's entry, the one at its second entry. They are in one function. */
  readonly secondEntries = new Map<number, number>();
  readonly flags: Uint8Array;
  readonly functionOf: Int32Array;
  readonly functions: readonly CodeFunction[];
  readonly #predecessorStarts: Uint32Array;
  readonly #predecessors: Int32Array;

  constructor(reach: Reach, { at, encodings, ids, blockStarts }: InstructionArrays, facts: ControlFacts) {
    const count = this.blockCount = blockStarts.length - 1;
    this.firstWords = blockStarts.subarray(0, count).map((index) => at[index]);
    this.next = new Int32Array(count).fill(NO_BLOCK);
    this.taken = new Int32Array(count).fill(NO_BLOCK);
    this.flags = new Uint8Array(count);
    for (let block = 0; block < count; block++) {
      const last = blockStarts[block + 1] - 1;
      this.#link(
        block,
        reach,
        at[last],
        at[last] + reach.table.lengths[encodings[last]],
        reach.isa.flow[ids[last]],
        facts,
      );
    }
    for (const word of facts.kernels.keys()) this.#flag(this.blockStartingAt(word), BlockFlag.KernelEntry);
    for (const words of facts.secondEntries ?? []) {
      const [first, second] = words.map((word) => this.blockStartingAt(word));
      this.#flag(second, BlockFlag.KernelEntry);
      if (first !== NO_BLOCK && second !== NO_BLOCK) this.secondEntries.set(first, second);
    }
    for (const word of facts.callable) this.#flag(this.blockStartingAt(word), BlockFlag.CallableEntry);
    for (const word of facts.named ?? []) this.#flag(this.blockStartingAt(word), BlockFlag.Named);

    this.#predecessorStarts = new Uint32Array(count + 2);
    this.#forEachEdge((_, to) => this.#predecessorStarts[to + 2]++);
    for (let block = 0; block < count; block++) {
      this.#predecessorStarts[block + 2] += this.#predecessorStarts[block + 1];
    }
    this.#predecessors = new Int32Array(this.#predecessorStarts[count + 1]);
    this.#forEachEdge((from, to) => this.#predecessors[this.#predecessorStarts[to + 1]++] = from);

    this.functionOf = new Int32Array(count);
    this.functions = this.#groupIntoFunctions(facts);
  }

  /** The last block that starts at or before a source word. */
  blockAtOrBefore(word: number): number {
    return lastAtOrBelow(this.blockCount, (block) => this.firstWords[block], word);
  }

  blockStartingAt(word: number): number {
    const block = this.blockAtOrBefore(word);
    return block >= 0 && this.firstWords[block] === word ? block : NO_BLOCK;
  }

  predecessorCount(block: number): number {
    return this.#predecessorStarts[block + 1] - this.#predecessorStarts[block];
  }

  predecessor(block: number, n: number): number {
    return this.#predecessors[this.#predecessorStarts[block] + n];
  }

  isEntry(block: number): boolean {
    return (this.flags[block] & (BlockFlag.KernelEntry | BlockFlag.CallableEntry)) !== 0;
  }

  /** The only block from which control can arrive, if there is just one. */
  solePredecessor(block: number): number {
    return this.predecessorCount(block) === 1 && !this.isEntry(block) ? this.predecessor(block, 0) : NO_BLOCK;
  }

  #link(block: number, reach: Reach, last: number, end: number, flow: number, facts: ControlFacts): void {
    if (fallsThrough(flow)) {
      if (this.firstWords[block + 1] === end && end < reach.space.sectionEnd(last)) this.next[block] = block + 1;
      else this.flags[block] |= BlockFlag.Open;
    }
    if (hasDirectTarget(flow)) {
      const target = this.blockStartingAt(reach.targetOf(last));
      if (target === NO_BLOCK) {
        this.flags[block] |= BlockFlag.Open;
      } else if (flow === Flow.Call) {
        this.callees.set(block, target);
        this.flags[target] |= BlockFlag.CallableEntry;
      } else {
        this.taken[block] = target;
      }
    }
    if (flow === Flow.IndirectJump && facts.jumps.get(last) !== NEVER_RUNS) {
      this.taken[block] = this.blockStartingAt(facts.jumps.get(last) ?? -1);
      if (this.taken[block] === NO_BLOCK) this.flags[block] |= BlockFlag.Open | BlockFlag.Returns;
    }
    if (isCall(flow)) this.flags[block] |= BlockFlag.Open | BlockFlag.Calls;
    if (flow === Flow.Leave) this.flags[block] |= BlockFlag.Open | BlockFlag.Returns;
    if (flow === Flow.Trap) this.flags[block] |= BlockFlag.Open;
  }

  #flag(block: number, flag: number): void {
    if (block !== NO_BLOCK) this.flags[block] |= flag;
  }

  #forEachEdge(visit: (from: number, to: number) => void): void {
    for (let block = 0; block < this.blockCount; block++) {
      if (this.next[block] !== NO_BLOCK) visit(block, this.next[block]);
      if (this.taken[block] !== NO_BLOCK) visit(block, this.taken[block]);
    }
  }

  #groupIntoFunctions(facts: ControlFacts): CodeFunction[] {
    const groups = new DisjointSets(this.blockCount);
    this.#forEachEdge((from, to) => groups.join(from, to));
    for (const [first, second] of this.secondEntries) groups.join(first, second);
    const functions: { blocks: number[]; kernels: Kernel[]; flags: number }[] = [];
    for (let block = 0; block < this.blockCount; block++) {
      const first = groups.lowest(block);
      if (first === block) this.functionOf[block] = functions.push({ blocks: [], kernels: [], flags: 0 }) - 1;
      const owner = functions[this.functionOf[block] = this.functionOf[first]];
      owner.blocks.push(block);
      owner.flags |= this.flags[block];
      if (this.flags[block] & BlockFlag.KernelEntry) {
        owner.kernels.push(...facts.kernels.get(this.firstWords[block]) ?? []);
      }
    }
    return functions.map(({ blocks, kernels, flags }, index) => ({
      index,
      blocks,
      kernels,
      isSelfContained: (flags & (BlockFlag.CallableEntry | BlockFlag.Calls | BlockFlag.Returns)) === 0,
      isCallable: (flags & BlockFlag.CallableEntry) !== 0,
    }));
  }
}
