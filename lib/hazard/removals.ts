/**
 * What a pass takes away when it replaces an instruction: the waits that it performed, and the ticks that later waits
 * and gaps counted on.
 *
 * @module
 */

import { branchingSites, mayBeBypassed } from "../analysis/branching_sites.ts";
import type { Program } from "../analysis/program.ts";
import type { Timing, Timings } from "../isa/rules/timing.ts";
import type { Clock } from "../isa/rules/types.ts";
import { timed } from "./timed.ts";

export interface Removal {
  readonly waits: Timing["waits"];
  readonly ticks: readonly { readonly clock: Clock; readonly amount: number }[];
  /** Whether the pass has declared that it changes waits, so that they are taken as done all the same. */
  readonly isDeclared: boolean;
}

/** By the first instruction of each site that loses something. `sites` has source words, and whether each is declared. */
export function removalsIn(
  program: Program,
  timings: Timings,
  sites: ReadonlyMap<number, boolean>,
): Map<number, Removal> {
  const { isa, table, at, space: { words, sourceWords } } = program;
  const { ids } = timed(program)(timings);
  const removals = new Map<number, Removal>();
  for (const [origin, isDeclared] of sites) {
    const first = program.indexOfOrigin(origin);
    let end = first;
    while (end < program.length && program.originOf(end) === origin) end++;
    if (at.subarray(first, end).includes(origin)) continue;
    const encoding = table.find(words, origin, sourceWords);
    const source = timings.of(isa.opcode(table.ids[encoding]), words, origin);
    const site = branchingSites(program).get(origin);
    const replacement = Array.from(ids.subarray(first, end), (id) => timings.all[id])
      .filter((_, n) => site === undefined || !mayBeBypassed(site, first + n));
    const [waited, ticked] = [replacement.flatMap(({ waits }) => waits), replacement.flatMap(({ ticks }) => ticks)];
    const waits = source.waits.filter(({ clock, count }) =>
      !waited.some((wait) => wait.clock === clock && wait.count <= count)
    );
    const ticks = source.ticks.map(({ clock, amount, pausedBy }) => ({
      clock,
      amount: ticked.reduce(
        (left, tick) => tick.clock === clock && (pausedBy || !tick.pausedBy) ? left - tick.amount : left,
        amount,
      ),
    })).filter(({ amount }) => amount > 0);
    if (waits.length + ticks.length > 0) removals.set(first, { waits, ticks, isDeclared });
  }
  return removals;
}
