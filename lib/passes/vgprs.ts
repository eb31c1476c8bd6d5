/**
 * VGPRs in new code: comparing them across banks, and switching banks to reach them.
 *
 * @module
 */

import { isKnown } from "../analysis/banks.ts";
import { rangesMayOverlap, type VgprRange } from "../analysis/operands.ts";
import { BANK_SIZE, BankSlot, tupleName, withBank } from "../isa/registers.ts";
import { InternalError } from "../support/errors.ts";
import { switchBanks } from "../target/gfx1250/banks.ts";
import type { Instruction } from "./instruction.ts";
import { type Code, type Objection, refuseAs } from "./pass.ts";

export type { VgprRange };

/** A VGPR out of 1024, or the text of any other operand. */
export type VectorOperand = number | string;

const SLOTS = [BankSlot.Dst, BankSlot.Src0, BankSlot.Src1, BankSlot.Src2];

/** Whether two ranges, such as two VGPR operands, share a register in some choice of the unknown banks. */
export const mayOverlap: (a: VgprRange, b: VgprRange) => boolean = rangesMayOverlap;

/** As an instruction names them, without their bank: `v44` for 300. */
export function vgprName(first: number, count: number = 1): string {
  return tupleName("v", first % BANK_SIZE, count);
}

/** A refusal, unless all four banks are the same on every path to the site. */
export function requireKnownBanks(site: Instruction): Objection | undefined {
  return isKnown(site.bankMode) ? undefined : refuseAs(
    site,
    "unknown-bank-mode",
    "its replacement depends on the VGPR banks, and they are not the same on every path to it",
    "Put an s_set_vgpr_msb before it, or change this instruction in its source.",
  );
}

/**
 * Builds code over VGPRs of any bank. It switches banks wherever an operand needs it, and back at the end.
 *
 * ```ts
 * import { VectorCode } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const code = new VectorCode(0).valu("v_mov_b32", 300, 1).finish();
 * assert.match(String(code), /s_set_vgpr_msb 64,v_mov_b32 v44, v1,/);
 * ```
 */
export class VectorCode {
  readonly #code: Code[] = [];
  readonly #outerMode: number;
  #mode: number;

  /** `mode` is the site's `bankMode`. To name a VGPR it must be known; see `requireKnownBanks`. */
  constructor(mode: number) {
    this.#outerMode = this.#mode = mode;
  }

  /** Code that names no VGPR, or for which `select` has set the banks. */
  add(...code: Code[]): this {
    this.#code.push(...code);
    return this;
  }

  /** Sets the banks for a destination and up to three sources. */
  select(...operands: readonly (VectorOperand | undefined)[]): this {
    let mode = this.#mode;
    operands.forEach((operand, n) => {
      if (typeof operand !== "number") return;
      if (!isKnown(mode)) throw new InternalError(`Cannot reach v${operand}: the banks at the site are not known`);
      mode = withBank(mode, SLOTS[n], Math.floor(operand / BANK_SIZE));
    });
    if (mode !== this.#mode) this.#code.push(switchBanks(this.#mode, mode));
    this.#mode = mode;
    return this;
  }

  /** Sets every bank to that of `register`, which saves switches in the code that follows. */
  workIn(register: number): this {
    return this.select(register, register, register, register);
  }

  /** A VALU instruction whose operands are one word wide. Modifiers follow the mnemonic: `"v_sub_nc_u32 clamp"`. */
  valu(operation: string, result: number, ...sources: readonly VectorOperand[]): this {
    const [mnemonic, ...modifiers] = operation.split(" ");
    const operands = [result, ...sources].map((operand) => typeof operand === "number" ? vgprName(operand) : operand);
    return this.select(result, ...sources).add([mnemonic, operands.join(", "), ...modifiers].join(" "));
  }

  finish(): Code {
    return [...this.#code, switchBanks(this.#mode, this.#outerMode)];
  }
}
