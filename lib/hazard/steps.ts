/**
 * A table of hazards, cut down to some of its cases, in the form in which the scoreboard runs it.
 *
 * The records here are read for every instruction. So each kind has one shape, unlike a table's, and the short lists of
 * a step are chains through `next`, which need no check of bounds. A number that a constructor sets starts as 0, or V8
 * would first store `undefined` there, and not keep the field as an integer.
 *
 * @module
 */

import { ALL_PLACES, type Check, type Timing, type Timings } from "../isa/rules/timing.ts";
import { type Case, type Clock, type Track, WHILE_BUSY } from "../isa/rules/types.ts";
import { InternalError } from "../support/errors.ts";
import { LiveClock } from "./clock.ts";
import { PLACES, TAG_SHIFT } from "./marks.ts";
import { lowestOf } from "./operands.ts";

const MOST_REGISTER_TRACKS = 32;

export class LiveTrack {
  /** Its bit in a set of tracks; 0 for a track of the wave. */
  readonly bit: number = 0;
  /** The cell of its first place. */
  readonly firstCell: number = 0;
  readonly isCount: boolean;
  readonly coversPairs: boolean;
  readonly within: Track["within"];
  readonly companions: LiveTrack[] = [];
  /** The tracks whose companion it is. */
  readonly principals: LiveTrack[] = [];
  /** Its principals, as a set of tracks of registers. */
  principalBits: number = 0;
  /** Likewise its companions, its principals and their companions: all that decide whether its marks count. */
  relatives: number = 0;
  onlyIf: LiveTrack | undefined;
  /** Whether it marks just the registers that an operand names. */
  readonly isPlain: boolean;

  constructor(
    readonly track: Track,
    /** Tracks of registers come first, so that a word can hold a set of them. */
    number: number,
    readonly clock: LiveClock,
    /** Whether a new mark stands for older instructions too, and so keeps what was noted of theirs. */
    readonly isCumulative: boolean,
  ) {
    this.bit = track.kind === "registers" ? 1 << number : 0;
    this.firstCell = number * PLACES;
    this.isCount = track.kind === "count";
    this.coversPairs = track.coversPairs ?? false;
    this.within = track.within;
    this.isPlain = !(track.onlyIf ?? track.within ?? track.coversPairs);
  }
}

export interface LiveCheck extends Check {
  /** Undefined if the instruction is wrong by itself. */
  readonly track: LiveTrack | undefined;
  readonly also: readonly LiveTrack[];
  readonly certainIf: LiveTrack | undefined;
  /** Whether no other track of registers has a say, so that one place of a run answers for all. */
  readonly isUniform: boolean;
  readonly next: LiveCheck | undefined;
}

/** Stands for a step's checks of one track: it meets every mark that one of them does. */
export interface Probe {
  readonly track: LiveTrack;
  operands: number;
  slack: number;
  except: number;
  readonly next: Probe | undefined;
}

export interface LiveMark {
  readonly track: LiveTrack;
  readonly operands: number;
  readonly length: number;
  /** In its place in a note. */
  readonly tag: number;
  /** Whether it is on the wave, and no more than the longer of two marks stays. */
  readonly isPlainWave: boolean;
  readonly next: LiveMark | undefined;
}

export interface Tick {
  readonly clock: LiveClock;
  readonly amount: number;
  readonly pausedBy: LiveTrack | undefined;
  readonly next: Tick | undefined;
}

export interface Wait {
  readonly clock: LiveClock;
  readonly count: number;
  readonly next: Wait | undefined;
}

/** A clock that the instruction may drain. */
export interface Drain {
  readonly clock: LiveClock;
  readonly next: Drain | undefined;
}

export interface LiveInterlock {
  readonly track: LiveTrack;
  readonly operands: number;
  /** The clock, and whether all its marks are freed. */
  readonly frees: LiveClock;
  readonly freesAll: boolean;
  readonly next: LiveInterlock | undefined;
}

/** A `Timing` without what cannot matter. */
export class Step {
  waits: Wait | undefined;
  drains: Drain | undefined;
  interlocks: LiveInterlock | undefined;
  checks: LiveCheck | undefined;
  /** For the checks that name operands, and for the others. */
  probes: Probe | undefined;
  wideProbes: Probe | undefined;
  ticks: Tick | undefined;
  marks: LiveMark | undefined;
  /** The operands that are checked, and the tracks that they are checked against: by operand, and all. */
  checkedOperands: number = 0;
  readonly checkedByOperand: Int32Array = new Int32Array(32);
  checked: number = 0;
  /** Whether the instruction is wrong by itself. */
  isFaulty: boolean = false;
  /** Whether it has waits, drains or interlocks. */
  begins: boolean = false;
  namesOperands: boolean = false;
  /** Whether it does nothing while no mark is pending. */
  isPassive: boolean = true;
}

export class Steps {
  readonly tracks: readonly LiveTrack[];
  /** Those of them that are not of registers, and those that count. */
  readonly waveTracks: readonly LiveTrack[];
  readonly counts: readonly LiveTrack[];
  readonly clocks: readonly LiveClock[];
  readonly drainedByJumps: readonly LiveClock[];
  readonly exitChecks: Readonly<Record<"call" | "return", Step>>;
  /** By the id of a timing that `of` has been asked about. */
  readonly byId: (Step | undefined)[] = [undefined];
  readonly #liveTracks: ReadonlyMap<Track | undefined, LiveTrack>;
  readonly #liveClocks: ReadonlyMap<Clock, LiveClock>;
  readonly #cases: ReadonlySet<Case>;

