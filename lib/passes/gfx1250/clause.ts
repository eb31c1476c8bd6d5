/**
 * `clause`
 *
 * Trigger: every `s_clause`.
 * Rewrite: `s_nop 0`. A patched member can make a clause illegal, which faults the GPU, and a wave's first vector memory
 * instruction must not be in one. A clause has no architectural result.
 * Source: comgr and rocjitsu both do this.
 *
 * @module
 */

import { eachSite, type NamedPass } from "../pass.ts";

export const clause: NamedPass = {
  name: "clause",
  summary: "replaces every s_clause by s_nop",
  role: "erratum",
  matches: (opcode) => opcode.name === "s_clause",
  plan: eachSite((site) => ({ kind: "edit", site, replace: "s_nop 0" })),
};
