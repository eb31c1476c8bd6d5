/**
 * Puts the headers of loaded sections first, as a linker does.
 *
 * `llvm-strip` and `llvm-objcopy` close the gap when they drop a section, but leave `.dynsym` as it is. Its section numbers
 * stay true only if nothing that they can drop comes before a loaded section.
 *
 * @module
 */

import { isSymbolTable } from "./symbols.ts";
import type { Section } from "./types.ts";
import * as elf from "./elf.ts";

/** Changes `file` in place. It must have no link records, whose contents may hold section numbers. */
export function putLoadedSectionsFirst(file: Uint8Array): void {
  const { sections, segments } = elf.readElfTables(file);
  // A note that outgrew its place is no longer loaded, but its segment keeps it in the file.
  const isKept = (section: Section): boolean =>
    section.index === 0 || elf.isLoaded(section) ||
    segments.some(({ type, offset }) => type === elf.PT_NOTE && offset === section.offset && section.size > 0);
  const order = [...sections.filter(isKept), ...sections.filter((section) => !isKept(section))];
  const numbers = new Map(order.map(({ index }, number) => [index, number]));
  const renumbered = (index: number): number => numbers.get(index) ?? index;

  const view = elf.viewOf(file);
  const renumberAt = (at: number): void => view.setUint16(at, renumbered(view.getUint16(at, true)), true);
  renumberAt(elf.Header.sectionNames);
  for (const { offset, size } of sections.filter(isSymbolTable)) {
    for (let at = offset; at < offset + size; at += elf.SYMBOL_SIZE) renumberAt(at + 6);
  }
  const table = elf.getU64(view, elf.Header.sectionTable);
  const nameOffsets = sections.map(({ index }) => view.getUint32(table + index * elf.SECTION_SIZE, true));
  order.forEach((section, number) => {
    const info = elf.infoNamesSection(section) ? renumbered(section.info) : section.info;
    const header = { ...section, link: renumbered(section.link), info };
    elf.writeSection(view, table + number * elf.SECTION_SIZE, header, nameOffsets[section.index]);
  });
}
