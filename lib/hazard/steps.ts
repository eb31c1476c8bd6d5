/**
 * A table of hazards, cut down to the rules that can matter in one program, with its tracks and clocks numbered.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { ALL_PLACES, type Check, type Mark, type Timing, type Timings } from "../isa/rules/timing.ts";
import type { Case, Clock, Rule, Track } from "../isa/rules/types.ts";
import { usesOf } from "../isa/rules/uses.ts";
import { cached, entryOf } from "../support/cached.ts";
import { InternalError } from "../support/errors.ts";

/** In place of a track's number. */
export const NO_TRACK = -1;
const MOST_REGISTER_TRACKS = 32;
const OPERAND_BITS = 32;

export interface LiveTrack {
  readonly track: Track;
  /** Tracks of registers come first, so that a word can hold a set of them. */
  readonly number: number;
  readonly clock: number;
  /** Its bit in such a set; 0 for a track of the wave. */
  readonly bit: number;
  readonly companions: readonly number[];
  /** The tracks whose companion it is. */
  readonly principals: readonly number[];
  readonly onlyIf: number;
  /** Whether a new mark stands for older instructions too, and so keeps what was noted of theirs. */
  readonly isCumulative: boolean;
  /** Whether marking a register takes no more than writing its cell. */
  readonly isPlain: boolean;
}

export interface LiveCheck extends Check {
  /** Undefined if the instruction is wrong by itself. */
  readonly track: LiveTrack | undefined;
  readonly also: readonly LiveTrack[];
  /** Undefined if the case has none, and `NO_TRACK` if nothing marks it. */
  readonly certainIf: number | undefined;
}

export interface LiveMark extends Omit<Mark, "track"> {
  readonly track: LiveTrack;
}

/** A `Timing` without what cannot matter. */
export interface Step {
  readonly isEmpty: boolean;
  /** Pairs of a clock and a count. */
  readonly waits: readonly number[];
  readonly mayDrain: readonly number[];
  readonly interlocks: readonly {
    readonly track: LiveTrack;
    readonly operands: number;
    readonly frees: number | undefined;
  }[];
  readonly checks: readonly LiveCheck[];
  /** By operand bit, the set of tracks that its registers are checked against; and all of those. */
  readonly checkedByOperand: Int32Array;
  readonly checked: number;
  /** The checks that name no operand. */
  readonly wideChecks: readonly LiveCheck[];
  /** Triples of a clock, an amount, and the track that pauses it or `NO_TRACK`. */
  readonly ticks: readonly number[];
  readonly marks: readonly LiveMark[];
}

/** What a table makes of a program's instructions. */
export interface Timed {
  /** By instruction, the id of its timing. */
  readonly ids: Uint32Array;
  /** The timings that occur. */
  readonly present: readonly Timing[];
}

export const timed: (program: Program) => (timings: Timings) => Timed = cached((program: Program) =>
  cached((timings: Timings): Timed => {
    const { table, encodings, at, space: { words }, length } = program;
    const [idOf, uses] = [timings.idsFor(table), usesOf(table)];
    const ids = new Uint32Array(length);
    const isPresent: boolean[] = [];
    for (let index = 0; index < length; index++) {
      isPresent[ids[index] = idOf(encodings[index], words, at[index])] = true;
      uses.learn(encodings[index], words, at[index]);
    }
    program.attachments.push(ids);
    return { ids, present: timings.all.filter(({ id }) => isPresent[id]) };
  })
);

/** The cases that some pair of these timings can break. */
export function possibleCases(rules: readonly Rule[], present: readonly Timing[], hasCalls: boolean): Set<Case> {
  const marked = new Set(present.flatMap(({ marks }) => marks.map(({ track }) => track)));
  const checked = new Set(present.flatMap(({ checks }) => checks.map((check) => check.case)));
  const mayBePending = (track: Track | undefined): boolean =>
    track === undefined || marked.has(track) ||
    (track.startsPending ?? []).some((from) => hasCalls || from === "launch");
  return new Set(
    rules.flatMap(({ cases }) => cases).filter((each) =>
      (checked.has(each) || (hasCalls && each.at !== undefined)) && [each.after, ...each.also ?? []].every(mayBePending)
    ),
  );
}

export class Steps {
  readonly tracks: readonly LiveTrack[];
  readonly clocks: readonly Clock[];
  /** By clock, the set of its tracks of registers. */
  readonly tracksOfClock: Int32Array;
  readonly exitChecks: Readonly<Record<"call" | "return", Step>>;
  readonly #byTrack: ReadonlyMap<Track, LiveTrack>;
  readonly #cases: ReadonlySet<Case>;
  readonly #steps = new Map<Timing, Step>();

