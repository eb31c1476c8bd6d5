/**
 * Checks that remapped debug data says of each word of new code what the old said of the word that it stands for.
 *
 * @module
 */

import { SpanKind } from "../../object/address_map.ts";
import type { DebugData } from "../../object/debug_data.ts";
import type { Range } from "../../object/dwarf/reader.ts";
import type { Point } from "../../object/dwarf/units.ts";
import { itemAtOrBelow, lastAtOrBelow } from "../../support/search.ts";
import { hex } from "../../support/text.ts";
import type { Code } from "../program/code.ts";
import { type Claims, claimsOf } from "./claims.ts";
import type { Listing } from "../program/listing.ts";

const FAULT = { kind: "stale-debug-data" } as const;

/** Positions from `address` to `end`. */
interface Stretch {
  readonly address: number;
  end: number;
}

export function checkDebugAddresses(listing: Listing, before: DebugData, after: DebugData): void {
  const rules = new Map<string, number>();
  const [old, now] = [claimsOf(before, rules), claimsOf(after, rules)];
  if (old.ranges.size + now.ranges.size + before.points.length === 0) return;
  const checker = new AddressChecker(listing);
  for (const key of new Set([...old.ranges.keys(), ...now.ranges.keys()])) {
    checker.checkRanges(key, old.ranges.get(key) ?? [], now.ranges.get(key) ?? []);
  }
  checker.checkStops(old.stops, now.stops);
  before.points.forEach((point, n) => checker.checkPoint(point, after.points[n]));
}

class AddressChecker {
  /** By position in the old code, how many words of new code stand for a word before it. */
  readonly #standIns: Uint32Array;

  constructor(private readonly listing: Listing) {
    const { old, pieces } = listing;
    const counts = this.#standIns = new Uint32Array(old.words.length + 2);
    for (let piece = 0; piece < pieces.count; piece++) {
      if (pieces.kind(piece) === SpanKind.Fill) continue;
      for (let at = pieces.start(piece); at < pieces.end(piece); at++) counts[pieces.origin(piece, at) + 1]++;
    }
    for (let at = 1; at < counts.length; at++) counts[at] += counts[at - 1];
  }

  /** Every word in the new ranges must stand for one in the old, and there must be as many as do. Fill never runs. */
  checkRanges(key: string, oldRanges: readonly Range[], ranges: readonly Range[]): void {
    const { old, code, pieces, findings } = this.listing;
    const [subject] = key.split(";");
    const sources = positionsOf(old, oldRanges);
    let missing = sources.reduce((sum, { address, end }) => sum + this.#standIns[end] - this.#standIns[address], 0);
    for (const { address, end } of positionsOf(code, ranges)) {
      for (let piece = pieces.find(address); piece < pieces.count && pieces.start(piece) < end; piece++) {
        if (pieces.kind(piece) === SpanKind.Fill) continue;
        const [first, last] = [Math.max(address, pieces.start(piece)), Math.min(end, pieces.end(piece)) - 1];
        const origin = pieces.origin(piece, first);
        if (pieces.origin(piece, last) >= (itemAtOrBelow(sources, origin)?.end ?? 0)) {
          return findings.inCode(FAULT, first, origin, `${subject} covers code that it did not`);
        }
        missing -= last - first + 1;
      }
    }
    if (missing !== 0) findings.inCode(FAULT, 0, sources[0].address, `${subject} no longer covers all of its code`);
  }

  /** A debugger must stop once for each time that it did. */
  checkStops(oldStops: Claims["stops"], stops: Claims["stops"]): void {
    const { old, findings } = this.listing;
    const balance = new Map<string, number>();
    const count = (key: string, oldAt: number, step: number): void => {
      const id = `${oldAt};${key}`;
      if (oldAt !== 0 && this.#livesOn(oldAt)) balance.set(id, (balance.get(id) ?? 0) + step);
    };
    for (const { key, address } of oldStops) count(key, old.position(address), 1);
    for (const { key, address } of stops) count(key, this.#originOf(address), -1);
    for (const [id, difference] of balance) {
      const [oldAt, subject] = id.split(";");
      if (difference !== 0) findings.inCode(FAULT, 0, Number(oldAt), `the breakpoints of ${subject} changed`);
    }
  }

  checkPoint(before: Point, after: Point): void {
    if (this.#follows(before, after.address)) return;
    const message = `${hex(after.address)}, at ${hex(after.at)} in ${after.section}, is not where ${
      hex(before.address)
    } went`;
    this.listing.findings.inKernel(FAULT, undefined, message);
  }

  #follows({ address: oldAddress, meaning }: Point, address: number): boolean {
    const { old, code, pieces } = this.listing;
    // A return address is the end of its call, and the word after that may belong to anything.
    const back = meaning === "return" ? 4 : 0;
    const oldAt = old.position(oldAddress - back);
    if (oldAt === 0 || !this.#livesOn(oldAt)) {
      return address === oldAddress || (back > 0 && this.#starts(oldAddress, address));
    }
    if (this.#originOf(address - back) !== oldAt) return false;
    return meaning !== "start" || this.#starts(oldAddress, address) &&
        (address === oldAddress || pieces.kind(pieces.find(code.position(address))) !== SpanKind.Route);
  }

  /** Whether no code for the same site runs on into `address`. */
  #starts(oldAddress: number, address: number): boolean {
    const { old, code, pieces } = this.listing;
    const oldAt = old.position(oldAddress);
    if (oldAt === 0 || this.#originOf(address) !== oldAt) return false;
    return this.#originOf(address - 4) !== oldAt ||
      pieces.kind(pieces.find(code.position(address - 4))) === SpanKind.Route;
  }

  #livesOn(oldAt: number): boolean {
    return this.#standIns[oldAt + 1] > this.#standIns[oldAt];
  }

  /** 0 for fill, and outside the code. */
  #originOf(address: number): number {
    const at = this.listing.code.position(address);
    return at && this.listing.pieces.originOf(at);
  }
}

/** The words that start in any of `ranges`, in order, with neighbours joined. */
function positionsOf({ extents }: Code, ranges: readonly Range[]): Stretch[] {
  const stretches: Stretch[] = [];
  for (const { start, end } of ranges) {
    let n = Math.max(lastAtOrBelow(extents.length, (n) => extents[n].address, start), 0);
    for (; n < extents.length && extents[n].address < end; n++) {
      const extent = extents[n];
      const positionOf = (address: number): number =>
        Math.min(extent.start + Math.max(Math.ceil((address - extent.address) / 4), 0), extent.end);
      stretches.push({ address: positionOf(start), end: positionOf(end) });
    }
  }
  const joined: Stretch[] = [];
  for (const stretch of stretches.filter(({ address, end }) => address < end).sort((a, b) => a.address - b.address)) {
    const last = joined.at(-1);
    if (last !== undefined && stretch.address <= last.end) last.end = Math.max(last.end, stretch.end);
    else joined.push(stretch);
  }
  return joined;
}
