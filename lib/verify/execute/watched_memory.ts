/**
 * A kernel's global memory, with a record of what was stored to it and of what was read from the object itself.
 *
 * @module
 */

import { type AccessSize, RegionMemory } from "../../emulate/memory.ts";
import { Program } from "../../emulate/program.ts";
import { relocationWidth } from "../../object/symbols.ts";
import type { CodeObject } from "../../object/types.ts";
import type { Cell } from "./seeded_memory.ts";

const PAGE_BYTES = 256;

/** A launch asks this memory first, so it also sees the accesses that seeded memory then serves. */
export class WatchedMemory extends RegionMemory {
  accesses = 0;
  wordsStored = 0;
  /** Is given the address in the object of each load from it. */
  onObjectLoad: ((address: number) => void) | undefined;
  onStore: ((high: number, low: number, size: AccessSize, value: number) => void) | undefined;
  /** By the high half of an address and the page in that, a flag for each word. */
  readonly #stored = new Map<number, Map<number, Uint8Array>>();

  constructor(private readonly inner: RegionMemory, private readonly program: Program) {
    super();
  }

  override map(start: number, bytes: Uint8Array, writable: boolean): void {
    this.inner.map(start, bytes, writable);
  }

  override load(high: number, low: number, size: AccessSize): number | undefined {
    this.accesses++;
    const address = high * 2 ** 32 + low - this.program.base;
    if (address >= 0 && address < this.program.object.imageEnd) this.onObjectLoad?.(address);
    return this.inner.load(high, low, size);
  }

  override store(high: number, low: number, size: AccessSize, value: number): boolean {
    this.accesses++;
    this.onStore?.(high, low, size, value);
    this.#note(high, low);
    if (low % 4 + size > 4) this.#note(high, low + 4 >>> 0);
    return this.inner.store(high, low, size, value);
  }

  *storedCells(): Generator<Cell> {
    for (const [high, pages] of this.#stored) {
      for (const [page, flags] of pages) {
        for (const [word, flag] of flags.entries()) if (flag) yield { high, low: page * PAGE_BYTES + 4 * word };
      }
    }
  }

  #note(high: number, low: number): void {
    let pages = this.#stored.get(high);
    if (pages === undefined) this.#stored.set(high, pages = new Map());
    const page = Math.floor(low / PAGE_BYTES);
    let flags = pages.get(page);
    if (flags === undefined) pages.set(page, flags = new Uint8Array(PAGE_BYTES / 4));
    const word = low % PAGE_BYTES >> 2;
    this.wordsStored += 1 - flags[word];
    flags[word] = 1;
  }
}

/** A program for one launch at a time, whose memory is watched. */
export class WatchedProgram extends Program {
  /** That of the latest launch. */
  memory!: WatchedMemory;
  /**
   * If set, launches get this program's image in place of their own, with only the relocations applied anew. Invented
   * arguments make kernels index past their variables, and what they find there must not depend on where the code lies.
   */
  imageFrom: WatchedProgram | undefined;

  constructor(object: CodeObject, base?: number) {
    super(object, { base });
  }

  override load(): RegionMemory {
    const own = this.#image();
    if (this.imageFrom === undefined) return this.memory = new WatchedMemory(own, this);
    const image = this.imageFrom.#image();
    for (const { address, type } of this.object.relocations) {
      for (let offset = 0; offset < relocationWidth(type); offset += 4) {
        const at = this.base + address + offset;
        const [high, low] = [Math.floor(at / 2 ** 32), at % 2 ** 32];
        image.store(high, low, 4, own.load(high, low, 4) ?? 0);
      }
    }
    return this.memory = new WatchedMemory(image, this);
  }

  #image(): RegionMemory {
    return super.load();
  }
}
