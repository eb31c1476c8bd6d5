/**
 * Checks that remapped debug data differs from the old in addresses alone, and that tools can find its tables.
 *
 * @module
 */

import type { DebugData } from "../../object/debug_data.ts";
import { Form } from "../../object/dwarf/forms.ts";
import { ADDRESS_SIZE, OFFSET_SIZE } from "../../object/dwarf/reader.ts";
import { PT_GNU_EH_FRAME } from "../../object/elf.ts";
import { findSection, sectionBytes } from "../../object/read.ts";
import type { CodeObject } from "../../object/types.ts";
import { isSameBytes } from "../../support/bytes.ts";

export interface Described {
  readonly object: CodeObject;
  readonly data: DebugData;
}

/** What is wrong, if anything is. */
export function structuralFault(old: Described, now: Described): string | undefined {
  for (const [name, fields] of addressFields(old.data)) {
    if (!isSameBytes(without(fields, old.object, name), without(fields, now.object, name))) {
      return `${name} changed in more than its addresses`;
    }
  }
  const places = ({ points }: DebugData): string => points.map(({ at }) => at).join();
  if (places(old.data) !== places(now.data)) return ".debug_info has other addresses than it had";

  const [oldTables, tables] = [old.data.lineTables, now.data.lineTables];
  if (oldTables.length !== tables.length || tables.some(({ header }, n) => !isSameBytes(header, oldTables[n].header))) {
    return "the headers of the line tables changed";
  }
  if (lineTablesUsed(old.data) !== lineTablesUsed(now.data)) return "a unit names another line table than it did";
  return searchTableFault(old, now);
}

/** By section, the offset and the size of each field that may change. */
function addressFields({ points, units }: DebugData): Map<string, [number, number][]> {
  const [info, addresses, abbreviations]: [number, number][][] = [[], [], []];
  for (const { section, at } of points) (section === ".debug_info" ? info : addresses).push([at, ADDRESS_SIZE]);
  for (const { bounds, lists, lineTables, listBases } of units) {
    for (const { high } of bounds) {
      info.push([high.at, high.form === Form.Data4 ? OFFSET_SIZE : ADDRESS_SIZE]);
      abbreviations.push([high.specification.at, high.specification.size]);
    }
    const offsets = lists.filter(({ isIndexed }) => !isIndexed).map(({ value }) => value);
    for (const value of [...offsets, ...lineTables, ...Object.values(listBases)]) {
      if (value !== undefined) info.push([value.at, OFFSET_SIZE]);
    }
  }
  return new Map([[".debug_info", info], [".debug_addr", addresses], [".debug_abbrev", abbreviations]]);
}

function without(fields: readonly [number, number][], object: CodeObject, name: string): Uint8Array {
  const section = findSection(object, name);
  const bytes = new Uint8Array(section ? sectionBytes(object, section) : []);
  for (const [at, size] of fields) bytes.fill(0, at, at + size);
  return bytes;
}

function lineTablesUsed({ units, lineTables }: DebugData): string {
  const indexes = new Map(lineTables.map(({ offset }, index) => [offset, index]));
  return units.map((unit) => unit.lineTables.map(({ number }) => indexes.get(number))).join(";");
}

function searchTableFault(old: Described, { object, data: { searchTable, ehFrame } }: Described): string | undefined {
  if (searchTable === undefined || ehFrame.frames.length === 0) return undefined;
  const { address } = findSection(object, ".eh_frame")!;
  const wanted = ehFrame.frames.toSorted((a, b) => a.start - b.start).map((
    { start, offset },
  ) => [start, address + offset]);
  const found = searchTable.entries.map(({ start, frameAddress }) => [start, frameAddress]);
  if (searchTable.framesAddress !== address || wanted.join() !== found.join()) {
    return ".eh_frame_hdr does not list the FDEs of .eh_frame";
  }
  return isSearchTableFound(old.object) && !isSearchTableFound(object)
    ? "no program header leads to .eh_frame_hdr"
    : undefined;
}

function isSearchTableFound(object: CodeObject): boolean {
  const section = findSection(object, ".eh_frame_hdr");
  return object.segments.some(({ type, address, offset, fileSize }) =>
    type === PT_GNU_EH_FRAME && address === section?.address && offset === section.offset && fileSize === section.size
  );
}
