/**
 * Byte arrays, and files that stand in for them.
 *
 * @module
 */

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
  for (let n = 0; n < a.length; n++) if (a[n] !== b[n]) return false;
  return true;
}
