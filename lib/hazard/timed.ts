/**
 * What a table of hazards makes of a program's instructions, and so which of its cases can matter there.
 *
 * @module
 */

import { perProgram, type Program } from "../analysis/program.ts";
import type { Timing, Timings } from "../isa/rules/timing.ts";
import type { Case, Rule, Track } from "../isa/rules/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { Steps } from "./steps.ts";

const MOST_KNOWN = 200;

export interface Timed {
  /** By instruction, the id of its timing. */
  readonly ids: Uint32Array;
  /** The timings that occur. */
  readonly present: readonly Timing[];
}

export const timed: (program: Program) => (timings: Timings) => Timed = perProgram((program: Program) =>
  cached((timings: Timings): Timed => {
    const { table, encodings, at, space: { words }, length } = program;
    const known = timings.idsFor(table);
    const ids = new Uint32Array(length);
    for (let index = 0; index < length; index++) ids[index] = known.of(encodings[index], words, at[index]);
    const isPresent = new Uint8Array(timings.all.length);
    for (let index = 0; index < length; index++) isPresent[ids[index]] = 1;
    program.attachments.push(ids);
    return { ids, present: timings.all.filter((_, id) => isPresent[id]) };
  })
);

const knownSteps = cached((_: Timings) => new Map<string, Steps>());

/** Undefined if none of the rules can be broken. Programs that need the same get the same. */
export function stepsFor(
  timings: Timings,
  rules: readonly Rule[],
  { present }: Timed,
  hasCalls: boolean,
): Steps | undefined {
  const occurs = timings.partsOf(present);
  const mayBePending = (track: Track | undefined): boolean =>
    track === undefined || occurs.has(track) ||
    track.startsPending?.some((from) => hasCalls || from === "launch") === true;
  const cases = rules.flatMap(({ cases }) => cases).filter((each: Case) =>
    (occurs.has(each) || (hasCalls && each.at !== undefined)) && mayBePending(each.after) &&
    (each.also?.every(mayBePending) ?? true)
  );
  if (cases.length === 0) return undefined;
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
  const known = knownSteps(timings);
  if (known.size > MOST_KNOWN) known.clear();
  return entryOf(known, timings.keyOf([...cases, ...tracks]), () => new Steps(timings, new Set(cases), tracks));
}
