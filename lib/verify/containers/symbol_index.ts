/**
 * Compares the symbol index of a static library before and after. Each symbol must lead to the same member as before.
 *
 * @module
 */

import { INDEX_FORMATS } from "../../container/archive/ar.ts";
import type { Entry } from "../../container/archive/entries.ts";
import { type ByteSource, isSameBytes, wholeOf } from "../../support/bytes.ts";

export function compareSymbolIndexes(
  old: ByteSource,
  now: ByteSource,
  oldEntries: readonly Entry[],
  newEntries: readonly Entry[],
  differ: (message: string) => void,
): void {
  const { name } = oldEntries.find(({ kind }) => kind === "index")!;
  const [before, after] = [readIndex(old, name, oldEntries), readIndex(now, name, newEntries)];
  const wrong = before.members.findIndex((member, n) => member !== after.members[n]);
  if (wrong >= 0) differ(`Symbol ${wrong} of the index leads to another member than before, or to none`);
  else if (!isSameBytes(before.rest, after.rest)) differ("The index changed in more than its offsets");
}

/** The number of each symbol's member, and the index with zeros for its offsets. */
function readIndex(
  index: ByteSource,
  name: string,
  entries: readonly Entry[],
): { members: number[]; rest: Uint8Array } {
  const { isBsd, width } = INDEX_FORMATS.get(name)!;
  const rest = new Uint8Array(wholeOf(index));
  const numberAt = (at: number): number => {
    const digits = [...rest.subarray(at, at + width)];
    return (isBsd ? digits.reverse() : digits).reduce((value, digit) => 256 * value + digit, 0);
  };
  const numbers = new Map(entries.map(({ offset }, n) => [offset, n]));
  const rowSize = isBsd ? 2 * width : width;
  const count = Math.min(isBsd ? numberAt(0) / rowSize : numberAt(0), rest.length / rowSize);
  const members = Array.from({ length: count }, (_, n) => {
    const at = (n + 1) * rowSize, member = numbers.get(numberAt(at)) ?? -1;
    rest.fill(0, at, at + width);
    return member;
  });
  return { members, rest };
}
