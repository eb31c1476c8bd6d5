/**
 * Makes room for one more program header in a linked host file.
 *
 * The table must stay right behind the file header: GNU `strip` and `objcopy` put it there whatever the input says, and
 * break a file that has no room for it. No header can be given up either, since core dumps and the C library find notes
 * through theirs. So the sections behind the table give way. The interpreter's path and the notes slide up, and so stay
 * in the first page, where a core dump looks for the build ID. The dynamic linker's tables that they would overlap move
 * to the new segment. Only program headers and dynamic tags lead to any of these.
 *
 * @module
 */

import * as elf from "../object/elf.ts";
import { isSymbolTable } from "../object/symbols.ts";
import type { Section, Segment } from "../object/types.ts";
import { hex } from "../support/text.ts";
import {
  cannotGrow,
  directReferences,
  entriesOf,
  type Host,
  type Move,
  packedReferences,
  type Patch,
  R_X86_64_RELATIVE,
} from "./host_file.ts";
import { hasMagic } from "./identify.ts";

const PT_INTERP = 3;
const PT_GNU_PROPERTY = 0x6474e553;
const SHT_HASH = 5;
const SHT_DYNAMIC = 6;
const SHT_GNU_HASH = 0x6ffffff6;
const SHT_GNU_VERDEF = 0x6ffffffd;
const SHT_GNU_VERNEED = 0x6ffffffe;
const SHT_GNU_VERSYM = 0x6fffffff;
const DYNAMIC_ENTRY_SIZE = 16;
const NOTE_HEADER_SIZE = 12;
const LARGEST_ALIGNMENT = 64;

/** By section type, the dynamic tag that holds a table's address. */
const TAG_OF_TABLE: ReadonlyMap<number, number> = new Map([
  [SHT_HASH, 4],
  [elf.SHT_STRTAB, 5],
  [elf.SHT_DYNSYM, 6],
  [SHT_GNU_HASH, 0x6ffffef5],
  [SHT_GNU_VERSYM, 0x6ffffff0],
  [SHT_GNU_VERDEF, 0x6ffffffc],
  [SHT_GNU_VERNEED, 0x6ffffffe],
]);

/**
 * The dynamic tags that hold an address: those above, and DT_PLTGOT, DT_RELA, DT_INIT, DT_FINI, DT_REL, DT_JMPREL,
 * DT_INIT_ARRAY, DT_FINI_ARRAY, DT_PREINIT_ARRAY and DT_RELR.
 */
const ADDRESS_TAGS: ReadonlySet<number> = new Set([...TAG_OF_TABLE.values(), 3, 7, 12, 13, 17, 23, 25, 26, 32, 36]);

/** Their notes hold no addresses. Others, such as Crashpad's, hold distances from themselves. */
const PLAIN_NOTE_OWNERS = ["GNU\0", "Go\0", "FDO\0", "Android\0", "SuSE\0", "SUSE\0"];

export interface Room {
  readonly slid: readonly Move[];
  /** The tables that must go to the new segment. */
  readonly evicted: readonly Section[];
}

/** What must move so that the file can start with a table of `count` program headers. */
export function roomForHeaders(host: Host, count: number): Room {
  const first = host.segments.find((segment) => segment.type === elf.PT_LOAD)!;
  const tableEnd = elf.HEADER_SIZE + count * elf.SEGMENT_SIZE;
  const sections = host.sections.filter((section) => elf.fileSizeOf(section) > 0).sort((a, b) => a.offset - b.offset);
  const slid: Move[] = [];
  const evicted: Section[] = [];
  let end = tableEnd;
  for (const section of sections) {
    if (section.offset >= end) break;
    const canMove = elf.isLoaded(section) && section.address === first.address + section.offset &&
      section.alignment <= LARGEST_ALIGNMENT;
    if (canMove && TAG_OF_TABLE.has(section.type)) evicted.push(section);
    else if (canMove && canSlide(host, section)) {
      // Keeping the low bits keeps the padding between the notes of one segment.
      const distance = elf.alignUp(end - section.offset, Math.max(8, section.alignment));
      slid.push({ section, offset: section.offset + distance, address: section.address + distance });
      end = section.offset + distance + section.size;
    } else throw cannotGrow(`${elf.describeSection(section)} cannot move aside for a new program header`);
  }
  const sectionTable = elf.getU64(elf.viewOf(host.bytes), elf.Header.sectionTable);
  if (first.offset !== 0 || end > Math.min(first.fileSize, sectionTable)) {
    throw cannotGrow("the first segment has no room for a program header");
  }
  return { slid, evicted };
}

