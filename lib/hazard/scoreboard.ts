/**
 * The pending marks at one point of straight-line code. A cell holds its mark's deadline, and expired cells are cleared
 * when they are next looked at.
 *
 * @module
 */

import { BANK_SIZE } from "../isa/registers.ts";
import { WHILE_BUSY } from "../isa/rules/types.ts";
import { withRoom } from "../support/arrays.ts";
import { type LiveClock, NO_DOUBT } from "./clock.ts";
import { CHANGES, NO_PRODUCER, Note, NOTES, PLACES, Row, type State, TAG_SHIFT, WAVE } from "./marks.ts";
import { lowestOf, Operands } from "./operands.ts";
import type { LiveInterlock, LiveMark, LiveTrack, Probe, Step, Steps, Tick } from "./steps.ts";

const Cell = { Deadline: 0, Producer: 1, Note: 2, Length: 3 } as const;
export const NOT_PENDING = -1;

export class Scoreboard {
  /** Those of the instruction in hand. Select them before `begin` and the like. */
  readonly operands: Operands = new Operands();
  /** By place, the set of the tracks whose cells there are in use. No other cell of a register counts. */
  readonly marked: Int32Array = new Int32Array(PLACES);
  /** The places that may have some, and the tracks. */
  readonly places: Uint16Array = new Uint16Array(PLACES);
  placeCount: number = 0;
  present: number = 0;
  readonly #isListed = new Uint8Array(PLACES);
  #cells: Int32Array = new Int32Array(0);
  #tracks: readonly LiveTrack[] = [];
  #clocks: readonly LiveClock[] = [];
  #waveTracks: readonly LiveTrack[] = [];
  #counts: readonly LiveTrack[] = [];
  #companions = 0;

  /** Starts an analysis. */
  use({ tracks, clocks, waveTracks, counts, companions }: Steps): void {
    this.#tracks = tracks;
    this.#clocks = clocks;
    this.#waveTracks = waveTracks;
    this.#counts = counts;
    this.#companions = companions;
    this.#cells = withRoom(this.#cells, tracks.length * PLACES * Cell.Length);
  }

