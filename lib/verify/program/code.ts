/**
 * All of an object's code as one array of words. A *position* is an index into it, and 0 is no position. Two words are
 * neighbours in the array exactly if they are neighbours in memory.
 *
 * @module
 */

import { sectionWords } from "../../object/read.ts";
import type { CodeObject, ObjectSymbol, Section } from "../../object/types.ts";
import { itemAtOrBelow, lastAtOrBelow } from "../../support/search.ts";
import { descriptorWords } from "./kernels.ts";

/** Code sections with no gap between them. */
export interface Extent {
  readonly address: number;
  readonly start: number;
  end: number;
}

export class Code {
  #descriptorWords: Set<number> | undefined;
  readonly object: CodeObject;
  readonly words: Uint32Array;
  readonly extents: Extent[] = [];
  #functions: ObjectSymbol[] | undefined;
  #variables: ObjectSymbol[] | undefined;

  constructor(object: CodeObject) {
    this.object = object;
    const { bytes, codeSections } = object;
    const inPlace = bytes.byteOffset % 4 === 0 && codeSections.every(liesAsInMemory);
    this.words = inPlace
      ? new Uint32Array(bytes.buffer, bytes.byteOffset, Math.floor(bytes.length / 4))
      : new Uint32Array(codeSections.reduce((sum, section) => sum + Math.floor(section.size / 4) + 1, 1));
    for (const section of codeSections) {
      const last = this.extents.at(-1);
      const continues = last !== undefined && last.address + 4 * (last.end - last.start) === section.address;
      const start = inPlace ? section.offset / 4 : (last?.end ?? 0) + (continues ? 0 : 1);
      const end = start + Math.floor(section.size / 4);
      if (!inPlace) this.words.set(sectionWords(object, section), start);
      if (continues) last.end = end;
      else if (end > start) this.extents.push({ address: section.address, start, end });
    }
  }

  /** Whether any byte of code is at `address`. */
  holds(address: number): boolean {
    return this.position(address - address % 4) !== 0;
  }

  /** 0 unless a word of code starts at `address`. */
  position(address: number): number {
    const extent = itemAtOrBelow(this.extents, address);
    if (extent === undefined || address % 4 !== 0) return 0;
    const at = extent.start + (address - extent.address) / 4;
    return at < extent.end ? at : 0;
  }

  /** The first of `count` words from `at` that `other` does not have from `otherAt`, descriptors' fields aside. */
  firstDifference(at: number, other: Code, otherAt: number, count: number): number {
    const { words } = this;
    for (let same = 0;; same++) {
      while (same < count && words[at + same] === other.words[otherAt + same]) same++;
      if (same === count) return same;
      if (!(this.#descriptorWords ??= descriptorWords(this.object)).has(this.address(at + same))) return same;
    }
  }

  /** The same, for the words that `other` has at the same addresses. One that it lacks differs. */
  firstChange(at: number, other: Code, count: number): number {
    const otherAt = other.position(this.address(at));
    if (otherAt === 0) return 0;
    return this.firstDifference(at, other, otherAt, Math.min(count, other.extentOf(otherAt).end - otherAt));
  }

  address(at: number): number {
    const extent = this.extentOf(at);
    return extent.address + 4 * (at - extent.start);
  }

  extentOf(at: number): Extent {
    const { extents } = this;
    return extents[extents.length === 1 ? 0 : Math.max(lastAtOrBelow(extents.length, (n) => extents[n].start, at), 0)];
  }

  /** Function symbols and kernels, by address. */
  get functions(): readonly ObjectSymbol[] {
    if (this.#functions !== undefined) return this.#functions;
    const named = this.object.symbols.filter((symbol) => symbol.kind === "function" && symbol.section !== 0);
    const addresses = new Set(named.map((symbol) => symbol.address));
    for (const { name, entry } of this.object.kernels) {
      if (addresses.has(entry)) continue;
      named.push({ name, address: entry, size: 0, kind: "function", isGlobal: true, section: 0 });
    }
    return this.#functions = named.sort((a, b) => a.address - b.address);
  }

  functionAt(address: number): ObjectSymbol | undefined {
    return this.holds(address) ? itemAtOrBelow(this.functions, address) : undefined;
  }

  functionAfter(address: number): ObjectSymbol | undefined {
    const { functions } = this;
    return functions[lastAtOrBelow(functions.length, (n) => functions[n].address, address) + 1];
  }

  /** Data symbols that lie among the code, by address. */
  get variables(): readonly ObjectSymbol[] {
    return this.#variables ??= this.object.symbols
      .filter((symbol) => symbol.kind === "object" && symbol.section !== 0 && this.holds(symbol.address))
      .sort((a, b) => a.address - b.address);
  }

  /** The position of the instruction that a pointer to `address` names; 0 if it points at data. */
  entryAt(address: number): number {
    const variable = itemAtOrBelow(this.variables, address);
    return variable && address < variable.address + Math.max(variable.size, 1) ? 0 : this.position(address);
  }
}

/** Whether the file's own words can serve as positions, which saves a copy. */
function liesAsInMemory(section: Section, index: number, sections: readonly Section[]): boolean {
  if (section.offset % 4 !== 0 || section.offset === 0) return false;
  if (index === 0) return true;
  const previous = sections[index - 1];
  const fileGap = section.offset - previous.offset - previous.size;
  return fileGap >= 0 && (fileGap === 0) === (section.address === previous.address + previous.size);
}
