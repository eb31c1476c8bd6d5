/**
 * Puts the headers of loaded sections first, as a linker does.
 *
 * `llvm-strip` and `llvm-objcopy` close the gap when they drop a section, but leave `.dynsym` as it is. Its section numbers
 * stay true only if nothing that they can drop comes before a loaded section.
 *
 * @module
 */

import type { ElfFile } from "./draft.ts";
import { isSymbolTable } from "./symbols.ts";
import type { Section } from "./types.ts";
import * as elf from "./elf.ts";

/** In a section header. */
const LINK_FIELD = 40;
const INFO_FIELD = 44;

/** Changes the file's bytes in place. It must have no link records, whose contents may hold section numbers. */
export function putLoadedSectionsFirst({ bytes, sections, segments }: ElfFile): void {
  // A note that outgrew its place is no longer loaded, but its segment keeps it in the file.
  const isKept = (section: Section): boolean =>
    section.index === 0 || elf.isLoaded(section) ||
    segments.some(({ type, offset }) => type === elf.PT_NOTE && offset === section.offset && section.size > 0);
  const order = sections.filter(isKept).concat(sections.filter((section) => !isKept(section)));
  const numbers = new Uint16Array(order.length);
  order.forEach(({ index }, number) => numbers[index] = number);
  const renumbered = (index: number): number => index < numbers.length ? numbers[index] : index;

  const view = elf.viewOf(bytes);
  const renumberAt = (at: number): void => view.setUint16(at, renumbered(view.getUint16(at, true)), true);
  renumberAt(elf.Header.sectionNames);
  for (const { offset, size } of sections.filter(isSymbolTable)) {
    for (let at = offset; at < offset + size; at += elf.SYMBOL_SIZE) renumberAt(at + 6);
  }
  const table = elf.getU64(view, elf.Header.sectionTable);
  const headers = bytes.slice(table, table + sections.length * elf.SECTION_SIZE);
  order.forEach((section, number) => {
    const from = section.index * elf.SECTION_SIZE, to = table + number * elf.SECTION_SIZE;
    if (number !== section.index) bytes.set(headers.subarray(from, from + elf.SECTION_SIZE), to);
    view.setUint32(to + LINK_FIELD, renumbered(section.link), true);
    if (elf.infoNamesSection(section)) view.setUint32(to + INFO_FIELD, renumbered(section.info), true);
  });
}
