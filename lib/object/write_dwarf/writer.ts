/**
 * Writes the numbers that DWARF is made of, into a buffer that grows.
 *
 * @module
 */

import { set64, viewOf } from "../elf.ts";

export class Writer {
  position = 0;
  #bytes = new Uint8Array(256);
  #view = viewOf(this.#bytes);

  toBytes(): Uint8Array {
    return this.#bytes.subarray(0, this.position);
  }

  /** Writes zeros, and returns where they start. */
  reserve(size: number): number {
    const start = this.position;
    this.position += size;
    if (this.position > this.#bytes.length) {
      const larger = new Uint8Array(2 * this.position);
      larger.set(this.#bytes);
      this.#bytes = larger;
      this.#view = viewOf(larger);
    }
    return start;
  }

  /** Writes a length, and then what `write` writes, with zeros up to a multiple of `alignment`. */
  record(write: () => void, alignment: number = 1): void {
    const start = this.reserve(4);
    write();
    this.reserve(start - this.position & alignment - 1);
    this.setU32(start, this.position - start - 4);
  }

  setU32(at: number, value: number): void {
    this.#view.setUint32(at, value, true);
  }

  bytes(bytes: ArrayLike<number>): this {
    const at = this.reserve(bytes.length);
    this.#bytes.set(bytes, at);
    return this;
  }

  u8(value: number): this {
    const at = this.reserve(1);
    this.#bytes[at] = value;
    return this;
  }

  u16(value: number): this {
    return this.u8(value & 0xff).u8(value >> 8);
  }

  /** Signed or not. */
  u32(value: number): this {
    this.setU32(this.reserve(4), value);
    return this;
  }

  /** Signed or not. */
  u64(value: number): this {
    const at = this.reserve(8);
    set64(this.#view, at, value);
    return this;
  }

  uleb(value: number): this {
    for (; value > 0x7f; value = Math.floor(value / 128)) this.u8(value & 0x7f | 0x80);
    return this.u8(value);
  }

  sleb(value: number): this {
    for (; value > 0x3f || value < -0x40; value = Math.floor(value / 128)) this.u8(value & 0x7f | 0x80);
    return this.u8(value & 0x7f);
  }
}
