/**
 * Link records: relocations that the linker applied and kept (`--emit-relocs`), and other tables of symbol numbers.
 *
 * @module
 */

import type { Range } from "./dwarf/reader.ts";
import * as elf from "./elf.ts";
import { sectionBytes } from "./read.ts";
import { isLoaderRelocations } from "./symbols.ts";
import type { CodeObject, Section } from "./types.ts";

export function linkRecords(object: CodeObject): Section[] {
  return object.sections.filter((section) =>
    section.type !== elf.SHT_NULL && section.size > 0 && !isLoaderRelocations(section) &&
    object.sections[section.link].type === elf.SHT_SYMTAB
  );
}

/** The code that link records speak of: the first word of each, or all of a section if their format is not `RELA`. */
export function linkedCode(object: CodeObject): Range[] {
  return linkRecords(object).flatMap((section) => {
    const code = object.codeSections.find(({ index }) => index === section.info);
    if (code === undefined) return [];
    const codeEnd = code.address + code.size;
    if (section.type !== elf.SHT_RELA) return [{ start: code.address, end: codeEnd }];
    const view = elf.viewOf(sectionBytes(object, section));
    return Array.from({ length: Math.floor(section.size / elf.RELOCATION_SIZE) }, (_, index) => {
      const address = elf.getU64(view, index * elf.RELOCATION_SIZE);
      return { start: address - address % 4, end: address - address % 4 + 4 };
    }).filter(({ start }) => start >= code.address && start < codeEnd);
  });
}
