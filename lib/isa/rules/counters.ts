/**
 * The tracks and cases that the tables of all families build on a wait counter.
 *
 * @module
 */

import type { Case, Clock, Rule, Subject, Track } from "./types.ts";

/** A clock with the wait that mends its rules. */
export interface Counter extends Clock {
  mend(missing: number): string;
}

export interface CountedTrack extends Track {
  readonly clock: Counter;
}

/** A case that the track's own wait mends. */
export function waitingFor(after: CountedTrack, rest: Omit<Case, "after" | "mend">): Case {
  return { after, mend: after.clock.mend, ...rest };
}

/** By LLVM's calling convention, it is the callee that waits for its caller's loads. */
export function results(name: string, clock: Counter, marks: Track["marks"]): CountedTrack {
  return { name, clock, kind: "registers", marks, startsPending: ["call"] };
}

export function accesses(name: string, clock: Counter, marks: (it: Subject) => boolean): CountedTrack {
  return { name, clock, kind: "wave", marks };
}

export function resultAtReturn(tracks: readonly CountedTrack[]): Rule {
  return {
    name: "result-at-return",
    summary: "returns while a load is writing a register, for which a compiled caller does not wait",
    source: "LLVM's calling convention",
    certainty: "disputed",
    isRoutine: true,
    cases: tracks.map((track) => waitingFor(track, { at: ["return"] })),
  };
}
