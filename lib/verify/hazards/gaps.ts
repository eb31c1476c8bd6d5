/**
 * Shows that a gap is kept by looking back from the few instructions that need it. Following its track instead would
 * take a mark at most instructions of the program.
 *
 * @module
 */

import type { Timing } from "../../isa/rules/timing.ts";
import type { Case, Track } from "../../isa/rules/types.ts";
import { Fact } from "../program/encodings.ts";
import { Mark } from "../program/listing.ts";
import type { Survey } from "./survey.ts";

/** Each encoding takes a search of the program. */
const MOST_ENCODINGS = 8;
/** How many instructions are looked at before each. */
const MOST_STEPS = 16;

/** True only if no instruction can meet a mark of the case, whoever made it. `timings` are all that the program has. */
export function isGapKept(survey: Survey, each: Case, timings: readonly Timing[]): boolean {
  const track = each.after!;
  if (each.at !== undefined || track.kind !== "wave" || typeof track.length !== "number" || track.length <= 0) {
    return false;
  }
  const { copied, added, listing: { encodingAt } } = survey.graph;
  const checking = new Set(timings.filter(({ checks }) => checks.some((check) => check.case === each)));
  const samples = copied.concat(added).filter((at) => checking.has(survey.timingAt(at)));
  const encodings = new Set(samples.map((at) => encodingAt[at]));
  if (encodings.size > MOST_ENCODINGS) return false;
  for (const encoding of encodings) {
    for (let at = encodingAt.indexOf(encoding); at >= 0; at = encodingAt.indexOf(encoding, at + 1)) {
      if (checking.has(survey.timingAt(at)) && !isIdleBefore(survey, track, track.length, at)) return false;
    }
  }
  return true;
}

/** Whether the only way to `at` has ticked for the length of a mark since it made one. */
function isIdleBefore(survey: Survey, track: Track, length: number, at: number): boolean {
  const { listing } = survey.graph;
  for (let steps = 0, left = length; left > 0; steps++) {
    if (steps === MOST_STEPS || listing.marks[at] & Mark.Join || (at = listing.previous(at)) === 0) return false;
    const { marks, ticks } = survey.timingAt(at);
    // A callee runs between a call and the next instruction.
    if (listing.facts(at) & Fact.Transfers || marks.some((mark) => mark.track === track)) return false;
    for (const { clock, amount, pausedBy } of ticks) if (clock === track.clock && !pausedBy) left -= amount;
  }
  return true;
}
