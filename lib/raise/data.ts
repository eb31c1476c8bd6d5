/**
 * The object's constants and variables. Code reaches them by distances that the IR cannot see, so each run of data
 * sections becomes one global with its layout intact, and each exported variable an alias into it.
 *
 * @module
 */

import { contentsOf, isLoaded, PT_LOAD, SHF_EXECINSTR, SHT_NOBITS, SHT_PROGBITS } from "../object/elf.ts";
import { R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64 } from "../object/symbols.ts";
import type { CodeObject, ObjectSymbol, Relocation, Section } from "../object/types.ts";
import { hex } from "../support/text.ts";
import { CODE_VARIABLE, codePointer, defineCodeVariable } from "./code_pointers.ts";
import { Unraisable } from "./failure.ts";
import { GLOBAL_POINTER } from "./ir/graph.ts";
import { globalName, quoteBytes } from "./names.ts";

const SHF_WRITE = 1;
const SHT_INIT_ARRAY = 14;
const SHT_FINI_ARRAY = 15;
const DATA_SECTIONS = [SHT_PROGBITS, SHT_NOBITS, SHT_INIT_ARRAY, SHT_FINI_ARRAY];
/** Zeroed sections larger than this stay apart, so that the output need not store them. */
const LARGEST_STORED_ZEROS = 1 << 16;
/** An address may lie this far outside what it is for, when a constant index has been folded into it. */
const SLACK = 2048;
const LARGEST_ALIGNMENT = 1 << 16;

/** Among the spans that are used, it stands for the variable behind addresses of code. */
export const CODE_SPAN = -2;

interface Span {
  readonly start: number;
  readonly end: number;
  readonly alignment: number;
  readonly sections: readonly Section[];
}

function spanName(span: number): string {
  return span === CODE_SPAN ? CODE_VARIABLE : `hotswap.data.${span}`;
}

function spansOf({ sections, segments }: CodeObject): Span[] {
  const segmentOf = ({ address }: Section): number =>
    segments.findIndex((each) =>
      each.type === PT_LOAD && address >= each.address && address < each.address + each.memorySize
    );
  const holdsData = (section: Section): boolean =>
    isLoaded(section) && section.size > 0 && DATA_SECTIONS.includes(section.type);
  const groups = new Map<string, Section[]>();
  for (const section of sections.filter(holdsData).sort((a, b) => a.address - b.address)) {
    const isApart = section.type === SHT_NOBITS && section.size > LARGEST_STORED_ZEROS;
    const key = isApart ? `section ${section.index}` : `segment ${segmentOf(section)}`;
    groups.get(key)?.push(section) ?? groups.set(key, [section]);
  }
  return [...groups.values()].map((group) => {
    const wanted = group.reduce((most, section) => Math.max(most, section.alignment), 16);
    const alignment = Math.min(2 ** Math.floor(Math.log2(wanted)), LARGEST_ALIGNMENT);
    const end = group.reduce((last, section) => Math.max(last, section.address + section.size), 0);
    return { start: group[0].address - group[0].address % alignment, end, alignment, sections: group };
  });
}

export class DataImage {
  readonly #spans: readonly Span[];

  constructor(readonly object: CodeObject) {
    this.#spans = spansOf(object);
  }

