/**
 * The graph as marks flow through it. A *stretch* is a run of blocks that can be entered only at its head, so that
 * marks need saving and joining nowhere else. A jump to a trampoline and back does not end one.
 *
 * @module
 */

import { Block, type Graph } from "../program/graph.ts";

export const NO_BLOCK = -1;
/** One block in so many is a head anyway. A second walk through a long loop then ends where it brings nothing new. */
const LONGEST_RUN = 8;

export class Stretches {
  /** Two nodes after the blocks: one that leads to every function's entry, and one to every return site. */
  readonly anyEntry: number;
  readonly anyReturn: number;
  readonly kernels: number[] = [];
  readonly functions: number[] = [];
  readonly returnSites: number[] = [];
  hasExits = false;
  /** By block, the next of its stretch. */
  readonly onward: Int32Array;
  /** The heads and those two nodes, in reverse postorder; and by each, its place there. */
  readonly order: number[] = [];
  readonly ranks: Int32Array;

  constructor(readonly graph: Graph) {
    const { count, facts, taken } = graph;
    [this.anyEntry, this.anyReturn] = [count, count + 1];
    const ways = new Uint32Array(count);
    for (let block = 0; block < count; block++) {
      if (facts[block] & Block.StartsKernel) this.kernels.push(block);
      if (facts[block] & Block.StartsFunction) this.functions.push(block);
      if (facts[block] & (Block.Calls | Block.Leaves)) this.hasExits = true;
      if (facts[block] & Block.Falls && facts[block] & Block.Calls) this.returnSites.push(block + 1);
      if (this.fallsTo(block) !== NO_BLOCK) ways[block + 1]++;
      if (taken[block] >= 0) ways[taken[block]]++;
    }
    const entries = [...this.kernels, ...this.functions, ...this.returnSites];
    for (const block of entries) ways[block] += 2;
    this.onward = new Int32Array(count);
    const isInner = new Uint8Array(count + 2);
    for (let block = 0; block < count; block++) {
      const next = facts[block] & Block.Falls ? this.fallsTo(block) : taken[block];
      this.onward[block] = next >= 0 && ways[next] === 1 && (next + 1) % LONGEST_RUN !== 0 ? next : NO_BLOCK;
      if (this.onward[block] !== NO_BLOCK) isInner[next] = 1;
    }
    this.ranks = new Int32Array(count + 2);
    this.#sort([...entries, ...ways.keys()], isInner);
  }

  /** What follows a call is reached only by a return. */
  fallsTo(block: number): number {
    return (this.graph.facts[block] & (Block.Falls | Block.Calls)) === Block.Falls ? block + 1 : NO_BLOCK;
  }

  /** The two nodes come last: by then every call and return has been seen once. */
  #sort(roots: readonly number[], isInner: Uint8Array): void {
    const { count, facts, taken } = this.graph;
    const edgesTried = new Uint8Array(count);
    const path: number[] = [];
    for (const root of roots) {
      for (edgesTried[root] === 0 && path.push(root); path.length > 0;) {
        const block = path[path.length - 1];
        const edge = edgesTried[block]++;
        const next = edge === 0 ? taken[block] : edge === 1 && facts[block] & Block.Falls ? block + 1 : NO_BLOCK;
        if (next >= 0 && edgesTried[next] === 0) path.push(next);
        else if (edge === 2 && isInner[path.pop()!] === 0) this.order.push(block);
      }
    }
    this.order.reverse().push(this.anyEntry, this.anyReturn);
    this.order.forEach((node, rank) => this.ranks[node] = rank);
  }
}

/** Hands out ranks in rising order, and goes round again for those that were added behind the one in hand. */
export class Worklist {
  /** A binary heap of ranks, each plus `size` for every round before its own. */
  readonly #heap: number[];
  readonly #isWaiting: Uint8Array;
  #current = -1;

  /** It starts with every rank below `size`. */
  constructor(private readonly size: number) {
    this.#heap = Array.from({ length: size }, (_, rank) => rank);
    this.#isWaiting = new Uint8Array(size).fill(1);
  }

  add(rank: number): void {
    if (this.#isWaiting[rank] === 1) return;
    this.#isWaiting[rank] = 1;
    const heap = this.#heap;
    const sameRound = this.#current - this.#current % this.size + rank;
    const turn = sameRound > this.#current ? sameRound : sameRound + this.size;
    let slot = heap.length;
    for (; slot > 0 && heap[slot - 1 >> 1] > turn; slot = slot - 1 >> 1) heap[slot] = heap[slot - 1 >> 1];
    heap[slot] = turn;
  }

  take(): number | undefined {
    const heap = this.#heap;
    if (heap.length === 0) return undefined;
    this.#current = heap[0];
    const last = heap.pop()!;
    let slot = 0;
    for (let child; (child = 2 * slot + 1) < heap.length; slot = child) {
      if (child + 1 < heap.length && heap[child + 1] < heap[child]) child++;
      if (heap[child] >= last) break;
      heap[slot] = heap[child];
    }
    if (slot < heap.length) heap[slot] = last;
    this.#isWaiting[this.#current % this.size] = 0;
    return this.#current % this.size;
  }
}
