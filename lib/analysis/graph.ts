/**
 * Basic blocks and functions. One graph serves a program through all its straight-line edits; `edited_graph.ts` makes
 * the next after others.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import type { Kernel } from "../object/types.ts";
import { DisjointSets } from "../support/disjoint_sets.ts";
import { lastKeyAtOrBelow } from "../support/search.ts";
import type { InstructionArrays } from "./columns.ts";
import { fallsThrough, hasDirectTarget, isCall, type Reach } from "./reach.ts";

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
/** Those that speak of a block's start. */
export const ENTRY_FLAGS = BlockFlag.KernelEntry | BlockFlag.CallableEntry | BlockFlag.Named;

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

/**
 * Blocks that branches connect. Hand-written code may give one several entries, or gaps. Each graph has its own, with
 * the same `index` as the source's.
 */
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

/** All that a graph is made of. */
type GraphParts = Pick<
  Graph,
  | "firstWords"
  | "next"
  | "taken"
  | "callees"
  | "secondEntries"
  | "flags"
  | "functionOf"
  | "functions"
  | "branchingOrigins"
>;
type Edges = Pick<Graph, "next" | "taken">;

export class Graph {
  readonly blockCount: number;
  /** The source word that each block's first instruction stands for. */
  readonly firstWords: Uint32Array;
  /** The block reached by falling through, or by returning from a call. */
  readonly next: Int32Array;
  /** The block reached by the closing branch, short or long. */
  readonly taken: Int32Array;
  /** The block that a closing direct call goes to. */
  readonly callees: ReadonlyMap<number, number>;
  /** By the block at a kernel's entry, the one at its second entry. They are in one function. */
  readonly secondEntries: ReadonlyMap<number, number>;
  readonly flags: Uint8Array;
  readonly functionOf: Int32Array;
  readonly functions: readonly CodeFunction[];
  /** The source words of the sites at which edits have changed the graph. */
  readonly branchingOrigins: ReadonlySet<number>;
  readonly #predecessorStarts: Uint32Array;
  readonly #predecessors: Int32Array;

