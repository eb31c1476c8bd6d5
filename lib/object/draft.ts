/**
 * An ELF file being changed section by section, and how it becomes bytes again.
 *
 * Whatever a segment loads keeps its place in the file, but for the holes before it. After it come the new code, the
 * sections that are not loaded, the tables, and whatever the file held that no table describes, such as an appended
 * payload. A loaded note that outgrows its place joins those that are not loaded: its readers go by file offset. Each
 * section keeps its index.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { itemAtOrBelow } from "../support/search.ts";
import type { CodeObject, Hole, Section, Segment } from "./types.ts";
import { Holes } from "./write_holes.ts";
import * as elf from "./elf.ts";

export const CODE_ALIGNMENT = 256;

/** More than any reader needs of a section that is not loaded; a damaged header may ask for gigabytes. */
const LARGEST_FILE_ALIGNMENT = 4096;

export type SectionHeader = Pick<Section, "name" | "type"> & Partial<Omit<Section, "index" | "offset" | "size">>;

/** A file, and its tables as they were written. */
export interface ElfFile {
  readonly bytes: Uint8Array;
  readonly sections: readonly Section[];
  readonly segments: readonly Segment[];
}

interface Entry {
  header: Section;
  readonly nameOffset: number;
  readonly original: Section | undefined;
  /** The contents, if they are new. */
  parts: Uint8Array[] | undefined;
}

export class Draft {
  readonly #object: CodeObject;
  readonly #entries: Entry[];
  readonly #namesIndex: number;
  #holes: Holes;
  /** By the index of a section with holes, the sections that it became. */
  readonly #parts = new Map<number, Section[]>();

