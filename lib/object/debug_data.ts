/**
 * Reads all that describes an object's code by address, apart from symbols: DWARF and unwind data. It is read whole or
 * not at all, since its sections refer to each other, and whatever is read can be remapped.
 *
 * @module
 */

import { readAranges, type UnitRanges } from "./dwarf/aranges.ts";
import { type FrameTable, readFrames, readSearchTable, type SearchTable } from "./dwarf/frames.ts";
import { type LineTable, readLineTables } from "./dwarf/lines.ts";
import { ADDRESS_SIZE, isCodeAddress, Reader, UnreadableDebugData } from "./dwarf/reader.ts";
import { readUnits, type Units } from "./dwarf/units.ts";
import * as elf from "./elf.ts";
import { linkRecords } from "./link_records.ts";
import { metadataNotes } from "./metadata.ts";
import { PROVENANCE_SECTION } from "./provenance.ts";
import { findSection, sectionAt, sectionBytes } from "./read.ts";
import type { CodeObject, Section } from "./types.ts";

export interface DebugData extends Units {
  readonly lineTables: readonly LineTable[];
  readonly aranges: readonly UnitRanges[];
  readonly debugFrame: FrameTable;
  readonly ehFrame: FrameTable;
  readonly searchTable: SearchTable | undefined;
}

/** The object records addresses of its code in a way that cannot be remapped. */
export interface FixedAddresses {
  /** A clause that names the section. */
  readonly reason: string;
}

/** They are loaded. */
export const UNWIND_SECTIONS: readonly string[] = [".eh_frame", ".eh_frame_hdr"];

export const REMAPPED_SECTIONS: readonly string[] = [
  ...["abbrev", "addr", "aranges", "frame", "info", "line", "loc", "loclists", "ranges", "rnglists"]
    .map((name) => `.debug_${name}`),
  ...UNWIND_SECTIONS,
];

/** They hold no address, and refer only to what keeps its offset. */
const PLAIN_SECTION = /^\.debug_(str|str_offsets|line_str|macinfo|names|(gnu_)?pub(names|types)|gdb_scripts)$/;
const OTHER_DEBUG_SECTION = /^\.(z?debug_|eh_frame|sframe$|gdb_index$|gnu_debug|stab$)/;
const STRUCTURE: readonly number[] = [elf.SHT_NULL, elf.SHT_SYMTAB, elf.SHT_STRTAB, elf.SHT_RELA];

const NO_BYTES = new Uint8Array();

const NO_FRAMES: FrameTable = { commonEntries: [], frames: [] };

/** What is read from an object that has none of `REMAPPED_SECTIONS`. */
export const NO_DEBUG_DATA: DebugData = {
  lineTables: [],
  units: [],
  points: [],
  aranges: [],
  debugFrame: NO_FRAMES,
  ehFrame: NO_FRAMES,
  searchTable: undefined,
};

const results = new WeakMap<CodeObject, DebugData | FixedAddresses>();

/** An object with no debug data has empty tables. Damage is no error: the code runs without them. */
export function readDebugData(object: CodeObject): DebugData | FixedAddresses {
  let result = results.get(object);
  if (result !== undefined) return result;
  try {
    checkSections(object);
    result = readTables(object);
  } catch (error) {
    if (!(error instanceof UnreadableDebugData)) throw error;
    result = { reason: error.message };
  }
  results.set(object, result);
  return result;
}

function checkSections(object: CodeObject): void {
  const records = new Set(linkRecords(object));
  for (const section of object.sections) {
    const fault = records.has(section) ? "holds link records" : faultOf(object, section);
    if (fault !== undefined) throw new UnreadableDebugData(`${elf.describeSection(section)} ${fault}`);
  }
}

function faultOf(object: CodeObject, section: Section): string | undefined {
  const { name } = section;
  if (REMAPPED_SECTIONS.includes(name)) {
    if (section.flags & elf.SHF_COMPRESSED) return "is compressed";
    const isOrdinary = section.type === elf.SHT_PROGBITS && findSection(object, name) === section &&
      elf.isLoaded(section) === UNWIND_SECTIONS.includes(name) && !object.codeSections.includes(section);
    if (!isOrdinary) return "is not laid out as a linker does it";
    return isReferredTo(object, section) ? "has a symbol or a relocation in it" : undefined;
  }
  if (elf.fileSizeOf(section) === 0 || PLAIN_SECTION.test(name) || name === PROVENANCE_SECTION) return undefined;
  if (name.startsWith(".gnu_debug")) return "refers to debug data that is kept elsewhere";
  if (OTHER_DEBUG_SECTION.test(name)) return "is a kind of debug data that is not remapped";
  if (elf.isLoaded(section) || STRUCTURE.includes(section.type)) return undefined;
  if (metadataNotes(object.bytes, section).length > 0) return undefined;
  if (section.flags & elf.SHF_COMPRESSED) return "is compressed";
  const isAboutCode = object.codeSections.includes(object.sections[section.link]) || holdsCodeAddress(object, section);
  return isAboutCode ? "holds addresses of code in an unknown format" : undefined;
}

function isReferredTo(object: CodeObject, section: Section): boolean {
  return object.symbols.some((symbol) => symbol.section === section.index && symbol.address !== 0) ||
    object.relocations.some(({ address, target }) =>
      sectionAt(object, address) === section || (target !== undefined && sectionAt(object, target) === section)
    );
}

function holdsCodeAddress(object: CodeObject, section: Section): boolean {
  const view = elf.viewOf(sectionBytes(object, section));
  for (let at = 0; at + ADDRESS_SIZE <= view.byteLength; at++) {
    // Most of these sections are text, which the top byte alone rules out.
    if (view.getUint8(at + ADDRESS_SIZE - 1) !== 0) continue;
    const value = elf.getU64(view, at);
    if (value < object.imageEnd && value % 4 === 0 && isCodeAddress(object, value)) return true;
  }
  return false;
}

function readTables(object: CodeObject): DebugData {
  const present = object.sections.filter(({ name }) => REMAPPED_SECTIONS.includes(name));
  return present.length === 0 ? NO_DEBUG_DATA : readPresent(object, present);
}

function readPresent(object: CodeObject, present: readonly Section[]): DebugData {
  const contents = new Map(present.map((section) => [section.name, sectionBytes(object, section)]));
  const open = (name: string): Reader => new Reader(name, contents.get(name) ?? NO_BYTES);
  const [ehFrame, header] = UNWIND_SECTIONS.map((name) => findSection(object, name));
  if (header !== undefined && ehFrame === undefined) throw new UnreadableDebugData(".eh_frame_hdr has no .eh_frame");

  const lineTables = readLineTables(object, open(".debug_line"));
  const { units, points } = readUnits(object, open);
  const offsets = new Set(lineTables.map(({ offset }) => offset));
  if (units.some((unit) => unit.lineTables.some(({ number }) => !offsets.has(number)))) {
    throw new UnreadableDebugData(".debug_info names a line table that is missing");
  }
  return {
    lineTables,
    units,
    points,
    aranges: readAranges(object, open(".debug_aranges")),
    debugFrame: readFrames(object, open(".debug_frame")),
    ehFrame: readFrames(object, open(".eh_frame"), ehFrame?.address ?? 0),
    searchTable: header && readSearchTable(open(".eh_frame_hdr"), header.address),
  };
}
