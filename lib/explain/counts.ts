/**
 * Puts a profile's counts into a listing.
 *
 * @module
 */

import type { HotCode } from "../profile/hot_code.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { Listing, ListingEntry } from "./listing.ts";

/** What a profile says of one instruction. */
export interface Counts {
  /** How often a wave entered its block. */
  readonly count?: number;
  /** At the start of a block: the lanes that were active there, on average. */
  readonly meanLanes?: number;
  /** At a loop's header: the loop's share of the instructions that were executed in the object, and its ticks. */
  readonly loop?: { readonly share: number; readonly ticks?: number };
}

export type CountedEntry = ListingEntry & Counts;

export interface CountedListing extends Listing {
  readonly code: Iterable<CountedEntry>;
}

export function withCounts(listing: Listing, { functions, executed }: HotCode): CountedListing {
  const blocks = functions.flatMap(({ blocks }) => blocks).sort((a, b) => a.address - b.address);
  const loops = new Map(functions.flatMap(({ loops }) => loops).map((loop) => [loop.address, loop]));
  function* entries(): Generator<CountedEntry> {
    for (const entry of listing.code) {
      const block = blocks[lastAtOrBelow(blocks.length, (n) => blocks[n].address, entry.address)];
      if (entry.kind !== "instruction" || block === undefined || entry.address >= block.end) yield entry;
      else if (entry.address > block.address) yield { ...entry, count: block.count };
      else {
        const hot = loops.get(block.address);
        const loop = hot?.executed ? { share: hot.executed / executed, ticks: hot.ticks } : undefined;
        yield { ...entry, count: block.count, meanLanes: block.meanLanes, loop };
      }
    }
  }
  return { ...listing, code: { [Symbol.iterator]: entries } };
}

/** The words for a line's comment. */
export function describeCounts({ count, meanLanes, loop }: Counts): string[] {
  if (count === undefined) return [];
  const ticks = loop?.ticks === undefined ? "" : `, ${loop.ticks} ticks`;
  return [
    `count ${count}`,
    ...meanLanes === undefined ? [] : [`lanes ${meanLanes.toFixed(1)}`],
    ...loop === undefined ? [] : [`loop: ${(100 * loop.share).toFixed(1)}% of instructions${ticks}`],
  ];
}
