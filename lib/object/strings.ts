/**
 * The short strings in an object: names of sections and symbols, and keys of metadata.
 *
 * @module
 */

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** The same few make up most of them, and decoding each again would take most of the time. */
const recentStrings: string[] = new Array(512).fill("");

export function decodeString(bytes: Uint8Array, start: number, length: number): string {
  if (length > 32) return utf8.decode(bytes.subarray(start, start + length));
  let hash = 0;
  for (let i = 0; i < length; i++) hash = (hash * 31 + bytes[start + i]) | 0;
  const slot = hash & (recentStrings.length - 1);
  const recent = recentStrings[slot];
  let same = 0;
  if (recent.length === length) {
    while (same < length && bytes[start + same] < 0x80 && recent.charCodeAt(same) === bytes[start + same]) same++;
    if (same === length) return recent;
  }
  return recentStrings[slot] = utf8.decode(bytes.subarray(start, start + length));
}
