/**
 * `add-pc`
 *
 * Trigger: every `s_add_pc_i64`. On A0 it faults with a negative 64-bit literal, and when it runs often.
 * Rewrite: `s_branch` to the same place; layout supplies whatever the distance needs. One whose distance is in a
 * register has no known target, and is refused when the object is decoded.
 * Source: comgr's bug reports; LLVM has stopped emitting it.
 *
 * @module
 */

import { eachSite, type NamedPass } from "../pass.ts";

export const addPc: NamedPass = {
  name: "add-pc",
  summary: "replaces s_add_pc_i64 by branches",
  role: "erratum",
  matches: (opcode) => opcode.name === "s_add_pc_i64",
  plan: eachSite((site) => ({ kind: "edit", site, replace: "s_branch 0" })),
};
