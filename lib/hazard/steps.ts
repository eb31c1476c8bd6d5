/**
 * A table of hazards, cut down to some of its cases, with its tracks and clocks numbered.
 *
 * @module
 */

import { ALL_PLACES, type Check, type Mark, type Timing, type Timings } from "../isa/rules/timing.ts";
import type { Case, Clock, Track } from "../isa/rules/types.ts";
import { InternalError } from "../support/errors.ts";

/** In place of a track's number. */
export const NO_TRACK = -1;
const MOST_REGISTER_TRACKS = 32;
const OPERAND_BITS = 32;

/** The scoreboard looks at these for each instruction, so each kind of record here has one shape, unlike a table's. */
export interface LiveTrack {
  readonly track: Track;
  /** Tracks of registers come first, so that a word can hold a set of them. */
  readonly number: number;
  readonly clock: number;
  /** Its bit in such a set; 0 for a track of the wave. */
  readonly bit: number;
  readonly isCount: boolean;
  readonly coversPairs: boolean;
  readonly within: Track["within"];
  readonly companions: LiveTrack[];
  /** The tracks whose companion it is. */
  readonly principals: LiveTrack[];
  /** Those of them that are tracks of registers, as a set. */
  principalBits: number;
  /** Whether a mark that is no shorter than any other simply takes their place. */
  isSimple: boolean;
  readonly onlyIf: number;
  /** Whether a new mark stands for older instructions too, and so keeps what was noted of theirs. */
  readonly isCumulative: boolean;
  /** Whether it marks just the registers that an operand names. */
  readonly isPlain: boolean;
}

export interface LiveCheck extends Check {
  /** Undefined if the instruction is wrong by itself. */
  readonly track: LiveTrack | undefined;
  readonly also: readonly LiveTrack[];
  readonly certainIf: LiveTrack | undefined;
}

export interface LiveMark extends Omit<Mark, "track"> {
  readonly track: LiveTrack;
}

export interface LiveInterlock {
  readonly track: LiveTrack;
  readonly operands: number;
  /** The clock, and whether all its marks are freed. */
  readonly frees: number;
  readonly freesAll: boolean;
}

/** A `Timing` without what cannot matter. */
export interface Step {
  readonly isEmpty: boolean;
  /** Whether it has any of the next three. */
  readonly begins: boolean;
  /** Pairs of a clock and a count. */
  readonly waits: readonly number[];
  readonly mayDrain: readonly number[];
  readonly interlocks: readonly LiveInterlock[];
  readonly checks: readonly LiveCheck[];
  /** By operand bit, the set of tracks that its registers are checked against; and all of those. */
  readonly checkedByOperand: readonly number[];
  readonly checked: number;
  /** The checks that name no operand. */
  readonly wideChecks: readonly LiveCheck[];
  /** Triples of a clock, an amount, and the track that pauses it or `NO_TRACK`. */
  readonly ticks: readonly number[];
  readonly marks: readonly LiveMark[];
}

function setOf(tracks: readonly LiveTrack[]): number {
  return tracks.reduce((set, { bit }) => set | bit, 0);
}

export class Steps {
  readonly tracks: readonly LiveTrack[];
  readonly clocks: readonly Clock[];
  /** By clock, the set of its tracks of registers. */
  readonly tracksOfClock: Int32Array;
  /** By track, its clock, and the set of its companions; and the set of all companions. */
  readonly clockOfTrack: Int32Array;
  readonly companionsOfTrack: Int32Array;
  readonly companions: number;
  readonly exitChecks: Readonly<Record<"call" | "return", Step>>;
  /** By the id of a timing that `of` has been asked about. */
  readonly byId: (Step | undefined)[] = [];
  readonly #byTrack: ReadonlyMap<Track | undefined, LiveTrack>;
  readonly #cases: ReadonlySet<Case>;

