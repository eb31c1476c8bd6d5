/**
 * The address map turned round: where the code for a source address, or for a range of them, is now.
 *
 * Each word of new code stands for one source address, and takes its description: a copy stands for its source, added
 * code for its site, and a route for the instruction that it leads to, which is the next to run. Fill stands for nothing.
 *
 * @module
 */

import { lastAtOrBelow } from "../../support/search.ts";
import { type AddressMap, SpanKind } from "../address_map.ts";
import { type DescribedRange, NEGATIVE_ADDRESSES, type Range } from "../dwarf/reader.ts";
import type { CodeObject } from "../types.ts";

/** New code, from `start` to `end`. */
export interface Piece extends Range {
  /** What its first word stands for. The other words of a copy count on from that. */
  readonly source: number;
  readonly kind: SpanKind;
}

export class Destinations {
  /** By source. No two have a source word in common. */
  readonly #copies: Piece[] = [];
  /** Added code and routes, by source and then by start. */
  readonly #others: Piece[] = [];
  /** The end of each stretch of fill, by its start. */
  readonly #fill = new Map<number, number>();

  constructor(object: CodeObject, map: AddressMap) {
    for (let span = 0; span < map.count; span++) {
      const [start, kind] = [map.newAddress(span), map.kind(span)];
      const piece = { start, end: start + map.size(span), source: map.oldAddress(span), kind };
      if (kind === SpanKind.Fill) this.#fill.set(start, piece.end);
      else (kind === SpanKind.Copy ? this.#copies : this.#others).push(piece);
    }
    let span = 0;
    for (const { address, size } of object.codeSections) {
      for (let start = address; start < address + size;) {
        while (span < map.count && map.newAddress(span) + map.size(span) <= start) span++;
        const end = Math.min(address + size, span < map.count ? map.newAddress(span) : Infinity);
        if (end > start) this.#copies.push({ start, end, source: start, kind: SpanKind.Copy });
        start = end > start ? end : map.newAddress(span) + map.size(span);
      }
    }
    for (const pieces of [this.#copies, this.#others]) pieces.sort((a, b) => a.source - b.source);
  }

  /** Where the source word at `address` is, unless it was replaced or was padding. */
  copyOf(address: number): number | undefined {
    const piece = this.#copies[lastFrom(this.#copies, address)];
    const copy = piece && piece.start + address - piece.source;
    return piece && copy < piece.end ? copy : undefined;
  }

  /** The address after the source word at `address`, or after what replaces it. */
  endOf(address: number): number | undefined {
    const pieces = this.piecesOf({ start: address, end: address + 4 });
    return (pieces.find(({ kind }) => kind === SpanKind.Copy) ?? pieces.findLast(({ kind }) => kind === SpanKind.Added))
      ?.end;
  }

  /** Where execution arrives when the source would arrive at `address`. Other addresses stay as they are. */
  startOf(address: number): number {
    const pieces = this.piecesOf({ start: address, end: address + 1 });
    const isWindow = pieces.some(({ start, kind }) => start === address && kind === SpanKind.Route);
    return isWindow ? address : pieces.find(({ kind }) => kind !== SpanKind.Route)?.start ?? address;
  }

  /** All that stands for a source range, in the order of the new code. */
  piecesOf({ start: low, end: high }: Range): Piece[] {
    const pieces: Piece[] = [];
    const [copies, others] = [this.#copies, this.#others];
    for (let n = Math.max(lastFrom(copies, low), 0); n < copies.length && copies[n].source < high; n++) {
      const { start, end, source, kind } = copies[n];
      const [from, to] = [Math.max(source, low), Math.min(source + end - start, high)];
      if (from < to) pieces.push({ start: start + from - source, end: start + to - source, source: from, kind });
    }
    for (let n = lastFrom(others, low - 1) + 1; n < others.length && others[n].source < high; n++) {
      pieces.push(others[n]);
    }
    return pieces.sort(byStart);
  }

  /** The pieces of a source range, in runs that nothing but fill interrupts. */
  runsOf(range: Range): Piece[][] {
    const runs: Piece[][] = [];
    let end = -1;
    for (const piece of this.piecesOf(range)) {
      if (this.#continues(end, piece)) runs[runs.length - 1].push(piece);
      else runs.push([piece]);
      end = piece.end;
    }
    return runs;
  }

  /**
   * The new ranges for a set of old ones. That which the first old one starts in comes first, since debuggers take it
   * for the entry. Ranges that are not code stay, unless the linker has marked them as void.
   */
  rangesOf(old: readonly DescribedRange[]): Range[] {
    const code = old.filter(({ isCode }) => isCode);
    const ranges: { start: number; end: number }[] = [];
    for (const piece of code.flatMap((range) => this.piecesOf(range)).sort(byStart)) {
      const last = ranges.at(-1);
      if (last !== undefined && this.#continues(last.end, piece)) last.end = Math.max(last.end, piece.end);
      else ranges.push({ start: piece.start, end: piece.end });
    }
    if (ranges.length > 1) {
      const entry = this.startOf(code[0].start);
      const first = ranges.findIndex(({ start, end }) => start <= entry && entry < end);
      if (first > 0) ranges.unshift(...ranges.splice(first, 1));
    }
    return [...ranges, ...old.filter(({ isCode, start, end }) => !isCode && start < end && end < NEGATIVE_ADDRESSES)];
  }

  #continues(end: number, next: Piece): boolean {
    return next.start <= (this.#fill.get(end) ?? end);
  }
}

function lastFrom(pieces: readonly Piece[], source: number): number {
  return lastAtOrBelow(pieces.length, (n) => pieces[n].source, source);
}

function byStart(a: Range, b: Range): number {
  return a.start - b.start;
}

/** The source address just past what a piece stands for. */
export function sourceEnd({ start, end, source, kind }: Piece): number {
  return source + (kind === SpanKind.Copy ? end - start : 1);
}
