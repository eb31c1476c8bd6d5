/**
 * Turns shortfalls into edits, and lost waits into refusals.
 *
 * @module
 */

import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import type { Shortfall } from "../hazard/analysis.ts";
import { locateIndex } from "../hazard/locator.ts";
import { NO_PRODUCER } from "../hazard/marks.ts";
import { timed } from "../hazard/timed.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import { refuseAs } from "../passes/pass.ts";
import { hex } from "../support/text.ts";
import type { MustTouch } from "./adjacency.ts";
import type { Edit, Objection } from "./outcomes.ts";

/** A mend that would part two instructions which `mustTouch` goes before both, where that does as well. */
export function mendsFor(program: Program, shortfalls: readonly Shortfall[], mustTouch?: MustTouch): Edit[] {
  return shortfalls.flatMap((shortfall): Edit | [] => {
    const { index, mend, isAfter, isWanted, check: { case: { instead } } } = shortfall;
    const site = new Instruction(program, index);
    if (!isWanted) return [];
    if (mend === undefined) return instead === undefined ? [] : { kind: "edit", site, replace: instead };
    if (isAfter) return { kind: "edit", site, after: mend };
    return {
      kind: "edit",
      site: mustTouch === undefined ? site : earliestPlace(site, shortfall, mustTouch),
      before: mend,
    };
  });
}

function earliestPlace(site: Instruction, { check }: Shortfall, mustTouch: MustTouch): Instruction {
  const { program } = site;
  const { clock } = check.track!.track;
  // Each stepping's table has some clocks of its own.
  const timings = (["a0", "b0"] as const).map((stepping) => timingsFor(program.isa, stepping, program.object.xnack))
    .find(({ clocks }) => clocks.includes(clock))!;
  const { ids } = timed(program)(timings);
  let place = site;
  for (let before; (before = place.previous) !== undefined && mustTouch(before, place); place = before) {
    const { ticks, marks } = timings.all[ids[before.index]];
    if (ticks.some((tick) => tick.clock === clock) || marks.some(({ track }) => track.clock === clock)) return site;
  }
  return place;
}

export function lostWaitObjection(program: Program, site: number, { producer, index, check }: Shortfall): Objection {
  const quoted = (at: number): string => {
    const { instruction, address } = locateIndex(program, at);
    return `${instruction} at ${hex(address)}`;
  };
  const cause = producer === NO_PRODUCER ? "what a caller has started" : quoted(producer);
  return refuseAs(
    new Instruction(program, site),
    "lost-wait",
    `the pass takes out or weakens this wait, which ${quoted(index)} needs after ${cause} (${check.rule.name})`,
    "Keep the wait. If the code is right without it, list waits under the pass's changes.",
  );
}