  constructor(timings: Timings, cases: ReadonlySet<Case>, tracks: readonly Track[]) {
    this.#cases = cases;
    const ordered = tracks.toSorted((a, b) => Number(b.kind === "registers") - Number(a.kind === "registers"));
    if (ordered[MOST_REGISTER_TRACKS]?.kind === "registers") throw new InternalError("Too many tracks of registers");
    const ofMemory = timings.table.rules.filter(({ certainty }) => certainty === "addresses")
      .flatMap(({ cases }) => cases.map(({ after }) => after));
    this.clocks = [...new Set(ordered.map(({ clock }) => clock))];
    this.tracks = ordered.map((track, number): LiveTrack => ({
      track,
      number,
      clock: this.clocks.indexOf(track.clock),
      bit: track.kind === "registers" ? 1 << number : 0,
      isCount: track.kind === "count",
      coversPairs: track.coversPairs ?? false,
      within: track.within,
      companions: [],
      principals: [],
      principalBits: 0,
      isSimple: track.tag === undefined,
      onlyIf: track.onlyIf === undefined ? NO_TRACK : ordered.indexOf(track.onlyIf),
      isCumulative: track.kind === "count" || (track.kind === "wave" && ofMemory.includes(track)),
      isPlain: !(track.onlyIf ?? track.within ?? track.coversPairs),
    }));
    this.#byTrack = new Map(this.tracks.map((live) => [live.track, live]));
    this.clockOfTrack = Int32Array.from(this.tracks, ({ clock }) => clock);
    this.tracksOfClock = new Int32Array(this.clocks.length);
    for (const live of this.tracks) {
      this.tracksOfClock[live.clock] |= live.bit;
      live.companions.push(...(live.track.companions ?? []).flatMap((track) => this.#byTrack.get(track) ?? []));
      for (const companion of live.companions) {
        companion.principals.push(live);
        companion.principalBits |= live.bit;
        companion.isSimple = false;
      }
    }
    this.companionsOfTrack = Int32Array.from(this.tracks, ({ companions }) => setOf(companions));
    this.companions = setOf(this.tracks.filter(({ principals }) => principals.length > 0));
    const exitStep = (exit: "call" | "return"): Step =>
      this.#lower({ ...timings.all[0], checks: timings.exitChecks[exit] });
    this.exitChecks = { call: exitStep("call"), return: exitStep("return") };
  }

  of(timing: Timing): Step {
    while (this.byId.length <= timing.id) this.byId.push(undefined);
    return this.byId[timing.id] ??= this.#lower(timing);
  }

  #lower(timing: Timing): Step {
    const live = this.#byTrack;
    const clockOf = (clock: Clock): number => this.clocks.indexOf(clock);
    const [waits, mayDrain, ticks]: number[][] = [[], [], []];
    const interlocks: LiveInterlock[] = [];
    const checks: LiveCheck[] = [];
    const wideChecks: LiveCheck[] = [];
    const marks: LiveMark[] = [];
    const checkedByOperand = Array.from({ length: OPERAND_BITS }, () => 0);
    let checked = 0;
    for (const { clock, count } of timing.waits) if (clockOf(clock) >= 0) waits.push(clockOf(clock), count);
    for (const clock of timing.mayDrain) if (clockOf(clock) >= 0) mayDrain.push(clockOf(clock));
    for (const { interlock: { after, frees }, operands } of timing.interlocks) {
      const [track, clock] = [live.get(after), clockOf(frees ?? after.clock)];
      if (track !== undefined && clock >= 0) {
        interlocks.push({ track, operands, frees: clock, freesAll: frees !== undefined });
      }
    }
    for (const { rule, case: each, operands, slack, except } of timing.checks) {
      if (!this.#cases.has(each)) continue;
      const [track, also] = [live.get(each.after), (each.also ?? []).map((other) => live.get(other)!)];
      const check = { rule, case: each, operands, slack, except, track, also, certainIf: live.get(each.certainIf) };
      checks.push(check);
      if (operands === ALL_PLACES) wideChecks.push(check);
      else {
        checked |= track!.bit;
        for (let rest = operands; rest !== 0; rest &= rest - 1) {
          checkedByOperand[31 - Math.clz32(rest & -rest)] |= track!.bit;
        }
      }
    }
    for (const { clock, amount, pausedBy } of timing.ticks) {
      if (clockOf(clock) >= 0) ticks.push(clockOf(clock), amount, live.get(pausedBy)?.number ?? NO_TRACK);
    }
    for (const { track, operands, length, tag } of timing.marks) {
      if (live.has(track)) marks.push({ track: live.get(track)!, operands, length, tag });
    }
    const begins = waits.length + mayDrain.length + interlocks.length > 0;
    const isEmpty = !begins && checks.length + ticks.length + marks.length === 0;
    return {
      isEmpty,
      begins,
      waits,
      mayDrain,
      interlocks,
      checks,
      checkedByOperand,
      checked,
      wideChecks,
      ticks,
      marks,
    };
  }
}
