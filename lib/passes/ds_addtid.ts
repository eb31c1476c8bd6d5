/**
 * `ds-addtid`
 *
 * Trigger: every `ds_load_addtid_b32` and `ds_store_addtid_b32`. A0 uses only 16 bits of the base in M0.
 * Rewrite: none yet; the object is refused.
 *
 * @module
 */

import { eachSite, type Pass, REBUILD, refuse } from "./pass.ts";

export const dsAddtid: Pass = {
  name: "ds-addtid",
  summary: "refuses LDS addtid operations, whose base A0 cuts to 16 bits",
  role: "erratum",
  matches: (opcode) => /^ds_(load|store)_addtid_b32$/.test(opcode.name),
  plan: eachSite((site) => refuse(site, "no-lowering", "A0 uses only 16 bits of its base", REBUILD)),
};
