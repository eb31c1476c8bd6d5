/**
 * The pending marks at one point of straight-line code.
 *
 * A cell holds its mark's deadline, as a time on the track's clock, so a tick or a wait is one
 * addition, however many marks it ages. Expired cells are cleared when they are next looked at.
 *
 * @module
 */

import { WHILE_BUSY } from "../isa/rules/types.ts";
import { NO_USE, useBit, useCount } from "../isa/rules/uses.ts";
import { withRoom } from "../support/arrays.ts";
import { CHANGES, NO_PRODUCER, Note, NOTES, PLACES, Row, type State, TAG_SHIFT, WAVE } from "./marks.ts";
import { Operands } from "./operands.ts";
import { type LiveInterlock, type LiveMark, type LiveTrack, NO_TRACK, type Step, type Steps } from "./steps.ts";

const Cell = { Deadline: 0, Producer: 1, Note: 2, Length: 3 } as const;
const NO_DOUBT = -1;
export const NOT_PENDING = -1;

/** A cell counts only while `marked` has its track, or after `load` has cleared it, so all scoreboards share these. */
let sharedCells: Int32Array = new Int32Array(0);

export class Scoreboard {
  /** Those of the instruction in hand. Set them before `begin` and the like. */
  readonly operands: Operands = new Operands();

  readonly #tracks: readonly LiveTrack[];
  readonly #waveTracks: readonly LiveTrack[];
  readonly #counts: readonly LiveTrack[];
  readonly #cells: Int32Array;
  /** By place, the set of the tracks whose cells there are in use. */
  readonly marked: Int32Array = new Int32Array(PLACES);
  /** The places that may have some, and the tracks. */
  readonly places: number[] = [];
  readonly #isListed = new Uint8Array(PLACES);
  present: number = 0;
  /** By clock: the time, the deadline up to which marks have expired or been retired, and the latest deadline. */
  readonly #now: Int32Array;
  readonly #floor: Int32Array;
  readonly #latest: Int32Array;
  /** By clock: the marks of instructions before this one are doubtful. */
  readonly #doubtBefore: Int32Array;
  readonly #capacities: Int32Array;

  constructor(readonly steps: Steps) {
    const { tracks, clocks } = steps;
    this.#tracks = tracks;
    this.#waveTracks = tracks.filter(({ bit }) => bit === 0);
    this.#counts = tracks.filter(({ isCount }) => isCount);
    this.#cells = sharedCells = withRoom(sharedCells, tracks.length * PLACES * Cell.Length);
    this.#now = new Int32Array(clocks.length);
    this.#floor = new Int32Array(clocks.length);
    this.#latest = new Int32Array(clocks.length);
    this.#doubtBefore = new Int32Array(clocks.length);
    this.#capacities = Int32Array.from(clocks, ({ capacity = 0 }) => capacity);
  }

  /** Starts a block. */
  load(state: Readonly<State>): void {
    const places = this.places;
    for (let n = 0; n < places.length; n++) this.marked[places[n]] = this.#isListed[places[n]] = 0;
    places.length = this.present = 0;
    for (let n = 0; n < this.#waveTracks.length; n++) this.#cells[cellAt(this.#waveTracks[n], WAVE)] = 0;
    for (let clock = 0; clock < this.#now.length; clock++) {
      this.#now[clock] = this.#floor[clock] = this.#latest[clock] = 0;
      this.#doubtBefore[clock] = NO_DOUBT;
    }
    for (let row = 0; row < state.length; row += Row.Length) {
      const number = state[row] / PLACES | 0;
      const note = state[row + Row.Note] | Note.Entered;
      this.#write(
        this.#tracks[number],
        state[row] - number * PLACES,
        state[row + Row.Remaining],
        state[row + Row.Producer],
        note,
      );
    }
  }

  /** The pending marks, as arriving from `node`. */
  save(node: number): State {
    const tracks = this.#tracks;
    const places = this.places;
    const state: State = [];
    for (let n = 0; n < places.length; n++) {
      const place = places[n];
      for (let rest = this.#pendingAt(place); rest !== 0; rest &= rest - 1) {
        this.#saveCell(state, tracks[31 - Math.clz32(rest & -rest)], place, node);
      }
    }
    for (const track of this.#waveTracks) {
      if (this.noteOf(track, WAVE) === NOT_PENDING) continue;
      const { principals } = track;
      if (principals.length === 0 || principals.some((each) => this.noteOf(each, WAVE) !== NOT_PENDING)) {
        this.#saveCell(state, track, WAVE, node);
      }
    }
    return state;
  }

  /** Whether a clock may have a pending mark. */
  isBusy(clock: number): boolean {
    return this.#latest[clock] > this.#floor[clock];
  }

  /** What an instruction does before it meets the marks. */
  begin({ waits, mayDrain, interlocks }: Step, index: number): void {
    for (let n = 0; n < waits.length; n += 2) this.wait(waits[n], waits[n + 1]);
    for (let n = 0; n < mayDrain.length; n++) this.#doubtBefore[mayDrain[n]] = index;
    for (let n = 0; n < interlocks.length; n++) {
      if (this.present & interlocks[n].track.bit && this.isBusy(interlocks[n].frees)) {
        this.#interlock(interlocks[n], index);
      }
    }
  }

