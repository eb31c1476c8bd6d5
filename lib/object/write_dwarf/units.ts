/**
 * Updates `.debug_info` in place. No DIE changes its offset, so references and name indexes stay right.
 *
 * A scope with a low and a high address may no longer be in one piece. Then `DW_AT_ranges` takes the place of
 * `DW_AT_high_pc` in its abbreviation, and so in every DIE that has that abbreviation. `DW_AT_low_pc` stays, as the entry.
 *
 * @module
 */

import { Attribute, Form, type Value } from "../dwarf/forms.ts";
import { type ListKind, listSection } from "../dwarf/lists.ts";
import { OFFSET_SIZE, type Range } from "../dwarf/reader.ts";
import type { Bounds, List, Point, Unit, Units } from "../dwarf/units.ts";
import { set64, viewOf } from "../elf.ts";
import type { Destinations } from "./destinations.ts";
import { type NewList, writeLists } from "./lists.ts";
import { Writer } from "./writer.ts";

const LIST_KINDS: readonly ListKind[] = ["ranges", "locations"];

/** A list to write, and where in `.debug_info` its offset goes, unless it has an index. */
type ListUse = NewList & { readonly at: number };

/** Returns the new contents of sections by name. `old` gives their old contents, and `lineOffsets` the new offsets. */
export function writeUnits(
  { units, points }: Units,
  old: (name: string) => Uint8Array,
  lineOffsets: ReadonlyMap<number, number>,
  destinations: Destinations,
): Map<string, Uint8Array> {
  const sections = new Map<string, Uint8Array>(
    [".debug_info", ".debug_addr", ".debug_abbrev"].map((name) => [name, new Uint8Array(old(name))]),
  );
  const info = viewOf(sections.get(".debug_info")!);
  for (const point of points) {
    const address = follow(point, destinations);
    if (address !== point.address) set64(viewOf(sections.get(point.section)!), point.at, address);
  }

  const scopes = new Map(
    units.flatMap((unit) => unit.bounds).map((bounds) => [bounds, destinations.rangesOf([bounds])]),
  );
  const split = new Set<number>();
  for (const [bounds, ranges] of scopes) {
    const isWhole = ranges.length === 0 ||
      (ranges.length === 1 && ranges[0].start === follow(bounds.low, destinations));
    if (!isWhole) split.add(bounds.high.specification.at);
  }

  const listWriters = new Map<string, Writer>();
  for (const unit of units) {
    for (const { at, number } of unit.lineTables) info.setUint32(at, lineOffsets.get(number)!, true);
    const uses: Record<ListKind, ListUse[]> = { ranges: [], locations: [] };
    for (const list of unit.lists) uses[list.kind].push(remapList(list, destinations));
    for (const bounds of unit.bounds) {
      const entries = scopes.get(bounds)!;
      if (split.has(bounds.high.specification.at)) {
        uses.ranges.push({ entries, at: turnIntoRanges(bounds.high, unit, info, sections.get(".debug_abbrev")!) });
      } else if (bounds.isCode) setHigh(info, bounds, follow(bounds.low, destinations), entries[0]);
    }
    for (const kind of LIST_KINDS) {
      const baseValue = unit.listBases[kind];
      if (uses[kind].length === 0 && baseValue === undefined) continue;
      const name = listSection(kind, unit.version);
      if (!listWriters.has(name)) listWriters.set(name, new Writer());
      const { base, offsets } = writeLists(listWriters.get(name)!, kind, unit.version, uses[kind]);
      if (baseValue !== undefined) info.setUint32(baseValue.at, base, true);
      uses[kind].forEach(({ at, index }, n) => index === undefined && info.setUint32(at, offsets[n], true));
    }
  }
  for (const [name, writer] of listWriters) sections.set(name, writer.toBytes());
  return sections;
}

function follow({ address, meaning }: Point, destinations: Destinations): number {
  if (address % 4 !== 0) return address;
  if (meaning === "call") return destinations.copyOf(address) ?? destinations.startOf(address);
  return (meaning === "return" ? destinations.endOf(address - 4) : undefined) ?? destinations.startOf(address);
}

function remapList({ kind, value, isIndexed, entries }: List, destinations: Destinations): ListUse {
  return {
    at: value.at,
    index: isIndexed ? value.number : undefined,
    entries: kind === "ranges"
      ? destinations.rangesOf(entries)
      : entries.flatMap((entry) =>
        destinations.rangesOf([entry]).map((range) => ({ ...range, expression: entry.expression }))
      ),
  };
}

function setHigh(info: DataView, { high }: Bounds, low: number, range: Range | undefined): void {
  const end = range?.end ?? low;
  if (high.form === Form.Data4) info.setUint32(high.at, end - low, true);
  else set64(info, high.at, high.form === Form.Address ? end : end - low);
}

/** Returns where the offset of the list goes. Eight bytes are filled by naming the form there, in a padded number. */
function turnIntoRanges(high: Value, { version }: Unit, info: DataView, abbreviations: Uint8Array): number {
  const form = version >= 4 ? Form.SectionOffset : Form.Data4;
  const fits = high.form === Form.Data4;
  abbreviations.set([Attribute.Ranges, fits ? form : Form.Indirect], high.specification.at);
  if (fits) return high.at;
  [form | 0x80, 0x80, 0x80, 0].forEach((byte, n) => info.setUint8(high.at + n, byte));
  return high.at + OFFSET_SIZE;
}
