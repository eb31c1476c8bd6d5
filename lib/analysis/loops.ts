/**
 * The loops of a function, as a forest.
 *
 * An outermost loop is a largest set of blocks that all reach each other. Its header is the block that a depth-first
 * search from the function's entries meets first, and its children are the loops that are left without that block. So a
 * loop with several ways in is a loop like any other, and one of those ways is its header.
 *
 * This is Havlak's forest, built in Ramalingam's almost linear way ("Identifying loops in almost linear time", 1999).
 * Headers are visited from the inside out, and each finished loop is merged into its header. An edge that is not a back
 * edge is held until the visit reaches the nearest common ancestor of its ends, so no edge is followed twice.
 *
 * @module
 */

import { cached } from "../support/cached.ts";
import { DisjointSets } from "../support/disjoint_sets.ts";
import { type CodeFunction, type Graph, NO_BLOCK } from "./graph.ts";

export class BlockLoop {
  parent: BlockLoop | undefined;
  /** By the address of their headers. */
  readonly children: BlockLoop[] = [];
  /** Those that are in none of its children. */
  readonly ownBlocks: number[] = [];
  depth = 1;
  /** Its place in `LoopForest.loops`, where the loops inside it follow it up to `end`. */
  index = 0;
  end = 0;

  constructor(readonly header: number) {}
}

/** Nodes are blocks, numbered from 1 as the search meets them. Node 0 leads to every entry. */
interface Search {
  readonly blocks: readonly number[];
  /** By node, where the back edges to it start. */
  readonly latches: readonly (number[] | undefined)[];
  /** By node, the other edges whose ends have it as their nearest common ancestor. */
  readonly heldEdges: readonly ([from: number, to: number][] | undefined)[];
}

function search(graph: Graph, code: CodeFunction): Search {
  const blocks = [NO_BLOCK];
  const latches: number[][] = [];
  const heldEdges: [number, number][][] = [];
  const nodeOf = new Map<number, number>();
  // A finished node is joined to its parent, so the lowest of its set is its nearest ancestor that is still open.
  const finished = new DisjointSets(code.blocks.length + 1);
  const successorsOf = (block: number): number[] =>
    [graph.taken[block], graph.next[block]].filter((successor) => successor !== NO_BLOCK);
  const roots = [...code.blocks.filter((block) => graph.isEntry(block)), ...code.blocks];
  const path = [{ node: 0, untried: roots.reverse() }];
  while (path.length > 0) {
    const { node: from, untried } = path.at(-1)!;
    const block = untried.pop();
    if (block === undefined) {
      path.pop();
      finished.join(from, path.at(-1)?.node ?? 0);
      continue;
    }
    let to = nodeOf.get(block);
    if (to === undefined) {
      nodeOf.set(block, to = blocks.push(block) - 1);
      path.push({ node: to, untried: successorsOf(block) });
      (heldEdges[from] ??= []).push([from, to]);
    } else if (finished.lowest(to) === to) {
      (latches[to] ??= []).push(from);
    } else {
      (heldEdges[finished.lowest(to)] ??= []).push([from, to]);
    }
  }
  return { blocks, latches, heldEdges };
}

function findOutermostLoops({ blocks, latches, heldEdges }: Search): BlockLoop[] {
  const merged = new DisjointSets(blocks.length);
  const predecessors: (number[] | undefined)[] = [];
  const outermost = new Map<number, BlockLoop>();
  for (let header = blocks.length - 1; header > 0; header--) {
    for (const [from, to] of heldEdges[header] ?? []) (predecessors[merged.lowest(to)] ??= []).push(from);
    const pending = latches[header];
    if (pending === undefined) continue;
    const loop = new BlockLoop(blocks[header]);
    loop.ownBlocks.push(loop.header);
    while (pending.length > 0) {
      const member = merged.lowest(pending.pop()!);
      if (member === header) continue;
      merged.join(header, member);
      for (const predecessor of predecessors[member] ?? []) pending.push(predecessor);
      const child = outermost.get(member);
      if (child === undefined) {
        loop.ownBlocks.push(blocks[member]);
      } else {
        outermost.delete(member);
        child.parent = loop;
        loop.children.push(child);
      }
    }
    loop.children.sort(byHeader);
    outermost.set(header, loop);
  }
  return [...outermost.values()].sort(byHeader);
}

const byHeader = (a: BlockLoop, b: BlockLoop): number => a.header - b.header;

export class LoopForest {
  /** Each loop comes directly before those inside it. */
  readonly loops: BlockLoop[] = [];
  readonly #innermost = new Map<number, BlockLoop>();

  constructor(graph: Graph, code: CodeFunction) {
    const pending = findOutermostLoops(search(graph, code)).reverse();
    while (pending.length > 0) {
      const loop = pending.pop()!;
      loop.index = this.loops.push(loop) - 1;
      loop.depth = (loop.parent?.depth ?? 0) + 1;
      for (const block of loop.ownBlocks) this.#innermost.set(block, loop);
      for (const child of loop.children.toReversed()) pending.push(child);
    }
    for (const loop of this.loops.toReversed()) loop.end = loop.children.at(-1)?.end ?? loop.index + 1;
  }

  innermostAt(block: number): BlockLoop | undefined {
    return this.#innermost.get(block);
  }

  contains(loop: BlockLoop, block: number): boolean {
    const index = this.#innermost.get(block)?.index ?? -1;
    return index >= loop.index && index < loop.end;
  }

  /** In address order, with those of the loops inside it. */
  blocksOf({ index, end }: BlockLoop): number[] {
    return this.loops.slice(index, end).flatMap(({ ownBlocks }) => ownBlocks).sort((a, b) => a - b);
  }
}

const forestsOf = cached((graph: Graph) => cached((code: CodeFunction) => new LoopForest(graph, code)));

export function loopForest(graph: Graph, code: CodeFunction): LoopForest {
  return forestsOf(graph)(code);
}
