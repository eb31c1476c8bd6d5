/**
 * Moves a host file's `.hip_fatbin` to a new segment above all others, when its bundles no longer fit. The file's own
 * code and data keep their addresses. The old bundles are erased, so that a reference that was missed fails instead of
 * running them.
 *
 * A program finds a payload that was appended to it by its offset, from the end of the file, or from the end of the
 * section table. To serve all three, the payload stays where it was, and the file ends with the table and a copy.
 *
 * @module
 */

import * as elf from "../object/elf.ts";
import type { Segment } from "../object/types.ts";
import { arrange, type Piece, type PlacedPiece } from "./fat_binary.ts";
import { cannotGrow, type Host, type Move } from "./host_file.ts";
import { redirectToMoved, roomForHeaders, slideSegments } from "./host_headers.ts";
import { redirectReferences } from "./host_references.ts";

const EM_X86_64 = 62;
const PAGE = 4096;
const ADDRESS_LIMIT = 2 ** 47;
const PT_NULL = 0;
const SectionField = { address: 16, offset: 24, size: 32 } as const;

export function growHost(host: Host, pieces: readonly Piece[]): Uint8Array {
  const view = elf.viewOf(host.bytes);
  const { placed, size } = arrange(pieces);
  if (view.getUint16(elf.Header.type, true) === elf.ET_REL) return growUnlinked(host, placed, size);
  if (view.getUint16(elf.Header.machine, true) !== EM_X86_64) throw cannotGrow("only x86-64 files can grow");

  const { segments, moves, fatBinary } = lengthenLastSegment(host, size) ?? addSegment(host, size);
  // The patches are for the old places of the tables that hold them, so they come before any table moves.
  const patched = new Uint8Array(host.bytes);
  const patches = [...redirectReferences(host, placed, fatBinary.address, size), ...redirectToMoved(host, moves)];
  for (const patch of patches) elf.set64(elf.viewOf(patched), patch.offset, patch.value);

  const output = withSectionsMoved({ ...host, bytes: patched }, moves, fatBinary, placed, size);
  const outputView = elf.viewOf(output);
  segments.forEach((segment, n) => elf.writeSegment(outputView, elf.HEADER_SIZE + n * elf.SEGMENT_SIZE, segment));
  elf.set64(outputView, elf.Header.segmentTable, elf.HEADER_SIZE);
  outputView.setUint16(elf.Header.segmentCount, segments.length, true);
  return output;
}

interface Layout {
  readonly segments: readonly Segment[];
  readonly fatBinary: Move;
  /** The other sections that move. */
  readonly moves: readonly Move[];
}

/** Undefined unless the section ends both the file and its image, as it does after an earlier rewrite. */
function lengthenLastSegment({ bytes, section, segments }: Host, size: number): Layout | undefined {
  const last = segments.findLast((segment) => segment.type === elf.PT_LOAD);
  const isLast = last !== undefined && section.offset + section.size === bytes.length &&
    last.offset + last.fileSize === bytes.length && last.address + last.memorySize === section.address + section.size;
  if (!isLast || elf.getU64(elf.viewOf(bytes), elf.Header.segmentTable) !== elf.HEADER_SIZE) return undefined;
  const fileSize = last.fileSize - section.size + size;
  return {
    segments: segments.map((segment) => segment === last ? { ...last, fileSize, memorySize: fileSize } : segment),
    fatBinary: { section, offset: section.offset, address: section.address },
    moves: [],
  };
}

