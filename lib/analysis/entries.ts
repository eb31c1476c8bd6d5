/**
 * Where a kernel's waves start. One that preloads its arguments has a second entry, and before that a *header*, which
 * only firmware that cannot preload runs.
 *
 * @module
 */

import type { Kernel } from "../object/types.ts";
import { type Graph, NO_BLOCK } from "./graph.ts";
import type { Program } from "./program.ts";

/** The blocks from a kernel's first entry to its second, if a launch is the only way into them and they lead only there. */
function headerFrom(graph: Graph, first: number): number[] | undefined {
  const second = graph.secondEntries.get(first);
  const header: number[] = [];
  for (let block = first; block !== second; block = Math.max(graph.next[block], graph.taken[block])) {
    if (block === NO_BLOCK || graph.predecessorCount(block) !== Math.min(header.length, 1)) return undefined;
    if (graph.next[block] !== NO_BLOCK && graph.taken[block] !== NO_BLOCK) return undefined;
    header.push(block);
  }
  return header;
}

/** The blocks before which code must stand to run once at each launch. */
export function prologueBlocks({ graph, space }: Program, { entry }: Kernel): number[] {
  const first = graph.blockStartingAt(space.wordAt(entry));
  const second = graph.secondEntries.get(first);
  if (second === undefined) return [first];
  return headerFrom(graph, first) === undefined ? [first, second] : [second];
}

/** Whether a block is the last of a header. */
export function endsHeader(graph: Graph, block: number): boolean {
  return [...graph.secondEntries.keys()].some((first) => headerFrom(graph, first)?.at(-1) === block);
}