  /** The span that an address points into, or just beside; -1 if there is none. */
  spanAt(address: number): number {
    const distances = this.#spans.map(({ sections, end }) =>
      Math.max(sections[0].address - address, address + 1 - end, 0)
    );
    const nearest = distances.reduce((least, distance) => Math.min(least, distance), SLACK);
    return distances.indexOf(nearest);
  }

  /** A constant pointer to an address, based on a span. */
  pointer(span: number, address: number): string {
    return `getelementptr (i8, ${GLOBAL_POINTER} ${globalName(spanName(span))}, i64 ${
      address - this.#spans[span].start
    })`;
  }

  /** The variables that the host may look up by name. */
  variables(): ObjectSymbol[] {
    const { symbols, kernels, sections } = this.object;
    const descriptors = new Set(kernels.map(({ descriptor }) => descriptor.address));
    return symbols.filter(({ isGlobal, kind, section, address }) =>
      isGlobal && kind === "object" && section !== 0 && !descriptors.has(address) && isLoaded(sections[section]) &&
      this.spanAt(address) >= 0
    );
  }

  /** Defines the spans in `used`, every variable, and all that they point to. `taken` has the names in use. */
  definitions(used: Iterable<number>, taken: Set<string>): string[] {
    const variables = this.variables();
    const exported = new Set(variables.map(({ address }) => this.spanAt(address)));
    const needed = new Set([...used, ...exported]);
    const imports = new Set<string>();
    const spans = new Map<number, string>();
    const relocate = (relocation: Relocation): string => this.#relocated(relocation, needed, imports);
    for (const span of needed) {
      spans.set(
        span,
        span === CODE_SPAN ? defineCodeVariable(this.object) : this.#define(span, exported.has(span), relocate),
      );
    }
    const claim = (name: string): string => {
      if (taken.has(name)) throw new Unraisable("bad-input", `two symbols are named ${name}`);
      taken.add(name);
      return globalName(name);
    };
    for (const span of needed) claim(spanName(span));
    // Otherwise LLVM gives a span the name of its first variable, and every variable the size of the span.
    const kept = [...exported].map((span) =>
      `ptr addrspacecast (${GLOBAL_POINTER} ${globalName(spanName(span))} to ptr)`
    );
    const keep = `@llvm.compiler.used = appending addrspace(1) global [${kept.length} x ptr] [${kept.join(", ")}]`;
    return [
      ...[...spans].sort(([a], [b]) => a - b).map(([, text]) => text),
      ...variables.map(({ name, size, address }) =>
        `${claim(name)} = protected alias [${size} x i8], ${GLOBAL_POINTER} ${
          this.pointer(this.spanAt(address), address)
        }`
      ),
      ...[...imports].map((name) => `${claim(name)} = external addrspace(1) global [0 x i8]`),
      ...kept.length > 0 ? [`${keep}, section "llvm.metadata"`] : [],
    ];
  }

  #define(index: number, isExported: boolean, relocate: (relocation: Relocation) => string): string {
    const { start, end, alignment, sections } = this.#spans[index];
    const fields: [type: string, value: string][] = [];
    let next = start;
    const fillTo = (limit: number): void => {
      for (const section of sections) {
        const from = Math.max(next, section.address), to = Math.min(limit, section.address + section.size);
        if (from >= to || section.type === SHT_NOBITS) continue;
        if (from > next) fields.push([`[${from - next} x i8]`, "zeroinitializer"]);
        const bytes = contentsOf(this.object.bytes, section).subarray(from - section.address, to - section.address);
        fields.push([`[${to - from} x i8]`, `c${quoteBytes(bytes)}`]);
        next = to;
      }
      if (limit > next) fields.push([`[${limit - next} x i8]`, "zeroinitializer"]);
      next = limit;
    };
    const relocations = this.object.relocations.filter(({ address }) =>
      address >= sections[0].address && address < end
    );
    for (const relocation of relocations.sort((a, b) => a.address - b.address)) {
      const { address, type } = relocation;
      if (address < next || (type !== R_AMDGPU_ABS64 && type !== R_AMDGPU_RELATIVE64)) {
        throw new Unraisable("unsupported-data-reference", `the relocation at ${hex(address)} is no whole pointer`);
      }
      fillTo(address);
      fields.push([GLOBAL_POINTER, relocate(relocation)]);
      next += 8;
    }
    fillTo(end);
    const isWritable = sections.some(({ flags }) => flags & SHF_WRITE);
    const type = `<{ ${fields.map(([type]) => type).join(", ")} }>`;
    const contents = `<{ ${fields.map((field) => field.join(" ")).join(", ")} }>`;
    // The host may set a variable that it can name, even a constant one.
    const kind = `${isWritable || isExported ? "externally_initialized " : ""}${isWritable ? "global" : "constant"}`;
    return `${globalName(spanName(index))} = private addrspace(1) ${kind} ${type} ${contents}, align ${alignment}`;
  }

  #relocated(
    { address, target, symbol, addend }: Relocation,
    needed: Set<number>,
    imports: Set<string>,
  ): string {
    if (target === undefined && symbol !== undefined) {
      imports.add(symbol.name);
      return `getelementptr (i8, ${GLOBAL_POINTER} ${globalName(symbol.name)}, i64 ${addend})`;
    }
    const span = this.spanAt(target ?? -Infinity);
    if (span < 0) {
      throw new Unraisable("unsupported-data-reference", `the pointer at ${hex(address)} points to no data`);
    }
    if (this.#spans[span].sections.some(({ flags }) => flags & SHF_EXECINSTR) && !this.#isTable(target!)) {
      needed.add(CODE_SPAN);
      return codePointer(target!);
    }
    needed.add(span);
    return this.pointer(span, target!);
  }

  #isTable(address: number): boolean {
    return this.object.symbols.some((symbol) =>
      symbol.kind === "object" && address >= symbol.address && address <= symbol.address + symbol.size
    );
  }
}
