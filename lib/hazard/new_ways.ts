/**
 * The edges on which the source's instructions follow one another as they did not in the source. A mark that crosses one
 * is a pass's doing, and may have missed a wait.
 *
 * @module
 */

import { branchingSites } from "../analysis/branching_sites.ts";
import type { Program } from "../analysis/program.ts";
import { fallsThrough } from "../analysis/reach.ts";
import type { Timings } from "../isa/rules/timing.ts";
import type { Clock } from "../isa/rules/types.ts";
import { Note } from "./marks.ts";
import { timed } from "./timed.ts";

export interface NewWay {
  /** Those whose marks may fare worse on it. */
  readonly clocks: readonly Clock[];
  readonly note: number;
  /** Whether it is the block's way on, and not only its jump. */
  readonly falls: boolean;
}

/**
 * By the block that each starts from. `changesWaits` says whether the pass of a number has declared that, and
 * `isOrderDeclared` whether the passes answer for the order of accesses.
 */
export function newWaysIn(
  program: Program,
  timings: Timings,
  changesWaits: (pass: number) => boolean,
  isOrderDeclared: boolean,
): Map<number, NewWay> {
  const { isa, ids, at, space } = program;
  const ways = new Map<number, NewWay>();
  for (const { first, end, kept, branches, sourceFalls, sourceTarget } of branchingSites(program).values()) {
    const isDeclared = at.subarray(first, end).some((word) =>
      word >= space.sourceWords && changesWaits(space.passOf(word))
    );
    const note = isDeclared ? Note.Added : isOrderDeclared ? Note.Weakened : Note.Unwaited;
    for (const { index, block, to } of branches) {
      const goesOn = to === sourceTarget || (to === end && sourceFalls);
      if (!goesOn && (to < first || to >= end)) ways.set(block, { clocks: timings.clocks, note, falls: false });
      else if (kept !== undefined && (goesOn ? index < kept : index < kept !== to <= kept)) {
        // The source's own instruction is skipped, or runs again.
        const { waits, ticks, marks } = timings.all[timed(program)(timings).ids[kept]];
        const clocks = [...waits, ...ticks, ...marks.map(({ track }) => track)].map(({ clock }) => clock);
        ways.set(block, { clocks, note, falls: false });
      }
    }
    if (!sourceFalls && sourceTarget !== end && fallsThrough(isa.flow[ids[end - 1]])) {
      ways.set(program.blockOf(end - 1), { clocks: timings.clocks, note, falls: true });
    }
  }
  return ways;
}
