/**
 * The faults of both steppings that older compilers know nothing of. Each is a rule of the same name in gfx1250's table
 * of hazards, which gives its trigger, its mend and its source.
 *
 * @module
 */

import type { NamedPass } from "../pass.ts";

function mending(name: string, summary: string): NamedPass {
  return { name, summary, role: "erratum", mends: [name], plan: () => [] };
}

export const nullPrefetch: NamedPass = mending("null-prefetch", "replaces an entry prologue whose prefetch faults");
export const bankSwitch: NamedPass = mending("bank-switch", "separates a bank switch from a write to MODE");
export const tensorCount: NamedPass = mending("tensor-count", "keeps at most 11 tensor copies in flight");
export const halfWrite: NamedPass = mending(
  "half-write",
  "waits for a transcendental that writes the other half of a VGPR",
);

export const permFollower: NamedPass = {
  ...mending("perm-follower", "puts a v_nop after v_perm_pk16 unless a safe VALU follows"),
  mustTouch: ({ name }) => name.startsWith("v_perm_pk16"),
};
