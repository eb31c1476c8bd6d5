/**
 * What an object's memory holds before it runs, in a form that does not depend on where anything lies.
 *
 * @module
 */

import { contentsOf, SHF_ALLOC, SHT_PROGBITS } from "../object/elf.ts";
import { sectionAt } from "../object/read.ts";
import { R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64 } from "../object/symbols.ts";
import type { CodeObject, Relocation, Section } from "../object/types.ts";
import { cached } from "../support/cached.ts";
import { lastAtOrBelow } from "../support/search.ts";

/** Some memory. Its `bytes` are zero where the loader writes the `pointers`. */
export interface Stretch {
  readonly address: number;
  readonly bytes: Uint8Array;
  readonly pointers: readonly Relocation[];
}

export function isInitialised({ type, flags }: Section): boolean {
  return type === SHT_PROGBITS && (flags & SHF_ALLOC) !== 0;
}

export class InitialData {
  readonly #relocations: readonly Relocation[];
  /** Where something is known to start, in ascending order. */
  readonly #starts: readonly number[];

  /** `used` are the addresses that the code makes. */
  constructor(private readonly object: CodeObject, used: readonly number[]) {
    this.#relocations = object.relocations.toSorted((a, b) => a.address - b.address);
    const named = object.symbols.filter(({ kind }) => kind === "object").map(({ address }) => address);
    this.#starts = [...used, ...named, ...object.relocations.flatMap(({ target }) => target ?? [])]
      .sort((a, b) => a - b);
  }

  /** The part of a section from `start` up to `end`. */
  stretchOf(section: Section, start: number, end: number): Stretch {
    const [address, limit] = [Math.max(start, section.address), Math.min(end, section.address + section.size)];
    const bytes = this.#bytesOf(section).subarray(address - section.address, Math.max(0, limit - section.address));
    return { address, bytes, pointers: this.#relocationsIn(address, limit) };
  }

  /** A constant without a symbol has no size, so it reaches to whatever starts next. Padding at its end is left out. */
  constantAt(address: number): Stretch | undefined {
    const section = sectionAt(this.object, address);
    if (section === undefined || !isInitialised(section)) return undefined;
    const starts = this.#starts;
    const end = starts[lastAtOrBelow(starts.length, (n) => starts[n], address) + 1] ?? Infinity;
    const { bytes, pointers } = this.stretchOf(section, address, end);
    return { address, bytes: bytes.subarray(0, bytes.findLastIndex(Boolean) + 1), pointers };
  }

  #relocationsIn(start: number, end: number): Relocation[] {
    const all = this.#relocations;
    const [first, limit] = [start, end].map((at) => lastAtOrBelow(all.length, (n) => all[n].address, at - 1) + 1);
    return all.slice(first, limit);
  }

  readonly #bytesOf = cached((section: Section): Uint8Array => {
    const bytes = new Uint8Array(contentsOf(this.object.bytes, section));
    for (const { address, type } of this.#relocationsIn(section.address, section.address + section.size)) {
      const at = address - section.address;
      bytes.fill(0, at, at + (type === R_AMDGPU_ABS64 || type === R_AMDGPU_RELATIVE64 ? 8 : 4));
    }
    return bytes;
  });
}
