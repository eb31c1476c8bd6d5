/**
 * Checks the source's instructions that the provenance keeps, which `diff` and `explain` show.
 *
 * @module
 */

import { NO_ENCODING } from "../../isa/encodings.ts";
import { hex } from "../../support/text.ts";
import type { Listing } from "../program/listing.ts";

export function checkQuotes(
  { encodings, table, old, findings }: Listing,
  words: Uint32Array = new Uint32Array(),
): void {
  for (let at = 1, length; at < words.length; at += length + 1) {
    const address = words[at - 1];
    const source = old.position(address);
    const encoding = encodings.find(words, at, words.length);
    length = table.lengths[encoding];
    let isSame = source !== 0 && encoding !== NO_ENCODING;
    for (let word = 0; word < length; word++) isSame &&= words[at + word] === old.words[source + word];
    if (isSame) continue;
    const message = `the provenance misquotes the source's instruction at ${hex(address)}`;
    return findings.atAddress({ kind: "bad-map" }, undefined, address, message);
  }
}