  constructor(object: CodeObject) {
    this.#object = object;
    this.#holes = new Holes(object, []);
    const view = elf.viewOf(object.bytes);
    const table = elf.getU64(view, elf.Header.sectionTable);
    this.#entries = object.sections.map((original) => {
      const nameOffset = view.getUint32(table + original.index * elf.SECTION_SIZE, true);
      return { header: original, nameOffset, original, parts: undefined };
    });
    this.#namesIndex = view.getUint16(elf.Header.sectionNames, true);
  }

  /** Returns the new section's index. A loaded section must lie above all others. `contents` is the size of one without any. */
  add(header: SectionHeader, contents: Uint8Array | number): number {
    const size = typeof contents === "number" ? contents : contents.length;
    const index = this.#entries.length;
    if (index + 1 >= elf.SHN_LORESERVE) throw new InputError("The object has too many sections to take another");
    const { name, type, flags = 0, address = 0, link = 0, info = 0, alignment = 1, entrySize = 0 } = header;
    this.#entries.push({
      header: { index, name, type, flags, address, offset: 0, size, link, info, alignment, entrySize },
      nameOffset: this.addString(this.#namesIndex, header.name),
      original: undefined,
      parts: typeof contents === "number" ? [] : [contents],
    });
    return index;
  }

  replace(index: number, contents: Uint8Array, info?: number): void {
    const entry = this.#entries[index];
    entry.header = { ...entry.header, size: contents.length, info: info ?? entry.header.info };
    entry.parts = [contents];
  }

  /** Call once, after the last change to the code. A section's first part keeps its name, and the others get `.partN`. */
  leaveOut(holes: readonly Hole[]): void {
    if (holes.length === 0) return;
    this.#holes = new Holes(this.#object, holes);
    const taken = new Set(this.#object.sections.map(({ name }) => name));
    for (const section of this.#object.codeSections) {
      const parts = this.#holes.partsOf(section);
      if (parts[0].size === section.size) continue;
      const contents = this.#entries[section.index].parts?.[0] ?? elf.contentsOf(this.#object.bytes, section);
      let number = 1;
      const headers = parts.map((part, n) => {
        const bytes = contents.subarray(part.address - section.address).subarray(0, part.size);
        let { name, index } = section;
        if (n > 0) {
          do name = `${section.name}.part${++number}`; while (taken.has(name));
          taken.add(name);
          index = this.add({ ...part, name }, bytes);
        }
        const header = { ...part, name, index };
        this.#entries[index] = { ...this.#entries[index], header, original: header, parts: [bytes] };
        return header;
      });
      this.#parts.set(section.index, headers);
    }
  }

  /** The index of the part of a source section that holds `address`. */
  partHolding(index: number, address: number): number {
    const parts = this.#parts.get(index);
    return (parts && itemAtOrBelow(parts, address))?.index ?? index;
  }

  /** Where a loaded byte of the source is in the output. */
  offsetOf(sourceOffset: number): number {
    return this.#holes.offsetOf(sourceOffset);
  }

  /**
   * Gives a read-only section a segment of its own, at or after `freeAddress`, which must be above all others. Returns
   * its address.
   */
  move(index: number, freeAddress: number, contentsAt: (address: number) => Uint8Array): number {
    const address = elf.alignUp(freeAddress, CODE_ALIGNMENT);
    const entry = this.#entries[index];
    entry.header = { ...entry.header, address, alignment: CODE_ALIGNMENT };
    this.replace(index, contentsAt(address));
    return address;
  }

  /** Appends to a string table, and returns the string's offset. */
  addString(index: number, text: string): number {
    const entry = this.#entries[index];
    const offset = entry.header.size;
    const bytes = utf8.encode(`${text}\0`);
    entry.parts ??= [elf.contentsOf(this.#object.bytes, entry.original!)];
    entry.parts.push(bytes);
    entry.header = { ...entry.header, size: offset + bytes.length };
    return offset;
  }

  toFile(): ElfFile {
    const keepsShape = this.#holes.isEmpty &&
      this.#entries.every(({ header, original }) =>
        header.size === original?.size && header.info === original.info && header.address === original.address
      );
    if (!keepsShape) return this.#layOut();
    const output = new Uint8Array(this.#object.bytes);
    for (const { header, parts } of this.#entries) copyParts(output, header.offset, parts ?? []);
    return { bytes: output, sections: this.#object.sections, segments: this.#object.segments };
  }

  #layOut(): ElfFile {
    const { bytes, segments: oldSegments, sections: oldSections } = this.#object;
    const oldView = elf.viewOf(bytes);
    const keptEnd = this.#keptEnd();
    const placed = this.#place(keptEnd);
    let end = placed.reduce((end, each) => Math.max(end, each.offset + elf.fileSizeOf(each)), this.offsetOf(keptEnd));

    // The table cannot grow where it is, but it can spare the entry that describes the table itself.
    const oldTable = elf.getU64(oldView, elf.Header.segmentTable);
    const oldTableEnd = oldTable + oldSegments.length * elf.SEGMENT_SIZE;
    let segments = this.#segments(placed);
    const room = oldTableEnd <= keptEnd ? oldSegments.length : 0;
    if (segments.length !== room) segments = segments.filter((segment) => segment.type !== elf.PT_PHDR);
    const segmentTable = segments.length <= room ? this.offsetOf(oldTable) : elf.alignUp(end, 8);
    end = Math.max(end, segmentTable + segments.length * elf.SEGMENT_SIZE);
    const sectionTable = elf.alignUp(end, 8);

    const tablesEnd = sectionTable + placed.length * elf.SECTION_SIZE;
    const payloads = elf.undescribedParts(bytes, this.#object)
      .map(({ start, end }) => bytes.subarray(Math.max(start, keptEnd), end));
    const output = new Uint8Array(payloads.reduce((size, { length }) => size + length, tablesEnd));
    copyParts(output, tablesEnd, payloads);
    copyParts(output, 0, this.#holes.bytesOf(bytes, keptEnd));
    const erase = (offset: number, size: number): unknown =>
      output.fill(0, this.offsetOf(offset), this.offsetOf(Math.min(offset + size, keptEnd)));
    erase(oldTable, oldTableEnd - oldTable);
    erase(elf.getU64(oldView, elf.Header.sectionTable), oldSections.length * elf.SECTION_SIZE);

    const view = elf.viewOf(output);
    this.#entries.forEach(({ original, parts, nameOffset }, index) => {
      const section = placed[index];
      elf.writeSection(view, sectionTable + index * elf.SECTION_SIZE, section, nameOffset);
      const stays = original !== undefined && section.offset === this.offsetOf(original.offset);
      if (parts === undefined && stays && original.offset + section.size <= keptEnd) return;
      if (original !== undefined) erase(original.offset, elf.fileSizeOf(original));
      copyParts(output, section.offset, parts ?? [elf.contentsOf(bytes, original!)]);
    });
    segments.forEach((segment, index) => elf.writeSegment(view, segmentTable + index * elf.SEGMENT_SIZE, segment));
    elf.set64(view, elf.Header.segmentTable, segmentTable);
    elf.set64(view, elf.Header.sectionTable, sectionTable);
    view.setUint16(elf.Header.segmentCount, segments.length, true);
    view.setUint16(elf.Header.sectionCount, placed.length, true);
    view.setUint16(elf.Header.sectionNames, this.#namesIndex, true);
    return { bytes: output, sections: placed, segments };
  }

  /** The end of the part of the file that stays where it is. */
  #keptEnd(): number {
    const end = this.#object.segments
      .filter((segment) => segment.type !== elf.PT_PHDR && this.#notesIn(segment).length === 0)
      .reduce((end, segment) => Math.max(end, segment.offset + segment.fileSize), elf.HEADER_SIZE);
    return Math.min(end, this.#object.bytes.length);
  }

  /** Every section's final header. */
  #place(keptEnd: number): Section[] {
    const placed = this.#entries.map(({ header }) =>
      this.#holes.isEmpty ? header : { ...header, offset: this.offsetOf(header.offset) }
    );
    let end = this.offsetOf(keptEnd);
    const append = (section: Section): void => {
      const offset = elf.alignUp(end, Math.min(section.alignment || 1, LARGEST_FILE_ALIGNMENT));
      placed[section.index] = { ...section, offset };
      end = offset + elf.fileSizeOf(section);
    };
    const newlyLoaded = this.#newlyLoaded();
    newlyLoaded.forEach(append);
    for (const { header, original } of this.#entries) {
      if (newlyLoaded.includes(header)) continue;
      if (original === undefined) {
        append(header);
      } else if (elf.fileSizeOf(header) === 0) {
        placed[header.index] = { ...header, offset: this.offsetOf(Math.min(header.offset, keptEnd)) };
      } else if (header.size > original.size || header.offset + header.size > keptEnd) {
        if (!elf.isLoaded(header)) append(header);
        else if (header.type === elf.SHT_NOTE) append({ ...header, flags: header.flags - elf.SHF_ALLOC, address: 0 });
        else throw new InputError(`Cannot add to ${elf.describeSection(header)}, because it is loaded`);
      }
    }
    return placed;
  }

  /** The sections that a note segment covers. It follows them. */
  #notesIn({ type, offset, fileSize }: Segment): Entry[] {
    if (type !== elf.PT_NOTE) return [];
    return this.#entries.filter(({ original }) =>
      original?.type === elf.SHT_NOTE && original.size > 0 && original.offset >= offset &&
      original.offset < offset + fileSize
    );
  }

  /** The sections that need a new segment, by address. */
  #newlyLoaded(): Section[] {
    return this.#entries.filter(({ header, original }) => elf.isLoaded(header) && header.address !== original?.address)
      .map(({ header }) => header).sort((a, b) => a.address - b.address);
  }

  #segments(placed: readonly Section[]): Segment[] {
    const newlyLoaded = this.#newlyLoaded().map(({ index }) => placed[index]);
    const searchTable = newlyLoaded.find(({ name }) => name === ".eh_frame_hdr");
    const segmentsOf = (segment: Segment): Segment[] => {
      if (segment.type === elf.PT_GNU_EH_FRAME && searchTable) return [segmentOver(searchTable, segment)];
      const covered = this.#notesIn(segment);
      const stays = covered.every(({ header: { index }, original }) =>
        placed[index].offset === this.offsetOf(original!.offset) && placed[index].size === original!.size
      );
      return stays
        ? this.#holes.segmentsOf(segment)
        : covered.map(({ header }) => segmentOver(placed[header.index], segment));
    };
    const segments: Segment[] = [];
    for (const segment of this.#object.segments) for (const part of segmentsOf(segment)) segments.push(part);
    const loads = newlyLoaded.map((section) => {
      const flags = elf.PF_R | (section.flags & elf.SHF_EXECINSTR ? elf.PF_X : 0) |
        (section.flags & elf.SHF_WRITE ? elf.PF_W : 0);
      return segmentOver(section, { type: elf.PT_LOAD, flags, alignment: CODE_ALIGNMENT });
    });
    const afterLoads = segments.findLastIndex((segment) => segment.type === elf.PT_LOAD) + 1;
    return segments.toSpliced(afterLoads, 0, ...loads);
  }
}

const utf8 = new TextEncoder();

function segmentOver(section: Section, kind: Pick<Segment, "type" | "flags" | "alignment">): Segment {
  const { type, flags, alignment } = kind, { offset, address } = section;
  const memorySize = elf.isLoaded(section) ? section.size : 0;
  return { type, flags, offset, address, fileSize: elf.fileSizeOf(section), memorySize, alignment };
}

function copyParts(output: Uint8Array, offset: number, parts: readonly Uint8Array[]): void {
  for (const part of parts) {
    output.set(part, offset);
    offset += part.length;
  }
}
