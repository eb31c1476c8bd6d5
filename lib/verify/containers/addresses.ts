/**
 * Works out what the addresses that a host file stores must have become: those in HIP's wrappers, in relocations, in
 * symbols and in dynamic tags. Each must lead to the same bundle, or the same part of a moved section, as before.
 *
 * @module
 */

import * as elf from "../../object/elf.ts";
import type { Section } from "../../object/types.ts";
import { hex } from "../../support/text.ts";
import type { BundlePlaces } from "./bundles.ts";
import { type HostFile, isMoved } from "./headers.ts";
import type { Comparison } from "./members.ts";

const SHT_DYNAMIC = 6;
const STT_SECTION = 3;
const R_X86_64_RELATIVE = 8;
const WRAPPER_MAGIC = 0x48495046;

/** DT_HASH, DT_STRTAB, DT_SYMTAB, DT_GNU_HASH, DT_VERSYM, DT_VERDEF and DT_VERNEED. */
const TABLE_TAGS = [4, 5, 6, 0x6ffffef5, 0x6ffffff0, 0x6ffffffc, 0x6ffffffe];

/** The old file's bytes, with each address as the new file must have it. */
export function withAddressesUpdated(
  old: HostFile,
  now: HostFile,
  bundles: readonly BundlePlaces[],
  differ: Comparison["differ"],
): Uint8Array {
  const moved = old.sections.filter((section) => isMoved(section, now.sections[section.index]));
  const hasShifted = bundles.some((bundle) => bundle.old.offset !== bundle.now.offset);
  if (!old.isLinked && hasShifted) differ("A bundle shifted in an unlinked file, whose relocations give its old place");
  if (!old.isLinked || moved.length === 0 && !hasShifted) return old.bytes;

  const was = old.fatBinary!;
  const is = now.sections[was.index];
  const bundleAt = new Map(bundles.map((bundle) => [was.address + bundle.old.offset, bundle.now]));
  const holds = ({ address, size }: Section, target: number): boolean => target >= address && target < address + size;
  /** NaN for an address inside a bundle, which has no counterpart. */
  const follow = (target: number): number => {
    if (holds(was, target)) return is.address + (bundleAt.get(target)?.offset ?? NaN);
    const section = moved.find((section) => holds(section, target));
    return section === undefined ? target : target - section.address + now.sections[section.index].address;
  };

  const updated = new Uint8Array(old.bytes);
  const [view, newView] = [elf.viewOf(old.bytes), elf.viewOf(updated)];
  const read = (at: number): number => elf.getU64(view, at);
  const lost = (at: number): void =>
    differ(`The address at file offset ${hex(at)} of the old host leads into a bundle, and cannot follow it`);
  const update = (at: number, value: number = follow(read(at))): void => {
    if (Number.isNaN(value)) lost(at);
    else if (value !== read(at)) elf.set64(newView, at, value);
  };
  const updateSymbol = (at: number): void => {
    const home = old.sections.at(view.getUint16(at + 6, true));
    const value = read(at + 8);
    if (home === undefined || value < home.address) return;
    if (home !== was) return update(at + 8, value - home.address + now.sections[home.index].address);
    if ((old.bytes[at + 4] & 0xf) === STT_SECTION) return update(at + 8, is.address);
    update(at + 8, value === was.address + was.size ? is.address + is.size : follow(value));
    if (read(at + 16) > 0) update(at + 16, bundleAt.get(value)?.size ?? read(at + 16));
  };
  const updateRelocation = (table: Section, at: number): void => {
    if (view.getUint32(at + 8, true) === R_X86_64_RELATIVE) return update(at + 16);
    const symbols = old.sections.at(table.link);
    const offset = view.getUint32(at + 12, true) * elf.SYMBOL_SIZE;
    if (symbols === undefined || offset + elf.SYMBOL_SIZE > elf.fileSizeOf(symbols)) return;
    if (view.getUint16(symbols.offset + offset + 6, true) === was.index && read(at + 16) !== 0) lost(at + 16);
  };
  const updatePointer = (address: number): void => {
    const at = elf.fileOffsetOf(old.loads, address, 8);
    if (at !== undefined) update(at);
  };

  for (const section of old.sections) {
    const each = (size: number, visit: (at: number) => void): void => {
      for (let at = 0; at + size <= elf.fileSizeOf(section); at += size) visit(section.offset + at);
    };
    if (section.type === elf.SHT_SYMTAB || section.type === elf.SHT_DYNSYM) each(elf.SYMBOL_SIZE, updateSymbol);
    else if (section.type === elf.SHT_RELA && elf.isLoaded(section)) {
      each(elf.RELOCATION_SIZE, (at) => updateRelocation(section, at));
    } else if (section.type === SHT_DYNAMIC) each(16, (at) => TABLE_TAGS.includes(read(at)) && update(at + 8));
    else if (section.type === elf.SHT_RELR) {
      let base = 0;
      each(8, (at) => {
        const word = view.getBigUint64(at, true);
        const isBitmap = (word & 1n) === 1n;
        if (!isBitmap) base = Number(word);
        for (let bits = isBitmap ? word >> 1n : 1n, n = 0; bits > 0n; bits >>= 1n, n++) {
          if (bits & 1n) updatePointer(base + 8 * n);
        }
        base += isBitmap ? 8 * 63 : 8;
      });
    } else if (section.name === ".hipFatBinSegment") {
      const last = section.offset + section.size - 16;
      each(8, (at) => at <= last && view.getUint32(at, true) === WRAPPER_MAGIC && update(at + 8));
    }
  }
  return updated;
}
