/**
 * The outermost loops of a graph, which are its strongly connected components. This is Tarjan's algorithm. It is much
 * cheaper than `loopForest`, which also finds headers and inner loops.
 *
 * @module
 */

import { cached } from "../support/cached.ts";
import { type Graph, NO_BLOCK } from "./graph.ts";

export const NO_LOOP = -1;

/** By block: a number that only the blocks of its outermost loop have, or `NO_LOOP`. */
export const outermostLoops: (graph: Graph) => readonly number[] = cached(({ blockCount, next, taken }: Graph) => {
  const loops: number[] = Array(blockCount).fill(NO_LOOP);
  /** By block: when the search met it, from 1, and the earliest open block that it is known to reach. */
  const order: number[] = Array(blockCount).fill(0);
  const lowest = order.slice();
  const closed = blockCount + 1;
  const open: number[] = [];
  const path: number[] = [];
  for (let root = 0, met = 0; root < blockCount; root++) {
    if (order[root] === 0) path.push(root);
    while (path.length > 0) {
      const block = path[path.length - 1];
      if (order[block] === 0) {
        order[block] = lowest[block] = ++met;
        open.push(block);
      }
      const fallen = next[block];
      const target = taken[block];
      if (fallen !== NO_BLOCK && order[fallen] === 0) path.push(fallen);
      else if (target !== NO_BLOCK && order[target] === 0) path.push(target);
      else {
        path.pop();
        if (fallen !== NO_BLOCK) lowest[block] = Math.min(lowest[block], lowest[fallen]);
        if (target !== NO_BLOCK) lowest[block] = Math.min(lowest[block], lowest[target]);
        if (lowest[block] !== order[block]) continue;
        const isLoop = open[open.length - 1] !== block || target === block;
        while (lowest[block] !== closed) {
          const member = open.pop()!;
          lowest[member] = closed;
          if (isLoop) loops[member] = block;
        }
      }
    }
  }
  return loops;
});
