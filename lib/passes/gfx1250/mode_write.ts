/**
 * `mode-write`
 *
 * Trigger: an `s_setreg*` of any field of MODE without two `v_nop` directly before it in its block.
 * Rewrite: add the missing ones. `s_nop` does not serve.
 * Source: rocjitsu. What goes wrong without them is not published.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import { eachSite, type NamedPass } from "../pass.ts";
import { isModeWrite } from "./_encoding.ts";

const NEEDED = 2;

function isPadding(instruction: Instruction | undefined): instruction is Instruction {
  return instruction?.name === "v_nop";
}

export const modeWrite: NamedPass = {
  name: "mode-write",
  summary: "puts two v_nop before each write to MODE",
  role: "erratum",
  matches: (opcode) => opcode.name.startsWith("s_setreg"),
  mustTouch: continuesModeWrite,
  plan: eachSite((site) => {
    if (!isModeWrite(site)) return undefined;
    let present = 0;
    for (let before = site.previous; present < NEEDED && isPadding(before); before = before.previous) present++;
    return present === NEEDED ? undefined : { kind: "edit", site, before: Array(NEEDED - present).fill("v_nop") };
  }),
};

/** The padding must touch the write. So must a bank switch after it, which a gap would bring to life. */
function continuesModeWrite(previous: Instruction, instruction: Instruction): boolean {
  if (isPadding(previous)) return isModeWrite(instruction) || (isPadding(instruction) && isModeWrite(instruction.next));
  return instruction.name === "s_set_vgpr_msb" && isModeWrite(previous);
}
