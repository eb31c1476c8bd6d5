/**
 * Room in the code sections that nothing executes or reads.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { NO_BLOCK } from "../analysis/graph.ts";
import { entryOf } from "../support/cached.ts";
import { lastAtOrBelow } from "../support/search.ts";

export interface Room {
  start: number;
  end: number;
  /** Whether it holds old code, which must be wiped if nothing takes its place. */
  readonly isStale: boolean;
}

const PAGE = 8192;

/** Rooms by page, so that a search within a branch's reach looks at a few dozen sizes. */
export class FreeSpace {
  /** Not a list, since an object may be linked at any address. */
  readonly #pages = new Map<number, { rooms: Room[]; largest: number }>();

  add(start: number, end: number, isStale: boolean): void {
    while (start < end) {
      const number = Math.floor(start / PAGE);
      const room = { start, end: Math.min(end, (number + 1) * PAGE), isStale };
      const page = entryOf(this.#pages, number, () => ({ rooms: [], largest: 0 }));
      page.rooms.push(room);
      page.largest = Math.max(page.largest, room.end - room.start);
      start = room.end;
    }
  }

  /** Takes `bytes` that lie wholly from `low` to `high`, from the highest page that has them. */
  take(bytes: number, low: number, high: number): number | undefined {
    for (let number = Math.floor((high - 1) / PAGE), lowest = Math.floor(low / PAGE); number >= lowest; number--) {
      const page = this.#pages.get(number);
      if (page === undefined || page.largest < bytes) continue;
      let largest = 0;
      for (let n = page.rooms.length - 1; n >= 0; n--) {
        const room = page.rooms[n];
        largest = Math.max(largest, room.end - room.start);
        if (room.end - room.start < bytes) continue;
        let address: number;
        if (room.start >= low && room.start + bytes <= high) address = (room.start += bytes) - bytes;
        else if (room.end <= high && room.end - bytes >= low) address = room.end -= bytes;
        else continue;
        if (room.start === room.end) page.rooms.splice(n, 1);
        return address;
      }
      page.largest = largest;
    }
    return undefined;
  }

  /** What is left. */
  rooms(): Room[] {
    return [...this.#pages.values()].flatMap(({ rooms }) => rooms);
  }
}

/**
 * The gaps between decoded instructions that are provably padding: nothing reaches them, no symbol or address points
 * into them, and they hold only what compilers pad with. A run of nops that executes is never one.
 */
export function findPadding({ program, references, dataWords, anchors }: DecodedObject): Room[] {
  if (anchors.length > 0 || references.some(({ kind }) => kind === "opaque")) return [];
  const { space, graph, object, at, blockStarts } = program;
  const { padding, end: { alignment, bytes } } = program.target.emit;
  const rooms: Room[] = [];
  let marked: Int32Array | undefined;
  const consider = (first: number, end: number, keptBytes: number): void => {
    if (4 * (end - first) <= keptBytes) return;
    for (let word = first; word < end; word++) if (!padding.includes(space.words[word])) return;
    const marks = marked ??= Int32Array.from([
      ...dataWords,
      ...[...object.symbols, ...object.relocations].map(({ address }) => space.wordAt(address - (address & 3))),
    ]).sort();
    const mark = lastAtOrBelow(marks.length, (n) => marks[n], end - 1);
    if (mark >= 0 && marks[mark] >= first) return;
    const start = space.addressOf(first);
    rooms.push({ start, end: start + 4 * (end - first) - keptBytes, isStale: false });
  };
  for (let block = 0; block < graph.blockCount; block++) {
    if (graph.next[block] !== NO_BLOCK) continue;
    const last = blockStarts[block + 1] - 1;
    const sectionEnd = space.sectionEnd(at[last]);
    const next = Math.min(block + 1 < graph.blockCount ? graph.firstWords[block + 1] : Infinity, sectionEnd);
    // Instruction prefetch runs past the last instruction, so the padding that ends a section stays as it is.
    consider(at[last] + program.wordCount(last), next, next === sectionEnd ? alignment + bytes : 0);
  }
  return rooms;
}
