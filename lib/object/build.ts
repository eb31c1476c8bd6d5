/**
 * Builds a linked code object, laid out as lld would, from code words. It needs no LLVM and shares nothing with
 * `lib/`, so it can judge the reader.
 *
 * ```ts
 * const bytes = buildObject({ code: [0xbfb00000], kernels: [{ name: "k", sgprCount: 8 }] });
 * ```
 *
 * Code that refers to addresses learns them first from `layoutObject()`, giving sizes in place of contents.
 *
 * @module
 */

import { encode } from "@msgpack/msgpack";

/** Bytes, 32-bit words, or a number of zero bytes. */
export type Contents = Uint8Array | Uint32Array | readonly number[] | number;

export interface SymbolSpec {
  readonly name: string;
  /** Default: `.text`. */
  readonly section?: string;
  /** In bytes from the start of the section. Default: 0. */
  readonly offset?: number;
  /** Default: 0, as in hand-written code. */
  readonly size?: number;
  /** Default: local. Kernels are always global. */
  readonly isGlobal?: boolean;
}

export interface ArgumentSpec {
  readonly name?: string;
  /** Default: after the one before, aligned to its size or to 8. */
  readonly offset?: number;
  /** Default: 8. */
  readonly size?: number;
  /** Default: `global_buffer`. */
  readonly kind?: string;
}

export interface KernelSpec extends Omit<SymbolSpec, "isGlobal"> {
  /** Default: 32. Here and in the next two, `null` leaves the key out of the metadata. */
  readonly sgprCount?: number | null;
  /** Default: 32. The descriptor allocates enough for it. */
  readonly vgprCount?: number | null;
  /** Default: 256. */
  readonly maxWorkgroupSize?: number | null;
  readonly ldsBytes?: number;
  readonly scratchBytes?: number;
  /** Default: the end of the last argument. */
  readonly kernargBytes?: number;
  readonly arguments?: readonly ArgumentSpec[];
  readonly revision?: string;
  readonly clusterDims?: readonly number[];
  readonly usesDynamicStack?: boolean;
  /**
   * Whole descriptor fields. By default: wave32, denormals kept, the kernarg pointer in s[0:1], workgroup ID X, and
   * no entry prefetch.
   */
  readonly descriptor?: {
    readonly rsrc1?: number;
    readonly rsrc2?: number;
    readonly rsrc3?: number;
    readonly properties?: number;
    readonly kernargPreload?: number;
  };
  /** More keys for its metadata, which win over the others. */
  readonly metadata?: Readonly<Record<string, unknown>>;
}

/** A place in a section: `.text`, another code section, `.rodata` (the caller's part), `.data` or `.bss`. */
export interface Place {
  readonly section: string;
  readonly offset: number;
}

export interface ObjectSpec {
  /** Default: `gfx1250`. */
  readonly processor?: keyof typeof PROCESSORS;
  /** Default: the processor's. */
  readonly waveSize?: 32 | 64;
  /** Default: 6. */
  readonly version?: 4 | 5 | 6;
  /** The contents of `.text`. Nothing is added, not even end padding. */
  readonly code?: Contents;
  /** More code sections by name, after `.text`, each aligned to 256. */
  readonly codeSections?: Readonly<Record<string, Contents>>;
  readonly kernels?: readonly KernelSpec[];
  readonly functions?: readonly SymbolSpec[];
  /** Data symbols; their section is `.data` by default. */
  readonly variables?: readonly SymbolSpec[];
  /** Follows the descriptors in `.rodata`. */
  readonly rodata?: Contents;
  readonly data?: Contents;
  readonly bss?: number;
  /** `R_AMDGPU_RELATIVE64`: the loader writes the address of `target` at `at`. */
  readonly relocations?: readonly { readonly at: Place; readonly target: Place }[];
  /** Also stores each addend in place, as `ld.lld --apply-dynamic-relocs` does. */
  readonly applyRelocations?: boolean;
  /** Sections that are not loaded, such as `.debug_info`. */
  readonly unloaded?: Readonly<Record<string, Contents>>;
  /** Leaves out `.symtab`, and with it every local symbol. */
  readonly stripped?: boolean;
}

export interface ObjectLayout {
  /** The address of `.text`. */
  readonly text: number;
  /** The address of the caller's part of `.rodata`. Like the next two, meaningful only if the spec has that part. */
  readonly rodata: number;
  readonly data: number;
  readonly bss: number;
  /** The address of each kernel's descriptor. */
  readonly descriptors: readonly number[];
  readonly imageEnd: number;
  addressOf(place: Place): number;
}

