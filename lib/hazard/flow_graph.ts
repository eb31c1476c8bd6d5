/**
 * The graph that marks flow through: the program's blocks, and some empty nodes that carry them into and out of calls.
 *
 * @module
 */

import { ANY_CALLEE, type Calls } from "../analysis/calls.ts";
import { BlockFlag, type Graph, NO_BLOCK } from "../analysis/graph.ts";
import { cached, entryOf } from "../support/cached.ts";

const NO_NODE = -1;

/** The edges that calls and returns add to a program's graph. */
class CallEdges {
  /** By a block that calls or returns, where it jumps to. */
  readonly jumps = new Map<number, number[]>();
  /** For each empty node in turn, where its marks go. */
  readonly onward: number[][] = [];
  readonly callOf = new Map<number, number>();
  readonly returnOf = new Map<number, number>();

  constructor(private readonly graph: Graph, calls: Calls | undefined) {
    const exits = this.#blocksWith(BlockFlag.Calls | BlockFlag.Returns);
    if (exits.length === 0) return;
    if (calls === undefined) this.#connectAll(exits);
    else this.#connect(exits, calls);
  }

  #addNode(onward: number[] = []): number {
    return this.graph.blockCount + this.onward.push(onward) - 1;
  }

  #blocksWith(flag: number): number[] {
    const { flags } = this.graph;
    const blocks: number[] = [];
    for (let block = 0; block < flags.length; block++) if (flags[block] & flag) blocks.push(block);
    return blocks;
  }

  #connectAll(exits: readonly number[]): void {
    const { flags, next } = this.graph;
    const entering = this.#addNode(this.#blocksWith(BlockFlag.CallableEntry));
    const returning = this.#addNode(
      this.#blocksWith(BlockFlag.Calls).map((call) => next[call]).filter((block) => block !== NO_BLOCK),
    );
    const [fromCall, fromReturn] = [[entering], [entering, returning]];
    for (const block of exits) this.jumps.set(block, flags[block] & BlockFlag.Returns ? fromReturn : fromCall);
  }

  #connect(exits: readonly number[], calls: Calls): void {
    const { flags, next, functionOf, blockCount } = this.graph;
    const exitNodes = new Map<number, number>();
    const exitOf = (block: number): number => entryOf(exitNodes, functionOf[block], () => this.#addNode());
    const anyEntries = [...calls.entriesOf(ANY_CALLEE)];
    const [anyEntry, anyExit] = [this.#addNode(anyEntries), this.#addNode()];
    for (const exit of new Set(anyEntries.map(exitOf))) this.onward[exit - blockCount].push(anyExit);
    for (const block of exits) {
      const callee = calls.calleeOf(block);
      const isCall = (flags[block] & BlockFlag.Calls) !== 0;
      const jumps = entryOf(this.jumps, block, () => []);
      // A jump that is not known may be a return, or a tail call.
      if (!isCall && (callee === undefined || callee === ANY_CALLEE)) jumps.push(exitOf(block));
      if (callee === undefined) continue;
      jumps.push(callee === ANY_CALLEE ? anyEntry : callee);
      if (isCall && next[block] === NO_BLOCK) continue;
      const back = this.#addNode([isCall ? next[block] : exitOf(block)]);
      this.onward[(callee === ANY_CALLEE ? anyExit : exitOf(callee)) - blockCount].push(back);
      this.callOf.set(back, block);
      this.returnOf.set(block, back);
    }
  }
}

export class FlowGraph {
  /** The blocks come first. */
  readonly nodeCount: number;
  /** Where marks go. By node, its jumps start at `jumpStarts`, its other ways at `onwardStarts`, and then the next node's. */
  readonly edges: number[] = [];
  readonly jumpStarts: Int32Array;
  readonly onwardStarts: Int32Array;
  /** By the node through which one call returns, the block that makes the call. */
  readonly callOf: ReadonlyMap<number, number>;
  /** The reverse of that. */
  readonly returnOf: ReadonlyMap<number, number>;
  /** The nodes in reverse postorder; and by node, its place there. */
  readonly order: Int32Array;
  readonly ranks: Int32Array;

  constructor(readonly graph: Graph, calls: Calls | undefined) {
    const added = new CallEdges(graph, calls);
    const count = this.nodeCount = graph.blockCount + added.onward.length;
    this.callOf = added.callOf;
    this.returnOf = added.returnOf;
    this.jumpStarts = new Int32Array(count + 1);
    this.onwardStarts = new Int32Array(count);
    for (let node = 0; node < count; node++) this.#addEdges(node, added);
    this.order = new Int32Array(count);
    this.ranks = new Int32Array(count);
    this.#sort();
  }

  #addEdges(node: number, added: CallEdges): void {
    const { edges, graph: { flags, taken, next, blockCount } } = this;
    const isBlock = node < blockCount;
    if (isBlock && taken[node] !== NO_BLOCK) edges.push(taken[node]);
    if (isBlock && flags[node] & (BlockFlag.Calls | BlockFlag.Returns)) edges.push(...added.jumps.get(node)!);
    this.onwardStarts[node] = edges.length;
    if (!isBlock) { for (const to of added.onward[node - blockCount]) edges.push(to); }
    else if (next[node] !== NO_BLOCK && !(flags[node] & BlockFlag.Calls)) edges.push(next[node]);
    this.jumpStarts[node + 1] = edges.length;
  }

  #sort(): void {
    const { nodeCount, graph: { flags, blockCount } } = this;
    const tried = new Int32Array(nodeCount).fill(-1);
    let rank = nodeCount;
    for (let root = 0; root < blockCount; root++) {
      if (flags[root] & BlockFlag.KernelEntry && tried[root] < 0) rank = this.#search(root, tried, rank);
    }
    for (let root = 0; root < nodeCount; root++) if (tried[root] < 0) rank = this.#search(root, tried, rank);
  }

  /** Ranks what is new from `root` on, below `rank`, and gives the lowest. `tried` counts each node's edges. */
  #search(root: number, tried: Int32Array, rank: number): number {
    tried[root] = 0;
    for (const path = [root]; path.length > 0;) {
      const node = path[path.length - 1];
      const edge = this.jumpStarts[node] + tried[node]++;
      const next = edge < this.jumpStarts[node + 1] ? this.edges[edge] : this.#unseenReturn(node, tried);
      if (next === NO_NODE) this.order[this.ranks[node] = --rank] = path.pop()!;
      else if (tried[next] < 0) {
        tried[next] = 0;
        path.push(next);
      }
    }
    return rank;
  }

  #unseenReturn(call: number, tried: Int32Array): number {
    const node = this.returnOf.get(call);
    return node !== undefined && tried[node] < 0 ? node : NO_NODE;
  }
}

const withAnyCalls = cached((graph: Graph) => new FlowGraph(graph, undefined));

/** Without `calls`, a call may go to any entry, and a return to any call. */
export function flowGraphOf(graph: Graph, calls?: Calls): FlowGraph {
  return calls === undefined ? withAnyCalls(graph) : new FlowGraph(graph, calls);
}
