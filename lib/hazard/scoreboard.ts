/**
 * The pending marks at one point of straight-line code, and what an instruction does to them. Nothing happens when a
 * mark expires: it stays in its cell, and its deadline tells.
 *
 * @module
 */

import { BANK_SIZE } from "../isa/registers.ts";
import { WHILE_BUSY } from "../isa/rules/types.ts";
import { Cell, cellAt, Cells } from "./cells.ts";
import { type LiveClock, NO_DOUBT } from "./clock.ts";
import { CHANGES, NO_PRODUCER, Note, NOTES, PLACES, Row, TAG_SHIFT, WAVE } from "./marks.ts";
import { lowestOf, Operands } from "./operands.ts";
import type { LiveInterlock, LiveMark, LiveTrack, Probe, Step, Steps, Tick } from "./steps.ts";

export const NOT_PENDING = -1;
/** An expired mark stays on a run this long. Dropping it and entering the next one would each visit every place. */
const LONG_RUN = 8;

export class Scoreboard {
  /** Those of the instruction in hand. Select them before `begin` and the like. */
  readonly operands: Operands = new Operands();
  readonly cells: Cells = new Cells();
  #tracks: readonly LiveTrack[] = [];
  #clocks: readonly LiveClock[] = [];
  #waveTracks: readonly LiveTrack[] = [];
  #counts: readonly LiveTrack[] = [];

  /** Starts an analysis. */
  use({ tracks, clocks, waveTracks, counts }: Steps): void {
    this.#tracks = tracks;
    this.#clocks = clocks;
    this.#waveTracks = waveTracks;
    this.#counts = counts;
    this.cells.makeRoom(tracks.length);
  }

