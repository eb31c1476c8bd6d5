/**
 * Tables that name functions by their distance from the table, as relative vtables do. No relocation betrays them, so
 * they are recognised by their contents.
 *
 * @module
 */

import { sectionAt, sectionBytes } from "../object/read.ts";
import type { ProgramBase } from "./program.ts";

/** A vtable leaves its two destructors' slots empty if the class is abstract. */
const MAX_EMPTY_SLOTS = 2;

/** The words that 32-bit offsets at one of `addresses` lead to, for as long as each `isFunction`. */
export function offsetTableTargets(
  { object, space }: ProgramBase,
  addresses: ReadonlySet<number>,
  isFunction: (word: number) => boolean,
): number[] {
  const targets = new Set<number>();
  for (const base of addresses) {
    const section = sectionAt(object, base);
    if (section === undefined) continue;
    const bytes = sectionBytes(object, section);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = base - section.address, empty = 0; at + 4 <= bytes.length && empty <= MAX_EMPTY_SLOTS; at += 4) {
      const offset = view.getInt32(at, true);
      empty = offset === 0 ? empty + 1 : 0;
      if (offset === 0) continue;
      const word = space.wordAt(base + offset);
      if (word < 0 || !isFunction(word)) break;
      targets.add(word);
    }
  }
  return [...targets];
}
