/**
 * Compares the file headers, section headers and program headers of two host files.
 *
 * @module
 */

import type { Range } from "../../container/members.ts";
import type { Section, Segment } from "../../object/types.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { hex } from "../../support/text.ts";
import { type Comparison, outside, slice } from "./members.ts";
import * as elf from "../../object/elf.ts";

const PAGE = 4096;
const PT_NULL = 0;
const PT_INTERP = 3;
const PT_GNU_PROPERTY = 0x6474e553;

/** Notes, and the dynamic linker's tables of hashes, strings, symbols and versions. No code depends on their places. */
const MOVABLE_TYPES = [elf.SHT_NOTE, 5, 0x6ffffff6, elf.SHT_STRTAB, elf.SHT_DYNSYM, 0x6ffffffd, 0x6ffffffe, 0x6fffffff];
const MOVABLE_SEGMENTS = [PT_INTERP, elf.PT_NOTE, PT_GNU_PROPERTY];

const TABLE_FIELDS: readonly Range[] = [
  { offset: elf.Header.segmentTable, size: 8 },
  { offset: elf.Header.sectionTable, size: 8 },
  { offset: elf.Header.segmentCount, size: 2 },
];
/** A section header's address, offset and size. */
const PLACE_FIELDS: Range = { offset: 16, size: 24 };

type Differ = Comparison["differ"];

export interface HostFile extends elf.ElfTables {
  readonly bytes: Uint8Array;
  readonly isLinked: boolean;
  readonly loads: readonly Segment[];
  readonly sectionTable: Range;
  readonly segmentTable: Range;
  readonly fatBinary: Section | undefined;
}

export function readHostFile(bytes: Uint8Array): HostFile {
  const { sections, segments } = elf.readElfTables(bytes);
  const view = elf.viewOf(bytes);
  const table = (field: number, size: number): Range => ({ offset: size && elf.getU64(view, field), size });
  return {
    bytes,
    sections,
    segments,
    isLinked: view.getUint16(elf.Header.type, true) !== elf.ET_REL,
    loads: segments.filter(({ type }) => type === elf.PT_LOAD),
    sectionTable: table(elf.Header.sectionTable, sections.length * elf.SECTION_SIZE),
    segmentTable: table(elf.Header.segmentTable, segments.length * elf.SEGMENT_SIZE),
    fatBinary: sections.find((section) => section.name === ".hip_fatbin" && elf.fileSizeOf(section) > 0),
  };
}

export function isMoved(old: Section, now: Section): boolean {
  return old.offset !== now.offset || old.address !== now.address || old.size !== now.size;
}

/** Returns whether the sections of the two files correspond, so that their contents can be compared. */
export function compareHeaders(old: HostFile, now: HostFile, differ: Differ): boolean {
  const header = ({ bytes }: HostFile): Uint8Array => outside(bytes.subarray(0, elf.HEADER_SIZE), TABLE_FIELDS);
  if (!isSameBytes(header(old), header(now))) differ("The host's file header changed");
  if (old.sections.length !== now.sections.length) {
    differ(`The host had ${old.sections.length} sections, and has ${now.sections.length}`);
    return false;
  }
  const faults = old.sections.flatMap((section) => {
    const fault = sectionFault(old, now, section);
    return fault === undefined ? [] : [`The host's ${elf.describeSection(section)} ${fault}`];
  });
  for (const fault of faults) differ(fault);
  if (faults.length === 0) compareSegments(old, now, differ);
  return faults.length === 0;
}

function sectionFault(old: HostFile, now: HostFile, was: Section): string | undefined {
  const is = now.sections[was.index];
  const header = ({ bytes, sectionTable }: HostFile): Uint8Array =>
    slice(bytes, { offset: sectionTable.offset + was.index * elf.SECTION_SIZE, size: elf.SECTION_SIZE });
  if (!isSameBytes(outside(header(old), [PLACE_FIELDS]), outside(header(now), [PLACE_FIELDS]))) {
    return "has another header";
  }
  if (!isMoved(was, is)) return undefined;
  if (was !== old.fatBinary) {
    if (was.size !== is.size) return "has another size";
    const isInterpreter = old.segments.some(({ type, offset }) => type === PT_INTERP && offset === was.offset);
    const canMove = MOVABLE_TYPES.includes(was.type) || isInterpreter && was.type === elf.SHT_PROGBITS;
    if (!old.isLinked || !elf.isLoaded(was) || !canMove) return "moved";
  }
  if (!old.isLinked) return was.address === is.address ? undefined : "has another address";
  const alignment = Math.min(was.alignment, PAGE) || 1;
  if (was.address % alignment === 0 && is.address % alignment !== 0) return "is not aligned";
  return elf.fileOffsetOf(now.loads, is.address, is.size) === is.offset ? undefined : "is not loaded at its address";
}

