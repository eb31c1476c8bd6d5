/**
 * Frees large arrays at once. The garbage collector leaves several generations of them standing, which for an object of
 * hundreds of megabytes is the difference between fitting in memory and not.
 *
 * @module
 */

/** Detaching any buffer makes the runtime check all others from then on, which only pays for large ones. */
const WORTH_RELEASING = 2 << 20;

/** The arrays must own their buffers, and nothing may use them afterwards. */
export function release(...arrays: readonly ArrayBufferView[]): void {
  for (const { buffer } of arrays) {
    if (buffer.byteLength >= WORTH_RELEASING) (buffer as ArrayBuffer).transfer(0);
  }
}
