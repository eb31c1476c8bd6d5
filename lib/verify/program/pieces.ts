/**
 * The address map's claims about the new code, in positions and without gaps. They say where to look; the walk decides
 * whether they are true.
 *
 * @module
 */

import { type AddressMap, SpanKind } from "../../object/address_map.ts";
import { lastAtOrBelow } from "../../support/search.ts";
import { hex } from "../../support/text.ts";
import type { Code } from "./code.ts";
import type { Findings } from "./findings.ts";
import { Rows } from "./rows.ts";

const Column = { Start: 0, End: 1, Source: 2, Kind: 3, Pass: 4 } as const;

/** Code that no span covers is a copy of what the source had at that address, or fill if it had nothing. */
export class Pieces {
  /** The names of the passes that added pieces refer to. */
  readonly passes: readonly string[];
  readonly #rows: Rows;
  readonly #old: Code;
  readonly #code: Code;
  readonly #findings: Findings;
  readonly #startOf = (piece: number): number => this.start(piece);

  constructor(
    old: Code,
    code: Code,
    map: AddressMap,
    passes: readonly string[],
    private readonly fill: number,
    findings: Findings,
  ) {
    this.passes = passes;
    this.#rows = new Rows(Column, map.count + 16);
    this.#old = old;
    this.#code = code;
    this.#findings = findings;
    let span = 0;
    /** Fill may go on through a hole, whose edges `checkHoles` answers for. */
    const mayLeave = (span: number): boolean => map.kind(span) === SpanKind.Fill && liesInOldCode(old, map, span);
    for (const extent of code.extents) {
      const endAddress = extent.address + 4 * (extent.end - extent.start);
      let at = extent.start;
      for (; span < map.count && map.newAddress(span) < endAddress; span++) {
        const first = extent.start + (map.newAddress(span) - extent.address) / 4;
        const after = first + map.size(span) / 4;
        if ((first < extent.start || after > extent.end) && !mayLeave(span)) break;
        const [start, end] = [Math.max(first, extent.start), Math.min(after, extent.end)];
        if (start >= end) continue;
        if (start > at) this.#addUnchanged(at, start);
        this.#addSpan(map, span, start, at = end);
        if (after > end) break;
      }
      this.#addUnchanged(at, extent.end);
    }
    if (span < map.count) {
      findings.atAddress({ kind: "bad-map" }, map.newAddress(span), undefined, "a span lies outside the code");
    }
  }

  get count(): number {
    return this.#rows.count;
  }

  start(piece: number): number {
    return this.#rows.get(piece, Column.Start);
  }

  end(piece: number): number {
    return this.#rows.get(piece, Column.End);
  }

  /** The position in the old code of a copy's first word, of a site's instruction, or of a route's destination. */
  source(piece: number): number {
    return this.#rows.get(piece, Column.Source);
  }

  kind(piece: number): SpanKind {
    return this.#rows.get(piece, Column.Kind) as SpanKind;
  }

  pass(piece: number): number {
    return this.#rows.get(piece, Column.Pass);
  }

  /** The position in the old code that `at`, a word of `piece`, claims to stand for; 0 in fill. */
  origin(piece: number, at: number): number {
    return this.source(piece) + (this.kind(piece) === SpanKind.Copy ? at - this.start(piece) : 0);
  }

  originOf(at: number): number {
    return this.origin(this.find(at), at);
  }

  /** The piece that holds a position of the new code. */
  find(at: number): number {
    return Math.max(lastAtOrBelow(this.count, this.#startOf, at), 0);
  }

  /** Whether `piece` exists and starts at `at`. */
  startsAt(piece: number, at: number): boolean {
    return piece < this.count && this.start(piece) === at;
  }

  #addSpan(map: AddressMap, span: number, start: number, end: number): void {
    const kind = map.kind(span);
    const source = kind === SpanKind.Fill ? 0 : this.#old.position(map.oldAddress(span));
    if (kind === SpanKind.Fill) {
      const at = skipFill(this.#code.words, start, end, this.fill | 0);
      if (at < end) this.#findings.inCode({ kind: "bad-map" }, at, 0, "what the map calls fill would not stop a wave");
    } else if (source === 0 || (kind === SpanKind.Copy && source + end - start > this.#old.extentOf(source).end)) {
      const message = `a span claims to come from ${hex(map.oldAddress(span))}, where the source has no such code`;
      this.#findings.inCode({ kind: "bad-map" }, start, 0, message);
      return this.#rows.add(start, end, 0, SpanKind.Fill);
    }
    this.#rows.add(start, end, source, kind, map.pass(span));
  }

  #addUnchanged(start: number, end: number): void {
    const { words } = this.#code;
    const oldWords = this.#old.words;
    while (start < end) {
      const source = this.#old.position(this.#code.address(start));
      if (source === 0) return this.#rows.add(start, end, 0, SpanKind.Fill);
      const length = Math.min(end - start, this.#old.extentOf(source).end - source);
      const same = this.#old.firstDifference(source, this.#code, start, length);
      if (same < length) {
        const message = `${hex(oldWords[source + same])} became ${hex(words[start + same])} outside every replacement`;
        this.#findings.inCode({ kind: "changed-code" }, start + same, source + same, message);
      }
      this.#rows.add(start, start + length, source, SpanKind.Copy);
      start += length;
    }
  }
}

function liesInOldCode(old: Code, map: AddressMap, span: number): boolean {
  const start = old.position(map.newAddress(span));
  return start !== 0 && start + map.size(span) / 4 <= old.extentOf(start).end;
}

function skipFill(words: Uint32Array, at: number, end: number, fill: number): number {
  while (at < end && (words[at] | 0) === fill) at++;
  return at;
}
