/**
 * Checks what became of the old code's place: only padding, and instructions that live on elsewhere, may be overwritten
 * or left out of the file.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { hex } from "../../support/text.ts";
import type { AddressUses } from "../addresses/uses.ts";
import { release } from "../../support/release.ts";
import { Entry, type Listing, Mark } from "../program/listing.ts";

/** `skipped` has the position of each relative jump that only a route stands for. */
export function checkOverwritten(listing: Listing, skipped: Iterable<number>, mayReadPadding: boolean): void {
  const { old, code, pieces, findings } = listing;
  const livesOn = new Uint8Array(old.words.length + Mark.Length);
  const keep = (source: number, length: number = listing.sourceLength(source)): void => {
    if (length > 16) livesOn.fill(1, source, source + length);
    else while (length > 0) livesOn[source + --length] = 1;
  };
  for (const source of skipped) keep(source);
  for (let piece = 0; piece < pieces.count; piece++) {
    const kind = pieces.kind(piece);
    const source = pieces.source(piece);
    if (kind === SpanKind.Copy) keep(source, pieces.end(piece) - pieces.start(piece));
    else if (kind === SpanKind.Added && livesOn[source] === 0) keep(source);
  }
  for (const { start, end } of old.extents) {
    for (let at = livesOn.indexOf(0, start); at >= 0 && at < end; at = livesOn.indexOf(0, at + 1)) {
      const word = old.words[at];
      const isPadding = !mayReadPadding && listing.rules.padding.includes(word);
      if (isPadding) continue;
      const now = code.position(old.address(at));
      if (now !== 0 && word === code.words[now]) continue;
      findings.inCode({ kind: "changed-data" }, now, at, "this is neither padding nor moved code, and is gone");
      if ((at = livesOn.indexOf(1, at)) < 0) break;
    }
  }
  release(livesOn);
}

/** Data among the code: what has a symbol, and what is read. */
export function checkDataInCode({ old, code, findings }: Listing, read: AddressUses["read"]): void {
  for (const { address, size } of [...old.variables, ...read]) {
    for (let first = address - address % 4; first < address + size;) {
      const start = old.position(first);
      const count = start === 0
        ? 0
        : Math.min(Math.ceil((address + size - first) / 4), old.extentOf(start).end - start);
      const same = count && old.firstChange(start, code, count);
      if (same < count) {
        const message = `the data at ${hex(address)} changed`;
        findings.inCode({ kind: "changed-data" }, code.position(first + 4 * same), start + same, message);
      }
      first += 4 * (count || 1);
    }
  }
}

/** `cause` says why every function must be where it was. With `callsToo`, so must every return address. */
export function checkNothingMoved(listing: Listing, cause: string, callsToo: boolean): void {
  const { old, code, pieces, entries, isa, findings } = listing;
  const places = Array.from({ length: entries.count }, (_, row) => entries.get(row, Entry.At));
  for (let at = 0; callsToo && at < code.words.length; at++) {
    if (isa.flow[listing.id(at)] === Flow.Call || isa.flow[listing.id(at)] === Flow.IndirectCall) places.push(at);
  }
  const moved = places.find((at) => {
    const oldAt = old.position(code.address(at));
    const isJump = oldAt !== 0 && isa.flow[listing.sourceId(oldAt)] === Flow.RelativeJump;
    return !isJump && pieces.originOf(at) !== oldAt;
  });
  if (moved === undefined) return;
  findings.inCode({ kind: "stale-address" }, moved, pieces.originOf(moved), `this code moved, but ${cause}`);
}

/** The hardware fetches ahead of the last instruction, so the image must go on. */
export function checkEndPadding({ rules: { fill, endPadding }, old, code, findings }: Listing): void {
  const last = code.extents.at(-1);
  if (last === undefined || old.holds(code.address(last.end - 1))) return;
  const tail = code.words.subarray(Math.max(last.start, last.end - endPadding / 4), last.end);
  if (tail.length === endPadding / 4 && tail.every((word) => word === fill)) return;
  findings.inCode(
    { kind: "missing-padding" },
    last.end - 1,
    0,
    `new code does not end in ${endPadding} bytes of fill`,
  );
}

/** Whether a function has left its address for good. A trampoline leaves a route there. */
export function hasMovedFunctions({ rules, old, code, pieces }: Listing): boolean {
  return old.functions.some(({ address }) => {
    const oldAt = old.position(address);
    const at = code.position(address);
    return oldAt !== 0 && old.words[oldAt] !== rules.fill &&
      (at === 0 || pieces.kind(pieces.find(at)) === SpanKind.Fill);
  });
}
