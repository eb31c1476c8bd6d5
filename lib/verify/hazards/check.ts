/**
 * Holds a rewrite to its processor's table of hazards. Added code may have no part in a shortfall, and the source's code
 * may fall short only where it did before, and by no more. A shortfall that is an erratum may not remain at all.
 *
 * A rule that depends on addresses says nothing of added code. It is broken only by a mark that has lost a wait or a tick.
 *
 * Under a pass's `order`, a replacement that is not counted where its source was, or a new branch, is exempt from that.
 * Under `races`, so is one that lacks a wait. Under `waits`, the source instruction's waits and counts are taken as
 * done.
 *
 * The walk takes the worst case. A call may enter any function and return to any caller, a caller may have a load on
 * its way to any register, and an operand whose bank is unknown is in all four.
 *
 * @module
 */

import { timingsFor } from "../../isa/rules/tables.ts";
import type { Check, Timings } from "../../isa/rules/timing.ts";
import type { Case } from "../../isa/rules/types.ts";
import { cached, entryOf } from "../../support/cached.ts";
import { hex } from "../../support/text.ts";
import type { PassRules } from "../passes.ts";
import type { Graph } from "../program/graph.ts";
import { type Listing, NOT_SOURCES } from "../program/listing.ts";
import type { ReportErratum } from "../violation.ts";
import { Cases } from "./cases.ts";
import { isAddedMaker, positionOf } from "./in_flight.ts";
import { Stretches } from "./stretches.ts";
import { Survey } from "./survey.ts";
import { findShortfalls, type View } from "./walk.ts";
import { type Shortfall, Wave } from "./wave.ts";

/** The objects of a run ask for few different sets of cases. */
const MOST_WAVES = 64;
const wavesOf = cached((_: Timings) => new Map<string, Wave>());

function waveFor(timings: Timings, cases: readonly Case[], excused: ReadonlySet<Case>): Wave {
  const waves = wavesOf(timings);
  if (waves.size > MOST_WAVES) waves.clear();
  const key = JSON.stringify([cases, cases.filter((each) => excused.has(each))].map((some) => timings.keyOf(some)));
  return entryOf(waves, key, () => new Wave(timings, new Set(cases), excused));
}

/** Without `reportErratum`, the processor has no errata. */
export function checkHazards(graph: Graph, passes: readonly PassRules[], reportErratum?: ReportErratum): void {
  const { listing } = graph;
  const timings = timingsFor(listing.isa, "a0", listing.code.object.xnack);
  const survey = new Survey(graph, timings, passes);
  const { wanted, excused, mayDeepen } = new Cases(survey, reportErratum !== undefined);
  if (wanted.length === 0) return;
  const stretches = new Stretches(graph);
  // Round calls, a count may take many walks to settle, which the other cases need not share.
  const walk = (cases: readonly Case[], view: View, excused: ReadonlySet<Case> = new Set()): Shortfall[] =>
    [...Map.groupBy(cases, ({ after }) => stretches.hasExits && after?.kind === "count").values()]
      .flatMap((group) => findShortfalls(survey, stretches, waveFor(timings, group, excused), view));
  const found = withoutEchoes(listing, walk(wanted, "new", excused)).sort((a, b) => a.at - b.at);

  // Each instruction is reported once for a rule or an erratum.
  const reported = new Set<string>();
  const reportOnce = (name: string, at: number, report: () => boolean): boolean =>
    reported.has(`${at} ${name}`) || (report() && reported.add(`${at} ${name}`).size > 0);
  const remaining = found.filter((shortfall) => {
    const { at, check: { rule: { erratum } } } = shortfall;
    return erratum === undefined || reportErratum === undefined ||
      !reportOnce(erratum, at, () => reportErratum(erratum, at, describe(listing, shortfall)));
  });

  const isSources = ({ at, maker, check }: Shortfall): boolean =>
    !(listing.marks[at] & NOT_SOURCES) && !isAddedMaker(maker) && check.rule.certainty !== "addresses";
  const inDoubt = new Set(
    [...new Set(remaining.filter(isSources).map(({ check }) => check.case))].filter((each) => mayDeepen.has(each)),
  );
  const depths = new Map<Check, Map<number, number>>();
  for (const { check, at, missing } of walk([...inDoubt], "source")) {
    entryOf(depths, check, () => new Map()).set(at, missing);
  }
  for (const shortfall of remaining) {
    const { at, check, missing, maker } = shortfall;
    if (listing.findings.isFull) return;
    const isNoDeeper = !inDoubt.has(check.case) || missing <= (depths.get(check)?.get(at) ?? 0);
    if (isSources(shortfall) && isNoDeeper) continue;
    reportOnce(check.rule.name, at, () => {
      const firstAddress = maker === 0 ? undefined : listing.code.address(positionOf(maker));
      const fault = { kind: "hazard", rule: check.rule.name, firstAddress } as const;
      listing.findings.inCode(fault, at, listing.pieces.originOf(at), describe(listing, shortfall));
      return true;
    });
  }
}

/**
 * The correction of a get-pc that moved touches only the registers that the get-pc has just written. Where the get-pc
 * falls short of the same mark, the two are one shortfall, and it is the get-pc's.
 */
function withoutEchoes(listing: Listing, shortfalls: Shortfall[]): Shortfall[] {
  const { corrections } = listing;
  if (!shortfalls.some(({ at }) => corrections.has(at))) return shortfalls;
  const byPosition = Map.groupBy(shortfalls, ({ at }) => at);
  return shortfalls.filter(({ at, check, maker }) => {
    let getPc = at;
    while (corrections.has(getPc)) getPc = listing.previous(getPc);
    return getPc === at || !byPosition.get(getPc)?.some((own) => own.check.case === check.case && own.maker === maker);
  });
}

function describe(listing: Listing, { at, check: { rule, case: broken }, missing, maker }: Shortfall): string {
  const quoted = (at: number): string => `${listing.name(at)} at ${hex(listing.code.address(at))}`;
  let text = `${quoted(at)} ${rule.summary} (${rule.name})`;
  if (maker !== 0) text += `, after ${quoted(positionOf(maker))}`;
  if (broken.instead !== undefined) return `${text}; it should be ${broken.instead}`;
  const lines = broken.mend?.(missing).trim().split("\n") ?? [];
  if (lines.length === 0) return text;
  const isRun = lines.length > 1 && lines.every((line) => line === lines[0]);
  return `${text}; it lacks ${isRun ? `${lines.length} of ${lines[0]}` : lines.join(", ")}`;
}
