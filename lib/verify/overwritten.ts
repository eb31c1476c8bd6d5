/**
 * Checks what became of the old code's place: only padding, and instructions that live on elsewhere, may be overwritten.
 *
 * @module
 */

import { decodedWords } from "../isa/types.ts";
import { SpanKind } from "../object/address_map.ts";
import { hex } from "../text.ts";
import { type Listing, SourceMark } from "./listing.ts";
import { CODE_END, SCALAR_NOP } from "./opcodes.ts";

/** `data` has the addresses among the code that are read as data. */
export function checkOverwritten(listing: Listing, data: readonly number[]): void {
  const { old, code, pieces, sourceMarks, findings } = listing;
  for (let piece = 0; piece < pieces.count; piece++) {
    const kind = pieces.kind(piece);
    if (kind !== SpanKind.Copy && kind !== SpanKind.Added) continue;
    const source = pieces.source(piece);
    const length = kind === SpanKind.Copy
      ? pieces.end(piece) - pieces.start(piece)
      : decodedWords(listing.decodeSource(source));
    for (let at = source; at < source + length; at++) sourceMarks[at] |= SourceMark.Accounted;
  }
  for (const { address, start, end } of old.extents) {
    const shift = code.position(address) - start;
    for (let at = start; at < end; at++) {
      const word = old.words[at];
      if (sourceMarks[at] & SourceMark.Accounted || word === CODE_END || word === SCALAR_NOP || word === 0) continue;
      if (code.words[at + shift] === word) continue;
      findings.inCode({ kind: "changed-data" }, at + shift, at, "this is neither padding nor moved code, and is gone");
      while (at + 1 < end && !(sourceMarks[at + 1] & SourceMark.Accounted)) at++;
    }
  }
  for (
    const { address, size } of [...old.variables, ...new Set(data).values().map((address) => ({ address, size: 4 }))]
  ) {
    const first = address - address % 4;
    const start = old.position(first);
    const shift = code.position(first) - start;
    const end = Math.min(start + Math.ceil((address + size - first) / 4), old.extentOf(start).end);
    let at = start;
    while (at < end && old.words[at] === code.words[at + shift]) at++;
    if (at < end) findings.inCode({ kind: "changed-data" }, at + shift, at, `the data at ${hex(address)} changed`);
  }
}

/** Whether a function has left its address for good. A trampoline leaves a route there. */
export function hasMovedFunctions({ old, code, pieces }: Listing): boolean {
  return old.functions.some(({ address }) => {
    const oldAt = old.position(address);
    return oldAt !== 0 && old.words[oldAt] !== CODE_END &&
      pieces.kind(pieces.find(code.position(address))) === SpanKind.Fill;
  });
}
