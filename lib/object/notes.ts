/**
 * Reads ELF notes, and finds the build ID among them.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { alignUp, contentsOf, describeSection, SHT_NOTE, viewOf } from "./elf.ts";
import type { Section } from "./types.ts";

const NT_GNU_BUILD_ID = 3;
const NOTE_HEADER_SIZE = 12;

/** Offsets count from the start of the section. */
export interface Note {
  readonly start: number;
  readonly documentStart: number;
  /** After the padding. */
  readonly end: number;
  readonly alignment: number;
  readonly document: Uint8Array;
}

/** The notes of one owner and type that a section has. */
export function notesIn(bytes: Uint8Array, section: Section, owner: string, type: number): Note[] {
  if (section.type !== SHT_NOTE) return [];
  const contents = contentsOf(bytes, section);
  const view = viewOf(contents);
  const alignment = section.alignment === 8 ? 8 : 4;
  const overrun = (): InputError => new InputError(`Broken note: it runs past the end of ${describeSection(section)}`);
  const notes: Note[] = [];
  for (let start = 0; start < contents.length;) {
    const ownerStart = start + NOTE_HEADER_SIZE;
    if (ownerStart > contents.length) throw overrun();
    const ownerSize = view.getUint32(start, true);
    const documentStart = alignUp(ownerStart + ownerSize, alignment);
    const documentEnd = documentStart + view.getUint32(start + 4, true);
    if (documentEnd > contents.length) throw overrun();
    const end = Math.min(alignUp(documentEnd, alignment), contents.length);
    const isWanted = view.getUint32(start + 8, true) === type && ownerSize <= owner.length + 2 &&
      spells(contents, ownerStart, ownerSize, owner);
    if (isWanted) {
      notes.push({ start, documentStart, end, alignment, document: contents.subarray(documentStart, documentEnd) });
    }
    start = end;
  }
  return notes;
}

/** Whether `size` bytes are `name`, and then only zeros. */
function spells(bytes: Uint8Array, start: number, size: number, name: string): boolean {
  for (let n = 0; n < size; n++) if (bytes[start + n] !== (n < name.length ? name.charCodeAt(n) : 0)) return false;
  return size >= name.length;
}

/** Views of `bytes`. A linker writes one at most. */
export function buildIds(bytes: Uint8Array, sections: readonly Section[]): Uint8Array[] {
  return sections.filter(({ type }) => type === SHT_NOTE).flatMap((section) =>
    notesIn(bytes, section, "GNU", NT_GNU_BUILD_ID)
  )
    .map(({ document }) => document).filter((id) => id.length > 0);
}
