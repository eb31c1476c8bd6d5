/**
 * The bits of MODE that change what vector instructions do, and the field that `s_getreg` and `s_setreg` name.
 *
 * @module
 */

export const MODE_REGISTER = 1;
export const GPR_INDEX_BIT = 27;
export const VSKIP_BIT = 28;

/** Where a bit of MODE lies in the field that an instruction's first word names; undefined if outside it. */
export function placeInField(word: number, bit: number): number | undefined {
  const [offset, size] = [word >> 6 & 31, (word >> 11 & 31) + 1];
  return (word & 63) === MODE_REGISTER && bit >= offset && bit < offset + size ? bit - offset : undefined;
}
