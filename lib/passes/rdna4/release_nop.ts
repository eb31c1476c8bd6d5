/**
 * The part of `hints` that keeps a jump from coming between an `s_nop` and `s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)`. See
 * the rule `release-nop`.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";

const MSG_DEALLOC_VGPRS = 3;

export function isNopBeforeRelease(previous: Instruction, instruction: Instruction): boolean {
  return previous.name === "s_nop" && instruction.name === "s_sendmsg" &&
    (instruction.word(0) & 0xff) === MSG_DEALLOC_VGPRS;
}
