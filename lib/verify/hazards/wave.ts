/**
 * All that a wave has in flight, for some cases of a table of hazards, and what each instruction does to that.
 *
 * Doubtful marks count as pending, so `mayDrain`, `certainIf` and the interlocks play no part.
 *
 * @module
 */

import { ALL_PLACES, type Check, type Timing, type Timings } from "../../isa/rules/timing.ts";
import { type Case, type Clock, type Track, WHILE_BUSY } from "../../isa/rules/types.ts";
import { InFlight, isAddedMaker, isWorse, NO_ROW, NOTHING, type Snapshot, tagged } from "./in_flight.ts";
import { endOf, firstOf, OperandRanges, rangeOf, WHOLE } from "./ranges.ts";

/** By list. */
export type State = Snapshot[];

/** An instruction meets a mark that has `missing` more ticks to go than the check allows. */
export interface Shortfall {
  readonly at: number;
  readonly check: Check;
  readonly missing: number;
  readonly maker: number;
}

/** The length on a companion that the instruction does not mark. */
const FOR_EVER = 1 << 28;
/** In place of a clock's index: one that never ticks. */
const STILL = 0;
/** A bit that is always busy. The lists for which no other is left share it. */
const ALWAYS = 1 << 29;

interface Retirement {
  readonly list: InFlight;
  /** Which of the list's clocks, and the most ticks that a retired mark has to go; on a count, what is left. */
  readonly column: number;
  readonly most: number;
  readonly isCount: boolean;
}

interface Demand {
  readonly check: Check;
  readonly isExcused: boolean;
  /** The other tracks that must be pending: for the wave, and for the same register. */
  readonly waves: readonly InFlight[];
  readonly registers: readonly InFlight[] | undefined;
}

/** The checks of one instruction on one track, and all their operands. */
interface Probe {
  readonly list: InFlight;
  readonly operands: number;
  readonly demands: readonly Demand[];
  readonly isExcused: boolean;
}

interface Tick {
  readonly clock: number;
  readonly amount: number;
  readonly pause: InFlight | undefined;
}

interface Marking {
  readonly list: InFlight;
  readonly operands: number;
  readonly length: number;
  readonly companions: readonly number[];
  readonly tag: number;
  readonly onlyIf: InFlight | undefined;
  /** Whether it takes no more than a row for each operand. */
  readonly isPlain: boolean;
}

/** A `Timing` in terms of the lists. */
export interface Effect {
  /** As `InFlight.bit`s, the lists that it can change or meet if they have marks; `ALWAYS` if it needs none. */
  readonly concerns: number;
  /** Those that it probes, and those on which it has no excuse even if both instructions are the source's. */
  readonly probed: number;
  readonly probedWithoutExcuse: number;
  readonly retirements: readonly Retirement[];
  readonly probes: readonly Probe[];
  /** The checks that the instruction fails by itself. */
  readonly faults: readonly Check[];
  readonly ticks: readonly Tick[];
  readonly markings: readonly Marking[];
}

/** The tracks whose marks decide whether a case is broken, without their companions. */
export function tracksOf({ after, also = [] }: Case, { tracks }: Timings): Set<Track> {
  const found = new Set(after === undefined ? also : [after, ...also]);
  for (const { onlyIf, clock } of found) {
    if (onlyIf !== undefined) found.add(onlyIf);
    if (clock.pause === undefined) continue;
    found.add(clock.pause.track());
    // A pause may last as long as any mark of the clock.
    for (const other of tracks) if (other.clock === clock) found.add(other);
  }
  return found;
}

export function clocksOf({ clock, companions = [] }: Track): Clock[] {
  return [clock, ...companions.map((companion) => companion.clock)];
}

export class Wave {
  /** Those of the instruction in hand. */
  readonly operands: OperandRanges = new OperandRanges();
  /** Where `meet` puts what it finds. */
  shortfalls: Shortfall[] = [];
  readonly exits: Readonly<Record<"call" | "return", Effect>>;
  readonly #lists: readonly InFlight[];
  readonly #listOf: ReadonlyMap<Track | undefined, InFlight>;
  /** Bits that are clear only for a list with no pending mark, and for one with none of added code. */
  #busy = ALWAYS;
  #busyWithAdded = ALWAYS;
  readonly #clocks: readonly (Clock | undefined)[];
  readonly #times: Int32Array;
  readonly #jump: readonly Retirement[];
  /** By the id of a timing. */
  readonly #effects: (Effect | undefined)[] = [undefined];

