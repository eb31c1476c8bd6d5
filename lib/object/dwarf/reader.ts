/**
 * Reads the numbers that DWARF is made of, and its address ranges.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { getU64, viewOf } from "../elf.ts";
import { sectionAt } from "../read.ts";
import type { CodeObject } from "../types.ts";
import { isCode } from "../validate.ts";

export const ADDRESS_SIZE = 8;
export const OFFSET_SIZE = 4;
const LONGEST_LEB128 = 10;
/** A length from this on announces 64-bit DWARF. */
const RESERVED_LENGTHS = 0xfffffff0;

/** Debug data that is damaged, or that uses something which cannot be remapped. The message is a clause. */
export class UnreadableDebugData extends Error {}

export class Reader {
  readonly #view: DataView;

  /** Positions count from the start of `bytes`, which is the whole section. */
  constructor(
    readonly section: string,
    readonly bytes: Uint8Array,
    public position: number = 0,
    readonly end: number = bytes.length,
  ) {
    this.#view = viewOf(bytes);
  }

  get isDone(): boolean {
    return this.position >= this.end;
  }

  unreadable(what: string): UnreadableDebugData {
    return new UnreadableDebugData(`${this.section} has ${what}, near ${hex(Math.min(this.position, this.end))}`);
  }

  /** A reader of the rest of the section from `position`. */
  at(position: number): Reader {
    return new Reader(this.section, this.bytes, position);
  }

  /** Returns where the skipped bytes start. */
  skip(size: number): number {
    if (this.position + size > this.end) throw this.unreadable("an entry that is cut short");
    this.position += size;
    return this.position - size;
  }

  take(size: number): Uint8Array {
    return this.since(this.skip(size));
  }

  since(start: number): Uint8Array {
    return this.bytes.subarray(start, this.position);
  }

  /** Reads a length, and returns a reader of that many bytes, which this one skips. */
  record(): Reader {
    const length = this.u32();
    if (length >= RESERVED_LENGTHS) throw this.unreadable("64-bit DWARF");
    return new Reader(this.section, this.bytes, this.skip(length), this.position);
  }

  u8(): number {
    return this.bytes[this.skip(1)];
  }

  u16(): number {
    return this.#view.getUint16(this.skip(2), true);
  }

  u32(): number {
    return this.#view.getUint32(this.skip(4), true);
  }

  u64(): number {
    return getU64(this.#view, this.skip(8));
  }

  uleb(): number {
    let value = 0;
    for (let count = 0, weight = 1; count < LONGEST_LEB128; count++, weight *= 128) {
      const byte = this.u8();
      value += (byte & 0x7f) * weight;
      if (byte < 0x80) return value;
    }
    throw this.unreadable("a number that is too long");
  }

  sleb(): number {
    const start = this.position;
    const value = this.uleb();
    return this.bytes[this.position - 1] & 0x40 ? value - 128 ** (this.position - start) : value;
  }

  /** The bytes before the next zero. */
  string(): Uint8Array {
    const start = this.position;
    while (this.u8() !== 0);
    return this.bytes.subarray(start, this.position - 1);
  }

  version(lowest: number, highest: number): number {
    const version = this.u16();
    if (version < lowest || version > highest) throw this.unreadable(`a table of version ${version}`);
    return version;
  }

  addressSize(): void {
    const size = this.u8();
    if (size !== ADDRESS_SIZE) throw this.unreadable(`addresses of ${size} bytes`);
  }

  /** The sizes of an address and of a segment selector. */
  addressFormat(): void {
    this.addressSize();
    if (this.u8() !== 0) throw this.unreadable("segmented addresses");
  }
}

export interface Range {
  readonly start: number;
  readonly end: number;
}

export interface DescribedRange extends Range {
  /** False for code that the linker discarded, whose address it sets to 0, 1 or -1. */
  readonly isCode: boolean;
}

/** Addresses from here on are negative numbers, which are not read exactly. */
export const NEGATIVE_ADDRESSES = 2 ** 63;

export function isCodeAddress(object: CodeObject, address: number): boolean {
  const section = sectionAt(object, address);
  return section !== undefined && isCode(section);
}

export function rangeIn(object: CodeObject, reader: Reader, start: number, end: number): DescribedRange {
  if (end < start) throw reader.unreadable("a range that ends before it starts");
  // New code would come to lie in it.
  if (start > object.imageEnd && start < NEGATIVE_ADDRESSES) throw reader.unreadable("a range outside the object");
  return { start, end, isCode: isCodeAddress(object, start) };
}
