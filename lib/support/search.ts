/**
 * Binary search.
 *
 * @module
 */

/** The last of `count` ascending keys that is at most `value`, or -1. */
export function lastAtOrBelow(count: number, keyAt: (index: number) => number, value: number): number {
  let low = 0;
  let high = count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keyAt(middle) <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The same for keys in an array, which is several times as quick. */
export function lastKeyAtOrBelow(count: number, keys: Uint32Array, value: number): number {
  let low = 0;
  let high = count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keys[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The last of `items`, which ascend by address, that starts at or below `address`. */
export function itemAtOrBelow<T extends { readonly address: number }>(
  items: readonly T[],
  address: number,
): T | undefined {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (items[middle].address <= address) low = middle + 1;
    else high = middle;
  }
  return low === 0 ? undefined : items[low - 1];
}
