/**
 * Typed arrays that grow.
 *
 * @module
 */

type Numbers = Uint8Array | Uint16Array | Uint32Array | Int32Array;

/** The array itself if it has `length` elements, or else a copy with twice that many. */
export function withRoom<T extends Numbers>(array: T, length: number): T {
  if (length <= array.length) return array;
  const larger = new (array.constructor as new (length: number) => T)(2 * length);
  larger.set(array);
  return larger;
}