  /** Starts a block, with the marks of some rows. */
  load(rows: Int32Array, start: number, end: number): void {
    const { places, marked } = this;
    for (let n = 0; n < this.placeCount; n++) marked[places[n]] = this.#isListed[places[n]] = 0;
    this.placeCount = this.present = 0;
    for (let n = 0; n < this.#waveTracks.length; n++) this.#cells[cellAt(this.#waveTracks[n], WAVE)] = 0;
    for (let n = 0; n < this.#clocks.length; n++) this.#clocks[n].reset();
    for (let row = start; row < end; row += Row.Length) {
      const track = this.#tracks[rows[row + Row.Cell] / PLACES | 0];
      const place = rows[row + Row.Cell] - track.firstCell;
      const note = rows[row + Row.Note] | Note.Entered;
      this.#write(track, place, rows[row + Row.Remaining], rows[row + Row.Producer], note);
    }
  }

  /** Fills `state` with the pending marks, as arriving from `node`. */
  save(state: State, node: number): void {
    const tracks = this.#tracks;
    state.end = 0;
    for (let n = 0; n < this.placeCount; n++) {
      const place = this.places[n];
      for (let rest = this.#pendingAt(place); rest !== 0; rest &= rest - 1) {
        this.#saveCell(state, tracks[lowestOf(rest)], place, node);
      }
    }
    for (let n = 0; n < this.#waveTracks.length; n++) {
      const track = this.#waveTracks[n];
      if (this.noteOf(track, WAVE) !== NOT_PENDING && this.#isNeeded(track)) this.#saveCell(state, track, WAVE, node);
    }
  }

  /** What an instruction does before it meets the marks. */
  begin(step: Step, index: number): void {
    for (let wait = step.waits; wait !== undefined; wait = wait.next) this.wait(wait.clock, wait.count);
    for (let drain = step.drains; drain !== undefined; drain = drain.next) drain.clock.doubtBefore = index;
    for (let each = step.interlocks; each !== undefined; each = each.next) {
      if (this.present & each.track.bit && each.frees.isBusy) this.#interlock(each, index);
    }
  }

  wait(clock: LiveClock, count: number): void {
    clock.wait(count);
    if (!clock.isBusy) this.present &= ~clock.tracks;
    for (let n = 0; n < this.#counts.length; n++) {
      const at = cellAt(this.#counts[n], WAVE);
      if (this.#counts[n].clock === clock && this.#cells[at] > count) this.#cells[at] = count;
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
    const { operands } = this;
    const deadline = track.clock.now + mark.length;
    note |= mark.tag;
    if (mark.isPlainWave) {
      if (deadline >= this.#cells[cellAt(track, WAVE)]) this.#write(track, WAVE, deadline, index, note);
    } else if (track.bit === 0) this.#markWave(track, mark.length, index, note);
    else {
      for (let rest = mark.operands & operands.named; rest !== 0; rest &= rest - 1) {
        const operand = lowestOf(rest);
        if (track.isPlain && (operands.anyBank >> operand & 1) === 0) {
          this.#markRange(track, operands.firsts[operand], operands.ends[operand], deadline, index, note);
        } else this.#markEach(track, operand, deadline, index, note);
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
    const producers: number[] = [];
    for (const track of clock.isBusy || this.#counts.length > 0 ? this.#tracks : []) {
      if (track.clock !== clock) continue;
      const most = clock.capacity === 0 || track.isCumulative ? Infinity : clock.capacity - count;
      for (let n = 0; n < (track.bit === 0 ? 1 : this.placeCount); n++) {
        const place = track.bit === 0 ? WAVE : this.places[n];
        const at = cellAt(track, place);
        if (!this.isPending(track, place) || this.remaining(track, place) > most) continue;
        if (track.isCount && this.#cells[at] <= count) continue;
        this.#cells[at + Cell.Note] |= note;
        producers.push(this.#cells[at + Cell.Producer]);
      }
    }
    return producers;
  }

  /** The cell of a count holds that. */
  remaining(track: LiveTrack, place: number): number {
    const deadline = this.#cells[cellAt(track, place)];
    return track.isCount ? deadline : deadline - track.clock.now;
  }

  producer(track: LiveTrack, place: number): number {
    return this.#cells[cellAt(track, place) + Cell.Producer];
  }

  /** Whatever its companions say. */
  isPending(track: LiveTrack, place: number): boolean {
    return (track.bit === 0 || (this.marked[place] & track.bit) !== 0) &&
      this.#cells[cellAt(track, place)] > (track.isCount ? 0 : track.clock.floor);
  }

  /** The note of a pending mark, with its companions' changes; else `NOT_PENDING`. */
  noteOf(track: LiveTrack, place: number): number {
    if (!this.isPending(track, place)) return NOT_PENDING;
    const { companions } = track;
    for (let n = 0; n < companions.length; n++) if (!this.isPending(companions[n], place)) return NOT_PENDING;
    return this.#noteOfPending(track, place);
  }

  /** The same for a place, or else for a mark that may be on any. */
  noteOn(track: LiveTrack, place: number): number {
    const note = track.bit === 0 ? NOT_PENDING : this.noteOf(track, place);
    return note !== NOT_PENDING || (track.bit !== 0 && !mayMark(track, place)) ? note : this.noteOf(track, WAVE);
  }

  /** Whether a probe of registers meets a mark on one of these places. It clears the expired cells that it passes. */
  meets({ track, slack, except }: Probe, first: number, end: number): boolean {
    const { bit, clock: { now, floor } } = track;
    const { marked } = this;
    const cells = this.#cells;
    for (let place = first, at = cellAt(track, first); place < end; place++, at += Cell.Length) {
      if ((marked[place] & bit) === 0) continue;
      if (cells[at] <= floor) marked[place] ^= bit;
      else if (cells[at] - now > slack && (except === 0 || cells[at + Cell.Note] >> TAG_SHIFT !== except)) return true;
    }
    return false;
  }

  /** The tracks of registers that have a pending mark at a place, and the companions of those. */
  #pendingAt(place: number): number {
    const tracks = this.#tracks;
    let unexpired = this.marked[place] & this.present;
    for (let rest = unexpired; rest !== 0; rest &= rest - 1) {
      const track = tracks[lowestOf(rest)];
      if (this.#cells[cellAt(track, place)] <= track.clock.floor) unexpired ^= track.bit;
    }
    let pending = 0;
    for (let rest = unexpired & ~this.#companions; rest !== 0; rest &= rest - 1) {
      const { bit, companionBits } = tracks[lowestOf(rest)];
      if ((unexpired & companionBits) === companionBits) pending |= bit | companionBits;
    }
    return pending;
  }

  /** A companion's mark on the wave is of no use without a principal's. */
  #isNeeded({ principals }: LiveTrack): boolean {
    for (let n = 0; n < principals.length; n++) if (this.noteOf(principals[n], WAVE) !== NOT_PENDING) return true;
    return principals.length === 0;
  }

  #saveCell(state: State, track: LiveTrack, place: number, node: number): void {
    const note = this.#noteOfPending(track, place);
    state.add(track.firstCell + place, this.remaining(track, place), this.producer(track, place), note, node);
  }

  #noteOfPending(track: LiveTrack, place: number): number {
    const cells = this.#cells;
    const at = cellAt(track, place);
    let note = cells[at + Cell.Note];
    const before = track.clock.doubtBefore;
    if (before !== NO_DOUBT && (note & Note.Entered || cells[at + Cell.Producer] < before)) note |= Note.Doubtful;
    const { companions } = track;
    for (let n = 0; n < companions.length; n++) note |= cells[cellAt(companions[n], place) + Cell.Note] & CHANGES;
    return note;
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

  /** `#markPlace` for each, with the usual case in line. */
  #markRange(track: LiveTrack, first: number, end: number, deadline: number, index: number, note: number): void {
    const { bit, clock, principalBits } = track;
    const { marked } = this;
    const cells = this.#cells;
    const isSimple = track.isSimple && deadline >= clock.latest;
    for (let place = first, at = cellAt(track, first); place < end; place++, at += Cell.Length) {
      const tracks = marked[place];
      if (tracks === 0) this.#list(place);
      if (isSimple) marked[place] = tracks | bit;
      else if ((tracks & bit) === 0 || cells[at] <= clock.floor) marked[place] = tracks & ~principalBits | bit;
      else if (cells[at] > deadline || (cells[at + Cell.Note] ^ note) >> TAG_SHIFT !== 0) {
        this.#markPlace(track, place, deadline, index, note);
        continue;
      }
      cells[at] = deadline;
      cells[at + Cell.Producer] = index;
      cells[at + Cell.Note] = note;
    }
    this.present |= bit;
    if (deadline > clock.latest) clock.latest = deadline;
  }

  #markEach(track: LiveTrack, operand: number, deadline: number, index: number, note: number): void {
    const { operands } = this;
    if (operands.anyBank >> operand & 1) note |= Note.AnyBank;
    for (let bank = 0; bank < operands.banksEnd(operand); bank += BANK_SIZE) {
      for (let place = bank + operands.firsts[operand]; place < bank + operands.ends[operand]; place++) {
        this.#markPlace(track, place, deadline, index, note);
        if (track.coversPairs) this.#markPlace(track, place ^ 1, deadline, index, note);
      }
    }
  }

  #markPlace(track: LiveTrack, place: number, deadline: number, index: number, note: number): void {
    if (!mayMark(track, place)) return;
    if (track.onlyIf !== undefined) {
      const condition = this.noteOn(track.onlyIf, place);
      if (condition === NOT_PENDING) return;
      note |= condition & (CHANGES | Note.Doubtful);
    }
    const at = cellAt(track, place);
    if (!this.isPending(track, place)) this.#retirePrincipals(track, place);
    else {
      const old = this.#cells[at + Cell.Note];
      if (old >> TAG_SHIFT !== note >> TAG_SHIFT) {
        // Neither mark is as bad as the other for every instruction, so the one that stays answers for both.
        note = note & NOTES | old & CHANGES;
        this.#cells[at + Cell.Note] = old & NOTES | note & CHANGES;
      }
      if (this.#cells[at] > deadline) return;
    }
    this.#write(track, place, deadline, index, note);
  }

  #markWave(track: LiveTrack, length: number, index: number, note: number): void {
    const cells = this.#cells;
    const at = cellAt(track, WAVE);
    const { clock } = track;
    const deadline = track.isCount
      ? Math.min(cells[at] + 1, length)
      : length === WHILE_BUSY
      ? clock.latest
      : clock.now + length;
    if (track.isCumulative && this.isPending(track, WAVE)) {
      const old = cells[at + Cell.Note];
      // A refusal names the instruction that lost its wait.
      if (old & Note.Unwaited) index = cells[at + Cell.Producer];
      note |= old & CHANGES;
    }
    this.#markPlace(track, WAVE, deadline, index, note);
  }

  #retirePrincipals({ principals }: LiveTrack, place: number): void {
    for (let n = 0; n < principals.length; n++) this.#cells[cellAt(principals[n], place)] = 0;
  }

  #write(track: LiveTrack, place: number, deadline: number, producer: number, note: number): void {
    const at = cellAt(track, place);
    this.#cells[at] = deadline;
    this.#cells[at + Cell.Producer] = producer;
    this.#cells[at + Cell.Note] = note;
    if (deadline > track.clock.latest && !track.isCount) track.clock.latest = deadline;
    if (track.bit === 0) return;
    this.#list(place);
    this.marked[place] |= track.bit;
    this.present |= track.bit;
  }

  #list(place: number): void {
    if (this.#isListed[place] === 0) this.places[this.placeCount++] = place;
    this.#isListed[place] = 1;
  }
}

function cellAt({ firstCell }: LiveTrack, place: number): number {
  return (firstCell + place) * Cell.Length;
}

function mayMark({ within }: LiveTrack, place: number): boolean {
  if (within === undefined) return true;
  for (let n = 0; n < within.length; n++) if (place >= within[n][0] && place <= within[n][1]) return true;
  return false;
}
