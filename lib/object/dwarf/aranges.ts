/**
 * Reads `.debug_aranges`, which says which unit describes an address.
 *
 * @module
 */

import type { CodeObject } from "../types.ts";
import { type DescribedRange, rangeIn, type Reader } from "./reader.ts";

/** What pads the header to the size of an entry. */
export const ARANGES_PADDING = 4;

export interface UnitRanges {
  /** Its offset in `.debug_info`. */
  readonly unit: number;
  /** Of variables too. */
  readonly ranges: readonly DescribedRange[];
}

export function readAranges(object: CodeObject, section: Reader): UnitRanges[] {
  const sets: UnitRanges[] = [];
  while (!section.isDone) {
    const reader = section.record();
    reader.version(2, 2);
    const unit = reader.u32();
    reader.addressFormat();
    reader.skip(ARANGES_PADDING);
    const ranges: DescribedRange[] = [];
    while (!reader.isDone) {
      const start = reader.u64();
      const size = reader.u64();
      if (size > 0) ranges.push(rangeIn(object, reader, start, start + size));
    }
    sets.push({ unit, ranges });
  }
  return sets;
}
