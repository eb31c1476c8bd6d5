/**
 * NaNs whose payload nobody has published, and which a rewrite therefore need not reproduce.
 *
 * @module
 */

import type { PassRules } from "../passes.ts";

const isNan32 = (bits: number): boolean => (bits & 0x7fffffff) > 0x7f800000;
const isSameHalf = (a: number, b: number): boolean =>
  ((a ^ b) & 0xffff) === 0 || Math.min(a & 0x7fff, b & 0x7fff) > 0x7c00;

/** Whether two words differ only in a NaN that one of these passes may have made in its own way. */
export function differInNanOnly(passes: readonly PassRules[], a: number, b: number): boolean {
  return passes.some(({ name }) =>
    name === "fp8-e5m3"
      ? isNan32(a) && isNan32(b)
      : name === "wmma-k128" && isSameHalf(a, b) && isSameHalf(a >>> 16, b >>> 16)
  );
}
