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

/** By cell, one more than its row in the state in hand. All zero between calls. */
let sharedRows: Int32Array = new Int32Array(0);

export class States {
  readonly #rows: Int32Array;

  constructor(readonly steps: Steps) {
    this.#rows = sharedRows = withRoom(sharedRows, steps.tracks.length * PLACES);
  }

  /** The marks that no instruction of the object made. */
  atStart(kind: "launch" | "call" | "return"): State {
    return this.steps.tracks.filter(({ track }) => track.startsPending?.includes(kind)).flatMap(({ number, track }) => {
      const length = typeof track.length === "number" ? track.length : track.clock.capacity ?? 1;
      const note = kind === "launch" ? 0 : kind === "call" ? Note.Doubtful | Note.Inherited : Note.Doubtful;
      return [number * PLACES + WAVE, length, NO_PRODUCER, note, -1];
    });
  }

  /** Adds the marks of `other` to `state`, and says whether that changed it. */
  join(state: State, other: Readonly<State>): boolean {
    if (other.length === 0) return false;
    const length = this.#index(state);
    let hasChanged = false;
    for (let from = 0; from < other.length; from += Row.Length) {
      const row = this.#rows[other[from]] - 1;
      if (row < 0) {
        for (let column = 0; column < Row.Length; column++) state.push(other[from + column]);
        hasChanged = true;
        continue;
      }
      const [ours, theirs] = [state[row + Row.Note], other[from + Row.Note]];
      const remaining = Math.max(state[row + Row.Remaining], other[from + Row.Remaining]);
      let witness = ours;
      if (rank(theirs, other[from + Row.Remaining]) > rank(ours, state[row + Row.Remaining])) {
        state[row + Row.Producer] = other[from + Row.Producer];
        state[row + Row.From] = other[from + Row.From];
        witness = theirs;
      }
      const tag = ours >> TAG_SHIFT === theirs >> TAG_SHIFT ? ours & ~NOTES : 0;
      const anyBank = ours & DOUBTS && theirs & DOUBTS ? (ours | theirs) & Note.AnyBank : 0;
      const note = tag | (ours | theirs) & CHANGES | ours & theirs & UNANIMOUS | anyBank | witness & Note.Entered;
      hasChanged ||= remaining !== state[row + Row.Remaining] || ((note ^ ours) & ~Note.Entered) !== 0;
      state[row + Row.Remaining] = remaining;
      state[row + Row.Note] = note;
    }
    this.#forget(state, length);
    return hasChanged;
  }

  /** As an empty node hands them on. */
  passedOn(state: Readonly<State>, node: number): State {
    const passed = state.slice();
    for (let row = 0; row < passed.length; row += Row.Length) {
      passed[row + Row.Note] |= Note.Entered;
      passed[row + Row.From] = node;
    }
    return passed;
  }

  /** Compilers leave no gaps for code in another function, since a jump takes long. */
  acrossJump(state: Readonly<State>, isCall: boolean): State {
    const carried = state.slice();
    for (let row = 0; row < carried.length; row += Row.Length) {
      const { clock } = this.steps.tracks[carried[row] / PLACES | 0].track;
      if (clock.capacity === undefined && clock.ticks !== undefined) carried[row + Row.Note] |= Note.Doubtful;
      if (isCall) carried[row + Row.Note] |= Note.Inherited;
    }
    return carried;
  }

  /** What comes back to one call. Of the marks that the callee inherited, those are only the ones that this call had. */
  afterCall(returned: Readonly<State>, atCall: Readonly<State>): State {
    const state: State = [];
    const length = this.#index(atCall);
    for (let row = 0; row < returned.length; row += Row.Length) {
      const note = returned[row + Row.Note];
      const own = this.#rows[returned[row]] - 1;
      if (!(note & Note.Inherited)) state.push(...returned.slice(row, row + Row.Length));
      else if (own >= 0) {
        const remaining = Math.min(returned[row + Row.Remaining], atCall[own + Row.Remaining]);
        const kept = atCall[own + Row.Note] | note & (CHANGES | Note.Doubtful);
        state.push(returned[row], remaining, atCall[own + Row.Producer], kept, atCall[own + Row.From]);
      }
    }
    this.#forget(atCall, length);
    return state;
  }

  #index(state: Readonly<State>): number {
    for (let row = 0; row < state.length; row += Row.Length) this.#rows[state[row]] = row + 1;
    return state.length;
  }

  #forget(state: Readonly<State>, length: number): void {
    for (let row = 0; row < length; row += Row.Length) this.#rows[state[row]] = 0;
  }
}
