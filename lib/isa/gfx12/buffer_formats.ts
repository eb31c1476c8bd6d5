/**
 * The names of a typed buffer instruction's `format` values.
 *
 * @module
 */

const INTEGER = "UNORM SNORM USCALED SSCALED UINT SINT";
const ANY = `${INTEGER} FLOAT`;
const WIDE = "UINT SINT FLOAT";

/** Each layout of components with the number formats that it has, in the order of their values. */
const LAYOUTS = [
  ["8", INTEGER],
  ["16", ANY],
  ["8_8", INTEGER],
  ["32", WIDE],
  ["16_16", ANY],
  ["10_11_11", "FLOAT"],
  ["11_11_10", "FLOAT"],
  ["10_10_10_2", "UNORM SNORM UINT SINT"],
  ["2_10_10_10", INTEGER],
  ["8_8_8_8", INTEGER],
  ["32_32", WIDE],
  ["16_16_16_16", ANY],
  ["32_32_32", WIDE],
  ["32_32_32_32", WIDE],
];

/** By value, with the brackets that they are written in. */
export function bufferFormatNames(): string[] {
  const names = LAYOUTS.flatMap(([layout, numbers]) => numbers.split(" ").map((number) => `${layout}_${number}`));
  return ["INVALID", ...names].map((name) => `[BUF_FMT_${name}]`);
}