function canSlide({ bytes, segments }: Host, section: Section): boolean {
  if (section.type !== elf.SHT_NOTE) {
    return segments.some(({ type, offset }) => type === PT_INTERP && offset === section.offset);
  }
  const notes = elf.contentsOf(bytes, section);
  const view = elf.viewOf(notes);
  const alignment = section.alignment === 8 ? 8 : 4;
  for (let at = 0; at + NOTE_HEADER_SIZE <= notes.length;) {
    if (!PLAIN_NOTE_OWNERS.some((owner) => hasMagic(notes, owner, at + NOTE_HEADER_SIZE))) return false;
    const description = elf.alignUp(at + NOTE_HEADER_SIZE + view.getUint32(at, true), alignment);
    at = elf.alignUp(description + view.getUint32(at + 4, true), alignment);
  }
  return true;
}

/** The program headers, with those of the interpreter and the notes at their new places. */
export function slideSegments(segments: readonly Segment[], slid: readonly Move[]): Segment[] {
  return segments.map((segment) => {
    if (![PT_INTERP, elf.PT_NOTE, PT_GNU_PROPERTY].includes(segment.type)) return segment;
    const { offset, address, memorySize } = segment;
    const moves = slid.filter(({ section }) => section.address >= address && section.address < address + memorySize);
    if (moves.length === 0) return segment;
    const [distance, another] = new Set(moves.map((move) => move.offset - move.section.offset));
    const last = moves.at(-1)!.section;
    if (
      another !== undefined || moves[0].section.offset !== offset || offset + memorySize - last.offset - last.size >= 8
    ) {
      throw cannotGrow("its notes cannot move aside for a new program header");
    }
    return { ...segment, offset: offset + distance, address: address + distance };
  });
}

/** The patches that point symbols and dynamic tags at the new places of notes and of the dynamic linker's tables. */
export function redirectToMoved(host: Host, moves: readonly Move[]): Patch[] {
  if (moves.length === 0) return [];
  const { bytes, sections } = host;
  const view = elf.viewOf(bytes);
  const patches: Patch[] = [];
  const refuseIfMoved = (place: number, target: number, among: readonly Move[] = moves): void => {
    const move = among.find(({ section }) => target >= section.address && target < section.address + section.size);
    if (move === undefined) return;
    const name = elf.describeSection(move.section);
    throw cannotGrow(`${name} must move aside for a new program header, but ${hex(place)} refers to it`);
  };
  for (const table of sections) {
    if (isSymbolTable(table)) {
      for (const at of entriesOf(table, elf.SYMBOL_SIZE)) {
        const move = moves.find(({ section }) => section.index === view.getUint16(at + 6, true));
        const value = elf.getU64(view, at + 8);
        // A linker gives the symbols for the file header, such as `__ehdr_start`, to the first section.
        if (move === undefined || value < move.section.address) continue;
        patches.push({ offset: at + 8, value: value - move.section.address + move.address });
      }
    } else if (table.type === SHT_DYNAMIC) {
      for (const at of entriesOf(table, DYNAMIC_ENTRY_SIZE)) {
        const [tag, target] = [elf.getU64(view, at), elf.getU64(view, at + 8)];
        if (!ADDRESS_TAGS.has(tag)) continue;
        const move = moves.find(({ section }) => TAG_OF_TABLE.get(section.type) === tag && section.address === target);
        refuseIfMoved(table.address + at - table.offset, target, moves.filter((other) => other !== move));
        if (move !== undefined) patches.push({ offset: at + 8, value: move.address });
      }
    } else if (table.type === elf.SHT_RELA && elf.isLoaded(table)) {
      for (const at of entriesOf(table, elf.RELOCATION_SIZE)) {
        if (view.getUint32(at + 8, true) !== R_X86_64_RELATIVE) continue;
        refuseIfMoved(elf.getU64(view, at), elf.getI64(view, at + 16));
      }
    } else if (table.type === elf.SHT_RELR) {
      for (const { place, target } of packedReferences(host, table)) refuseIfMoved(place, target);
    }
  }
  // A program may read its own build ID. The tables are large enough to attract look-alikes, and no code names them.
  const notes = moves.filter(({ section }) => section.type === elf.SHT_NOTE);
  if (notes.length > 0) { for (const { place, target } of directReferences(host)) refuseIfMoved(place, target, notes); }
  return patches;
}
