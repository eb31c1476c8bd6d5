/**
 * Moves a host file's `.hip_fatbin` to a new segment above all others, when its bundles no longer fit. Nothing else
 * changes its address. The old bundles are erased, so that a reference that was missed fails instead of running them.
 *
 * @module
 */

import * as elf from "../object/elf.ts";
import type { Segment } from "../object/types.ts";
import { arrange, type Piece, type PlacedPiece } from "./fat_binary.ts";
import { cannotGrow, type Host, redirectReferences } from "./host_references.ts";

const EM_X86_64 = 62;
const PAGE = 4096;
const ADDRESS_LIMIT = 2 ** 47;
const PT_NULL = 0;
const PT_INTERP = 3;
const PT_GNU_PROPERTY = 0x6474e553;

/** The most that a file is padded for the sake of old kernels. */
const MOST_PADDING = 64 * 2 ** 20;

export function growHost(host: Host, pieces: readonly Piece[], notices: string[]): Uint8Array {
  const view = elf.viewOf(host.bytes);
  const { placed, size } = arrange(pieces);
  if (view.getUint16(elf.Header.type, true) === elf.ET_REL) return growUnlinked(host, placed, size);
  if (view.getUint16(elf.Header.machine, true) !== EM_X86_64) throw cannotGrow("only x86-64 files can grow");

  const spare = spareSegment(host, notices);
  let segments = host.segments.filter((segment) => segment !== spare);
  const loads = segments.filter((segment) => segment.type === elf.PT_LOAD);
  const imageEnd = loads.reduce((end, load) => Math.max(end, load.address + load.memorySize), 0);
  if (loads.length === 0 || imageEnd > ADDRESS_LIMIT || segments.length >= 0xfffe) {
    throw cannotGrow("the file's segments are broken");
  }
  const keptEnd = keptEndOf(host);
  let offset = elf.alignUp(keptEnd, PAGE);
  let address = elf.alignUp(imageEnd, PAGE);
  let table = elf.getU64(view, elf.Header.segmentTable);
  let tableRoom = 0;
  if (spare === undefined) {
    // Kernels before 5.18 expect the table at the same distance from the first segment in memory as in the file.
    const bias = loads[0].address - loads[0].offset;
    if (bias >= 0 && bias % PAGE === 0 && address - bias - offset <= MOST_PADDING) {
      offset = Math.max(offset, address - bias);
      address = offset + bias;
    }
    table = offset;
    const tableSize = (segments.length + 1) * elf.SEGMENT_SIZE;
    tableRoom = elf.alignUp(tableSize, PAGE);
    const moved = { offset, address, fileSize: tableSize, memorySize: tableSize };
    segments = segments.map((segment) => segment.type === elf.PT_PHDR ? { ...segment, ...moved } : segment);
    notices.push("The program headers moved to make room: do not run GNU strip on the result, which would break it");
  }
  const extent = { offset, address, fileSize: tableRoom + size, memorySize: tableRoom + size };
  const afterLoads = segments.findLastIndex((segment) => segment.type === elf.PT_LOAD) + 1;
  segments.splice(afterLoads, 0, { type: elf.PT_LOAD, flags: elf.PF_R, alignment: PAGE, ...extent });

  const patches = redirectReferences(host, placed, address + tableRoom, size);
  const output = withSectionMoved(host, keptEnd, placed, offset + tableRoom, address + tableRoom, size);
  const outputView = elf.viewOf(output);
  for (const patch of patches) elf.set64(outputView, patch.offset, patch.value);
  segments.forEach((segment, index) => elf.writeSegment(outputView, table + index * elf.SEGMENT_SIZE, segment));
  elf.set64(outputView, elf.Header.segmentTable, table);
  outputView.setUint16(elf.Header.segmentCount, segments.length, true);
  return output;
}

/** The program header that the file can best do without, since the table has no room for another. */
function spareSegment({ segments, section }: Host, notices: string[]): Segment | undefined {
  const ofType = (type: number): Segment[] => segments.filter((segment) => segment.type === type);
  const [property] = ofType(PT_GNU_PROPERTY);
  const free =
    ofType(elf.PT_LOAD).find((load) => load.address === section.address && load.memorySize === section.size) ??
      ofType(PT_NULL).at(0) ??
      ofType(elf.PT_NOTE).find((note) => note.offset === property?.offset && note.fileSize === property.fileSize) ??
      // Only a program's loader needs to be told where the table is.
      (ofType(PT_INTERP).length === 0 && ofType(elf.PT_LOAD).at(0)?.address === 0
        ? ofType(elf.PT_PHDR).at(0)
        : undefined);
  if (free !== undefined) return free;
  const note = ofType(elf.PT_NOTE).at(-1);
  if (note !== undefined) {
    notices.push("A note's program header was reused: notes such as the build ID now show only as sections");
  }
  return note;
}

/** Leaves out a section that an earlier rewrite put at the end of the file. */
function keptEndOf({ bytes, section, sections, segments }: Host): number {
  const view = elf.viewOf(bytes);
  const ends = [
    elf.HEADER_SIZE,
    elf.getU64(view, elf.Header.sectionTable) + sections.length * elf.SECTION_SIZE,
    elf.getU64(view, elf.Header.segmentTable) + segments.length * elf.SEGMENT_SIZE,
    ...sections.map((other) => other === section ? 0 : other.offset + elf.fileSizeOf(other)),
    ...segments.map(({ offset, fileSize }) =>
      offset === section.offset && fileSize === section.size ? 0 : offset + fileSize
    ),
  ];
  const isLast = section.offset + section.size === bytes.length && ends.every((end) => end <= section.offset);
  return isLast ? section.offset : bytes.length;
}

/** In an unlinked file references count from the section's start, so they hold as long as no bundle shifts. */
function growUnlinked(host: Host, placed: readonly PlacedPiece[], size: number): Uint8Array {
  if (placed.some((piece) => piece.offset !== piece.old.offset)) {
    throw cannotGrow("this unlinked file has several bundles; link it first");
  }
  const keptEnd = keptEndOf(host);
  return withSectionMoved(host, keptEnd, placed, elf.alignUp(keptEnd, PAGE), host.section.address, size);
}

function withSectionMoved(
  { bytes, section }: Host,
  keptEnd: number,
  placed: readonly PlacedPiece[],
  offset: number,
  address: number,
  size: number,
): Uint8Array {
  const output = new Uint8Array(offset + size);
  output.set(bytes.subarray(0, keptEnd));
  output.fill(0, section.offset, section.offset + section.size);
  for (const piece of placed) output.set(piece.bytes, offset + piece.offset);
  const header = elf.getU64(elf.viewOf(bytes), elf.Header.sectionTable) + section.index * elf.SECTION_SIZE;
  const nameOffset = elf.viewOf(bytes).getUint32(header, true);
  elf.writeSection(elf.viewOf(output), header, { ...section, offset, address, size }, nameOffset);
  return output;
}
