/**
 * Byte arrays, and files that stand in for them.
 *
 * @module
 */

import { lastAtOrBelow } from "./search.ts";

const PIECE_SIZE = 2 ** 20;
/** From this length on, arrays are compared four bytes at a time. */
const WORTH_WORDS = 128;

/** An array, or a file that may be too large to hold in memory. Offsets are never negative. */
export interface ByteSource {
  readonly length: number;
  /** Cut short only at the end. Do not write to the result. */
  subarray(start: number, end: number): Uint8Array;
}

/** Reads nothing. */
export function partOf(source: ByteSource, start: number, end: number = source.length): ByteSource {
  if (source instanceof Uint8Array) return source.subarray(start, end);
  const length = Math.max(Math.min(end, source.length) - start, 0);
  return { length, subarray: (from, to) => source.subarray(start + from, start + Math.min(to, length)) };
}

/** An array gives itself. */
export function wholeOf(source: ByteSource): Uint8Array {
  return source instanceof Uint8Array ? source : source.subarray(0, source.length);
}

export function isSameBytes(a: Uint8Array, b: Uint8Array): boolean {
  if (a.length !== b.length) return false;
  let n = 0;
  if (a.length >= WORTH_WORDS) {
    const left = new DataView(a.buffer, a.byteOffset, a.length), right = new DataView(b.buffer, b.byteOffset, b.length);
    for (const last = a.length - 4; n <= last; n += 4) {
      if (left.getInt32(n, true) !== right.getInt32(n, true)) return false;
    }
  }
  for (; n < a.length; n++) if (a[n] !== b[n]) return false;
  return true;
}

/** The same for files, of which it holds a piece at a time. */
export function isSameContents(a: ByteSource, b: ByteSource): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let at = 0; at < a.length; at += PIECE_SIZE) {
    if (!isSameBytes(a.subarray(at, at + PIECE_SIZE), b.subarray(at, at + PIECE_SIZE))) return false;
  }
  return true;
}

export function* piecesOf(source: ByteSource, size: number = PIECE_SIZE): Generator<Uint8Array> {
  for (let at = 0; at < source.length; at += size) yield source.subarray(at, at + size);
}

/** The parts, one after another. Reads nothing. */
export function joined(parts: readonly ByteSource[]): ByteSource {
  let length = 0;
  const ends = parts.map((part) => length += part.length);
  const subarray = (start: number, end: number): Uint8Array => {
    const bytes = new Uint8Array(Math.max(Math.min(end, length) - start, 0));
    for (let n = lastAtOrBelow(ends.length, (n) => ends[n], start) + 1, done = 0; done < bytes.length; n++) {
      const from = start + done - (ends[n] - parts[n].length);
      const piece = parts[n].subarray(from, from + bytes.length - done);
      bytes.set(piece, done);
      done += piece.length;
    }
    return bytes;
  };
  return { length, subarray };
}
