/**
 * Checks that an object's sections and segments tell one story. The loader copies segments, while hotswap reads
 * sections: if the two differed, the code that runs would not be the code that was checked.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { itemAtOrBelow } from "../support/search.ts";
import { hex } from "../support/text.ts";
import type { Section, Segment } from "./types.ts";
import * as elf from "./elf.ts";

/** The width of a GPU address; it also keeps every address exact as a number. */
const ADDRESS_LIMIT = 2 ** 48;

/** A linker makes about ten. */
const MOST_SEGMENTS = 1024;

interface Extent {
  readonly start: number;
  readonly size: number;
  readonly owner: Section | Segment | string;
}

export function isCode(section: Section): boolean {
  return elf.isLoaded(section) && (section.flags & elf.SHF_EXECINSTR) !== 0 && section.size > 0;
}

export function validateLayout(bytes: Uint8Array, { sections, segments }: elf.ElfTables): void {
  const view = elf.viewOf(bytes);
  if (sections.length === 0) {
    throw new InputError("The object has no section headers, without which its code and kernels cannot be found");
  }
  if (sections.length >= elf.SHN_LORESERVE || view.getUint16(elf.Header.sectionCount, true) === 0) {
    throw new InputError("The object uses extended section numbering, which the GPU loader does not read");
  }
  if (sections[0].type !== elf.SHT_NULL || sections[0].flags !== 0) {
    throw new InputError("Broken section table: its first entry is not empty");
  }
  if (segments.length > MOST_SEGMENTS) {
    throw new InputError(`The object has ${segments.length} segments, more than the limit of ${MOST_SEGMENTS}`);
  }
  const unloaded = sections.find((section) => section.type === elf.SHT_DYNSYM && !elf.isLoaded(section));
  if (unloaded !== undefined) throw broken(unloaded, "it holds the loader's symbols, and is not loaded");
  const loads = segments.filter((segment) => segment.type === elf.PT_LOAD);
  checkLoads(loads);
  checkDisjoint("in the file", [
    { start: 0, size: elf.HEADER_SIZE, owner: "the ELF header" },
    {
      start: elf.getU64(view, elf.Header.segmentTable),
      size: segments.length * elf.SEGMENT_SIZE,
      owner: "the program header table",
    },
    {
      start: elf.getU64(view, elf.Header.sectionTable),
      size: sections.length * elf.SECTION_SIZE,
      owner: "the section header table",
    },
    ...sections.map((section) => ({ start: section.offset, size: elf.fileSizeOf(section), owner: section })),
  ]);
  const loaded = sections.filter((section) => elf.isLoaded(section) && section.size > 0);
  checkDisjoint("in memory", loaded.map((section) => ({ start: section.address, size: section.size, owner: section })));

  const loadsWithCode = new Set<Segment>();
  for (const section of loaded) {
    const load = loadOf(section, loads);
    if (!isCode(section)) continue;
    if (section.type !== elf.SHT_PROGBITS) throw broken(section, "it is executable but does not hold program bytes");
    if (section.address % 4 !== 0 || section.size % 4 !== 0) throw broken(section, "its code is not whole words");
    loadsWithCode.add(load);
  }
  for (const load of loads) {
    if (load.flags & elf.PF_X && load.fileSize > 0 && !loadsWithCode.has(load) && !hasEmptyText(load, sections)) {
      throw new InputError(`The executable segment at ${hex(load.address)} has no code section that describes it`);
    }
  }
  for (const section of sections) {
    if (section.link >= sections.length) throw broken(section, `it links to section ${section.link}, which is missing`);
  }
}

/** A linker told to merge read-only data with code marks the first segment executable even if there is no code. */
function hasEmptyText(load: Segment, sections: readonly Section[]): boolean {
  return load.offset === 0 && load.address === 0 &&
    sections.some((section) => section.flags & elf.SHF_EXECINSTR && section.size === 0);
}

export function broken(section: Section, reason: string): InputError {
  return new InputError(`Broken ${elf.describeSection(section)}: ${reason}`);
}

function checkLoads(loads: readonly Segment[]): void {
  if (loads.length === 0) throw new InputError("The object has no loadable segment");
  let end = 0;
  for (const load of loads) {
    if (load.address < end) throw brokenSegment(load, "it starts below the end of the one before it");
    if (load.fileSize > load.memorySize) throw brokenSegment(load, "it is larger in the file than in memory");
    end = load.address + load.memorySize;
    if (end > ADDRESS_LIMIT) throw brokenSegment(load, "it ends outside the address space");
  }
  checkDisjoint("in the file", loads.map((load) => ({ start: load.offset, size: load.fileSize, owner: load })));
}

function brokenSegment({ address }: Segment, reason: string): InputError {
  return new InputError(`Broken segment at ${hex(address)}: ${reason}`);
}

function describe({ owner }: Extent): string {
  if (typeof owner === "string") return owner;
  return "name" in owner ? elf.describeSection(owner) : `the segment at ${hex(owner.address)}`;
}

function checkDisjoint(where: string, extents: readonly Extent[]): void {
  const sorted = extents.filter((extent) => extent.size > 0).sort((a, b) => a.start - b.start);
  for (let i = 1; i < sorted.length; i++) {
    if (sorted[i].start < sorted[i - 1].start + sorted[i - 1].size) {
      throw new InputError(`Broken layout: ${describe(sorted[i - 1])} and ${describe(sorted[i])} overlap ${where}`);
    }
  }
}

function loadOf(section: Section, loads: readonly Segment[]): Segment {
  const load = itemAtOrBelow(loads, section.address);
  if (load === undefined || section.address + section.size > load.address + load.memorySize) {
    throw broken(section, "no segment loads it");
  }
  if (elf.fileSizeOf(section) > 0 && elf.fileOffsetOf(loads, section.address, section.size) !== section.offset) {
    throw broken(section, `its bytes are not the ones that its segment loads at ${hex(section.address)}`);
  }
  return load;
}
