/**
 * What a table of hazards makes of a program's instructions, and so which of its cases can matter there.
 *
 * @module
 */

import { perProgram, type Program } from "../analysis/program.ts";
import type { PartSet, Timing, Timings } from "../isa/rules/timing.ts";
import type { Case, Rule, Track } from "../isa/rules/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { Steps } from "./steps.ts";

const MOST_KNOWN = 200;

export interface Timed {
  /** By instruction, the id of its timing. */
  readonly ids: Uint32Array;
  /** The timings that occur, and their parts. */
  readonly present: readonly Timing[];
  readonly parts: PartSet;
}

export const timed: (program: Program) => (timings: Timings) => Timed = perProgram((program: Program) =>
  cached((timings: Timings): Timed => {
    const ids = timings.idsFor(program.table).ofAll(program.encodings, program.space.words, program.at);
    program.attachments.push(ids);
    const isPresent = presenceOf(ids, timings.all.length);
    const present = timings.all.filter(({ id }) => isPresent[id] === 1);
    return { ids, present, parts: timings.partsOf(present) };
  })
);

/** By id, 1 if it is among `ids`. */
function presenceOf(ids: Uint32Array, count: number): Uint8Array {
  const isPresent = new Uint8Array(count);
  for (let index = 0; index < ids.length; index++) isPresent[ids[index]] = 1;
  return isPresent;
}

/** By the parts that occur in a program. Null stands for no steps. */
const stepsByParts = cached((_: Timings) => cached((_: readonly Rule[]) => new Map<string, Steps | null>()));
/** By their cases and tracks, which are often the same for different parts. */
const stepsByCases = cached((_: Timings) => new Map<string, Steps>());

/** Undefined if none of the rules can be broken. Programs that need the same get the same. */
export function stepsFor(
  timings: Timings,
  rules: readonly Rule[],
  { parts }: Timed,
  hasCalls: boolean,
): Steps | undefined {
  const known = stepsByParts(timings)(rules);
  if (known.size > MOST_KNOWN) known.clear();
  return entryOf(known, `${hasCalls} ${parts.key}`, () => chooseSteps(timings, rules, parts, hasCalls)) ?? undefined;
}

function chooseSteps(timings: Timings, rules: readonly Rule[], occurs: PartSet, hasCalls: boolean): Steps | null {
  const mayBePending = (track: Track | undefined): boolean =>
    track === undefined || occurs.has(track) ||
    track.startsPending?.some((from) => hasCalls || from === "launch") === true;
  const cases = rules.flatMap(({ cases }) => cases).filter((each: Case) =>
    (occurs.has(each) || (hasCalls && each.at !== undefined)) && mayBePending(each.after) &&
    (each.also?.every(mayBePending) ?? true)
  );
  if (cases.length === 0) return null;
  const needed = new Set<Track>();
  const need = (track: Track | undefined): void => {
    if (track === undefined || needed.has(track)) return;
    needed.add(track);
    need(track.onlyIf);
    need(track.clock.pause?.track());
    // A companion on a clock that never ticks is never retired.
    for (const companion of track.companions ?? []) if (occurs.has(companion.clock)) need(companion);
  };
  for (const { after, also = [], certainIf } of cases) [after, ...also, certainIf].forEach(need);
  const tracks = timings.tracks.filter((track) => needed.has(track));
  const known = stepsByCases(timings);
  if (known.size > MOST_KNOWN) known.clear();
  return entryOf(known, timings.keyOf([...cases, ...tracks]), () => new Steps(timings, new Set(cases), tracks));
}