  constructor(readonly timings: Timings, cases: ReadonlySet<Case>, present: readonly Timing[]) {
    this.#cases = cases;
    const ticking = new Set(present.flatMap(({ ticks }) => ticks.map(({ clock }) => clock)));
    const needed = new Set<Track>();
    const need = (track: Track | undefined): void => {
      if (track === undefined || needed.has(track)) return;
      needed.add(track);
      // A companion on a clock that never ticks is never retired.
      [track.onlyIf, track.clock.pause?.track(), ...track.companions?.filter(({ clock }) => ticking.has(clock)) ?? []]
        .forEach(need);
    };
    for (const { after, also = [], certainIf } of cases) [after, ...also, certainIf].forEach(need);
    const ordered = timings.tracks.filter((track) => needed.has(track))
      .sort((a, b) => Number(b.kind === "registers") - Number(a.kind === "registers"));
    if (ordered[MOST_REGISTER_TRACKS]?.kind === "registers") throw new InternalError("Too many tracks of registers");

    const ofMemory = new Set(
      timings.table.rules.flatMap(({ certainty, cases }) =>
        certainty === "addresses" ? cases.map(({ after }) => after) : []
      ),
    );
    const numbers = (tracks: readonly Track[]): number[] =>
      tracks.map((track) => ordered.indexOf(track)).filter((n) => n >= 0);
    this.clocks = [...new Set(ordered.map(({ clock }) => clock))];
    this.tracks = ordered.map((track, number) => {
      const principals = numbers(ordered.filter(({ companions }) => companions?.includes(track)));
      return {
        track,
        number,
        clock: this.clocks.indexOf(track.clock),
        bit: track.kind === "registers" ? 1 << number : 0,
        companions: numbers(track.companions ?? []),
        principals,
        onlyIf: track.onlyIf === undefined ? NO_TRACK : ordered.indexOf(track.onlyIf),
        isCumulative: track.kind === "count" || (track.kind === "wave" && ofMemory.has(track)),
        isPlain: principals.length === 0 && !(track.tag ?? track.onlyIf ?? track.within ?? track.coversPairs),
      };
    });
    this.#byTrack = new Map(this.tracks.map((live) => [live.track, live]));
    this.tracksOfClock = new Int32Array(this.clocks.length);
    for (const { clock, bit } of this.tracks) this.tracksOfClock[clock] |= bit;
    const exitStep = (exit: "call" | "return"): Step =>
      this.#lower({ ...timings.all[0], checks: timings.exitChecks[exit] });
    this.exitChecks = { call: exitStep("call"), return: exitStep("return") };
  }

  of(timing: Timing): Step {
    return entryOf(this.#steps, timing, () => this.#lower(timing));
  }

  #lower(timing: Timing): Step {
    const live = (track: Track | undefined): LiveTrack | undefined => track && this.#byTrack.get(track);
    const clockOf = (clock: Clock): number => this.clocks.indexOf(clock);
    const checks = timing.checks.filter((check) => this.#cases.has(check.case)).map((check): LiveCheck => ({
      ...check,
      track: live(check.case.after),
      also: (check.case.also ?? []).map((track) => live(track)!),
      certainIf: check.case.certainIf && live(check.case.certainIf)!.number,
    }));
    const interlocks = timing.interlocks.flatMap(({ interlock: { after, frees }, operands }) => {
      const track = live(after);
      return track === undefined || (frees && clockOf(frees) < 0)
        ? []
        : { track, operands, frees: frees && clockOf(frees) };
    });
    const checkedByOperand = new Int32Array(OPERAND_BITS);
    for (const { track, operands } of checks) {
      for (let rest = operands === ALL_PLACES ? 0 : operands; rest !== 0; rest &= rest - 1) {
        checkedByOperand[31 - Math.clz32(rest & -rest)] |= track!.bit;
      }
    }
    const parts = {
      waits: timing.waits.flatMap(({ clock, count }) => clockOf(clock) < 0 ? [] : [clockOf(clock), count]),
      mayDrain: timing.mayDrain.map(clockOf).filter((clock) => clock >= 0),
      interlocks,
      checks,
      ticks: timing.ticks.flatMap(({ clock, amount, pausedBy }) =>
        clockOf(clock) < 0 ? [] : [clockOf(clock), amount, live(pausedBy)?.number ?? NO_TRACK]
      ),
      marks: timing.marks.flatMap((mark) => live(mark.track) ? { ...mark, track: live(mark.track)! } : []),
    };
    return {
      ...parts,
      isEmpty: Object.values(parts).every(({ length }) => length === 0),
      checkedByOperand,
      checked: checkedByOperand.reduce((all, tracks) => all | tracks),
      wideChecks: checks.filter(({ operands }) => operands === ALL_PLACES),
    };
  }
}