function isSameSegment(a: Segment, b: Segment): boolean {
  return (Object.keys(a) as (keyof Segment)[]).every((field) => a[field] === b[field]);
}

/** What an old program header must have become; undefined if it may go. */
function expectedSegment(old: HostFile, now: HostFile, segment: Segment): Segment | undefined {
  const { type, offset, address, fileSize, memorySize } = segment;
  const was = old.fatBinary!;
  const is = now.sections[was.index];
  if (type === elf.PT_PHDR && !isSameBytes(slice(old.bytes, old.segmentTable), slice(now.bytes, now.segmentTable))) {
    const { offset, size } = now.segmentTable;
    return { ...segment, offset, address: (now.loads[0]?.address ?? 0) + offset, fileSize: size, memorySize: size };
  }
  const held = old.sections.filter((section) =>
    elf.isLoaded(section) && section.address >= address && section.address < address + memorySize
  );
  if (MOVABLE_SEGMENTS.includes(type)) {
    const [distance = 0, another] = new Set(held.map(({ index, offset }) => now.sections[index].offset - offset));
    return {
      ...segment,
      offset: offset + distance,
      address: address + distance,
      fileSize: another === undefined ? fileSize : NaN,
    };
  }
  if (type !== elf.PT_LOAD || !held.includes(was) || !isMoved(was, is)) return type === PT_NULL ? undefined : segment;
  if (was.address !== is.address) return held.length === 1 && offset !== 0 ? undefined : segment;
  if (segment !== old.loads.at(-1) || fileSize !== memorySize) return segment;
  const growth = is.size - was.size;
  return { ...segment, fileSize: fileSize + growth, memorySize: memorySize + growth };
}

function hasOwnPhysicalAddress({ bytes, segments, segmentTable }: HostFile): boolean {
  const view = elf.viewOf(slice(bytes, segmentTable));
  return segments.some(({ address }, n) => elf.getU64(view, n * elf.SEGMENT_SIZE + 24) !== address);
}

function compareSegments(old: HostFile, now: HostFile, differ: Differ): void {
  const added = [...now.segments];
  let next = 0;
  old.segments.forEach((segment, index) => {
    const expected = expectedSegment(old, now, segment);
    const at = added.findIndex((other, n) => n >= next && isSameSegment(expected ?? segment, other));
    if (at >= 0) added.splice(next = at, 1);
    else if (expected !== undefined) differ(`The host's program header ${index} is missing, or wrong`);
  });
  const fatBinary = now.sections[old.fatBinary!.index];
  for (const segment of added) {
    const { type, flags, offset, address, fileSize, memorySize, alignment } = segment;
    const isForFatBinary = type === elf.PT_LOAD && flags === elf.PF_R && fileSize === memorySize &&
      address + memorySize === fatBinary.address + fatBinary.size && segment === now.loads.at(-1) &&
      alignment === PAGE && offset % PAGE === 0 && address % PAGE === 0 &&
      now.loads.every((other) => other === segment || other.address + other.memorySize <= address);
    if (!isForFatBinary) differ(`The host has a new program header of type ${hex(type)}, for address ${hex(address)}`);
  }
  if (
    hasOwnPhysicalAddress(now) && !isSameBytes(slice(old.bytes, old.segmentTable), slice(now.bytes, now.segmentTable))
  ) {
    differ("One of the host's program headers has a physical address that is not its virtual one");
  }
  const isTableChanged = added.length > 0 || now.segmentTable.offset !== old.segmentTable.offset;
  if (isTableChanged && now.segmentTable.offset !== elf.HEADER_SIZE) {
    differ("The host's program headers do not follow its file header, so GNU strip would break it");
  }
}
