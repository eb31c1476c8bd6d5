/**
 * The graph that marks flow through: the program's blocks, and some empty nodes that carry them into and out of calls.
 *
 * @module
 */

import { ANY_CALLEE, type Calls } from "../analysis/calls.ts";
import { BlockFlag, type Graph, NO_BLOCK } from "../analysis/graph.ts";

export class FlowGraph {
  /** By node, where its marks go when it does not jump, and when it does. The blocks come first. */
  readonly onward: number[][];
  readonly jumps: number[][];
  /** By the node through which one call returns, the block that makes the call. */
  readonly callOf = new Map<number, number>();
  /** The reverse of that. */
  readonly returnOf = new Map<number, number>();

  /** Without `calls`, a call may go to any entry, and a return to any call. */
  constructor(readonly graph: Graph, calls: Calls | undefined) {
    const list = (block: number): number[] => block === NO_BLOCK ? [] : [block];
    this.onward = Array.from(graph.next, (next, block) => graph.flags[block] & BlockFlag.Calls ? [] : list(next));
    this.jumps = Array.from(graph.taken, list);
    if (calls === undefined) this.#connectAll();
    else this.#connect(calls);
  }

  /** The nodes in reverse postorder. */
  order(): number[] {
    const count = this.onward.length;
    const nextEdge = new Int32Array(count).fill(-1);
    const order: number[] = [];
    const roots = Array.from({ length: count }, (_, node) => node);
    for (const root of [...roots.filter((node) => this.graph.flags[node] & BlockFlag.KernelEntry), ...roots]) {
      if (nextEdge[root] >= 0) continue;
      nextEdge[root] = 0;
      for (const path = [root]; path.length > 0;) {
        const node = path[path.length - 1];
        const [edge, jumps, onward] = [nextEdge[node]++, this.jumps[node], this.onward[node]];
        const next = edge < jumps.length
          ? jumps[edge]
          : onward[edge - jumps.length] ?? this.#unseenReturn(node, nextEdge);
        if (next === undefined) order.push(path.pop()!);
        else if (nextEdge[next] < 0) {
          nextEdge[next] = 0;
          path.push(next);
        }
      }
    }
    return order.reverse();
  }

  #unseenReturn(call: number, nextEdge: Int32Array): number | undefined {
    const node = this.returnOf.get(call);
    return node !== undefined && nextEdge[node] < 0 ? node : undefined;
  }

  #addNode(onward: number[] = []): number {
    this.jumps.push([]);
    return this.onward.push(onward) - 1;
  }

  #blocksWith(flag: number): number[] {
    const blocks: number[] = [];
    this.graph.flags.forEach((flags, block) => flags & flag && blocks.push(block));
    return blocks;
  }

  #connectAll(): void {
    const { flags, next } = this.graph;
    const exits = this.#blocksWith(BlockFlag.Calls | BlockFlag.Returns);
    if (exits.length === 0) return;
    const entering = this.#addNode(this.#blocksWith(BlockFlag.CallableEntry));
    const returning = this.#addNode(
      this.#blocksWith(BlockFlag.Calls).map((call) => next[call]).filter((block) => block !== NO_BLOCK),
    );
    for (const block of exits) this.jumps[block].push(entering, ...flags[block] & BlockFlag.Returns ? [returning] : []);
  }

  #connect(calls: Calls): void {
    const { flags, next, functionOf } = this.graph;
    const exitNodes = new Map<number, number>();
    const exitOf = (block: number): number => {
      if (!exitNodes.has(functionOf[block])) exitNodes.set(functionOf[block], this.#addNode());
      return exitNodes.get(functionOf[block])!;
    };
    const anyEntries = [...calls.entriesOf(ANY_CALLEE)];
    const [anyEntry, anyExit] = [this.#addNode(anyEntries), this.#addNode()];
    for (const exit of new Set(anyEntries.map(exitOf))) this.onward[exit].push(anyExit);
    for (const block of this.#blocksWith(BlockFlag.Calls | BlockFlag.Returns)) {
      const callee = calls.calleeOf(block);
      const isCall = (flags[block] & BlockFlag.Calls) !== 0;
      // A jump that is not known may be a return, or a tail call.
      if (!isCall && (callee === undefined || callee === ANY_CALLEE)) this.jumps[block].push(exitOf(block));
      if (callee === undefined) continue;
      this.jumps[block].push(callee === ANY_CALLEE ? anyEntry : callee);
      if (isCall && next[block] === NO_BLOCK) continue;
      const back = this.#addNode([isCall ? next[block] : exitOf(block)]);
      this.onward[callee === ANY_CALLEE ? anyExit : exitOf(callee)].push(back);
      this.callOf.set(back, block);
      this.returnOf.set(block, back);
    }
  }
}
