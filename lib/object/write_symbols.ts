/**
 * Makes symbols and relocations follow moved code, and names new code.
 *
 * @module
 */

import { InternalError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import type { Draft } from "./draft.ts";
import { linkRecords } from "./link_records.ts";
import { sectionAt, sectionBytes } from "./read.ts";
import {
  isLoaderRelocations,
  R_AMDGPU_ABS64,
  R_AMDGPU_RELATIVE64,
  relocationWidth,
  STT_FUNC,
  STT_OBJECT,
  STT_SECTION,
} from "./symbols.ts";
import type { AppendedSymbol, CodeObject, ObjectChanges, Section } from "./types.ts";
import { isCode } from "./validate.ts";
import * as elf from "./elf.ts";

/** The farthest that a literal lies from the start of its instruction. */
const LITERAL_REACH = 12;

/** A 64-bit value for a loaded address. */
export interface Patch {
  readonly address: number;
  readonly value: number;
}

/** Where code is after the changes. */
export class NewCode {
  readonly #object: CodeObject;
  readonly #changes: ObjectChanges;

  constructor(object: CodeObject, changes: ObjectChanges) {
    this.#object = object;
    this.#changes = changes;
  }

  /** The new address of whatever was at `address`. Only code moves. */
  follow(address: number): number {
    const section = sectionAt(this.#object, address);
    return (section && isCode(section) ? this.#changes.moves?.start(address) : undefined) ?? address;
  }

  /** The code that holds a new address; `section` is undefined for the appended code. */
  at(address: number): { section: Section | undefined; address: number; bytes: Uint8Array } {
    const { appended, sections } = this.#changes;
    if (appended && address >= appended.address && address < appended.address + appended.bytes.length) {
      return { section: undefined, address: appended.address, bytes: appended.bytes };
    }
    const section = sectionAt(this.#object, address);
    if (section === undefined || !isCode(section)) throw new InternalError(`There is no code at ${hex(address)}`);
    const bytes = sections?.get(section.index) ?? sectionBytes(this.#object, section);
    return { section, address: section.address, bytes };
  }
}

export interface SymbolContext {
  readonly object: CodeObject;
  readonly changes: ObjectChanges;
  readonly code: NewCode;
  readonly draft: Draft;
  /** The index of the appended code's section. */
  readonly appendedIndex: number | undefined;
  /** Those of the new buffers' sections. */
  readonly bufferIndexes: readonly number[];
}

/** Updates every symbol and relocation table in the draft. Returns the words in loaded data that must follow. */
export function rewriteSymbols(context: SymbolContext): Patch[] {
  const { object, draft } = context;
  const symtab = object.sections.find((section) => section.type === elf.SHT_SYMTAB);
  const dynsym = object.sections.find((section) => section.type === elf.SHT_DYNSYM);
  // Link records count on the numbers that symbols have.
  const added = linkRecords(object).length > 0 ? [] : newSymbols(context);

  // Hash tables index the dynamic symbols, so that table keeps its length and order.
  const dynamic = dynsym && movedSymbols(context, dynsym);
  if (dynsym && dynamic) draft.replace(dynsym.index, dynamic);

  let renumbering: Renumbering | undefined;
  if (symtab !== undefined) {
    const locals = localSymbols(context, symtab.link, added);
    const table = joinSymbols(movedSymbols(context, symtab), locals);
    draft.replace(symtab.index, table.bytes, table.localCount);
    renumbering = { table: symtab.index, firstGlobal: table.localCount - added.length, added: added.length };
  } else if (added.length > 0) {
    // A loader that finds `.symtab` reads nothing else, so the new table needs every dynamic symbol too.
    const oldNames = dynsym ? sectionBytes(object, object.sections[dynsym.link]) : new Uint8Array(1);
    const link = draft.add({ name: ".strtab", type: elf.SHT_STRTAB }, oldNames);
    const table = joinSymbols(
      dynamic ?? new Uint8Array(elf.SYMBOL_SIZE),
      localSymbols(context, link, added),
    );
    const header = { name: ".symtab", type: elf.SHT_SYMTAB, alignment: 8, entrySize: elf.SYMBOL_SIZE };
    draft.add({ ...header, link, info: table.localCount }, table.bytes);
  }
  return rewriteRelocations(context, renumbering);
}

/** The table's symbols from `firstGlobal` on now come after the `added` ones. */
interface Renumbering {
  readonly table: number;
  readonly firstGlobal: number;
  readonly added: number;
}

/** A copy of a symbol table, with new addresses, sizes and section numbers. */
function movedSymbols(context: SymbolContext, section: Section): Uint8Array {
  const { object, changes, draft } = context;
  const table = new Uint8Array(sectionBytes(object, section));
  const view = elf.viewOf(table);
  const descriptors = new Set(object.kernels.map((kernel) => kernel.descriptor.address));
  for (let at = elf.SYMBOL_SIZE; at < table.length; at += elf.SYMBOL_SIZE) {
    const home = view.getUint16(at + 6, true);
    if (home === 0 || home >= elf.SHN_LORESERVE) continue;
    const address = elf.getU64(view, at + 8);
    const type = table[at + 4] & 0xf;
    // Hand-written code may keep data, even a descriptor, in a code section.
    const isData = type === STT_OBJECT || (type !== STT_FUNC && descriptors.has(address));
    const namesCode = isCode(object.sections[home]) && sectionAt(object, address)?.index === home &&
      type !== STT_SECTION && !isData;
    view.setUint16(at + 6, draft.partHolding(home, address), true);
    if (changes.moves && namesCode) {
      const start = changes.moves.start(address);
      const size = changes.moves.size(address, elf.getU64(view, at + 16));
      if (size !== undefined) elf.set64(view, at + 16, size);
      if (start !== undefined) {
        elf.set64(view, at + 8, start);
        view.setUint16(at + 6, sectionOfCode(context, start), true);
      }
    }
  }
  return table;
}

function sectionOfCode({ code, draft, appendedIndex }: SymbolContext, address: number): number {
  const { section } = code.at(address);
  return section === undefined ? appendedIndex! : draft.partHolding(section.index, address);
}

interface NewSymbol extends AppendedSymbol {
  readonly type: number;
  readonly section: number;
}

function newSymbols(context: SymbolContext): NewSymbol[] {
  const { changes: { appended, buffers = [] }, bufferIndexes } = context;
  return [
    ...(appended?.symbols ?? []).map((symbol) => ({
      ...symbol,
      type: symbol.isFunction ? STT_FUNC : 0,
      section: sectionOfCode(context, symbol.address),
    })),
    ...buffers.map((buffer, n) => ({ ...buffer, type: STT_OBJECT, section: bufferIndexes[n] })),
  ];
}

function localSymbols({ draft }: SymbolContext, namesIndex: number, symbols: readonly NewSymbol[]): Uint8Array {
  const table = new Uint8Array(symbols.length * elf.SYMBOL_SIZE);
  const view = elf.viewOf(table);
  symbols.forEach((symbol, index) => {
    const at = index * elf.SYMBOL_SIZE;
    view.setUint32(at, draft.addString(namesIndex, symbol.name), true);
    view.setUint8(at + 4, symbol.type);
    view.setUint16(at + 6, symbol.section, true);
    elf.set64(view, at + 8, symbol.address);
    elf.set64(view, at + 16, symbol.size);
  });
  return table;
}

/** Puts `locals` after the table's own, since ELF wants all local symbols first. */
function joinSymbols(table: Uint8Array, locals: Uint8Array): { bytes: Uint8Array; localCount: number } {
  let globals = elf.SYMBOL_SIZE;
  while (globals < table.length && table[globals + 4] >> 4 === 0) globals += elf.SYMBOL_SIZE;
  const bytes = elf.concatenate([table.subarray(0, globals), locals, table.subarray(globals)]);
  return { bytes, localCount: (globals + locals.length) / elf.SYMBOL_SIZE };
}

function rewriteRelocations(context: SymbolContext, renumbering: Renumbering | undefined): Patch[] {
  const { object, code, draft } = context;
  const patches: Patch[] = [];
  let next = 0;
  for (const section of object.sections.filter(isLoaderRelocations)) {
    const table = new Uint8Array(sectionBytes(object, section));
    const view = elf.viewOf(table);
    for (let at = 0; at < table.length; at += elf.RELOCATION_SIZE) {
      const { address, type, symbol, addend, target } = object.relocations[next++];
      const index = view.getUint32(at + 12, true);
      if (section.link === renumbering?.table && index >= renumbering.firstGlobal) {
        view.setUint32(at + 12, index + renumbering.added, true);
      }
      const place = newPlace(context, address, relocationWidth(type));
      elf.set64(view, at, place);
      if (target === undefined) continue;
      const base = type === R_AMDGPU_RELATIVE64 ? 0 : code.follow(symbol!.address);
      const newAddend = code.follow(target) - base;
      if (newAddend === addend) continue;
      elf.set64(view, at + 16, newAddend);
      const isWide = type === R_AMDGPU_RELATIVE64 || type === R_AMDGPU_ABS64;
      if (isWide && addend !== 0 && storedWord(object, address) === addend) {
        patches.push({ address: place, value: newAddend });
      }
    }
    draft.replace(section.index, table);
  }
  return patches;
}

/** What the linker left where a relocation writes: the addend under `--apply-dynamic-relocs`, else 0. */
function storedWord(object: CodeObject, address: number): number | undefined {
  const section = sectionAt(object, address);
  if (section === undefined || address + 8 > section.address + elf.fileSizeOf(section)) return undefined;
  return elf.getI64(elf.viewOf(object.bytes), section.offset + address - section.address);
}

/** A relocation inside code writes a literal, which follows its instruction if that was moved unchanged. */
function newPlace({ object, changes, code }: SymbolContext, address: number, width: number): number {
  const section = sectionAt(object, address);
  if (changes.moves === undefined || section === undefined || !isCode(section)) return address;
  for (let start = address - 4; start >= Math.max(address - LITERAL_REACH, section.address); start -= 4) {
    const moved = changes.moves.start(start);
    if (moved === undefined) continue;
    const before = sectionBytes(object, section).subarray(start - section.address, address + width - section.address);
    const home = code.at(moved);
    if (before.some((byte, index) => home.bytes[moved - home.address + index] !== byte)) {
      throw new InternalError(`The loader writes to ${hex(address)}, in an instruction that was replaced`);
    }
    return moved + address - start;
  }
  return address;
}
