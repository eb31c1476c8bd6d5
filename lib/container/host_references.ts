/**
 * Finds everything in a linked host file that holds the address of a bundle.
 *
 * A constructor hands each wrapper to the HIP runtime. The wrapper's address field is filled in by the linker, by a
 * relocation with an addend, or by a relocation against a symbol, depending on how the file was linked.
 *
 * @module
 */

import { isSymbolTable, STT_SECTION } from "../object/symbols.ts";
import type { Section } from "../object/types.ts";
import type { ByteSource } from "../support/bytes.ts";
import type { InputError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import type { PlacedPiece } from "./fat_binary.ts";
import {
  cannotGrow,
  directReferences,
  entriesOf,
  type Host,
  packedReferences,
  type Patch,
  R_X86_64_RELATIVE,
} from "./host_file.ts";
import { anyOverlap } from "./members.ts";
import * as elf from "../object/elf.ts";

const WRAPPER_SIZE = 24;
const WRAPPER_MAGIC = 0x48495046;
const KPACK_WRAPPER_MAGIC = 0x4b504948;
/** `address` and `offset` are those of the field that points at the bundle. */
export interface Wrapper {
  readonly address: number;
  readonly offset: number;
  readonly isKpack: boolean;
}

export function readWrappers(bytes: ByteSource, sections: readonly Section[]): Wrapper[] {
  const section = sections.find((section) => section.name === ".hipFatBinSegment");
  if (section === undefined) return [];
  const view = elf.viewOf(elf.contentsOf(bytes, section));
  const wrappers: Wrapper[] = [];
  for (let at = 0; at + WRAPPER_SIZE <= view.byteLength; at += 8) {
    const magic = view.getUint32(at, true);
    if (magic !== WRAPPER_MAGIC && magic !== KPACK_WRAPPER_MAGIC) continue;
    const isKpack = magic === KPACK_WRAPPER_MAGIC;
    wrappers.push({ address: section.address + at + 8, offset: section.offset + at + 8, isKpack });
    at += WRAPPER_SIZE - 8;
  }
  return wrappers;
}

/** The patches that point every reference at the bundles' new places, in a section of `size` bytes at `address`. */
export function redirectReferences(host: Host, pieces: readonly PlacedPiece[], address: number, size: number): Patch[] {
  const { bytes, section, sections } = host;
  if (anyOverlap(sections.map((section) => ({ offset: section.offset, size: elf.fileSizeOf(section) })))) {
    throw cannotGrow("the file's sections overlap");
  }
  const view = elf.viewOf(bytes);
  const patches: Patch[] = [];
  const pieceAt = new Map(pieces.map((piece) => [section.address + piece.old.offset, piece]));
  const isInside = (target: number): boolean => target >= section.address && target < section.address + section.size;
  const redirect = (offset: number): PlacedPiece => {
    const target = elf.getU64(view, offset);
    const piece = pieceAt.get(target);
    if (piece === undefined) throw cannotGrow(`something refers to ${hex(target)}, which is not the start of a bundle`);
    patches.push({ offset, value: address + piece.offset });
    return piece;
  };
  const strangerAt = (place: number): InputError =>
    cannotGrow(`the relocation at ${hex(place)} points into .hip_fatbin, but is not a wrapper's`);

  for (const table of sections.filter(isSymbolTable)) {
    for (const at of entriesOf(table, elf.SYMBOL_SIZE)) {
      if (view.getUint16(at + 6, true) !== section.index) continue;
      if ((bytes[at + 4] & 0xf) === STT_SECTION) {
        patches.push({ offset: at + 8, value: address });
      } else if (elf.getU64(view, at + 8) === section.address + section.size) {
        patches.push({ offset: at + 8, value: address + size });
      } else {
        const piece = redirect(at + 8);
        if (elf.getU64(view, at + 16) > 0) patches.push({ offset: at + 16, value: piece.bytes.length });
      }
    }
  }

  const wrappers = readWrappers(bytes, sections).filter((wrapper) => !wrapper.isKpack);
  if (wrappers.length === 0) throw cannotGrow("no wrapper in .hipFatBinSegment refers to it");
  const fields = new Set(wrappers.map((wrapper) => wrapper.address));
  const relocated = new Set<number>();
  for (const table of sections.filter((table) => table.type === elf.SHT_RELA && elf.isLoaded(table))) {
    for (const at of entriesOf(table, elf.RELOCATION_SIZE)) {
      const place = elf.getU64(view, at);
      const addend = elf.getI64(view, at + 16);
      if (view.getUint32(at + 8, true) === R_X86_64_RELATIVE) {
        if (!isInside(addend)) continue;
        if (!fields.has(place)) throw strangerAt(place);
        redirect(at + 16);
        relocated.add(place);
      } else if (symbolHome(host, view, table, view.getUint32(at + 12, true)) === section.index) {
        if (addend !== 0) throw strangerAt(place);
        relocated.add(place);
      }
    }
  }
  for (const table of sections.filter((table) => table.type === elf.SHT_RELR)) {
    for (const { place, target } of packedReferences(host, table)) {
      if (isInside(target) && !fields.has(place)) throw strangerAt(place);
    }
  }
  for (const wrapper of wrappers) {
    if (isInside(elf.getU64(view, wrapper.offset))) redirect(wrapper.offset);
    else if (!relocated.has(wrapper.address)) {
      throw cannotGrow(`the wrapper field at ${hex(wrapper.address)} does not point into .hip_fatbin`);
    }
  }
  for (const { place, target } of directReferences(host)) {
    if (pieceAt.has(target) && !fields.has(place)) {
      throw cannotGrow(`the code or data at ${hex(place)} refers to a bundle without a wrapper`);
    }
  }
  return patches;
}

/** The index of the section that defines a relocation's symbol. */
function symbolHome(host: Host, view: DataView, relocations: Section, symbol: number): number | undefined {
  const table = host.sections.at(relocations.link);
  if (table === undefined || !isSymbolTable(table) || (symbol + 1) * elf.SYMBOL_SIZE > table.size) return undefined;
  return view.getUint16(table.offset + symbol * elf.SYMBOL_SIZE + 6, true);
}
