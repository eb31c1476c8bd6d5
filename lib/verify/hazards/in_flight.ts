/**
 * What is in flight on one track: a list with a row for each operand that an instruction has marked. A row has the time
 * at which it is due on the track's clock, and on that of each companion, and is pending until the first of those comes.
 *
 * @module
 */

import type { Track } from "../../isa/rules/types.ts";
import { endOf, firstOf, PLACES, RANGE_BITS, rangeOf } from "./ranges.ts";

/** `Key` is a range, with the mark's tag above it and then `EXPOSED`. `Due` is the first of the times. */
const Column = { Key: 0, Maker: 1, Due: 2 } as const;
const TAG_MASK = 0xff;
/** A wait or a tick that the source had for this mark is gone. */
const EXPOSED = TAG_MASK + 1 << RANGE_BITS;
const FIRST_ROWS = 64;
export const NO_ROW = -1;

export const tagged = (range: number, tag: number): number => range | tag << RANGE_BITS;

/** Who made a mark: a position of the new code, and whether that is added code. 0 is code outside the object. */
export const makerOf = (at: number, isAdded: boolean): number => 2 * at + (isAdded ? 1 : 0);
export const positionOf = (maker: number): number => maker >> 1;
export const isAddedMaker = (maker: number): boolean => (maker & 1) === 1;

/** Rows in the order of their keys, one for each, with times that count from now. Never changed. */
export type Snapshot = readonly number[];
export const NOTHING: Snapshot = [];

/** Of two marks the longer is the worse, and of two as long the source's. */
export function isWorse(due: number, maker: number, otherDue: number, otherMaker: number): boolean {
  return due > otherDue || (due === otherDue && isAddedMaker(otherMaker) && !isAddedMaker(maker));
}

export class InFlight {
  readonly #width: number;
  readonly clock: number;
  #rows: Int32Array;
  #end = 0;
  /** When the last row is due on the track's own clock. */
  latest = 0;
  /** No row of added code is due later. */
  latestAdded = 0;
  /** A bit for each place of the rows before `#summarised`, pending or not. */
  readonly #summary = new Int32Array(PLACES / 32);
  #summarised = 0;
  /** What the list held when `#age` gave `#savedAge`, if it has not changed since. */
  #saved: Snapshot | undefined = NOTHING;
  #savedAge = 0;

  /**
   * `bit` stands for the list in a set. `clocks` are indexes into `times`: the track's own, and then those of its
   * companions.
   */
  constructor(
    readonly track: Track,
    readonly bit: number,
    private readonly times: Int32Array,
    readonly clocks: readonly number[],
  ) {
    this.#width = Column.Due + clocks.length;
    this.clock = clocks[0];
    this.#rows = new Int32Array(FIRST_ROWS * this.#width);
  }

  /** The ticks that the longest mark has to go; 0 or less if none is pending. */
  get longest(): number {
    return this.latest - this.times[this.clock];
  }

  /** False only if no mark of added code is pending. */
  get hasAddedMarks(): boolean {
    return this.latestAdded > this.times[this.clock];
  }

  remaining(row: number): number {
    return this.#rows[row + Column.Due] - this.times[this.clock];
  }

  maker(row: number): number {
    return this.#rows[row + Column.Maker];
  }