  constructor(parts: GraphParts) {
    const count = this.blockCount = parts.firstWords.length;
    this.firstWords = parts.firstWords;
    this.next = parts.next;
    this.taken = parts.taken;
    this.callees = parts.callees;
    this.secondEntries = parts.secondEntries;
    this.flags = parts.flags;
    this.functionOf = parts.functionOf;
    this.functions = parts.functions;
    this.branchingOrigins = parts.branchingOrigins;

    this.#predecessorStarts = new Uint32Array(count + 2);
    forEachEdge(parts, (_, to) => this.#predecessorStarts[to + 2]++);
    for (let block = 0; block < count; block++) {
      this.#predecessorStarts[block + 2] += this.#predecessorStarts[block + 1];
    }
    this.#predecessors = new Int32Array(this.#predecessorStarts[count + 1]);
    forEachEdge(parts, (from, to) => this.#predecessors[this.#predecessorStarts[to + 1]++] = from);
  }

  /** The last block that starts at or before a source word. */
  blockAtOrBefore(word: number): number {
    return lastKeyAtOrBelow(this.blockCount, this.firstWords, word);
  }

  blockStartingAt(word: number): number {
    return firstBlockAt(this.firstWords, word);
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
}

function firstBlockAt(firstWords: Uint32Array, word: number): number {
  const block = lastKeyAtOrBelow(firstWords.length, firstWords, word - 1) + 1;
  return firstWords[block] === word ? block : NO_BLOCK;
}

function forEachEdge({ next, taken }: Edges, visit: (from: number, to: number) => void): void {
  for (let block = 0; block < next.length; block++) {
    if (next[block] !== NO_BLOCK) visit(block, next[block]);
    if (taken[block] !== NO_BLOCK) visit(block, taken[block]);
  }
}

export function sourceGraph(reach: Reach, arrays: InstructionArrays, facts: ControlFacts): Graph {
  const { at, encodings, ids, blockStarts } = arrays;
  const count = blockStarts.length - 1;
  const firstWords = blockStarts.subarray(0, count).map((index) => at[index]);
  const next = new Int32Array(count).fill(NO_BLOCK);
  const taken = new Int32Array(count).fill(NO_BLOCK);
  const flags = new Uint8Array(count);
  const callees = new Map<number, number>();
  const blockAt = (word: number): number => firstBlockAt(firstWords, word);
  const flag = (block: number, bit: number): void => {
    if (block !== NO_BLOCK) flags[block] |= bit;
  };

  for (let block = 0; block < count; block++) {
    const index = blockStarts[block + 1] - 1;
    const [last, flow] = [at[index], reach.isa.flow[ids[index]]];
    if (fallsThrough(flow)) {
      const end = last + reach.table.lengths[encodings[index]];
      if (firstWords[block + 1] === end && end < reach.space.sectionEnd(last)) next[block] = block + 1;
      else flags[block] |= BlockFlag.Open;
    }
    if (hasDirectTarget(flow)) {
      const target = blockAt(reach.targetOf(last));
      if (target === NO_BLOCK) {
        flags[block] |= BlockFlag.Open;
      } else if (flow === Flow.Call) {
        callees.set(block, target);
        flags[target] |= BlockFlag.CallableEntry;
      } else {
        taken[block] = target;
      }
    }
    if (flow === Flow.IndirectJump && facts.jumps.get(last) !== NEVER_RUNS) {
      taken[block] = blockAt(facts.jumps.get(last) ?? -1);
      if (taken[block] === NO_BLOCK) flags[block] |= BlockFlag.Open | BlockFlag.Returns;
    }
    if (isCall(flow)) flags[block] |= BlockFlag.Open | BlockFlag.Calls;
    if (flow === Flow.Leave) flags[block] |= BlockFlag.Open | BlockFlag.Returns;
    if (flow === Flow.Trap) flags[block] |= BlockFlag.Open;
  }

  const secondEntries = new Map<number, number>();
  for (const word of facts.kernels.keys()) flag(blockAt(word), BlockFlag.KernelEntry);
  for (const words of facts.secondEntries ?? []) {
    const [first, second] = words.map(blockAt);
    flag(second, BlockFlag.KernelEntry);
    if (first !== NO_BLOCK && second !== NO_BLOCK) secondEntries.set(first, second);
  }
  for (const word of facts.callable) flag(blockAt(word), BlockFlag.CallableEntry);
  for (const word of facts.named ?? []) flag(blockAt(word), BlockFlag.Named);
  const parts = { firstWords, next, taken, callees, secondEntries, flags };
  return new Graph({ ...parts, ...groupIntoFunctions(parts, facts), branchingOrigins: new Set() });
}

function groupIntoFunctions(
  parts: Edges & Pick<Graph, "firstWords" | "secondEntries" | "flags">,
  facts: ControlFacts,
): Pick<Graph, "functionOf" | "functions"> {
  const { firstWords, secondEntries, flags } = parts;
  const groups = new DisjointSets(firstWords.length);
  forEachEdge(parts, (from, to) => groups.join(from, to));
  for (const [first, second] of secondEntries) groups.join(first, second);
  const functionOf = new Int32Array(firstWords.length);
  const found: { blocks: number[]; kernels: Kernel[]; flags: number }[] = [];
  for (let block = 0; block < firstWords.length; block++) {
    const first = groups.lowest(block);
    if (first === block) functionOf[block] = found.push({ blocks: [], kernels: [], flags: 0 }) - 1;
    const owner = found[functionOf[block] = functionOf[first]];
    owner.blocks.push(block);
    owner.flags |= flags[block];
    if (flags[block] & BlockFlag.KernelEntry) owner.kernels.push(...facts.kernels.get(firstWords[block]) ?? []);
  }
  const functions = found.map(({ blocks, kernels, flags }, index) => ({
    index,
    blocks,
    kernels,
    isSelfContained: (flags & (BlockFlag.CallableEntry | BlockFlag.Calls | BlockFlag.Returns)) === 0,
    isCallable: (flags & BlockFlag.CallableEntry) !== 0,
  }));
  return { functionOf, functions };
}
