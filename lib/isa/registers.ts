/**
 * Register numbers. A scalar register has the same *number* on every processor, below 128, and sets of registers, loans
 * and scripts go by that. The *code* by which an instruction names it differs; `Registers` translates.
 *
 * @module
 */

/** Numbers below this are SGPRs. A processor may have fewer. */
export const SGPR_LIMIT = 106;
/** Where a processor has 102 SGPRs, the four numbers above them are these two pairs. */
export const FLAT_SCRATCH_LO = 102;
const XNACK_MASK_LO = 104;
export const VCC_LO = 106;
export const VCC_HI = 107;
export const TTMP0 = 108;
export const SCC = 124;
export const M0 = 125;
export const EXEC_LO = 126;
export const EXEC_HI = 127;
/** What a constant, a VGPR or `null` has in place of a scalar register's number. */
export const NO_REGISTER = -1;

/** No processor has more VGPRs. An instruction names one of a bank. */
export const VGPR_LIMIT = 1024;
export const BANK_SIZE = 256;

/** A processor's registers, as its table stores them. */
export interface RegisterFiles {
  readonly sgprCount: number;
  /** In all banks together. */
  readonly vgprCount: number;
  readonly agprCount: number;
  /** By operand code, the number of the scalar register. */
  readonly scalarsByCode: readonly number[];
  /** The code of `null`, if the processor has it. */
  readonly nullCode?: number;
  /** By the id of a hardware register, the scalar registers that reading it tells of. */
  readonly mirrors: Readonly<Record<number, readonly number[]>>;
}

/** The names of the pairs that take the place of a processor's last SGPRs. */
export const UPPER_PAIRS: ReadonlyMap<number, string> = new Map([
  [FLAT_SCRATCH_LO, "flat_scratch"],
  [XNACK_MASK_LO, "xnack_mask"],
]);

export class Registers {
  readonly sgprCount: number;
  readonly vgprCount: number;
  readonly agprCount: number;
  readonly nullCode: number | undefined;
  readonly mirrors: RegisterFiles["mirrors"];
  readonly #scalarsByCode: readonly number[];

  constructor({ sgprCount, vgprCount, agprCount, scalarsByCode, nullCode, mirrors }: RegisterFiles) {
    this.sgprCount = sgprCount;
    this.vgprCount = vgprCount;
    this.agprCount = agprCount;
    this.nullCode = nullCode;
    this.mirrors = mirrors;
    this.#scalarsByCode = scalarsByCode;
  }

  /** The scalar register that a source code names, or `NO_REGISTER`. */
  scalarOf(code: number): number {
    return code < INLINE_ZERO ? this.#scalarsByCode[code] : NO_REGISTER;
  }

  codeOf(scalar: number): number {
    return this.#scalarsByCode.indexOf(scalar);
  }

  /** Whether a source code is `null`, which reads zero and drops writes. */
  isNull(code: number): boolean {
    return code === this.nullCode;
  }

  /** Names vector registers by their place. Where there are AGPRs, those follow the last VGPR. */
  vectorName(first: number, count: number = 1): string {
    const isAgpr = this.agprCount > 0 && first >= this.vgprCount;
    return isAgpr ? tupleName("a", first - this.vgprCount, count) : tupleName("v", first, count);
  }

  /** As `scalarName`, but it also knows the pairs above this processor's last SGPR. */
  nameOf(first: number, count: number = 1): string {
    const pair = first >= this.sgprCount && count + first % 2 <= 2 ? UPPER_PAIRS.get(first & ~1) : undefined;
    if (pair === undefined) return scalarName(first, count);
    return count === 2 ? pair : `${pair}_${first % 2 === 0 ? "lo" : "hi"}`;
  }
}

/** The code of `null` on GFX12 processors. */
export const NULL_OPERAND = 124;

/** Source operand codes that name no register. */
export const INLINE_ZERO = 128;
/** In `src0`, these announce a DPP word: DPP8, DPP8 with `fi`, and DPP16. */
export const DPP8 = 233;
export const DPP8_FI = 234;
export const DPP16 = 250;
/** In `src0`, this announces an SDWA word. */
export const SDWA = 249;
/** 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0 and 1/(2*pi) start here. */
export const INLINE_FLOATS = 240;
export const SRC_VCCZ = 251;
export const SRC_EXECZ = 252;
export const SRC_SCC = 253;
export const LITERAL64 = 254;
export const LITERAL32 = 255;
/** In a nine-bit source field, v0. */
export const FIRST_VGPR_OPERAND = 256;

/**
 * Which two bits of the `s_set_vgpr_msb` mode extend a VGPR operand: `(mode >> 2 * slot) & 3`. In a VALU instruction,
 * also the bit of a GPR indexing mode that applies to it. `Accumulator` marks an AGPR, whose place in the register file
 * is its number plus the kernel's `accumOffset`.
 */
export const BankSlot = { Src0: 0, Src1: 1, Src2: 2, Dst: 3, None: 4, Accumulator: 5 } as const;
export type BankSlot = typeof BankSlot[keyof typeof BankSlot];

export function withBank(mode: number, slot: BankSlot, bank: number): number {
  return mode & ~(3 << 2 * slot) | bank << 2 * slot;
}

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
