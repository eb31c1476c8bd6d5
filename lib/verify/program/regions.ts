/**
 * Groups the blocks of the new code that branches and calls connect.
 *
 * @module
 */

import { Block, type Graph } from "./graph.ts";
import { Reach } from "./reach.ts";

/** The blocks of the function that holds `start`, and of those that `links` joins to it. */
export function functionAround(graph: Graph, start: number, links?: ReadonlyMap<number, number[]>): Set<number> {
  const blocks = new Set([start]);
  for (const block of blocks) {
    if (graph.facts[block] & Block.Falls) blocks.add(block + 1);
    if (graph.taken[block] >= 0) blocks.add(graph.taken[block]);
    if (graph.isFallenInto(block)) blocks.add(block - 1);
    for (let jumper = graph.firstJumper(block); jumper >= 0; jumper = graph.nextJumper(jumper)) blocks.add(jumper);
    for (const other of links?.get(block) ?? []) blocks.add(other);
  }
  return blocks;
}

/** The blocks, in groups that neither branches nor calls leave. */
export function regionsOf(graph: Graph): number[][] {
  const links = new Map<number, number[]>();
  for (const pair of new Reach(graph).calls()) {
    for (const [from, to] of [pair, pair.toReversed()]) {
      if (!links.has(from)) links.set(from, []);
      links.get(from)!.push(to);
    }
  }
  const isPlaced = new Uint8Array(graph.count);
  const regions: number[][] = [];
  for (let start = 0; start < graph.count; start++) {
    if (isPlaced[start]) continue;
    regions.push([...functionAround(graph, start, links)]);
    for (const block of regions.at(-1)!) isPlaced[block] = 1;
  }
  return regions;
}

/** The positions of the instructions of some blocks. */
export function* instructionsOf(graph: Graph, blocks: Iterable<number>): Generator<number> {
  for (const block of blocks) {
    for (let at = graph.first(block); at <= graph.last(block); at = graph.listing.next(at)) yield at;
  }
}
