/**
 * Finds the object that each part of a listing was made from.
 *
 * @module
 */

import { identityLine } from "../explain/labels.ts";
import { entryOf } from "../support/cached.ts";
import { Names } from "./names.ts";
import type { Part } from "./parse.ts";
import { fail } from "./places.ts";

export interface Candidate {
  readonly hash: string;
  readonly member?: string;
}

/**
 * `name` is what messages call the file that holds the candidates.
 *
 * @throws {InputError} If a part is of none of them.
 */
export function partsByObject<T extends Candidate>(
  parts: readonly Part[],
  candidates: readonly T[],
  name: string,
): Map<T, Part[]> {
  const byHash = Map.groupBy(candidates, ({ hash }) => hash);
  const found = new Map<T, Part[]>();
  for (const part of parts) {
    const alike = byHash.get(part.hash) ??
      fail(part, `the listing is of another object than ${name}; list that one with hotswap disasm, and edit again`);
    const byIdentity = new Names<T>();
    for (const each of alike) byIdentity.add(identityLine(each.hash, each.member), each);
    const object = alike.length === 1 ? alike[0] : byIdentity.get(part.identity) ??
      fail(part, `${name} holds this object ${alike.length} times; list one of them with hotswap disasm --member`);
    entryOf(found, object, () => []).push(part);
  }
  return found;
}
