/**
 * Reads symbol tables, and the relocations that the loader applies.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { itemAtOrBelow } from "../support/search.ts";
import { hex } from "../support/text.ts";
import type { ObjectSymbol, Relocation, Section, Segment } from "./types.ts";
import { broken } from "./validate.ts";
import * as elf from "./elf.ts";

export const R_AMDGPU_ABS64 = 3;
export const R_AMDGPU_RELATIVE64 = 13;
export const STT_OBJECT = 1;
export const STT_FUNC = 2;
export const STT_SECTION = 3;
/** Also the number of GNU's indirect function; both kinds name code. */
const STT_AMDGPU_HSA_KERNEL = 10;

export interface Symbols {
  /** Both tables as one, without repeats. */
  readonly all: ObjectSymbol[];
  /** Each table entry by entry, by its section's index. A symbol that is in both is one value. */
  readonly tables: ReadonlyMap<number, readonly ObjectSymbol[]>;
}

export function isSymbolTable(section: Section): boolean {
  return section.type === elf.SHT_SYMTAB || section.type === elf.SHT_DYNSYM;
}

/** The others are records that the linker kept (`--emit-relocs`), and has already applied. */
export function isLoaderRelocations(section: Section): boolean {
  return section.type === elf.SHT_RELA && section.info === 0;
}

export function relocationWidth(type: number): number {
  return type === R_AMDGPU_ABS64 || type === R_AMDGPU_RELATIVE64 ? 8 : 4;
}

export function readSymbols(bytes: Uint8Array, sections: readonly Section[]): Symbols {
  const all: ObjectSymbol[] = [];
  const tables = new Map<number, ObjectSymbol[]>();
  const byName = new Map<string, ObjectSymbol>();
  for (const type of [elf.SHT_SYMTAB, elf.SHT_DYNSYM]) {
    const section = sections.find((section) => section.type === type);
    if (section === undefined) continue;
    const another = sections.find((other) => other.type === type && other !== section);
    if (another !== undefined) throw broken(another, "a second symbol table");
    const table = readTable(bytes, sections, section);
    for (let index = 1; index < table.length; index++) {
      const symbol = table[index];
      const twin = byName.get(symbol.name);
      if (twin !== undefined && isSame(twin, symbol)) {
        table[index] = twin;
      } else if (type === elf.SHT_DYNSYM && twin?.isGlobal && symbol.isGlobal && symbol.name !== "") {
        throw new InputError(`Broken symbol ${elf.quoted(symbol.name)}: the two symbol tables give it two definitions`);
      } else {
        if (!twin?.isGlobal) byName.set(symbol.name, symbol);
        all.push(symbol);
      }
    }
    tables.set(section.index, table);
  }
  return { all, tables };
}

function isSame(a: ObjectSymbol, b: ObjectSymbol): boolean {
  return a.address === b.address && a.size === b.size && a.kind === b.kind && a.section === b.section &&
    a.isGlobal === b.isGlobal;
}

function readTable(bytes: Uint8Array, sections: readonly Section[], section: Section): ObjectSymbol[] {
  const names = sections[section.link];
  if (names.type !== elf.SHT_STRTAB) throw broken(section, "it links to no string table");
  if (section.entrySize !== elf.SYMBOL_SIZE || section.size % elf.SYMBOL_SIZE !== 0 || section.size === 0) {
    throw broken(section, "it does not hold whole symbols");
  }
  const nameAt = elf.nameReader(elf.contentsOf(bytes, names), () => elf.describeSection(section));
  const view = elf.viewOf(elf.contentsOf(bytes, section));
  const table: ObjectSymbol[] = [];
  for (let at = 0; at < section.size; at += elf.SYMBOL_SIZE) {
    const name = nameAt(view.getUint32(at, true));
    const info = view.getUint8(at + 4);
    const type = info & 0xf;
    const index = view.getUint16(at + 6, true);
    if (index >= sections.length && index < elf.SHN_LORESERVE) {
      throw new InputError(`Broken symbol ${elf.quoted(name)}: its section, number ${index}, is missing`);
    }
    table.push({
      name,
      address: elf.getU64(view, at + 8),
      size: elf.getU64(view, at + 16),
      kind: type === STT_FUNC || type === STT_AMDGPU_HSA_KERNEL ? "function" : type === STT_OBJECT ? "object" : "other",
      isGlobal: info >> 4 !== 0,
      section: index < elf.SHN_LORESERVE ? index : 0,
    });
    checkFunction(table[table.length - 1], sections);
  }
  return table;
}

/** A function is an entry point by its address, and follows its code by its section, so the two must agree. */
function checkFunction({ name, kind, address, size, section }: ObjectSymbol, sections: readonly Section[]): void {
  if (kind !== "function" || section === 0) return;
  const home = sections[section];
  if (address >= home.address && address + size <= home.address + home.size && elf.isLoaded(home)) return;
  throw new InputError(`Broken symbol ${elf.quoted(name)}: it does not lie in ${elf.describeSection(home)}`);
}

export function readRelocations(
  bytes: Uint8Array,
  sections: readonly Section[],
  loads: readonly Segment[],
  symbols: Symbols,
): Relocation[] {
  const relocations: Relocation[] = [];
  for (const section of sections) {
    if ((section.type === elf.SHT_REL || section.type === elf.SHT_RELR) && elf.isLoaded(section) && section.size > 0) {
      throw broken(section, "the GPU loader applies only RELA relocations");
    }
    if (!isLoaderRelocations(section)) continue;
    if (section.size % elf.RELOCATION_SIZE !== 0) throw broken(section, "it does not hold whole relocations");
    const view = elf.viewOf(elf.contentsOf(bytes, section));
    const table = symbols.tables.get(section.link) ?? [];
    for (let at = 0; at < section.size; at += elf.RELOCATION_SIZE) {
      const address = elf.getU64(view, at);
      const type = view.getUint32(at + 8, true);
      const index = view.getUint32(at + 12, true);
      const addend = elf.getI64(view, at + 16);
      if (index !== 0 && index >= table.length) {
        throw broken(section, `a relocation names symbol ${index}, which is missing`);
      }
      const load = itemAtOrBelow(loads, address);
      if (load === undefined || address + relocationWidth(type) > load.address + load.memorySize) {
        throw broken(section, `a relocation writes to ${hex(address)}, which is not loaded`);
      }
      const symbol = index === 0 ? undefined : table[index];
      const target = type === R_AMDGPU_RELATIVE64 ? addend : symbol?.section ? symbol.address + addend : undefined;
      relocations.push({ address, type, symbol, addend, target });
    }
  }
  return relocations;
}
