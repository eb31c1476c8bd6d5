/**
 * What happens to saved marks between blocks: where paths meet, and at calls and returns.
 *
 * @module
 */

import { withRoom } from "../support/arrays.ts";
import { CHANGES, DOUBTS, NO_PRODUCER, Note, NOTES, PLACES, rank, Row, type State, TAG_SHIFT, WAVE } from "./marks.ts";
import type { Steps } from "./steps.ts";

/** These hold only if they do on every path. */
const UNANIMOUS = Note.Doubtful | Note.Inherited;
export const NO_ROW = -1;

/** By cell, one more than where its row is within the state in hand. All zero between calls, even after one fails. */
let rowsByCell: Int32Array = new Int32Array(0);

/** A state for each node of a graph, all in one array. */
export class States {
  /** It is replaced as it grows. */
  rows: Int32Array = new Int32Array(0);
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  /** By node, how far its state can grow where it is. */
  readonly #limits: Int32Array;
  #used = 0;

  constructor(nodeCount: number, readonly steps: Steps) {
    const columns = new Int32Array(3 * nodeCount);
    this.starts = columns.subarray(0, nodeCount);
    this.ends = columns.subarray(nodeCount, 2 * nodeCount);
    this.#limits = columns.subarray(2 * nodeCount);
    rowsByCell = withRoom(rowsByCell, steps.tracks.length * PLACES + 1);
  }

  rowOf(node: number, cell: number): number {
    for (let row = this.starts[node]; row < this.ends[node]; row += Row.Length) {
      if (this.rows[row + Row.Cell] <= cell && cell < this.rows[row + Row.End]) return row;
    }
    return NO_ROW;
  }

  /** Adds marks to those of a node, and says whether that changed them. */
  join(node: number, state: State): boolean {
    const { rows: others, end } = state;
    if (end === 0) return false;
    if (this.ends[node] === this.starts[node]) {
      this.#makeRoom(node, end);
      const { rows } = this;
      for (let from = 0, to = this.starts[node]; from < end; from++) rows[to++] = others[from];
      this.ends[node] += end;
      return true;
    }
    this.#index(node);
    try {
      return this.#joinIndexed(node, state);
    } finally {
      this.#forget(node);
    }
  }

  #joinIndexed(node: number, { rows: others, end }: State): boolean {
    let hasChanged = false;
    for (let from = 0; from < end; from += Row.Length) {
      const last = others[from + Row.End];
      for (let cell = others[from + Row.Cell], next; cell < last; cell = next) {
        next = endOfRow(cell, last);
        if (rowsByCell[cell] === 0) {
          this.#append(node, others, from, cell, next);
          hasChanged = true;
          continue;
        }
        this.#cut(node, cell);
        this.#cut(node, next);
        if (merge(this.rows, this.#indexedRow(node, cell), others, from)) hasChanged = true;
      }
    }
    return hasChanged;
  }

  /** Fills `state` with the marks of an empty node, as it hands them on. */
  passOn(node: number, state: State): void {
    const { rows } = this;
    state.end = 0;
    for (let row = this.starts[node]; row < this.ends[node]; row += Row.Length) {
      const note = rows[row + Row.Note] | Note.Entered;
      state.add(
        rows[row + Row.Cell],
        rows[row + Row.End],
        rows[row + Row.Remaining],
        rows[row + Row.Producer],
        note,
        node,
      );
    }
  }

  /**
   * Makes what a function returns into what comes back to one call, whose marks are those of `node`. Of the marks that
   * the callee inherited, only the ones that this call had are left.
   */
  narrowToCall(node: number, state: State): void {
    this.#index(node);
    try {
      this.#narrowToIndexed(node, state);
    } finally {
      this.#forget(node);
    }
  }

  #narrowToIndexed(node: number, state: State): void {
    const { rows } = this;
    const returned = state.rows.slice(0, state.end);
    state.end = 0;
    for (let row = 0; row < returned.length; row += Row.Length) {
      const first = returned[row + Row.Cell];
      const end = returned[row + Row.End];
      const remaining = returned[row + Row.Remaining];
      const note = returned[row + Row.Note];
      if (!(note & Note.Inherited)) {
        state.add(first, end, remaining, returned[row + Row.Producer], note, returned[row + Row.From]);
        continue;
      }
      for (let cell = first, next; cell < end; cell = next) {
        next = endOfRow(cell, end);
        if (rowsByCell[cell] === 0) continue;
        const own = this.#indexedRow(node, cell);
        const kept = rows[own + Row.Note] | note & (CHANGES | Note.Doubtful);
        const least = Math.min(remaining, rows[own + Row.Remaining]);
        state.add(cell, next, least, rows[own + Row.Producer], kept, rows[own + Row.From]);
      }
    }
  }

