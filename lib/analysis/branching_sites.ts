/**
 * The sites whose new code is not straight-line, as an edited program has them.
 *
 * @module
 */

import { cached } from "../support/cached.ts";
import { NO_BLOCK } from "./graph.ts";
import type { Program } from "./program.ts";
import { fallsThrough } from "./reach.ts";

/** A branch that a pass added. It ends `block`, and leads to the instruction `to`. */
export interface AddedBranch {
  readonly index: number;
  readonly block: number;
  readonly to: number;
}

/** All that stands for one source instruction. */
export interface BranchingSite {
  readonly origin: number;
  readonly first: number;
  readonly end: number;
  /** The source instruction itself, unless it is replaced. */
  readonly kept: number | undefined;
  readonly branches: readonly AddedBranch[];
  /** Whether the source instruction went on to the next, and which instruction it branched to. */
  readonly sourceFalls: boolean;
  readonly sourceTarget: number | undefined;
}

/** By their source words, in order. */
export const branchingSites: (program: Program) => ReadonlyMap<number, BranchingSite> = cached((program: Program) =>
  new Map([...program.graph.branchingOrigins].sort((a, b) => a - b).map((origin) => [origin, siteOf(program, origin)]))
);

function siteOf(program: Program, origin: number): BranchingSite {
  const { graph, blockStarts, source } = program;
  const [first, end] = [program.indexOfOrigin(origin), program.indexAtOrBefore(origin) + 1];
  const branches: AddedBranch[] = [];
  for (let block = program.blockOf(first); blockStarts[block + 1] <= end; block++) {
    const index = blockStarts[block + 1] - 1;
    if (graph.taken[block] === NO_BLOCK || !program.isAdded(index)) continue;
    branches.push({ index, block, to: blockStarts[graph.taken[block]] });
  }
  const kept = program.at.subarray(first, end).indexOf(origin);
  const own = source.indexOfOrigin(origin);
  const block = source.blockOf(own);
  const taken = own + 1 === source.blockStarts[block + 1] ? source.graph.taken[block] : NO_BLOCK;
  return {
    origin,
    first,
    end,
    kept: kept < 0 ? undefined : first + kept,
    branches,
    sourceFalls: fallsThrough(source.isa.flow[source.ids[own]]),
    sourceTarget: taken === NO_BLOCK ? undefined : program.indexOfOrigin(source.graph.firstWords[taken]),
  };
}

/** Whether a wave may leave a site without running one of its instructions. */
export function mayBeBypassed({ first, branches }: BranchingSite, instruction: number): boolean {
  return branches.some(({ index, to }) => index < instruction && (to > instruction || to < first));
}
