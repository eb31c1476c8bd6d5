/**
 * Takes the pending marks off the scoreboard at the end of a block. A mark and its companions' are kept only together.
 *
 * @module
 */

import { cellAt } from "./cells.ts";
import { type State, WAVE } from "./marks.ts";
import { lowestOf } from "./operands.ts";
import { NOT_PENDING, type Scoreboard } from "./scoreboard.ts";
import type { LiveTrack, Steps } from "./steps.ts";

/** Fills `state` with the marks, as arriving from `node`. */
export function saveMarks(board: Scoreboard, { tracks, waveTracks }: Steps, node: number, state: State): void {
  const { cells } = board;
  state.end = 0;
  for (let n = 0; n < cells.placeCount; n++) {
    const first = cells.places[n];
    for (let rest = cells.marked[first] & cells.present; rest !== 0; rest &= rest - 1) {
      const track = tracks[lowestOf(rest)];
      const end = cells.endOf(track, first);
      // Where no run starts, `end` is not past `first`.
      if (end <= first || cells.values[cellAt(track, first)] <= track.clock.floor) continue;
      for (let place = first, next; place < end; place = next) {
        next = track.relatives === 0 ? end : endOfAlike(board, tracks, track.relatives, place, end);
        saveIfNeeded(board, track, place, next, node, state);
      }
    }
  }
  for (let n = 0; n < waveTracks.length; n++) {
    if (board.isPending(waveTracks[n], WAVE)) saveIfNeeded(board, waveTracks[n], WAVE, WAVE + 1, node, state);
  }
}

/** How far, up to `end`, a set of tracks has the same marks as at `first`. */
function endOfAlike(
  { cells }: Scoreboard,
  tracks: readonly LiveTrack[],
  set: number,
  first: number,
  end: number,
): number {
  const marked = cells.marked[first] & set;
  for (let rest = marked; rest !== 0; rest &= rest - 1) {
    const track = tracks[lowestOf(rest)];
    end = Math.min(end, cells.endOf(track, cells.startOf(track, first)));
  }
  let place = first + 1;
  while (place < end && (cells.marked[place] & set) === marked) place++;
  return place;
}

function saveIfNeeded(
  board: Scoreboard,
  track: LiveTrack,
  first: number,
  end: number,
  node: number,
  state: State,
): void {
  const { principals, firstCell } = track;
  const note = board.noteOf(track, first);
  let isNeeded = principals.length === 0;
  for (let n = 0; n < principals.length; n++) isNeeded ||= board.noteOf(principals[n], first) !== NOT_PENDING;
  if (note === NOT_PENDING || !isNeeded) return;
  state.add(
    firstCell + first,
    firstCell + end,
    board.remaining(track, first),
    board.producer(track, first),
    note,
    node,
  );
}