  wait(clock: number, count: number): void {
    const capacity = this.#capacities[clock];
    if (capacity === 0) this.#now[clock] = Math.max(this.#now[clock], this.#latest[clock]);
    const floor = this.#floor[clock] = Math.max(this.#floor[clock], this.#now[clock] + capacity - count);
    if (floor >= this.#latest[clock]) this.present &= ~this.steps.tracksOfClock[clock];
    for (let n = 0; n < this.#counts.length; n++) {
      const at = cellAt(this.#counts[n], WAVE);
      if (this.#counts[n].clock === clock && this.#cells[at] > count) this.#cells[at] = count;
    }
  }

  /** What an instruction does after it has met the marks. */
  finish({ ticks, marks }: Step, index: number, note: number): void {
    for (let n = 0; n < ticks.length; n += 3) {
      const pause = ticks[n + 2] === NO_TRACK ? NOT_PENDING : this.noteOf(this.#tracks[ticks[n + 2]], WAVE);
      if (pause === NOT_PENDING) this.tick(ticks[n], ticks[n + 1]);
      else {
        // After a wait for zero there is nothing to age, and without a tick the new mark would count as retired.
        const capacity = this.#capacities[ticks[n]];
        if (capacity > 0 && this.#floor[ticks[n]] >= this.#now[ticks[n]] + capacity) this.tick(ticks[n], ticks[n + 1]);
        this.#doubtBefore[ticks[n]] = index;
        if (pause & CHANGES) this.noteAll(ticks[n], Note.Weakened);
      }
    }
    for (let n = 0; n < marks.length; n++) this.mark(marks[n], index, note);
  }

  tick(clock: number, amount: number): void {
    const now = this.#now[clock] += amount;
    if (now > this.#floor[clock]) this.#floor[clock] = now;
  }

  mark(mark: LiveMark, index: number, note: number): void {
    const { track, operands, length, tag } = mark;
    note |= tag << TAG_SHIFT;
    if (track.bit === 0) return this.#markWave(track, length, index, note);
    const deadline = this.#now[track.clock] + length;
    const { uses, start } = this.operands;
    for (let n = start, use; (use = uses[n]) !== NO_USE; n++) {
      if ((operands >> useBit(use) & 1) === 0) continue;
      const first = this.operands.firstPlace(use);
      if (first >= 0 && track.isPlain) this.#markRange(track, first, first + useCount(use), deadline, index, note);
      else this.#markEach(track, use, deadline, index, first < 0 ? note | Note.AnyBank : note);
    }
  }

  /** Makes a mark on the wave, unless one as long is pending. */
  lengthen(mark: LiveMark, index: number, note: number): void {
    const { track, length } = mark;
    if (track.bit !== 0) return;
    if (!this.isPending(track, WAVE) || this.remaining(track, WAVE) < length) {
      this.mark(mark, index, note);
    }
  }

  /**
   * Adds a note to a clock's pending marks, and gives their producers. With `count`, only to those that a wait for it
   * would retire, or that may stand for some.
   */
  noteAll(clock: number, note: number, count: number = 0): number[] {
    const producers: number[] = [];
    for (const track of this.isBusy(clock) || this.#counts.length > 0 ? this.#tracks : []) {
      if (track.clock !== clock) continue;
      const most = this.#capacities[clock] === 0 || track.isCumulative ? Infinity : this.#capacities[clock] - count;
      for (const place of track.bit === 0 ? [WAVE] : this.places) {
        const at = cellAt(track, place);
        if (!this.isPending(track, place) || this.remaining(track, place) > most) continue;
        if (track.isCount && this.#cells[at] <= count) continue;
        this.#cells[at + Cell.Note] |= note;
        producers.push(this.#cells[at + Cell.Producer]);
      }
    }
    return producers;
  }

  /** The tracks of registers that have a pending mark at a place, and the companions of those. */
  #pendingAt(place: number): number {
    const unexpired = this.refresh(place, this.present);
    const { companionsOfTrack, companions } = this.steps;
    let pending = 0;
    for (let rest = unexpired & ~companions; rest !== 0; rest &= rest - 1) {
      const needed = companionsOfTrack[31 - Math.clz32(rest & -rest)];
      if ((unexpired & needed) === needed) pending |= rest & -rest | needed;
    }
    return pending;
  }

  #saveCell(state: State, track: LiveTrack, place: number, node: number): void {
    state.push(
      track.number * PLACES + place,
      this.remaining(track, place),
      this.producer(track, place),
      this.#noteOfPending(track, place),
      node,
    );
  }

  #interlock({ track, operands, frees, freesAll }: LiveInterlock, index: number): void {
    for (const place of this.operands.placesOf(operands)) {
      const note = this.noteOn(track, place);
      if (note === NOT_PENDING) continue;
      const producer = note & Note.Entered ? NO_PRODUCER : this.#cells[cellAt(track, place) + Cell.Producer];
      this.#doubtBefore[frees] = Math.max(this.#doubtBefore[frees], freesAll ? index : producer + 1);
    }
  }

  /** The cell of a count holds that. */
  remaining(track: LiveTrack, place: number): number {
    const deadline = this.#cells[cellAt(track, place)];
    return track.isCount ? deadline : deadline - this.#now[track.clock];
  }

  producer(track: LiveTrack, place: number): number {
    return this.#cells[cellAt(track, place) + Cell.Producer];
  }

  /** Whatever its companions say. */
  isPending(track: LiveTrack, place: number): boolean {
    return (track.bit === 0 || (this.marked[place] & track.bit) !== 0) &&
      this.#cells[cellAt(track, place)] > (track.isCount ? 0 : this.#floor[track.clock]);
  }

  /** The note of a pending mark, with its companions' changes; else `NOT_PENDING`. */
  noteOf(track: LiveTrack, place: number): number {
    if (!this.isPending(track, place)) return NOT_PENDING;
    const { companions } = track;
    for (let n = 0; n < companions.length; n++) if (!this.isPending(companions[n], place)) return NOT_PENDING;
    return this.#noteOfPending(track, place);
  }

  #noteOfPending(track: LiveTrack, place: number): number {
    const cells = this.#cells;
    const at = cellAt(track, place);
    let note = cells[at + Cell.Note];
    const before = this.#doubtBefore[track.clock];
    if (before !== NO_DOUBT && (note & Note.Entered || cells[at + Cell.Producer] < before)) note |= Note.Doubtful;
    const { companions } = track;
    for (let n = 0; n < companions.length; n++) note |= cells[cellAt(companions[n], place) + Cell.Note] & CHANGES;
    return note;
  }

  /** The same for a place, or else for a mark that may be on any. */
  noteOn(track: LiveTrack, place: number): number {
    const note = track.bit === 0 ? NOT_PENDING : this.noteOf(track, place);
    return note !== NOT_PENDING || (track.bit !== 0 && !mayMark(track, place)) ? note : this.noteOf(track, WAVE);
  }

  /** Clears the expired cells of some tracks at a place, and gives the tracks that are left. */
  refresh(place: number, tracks: number): number {
    const cells = this.#cells;
    const floor = this.#floor;
    const { clockOfTrack } = this.steps;
    let marked = this.marked[place];
    for (let rest = marked & tracks; rest !== 0; rest &= rest - 1) {
      const number = 31 - Math.clz32(rest & -rest);
      if (cells[(number * PLACES + place) * Cell.Length] <= floor[clockOfTrack[number]]) marked ^= rest & -rest;
    }
    return (this.marked[place] = marked) & tracks;
  }

  /** `#markPlace` for each, with the usual case in line. */
  #markRange(track: LiveTrack, first: number, end: number, deadline: number, index: number, note: number): void {
    const { bit, clock, principalBits } = track;
    const cells = this.#cells;
    const marked = this.marked;
    const floor = this.#floor[clock];
    const isSimple = track.isSimple && deadline >= this.#latest[clock];
    for (let place = first, at = cellAt(track, first); place < end; place++, at += Cell.Length) {
      const tracks = marked[place];
      if (tracks === 0) this.#list(place);
      if (isSimple) marked[place] = tracks | bit;
      else if ((tracks & bit) === 0 || cells[at] <= floor) marked[place] = tracks & ~principalBits | bit;
      else if (cells[at] > deadline || (cells[at + Cell.Note] ^ note) >> TAG_SHIFT !== 0) {
        this.#markPlace(track, place, deadline, index, note);
        continue;
      }
      cells[at] = deadline;
      cells[at + Cell.Producer] = index;
      cells[at + Cell.Note] = note;
    }
    this.present |= bit;
    if (deadline > this.#latest[clock]) this.#latest[clock] = deadline;
  }

  #markEach(track: LiveTrack, use: number, deadline: number, index: number, note: number): void {
    for (const place of this.operands.placesOf(1 << useBit(use))) {
      this.#markPlace(track, place, deadline, index, note);
      if (track.coversPairs) this.#markPlace(track, place ^ 1, deadline, index, note);
    }
  }

  #markPlace(track: LiveTrack, place: number, deadline: number, index: number, note: number): void {
    if (!mayMark(track, place)) return;
    if (track.onlyIf !== NO_TRACK) {
      const condition = this.noteOn(this.#tracks[track.onlyIf], place);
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
      ? this.#latest[clock]
      : this.#now[clock] + length;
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
    if (deadline > this.#latest[track.clock] && !track.isCount) this.#latest[track.clock] = deadline;
    if (track.bit === 0) return;
    this.#list(place);
    this.marked[place] |= track.bit;
    this.present |= track.bit;
  }

  #list(place: number): void {
    if (this.#isListed[place] === 0) this.places.push(place);
    this.#isListed[place] = 1;
  }
}

function cellAt({ number }: LiveTrack, place: number): number {
  return (number * PLACES + place) * Cell.Length;
}

function mayMark({ within }: LiveTrack, place: number): boolean {
  if (within === undefined) return true;
  for (let n = 0; n < within.length; n++) if (place >= within[n][0] && place <= within[n][1]) return true;
  return false;
}