function addSegment(host: Host, size: number): Layout {
  const loads = host.segments.filter((segment) => segment.type === elf.PT_LOAD);
  const imageEnd = loads.reduce((end, load) => Math.max(end, load.address + load.memorySize), 0);
  const isOrdered = loads.every((load, n) => n === 0 || loads[n - 1].address + loads[n - 1].memorySize <= load.address);
  if (loads.length === 0 || !isOrdered || imageEnd > ADDRESS_LIMIT || host.segments.length >= 0xfffe) {
    throw cannotGrow("the file's segments are broken");
  }
  const kept = host.segments.filter((segment) => segment.type !== PT_NULL && !holdsOnlyFatBinary(host, segment));
  const { slid, evicted } = roomForHeaders(host, kept.length + 1);
  const [offset, address] = [elf.alignUp(host.bytes.length, PAGE), elf.alignUp(imageEnd, PAGE)];
  const moves = [...slid];
  let used = 0;
  for (const section of evicted) {
    used = elf.alignUp(used, Math.max(section.alignment, 1));
    moves.push({ section, offset: offset + used, address: address + used });
    used += section.size;
  }
  used = elf.alignUp(used, PAGE);

  const tableSize = (kept.length + 1) * elf.SEGMENT_SIZE;
  const table = { offset: elf.HEADER_SIZE, address: loads[0].address + elf.HEADER_SIZE };
  const segments = slideSegments(kept, slid).map((segment) =>
    segment.type === elf.PT_PHDR ? { ...segment, ...table, fileSize: tableSize, memorySize: tableSize } : segment
  );
  const extent = { offset, address, fileSize: used + size, memorySize: used + size };
  const afterLoads = segments.findLastIndex((segment) => segment.type === elf.PT_LOAD) + 1;
  segments.splice(afterLoads, 0, { type: elf.PT_LOAD, flags: elf.PF_R, alignment: PAGE, ...extent });
  return { segments, moves, fatBinary: { section: host.section, offset: offset + used, address: address + used } };
}

/** Such a segment is empty once the section has left it. */
function holdsOnlyFatBinary({ section, sections }: Host, { type, offset, address, memorySize }: Segment): boolean {
  if (type !== elf.PT_LOAD || offset === 0) return false;
  const held = sections.filter((other) =>
    elf.isLoaded(other) && other.address >= address && other.address < address + memorySize
  );
  return held.length === 1 && held[0] === section;
}

/** In an unlinked file references count from the section's start, so they hold as long as no bundle shifts. */
function growUnlinked(host: Host, placed: readonly PlacedPiece[], size: number): Uint8Array {
  const { bytes, section } = host;
  if (placed.some((piece) => piece.offset !== piece.old.offset)) {
    throw cannotGrow("this unlinked file has several bundles; link it first");
  }
  const offset = section.offset + section.size === bytes.length ? section.offset : elf.alignUp(bytes.length, PAGE);
  return withSectionsMoved(host, [], { section, offset, address: section.address }, placed, size);
}

/** What follows all that the file's tables describe. */
function trailerOf({ bytes, sections, segments }: Host): Uint8Array {
  const view = elf.viewOf(bytes);
  const ends = [
    elf.getU64(view, elf.Header.sectionTable) + sections.length * elf.SECTION_SIZE,
    segments.length && elf.getU64(view, elf.Header.segmentTable) + segments.length * elf.SEGMENT_SIZE,
    ...sections.map((section) => elf.fileSizeOf(section) && section.offset + section.size),
    ...segments.map(({ offset, fileSize }) => fileSize && offset + fileSize),
  ];
  return bytes.subarray(ends.reduce((a, b) => Math.max(a, b)));
}

function withSectionsMoved(
  host: Host,
  moves: readonly Move[],
  fatBinary: Move,
  placed: readonly PlacedPiece[],
  size: number,
): Uint8Array {
  const { bytes, sections } = host;
  const view = elf.viewOf(bytes);
  const trailer = trailerOf(host);
  const oldTable = elf.getU64(view, elf.Header.sectionTable);
  const tableSize = sections.length * elf.SECTION_SIZE;
  const end = fatBinary.offset + size;
  const table = trailer.length === 0 ? oldTable : elf.alignUp(end, 8);
  const output = new Uint8Array(trailer.length === 0 ? end : table + tableSize + trailer.length);
  output.set(bytes.subarray(0, fatBinary.offset));
  output.set(bytes.subarray(oldTable, oldTable + tableSize), table);
  output.set(trailer, output.length - trailer.length);
  elf.set64(elf.viewOf(output), elf.Header.sectionTable, table);

  for (const { section } of [...moves, fatBinary]) output.fill(0, section.offset, section.offset + section.size);
  for (const { section, offset } of moves) output.set(elf.contentsOf(bytes, section), offset);
  for (const piece of placed) output.set(piece.bytes, fatBinary.offset + piece.offset);
  const setField = ({ section }: Move, field: number, value: number): void =>
    elf.set64(elf.viewOf(output), table + section.index * elf.SECTION_SIZE + field, value);
  for (const move of [...moves, fatBinary]) {
    setField(move, SectionField.address, move.address);
    setField(move, SectionField.offset, move.offset);
  }
  setField(fatBinary, SectionField.size, size);
  return output;
}
