/**
 * The loops of a kernel: one for each block that an edge leads back to.
 *
 * @module
 */

import type { DominatorTree } from "./dominators.ts";
import type { Block } from "./graph.ts";

/** How many enclosing loops a block is listed for, which keeps deep nests linear. */
const NESTING_LIMIT = 8;

export interface Loop {
  readonly header: Block;
  readonly latches: readonly Block[];
  readonly blocks: ReadonlySet<Block>;
  /** Every way in leads through the header. */
  readonly isNatural: boolean;
  /** False if blocks that are nested too deeply are left out. */
  readonly isComplete: boolean;
}

/**
 * The loops that stay within `part`, which is in reverse postorder. Inner loops come first. Every cycle lies in the loop
 * of its earliest block.
 */
export function* loopsOf(part: readonly Block[], dominators: DominatorTree): Generator<Loop> {
  const depths = new Map(part.map((block) => [block, 0]));
  for (const header of part.toReversed()) {
    const latches = header.predecessors.filter((latch) => latch.order >= header.order && depths.has(latch));
    if (latches.length === 0) continue;
    const blocks = new Set([header, ...latches]);
    let isComplete = true;
    for (const block of blocks) {
      if (block === header) continue;
      for (const before of block.predecessors) {
        if (before.order <= header.order || !depths.has(before)) continue;
        if (depths.get(before)! < NESTING_LIMIT) blocks.add(before);
        else isComplete = false;
      }
    }
    for (const block of blocks) depths.set(block, depths.get(block)! + 1);
    const isNatural = latches.every((latch) => dominators.dominates(header, latch));
    yield { header, latches, blocks, isNatural, isComplete };
  }
}
