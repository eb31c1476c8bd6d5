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

/** By cell, one more than its row in the state in hand. All zero between calls. */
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
    rowsByCell = withRoom(rowsByCell, steps.tracks.length * PLACES);
  }

  rowOf(node: number, cell: number): number {
    for (let row = this.starts[node]; row < this.ends[node]; row += Row.Length) {
      if (this.rows[row + Row.Cell] === cell) return row;
    }
    return NO_ROW;
  }

  /** Adds marks to those of a node, and says whether that changed them. */
  join(node: number, { rows: others, end }: State): boolean {
    if (end === 0) return false;
    const length = this.ends[node] - this.starts[node];
    if (length === 0) {
      this.#makeRoom(node, end);
      const { rows } = this;
      for (let from = 0, to = this.starts[node]; from < end; from++) rows[to++] = others[from];
      this.ends[node] += end;
      return true;
    }
    let hasChanged = false;
    this.#index(node);
    for (let from = 0; from < end; from += Row.Length) {
      const offset = rowsByCell[others[from + Row.Cell]] - 1;
      if (offset >= 0) hasChanged = merge(this.rows, this.starts[node] + offset, others, from) || hasChanged;
      else {
        if (this.ends[node] === this.#limits[node]) this.#makeRoom(node, this.ends[node] - this.starts[node]);
        for (let column = 0; column < Row.Length; column++) this.rows[this.ends[node]++] = others[from + column];
        hasChanged = true;
      }
    }
    this.#forget(node);
    return hasChanged;
  }

  /** Fills `state` with the marks of an empty node, as it hands them on. */
  passOn(node: number, state: State): void {
    const { rows } = this;
    state.end = 0;
    for (let row = this.starts[node]; row < this.ends[node]; row += Row.Length) {
      const note = rows[row + Row.Note] | Note.Entered;
      state.add(rows[row + Row.Cell], rows[row + Row.Remaining], rows[row + Row.Producer], note, node);
    }
  }

  /**
   * Makes what a function returns into what comes back to one call, whose marks are those of `node`. Of the marks that
   * the callee inherited, only the ones that this call had are left.
   */
  narrowToCall(node: number, state: State): void {
    const { rows: returned, end } = state;
    this.#index(node);
    state.end = 0;
    for (let row = 0; row < end; row += Row.Length) {
      const cell = returned[row + Row.Cell];
      const remaining = returned[row + Row.Remaining];
      const note = returned[row + Row.Note];
      if (!(note & Note.Inherited)) {
        state.add(cell, remaining, returned[row + Row.Producer], note, returned[row + Row.From]);
      } else if (rowsByCell[cell] > 0) {
        const { rows } = this;
        const own = this.starts[node] + rowsByCell[cell] - 1;
        const kept = rows[own + Row.Note] | note & (CHANGES | Note.Doubtful);
        const least = Math.min(remaining, rows[own + Row.Remaining]);
        state.add(cell, least, rows[own + Row.Producer], kept, rows[own + Row.From]);
      }
    }
    this.#forget(node);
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
    for (let start = this.starts[node], row = start, end = this.ends[node]; row < end; row += Row.Length) {
      rowsByCell[rows[row + Row.Cell]] = row - start + 1;
    }
  }

  #forget(node: number): void {
    const { rows } = this;
    for (let row = this.starts[node], end = this.ends[node]; row < end; row += Row.Length) {
      rowsByCell[rows[row + Row.Cell]] = 0;
    }
  }
}

/** Makes a row stand for another of its cell too, and says whether that changed it. */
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
    state.add(firstCell + WAVE, length, NO_PRODUCER, note, -1);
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