  /** Starts a block, with the marks of some rows. */
  load(rows: Int32Array, start: number, end: number): void {
    const { cells } = this;
    cells.clear();
    for (let n = 0; n < this.#waveTracks.length; n++) cells.values[cellAt(this.#waveTracks[n], WAVE)] = 0;
    for (let n = 0; n < this.#clocks.length; n++) this.#clocks[n].reset();
    for (let row = start; row < end; row += Row.Length) {
      const track = this.#tracks[rows[row + Row.Cell] / PLACES | 0];
      const first = rows[row + Row.Cell] - track.firstCell;
      const last = rows[row + Row.End] - track.firstCell;
      if (!cells.isRun(track, first, last)) cells.fuse(track, first, last);
      if (track.bit !== 0) cells.enter(track, first, last);
      this.#write(
        track,
        first,
        rows[row + Row.Remaining],
        rows[row + Row.Producer],
        rows[row + Row.Note] | Note.Entered,
      );
    }
  }

  /** What an instruction does before it meets the marks. */
  begin(step: Step, index: number): void {
    for (let wait = step.waits; wait !== undefined; wait = wait.next) this.wait(wait.clock, wait.count);
    for (let drain = step.drains; drain !== undefined; drain = drain.next) drain.clock.doubtBefore = index;
    for (let each = step.interlocks; each !== undefined; each = each.next) {
      if (this.cells.present & each.track.bit && each.frees.isBusy) this.#interlock(each, index);
    }
  }

  wait(clock: LiveClock, count: number): void {
    const { cells } = this;
    clock.wait(count);
    if (!clock.isBusy) cells.present &= ~clock.tracks;
    for (let n = 0; n < this.#counts.length; n++) {
      const at = cellAt(this.#counts[n], WAVE);
      if (this.#counts[n].clock === clock && cells.values[at] > count) cells.values[at] = count;
    }
  }

  /** What an instruction does after it has met the marks. */
  finish(step: Step, index: number, note: number): void {
    for (let tick = step.ticks; tick !== undefined; tick = tick.next) {
      if (tick.pausedBy === undefined || !this.isPending(tick.pausedBy, WAVE)) tick.clock.tick(tick.amount);
      else this.#tickUnderPause(tick, index);
    }
    for (let mark = step.marks; mark !== undefined; mark = mark.next) this.mark(mark, index, note);
  }

  mark(mark: LiveMark, index: number, note: number): void {
    const { track } = mark;
    const { operands, cells } = this;
    const deadline = track.clock.now + mark.length;
    note |= mark.tag;
    if (mark.isPlainWave) {
      if (deadline >= cells.values[cellAt(track, WAVE)]) this.#write(track, WAVE, deadline, index, note);
    } else if (track.bit === 0) this.#markWave(track, mark.length, index, note);
    else {
      for (let rest = mark.operands & operands.named; rest !== 0; rest &= rest - 1) {
        const operand = lowestOf(rest);
        const first = operands.firsts[operand];
        const end = operands.ends[operand];
        if (!track.isPlain || operands.anyBank >> operand & 1) this.#markEach(track, operand, deadline, index, note);
        else if (cells.isRun(track, first, end)) this.#markRun(track, first, end, deadline, index, note);
        else this.#markRuns(track, first, end, deadline, index, note);
      }
    }
  }

  /** Makes a mark on the wave, unless one as long is pending. */
  lengthen(mark: LiveMark, index: number, note: number): void {
    const { track, length } = mark;
    if (track.bit !== 0) return;
    if (!this.isPending(track, WAVE) || this.remaining(track, WAVE) < length) this.mark(mark, index, note);
  }

  /**
   * Adds a note to a clock's pending marks, and gives their producers. With `count`, only to those that a wait for it
   * would retire, or that may stand for some.
   */
  noteAll(clock: LiveClock, note: number, count: number = 0): number[] {
    const { cells } = this;
    const producers: number[] = [];
    for (const track of clock.isBusy || this.#counts.length > 0 ? this.#tracks : []) {
      if (track.clock !== clock) continue;
      const most = clock.capacity === 0 || track.isCumulative ? Infinity : clock.capacity - count;
      for (let n = 0; n < (track.bit === 0 ? 1 : cells.placeCount); n++) {
        const place = track.bit === 0 ? WAVE : cells.places[n];
        if (!this.isPending(track, place) || this.remaining(track, place) > most) continue;
        if (track.isCount && this.remaining(track, place) <= count) continue;
        cells.values[cells.markAt(track, place) + Cell.Note] |= note;
        producers.push(this.producer(track, place));
      }
    }
    return producers;
  }

  /** The ticks that a mark has yet to go. For a count, how many instructions may be in flight. */
  remaining(track: LiveTrack, place: number): number {
    const deadline = this.cells.values[this.cells.markAt(track, place)];
    return track.isCount ? deadline : deadline - track.clock.now;
  }

  producer(track: LiveTrack, place: number): number {
    return this.cells.values[this.cells.markAt(track, place) + Cell.Producer];
  }

  /** Whatever its companions say. */
  isPending(track: LiveTrack, place: number): boolean {
    const { cells } = this;
    if (track.bit === 0) return cells.values[cellAt(track, WAVE)] > (track.isCount ? 0 : track.clock.floor);
    return (cells.marked[place] & track.bit) !== 0 && cells.values[cells.markAt(track, place)] > track.clock.floor;
  }

  /** The note of a pending mark, with its companions' changes; else `NOT_PENDING`. */
  noteOf(track: LiveTrack, place: number): number {
    if (!this.isPending(track, place)) return NOT_PENDING;
    const { cells } = this;
    const { companions, clock: { doubtBefore } } = track;
    const at = cells.markAt(track, place);
    let note = cells.values[at + Cell.Note];
    if (doubtBefore !== NO_DOUBT && (note & Note.Entered || cells.values[at + Cell.Producer] < doubtBefore)) {
      note |= Note.Doubtful;
    }
    for (let n = 0; n < companions.length; n++) {
      if (!this.isPending(companions[n], place)) return NOT_PENDING;
      note |= cells.values[cells.markAt(companions[n], place) + Cell.Note] & CHANGES;
    }
    return note;
  }

  /** The same for a place, or else for a mark that may be on any. */
  noteOn(track: LiveTrack, place: number): number {
    const note = track.bit === 0 ? NOT_PENDING : this.noteOf(track, place);
    return note !== NOT_PENDING || (track.bit !== 0 && !mayMark(track, place)) ? note : this.noteOf(track, WAVE);
  }

  /** Whether a probe of registers meets a mark on one of these places. */
  meets({ track, slack, except }: Probe, place: number, end: number): boolean {
    const { bit, clock: { now, floor } } = track;
    const { cells } = this;
    const { marked, values } = cells;
    while (place < end) {
      if ((marked[place] & bit) === 0) {
        place++;
        continue;
      }
      const first = cells.startOf(track, place);
      const at = cellAt(track, first);
      place = cells.endOf(track, first);
      if (values[at] <= floor) {
        if (place - first < LONG_RUN) cells.drop(track, first, place);
      } else if (values[at] - now > slack && (except === 0 || values[at + Cell.Note] >> TAG_SHIFT !== except)) {
        return true;
      }
    }
    return false;
  }

  #interlock({ track, operands: wanted, frees, freesAll }: LiveInterlock, index: number): void {
    const { operands } = this;
    for (let rest = wanted & operands.named; rest !== 0; rest &= rest - 1) {
      const operand = lowestOf(rest);
      for (let bank = 0; bank < operands.banksEnd(operand); bank += BANK_SIZE) {
        for (let place = bank + operands.firsts[operand]; place < bank + operands.ends[operand]; place++) {
          const note = this.noteOn(track, place);
          if (note === NOT_PENDING) continue;
          const producer = note & Note.Entered ? NO_PRODUCER : this.producer(track, place);
          frees.doubtBefore = Math.max(frees.doubtBefore, freesAll ? index : producer + 1);
        }
      }
    }
  }

  #tickUnderPause({ clock, amount, pausedBy }: Tick, index: number): void {
    const pause = this.noteOf(pausedBy!, WAVE);
    if (pause === NOT_PENDING) return clock.tick(amount);
    // After a wait for zero there is nothing to age, and without a tick the new mark would count as retired.
    if (clock.capacity > 0 && clock.floor >= clock.now + clock.capacity) clock.tick(amount);
    clock.doubtBefore = index;
    if (pause & CHANGES) this.noteAll(clock, Note.Weakened);
  }

  /** For a track that marks other places than an operand's, or an operand whose bank is not known. */
  #markEach(track: LiveTrack, operand: number, deadline: number, index: number, note: number): void {
    const { operands } = this;
    const isAnyBank = (operands.anyBank >> operand & 1) === 1;
    const pairBit = track.coversPairs ? 1 : 0;
    for (let bank = 0; bank < operands.banksEnd(operand); bank += BANK_SIZE) {
      const end = bank + operands.ends[operand] + pairBit & ~pairBit;
      for (let place = bank + operands.firsts[operand] & ~pairBit; place < end; place++) {
        const inherited = this.#inheritedAt(track, place);
        if (inherited === NOT_PENDING) continue;
        this.#markRuns(track, place, place + 1, deadline, index, note | inherited | (isAnyBank ? Note.AnyBank : 0));
      }
    }
  }

