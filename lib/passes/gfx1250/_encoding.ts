/**
 * What gfx1250's operand codes and immediates mean, as far as its passes need to know.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import type { VgprRange } from "../vgprs.ts";

export const BANK_SIZE = 256;
const VGPR_LIMIT = 1024;

/** Source operand codes. */
export const M0 = 125;
export const INLINE_ZERO = 128;
export const LITERAL32 = 255;
export const FIRST_VGPR_OPERAND = 256;

/** Counters of `s_wait_alu`, as masks. It waits for those that are zero. */
export const AluWait = { VectorResults: 0xf000, ScalarResults: 0x0001 } as const;
const MODE_REGISTER = 1;

/** The source code of a VGPR, in whichever bank. */
export function vgprCode(register: number): number {
  return FIRST_VGPR_OPERAND + register % BANK_SIZE;
}

/** Some registers of a range. They may lie in the next bank. */
export function partOf({ first, isPhysical }: VgprRange, skip: number, count: number): VgprRange {
  return { first: first + skip, count, isPhysical };
}

export function endsPastLastVgpr({ first, count }: VgprRange): boolean {
  return first + count > VGPR_LIMIT;
}

/** Whether an instruction is an `s_wait_alu` that drains `counters`. */
export function drains(instruction: Instruction, counters: number): boolean {
  return instruction.name === "s_wait_alu" && (instruction.word(0) & counters) === 0;
}

/** The number of the hardware register in an `s_getreg*` or an `s_setreg*`. */
export function hardwareRegister(instruction: Instruction): number {
  return instruction.word(0) & 0x3f;
}

export function isModeWrite(instruction: Instruction | undefined): boolean {
  return instruction?.name.startsWith("s_setreg") === true && hardwareRegister(instruction) === MODE_REGISTER;
}
