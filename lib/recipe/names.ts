/**
 * Names as people type them.
 *
 * @module
 */

import { editDistance, printable } from "../support/text.ts";

/** `DS_2addr` and `sgprPolicy` are `ds-2addr` and `sgpr-policy`. `known` settles where the hyphens go. */
export function canonicalName(name: string, known: Iterable<string> = []): string {
  const plain = name.trim().toLowerCase().replaceAll("_", "-");
  const letters = plain.replaceAll("-", "");
  const candidates = [...known].filter((candidate) => candidate.replaceAll("-", "") === letters);
  return candidates.includes(plain) ? plain : candidates[0] ?? plain;
}

/** The known name that `name` is most likely a slip for. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  const plain = canonicalName(name).slice(0, 100);
  const [best] = known.map((candidate) => ({ candidate, distance: editDistance(plain, canonicalName(candidate)) }))
    .sort((a, b) => a.distance - b.distance);
  if (best !== undefined && best.distance <= Math.max(plain.length > 3 ? 2 : 1, plain.length / 3)) {
    return best.candidate;
  }
  return plain.length < 3 ? undefined : known.find((other) => other.includes(plain) || plain.startsWith(other));
}

/** `unknown pass "ds2adr"; did you mean ds-2addr?` */
export function unknownName(noun: string, name: string, known: readonly string[]): string {
  const guess = nearest(name, known);
  const listed = known.length === 0 ? "there is none here" : `expected one of: ${known.join(", ")}`;
  return printable(
    `unknown ${noun} "${name.slice(0, 100)}"; ${guess === undefined ? listed : `did you mean ${guess}?`}`,
  );
}
