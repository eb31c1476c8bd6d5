/**
 * The sections of a built object, and where each lies.
 *
 * @module
 */

import { alignUp } from "../elf.ts";
import { metadataOf, writeDescriptor } from "./kernels.ts";
import { type Contents, type Output, sizeOf } from "./output.ts";
import type { ObjectSpec, Place, SymbolSpec } from "./spec.ts";

export const PAGE = 0x1000;
const [PROGBITS, SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOTE, DYNSYM] = [1, 2, 3, 4, 5, 6, 7, 11];
export const NOBITS = 8;
const [READ_ONLY, WRITABLE, EXECUTABLE] = [2, 3, 6];

export interface Part {
  readonly name: string;
  readonly type: number;
  readonly flags: number;
  readonly alignment: number;
  readonly size: number;
  /** Which load segment it is in. */
  readonly load?: number;
  readonly link?: string;
  readonly info?: number;
  readonly entrySize?: number;
  readonly write?: (out: Output) => void;
  address: number;
  offset: number;
}

interface SymbolRow extends Place {
  readonly name: string;
  readonly size: number;
  readonly info: number;
}

const utf8 = new TextEncoder();

function stringTable(names: readonly string[]): { bytes: Uint8Array; offsets: number[] } {
  const bytes = utf8.encode(`\0${names.map((name) => `${name}\0`).join("")}`);
  let end = 0;
  const offsets = names.map(() => {
    const start = end + 1;
    end = bytes.indexOf(0, start);
    return start;
  });
  return { bytes, offsets };
}

function writeHashTable(out: Output, symbols: readonly SymbolRow[]): void {
  const count = symbols.length + 1;
  const [buckets, chains] = [new Uint32Array(count), new Uint32Array(count)];
  symbols.forEach(({ name }, index) => {
    let hash = 0;
    for (const byte of utf8.encode(name)) {
      hash = (hash << 4) + byte;
      hash = (hash ^ (hash >>> 24 & 0xf0)) & 0x0fffffff;
    }
    chains[index + 1] = buckets[hash % count];
    buckets[hash % count] = index + 1;
  });
  out.put(4, count, count).copy(buckets).copy(chains);
}

function symbolsOf(spec: ObjectSpec): { locals: SymbolRow[]; globals: SymbolRow[] } {
  const row = (symbol: SymbolSpec, type: number, home: string): SymbolRow => ({
    name: symbol.name,
    section: symbol.section ?? home,
    offset: symbol.offset ?? 0,
    size: symbol.size ?? 0,
    info: type | (symbol.isGlobal ? 0x10 : 0),
  });
  const kernels = spec.kernels ?? [];
  const rows = [
    ...(spec.functions ?? []).map((symbol) => row(symbol, 2, ".text")),
    ...(spec.variables ?? []).map((symbol) => row(symbol, 1, ".data")),
    ...kernels.flatMap((kernel, index) => [
      row({ ...kernel, isGlobal: true }, 2, ".text"),
      row({ name: `${kernel.name}.kd`, offset: 64 * (index - kernels.length), size: 64, isGlobal: true }, 1, ".rodata"),
    ]),
  ];
  return { locals: rows.filter(({ info }) => info < 0x10), globals: rows.filter(({ info }) => info >= 0x10) };
}

export class Plan {
  readonly parts: Part[] = [];
  readonly #byName = new Map<string, Part>();
  readonly loads: Part[][];
  readonly sectionNames: number[];
  readonly sectionTable: number;

  constructor(readonly spec: ObjectSpec) {
    const { locals, globals } = symbolsOf(spec);
    this.#addReadOnly(globals);
    for (const [name, code] of Object.entries({ ".text": spec.code ?? 0, ...spec.codeSections })) {
      this.#addContents({ name, type: PROGBITS, flags: EXECUTABLE, alignment: 256, load: 1 }, code);
    }
    this.#addWritable();
    for (const [name, contents] of Object.entries(spec.unloaded ?? {})) {
      this.#addContents({ name, type: PROGBITS, flags: 0, alignment: 1 }, contents);
    }
    if (!spec.stripped) this.#addSymbols(".symtab", ".strtab", locals, globals);
    const names = stringTable([...this.parts.map((part) => part.name), ".shstrtab"]);
    this.#addContents({ name: ".shstrtab", type: STRTAB, flags: 0, alignment: 1 }, names.bytes);
    this.sectionNames = names.offsets;

    this.loads = [0, 1, 2, 3].map((load) => this.parts.filter((part) => part.load === load))
      .filter((parts) => parts.some((part) => part.size > 0));
    // Each segment starts on a new page, at an address that is congruent to its file offset.
    let offset = 64 + 56 * (this.loads.length + 4);
    let address = offset;
    let load: number | undefined = 0;
    for (const part of this.parts) {
      part.offset = alignUp(offset, part.alignment);
      if (part.load !== undefined) {
        part.address = part.load === load
          ? alignUp(address, part.alignment)
          : alignUp(address, PAGE) + part.offset % PAGE;
        address = part.address + part.size;
      }
      load = part.load;
      offset = part.offset + (part.type === NOBITS ? 0 : part.size);
    }
    this.sectionTable = alignUp(offset, 8);
  }