const PROCESSORS = {
  "gfx1250": { flags: 0x549, vgprGranule: 16, waveSize: 32 },
  "gfx1250-strict": { flags: 0x5eb, vgprGranule: 16, waveSize: 32 },
  "gfx1251": { flags: 0x55a, vgprGranule: 16, waveSize: 32 },
  "gfx1201": { flags: 0x4e, vgprGranule: 8, waveSize: 32 },
  "gfx1100": { flags: 0x41, vgprGranule: 8, waveSize: 32 },
  "gfx942": { flags: 0x54c, vgprGranule: 8, waveSize: 64 },
  "gfx950": { flags: 0x54f, vgprGranule: 8, waveSize: 64 },
} as const;

const PAGE = 0x1000;
const [PROGBITS, SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOTE, NOBITS, DYNSYM] = [1, 2, 3, 4, 5, 6, 7, 8, 11];
const [READ_ONLY, WRITABLE, EXECUTABLE] = [2, 3, 6];

interface Part {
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

class Output {
  readonly view: DataView;
  at = 0;

  constructor(readonly bytes: Uint8Array) {
    this.view = new DataView(bytes.buffer);
  }

  seek(at: number): this {
    this.at = at;
    return this;
  }

  put(size: 1 | 2 | 4 | 8, ...values: number[]): this {
    for (const value of values) {
      if (size === 8) this.view.setBigInt64(this.at, BigInt(value), true);
      else if (size === 4) this.view.setUint32(this.at, value, true);
      else if (size === 2) this.view.setUint16(this.at, value, true);
      else this.view.setUint8(this.at, value);
      this.at += size;
    }
    return this;
  }

  copy(contents: Contents): this {
    if (typeof contents !== "number") {
      const array = ArrayBuffer.isView(contents) ? contents : Uint32Array.from(contents);
      this.bytes.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), this.at);
    }
    return this.seek(this.at + sizeOf(contents));
  }
}

const utf8 = new TextEncoder();

function sizeOf(contents: Contents = 0): number {
  return typeof contents === "number"
    ? contents
    : ArrayBuffer.isView(contents)
    ? contents.byteLength
    : contents.length * 4;
}

function roundUp(value: number, unit: number): number {
  return Math.ceil(value / unit) * unit;
}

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

function argumentsOf(kernel: KernelSpec): { list: Record<string, unknown>[]; size: number } {
  let end = 0;
  const list = (kernel.arguments ?? []).map(({ name, size = 8, kind = "global_buffer", offset }) => {
    offset ??= roundUp(end, Math.min(size, 8) || 1);
    end = offset + size;
    const space = kind === "global_buffer" ? "global" : undefined;
    return { ".address_space": space, ".name": name, ".offset": offset, ".size": size, ".value_kind": kind };
  });
  return { list, size: kernel.kernargBytes ?? end };
}

function metadataOf(spec: ObjectSpec): Uint8Array {
  const processor = spec.processor ?? "gfx1250";
  const orDefault = (value: number | null | undefined, fallback: number): number | undefined =>
    value === null ? undefined : value ?? fallback;
  const kernels = (spec.kernels ?? []).map((kernel) => {
    const { list, size } = argumentsOf(kernel);
    return {
      ".args": list,
      ".cluster_dims": kernel.clusterDims,
      ".gfx1250_revision": kernel.revision,
      ".group_segment_fixed_size": kernel.ldsBytes ?? 0,
      ".kernarg_segment_align": 8,
      ".kernarg_segment_size": size,
      ".max_flat_workgroup_size": orDefault(kernel.maxWorkgroupSize, 256),
      ".name": kernel.name,
      ".private_segment_fixed_size": kernel.scratchBytes ?? 0,
      ".sgpr_count": orDefault(kernel.sgprCount, 32),
      ".symbol": `${kernel.name}.kd`,
      ".uses_dynamic_stack": kernel.usesDynamicStack ?? false,
      ".vgpr_count": orDefault(kernel.vgprCount, 32),
      ".wavefront_size": spec.waveSize ?? PROCESSORS[processor].waveSize,
      ...kernel.metadata,
    };
  });
  return encode({
    "amdhsa.kernels": kernels,
    "amdhsa.target": `amdgcn-amd-amdhsa--${processor}`,
    "amdhsa.version": [1, spec.version === 4 ? 1 : 2],
  }, { ignoreUndefined: true });
}

