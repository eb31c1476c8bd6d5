/**
 * `hints`, which runs after every rewrite's last pass.
 *
 * Trigger: an `s_delay_alu` or an `s_clause` that counts the instructions after it, when a pass has changed those.
 * Rewrite: `s_nop 0`. Neither has an architectural result.
 *
 * @module
 */

import type { Instruction } from "./instruction.ts";
import { eachSite, type NamedPass } from "./pass.ts";
import { isNopBeforeRelease } from "./rdna4/release_nop.ts";

export const MAX_CLAUSE = 64;

/** How many instructions a clause with this word covers. */
export function clauseLength(word: number): number {
  return (word & MAX_CLAUSE - 1) + 1;
}

function hasChangedSpan(hint: Instruction): boolean {
  const isClause = hint.name === "s_clause";
  const word = hint.word(0);
  // A delay names the next instruction, and one that its skip field counts on to.
  let left = isClause ? clauseLength(word) : 1 + (word >> 4 & 7);
  for (let next = hint.following; left > 0 && next !== undefined; next = next.following) {
    if (next.isAdded || (isClause && isNewTarget(next))) return true;
    if (isClause || (next.name !== "s_set_vgpr_msb" && next.name !== "s_wait_alu")) left--;
  }
  return false;
}

function isNewTarget({ previous, predecessors }: Instruction): boolean {
  return previous === undefined && predecessors.some(({ isAdded }) => isAdded);
}

export const hints: NamedPass = {
  name: "hints",
  summary: "drops scheduling hints that count instructions which a pass has changed",
  matches: (opcode) => opcode.name === "s_delay_alu" || opcode.name === "s_clause",
  mustTouch: isNopBeforeRelease,
  plan: eachSite((site) =>
    !site.isAdded && hasChangedSpan(site) ? { kind: "edit", site, replace: "s_nop 0" } : undefined
  ),
};