  part(name: string): Part {
    const part = this.#byName.get(name);
    if (part === undefined) throw new Error(`The object has no section ${name}`);
    return part;
  }

  indexOf(name: string): number {
    return this.parts.indexOf(this.part(name)) + 1;
  }

  addressOf({ section, offset }: Place): number {
    return this.part(section).address + offset + (section === ".rodata" ? 64 * (this.spec.kernels?.length ?? 0) : 0);
  }

  #add(fields: Omit<Part, "address" | "offset">): void {
    const part = { ...fields, address: 0, offset: 0 };
    this.parts.push(part);
    this.#byName.set(part.name, part);
  }

  #addContents(fields: Omit<Part, "address" | "offset" | "size">, contents: Contents): void {
    this.#add({ ...fields, size: sizeOf(contents), write: (out) => out.copy(contents) });
  }

  #addReadOnly(globals: readonly SymbolRow[]): void {
    const { kernels = [], relocations = [], rodata = 0 } = this.spec;
    const common = { flags: READ_ONLY, load: 0 };
    const metadata = metadataOf(this.spec);
    this.#add({
      ...{ ...common, name: ".note", type: NOTE, alignment: 4, size: 20 + alignUp(metadata.length, 4) },
      write: (out) => out.put(4, 7, metadata.length, 32).copy(utf8.encode("AMDGPU\0\0")).copy(metadata),
    });
    this.#addSymbols(".dynsym", ".dynstr", [], globals);
    this.#add({
      ...{ ...common, name: ".hash", type: HASH, alignment: 4, link: ".dynsym", entrySize: 4 },
      size: 8 * (globals.length + 2),
      write: (out) => writeHashTable(out, globals),
    });
    if (relocations.length > 0) {
      this.#add({
        ...{ ...common, name: ".rela.dyn", type: RELA, alignment: 8, link: ".dynsym", entrySize: 24 },
        size: 24 * relocations.length,
        write: (out) =>
          relocations.forEach(({ at, target }) => out.put(8, this.addressOf(at), 13, this.addressOf(target))),
      });
    }
    this.#add({
      ...{ ...common, name: ".rodata", type: PROGBITS, alignment: 64, size: 64 * kernels.length + sizeOf(rodata) },
      write: (out) => {
        kernels.forEach((kernel, index) => {
          const entry = this.addressOf({ section: kernel.section ?? ".text", offset: kernel.offset ?? 0 });
          writeDescriptor(out, this.spec, kernel, entry - this.part(".rodata").address - 64 * index);
        });
        out.copy(rodata);
      },
    });
  }

  #addWritable(): void {
    const { relocations = [], data, bss } = this.spec;
    this.#add({
      ...{ name: ".dynamic", type: DYNAMIC, flags: WRITABLE, alignment: 8, load: 2, link: ".dynstr", entrySize: 16 },
      size: 16 * (relocations.length > 0 ? 9 : 6),
      write: (out) => {
        if (relocations.length > 0) out.put(8, 7, this.part(".rela.dyn").address, 8, 24 * relocations.length, 9, 24);
        out.put(8, 6, this.part(".dynsym").address, 11, 24, 4, this.part(".hash").address);
        out.put(8, 5, this.part(".dynstr").address, 10, this.part(".dynstr").size);
      },
    });
    const common = { flags: WRITABLE, alignment: 64, load: 3 };
    if (data !== undefined) this.#addContents({ ...common, name: ".data", type: PROGBITS }, data);
    if (bss !== undefined) this.#add({ ...common, name: ".bss", type: NOBITS, size: bss });
  }

  #addSymbols(name: string, link: string, locals: readonly SymbolRow[], globals: readonly SymbolRow[]): void {
    const symbols = [...locals, ...globals];
    const names = stringTable(symbols.map((symbol) => symbol.name));
    const place = name === ".dynsym" ? { flags: READ_ONLY, load: 0 } : { flags: 0 };
    this.#add({
      ...{ ...place, name, type: name === ".dynsym" ? DYNSYM : SYMTAB, alignment: 8, link, entrySize: 24 },
      info: locals.length + 1,
      size: 24 * (symbols.length + 1),
      write: (out) => {
        out.copy(24);
        symbols.forEach((symbol, index) => {
          out.put(4, names.offsets[index]).put(1, symbol.info, symbol.info >= 0x10 ? 3 : 0);
          out.put(2, this.indexOf(symbol.section)).put(8, this.addressOf(symbol), symbol.size);
        });
      },
    });
    this.#addContents({ ...place, name: link, type: STRTAB, alignment: 1 }, names.bytes);
  }
}
