/**
 * Checks what a rewritten object's provenance says about its source.
 *
 * @module
 */

import { provenanceOf } from "../object/provenance.ts";
import type { CodeObject } from "../object/types.ts";
import { isSameBytes } from "../support/bytes.ts";
import { sha256 } from "../support/hash.ts";

/** Why `rewritten` is not a rewrite of `source` by its own account; undefined if it is, or is a copy. */
export async function lineageProblem(source: CodeObject, rewritten: CodeObject): Promise<string | undefined> {
  if (isSameBytes(source.bytes, rewritten.bytes)) return undefined;
  const claimed = provenanceOf(rewritten)?.sourceHash;
  const actual = await sha256(source.bytes);
  if (claimed === actual) return undefined;
  if (provenanceOf(source)?.sourceHash === await sha256(rewritten.bytes)) {
    return "the old object was made from the new one: name the source first";
  }
  return claimed === undefined
    ? "the new object differs from the old one and has no provenance, so hotswap did not write it"
    : `the new object was made from a source with SHA-256 ${claimed}, but the old object's is ${actual}`;
}
