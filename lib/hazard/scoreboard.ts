/**
 * The pending marks at one point of straight-line code.
 *
 * A *cell* is a place on a track. It holds its mark's deadline, as a time on the track's clock, so a tick or a wait is one
 * addition, however many marks it ages. Expired cells are cleared when they are next looked at.
 *
 * @module
 */

import { BANK_SIZE, BankSlot, VGPR_LIMIT } from "../isa/registers.ts";
import { ALL_PLACES } from "../isa/rules/timing.ts";
import { WHILE_BUSY } from "../isa/rules/types.ts";
import { isVectorUse, NO_USE, useBit, useCount, useFirst, useSlot } from "../isa/rules/uses.ts";
import { type LiveCheck, type LiveMark, type LiveTrack, NO_TRACK, type Step, type Steps } from "./steps.ts";

/** Scalar registers are places by their numbers, and physical VGPRs follow from here. */
export const FIRST_VGPR_PLACE = 128;
/** The wave as a whole; on a track of registers, a mark that may be on any. A tuple may run past the last VGPR. */
export const WAVE = FIRST_VGPR_PLACE + VGPR_LIMIT + BANK_SIZE / 2 - 1;
export const PLACES = WAVE + 1;
export const NO_PRODUCER = -1;

/** What is noted of a mark, as bits. Its tag is above them. */
export const Note = {
  /** A pass added the instruction that made it, or the one that it depends on. */
  Added: 1,
  /** A pass took out an instruction that would have aged it. */
  Weakened: 2,
  /** A pass took out a wait that would have retired it. */
  Unwaited: 4,
  /** It may have been retired, or never made. */
  Doubtful: 8,
  /** It was made before the function was called. */
  Inherited: 16,
  /** It was made before the block. */
  Entered: 32,
} as const;
export const CHANGES = Note.Added | Note.Weakened | Note.Unwaited;
export const TAG_SHIFT = 6;
export const NOTES = (1 << TAG_SHIFT) - 1;

/** A saved state is a list of rows. `From` is the node of the graph that the mark arrived from. */
export const Row = { Cell: 0, Remaining: 1, Producer: 2, Note: 3, From: 4, Length: 5 } as const;
export type State = number[];

const Cell = { Deadline: 0, Producer: 1, Note: 2, Length: 3 } as const;
const NO_DOUBT = -1;
const NOT_PENDING = -1;

/** An instruction meets a pending mark. */
export interface Hit {
  readonly check: LiveCheck;
  /** The track's number times `PLACES`, plus the place; -1 if the instruction is wrong by itself. */
  readonly cell: number;
  /** The ticks that the mark has yet to go. */
  readonly missing: number;
  readonly producer: number;
  /** The `Note`s of that mark, and the `CHANGES` of all others that the check meets. */
  readonly notes: number;
}

export class Scoreboard {
  /** Those of the instruction in hand. Set them before `run` and the like. */
  uses: Int32Array = new Int32Array(1);
  useStart = 0;
  bankMode = 0;
  /** The place of the first AGPR. */
  agprPlace: number = FIRST_VGPR_PLACE + BANK_SIZE;

  readonly #tracks: readonly LiveTrack[];
  readonly #cells: Int32Array;
  /** By place, the set of the tracks whose cells there are in use. */
  readonly #marked = new Int32Array(PLACES);
  /** The places that may have some, and the tracks. */
  readonly #places: number[] = [];
  readonly #isListed = new Uint8Array(PLACES);
  #present = 0;
  /** By clock: the time, the deadline up to which a wait has retired marks, and the latest deadline. */
  readonly #now: Int32Array;
  readonly #floor: Int32Array;
  readonly #latest: Int32Array;
  /** By clock: the marks of instructions before this one are doubtful. */
  readonly #doubtBefore: Int32Array;
  readonly #capacities: Int32Array;
  readonly #counts: readonly LiveTrack[];

  constructor(readonly steps: Steps) {
    this.#tracks = steps.tracks;
    this.#cells = new Int32Array(steps.tracks.length * PLACES * Cell.Length);
    [this.#now, this.#floor, this.#latest, this.#doubtBefore] = [0, 0, 0, 0].map(() =>
      new Int32Array(steps.clocks.length)
    );
    this.#capacities = Int32Array.from(steps.clocks, ({ capacity = 0 }) => capacity);
    this.#counts = steps.tracks.filter(({ track }) => track.kind === "count");
  }

