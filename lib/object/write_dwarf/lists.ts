/**
 * Writes range lists, location lists and `.debug_aranges`. Every address is absolute, so none depends on a unit's base.
 *
 * @module
 */

import { ARANGES_PADDING, type UnitRanges } from "../dwarf/aranges.ts";
import { ENTRY_KINDS, type ListKind } from "../dwarf/lists.ts";
import { ADDRESS_SIZE, OFFSET_SIZE, type Range } from "../dwarf/reader.ts";
import type { Destinations } from "./destinations.ts";
import { Writer } from "./writer.ts";

export interface NewList {
  readonly entries: readonly (Range & { readonly expression?: Uint8Array })[];
  /** Its place in the unit's table, if attributes name it by that. */
  readonly index?: number;
}

export interface WrittenLists {
  /** The offset of the unit's table, in DWARF 5. */
  readonly base: number;
  /** The offset of each list. */
  readonly offsets: readonly number[];
}

/** Appends the lists of one unit to their section. */
export function writeLists(writer: Writer, kind: ListKind, version: number, lists: readonly NewList[]): WrittenLists {
  if (version < 5) return { base: 0, offsets: lists.map((list) => writePairs(writer, list)) };
  let base = 0;
  let offsets: number[] = [];
  writer.record(() => {
    const count = lists.reduce((count, { index = -1 }) => Math.max(count, index + 1), 0);
    base = writer.u16(version).u8(ADDRESS_SIZE).u8(0).u32(count).reserve(count * OFFSET_SIZE);
    offsets = lists.map((list) => writeTagged(writer, kind, list));
    const indexed = new Map(lists.map(({ index }, n) => [index, offsets[n]]));
    for (let index = 0; index < count; index++) {
      const offset = indexed.get(index) ?? writeTagged(writer, kind, { entries: [] });
      writer.setU32(base + index * OFFSET_SIZE, offset - base);
    }
  });
  return { base, offsets };
}

function writePairs(writer: Writer, { entries }: NewList): number {
  const offset = writer.position;
  writer.u64(-1).u64(0); // The base address is 0.
  for (const { start, end, expression } of entries) {
    writer.u64(start).u64(end);
    if (expression !== undefined) writer.u16(expression.length).bytes(expression);
  }
  writer.u64(0).u64(0);
  return offset;
}

function writeTagged(writer: Writer, kind: ListKind, { entries }: NewList): number {
  const offset = writer.position;
  const codes: readonly string[] = ENTRY_KINDS[kind];
  for (const { start, end, expression } of entries) {
    writer.u8(codes.indexOf("start-length")).u64(start).uleb(end - start);
    if (expression !== undefined) writer.uleb(expression.length).bytes(expression);
  }
  writer.u8(codes.indexOf("end"));
  return offset;
}

export function writeAranges(sets: readonly UnitRanges[], destinations: Destinations): Uint8Array {
  const writer = new Writer();
  for (const { unit, ranges } of sets) {
    writer.record(() => {
      writer.u16(2).u32(unit).u8(ADDRESS_SIZE).u8(0).reserve(ARANGES_PADDING);
      for (const { start, end } of destinations.rangesOf(ranges)) writer.u64(start).u64(end - start);
      writer.u64(0).u64(0);
    });
  }
  return writer.toBytes();
}
