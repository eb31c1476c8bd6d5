/**
 * Finds what the passes changed, in the terms that layout needs.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { hasDirectTarget } from "../analysis/reach.ts";
import type { RefusalCode } from "../support/refusal.ts";
import { type Choices, stricter } from "./choices.ts";
import type { LentSgprs } from "./sgpr_policy.ts";

/** How a site's new code is reached. */
export type SitePlacement = "in-place" | "relocated" | "padding" | "near-pool" | "set-pc" | "gateway" | "islands";

/** Consecutive instructions of the edited program, entered only at the first, which is in `block`. */
export interface Stretch {
  readonly first: number;
  readonly end: number;
  readonly block: number;
}

/** All that stands for one changed source instruction. */
export interface Patch extends Stretch {
  readonly origin: number;
  /** The source instruction's length. */
  readonly sourceWords: number;
  /** New size less old size, in bytes. */
  readonly growth: number;
  readonly choices: Choices;
}

/** Layout's answer for one patch. */
export interface Placed {
  readonly placement: SitePlacement;
  readonly jumpRegisters: readonly LentSgprs[];
}

/** Whether the instruction at `index` must directly follow the one before it. It is in `block`, or near. */
export type MustFollow = (index: number, block: number) => boolean;

/** A site that cannot be placed. */
export interface Obstacle {
  readonly patch: Patch;
  readonly code: RefusalCode;
  readonly reason: string;
  readonly advice: string;
}

/** In address order. `choicesFor` is asked about each pass that added code at a site. */
export function listPatches(
  program: Program,
  choicesFor: (block: number, pass: number, origin: number) => Choices,
): Patch[] {
  const { at, space } = program;
  const patches: Patch[] = [];
  for (let index = nextAdded(program, 0), block = 0; index < program.length; index = nextAdded(program, index)) {
    const origin = space.originOf(at[index]);
    const first = index > 0 && at[index - 1] === origin ? index - 1 : index;
    block = blockFrom(program, block, first);
    let pass = space.passOf(at[index]);
    let choices = choicesFor(block, pass, origin);
    let words = 0;
    for (index = first; index < program.length && space.originOf(at[index]) === origin; index++) {
      words += program.wordCount(index);
      if (at[index] === origin || space.passOf(at[index]) === pass) continue;
      pass = space.passOf(at[index]);
      choices = stricter(choices, choicesFor(block, pass, origin));
    }
    const sourceWords = sourceWordsOf(program, origin, index, block);
    patches.push({ first, end: index, block, origin, sourceWords, growth: 4 * (words - sourceWords), choices });
  }
  return patches;
}

function nextAdded({ at, space: { sourceWords } }: Program, index: number): number {
  while (index < at.length && at[index] < sourceWords) index++;
  return index;
}

/** The length of the source instruction at `origin`, for which the edited one before `next` stands. */
function sourceWordsOf(program: Program, origin: number, next: number, block: number): number {
  // A block has no gaps, so only its last instruction need be decoded.
  if (next < program.blockStarts[block + 1] && program.originOf(next) > origin) return program.originOf(next) - origin;
  const { table, space } = program;
  const encoding = table.find(space.words, origin, space.sourceWords);
  return table.lengths[encoding];
}

/** The source address just after the instruction that `index` stands for. */
export function addressAfter(program: Program, index: number): number {
  if (!program.isAdded(index)) return program.space.addressOf(program.at[index]) + 4 * program.wordCount(index);
  const origin = program.originOf(index);
  return program.space.addressOf(origin) + 4 * sourceWordsOf(program, origin, index + 1, program.blockOf(index));
}

/** The block of an instruction, found from one nearby. */
export function blockFrom({ blockStarts }: Program, block: number, index: number): number {
  while (blockStarts[block] > index) block--;
  while (blockStarts[block + 1] <= index) block++;
  return block;
}

/** A direct branch or call, and the instruction that it leads to. */
export interface Branch {
  readonly index: number;
  readonly to: number;
}

const NO_BRANCHES: readonly Branch[] = [];

export function branchesIn(program: Program, { first, end, block }: Stretch): readonly Branch[] {
  const { graph, blockStarts, isa, ids } = program;
  let branches = NO_BRANCHES;
  for (block = blockFrom(program, block, first); blockStarts[block + 1] <= end; block++) {
    const index = blockStarts[block + 1] - 1;
    if (!hasDirectTarget(isa.flow[ids[index]])) continue;
    branches = [...branches, { index, to: blockStarts[graph.callees.get(block) ?? graph.taken[block]] }];
  }
  return branches;
}

/** Whether a branch of a stretch leads past its start to another of its instructions. */
export function isInside({ first, end }: Stretch, { to }: Branch): boolean {
  return to > first && to < end;
}