function writeDescriptor(out: Output, spec: ObjectSpec, kernel: KernelSpec, entryOffset: number): void {
  const usual = PROCESSORS[spec.processor ?? "gfx1250"];
  const { waveSize = usual.waveSize } = spec;
  const vgprGranule = usual.vgprGranule * usual.waveSize / waveSize;
  const { scratchBytes = 0, usesDynamicStack = false } = kernel;
  const granules = Math.max(1, Math.ceil((kernel.vgprCount ?? 32) / vgprGranule));
  const {
    rsrc1 = (usual.waveSize === 32 ? 0xc00f0000 : 0x00af0000) + granules - 1,
    rsrc2 = 0x84 | Number(scratchBytes > 0 || usesDynamicStack),
    rsrc3 = 0,
    properties = 1 << 3 | Number(waveSize === 32) << 10 | Number(usesDynamicStack) << 11,
    kernargPreload = 0,
  } = kernel.descriptor ?? {};
  out.put(4, kernel.ldsBytes ?? 0, scratchBytes, argumentsOf(kernel).size, 0).put(8, entryOffset).copy(20);
  out.put(4, rsrc3, rsrc1, rsrc2).put(2, properties, kernargPreload).copy(4);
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

class Plan {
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
      part.offset = roundUp(offset, part.alignment);
      if (part.load !== undefined) {
        part.address = part.load === load
          ? roundUp(address, part.alignment)
          : roundUp(address, PAGE) + part.offset % PAGE;
        address = part.address + part.size;
      }
      load = part.load;
      offset = part.offset + (part.type === NOBITS ? 0 : part.size);
    }
    this.sectionTable = roundUp(offset, 8);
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
      ...{ ...common, name: ".note", type: NOTE, alignment: 4, size: 20 + roundUp(metadata.length, 4) },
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

/** The addresses that `buildObject()` will use. They depend on all of the spec except what the contents hold. */
export function layoutObject(spec: ObjectSpec): ObjectLayout {
  const plan = new Plan(spec);
  const start = (section: string): number => plan.addressOf({ section, offset: 0 });
  const last = plan.loads.at(-1)!.at(-1)!;
  return {
    text: start(".text"),
    rodata: start(".rodata"),
    data: spec.data === undefined ? 0 : start(".data"),
    bss: spec.bss === undefined ? 0 : start(".bss"),
    descriptors: (spec.kernels ?? []).map((_, index) => plan.part(".rodata").address + 64 * index),
    imageEnd: last.address + last.size,
    addressOf: (place) => plan.addressOf(place),
  };
}

export function buildObject(spec: ObjectSpec): Uint8Array {
  const plan = new Plan(spec);
  const { parts, loads, sectionTable } = plan;
  const out = new Output(new Uint8Array(sectionTable + 64 * (parts.length + 1)));
  const segmentCount = loads.length + 4;
  out.put(1, 0x7f, 0x45, 0x4c, 0x46, 2, 1, 1, 64, (spec.version ?? 6) - 2).seek(16).put(2, 3, 224).put(4, 1);
  out.put(8, 0, 64, sectionTable).put(4, PROCESSORS[spec.processor ?? "gfx1250"].flags);
  out.put(2, 64, 56, segmentCount, 64, parts.length + 1, parts.length);

  const segment = (type: number, flags: number, alignment: number, members: readonly Part[]): void => {
    const { offset, address } = type === 1 && members[0].load === 0 ? { offset: 0, address: 0 } : members[0];
    const [stored, last] = [members.findLast((part) => part.type !== NOBITS), members.at(-1)!];
    const fileSize = stored ? stored.offset + stored.size - offset : 0;
    out.put(4, type, flags).put(8, offset, address, address, fileSize, last.address + last.size - address, alignment);
  };
  out.put(4, 6, 4).put(8, 64, 64, 64, 56 * segmentCount, 56 * segmentCount, 8);
  for (const members of loads) segment(1, [4, 5, 6, 6][members[0].load!], PAGE, members);
  segment(2, 6, 8, [plan.part(".dynamic")]);
  out.put(4, 0x6474e551, 6).copy(48);
  segment(4, 4, 4, [plan.part(".note")]);

  parts.forEach((part, index) => {
    part.write?.(out.seek(part.offset));
    out.seek(sectionTable + 64 * (index + 1)).put(4, plan.sectionNames[index], part.type);
    out.put(8, part.flags, part.address, part.offset, part.size);
    out.put(4, part.link ? plan.indexOf(part.link) : 0, part.info ?? 0).put(8, part.alignment, part.entrySize ?? 0);
  });
  for (const { at, target } of spec.applyRelocations ? spec.relocations ?? [] : []) {
    const home = plan.part(at.section);
    out.seek(home.offset + plan.addressOf(at) - home.address).put(8, plan.addressOf(target));
  }
  return out.bytes;
}
