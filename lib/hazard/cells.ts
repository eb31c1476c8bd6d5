/**
 * Where the marks of one block are stored.
 *
 * A matrix instruction marks a hundred registers or more, and mostly the same tuples again and again. So the places of
 * each track are cut into *runs*, and a run has one mark, in its first cell. Runs outlast their marks: any way of
 * cutting a track is right, and the last one is likely to fit.
 *
 * @module
 */

import { withRoom } from "../support/arrays.ts";
import { PLACES } from "./marks.ts";
import type { LiveTrack } from "./steps.ts";

/** In the first cell of a run, `Span` is the number of its other cells. In those it is minus the distance to the first. */
export const Cell = { Deadline: 0, Producer: 1, Note: 2, Span: 3, Length: 4 } as const;

export function cellAt({ firstCell }: LiveTrack, place: number): number {
  return (firstCell + place) * Cell.Length;
}

export class Cells {
  /** It is replaced only by `makeRoom`. */
  values: Int32Array = new Int32Array(0);
  /** By place, the set of the tracks of registers whose marks there count. That is the same throughout a run. */
  readonly marked: Int32Array = new Int32Array(PLACES);
  /** The set of the tracks that may have a pending mark anywhere. */
  present: number = 0;
  /** The first place of every run that is `marked`, in no order, and perhaps other places too. */
  readonly places: Uint16Array = new Uint16Array(PLACES);
  placeCount: number = 0;
  readonly #isListed = new Uint8Array(PLACES);

  makeRoom(trackCount: number): void {
    this.values = withRoom(this.values, trackCount * PLACES * Cell.Length);
  }

  /** Drops the marks on registers. */
  clear(): void {
    if (this.placeCount > 0) this.marked.fill(0);
    for (let n = 0; n < this.placeCount; n++) this.#isListed[this.places[n]] = 0;
    this.placeCount = this.present = 0;
  }

  /** The first place of the run that a place is in. */
  startOf(track: LiveTrack, place: number): number {
    return place + Math.min(0, this.values[cellAt(track, place) + Cell.Span]);
  }

  /** The place after the run that starts at `first`. */
  endOf(track: LiveTrack, first: number): number {
    return first + 1 + this.values[cellAt(track, first) + Cell.Span];
  }

  /** Where the mark on a place is. */
  markAt(track: LiveTrack, place: number): number {
    return cellAt(track, this.startOf(track, place));
  }

  isRun(track: LiveTrack, first: number, end: number): boolean {
    return this.endOf(track, first) === end;
  }

  /** Makes a run start at a place. No mark changes. */
  cut(track: LiveTrack, place: number): void {
    const first = this.startOf(track, place);
    if (first === place) return;
    const { values } = this;
    const from = cellAt(track, first);
    const to = cellAt(track, place);
    this.#span(track, place, this.endOf(track, first));
    values[from + Cell.Span] = place - first - 1;
    values[to + Cell.Deadline] = values[from + Cell.Deadline];
    values[to + Cell.Producer] = values[from + Cell.Producer];
    values[to + Cell.Note] = values[from + Cell.Note];
    if (this.marked[place] & track.bit) this.#list(place);
  }

  /** Makes one run of places that have equal marks, or none. */
  fuse(track: LiveTrack, first: number, end: number): void {
    this.cut(track, first);
    this.cut(track, end);
    this.#span(track, first, end);
  }

  /** Lets the mark of a run count. Gives the set of the tracks that had one on any of its places. */
  enter({ bit }: LiveTrack, first: number, end: number): number {
    const { marked } = this;
    let before = 0;
    for (let place = first; place < end; place++) {
      before |= marked[place];
      marked[place] |= bit;
    }
    this.#list(first);
    return before;
  }

  /** Drops the marks of whole runs. */
  drop({ bit }: LiveTrack, first: number, end: number): void {
    const { marked } = this;
    for (let place = first; place < end; place++) marked[place] &= ~bit;
  }

  #span(track: LiveTrack, first: number, end: number): void {
    const { values } = this;
    const at = cellAt(track, first) + Cell.Span;
    values[at] = end - first - 1;
    for (let n = 1; n < end - first; n++) values[at + n * Cell.Length] = -n;
  }

  #list(place: number): void {
    if (this.#isListed[place] === 0) this.places[this.placeCount++] = place;
    this.#isListed[place] = 1;
  }
}
