/**
 * The part of `hints` that keeps an `s_nop` directly before `s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)`.
 *
 * Trigger: on gfx1200 and gfx1201, a pass has added the message, or changed what comes before it.
 * Rewrite: `s_nop 0` before it.
 * Source: LLVM's `requiresNopBeforeDeallocVGPRs`, which does not say what goes wrong without the nop.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";

const PROCESSORS: readonly string[] = ["gfx1200", "gfx1201"];
const MSG_DEALLOC_VGPRS = 3;

function isRelease(instruction: Instruction): boolean {
  return instruction.name === "s_sendmsg" && (instruction.word(0) & 0xff) === MSG_DEALLOC_VGPRS;
}

export function isNopBeforeRelease(previous: Instruction, instruction: Instruction): boolean {
  return previous.name === "s_nop" && isRelease(instruction);
}

export function needsNopAgain(site: Instruction, processor: string): boolean {
  if (!PROCESSORS.includes(processor) || !isRelease(site) || site.previous?.name === "s_nop") return false;
  // Layout may put a jump between two blocks, so a nop that ends the block before is not enough.
  return site.isAdded || site.predecessors.some(({ isAdded, name }) => isAdded || name === "s_nop");
}
