/**
 * The tables of a 64-bit little-endian ELF file, for code objects and host libraries alike.
 *
 * @module
 */

import { itemAtOrBelow } from "../support/search.ts";
import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { hex, printable } from "../support/text.ts";
import { decodeString } from "./strings.ts";
import type { Section, Segment } from "./types.ts";

export const HEADER_SIZE = 64;
export const SEGMENT_SIZE = 56;
export const SECTION_SIZE = 64;
export const SYMBOL_SIZE = 24;
export const RELOCATION_SIZE = 24;

export const EM_AMDGPU = 224;
export const ET_REL = 1;
export const ET_DYN = 3;

export const PT_LOAD = 1;
export const PT_NOTE = 4;
export const PT_PHDR = 6;
export const PT_GNU_EH_FRAME = 0x6474e550;
export const PF_X = 1;
export const PF_W = 2;
export const PF_R = 4;

export const SHT_NULL = 0;
export const SHT_PROGBITS = 1;
export const SHT_SYMTAB = 2;
export const SHT_STRTAB = 3;
export const SHT_RELA = 4;
export const SHT_NOTE = 7;
export const SHT_NOBITS = 8;
export const SHT_REL = 9;
export const SHT_DYNSYM = 11;
export const SHT_RELR = 19;
export const SHF_WRITE = 1;
export const SHF_ALLOC = 2;
export const SHF_EXECINSTR = 4;
const SHF_INFO_LINK = 0x40;
export const SHF_COMPRESSED = 0x800;
export const SHN_LORESERVE = 0xff00;

/** Where the fields of the file header are. */
export const Header = {
  osAbi: 7,
  abiVersion: 8,
  type: 16,
  machine: 18,
  entry: 24,
  segmentTable: 32,
  sectionTable: 40,
  flags: 48,
  segmentEntrySize: 54,
  segmentCount: 56,
  sectionEntrySize: 58,
  sectionCount: 60,
  sectionNames: 62,
} as const;

