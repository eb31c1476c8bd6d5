/**
 * Writes vector code over physical VGPRs, and the waits that make it safe to overwrite one.
 *
 * @module
 */

import type { Instruction } from "../../analysis/instruction.ts";
import { mayFollowTranscendental } from "../../analysis/transcendentals.ts";
import { BANK_SIZE, BankSlot, withBank } from "../../isa/registers.ts";
import { switchBanks } from "../../target/gfx1250/banks.ts";
import type { Code } from "../pass.ts";

/** A VGPR out of 1024, or the text of any other operand. */
export type VectorOperand = number | string;

/** Under expert scheduling, a memory instruction does not wait for a VALU that uses its registers. */
export const VALU_WAIT = "s_wait_alu depctr_va_vdst(0)";
/** Afterwards no VALU is running, and no memory instruction can still read a VGPR, not even in a replay. */
export const READERS_WAIT: Code = ["s_wait_xcnt 0", "s_wait_alu depctr_va_vdst(0) depctr_vm_vsrc(0)"];

/** Unlike `s_not_b32`, this leaves SCC alone; unlike setting every lane, it needs no SGPR. A replay reads EXEC. */
const INVERT_EXEC: Code = ["s_wait_xcnt 0", "s_sub_nc_u64 exec, -1, exec"];

/** Runs `code` in the lanes that are on, and again in the others. */
export function inAllLanes(code: Code): Code {
  return [code, INVERT_EXEC, code, INVERT_EXEC];
}

export const READ_FP16_OVERFLOW = "hwreg(HW_REG_WAVE_MODE, 23, 1)";

const SLOTS = [BankSlot.Dst, BankSlot.Src0, BankSlot.Src1, BankSlot.Src2];

/** The slot that a transcendental needs before its registers are touched. */
export function transcendentalGap(site: Instruction): Code {
  return mayFollowTranscendental(site) ? "v_nop" : [];
}

function bankOfVgpr(register: number): number {
  return Math.floor(register / BANK_SIZE);
}

/** Switches banks wherever an operand needs it, and back at the end. */
export class VectorCode {
  readonly #code: Code[] = [];
  readonly #outerMode: number;
  #mode: number;

  /** `mode` must be known. */
  constructor(mode: number) {
    this.#outerMode = this.#mode = mode;
  }

  /** Code that names no VGPR, or for which `select` has set the banks. */
  add(...code: Code[]): this {
    this.#code.push(code);
    return this;
  }

  /** Sets the banks for a destination and up to three sources. */
  select(...operands: readonly (VectorOperand | undefined)[]): this {
    const mode = operands.reduce<number>(
      (mode, operand, n) => typeof operand === "number" ? withBank(mode, SLOTS[n], bankOfVgpr(operand)) : mode,
      this.#mode,
    );
    this.#code.push(switchBanks(this.#mode, mode));
    this.#mode = mode;
    return this;
  }

  /** Sets every bank to that of `register`, which saves switches in the code that follows. */
  workIn(register: number): this {
    return this.select(register, register, register, register);
  }

  /** A VALU instruction. Modifiers follow the mnemonic: `"v_sub_nc_u32 clamp"`. */
  valu(operation: string, result: number, ...sources: readonly VectorOperand[]): this {
    const [mnemonic, ...modifiers] = operation.split(" ");
    const operands = [result, ...sources].map((operand) => typeof operand === "number" ? vgprName(operand) : operand);
    return this.select(result, ...sources).add([mnemonic, operands.join(", "), ...modifiers].join(" "));
  }

  finish(): Code {
    return [this.#code, switchBanks(this.#mode, this.#outerMode)];
  }
}

/** As an instruction names it, without its bank. */
export function vgprName(register: number, count: number = 1): string {
  const first = register % BANK_SIZE;
  return count === 1 ? `v${first}` : `v[${first}:${first + count - 1}]`;
}
