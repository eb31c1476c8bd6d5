/**
 * `hints`, which runs after every rewrite's last pass.
 *
 * Trigger: an `s_delay_alu` or an `s_clause` that counts the instructions after it, when a pass has changed those.
 * Rewrite: `s_nop 0`. Neither has an architectural result.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { eachSite, type Pass } from "./pass.ts";

const MAX_CLAUSE = 64;

function clauseLength(word: number): number {
  return (word & MAX_CLAUSE - 1) + 1;
}

function hasChangedSpan({ program, index, name }: Instruction): boolean {
  const isClause = name === "s_clause";
  const word = program.wordOf(index);
  // A delay names the next instruction, and one that its skip field counts on to.
  let left = isClause ? clauseLength(word) : 1 + (word >> 4 & 7);
  for (let next = index + 1; left > 0 && next < program.length; next++) {
    if (program.isAdded(next)) return true;
    const following = program.isa.name(program.ids[next]);
    if (isClause || (following !== "s_set_vgpr_msb" && following !== "s_wait_alu")) left--;
  }
  return false;
}

export const hints: Pass = {
  name: "hints",
  summary: "drops scheduling hints that count instructions which a pass has changed",
  matches: (opcode) => opcode.name === "s_delay_alu" || opcode.name === "s_clause",
  mustTouch: (_, instruction) => continuesClause(instruction),
  plan: eachSite((site) =>
    !site.program.isAdded(site.index) && hasChangedSpan(site) ? { kind: "edit", site, replace: "s_nop 0" } : undefined
  ),
};

/** No jump may enter a clause that a recipe has kept. */
function continuesClause({ program, index, block }: Instruction): boolean {
  const clause = program.isa.id("s_clause");
  for (let before = index - 1; before >= Math.max(program.blockStarts[block], index - MAX_CLAUSE); before--) {
    if (program.ids[before] === clause) return index - before <= clauseLength(program.wordOf(before));
  }
  return false;
}