  constructor(timings: Timings, cases: ReadonlySet<Case>, tracks: readonly Track[]) {
    this.#cases = cases;
    const ordered = tracks.toSorted((a, b) => Number(b.kind === "registers") - Number(a.kind === "registers"));
    if (ordered[MOST_REGISTER_TRACKS]?.kind === "registers") throw new InternalError("Too many tracks of registers");
    const ofMemory = timings.table.rules.filter(({ certainty }) => certainty === "addresses")
      .flatMap(({ cases }) => cases.map(({ after }) => after));
    this.#liveClocks = new Map(ordered.map(({ clock }) => [clock, new LiveClock(clock)]));
    this.#liveTracks = new Map(ordered.map((track, number) => {
      const isCumulative = track.kind === "count" || (track.kind === "wave" && ofMemory.includes(track));
      return [track, new LiveTrack(track, number, this.#liveClocks.get(track.clock)!, isCumulative)];
    }));
    this.clocks = [...this.#liveClocks.values()];
    this.drainedByJumps = this.clocks.filter(({ clock }) => clock.isDrainedByJump);
    this.tracks = [...this.#liveTracks.values()];
    this.waveTracks = this.tracks.filter(({ bit }) => bit === 0);
    this.counts = this.tracks.filter(({ isCount }) => isCount);
    for (const live of this.tracks) {
      live.clock.tracks |= live.bit;
      live.onlyIf = this.#liveTracks.get(live.track.onlyIf);
      for (const companion of (live.track.companions ?? []).flatMap((track) => this.#liveTracks.get(track) ?? [])) {
        live.companions.push(companion);
        live.relatives |= companion.bit;
        companion.principals.push(live);
        companion.principalBits |= live.bit;
      }
      for (const companion of live.companions) companion.relatives |= live.bit | live.relatives;
    }
    const exitStep = (exit: "call" | "return"): Step =>
      this.#lower({ ...timings.all[0], checks: timings.exitChecks[exit] });
    this.exitChecks = { call: exitStep("call"), return: exitStep("return") };
  }

  /** Undefined if none of the cases depends on it. */
  clockFor(clock: Clock): LiveClock | undefined {
    return this.#liveClocks.get(clock);
  }

  of(timing: Timing): Step {
    while (this.byId.length <= timing.id) this.byId.push(undefined);
    return this.byId[timing.id] ??= this.#lower(timing);
  }

  /** A chain is built from its end, so the lists whose order matters are read backwards. */
  #lower(timing: Timing): Step {
    const step = new Step();
    for (const wait of timing.waits) {
      const clock = this.clockFor(wait.clock);
      if (clock !== undefined) step.waits = { clock, count: wait.count, next: step.waits };
    }
    for (const drained of timing.mayDrain) {
      const clock = this.clockFor(drained);
      if (clock !== undefined) step.drains = { clock, next: step.drains };
    }
    for (const { interlock, operands } of timing.interlocks.toReversed()) {
      const track = this.#liveTracks.get(interlock.after);
      const frees = this.clockFor(interlock.frees ?? interlock.after.clock);
      if (track === undefined || frees === undefined) continue;
      step.interlocks = { track, operands, frees, freesAll: interlock.frees !== undefined, next: step.interlocks };
    }
    for (const check of timing.checks.toReversed()) if (this.#cases.has(check.case)) this.#addCheck(step, check);
    for (const tick of timing.ticks.toReversed()) {
      const [clock, pausedBy] = [this.clockFor(tick.clock), this.#liveTracks.get(tick.pausedBy)];
      if (clock !== undefined) step.ticks = { clock, amount: tick.amount, pausedBy, next: step.ticks };
    }
    for (const { track: marked, operands, length, tag } of timing.marks.toReversed()) {
      const track = this.#liveTracks.get(marked);
      if (track === undefined) continue;
      const isPlainWave = track.bit === 0 && track.isPlain && !track.isCumulative && length !== WHILE_BUSY &&
        marked.tag === undefined && track.principals.length === 0;
      step.marks = { track, operands, length, tag: tag << TAG_SHIFT, isPlainWave, next: step.marks };
      step.namesOperands ||= track.bit !== 0;
    }
    step.begins = (step.waits ?? step.drains ?? step.interlocks) !== undefined;
    step.namesOperands ||= (step.probes ?? step.interlocks) !== undefined;
    step.isPassive = step.marks === undefined && !step.isFaulty;
    return step;
  }

  #addCheck(step: Step, { rule, case: each, operands, slack, except }: Check): void {
    const track = this.#liveTracks.get(each.after);
    const also = Array.from(each.also ?? [], (other) => this.#liveTracks.get(other)!);
    const certainIf = this.#liveTracks.get(each.certainIf);
    const isUniform = track?.relatives === 0 && also.every(({ bit }) => bit === 0);
    step.checks = { rule, case: each, operands, slack, except, track, also, certainIf, isUniform, next: step.checks };
    if (track === undefined) step.isFaulty = true;
    else if (operands === ALL_PLACES) step.wideProbes = withProbe(step.wideProbes, track, step.checks);
    else {
      step.probes = withProbe(step.probes, track, step.checks);
      step.checked |= track.bit;
      step.checkedOperands |= operands;
      for (let rest = operands; rest !== 0; rest &= rest - 1) step.checkedByOperand[lowestOf(rest)] |= track.bit;
    }
  }
}

function withProbe(probes: Probe | undefined, track: LiveTrack, { operands, slack, except }: Check): Probe {
  let probe = probes;
  while (probe !== undefined && probe.track !== track) probe = probe.next;
  if (probe === undefined) return { track, operands, slack, except, next: probes };
  probe.operands |= operands;
  probe.slack = Math.min(probe.slack, slack);
  if (probe.except !== except) probe.except = 0;
  return probes!;
}