  /** `companions` has the length of the mark on each of them. */
  add(key: number, maker: number, length: number, companions: readonly number[]): void {
    const { times, clocks } = this;
    const now = times[this.clock];
    const due = now + length;
    if (this.latest <= now) this.#empty();
    let rows = this.#rows;
    let row = this.#end - this.#width;
    if (row < 0 || rows[row + Column.Key] !== key || clocks.length > 1) {
      if (this.#end === rows.length) rows = this.#makeRoom();
      row = this.#end;
      this.#end += this.#width;
    } else if (isWorse(rows[row + Column.Due], rows[row + Column.Maker], due, maker)) return;
    this.#saved = undefined;
    rows[row + Column.Key] = key;
    rows[row + Column.Maker] = maker;
    rows[row + Column.Due] = due;
    for (let n = 1; n < clocks.length; n++) rows[row + Column.Due + n] = times[clocks[n]] + companions[n - 1];
    if (due > this.latest) this.latest = due;
    if (due > this.latestAdded && isAddedMaker(maker)) this.latestAdded = due;
  }

  /** Drops the rows that have at most `most` ticks to go on the `n`th clock. */
  retire(n: number, most: number): void {
    if (this.#end === 0) return;
    if (n === 0 && this.longest <= most) this.clear();
    else this.#sweep(n, this.times[this.clocks[n]] + most);
  }

  /** For a track that counts, whose clock stands still. */
  lowerTo(count: number): void {
    if (count === 0) return this.clear();
    if (this.longest <= count) return;
    for (let row = 0; row < this.#end; row += this.#width) {
      this.#rows[row + Column.Due] = Math.min(this.#rows[row + Column.Due], count);
    }
    this.latest = count;
    this.#saved = undefined;
  }

  /** Notes of the rows with at most `most` ticks to go that they have lost a wait or a tick. */
  expose(most: number): void {
    for (let row = 0; row < this.#end; row += this.#width) {
      if (this.remaining(row) <= most) this.#rows[row + Column.Key] |= EXPOSED;
    }
    this.#saved = undefined;
  }

  /** A quick test. If it fails, no pending row has a place of the range. */
  mayHold(range: number): boolean {
    if (this.#summarised < this.#end) this.#summarise();
    const last = endOf(range) - 1;
    let word = firstOf(range) >> 5;
    let bits = -1 << firstOf(range);
    for (; word < last >> 5; word++, bits = -1) if (this.#summary[word] & bits) return true;
    return (this.#summary[word] & bits & -1 >>> ~last) !== 0;
  }

  /** Whether some pending row has a place of the range. */
  holds(range: number): boolean {
    return this.longest > 0 && this.mayHold(range) &&
      ((this.#saved !== undefined && this.#savedAge === this.#age()) || this.worst(range, 0, false) !== NO_ROW);
  }

  /**
   * The worst pending row with a place of the range, and without the tag `except`. It is valid until the next call.
   * Only a place that all of `also` hold counts.
   */
  worst(range: number, except: number, isExposed: boolean, also?: readonly InFlight[]): number {
    const rows = this.#rows;
    const first = firstOf(range);
    const end = endOf(range);
    let worst = NO_ROW;
    let isStale = false;
    for (let row = 0; row < this.#end; row += this.#width) {
      const key = rows[row + Column.Key];
      if (firstOf(key) >= end || endOf(key) <= first) continue;
      if (!this.#isPending(row)) isStale = true;
      else if (
        (except === 0 || (key >> RANGE_BITS & TAG_MASK) !== except) && (!isExposed || key & EXPOSED) &&
        (worst === NO_ROW ||
          isWorse(rows[row + Column.Due], this.maker(row), rows[worst + Column.Due], this.maker(worst))) &&
        (also === undefined || holdOnePlace(also, Math.max(first, firstOf(key)), Math.min(end, endOf(key))))
      ) worst = row;
    }
    if (isStale && worst === NO_ROW) this.#sweep(0, 0);
    return worst;
  }

  save(): Snapshot {
    if (this.longest <= 0) return NOTHING;
    if (this.#saved !== undefined && this.#savedAge === this.#age()) return this.#saved;
    this.#tidy();
    const { times, clocks } = this;
    const rows = this.#rows;
    const saved: number[] = [];
    for (let row = 0; row < this.#end; row += this.#width) {
      saved.push(rows[row + Column.Key], rows[row + Column.Maker]);
      for (let n = 0; n < clocks.length; n++) saved.push(rows[row + Column.Due + n] - times[clocks[n]]);
    }
    this.#savedAge = this.#age();
    // A copy has no room to grow, which in a short list is most of its memory.
    return this.#saved = saved.length === 0 ? NOTHING : saved.slice();
  }

  load(saved: Snapshot): void {
    if (saved === this.#saved && (saved === NOTHING || this.#savedAge === this.#age())) return;
    this.#empty();
    const { times, clocks } = this;
    if (saved.length > this.#rows.length) this.#rows = new Int32Array(2 * saved.length);
    const rows = this.#rows;
    for (let row = 0; row < saved.length; row += this.#width) {
      rows[row + Column.Key] = saved[row + Column.Key];
      rows[row + Column.Maker] = saved[row + Column.Maker];
      for (let n = 0; n < clocks.length; n++) {
        rows[row + Column.Due + n] = saved[row + Column.Due + n] + times[clocks[n]];
      }
      this.latest = Math.max(this.latest, rows[row + Column.Due]);
      if (isAddedMaker(this.maker(row))) this.latestAdded = Math.max(this.latestAdded, rows[row + Column.Due]);
    }
    this.#end = saved.length;
    this.#saved = saved;
    this.#savedAge = this.#age();
  }

  clear(): void {
    this.load(NOTHING);
  }

  /** The marks of both. That is `ours` itself if `theirs` adds nothing. */
  join(ours: Snapshot, theirs: Snapshot): Snapshot {
    if (ours === theirs || theirs === NOTHING) return ours;
    if (ours === NOTHING) return theirs;
    const width = this.#width;
    const both: number[] = [];
    let hasGrown = false;
    for (let a = 0, b = 0; a < ours.length || b < theirs.length;) {
      const order = a === ours.length ? 1 : b === theirs.length ? -1 : ours[a + Column.Key] - theirs[b + Column.Key];
      const row = both.length;
      for (let column = 0; column < width; column++) both.push(order > 0 ? theirs[b + column] : ours[a + column]);
      if (order > 0 || (order === 0 && this.#merge(both, row, theirs, b))) hasGrown = true;
      if (order <= 0) a += width;
      if (order >= 0) b += width;
    }
    return hasGrown ? both : ours;
  }

  /** Makes a row stand for another with its key too, and says whether that changed it. */
  #merge(rows: number[] | Int32Array, row: number, others: ArrayLike<number>, other: number): boolean {
    const maker = others[other + Column.Maker];
    let hasGrown = isWorse(others[other + Column.Due], maker, rows[row + Column.Due], rows[row + Column.Maker]);
    if (hasGrown) rows[row + Column.Maker] = maker;
    for (let column: number = Column.Due; column < this.#width; column++) {
      if (others[other + column] <= rows[row + column]) continue;
      rows[row + column] = others[other + column];
      hasGrown = true;
    }
    return hasGrown;
  }

  /** Changes whenever one of the clocks ticks. */
  #age(): number {
    let age = 0;
    for (let n = 0; n < this.clocks.length; n++) age += this.times[this.clocks[n]];
    return age;
  }

  #isPending(row: number): boolean {
    const { times, clocks } = this;
    for (let n = 0; n < clocks.length; n++) if (this.#rows[row + Column.Due + n] <= times[clocks[n]]) return false;
    return true;
  }

  #empty(): void {
    this.#forgetSummary();
    this.#end = this.latest = this.latestAdded = 0;
  }

  #summarise(): void {
    const summary = this.#summary;
    for (let row = this.#summarised; row < this.#end; row += this.#width) {
      const key = this.#rows[row + Column.Key];
      const last = endOf(key) - 1;
      let word = firstOf(key) >> 5;
      let bits = -1 << firstOf(key);
      for (; word < last >> 5; word++, bits = -1) summary[word] |= bits;
      summary[word] |= bits & -1 >>> ~last;
    }
    this.#summarised = this.#end;
  }

  #forgetSummary(): void {
    for (let row = 0; row < this.#summarised; row += this.#width) {
      const key = this.#rows[row + Column.Key];
      for (let word = firstOf(key) >> 5; word <= endOf(key) - 1 >> 5; word++) this.#summary[word] = 0;
    }
    this.#summarised = 0;
  }

  /** Drops the rows that are not pending, and those that are due by `time` on the `n`th clock. */
  #sweep(n: number, time: number): void {
    const rows = this.#rows;
    const width = this.#width;
    let end = 0;
    let latest = 0;
    for (let row = 0; row < this.#end; row += width) {
      if (rows[row + Column.Due + n] <= time || !this.#isPending(row)) {
        if (this.#summarised > 0) this.#forgetSummary();
        this.#saved = undefined;
        continue;
      }
      if (end < row) { for (let column = 0; column < width; column++) rows[end + column] = rows[row + column]; }
      latest = Math.max(latest, rows[end + Column.Due]);
      end += width;
    }
    this.#end = end;
    this.latest = latest;
    this.latestAdded = Math.min(this.latestAdded, latest);
  }

  /** Leaves one pending row for each key, in their order. Most rows are in order already. */
  #tidy(): void {
    this.#sweep(0, 0);
    this.#forgetSummary();
    const rows = this.#rows;
    const width = this.#width;
    let end = 0;
    for (let row = 0; row < this.#end; row += width) {
      const key = rows[row + Column.Key];
      let place = end;
      while (place > 0 && rows[place - width + Column.Key] > key) place -= width;
      if (place > 0 && rows[place - width + Column.Key] === key) {
        this.#merge(rows, place - width, rows, row);
        continue;
      }
      for (let column = 0; column < width && place < row; column++) {
        const value = rows[row + column];
        for (let to = end; to > place; to -= width) rows[to + column] = rows[to - width + column];
        rows[place + column] = value;
      }
      end += width;
    }
    this.#end = end;
  }

  #makeRoom(): Int32Array {
    this.#sweep(0, 0);
    if (4 * this.#end > 3 * this.#rows.length) this.#tidy();
    if (2 * this.#end > this.#rows.length) {
      const rows = new Int32Array(2 * this.#rows.length);
      rows.set(this.#rows);
      this.#rows = rows;
    }
    return this.#rows;
  }
}

function holdOnePlace(lists: readonly InFlight[], first: number, end: number): boolean {
  for (let place = first; place < end; place++) {
    if (lists.every((list) => list.holds(rangeOf(place, place + 1)))) return true;
  }
  return false;
}