  /** Starts a block. */
  load(state: Readonly<State>): void {
    const cells = this.#cells;
    for (const place of this.#places) this.#marked[place] = this.#isListed[place] = 0;
    this.#places.length = this.#present = 0;
    for (let track = 0; track < this.#tracks.length; track++) cells[(track * PLACES + WAVE) * Cell.Length] = 0;
    for (let clock = 0; clock < this.#now.length; clock++) {
      this.#now[clock] = this.#floor[clock] = this.#latest[clock] = 0;
      this.#doubtBefore[clock] = NO_DOUBT;
    }
    for (let row = 0; row < state.length; row += Row.Length) {
      const track = this.#tracks[state[row] / PLACES | 0];
      const note = state[row + Row.Note] | Note.Entered;
      this.#write(track, state[row] % PLACES, state[row + Row.Remaining], state[row + Row.Producer], note);
    }
  }

  /** The pending marks, as arriving from `node`. */
  save(node: number): State {
    const state: State = [];
    const add = (track: LiveTrack, place: number): void => {
      const note = this.#noteOf(track, place);
      if (note === NOT_PENDING) return;
      if (track.principals.length > 0 && track.principals.every((n) => this.#noteOf(this.#tracks[n], place) < 0)) {
        return;
      }
      const cell = track.number * PLACES + place;
      const at = cell * Cell.Length;
      const own = this.#cells[at + Cell.Note] & ~CHANGES | note & (CHANGES | Note.Doubtful);
      state.push(cell, this.#remaining(track, at), this.#cells[at + Cell.Producer], own, node);
    };
    for (const place of this.#places) {
      for (let rest = this.#marked[place]; rest !== 0; rest &= rest - 1) {
        add(this.#tracks[31 - Math.clz32(rest & -rest)], place);
      }
    }
    for (const track of this.#tracks) if (track.bit === 0) add(track, WAVE);
    return state;
  }

  /** What an instruction does before it meets the marks. */
  begin({ waits, mayDrain, interlocks }: Step, index: number): void {
    for (let n = 0; n < waits.length; n += 2) this.wait(waits[n], waits[n + 1]);
    for (let n = 0; n < mayDrain.length; n++) this.#doubtBefore[mayDrain[n]] = index;
    for (let n = 0; n < interlocks.length; n++) {
      const { track, operands, frees = track.clock } = interlocks[n];
      if (!(this.#present & track.bit) || this.#latest[frees] <= this.#threshold(frees)) continue;
      this.#forEachPlace(operands, (place) => {
        const note = this.#noteOn(track, place);
        if (note === NOT_PENDING) return;
        const producer = note & Note.Entered
          ? -1
          : this.#cells[(track.number * PLACES + place) * Cell.Length + Cell.Producer];
        const before = interlocks[n].frees === undefined ? producer + 1 : index;
        this.#doubtBefore[frees] = Math.max(this.#doubtBefore[frees], before);
      });
    }
  }

  wait(clock: number, count: number): void {
    const capacity = this.#capacities[clock];
    if (capacity === 0) {
      this.#now[clock] = Math.max(this.#now[clock], this.#latest[clock]);
      this.#present &= ~this.steps.tracksOfClock[clock];
      return;
    }
    const floor = this.#floor[clock] = Math.max(this.#floor[clock], this.#now[clock] + capacity - count);
    if (floor >= this.#latest[clock]) this.#present &= ~this.steps.tracksOfClock[clock];
    for (const track of this.#counts) {
      const at = (track.number * PLACES + WAVE) * Cell.Length;
      if (track.clock === clock && this.#cells[at] > count) this.#cells[at] = count;
    }
  }

  /** A quick test. If it fails, `hits` would find none. */
  mayHit({ checked, checkedByOperand, wideChecks }: Step): boolean {
    for (let n = 0; n < wideChecks.length; n++) {
      const { track, slack } = wideChecks[n];
      if (track === undefined || (this.#present & track.bit) !== 0) return true;
      if (this.#excess(track, (track.number * PLACES + WAVE) * Cell.Length) > slack) return true;
    }
    const present = this.#present;
    if ((checked & present) === 0) return false;
    const marked = this.#marked;
    if (marked[WAVE] & checked & present && this.#refresh(WAVE, checked)) return true;
    const { uses } = this;
    for (let n = this.useStart, use; (use = uses[n]) !== NO_USE; n++) {
      const tracks = checkedByOperand[useBit(use)] & present;
      if (tracks === 0) continue;
      const first = this.#firstPlace(use);
      if (first < 0) return true;
      for (let place = first, end = first + useCount(use); place < end; place++) {
        if (marked[place] & tracks && this.#refresh(place, tracks)) return true;
      }
    }
    return false;
  }

  /** For each check that fails, the mark that matters most. */
  hits({ checks }: Step): Hit[] {
    const hits: Hit[] = [];
    for (const check of checks) {
      const { track } = check;
      if (track === undefined) hits.push({ check, cell: -1, missing: 1, producer: NO_PRODUCER, notes: 0 });
      if (track === undefined || (track.bit !== 0 && !(this.#present & track.bit))) continue;
      let best: Hit | undefined;
      let changes = 0;
      const meet = (place: number, operandPlace: number = place): void => {
        const hit = this.#hitAt(check, track, place, operandPlace);
        if (hit === undefined) return;
        changes |= hit.notes & CHANGES;
        if (best === undefined || rank(hit) > rank(best)) best = hit;
      };
      if (track.bit === 0) meet(WAVE);
      else if (check.operands === ALL_PLACES) this.#places.forEach((place) => meet(place));
      else {
        this.#forEachPlace(check.operands, (place) => {
          meet(place);
          if (this.#marked[WAVE] & track.bit) meet(WAVE, place);
        });
      }
      if (best !== undefined) hits.push({ ...best, notes: best.notes | changes });
    }
    return hits;
  }

  /** What an instruction does after it has met the marks. */
  finish({ ticks, marks }: Step, index: number, note: number): void {
    for (let n = 0; n < ticks.length; n += 3) {
      const pause = ticks[n + 2] === NO_TRACK ? NOT_PENDING : this.#noteOf(this.#tracks[ticks[n + 2]], WAVE);
      if (pause === NOT_PENDING) this.#now[ticks[n]] += ticks[n + 1];
      else {
        this.#doubtBefore[ticks[n]] = index;
        if (pause & CHANGES) this.noteAll(ticks[n], Note.Weakened);
      }
    }
    for (let n = 0; n < marks.length; n++) this.mark(marks[n], index, note);
  }

  tick(clock: number, amount: number): void {
    this.#now[clock] += amount;
  }

  mark(mark: LiveMark, index: number, note: number): void {
    const { track, operands, length } = mark;
    if (track.bit === 0) return this.#markWave(mark, index, note);
    const deadline = this.#now[track.clock] + length;
    const { uses } = this;
    for (let n = this.useStart, use; (use = uses[n]) !== NO_USE; n++) {
      if ((operands >> useBit(use) & 1) === 0) continue;
      const first = this.#firstPlace(use);
      if (first >= 0 && track.isPlain) this.#markRange(track, first, first + useCount(use), deadline, index, note);
      else {
        const full = note | mark.tag << TAG_SHIFT | (first < 0 ? Note.Doubtful : 0);
        this.#forEachPlaceOf(use, (place) => {
          this.#markPlace(track, place, deadline, index, full);
          if (track.track.coversPairs) this.#markPlace(track, place ^ 1, deadline, index, full);
        });
      }
    }
  }

  /**
   * Adds a note to a clock's pending marks, and gives their producers. With `count`, only to those that a wait for it
   * would retire, or that may stand for some.
   */
  noteAll(clock: number, note: number, count: number = 0): number[] {
    const producers: number[] = [];
    for (const track of this.#tracks) {
      if (track.clock !== clock) continue;
      const most = this.#capacities[clock] === 0 || track.isCumulative ? Infinity : this.#capacities[clock] - count;
      for (const place of track.bit === 0 ? [WAVE] : this.#places) {
        const at = (track.number * PLACES + place) * Cell.Length;
        if (!this.#isPending(track, place) || this.#remaining(track, at) > most) continue;
        if (track.track.kind === "count" && this.#cells[at] <= count) continue;
        this.#cells[at + Cell.Note] |= note;
        producers.push(this.#cells[at + Cell.Producer]);
      }
    }
    return producers;
  }

  #threshold(clock: number): number {
    return Math.max(this.#now[clock], this.#floor[clock]);
  }

  /** The cell of a count holds that. */
  #remaining({ track, clock }: LiveTrack, at: number): number {
    return track.kind === "count" ? this.#cells[at] : this.#cells[at] - this.#now[clock];
  }

  /** The same, or 0 if a wait has retired the mark. */
  #excess(track: LiveTrack, at: number): number {
    return track.track.kind === "count" || this.#cells[at] > this.#floor[track.clock] ? this.#remaining(track, at) : 0;
  }

  /** Whatever its companions say. */
  #isPending(track: LiveTrack, place: number): boolean {
    return (track.bit === 0 || (this.#marked[place] & track.bit) !== 0) &&
      this.#excess(track, (track.number * PLACES + place) * Cell.Length) > 0;
  }

  /** The note of a pending mark, with its companions' changes; else `NOT_PENDING`. */
  #noteOf(track: LiveTrack, place: number): number {
    if (!this.#isPending(track, place)) return NOT_PENDING;
    const at = (track.number * PLACES + place) * Cell.Length;
    let note = this.#cells[at + Cell.Note];
    const before = this.#doubtBefore[track.clock];
    if (before !== NO_DOUBT && (note & Note.Entered || this.#cells[at + Cell.Producer] < before)) note |= Note.Doubtful;
    for (const companion of track.companions) {
      if (!this.#isPending(this.#tracks[companion], place)) return NOT_PENDING;
      note |= this.#cells[(companion * PLACES + place) * Cell.Length + Cell.Note] & CHANGES;
    }
    return note;
  }

  /** The same for a place, or else for a mark that may be on any. */
  #noteOn(track: LiveTrack, place: number): number {
    const note = track.bit === 0 ? NOT_PENDING : this.#noteOf(track, place);
    return note !== NOT_PENDING || (track.bit !== 0 && !mayMark(track, place)) ? note : this.#noteOf(track, WAVE);
  }

  #hitAt(check: LiveCheck, track: LiveTrack, place: number, operandPlace: number): Hit | undefined {
    let notes = this.#noteOf(track, place);
    if (notes === NOT_PENDING || (check.except !== 0 && notes >> TAG_SHIFT === check.except)) return undefined;
    const cell = track.number * PLACES + place;
    const missing = this.#remaining(track, cell * Cell.Length) - check.slack;
    if (missing <= 0) return undefined;
    for (const other of check.also) {
      const note = this.#noteOn(other, operandPlace);
      if (note === NOT_PENDING) return undefined;
      notes |= note & (CHANGES | Note.Doubtful);
    }
    const isInDoubt = (check.certainIf !== undefined && !this.#isPending(this.#tracks[check.certainIf], WAVE)) ||
      (operandPlace >= FIRST_VGPR_PLACE && place !== WAVE && this.bankMode > 0xff);
    if (isInDoubt) notes |= Note.Doubtful;
    return { check, cell, missing, producer: this.#cells[cell * Cell.Length + Cell.Producer], notes: notes & NOTES };
  }

  /** Clears the expired cells of some tracks at a place, and says whether any of theirs is left. */
  #refresh(place: number, tracks: number): boolean {
    for (let rest = this.#marked[place] & tracks; rest !== 0; rest &= rest - 1) {
      const track = this.#tracks[31 - Math.clz32(rest & -rest)];
      if (this.#cells[(track.number * PLACES + place) * Cell.Length] > this.#threshold(track.clock)) return true;
      this.#marked[place] &= ~track.bit;
    }
    return false;
  }

  /** -1 if its bank is not known. */
  #firstPlace(use: number): number {
    if (!isVectorUse(use)) return useFirst(use);
    const slot = useSlot(use);
    if (slot >= BankSlot.None) return (slot === BankSlot.None ? FIRST_VGPR_PLACE : this.agprPlace) + useFirst(use);
    const mode = this.bankMode >> 2 * slot;
    return mode & 0x300 ? -1 : FIRST_VGPR_PLACE + (mode & 3) * BANK_SIZE + useFirst(use);
  }

  #forEachPlaceOf(use: number, visit: (place: number) => void): void {
    const known = this.#firstPlace(use);
    for (let bank = 0; bank < (known < 0 ? VGPR_LIMIT : 1); bank += BANK_SIZE) {
      const first = known < 0 ? FIRST_VGPR_PLACE + bank + useFirst(use) : known;
      for (let place = first; place < first + useCount(use); place++) visit(place);
    }
  }

  #forEachPlace(operands: number, visit: (place: number) => void): void {
    for (let n = this.useStart, use; (use = this.uses[n]) !== NO_USE; n++) {
      if (operands >> useBit(use) & 1) this.#forEachPlaceOf(use, visit);
    }
  }

  #markRange(
    { number, bit, clock }: LiveTrack,
    first: number,
    end: number,
    deadline: number,
    index: number,
    note: number,
  ): void {
    const cells = this.#cells;
    const marked = this.#marked;
    for (let place = first, at = (number * PLACES + first) * Cell.Length; place < end; place++, at += Cell.Length) {
      if (marked[place] & bit && cells[at] > deadline) continue;
      if (marked[place] === 0) this.#list(place);
      marked[place] |= bit;
      cells[at] = deadline;
      cells[at + Cell.Producer] = index;
      cells[at + Cell.Note] = note;
    }
    this.#present |= bit;
    if (deadline > this.#latest[clock]) this.#latest[clock] = deadline;
  }

  #markPlace(track: LiveTrack, place: number, deadline: number, index: number, note: number): void {
    if (!mayMark(track, place)) return;
    if (track.onlyIf !== NO_TRACK) {
      const condition = this.#noteOn(this.#tracks[track.onlyIf], place);
      if (condition === NOT_PENDING) return;
      note |= condition & (CHANGES | Note.Doubtful);
    }
    const at = (track.number * PLACES + place) * Cell.Length;
    if (!this.#isPending(track, place)) this.#retirePrincipals(track, place);
    else {
      const old = this.#cells[at + Cell.Note];
      if (old >> TAG_SHIFT !== note >> TAG_SHIFT) {
        // The new mark may hide nothing of the old, so it answers for both.
        note = note & NOTES | old & CHANGES;
        this.#cells[at + Cell.Note] = old & NOTES | note & CHANGES;
      }
      if (this.#cells[at] > deadline) return;
    }
    this.#write(track, place, deadline, index, note);
  }

  #markWave({ track, length, tag }: LiveMark, index: number, note: number): void {
    const cells = this.#cells;
    const at = (track.number * PLACES + WAVE) * Cell.Length;
    const now = this.#now[track.clock];
    const deadline = track.track.kind === "count"
      ? Math.min(cells[at] + 1, length)
      : length === WHILE_BUSY
      ? this.#latest[track.clock]
      : now + length;
    if (track.isCumulative && this.#isPending(track, WAVE)) {
      const old = cells[at + Cell.Note];
      // A refusal names the instruction that lost its wait.
      if (old & Note.Unwaited) index = cells[at + Cell.Producer];
      note |= old & CHANGES;
    }
    if (track.isPlain && cells[at] <= deadline) this.#write(track, WAVE, deadline, index, note);
    else this.#markPlace(track, WAVE, deadline, index, note | tag << TAG_SHIFT);
  }

  #retirePrincipals({ principals }: LiveTrack, place: number): void {
    for (const principal of principals) this.#cells[(principal * PLACES + place) * Cell.Length] = 0;
  }

  #write(track: LiveTrack, place: number, deadline: number, producer: number, note: number): void {
    const at = (track.number * PLACES + place) * Cell.Length;
    this.#cells[at] = deadline;
    this.#cells[at + Cell.Producer] = producer;
    this.#cells[at + Cell.Note] = note;
    if (deadline > this.#latest[track.clock] && track.track.kind !== "count") this.#latest[track.clock] = deadline;
    if (track.bit === 0) return;
    this.#list(place);
    this.#marked[place] |= track.bit;
    this.#present |= track.bit;
  }

  #list(place: number): void {
    if (this.#isListed[place] === 0) this.#places.push(place);
    this.#isListed[place] = 1;
  }
}

function mayMark({ track: { within } }: LiveTrack, place: number): boolean {
  return within === undefined || within.some(([first, last]) => place >= first && place <= last);
}

function rank({ notes, missing }: Hit): number {
  return (notes & Note.Unwaited ? 1 << 20 : 0) + (notes & Note.Doubtful ? 0 : 1 << 16) + missing;
}
