/**
 * The graph of a program after edits that branch. Blocks are only ever split, and each stays in its function. Code that
 * nothing leads to any more keeps its blocks.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { ENTRY_FLAGS, Graph, NO_BLOCK } from "./graph.ts";
import { Program } from "./program.ts";
import { fallsThrough } from "./reach.ts";

export const NO_TARGET = -1;

/**
 * `program` has the new instructions in the old blocks. `rewired` has those whose ways on the old graph does not give:
 * each branch with the instruction that it leads to, and others with `NO_TARGET`.
 */
export function withNewFlow(program: Program, rewired: ReadonlyMap<number, number>): Program {
  const { graph: old, blockStarts: oldStarts, isa, ids } = program;
  const leaders = new Set(oldStarts);
  for (const [index, target] of rewired) {
    if (isa.flow[ids[index]] !== Flow.Next) leaders.add(index + 1);
    if (target !== NO_TARGET) leaders.add(target);
  }
  const blockStarts = Uint32Array.from(leaders).sort();
  const count = blockStarts.length - 1;
  const blockAt = (index: number): number => lastAtOrBelow(count, (block) => blockStarts[block], index);
  const firstParts = Int32Array.from(oldStarts.subarray(0, old.blockCount), blockAt);
  const renumbered = (block: number): number => block === NO_BLOCK ? NO_BLOCK : firstParts[block];

  const [next, taken] = [new Int32Array(count), new Int32Array(count).fill(NO_BLOCK)];
  const [flags, functionOf] = [new Uint8Array(count), new Int32Array(count)];
  const callees = new Map<number, number>();
  const functions = old.functions.map((code) => ({ ...code, blocks: [] as number[] }));
  for (let block = 0, whole = -1; block < count; block++) {
    if (blockStarts[block] === oldStarts[whole + 1]) flags[block] = old.flags[++whole] & ENTRY_FLAGS;
    functions[functionOf[block] = old.functionOf[whole]].blocks.push(block);
    const last = blockStarts[block + 1] - 1;
    const target = rewired.get(last);
    if (target !== undefined || last + 1 < oldStarts[whole + 1]) {
      next[block] = fallsThrough(isa.flow[ids[last]]) ? block + 1 : NO_BLOCK;
      if (target !== undefined && target !== NO_TARGET) taken[block] = blockAt(target);
      continue;
    }
    next[block] = renumbered(old.next[whole]);
    taken[block] = renumbered(old.taken[whole]);
    flags[block] |= old.flags[whole] & ~ENTRY_FLAGS;
    if (old.callees.has(whole)) callees.set(block, renumbered(old.callees.get(whole)!));
  }
  const graph = new Graph({
    firstWords: blockStarts.subarray(0, count).map((index) => program.originOf(index)),
    next,
    taken,
    callees,
    secondEntries: new Map(Array.from(old.secondEntries, ([first, second]) => [firstParts[first], firstParts[second]])),
    flags,
    functionOf,
    functions,
    branchingOrigins: new Set([...old.branchingOrigins, ...Array.from(rewired.keys(), (n) => program.originOf(n))]),
  });
  return new Program(program, { ...program, blockStarts }, graph);
}
