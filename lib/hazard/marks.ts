/**
 * How the analysis holds a pending mark. A *cell* is a place on a track.
 *
 * @module
 */

import { BANK_SIZE, VGPR_LIMIT } from "../isa/registers.ts";
import { withRoom } from "../support/arrays.ts";

/** Scalar registers are places by their numbers, and physical VGPRs follow from here. */
export const FIRST_VGPR_PLACE = 128;
/**
 * The wave as a whole; on a track of registers, a mark that may be on any. A tuple may run past the last VGPR. With a
 * round number of places, all tracks would compete for the same lines of the processor's cache.
 */
export const WAVE = FIRST_VGPR_PLACE + VGPR_LIMIT + BANK_SIZE / 2 + 3;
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
  /** It may be on a VGPR of another bank: that of an operand is not known. */
  AnyBank: 64,
} as const;
export const CHANGES = Note.Added | Note.Weakened | Note.Unwaited;
export const DOUBTS = Note.Doubtful | Note.AnyBank;
export const TAG_SHIFT = 7;
export const NOTES = (1 << TAG_SHIFT) - 1;

/** A saved mark, on the cells from `Cell` up to `End`. `From` is the node of the graph that it arrived from. */
export const Row = { Cell: 0, End: 1, Remaining: 2, Producer: 3, Note: 4, From: 5, Length: 6 } as const;

/** The marks at one point between blocks, as rows that share no cell. */
export class State {
  rows: Int32Array = new Int32Array(0);
  end: number = 0;

  add(cell: number, end: number, remaining: number, producer: number, note: number, from: number): void {
    const row = this.end;
    this.end += Row.Length;
    if (this.end > this.rows.length) this.rows = withRoom(this.rows, this.end);
    const { rows } = this;
    rows[row + Row.Cell] = cell;
    rows[row + Row.End] = end;
    rows[row + Row.Remaining] = remaining;
    rows[row + Row.Producer] = producer;
    rows[row + Row.Note] = note;
    rows[row + Row.From] = from;
  }
}

/** Of two marks, a finding names the one that ranks higher. */
export function rank(note: number, remaining: number): number {
  const sureness = note & Note.Doubtful ? 0 : note & Note.AnyBank ? 1 : 2;
  return (note & Note.Unwaited ? 1 << 20 : 0) + (sureness << 16) + remaining;
}