  /** Where two of the source's instructions break an `excused` case, that is not listed. */
  constructor(readonly timings: Timings, readonly cases: ReadonlySet<Case>, readonly excused: ReadonlySet<Case>) {
    const needed = new Set([...cases].flatMap((each) => [...tracksOf(each, timings)]));
    const clocks = this.#clocks = [undefined, ...new Set([...needed].flatMap(clocksOf))];
    this.#times = new Int32Array(clocks.length);
    this.#lists = [...needed].map((track, index) =>
      new InFlight(
        track,
        Math.min(2 ** index, ALWAYS) | 0,
        this.#times,
        clocksOf(track).map((clock, n) => n === 0 && track.kind === "count" ? STILL : clocks.indexOf(clock)),
      )
    );
    this.#listOf = new Map(this.#lists.map((list) => [list.track, list]));
    const [nothing] = timings.all;
    this.exits = {
      call: this.translate({ ...nothing, checks: timings.exitChecks.call }),
      return: this.translate({ ...nothing, checks: timings.exitChecks.return }),
    };
    const drained = timings.clocks.filter(({ isDrainedByJump }) => isDrainedByJump);
    this.#jump = this.translate({ ...nothing, waits: drained.map((clock) => ({ clock, count: 0 })) }).retirements;
  }

  effectOf(id: number): Effect {
    return (id < this.#effects.length ? this.#effects[id] : undefined) ?? this.#learn(id);
  }

  #learn(id: number): Effect {
    while (id >= this.#effects.length) this.#effects.push(undefined);
    return this.#effects[id] = this.translate(this.timings.all[id]);
  }

  /** False if the effect can be left out. Times only count from a mark, so a clock with none need not tick. */
  isChangedBy({ concerns }: Effect): boolean {
    return (concerns & this.#busy) !== 0;
  }

  /** The marks that no instruction of the object made. */
  startingState(kind: "launch" | "call" | "return"): State {
    for (const list of this.#lists) list.clear();
    this.#times.fill(0);
    for (const list of this.#lists) {
      const { startsPending, length, clock, within, companions = [] } = list.track;
      if (!startsPending?.includes(kind)) continue;
      for (const range of within?.map(([first, last]) => rangeOf(first, last + 1)) ?? [WHOLE]) {
        list.add(range, 0, typeof length === "number" ? length : clock.capacity ?? 1, companions.map(() => FOR_EVER));
      }
    }
    return this.save();
  }

  save(): State {
    return this.#lists.map((list) => list.save());
  }

  load(state: Readonly<State> | undefined): void {
    this.#busy = this.#busyWithAdded = ALWAYS;
    for (let n = 0; n < this.#lists.length; n++) {
      const list = this.#lists[n];
      list.load(state === undefined ? NOTHING : state[n]);
      if (list.longest > 0) this.#busy |= list.bit;
      if (list.hasAddedMarks) this.#busyWithAdded |= list.bit;
    }
  }

  /** Adds the marks of `other` to `state`, and says whether that changed it. */
  join(state: State, other: Readonly<State>): boolean {
    let hasGrown = false;
    for (let n = 0; n < state.length; n++) {
      if (other[n] === NOTHING) continue;
      const joined = this.#lists[n].join(state[n], other[n]);
      hasGrown ||= joined !== state[n];
      state[n] = joined;
    }
    return hasGrown;
  }

  jump(): void {
    retire(this.#jump);
  }

  /** Notes that the marks of a clock have lost a wait for `count`, or with 0 any wait or tick. */
  expose(clock: Clock, count: number, sparesAccesses: boolean = false): void {
    for (const list of this.#lists) {
      if (list.track.clock !== clock || (sparesAccesses && list.track.kind === "wave")) continue;
      // A mark of the wave also stands for the older instructions, which the wait would have retired.
      list.expose(list.track.kind === "registers" && count > 0 ? clock.capacity! - count : FOR_EVER);
    }
  }

  /** Runs the instruction at `at`. Its `operands` must be selected. Only one that `isSources` is ever excused. */
  run(effect: Effect, at: number, maker: number, isSources: boolean): void {
    const { retirements, faults, ticks, markings } = effect;
    const times = this.#times;
    if (retirements.length > 0) retire(retirements);
    const met = isSources
      ? effect.probedWithoutExcuse & this.#busy | effect.probed & this.#busyWithAdded
      : effect.probed & this.#busy;
    if (met !== 0) this.#probe(effect.probes, met, at, isSources);
    for (let n = 0; n < faults.length; n++) this.shortfalls.push({ at, check: faults[n], missing: 1, maker: 0 });
    for (let n = 0; n < ticks.length; n++) {
      const { clock, amount, pause } = ticks[n];
      if (pause === undefined || pause.longest <= 0) times[clock] += amount;
    }
    for (let n = 0; n < markings.length; n++) this.#mark(markings[n], maker);
  }

  translate({ waits, checks, ticks, marks }: Timing): Effect {
    const live = checks.filter((check) => this.cases.has(check.case));
    const faults = live.filter((check) => check.case.after === undefined);
    const retirements: Retirement[] = [];
    const probes: Probe[] = [];
    const liveTicks: Tick[] = [];
    const markings: Marking[] = [];
    let probed = 0;
    let probedWithoutExcuse = 0;
    let concerns = 0;
    for (const { clock, count } of waits) {
      for (const list of this.#lists) {
        clocksOf(list.track).forEach((other, column) => {
          if (other !== clock) return;
          const isCount = column === 0 && list.track.kind === "count";
          const most = isCount ? count : clock.capacity === undefined ? FOR_EVER : clock.capacity - count;
          retirements.push({ list, column, most, isCount });
          concerns |= list.bit;
        });
      }
    }
    for (const list of this.#lists) {
      if (!live.some((check) => check.case.after === list.track)) continue;
      const probe = this.#probeOf(list, live.filter((check) => check.case.after === list.track));
      probes.push(probe);
      probed |= list.bit;
      if (!probe.isExcused) probedWithoutExcuse |= list.bit;
    }
    for (const { clock, amount, pausedBy } of ticks) {
      const index = this.#clocks.indexOf(clock);
      if (index < 0) continue;
      liveTicks.push({ clock: index, amount, pause: this.#listOf.get(pausedBy) });
      for (const list of this.#lists) if (list.clocks.includes(index)) concerns |= list.bit;
    }
    for (const { track, operands, length, tag } of marks) {
      const list = this.#listOf.get(track);
      if (list === undefined) continue;
      const { kind, within, coversPairs, onlyIf, companions = [] } = track;
      markings.push({
        list,
        operands: kind === "registers" ? operands : ALL_PLACES,
        length,
        companions: companions.map((other) => marks.find((mark) => mark.track === other)?.length ?? FOR_EVER),
        tag,
        onlyIf: this.#listOf.get(onlyIf),
        isPlain: kind !== "count" && length !== WHILE_BUSY && !(within ?? coversPairs ?? onlyIf),
      });
    }
    concerns |= probed | (faults.length + markings.length > 0 ? ALWAYS : 0);
    return { concerns, probed, probedWithoutExcuse, retirements, probes, faults, ticks: liveTicks, markings };
  }

  #probeOf(list: InFlight, checks: readonly Check[]): Probe {
    const demands = checks.map((check): Demand => {
      const also = (check.case.also ?? []).map((track) => this.#listOf.get(track)!);
      const registers = also.filter(({ track }) => track.kind === "registers");
      const waves = also.filter((other) => !registers.includes(other));
      const isExcused = this.excused.has(check.case);
      return { check, isExcused, waves, registers: registers.length > 0 ? registers : undefined };
    });
    const operands = checks.reduce((all, check) => all | check.operands, 0);
    const isExcused = demands.every((demand) => demand.isExcused);
    return { list, operands: list.track.kind === "registers" ? operands : ALL_PLACES, demands, isExcused };
  }

  /** Runs the probes of the lists that are `met`, and notes which of those have come to rest. */
  #probe(probes: readonly Probe[], met: number, at: number, isSources: boolean): void {
    for (let n = 0; n < probes.length; n++) {
      const probe = probes[n];
      const { list } = probe;
      if (!(met & list.bit)) continue;
      if (!list.hasAddedMarks) {
        this.#busyWithAdded &= ~list.bit | ALWAYS;
        if (list.longest <= 0) this.#busy &= ~list.bit | ALWAYS;
        if (isSources && probe.isExcused) continue;
      }
      if (list.longest > 0 && this.#mayMeet(probe)) this.#meet(probe, at, isSources);
    }
  }

  #mayMeet({ list, operands: wanted }: Probe): boolean {
    if (wanted === ALL_PLACES) return true;
    const { operands, ranges } = this.operands;
    const count = this.operands.read();
    for (let n = 0; n < count; n++) if (operands[n] & wanted && list.mayHold(ranges[n])) return true;
    return false;
  }

  #meet({ list, demands }: Probe, at: number, isSources: boolean): void {
    const { operands, ranges } = this.operands;
    const count = this.operands.read();
    for (const { check, isExcused, waves, registers } of demands) {
      if (list.longest <= check.slack || waves.some(isIdle)) continue;
      const isWhole = check.operands === ALL_PLACES || list.track.kind !== "registers";
      let remaining = 0;
      let maker = 0;
      for (let n = 0; n < (isWhole ? 1 : count); n++) {
        if (!isWhole && !(operands[n] & check.operands && list.mayHold(ranges[n]))) continue;
        const row = list.worst(
          isWhole ? WHOLE : ranges[n],
          check.except,
          check.rule.certainty === "addresses",
          registers,
        );
        if (row === NO_ROW || !isWorse(list.remaining(row), list.maker(row), remaining, maker)) continue;
        remaining = list.remaining(row);
        maker = list.maker(row);
      }
      if (remaining <= check.slack || (isSources && isExcused && !isAddedMaker(maker))) continue;
      this.shortfalls.push({ at, check, missing: remaining - check.slack, maker });
    }
  }

  #mark(marking: Marking, maker: number): void {
    const { list, operands: wanted, length, companions, tag, isPlain } = marking;
    this.#busy |= list.bit;
    if (isAddedMaker(maker)) this.#busyWithAdded |= list.bit;
    if (wanted === ALL_PLACES) {
      if (isPlain) list.add(tagged(WHOLE, tag), maker, length, companions);
      else this.#markWithCare(marking, WHOLE, maker);
      return;
    }
    const { operands, ranges } = this.operands;
    const count = this.operands.read();
    for (let n = 0; n < count; n++) {
      if (!(operands[n] & wanted)) continue;
      if (isPlain) list.add(tagged(ranges[n], tag), maker, length, companions);
      else this.#markWithCare(marking, ranges[n], maker);
    }
  }

  #markWithCare({ list, length, companions, tag, onlyIf }: Marking, range: number, maker: number): void {
    const { kind, clock, within, coversPairs } = list.track;
    if (kind === "count") length = Math.min(list.longest + 1, length);
    else if (length === WHILE_BUSY) {
      length = this.#lists.reduce(
        (most, other) => other.track.clock === clock ? Math.max(most, other.longest) : most,
        0,
      );
    }
    if (length === 0) return;
    if (kind !== "registers") {
      if (onlyIf === undefined || !isIdle(onlyIf)) list.add(tagged(WHOLE, tag), maker, length, companions);
      return;
    }
    const first = coversPairs ? firstOf(range) & ~1 : firstOf(range);
    const end = coversPairs ? endOf(range) + 1 & ~1 : endOf(range);
    const isMarked = (place: number): boolean =>
      (within === undefined || within.some(([low, high]) => low <= place && place <= high)) &&
      (onlyIf === undefined || onlyIf.holds(rangeOf(place, place + 1)));
    for (let from = first, to; from < end; from = to + 1) {
      for (to = from; to < end && isMarked(to);) to++;
      if (to > from) list.add(tagged(rangeOf(from, to), tag), maker, length, companions);
    }
  }
}

function isIdle(list: InFlight): boolean {
  return list.longest <= 0;
}

function retire(retirements: readonly Retirement[]): void {
  for (let n = 0; n < retirements.length; n++) {
    const { list, column, most, isCount } = retirements[n];
    if (isCount) list.lowerTo(most);
    else list.retire(column, most);
  }
}
