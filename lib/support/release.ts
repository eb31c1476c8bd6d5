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

/**
 * glibc maps a block of this size on its own, and so gives it back to the system. Once it has seen a smaller one freed,
 * it takes such blocks from its heap, which hardly ever shrinks.
 */
const ALWAYS_MAPPED = 32 << 20;

type Numbers = Uint8Array | Uint16Array | Uint32Array | Int32Array;
interface NumbersType<T> {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBuffer, offset: number, length: number): T;
}

/** Zeros, whose memory `release` really returns. A large one has spare room in its buffer, which costs none unless used. */
export function releasable<T extends Numbers>(Type: NumbersType<T>, length: number): T {
  const bytes = length * Type.BYTES_PER_ELEMENT;
  const room = bytes < WORTH_RELEASING ? bytes : Math.max(bytes + (bytes >>> 2), ALWAYS_MAPPED);
  return new Type(new ArrayBuffer(room), 0, length);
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
export function widened<T extends Numbers>(array: T, length: number, releases: boolean): T {
  const Type = array.constructor as unknown as NumbersType<T>;
  const buffer = array.buffer as ArrayBuffer;
  const bytes = length * array.BYTES_PER_ELEMENT;
  if (releases && buffer.byteLength >= Math.max(bytes, WORTH_RELEASING)) return new Type(buffer.transfer(), 0, length);
  const wider = releasable(Type, length);
  wider.set(array);
  if (releases) release(array);
  return wider;
}
