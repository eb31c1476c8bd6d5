/**
 * Whether a replacement may raise a floating-point exception that its source does not.
 *
 * @module
 */

import { cached } from "../../support/cached.ts";
import type { PassObject } from "../pass.ts";
import { hardwareRegister } from "./_encoding.ts";

/** The hardware registers that hold a wave's exception flags, and that make them trap. */
const EXCP_FLAG_USER = 18;
const TRAP_CTRL = 19;
/** The floating-point exceptions that a descriptor's RSRC2 can enable. */
const TRAP_BITS = 0x3f << 24;

/** Whether any code in the object reads the flags, or may trap on them. */
export const watchesExceptions: (object: PassObject) => boolean = cached((object: PassObject) =>
  object.kernels.some(({ descriptor }) => descriptor.rsrc2 & TRAP_BITS) ||
  object.find(({ name }) => /^s_[gs]etreg_/.test(name)).some((access) =>
    hardwareRegister(access) === (access.name === "s_getreg_b32" ? EXCP_FLAG_USER : TRAP_CTRL)
  )
);
