/**
 * Chooses the old code to leave out of the file. A *hole* lies in what relocated functions have vacated and no
 * trampoline has taken, and in the padding between such functions. It keeps its addresses, and the loader zeroes it.
 *
 * Nothing else is put there, so a stale address of code still faults. Zero is an illegal instruction on some processors,
 * and on others a wave runs through it, so a word of fill stays after each hole. One stays before it too, for code that
 * runs off its end.
 *
 * @module
 */

import { readDebugData } from "../object/debug_data.ts";
import { alignUp, PT_LOAD } from "../object/elf.ts";
import { sectionAt } from "../object/read.ts";
import type { CodeObject, Hole, Section } from "../object/types.ts";
import { isCode } from "../object/validate.ts";
import { HOLE_ALIGNMENT } from "../object/write_holes.ts";
import type { Room } from "./free_space.ts";

/** A hole costs a section and a segment, and may make the table of segments move. */
const SMALLEST_HOLE = 1024;
/** Past this, only the largest holes are made. */
const MOST_SEGMENTS = 256;
const GUARD_BYTES = 4;

interface Run extends Hole {
  readonly section: Section;
}

export interface ChosenHoles {
  readonly holes: Hole[];
  /** The padding in them and next to them, which must become fill. */
  readonly padding: Hole[];
}

/** `rooms` are all that is still free in the object's code. */
export function chooseHoles(
  object: CodeObject,
  rooms: readonly Room[],
  hasMoved: (address: number) => boolean,
): ChosenHoles {
  const free = withoutNamed(rooms, namedRanges(object, hasMoved));
  const chosen = runsOf(object, free)
    .map((run) => ({ run, hole: holeIn(object, run) }))
    .filter(({ hole }) => sizeOf(hole) >= SMALLEST_HOLE)
    .sort((a, b) => sizeOf(b.hole) - sizeOf(a.hole))
    .slice(0, Math.max(0, MOST_SEGMENTS - object.segments.length))
    .sort((a, b) => a.hole.start - b.hole.start);
  return {
    holes: chosen.map(({ hole }) => hole),
    padding: free.filter(({ start, isStale }) =>
      !isStale && chosen.some(({ run }) => start >= run.start && start < run.end)
    ),
  };
}

function sizeOf({ start, end }: Hole): number {
  return end - start;
}

/** What the symbols and the debug data that stay behind name, in whole words, by address. */
function namedRanges(object: CodeObject, hasMoved: (address: number) => boolean): Hole[] {
  const symbols = object.symbols.filter(({ address, kind, section }) => {
    const home = object.sections[section];
    // That may be the section's own symbol, which follows no instruction.
    const mayNameSection = kind === "other" && address === home.address;
    return isCode(home) && (kind === "object" || mayNameSection || !hasMoved(address));
  });
  const data = readDebugData(object);
  const points = ("points" in data ? data.points : [])
    .filter(({ address, meaning }) => meaning === "start" && !hasMoved(address))
    .map(({ address }) => ({ address, size: 0 }));
  return [...symbols, ...points]
    .map(({ address, size }) => ({ start: address - address % 4, end: alignUp(address + Math.max(size, 1), 4) }))
    .sort((a, b) => a.start - b.start);
}

/** The result is in address order. */
function withoutNamed(rooms: readonly Room[], named: readonly Hole[]): Room[] {
  const left: Room[] = [];
  let next = 0;
  let namedEnd = 0;
  for (const { start, end, isStale } of rooms.toSorted((a, b) => a.start - b.start)) {
    const keepUpTo = (stop: number): void => {
      const from = Math.max(start, namedEnd);
      if (from < stop) left.push({ start: from, end: stop, isStale });
    };
    for (; next < named.length && named[next].start < end; next++) {
      keepUpTo(named[next].start);
      namedEnd = Math.max(namedEnd, named[next].end);
    }
    keepUpTo(end);
  }
  return left;
}

/** Rooms that touch, within one section, from old code to old code. */
function runsOf(object: CodeObject, rooms: readonly Room[]): Run[] {
  const runs: { start: number; end: number; section: Section }[] = [];
  /** The end of the last run and the padding after it. */
  let reach = -1;
  for (const room of rooms) {
    for (let start = room.start; start < room.end;) {
      const section = sectionAt(object, start)!;
      const end = Math.min(room.end, section.address + section.size);
      const continues = start === reach && runs[runs.length - 1].section === section;
      if (room.isStale && continues) runs[runs.length - 1].end = end;
      else if (room.isStale) runs.push({ start, end, section });
      if (room.isStale || continues) reach = end;
      start = end;
    }
  }
  return runs;
}

function holeIn(object: CodeObject, { start, end, section }: Run): Hole {
  // Such a segment only starts later, and need not be split. The first one must stay: loaders count from it.
  const opensSegment = start === section.address &&
    object.segments.filter(({ type }) => type === PT_LOAD).slice(1).some(({ address }) => address === start);
  const last = end - GUARD_BYTES;
  return {
    start: alignUp(opensSegment ? start : start + GUARD_BYTES, HOLE_ALIGNMENT),
    end: last - last % HOLE_ALIGNMENT,
  };
}
