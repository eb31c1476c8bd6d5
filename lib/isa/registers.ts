/**
 * Register numbers. A scalar register's number is its operand code, so a set of them is 128 bits.
 *
 * @module
 */

/** s0 to s105 exist in every wave. */
export const SGPR_LIMIT = 106;
export const VCC_LO = 106;
export const VCC_HI = 107;
export const TTMP0 = 108;
/** The operand code that reads zero and drops writes. It is never a member of a register set. */
export const NULL_OPERAND = 124;
/** SCC has no register code, so in register sets it takes the place that `null` leaves free. */
export const SCC = 124;
export const M0 = 125;
export const EXEC_LO = 126;
export const EXEC_HI = 127;

/** Source operand codes that name no register. */
export const INLINE_ZERO = 128;
/** In `src0`, these announce a DPP word: DPP8, DPP8 with `fi`, and DPP16. */
export const DPP8 = 233;
export const DPP8_FI = 234;
export const DPP16 = 250;
/** 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0 and 1/(2*pi) start here. */
export const INLINE_FLOATS = 240;
export const SRC_VCCZ = 251;
export const SRC_EXECZ = 252;
export const SRC_SCC = 253;
export const LITERAL64 = 254;
export const LITERAL32 = 255;
/** In a nine-bit source field, v0. */
export const FIRST_VGPR_OPERAND = 256;

/** Which two bits of the `s_set_vgpr_msb` mode extend a VGPR operand: `(mode >> 2 * slot) & 3`. */
export const BankSlot = { Src0: 0, Src1: 1, Src2: 2, Dst: 3, None: 4 } as const;
export type BankSlot = typeof BankSlot[keyof typeof BankSlot];

const SPECIAL_NAMES: Readonly<Record<number, string>> = {
  [VCC_LO]: "vcc_lo",
  [VCC_HI]: "vcc_hi",
  [SCC]: "scc",
  [M0]: "m0",
  [EXEC_LO]: "exec_lo",
  [EXEC_HI]: "exec_hi",
};

/** Names `count` members of a scalar register set, starting at `first`: `s4`, `s[4:5]`, `vcc`, `scc`. */
export function scalarName(first: number, count: number = 1): string {
  if (first === VCC_LO && count === 2) return "vcc";
  if (first === EXEC_LO && count === 2) return "exec";
  if (first in SPECIAL_NAMES) return SPECIAL_NAMES[first];
  return first < SGPR_LIMIT ? tupleName("s", first, count) : tupleName("ttmp", first - TTMP0, count);
}

/** `v4`, or `v[4:7]`. */
export function tupleName(prefix: string, first: number, count: number): string {
  return count === 1 ? `${prefix}${first}` : `${prefix}[${first}:${first + count - 1}]`;
}
