/**
 * Short sequences that several replacements need: above all, the waits that make it safe to overwrite a VGPR.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import type { Code, PassContext } from "../pass.ts";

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

/** The slot that a transcendental needs before its registers are touched. */
export function transcendentalGap(site: Instruction, context: PassContext): Code {
  return context.mayFollowTranscendental(site) ? "v_nop" : [];
}
