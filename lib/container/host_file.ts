/**
 * A host file that has to grow, and the ways in which it holds addresses.
 *
 * @module
 */

import type { Section } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import * as elf from "../object/elf.ts";

export const R_X86_64_RELATIVE = 8;
const ET_EXEC = 2;
const LEA = 0x8d;
const MOV_CONSTANT = 0xb8;

export interface Host extends elf.ElfTables {
  readonly bytes: Uint8Array;
  /** `.hip_fatbin`. */
  readonly section: Section;
}

export interface Reference {
  readonly place: number;
  readonly target: number;
}

/** A 64-bit value for an offset in the file. */
export interface Patch {
  readonly offset: number;
  readonly value: number;
}

/** A section's new place. */
export interface Move {
  readonly section: Section;
  readonly offset: number;
  readonly address: number;
}

export function cannotGrow(reason: string): InputError {
  return new InputError(`Cannot make room for the larger GPU code: ${reason}`);
}

/** The file offset of each entry of a table. */
export function* entriesOf(table: Section, size: number): Generator<number> {
  for (let at = 0; at + size <= table.size; at += size) yield table.offset + at;
}

/**
 * What may be an address that the linker filled in, and left no relocation for: the operand of a `lea` from `%rip`, and
 * in a program at a fixed address, a pointer in data or the constant that a `mov` puts in a register. Some are only
 * look-alikes.
 */
export function* directReferences({ bytes, section: fatBinary, sections }: Host): Generator<Reference> {
  const isFixed = elf.viewOf(bytes).getUint16(elf.Header.type, true) === ET_EXEC;
  for (const section of sections) {
    if (section === fatBinary || section.type !== elf.SHT_PROGBITS || !elf.isLoaded(section)) continue;
    const contents = elf.contentsOf(bytes, section);
    const view = elf.viewOf(contents);
    if ((section.flags & elf.SHF_EXECINSTR) === 0) {
      for (let at = -section.address & 7; isFixed && at + 8 <= contents.length; at += 8) {
        yield { place: section.address + at, target: elf.getU64(view, at) };
      }
      continue;
    }
    for (let at = 0; at + 6 <= contents.length; at++) {
      const place = section.address + at;
      if (contents[at] === LEA && (contents[at + 1] & 0xc7) === 5) {
        yield { place, target: place + 6 + view.getInt32(at + 2, true) };
      } else if (isFixed && (contents[at] & 0xf8) === MOV_CONSTANT) {
        yield { place, target: view.getUint32(at + 1, true) };
      }
    }
  }
}

/** The pointers that a RELR table relocates. */
export function* packedReferences({ bytes, segments }: Host, table: Section): Generator<Reference> {
  const view = elf.viewOf(bytes);
  const loads = segments.filter((segment) => segment.type === elf.PT_LOAD);
  for (const place of packedPlaces(view, table)) {
    const offset = elf.fileOffsetOf(loads, place, 8);
    if (offset !== undefined) yield { place, target: elf.getU64(view, offset) };
  }
}

/** The addresses in a RELR table: an even word is one, and an odd word is a bitmap of the next 63. */
function* packedPlaces(view: DataView, table: Section): Generator<number> {
  let next = 0;
  for (const at of entriesOf(table, 8)) {
    if ((view.getUint8(at) & 1) === 0) {
      next = elf.getU64(view, at);
      yield next;
      next += 8;
    } else {
      for (let bit = 1; bit < 64; bit++, next += 8) if (view.getUint8(at + (bit >> 3)) >> (bit & 7) & 1) yield next;
    }
  }
}