export interface ElfTables {
  readonly sections: Section[];
  readonly segments: Segment[];
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** Exact below 2^53. Larger values stay large, so a bounds check still rejects them. */
export function getU64(view: DataView, offset: number): number {
  const low = view.getUint32(offset, true), high = view.getUint32(offset + 4, true);
  // The sum would be a boxed float even when it is small, and so would every address that is worked out from it.
  return high === 0 ? low : low + high * 2 ** 32;
}

export function getI64(view: DataView, offset: number): number {
  const low = view.getInt32(offset, true), high = view.getInt32(offset + 4, true);
  return high === low >> 31 ? low : (low >>> 0) + high * 2 ** 32;
}

/** Writes a signed or unsigned integer. */
export function set64(view: DataView, offset: number, value: number): void {
  view.setUint32(offset, value >>> 0, true);
  view.setUint32(offset + 4, Math.floor(value / 2 ** 32) >>> 0, true);
}

export function alignUp(value: number, alignment: number): number {
  return Math.ceil(value / alignment) * alignment;
}

export function isElf(bytes: Uint8Array): boolean {
  return bytes[0] === 0x7f && bytes[1] === 0x45 && bytes[2] === 0x4c && bytes[3] === 0x46;
}

export function isElf64LittleEndian(bytes: Uint8Array): boolean {
  return isElf(bytes) && bytes[4] === 2 && bytes[5] === 1;
}

export function isLoaded(section: Section): boolean {
  return (section.flags & SHF_ALLOC) !== 0;
}

/** Whether its `info` is the number of a section. */
export function infoNamesSection({ type, flags }: Section): boolean {
  return type === SHT_RELA || type === SHT_REL || (flags & SHF_INFO_LINK) !== 0;
}

/** How many bytes of the file a section takes. */
export function fileSizeOf(section: Section): number {
  return section.type === SHT_NOBITS || section.type === SHT_NULL ? 0 : section.size;
}

export function contentsOf(bytes: ByteSource, section: Section): Uint8Array {
  return bytes.subarray(section.offset, section.offset + fileSizeOf(section));
}

/** A name from a file, fit for a one-line message. */
export function quoted(name: string): string {
  return `"${printable(name.length > 200 ? `${name.slice(0, 200)}...` : name)}"`;
}

export function describeSection(section: Section): string {
  return section.name === "" ? `section ${section.index}` : `section ${quoted(section.name)}`;
}

/** Where the file holds `size` bytes that are loaded at `address`. `loads` ascend by address. */
export function fileOffsetOf(loads: readonly Segment[], address: number, size: number): number | undefined {
  const load = itemAtOrBelow(loads, address);
  if (load === undefined || address + size > load.address + load.fileSize) return undefined;
  return load.offset + address - load.address;
}

/** Returns a function that looks up names in a string table. `what` gives the subject of an error. */
export function nameReader(table: Uint8Array, what: () => string): (offset: number) => string {
  // Names may share bytes, so without a budget a small table could spell gigabytes.
  let budget = 64 * table.length + 2 ** 24;
  const view = viewOf(table);
  return (offset) => {
    if (offset === 0) return "";
    let end = offset;
    while (end < table.length && table[end] !== 0) end++;
    if (end >= table.length) {
      throw new InputError(`Broken ${what()}: the name at ${hex(offset)} runs past the end of its table`);
    }
    budget -= end - offset;
    if (budget < 0 || end - offset > 2 ** 24) throw new InputError(`Broken ${what()}: the names are implausibly long`);
    return decodeString(view, offset, end - offset);
  };
}

function checkInFile(bytes: ByteSource, what: string, offset: number, size: number): void {
  if (offset + size > bytes.length) throw truncated(bytes, what, offset + size);
}

function truncated(bytes: ByteSource, what: string, end: number): InputError {
  return new InputError(`Truncated file: ${what} ends at ${hex(end)}, the file at ${hex(bytes.length)}`);
}

/** Reads both tables, and checks that all they describe lies inside the file. */
export function readElfTables(bytes: ByteSource): ElfTables {
  checkInFile(bytes, "the ELF header", 0, HEADER_SIZE);
  const header = viewOf(bytes.subarray(0, HEADER_SIZE));
  return { segments: readSegments(bytes, header), sections: readSections(bytes, header) };
}

/** The stretches of the file that no header, section or segment describes, in order, if they hold more than zeros. */
export function undescribedParts(
  bytes: Uint8Array,
  { sections, segments }: { readonly sections: readonly Section[]; readonly segments: readonly Segment[] },
): { start: number; end: number }[] {
  const view = viewOf(bytes);
  const described: { start: number; end: number }[] = [];
  const describe = (start: number, size: number): void => {
    if (size > 0) described.push({ start, end: start + size });
  };
  describe(0, HEADER_SIZE);
  describe(getU64(view, Header.segmentTable), segments.length * SEGMENT_SIZE);
  for (const { offset, fileSize } of segments) describe(offset, fileSize);
  for (const section of sections) describe(section.offset, fileSizeOf(section));
  describe(getU64(view, Header.sectionTable), sections.length * SECTION_SIZE);
  described.sort((a, b) => a.start - b.start).push({ start: bytes.length, end: bytes.length });
  const parts = [];
  let start = 0;
  for (const next of described) {
    let at = start;
    while (at < next.start && !bytes[at]) at++;
    if (at < next.start) parts.push({ start, end: next.start });
    start = Math.max(start, next.end);
  }
  return parts;
}

function viewOfPart(bytes: ByteSource, what: string, offset: number, size: number): DataView {
  checkInFile(bytes, what, offset, size);
  return viewOf(bytes.subarray(offset, offset + size));
}

function readSegments(bytes: ByteSource, header: DataView): Segment[] {
  const table = getU64(header, Header.segmentTable);
  const count = header.getUint16(Header.segmentCount, true);
  if (count === 0) return [];
  const entrySize = header.getUint16(Header.segmentEntrySize, true);
  if (entrySize !== SEGMENT_SIZE) throw new InputError(`Broken ELF header: program headers of ${entrySize} bytes`);
  const view = viewOfPart(bytes, "the program header table", table, count * SEGMENT_SIZE);
  const segments: Segment[] = [];
  for (let index = 0, at = 0; index < count; index++, at += SEGMENT_SIZE) {
    const segment = {
      type: view.getUint32(at, true),
      flags: view.getUint32(at + 4, true),
      offset: getU64(view, at + 8),
      address: getU64(view, at + 16),
      fileSize: getU64(view, at + 32),
      memorySize: getU64(view, at + 40),
      alignment: getU64(view, at + 48),
    };
    const end = segment.offset + segment.fileSize;
    if (segment.fileSize > 0 && end > bytes.length) throw truncated(bytes, `segment ${index}`, end);
    segments.push(segment);
  }
  return segments;
}

function readSections(bytes: ByteSource, header: DataView): Section[] {
  const table = getU64(header, Header.sectionTable);
  if (table === 0) return [];
  const entrySize = header.getUint16(Header.sectionEntrySize, true);
  if (entrySize !== SECTION_SIZE) throw new InputError(`Broken ELF header: section headers of ${entrySize} bytes`);
  const first = viewOfPart(bytes, "the section header table", table, SECTION_SIZE);
  // Values too large for the file header are kept in the first section header.
  const count = header.getUint16(Header.sectionCount, true) || getU64(first, 32);
  let namesIndex = header.getUint16(Header.sectionNames, true);
  if (namesIndex === 0xffff) namesIndex = first.getUint32(40, true);
  if (count === 0) return [];
  const view = viewOfPart(bytes, "the section header table", table, count * SECTION_SIZE);

  const namesHeader = namesIndex * SECTION_SIZE;
  if (namesIndex === 0 || namesIndex >= count || view.getUint32(namesHeader + 4, true) !== SHT_STRTAB) {
    throw new InputError(`Broken ELF header: section ${namesIndex} is not a table of section names`);
  }
  const namesOffset = getU64(view, namesHeader + 24);
  const namesSize = getU64(view, namesHeader + 32);
  checkInFile(bytes, "the table of section names", namesOffset, namesSize);
  const nameAt = nameReader(bytes.subarray(namesOffset, namesOffset + namesSize), () => "section names");

  const sections: Section[] = [];
  for (let index = 0, at = 0; index < count; index++, at += SECTION_SIZE) {
    const section = {
      index,
      name: nameAt(view.getUint32(at, true)),
      type: view.getUint32(at + 4, true),
      flags: getU64(view, at + 8),
      address: getU64(view, at + 16),
      offset: getU64(view, at + 24),
      size: getU64(view, at + 32),
      link: view.getUint32(at + 40, true),
      info: view.getUint32(at + 44, true),
      alignment: getU64(view, at + 48),
      entrySize: getU64(view, at + 56),
    };
    const end = section.offset + section.size;
    if (fileSizeOf(section) > 0 && end > bytes.length) throw truncated(bytes, describeSection(section), end);
    sections.push(section);
  }
  return sections;
}

export function writeSegment(view: DataView, at: number, segment: Segment): void {
  view.setUint32(at, segment.type, true);
  view.setUint32(at + 4, segment.flags, true);
  set64(view, at + 8, segment.offset);
  set64(view, at + 16, segment.address);
  set64(view, at + 24, segment.address);
  set64(view, at + 32, segment.fileSize);
  set64(view, at + 40, segment.memorySize);
  set64(view, at + 48, segment.alignment);
}

export function writeSection(view: DataView, at: number, section: Section, nameOffset: number): void {
  view.setUint32(at, nameOffset, true);
  view.setUint32(at + 4, section.type, true);
  set64(view, at + 8, section.flags);
  set64(view, at + 16, section.address);
  set64(view, at + 24, section.offset);
  set64(view, at + 32, section.size);
  view.setUint32(at + 40, section.link, true);
  view.setUint32(at + 44, section.info, true);
  set64(view, at + 48, section.alignment);
  set64(view, at + 56, section.entrySize);
}

export function concatenate(parts: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
