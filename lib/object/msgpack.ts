/**
 * MessagePack, read and edited in place.
 *
 * A library decodes to JavaScript values and encodes them anew, which turns the float 1.0 into an integer and reorders
 * numeric keys. This cursor knows where each value lies, so an edit replaces those bytes and keeps all others. It also
 * allocates nothing on the word of a length field.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { concatenate, viewOf } from "./elf.ts";
import { decodeString } from "./strings.ts";

const LONGEST_STRING = 2 ** 24;
const utf8 = new TextEncoder();

/** Each method reads one value. `name` says in an error which value had the wrong type. */
export class Cursor {
  position: number;
  readonly #bytes: Uint8Array;
  readonly #view: DataView;
  readonly #subject: string;

  constructor(bytes: Uint8Array, subject: string, position: number = 0) {
    this.#bytes = bytes;
    this.#view = viewOf(bytes);
    this.#subject = subject;
    this.position = position;
  }

  fail(reason: string): never {
    throw new InputError(`Broken ${this.#subject}: ${reason}`);
  }

  /** Returns the number of pairs that follow. */
  map(name: string): number {
    const tag = this.#tag();
    if (tag >> 4 === 0x8) return tag & 0xf;
    return tag === 0xde || tag === 0xdf ? this.#unsigned(2 << (tag - 0xde)) : this.fail(`${name} is not a map`);
  }

  /** Returns the number of items that follow. */
  array(name: string): number {
    const tag = this.#tag();
    if (tag >> 4 === 0x9) return tag & 0xf;
    return tag === 0xdc || tag === 0xdd ? this.#unsigned(2 << (tag - 0xdc)) : this.fail(`${name} is not a list`);
  }

  isString(): boolean {
    const tag = this.#bytes[this.position];
    return tag >> 5 === 0b101 || (tag >= 0xd9 && tag <= 0xdb);
  }

  string(name: string): string {
    const tag = this.#tag();
    const length = tag >> 5 === 0b101 ? tag & 0x1f : this.#lengthOfLongString(tag, name);
    const start = this.#advance(length);
    if (length > LONGEST_STRING) this.fail(`${name} is implausibly long`);
    return decodeString(this.#view, start, length);
  }

  #lengthOfLongString(tag: number, name: string): number {
    return tag >= 0xd9 && tag <= 0xdb ? this.#unsigned(1 << (tag - 0xd9)) : this.fail(`${name} is not a string`);
  }

  /** A map's key; the empty string for one of another type, which no reader here looks for. */
  key(): string {
    if (this.isString()) return this.string("a key");
    this.skip();
    return "";
  }

  /** An integer that is not negative. */
  count(name: string): number {
    const tag = this.#tag();
    if (tag < 0x80) return tag;
    const isSigned = tag >= 0xd0 && tag <= 0xd3;
    const isCount = (tag >= 0xcc && tag <= 0xcf) || (isSigned && !(this.#bytes[this.position] & 0x80));
    return isCount ? this.#unsigned(1 << (tag & 3)) : this.fail(`${name} is not a whole number`);
  }

  /** Steps over a value of any type and depth. */
  skip(): void {
    for (let pending = 1; pending > 0; pending--) {
      const tag = this.#tag();
      if (tag >> 5 === 0b101) this.#advance(tag & 0x1f);
      else if (tag < 0x80 || tag >= 0xe0 || tag === 0xc0 || tag === 0xc2 || tag === 0xc3) continue;
      else if (tag < 0x90) pending += 2 * (tag & 0xf);
      else if (tag < 0xa0) pending += tag & 0xf;
      else if (tag === 0xc1) this.fail("byte 0xc1 is not MessagePack");
      else if (tag <= 0xc6) this.#advance(this.#unsigned(1 << (tag - 0xc4))); // binary
      else if (tag <= 0xc9) this.#advance(this.#unsigned(1 << (tag - 0xc7)) + 1); // extension
      else if (tag <= 0xd3) this.#advance(1 << (tag & 3)); // number
      else if (tag <= 0xd8) this.#advance((1 << (tag - 0xd4)) + 1); // extension of fixed size
      else if (tag <= 0xdb) this.#advance(this.#unsigned(1 << (tag - 0xd9))); // string
      else if (tag <= 0xdd) pending += this.#unsigned(2 << (tag - 0xdc));
      else pending += 2 * this.#unsigned(2 << (tag - 0xde));
    }
  }

  #tag(): number {
    return this.#bytes[this.#advance(1)];
  }

  #advance(size: number): number {
    const start = this.position;
    if (start + size > this.#bytes.length) this.fail("it ends in the middle of a value");
    this.position += size;
    return start;
  }

  #unsigned(size: number): number {
    const start = this.#advance(size);
    let value = 0;
    for (let i = 0; i < size; i++) value = value * 256 + this.#bytes[start + i];
    return value;
  }
}

/** Replaces the bytes from `start` to `end`. */
export interface Splice {
  readonly start: number;
  readonly end: number;
  readonly bytes: Uint8Array;
}

/** The splices must not overlap. */
export function applySplices(bytes: Uint8Array, splices: readonly Splice[]): Uint8Array {
  const parts: Uint8Array[] = [];
  let at = 0;
  for (const splice of splices.toSorted((a, b) => a.start - b.start)) {
    parts.push(bytes.subarray(at, splice.start), splice.bytes);
    at = splice.end;
  }
  parts.push(bytes.subarray(at));
  return concatenate(parts);
}

function tagged(tag: number, size: number, value: number): Uint8Array {
  const bytes = new Uint8Array(1 + size);
  bytes[0] = tag;
  for (let at = size; at > 0; at--, value = Math.floor(value / 256)) bytes[at] = value % 256;
  return bytes;
}

export function encodeCount(value: number): Uint8Array {
  if (value < 0x80) return Uint8Array.of(value);
  const log = value < 2 ** 8 ? 0 : value < 2 ** 16 ? 1 : value < 2 ** 32 ? 2 : 3;
  return tagged(0xcc + log, 1 << log, value);
}

export function encodeString(text: string): Uint8Array {
  const bytes = utf8.encode(text);
  const log = bytes.length < 2 ** 8 ? 0 : bytes.length < 2 ** 16 ? 1 : 2;
  const head = bytes.length < 32 ? Uint8Array.of(0xa0 | bytes.length) : tagged(0xd9 + log, 1 << log, bytes.length);
  return concatenate([head, bytes]);
}

export function encodeMapHeader(pairs: number): Uint8Array {
  if (pairs < 16) return Uint8Array.of(0x80 | pairs);
  return pairs < 2 ** 16 ? tagged(0xde, 2, pairs) : tagged(0xdf, 4, pairs);
}

export function encodeArrayHeader(items: number): Uint8Array {
  if (items < 16) return Uint8Array.of(0x90 | items);
  return items < 2 ** 16 ? tagged(0xdc, 2, items) : tagged(0xdd, 4, items);
}
