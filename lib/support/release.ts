/**
 * Frees large arrays at once. The garbage collector leaves several generations of them standing, which for an object of
 * hundreds of megabytes is the difference between fitting in memory and not.
 *
 * @module
 */

/** Detaching any buffer makes the runtime discard its optimised code, and check all others from then on. */
const WORTH_RELEASING = 2 << 20;

/** Those of the arrays' buffers that are better moved to another thread than copied. Moving one detaches it. */
export function worthMoving(arrays: readonly ArrayBufferView[]): ArrayBuffer[] {
  return arrays.map(({ buffer }) => buffer as ArrayBuffer).filter(({ byteLength }) => byteLength >= WORTH_RELEASING);
}

export function isWorthReleasing({ buffer }: ArrayBufferView): boolean {
  return buffer.byteLength >= WORTH_RELEASING;
}

/** The arrays must own their buffers, and nothing may use them afterwards. */
export function release(...arrays: readonly ArrayBufferView[]): void {
  for (const array of arrays) if (isWorthReleasing(array)) (array.buffer as ArrayBuffer).transfer(0);
}

/**
 * A longer array that starts with the same values, and may have any after them. With `releases`, the old one is released,
 * and a large one hands on its memory if that has room.
 */
export function widened<T extends Uint16Array | Uint32Array>(array: T, length: number, releases: boolean): T {
  const Type = array.constructor as new (buffer: ArrayBuffer, offset: number, length: number) => T;
  const buffer = array.buffer as ArrayBuffer;
  const bytes = length * array.BYTES_PER_ELEMENT;
  if (releases && buffer.byteLength >= Math.max(bytes, WORTH_RELEASING)) return new Type(buffer.transfer(), 0, length);
  // Room that is never written takes no memory.
  const wider = new Type(new ArrayBuffer(bytes >= WORTH_RELEASING ? bytes + (bytes >>> 2) : bytes), 0, length);
  wider.set(array);
  if (releases) release(array);
  return wider;
}
