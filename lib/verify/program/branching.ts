/**
 * A site whose code is not straight-line, as the walk found it, and the ways through it that the source did not have.
 *
 * @module
 */

import { SpanKind } from "../../object/address_map.ts";
import type { PassRules } from "../passes.ts";
import type { Pieces } from "./pieces.ts";

export interface SiteBranch {
  /** Where it leads, in the new code. */
  readonly to: number;
  /** The old instruction whose code starts there; 0 if it stays inside the site. */
  readonly source: number;
}

export interface BranchingSite {
  readonly start: number;
  readonly end: number;
  readonly last: number;
  /** The position of the source's own instruction; 0 if it is replaced. */
  readonly kept: number;
  /** By position, each branch that a pass added. */
  readonly branches: ReadonlyMap<number, SiteBranch>;
  /** Whether control may go on past the last instruction. */
  readonly fallsOut: boolean;
  /** In the old code: the instruction, the one after it, and those to which it led. */
  readonly source: number;
  readonly following: number;
  readonly successors: readonly number[];
}

/** A way out of a site, to an old instruction to which its source did not lead. */
export interface NewWay {
  /** The branch; or the last instruction, if control falls out. */
  readonly at: number;
  readonly falls: boolean;
  readonly to: number;
}

/** A branch back to the site's own start is none. */
export function newWaysOf({ branches, fallsOut, last, source, following, successors }: BranchingSite): NewWay[] {
  const ways = [...branches].filter(([, branch]) => branch.source !== 0 && branch.source !== source)
    .map(([at, branch]) => ({ at, falls: false, to: branch.source }));
  if (fallsOut) ways.push({ at: last, falls: true, to: following });
  return ways.filter(({ to }) => !successors.includes(to));
}

/** The branches by which the source's own instruction is skipped, or run again. */
export function crossingsOf({ branches, kept, source, successors }: BranchingSite): number[] {
  const crosses = ([at, branch]: [number, SiteBranch]): boolean => {
    if (branch.source === 0) return at < kept !== branch.to <= kept;
    return at < kept ? successors.includes(branch.source) : branch.source === source;
  };
  return kept === 0 ? [] : [...branches].filter(crosses).map(([at]) => at);
}

/** Whether a wave may leave the site, other than by ending, without running the instruction at `position`. */
export function mayBypass({ branches }: BranchingSite, position: number): boolean {
  return [...branches].some(([at, { to, source }]) => at < position && (source !== 0 || to > position));
}

/** The passes that have added code to the site. */
export function authorsOf(
  pieces: Pieces,
  { start, end }: BranchingSite,
  passes: readonly PassRules[],
): PassRules[] {
  const authors: PassRules[] = [];
  for (let piece = pieces.find(start); piece < pieces.count && pieces.start(piece) < end; piece++) {
    if (pieces.kind(piece) === SpanKind.Added) authors.push(passes[pieces.pass(piece)]);
  }
  return authors;
}