  /** Gives a node a copy of a row, for other cells. */
  #append(node: number, source: Int32Array, from: number, first: number, end: number): void {
    if (this.ends[node] === this.#limits[node]) this.#makeRoom(node, this.ends[node] - this.starts[node]);
    const { rows } = this;
    const row = this.ends[node];
    for (let column = 0; column < Row.Length; column++) rows[row + column] = source[from + column];
    rows[row + Row.Cell] = first;
    rows[row + Row.End] = end;
    this.ends[node] += Row.Length;
    for (let cell = first; cell < end; cell++) rowsByCell[cell] = row - this.starts[node] + 1;
  }

  /** If a row has both this cell and the one before, makes two of it. */
  #cut(node: number, cell: number): void {
    if (cell === 0 || rowsByCell[cell] === 0 || rowsByCell[cell] !== rowsByCell[cell - 1]) return;
    const row = this.#indexedRow(node, cell);
    this.#append(node, this.rows, row, cell, this.rows[row + Row.End]);
    this.rows[this.#indexedRow(node, cell - 1) + Row.End] = cell;
  }

  /** Moves a node's state to where it has room for `more`. */
  #makeRoom(node: number, more: number): void {
    const start = this.#used;
    const length = this.ends[node] - this.starts[node];
    this.#limits[node] = this.#used += length + more;
    this.rows = withRoom(this.rows, this.#used);
    if (length > 0) this.rows.copyWithin(start, this.starts[node], this.ends[node]);
    this.starts[node] = start;
    this.ends[node] = start + length;
  }

  #index(node: number): void {
    const { rows } = this;
    for (let start = this.starts[node], row = start; row < this.ends[node]; row += Row.Length) {
      for (let cell = rows[row + Row.Cell]; cell < rows[row + Row.End]; cell++) rowsByCell[cell] = row - start + 1;
    }
  }

  #indexedRow(node: number, cell: number): number {
    return this.starts[node] + rowsByCell[cell] - 1;
  }

  #forget(node: number): void {
    const { rows } = this;
    for (let row = this.starts[node]; row < this.ends[node]; row += Row.Length) {
      for (let cell = rows[row + Row.Cell]; cell < rows[row + Row.End]; cell++) rowsByCell[cell] = 0;
    }
  }
}

/** How far, up to `end`, the cells from `first` on have the same row of the state in hand, or none. */
function endOfRow(first: number, end: number): number {
  let cell = first + 1;
  while (cell < end && rowsByCell[cell] === rowsByCell[first]) cell++;
  return cell;
}

/** Makes a row stand for another of its cells too, and says whether that changed it. */
function merge(rows: Int32Array, row: number, others: Int32Array, other: number): boolean {
  const ours = rows[row + Row.Note];
  const theirs = others[other + Row.Note];
  const before = rows[row + Row.Remaining];
  const remaining = Math.max(before, others[other + Row.Remaining]);
  let witness = ours;
  if (rank(theirs, others[other + Row.Remaining]) > rank(ours, before)) {
    rows[row + Row.Producer] = others[other + Row.Producer];
    rows[row + Row.From] = others[other + Row.From];
    witness = theirs;
  }
  const tag = ours >> TAG_SHIFT === theirs >> TAG_SHIFT ? ours & ~NOTES : 0;
  const anyBank = ours & DOUBTS && theirs & DOUBTS ? (ours | theirs) & Note.AnyBank : 0;
  const note = tag | (ours | theirs) & CHANGES | ours & theirs & UNANIMOUS | anyBank | witness & Note.Entered;
  rows[row + Row.Remaining] = remaining;
  rows[row + Row.Note] = note;
  return remaining !== before || ((note ^ ours) & ~Note.Entered) !== 0;
}

/** Fills `state` with the marks that no instruction of the object made. */
export function startingMarks({ tracks }: Steps, kind: "launch" | "call" | "return", state: State): void {
  state.end = 0;
  for (const { firstCell, track } of tracks) {
    if (!track.startsPending?.includes(kind)) continue;
    const length = typeof track.length === "number" ? track.length : track.clock.capacity ?? 1;
    const note = kind === "launch" ? 0 : kind === "call" ? Note.Doubtful | Note.Inherited : Note.Doubtful;
    state.add(firstCell + WAVE, firstCell + WAVE + 1, length, NO_PRODUCER, note, -1);
  }
}

/** Compilers leave no gaps for code in another function, since a jump takes long. */
export function carryAcrossJump({ tracks }: Steps, isCall: boolean, { rows, end }: State): void {
  for (let row = 0; row < end; row += Row.Length) {
    const { clock } = tracks[rows[row + Row.Cell] / PLACES | 0].track;
    if (clock.capacity === undefined && clock.ticks !== undefined) rows[row + Row.Note] |= Note.Doubtful;
    if (isCall) rows[row + Row.Note] |= Note.Inherited;
  }
}
