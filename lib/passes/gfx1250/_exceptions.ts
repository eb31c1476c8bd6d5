/**
 * Whether a replacement may raise a floating-point exception that its source does not.
 *
 * @module
 */

import type { Program } from "../../analysis/program.ts";
import { cached } from "../../support/cached.ts";

/** The hardware registers that hold a wave's exception flags, and that make them trap. */
const EXCP_FLAG_USER = 18;
const TRAP_CTRL = 19;
/** The floating-point exceptions that a descriptor's RSRC2 can enable. */
const TRAP_BITS = 0x3f << 24;

/** Whether any code in the object reads the flags, or may trap on them. */
export const watchesExceptions: (program: Program) => boolean = cached((program: Program) => {
  const { object, isa, ids } = program;
  const watched = new Map([
    [isa.id("s_getreg_b32"), EXCP_FLAG_USER],
    [isa.id("s_setreg_b32"), TRAP_CTRL],
    [isa.id("s_setreg_imm32_b32"), TRAP_CTRL],
  ]);
  return object.kernels.some(({ descriptor }) => descriptor.rsrc2 & TRAP_BITS) ||
    ids.some((id, index) => watched.get(id) === (program.wordOf(index) & 0x3f));
});