  #markWave(track: LiveTrack, length: number, index: number, note: number): void {
    const { values } = this.cells;
    const at = cellAt(track, WAVE);
    const { clock, principals } = track;
    const deadline = track.isCount
      ? Math.min(values[at] + 1, length)
      : length === WHILE_BUSY
      ? clock.latest
      : clock.now + length;
    const inherited = this.#inheritedAt(track, WAVE);
    if (inherited === NOT_PENDING) return;
    note |= inherited;
    if (!this.isPending(track, WAVE)) {
      for (let n = 0; n < principals.length; n++) values[cellAt(principals[n], WAVE)] = 0;
      return this.#write(track, WAVE, deadline, index, note);
    }
    if (track.isCumulative) {
      const old = values[at + Cell.Note];
      // A refusal names the instruction that lost its wait.
      if (old & Note.Unwaited) index = values[at + Cell.Producer];
      note |= old & CHANGES;
    }
    this.#replace(track, WAVE, deadline, index, note);
  }

  /** The notes that a new mark takes from the one that it depends on; `NOT_PENDING` if the place is not to be marked. */
  #inheritedAt(track: LiveTrack, place: number): number {
    if (!mayMark(track, place)) return NOT_PENDING;
    const condition = track.onlyIf === undefined ? 0 : this.noteOn(track.onlyIf, place);
    return condition === NOT_PENDING ? condition : condition & (CHANGES | Note.Doubtful);
  }

  /** Marks places that may not be a run. They become one, unless an older mark leaves a trace. */
  #markRuns(track: LiveTrack, first: number, end: number, deadline: number, index: number, note: number): void {
    const { cells } = this;
    cells.cut(track, first);
    cells.cut(track, end);
    let areAlike = true;
    for (let place = first, next; place < end; place = next) {
      this.#markRun(track, place, next = cells.endOf(track, place), deadline, index, note);
      const at = cellAt(track, place);
      areAlike &&= cells.values[at] === deadline && cells.values[at + Cell.Note] === note;
    }
    if (areAlike) cells.fuse(track, first, end);
  }

  #markRun(track: LiveTrack, first: number, end: number, deadline: number, index: number, note: number): void {
    const { cells } = this;
    const isEntered = (cells.marked[first] & track.bit) !== 0;
    if (isEntered && cells.values[cellAt(track, first)] > track.clock.floor) {
      return this.#replace(track, first, deadline, index, note);
    }
    if ((!isEntered || track.principalBits !== 0) && cells.enter(track, first, end) & track.principalBits) {
      this.#retirePrincipals(track, first, end);
    }
    this.#write(track, first, deadline, index, note);
  }

  /** Of a pending mark and a new one, the longer stays. */
  #replace(track: LiveTrack, first: number, deadline: number, index: number, note: number): void {
    const { values } = this.cells;
    const at = cellAt(track, first);
    const old = values[at + Cell.Note];
    if (old >> TAG_SHIFT !== note >> TAG_SHIFT) {
      // Neither mark is as bad as the other for every instruction, so the one that stays answers for both.
      note = note & NOTES | old & CHANGES;
      values[at + Cell.Note] = old & NOTES | note & CHANGES;
    }
    if (values[at] <= deadline) this.#write(track, first, deadline, index, note);
  }

  #retirePrincipals({ principals }: LiveTrack, first: number, end: number): void {
    const { cells } = this;
    for (let n = 0; n < principals.length; n++) {
      cells.cut(principals[n], first);
      cells.cut(principals[n], end);
      cells.drop(principals[n], first, end);
    }
  }

  #write(track: LiveTrack, first: number, deadline: number, producer: number, note: number): void {
    const { cells } = this;
    const at = cellAt(track, first);
    cells.values[at + Cell.Deadline] = deadline;
    cells.values[at + Cell.Producer] = producer;
    cells.values[at + Cell.Note] = note;
    cells.present |= track.bit;
    if (deadline > track.clock.latest && !track.isCount) track.clock.latest = deadline;
  }
}

function mayMark({ within }: LiveTrack, place: number): boolean {
  if (within === undefined) return true;
  for (let n = 0; n < within.length; n++) if (place >= within[n][0] && place <= within[n][1]) return true;
  return false;
}
