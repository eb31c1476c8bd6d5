/**
 * Checks the source's instructions that the provenance keeps, which `diff` and `explain` show.
 *
 * @module
 */

import { decodedWords, UNDECODABLE } from "../../isa/types.ts";
import { provenanceOf } from "../../object/provenance.ts";
import { hex } from "../../support/text.ts";
import type { Listing } from "../program/listing.ts";

export function checkQuotes({ isa, old, code, findings }: Listing): void {
  const words = provenanceOf(code.object)?.originals ?? new Uint32Array();
  for (let at = 1, length; at < words.length; at += length + 1) {
    const address = words[at - 1];
    const source = old.position(address);
    const decoded = isa.decode(words, at, words.length);
    length = decodedWords(decoded);
    let isSame = source !== 0 && decoded !== UNDECODABLE;
    for (let word = 0; word < length; word++) isSame &&= words[at + word] === old.words[source + word];
    if (isSame) continue;
    const message = `the provenance misquotes the source's instruction at ${hex(address)}`;
    return findings.atAddress({ kind: "bad-map" }, undefined, address, message);
  }
}
