/**
 * The short strings in an object: names of sections and symbols, and keys of metadata.
 *
 * The same few make up most of them, and decoding each again would take most of the time. So recent ones are kept, with
 * their bytes, which are compared four at a time.
 *
 * @module
 */

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

const LONGEST_KEPT = 32;
const SLOT_BITS = 11;
const SLOTS = 1 << SLOT_BITS;

const strings: string[] = new Array(SLOTS).fill("");
const lengths = new Uint8Array(SLOTS);
/** The last four bytes of each string, or all of a shorter one. */
const tails = new Int32Array(SLOTS);
/** The words before those. The last may overlap them. */
const heads = new Int32Array(SLOTS * LONGEST_KEPT / 4);

export function decodeString(view: DataView, start: number, length: number): string {
  if (length > LONGEST_KEPT) return decodeAnew(view, start, length);
  const tailStart = start + length - 4;
  let tail = 0;
  if (length >= 4) tail = view.getInt32(tailStart, true);
  else for (let n = 0; n < length; n++) tail = tail << 8 | view.getUint8(start + n);
  const head = length > 4 ? view.getInt32(start, true) : 0;
  const slot = Math.imul(tail ^ Math.imul(head ^ length, 0x2c1b3c6d), 0x297a2d39) >>> 32 - SLOT_BITS;
  const row = slot * (LONGEST_KEPT / 4);
  let isKept = lengths[slot] === length && tails[slot] === tail;
  for (let at = start, n = row; isKept && at < tailStart; at += 4) isKept = heads[n++] === view.getInt32(at, true);
  if (isKept) return strings[slot];
  lengths[slot] = length;
  tails[slot] = tail;
  for (let at = start, n = row; at < tailStart; at += 4) heads[n++] = view.getInt32(at, true);
  return strings[slot] = decodeAnew(view, start, length);
}

function decodeAnew(view: DataView, start: number, length: number): string {
  return utf8.decode(new Uint8Array(view.buffer, view.byteOffset + start, length));
}
