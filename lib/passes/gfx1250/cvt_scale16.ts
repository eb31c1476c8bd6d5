/**
 * `cvt-scale16`
 *
 * Trigger: a `v_cvt_scale_pk*` whose `scale_sel` asks for one scale per 16 values, which only B0 has.
 * Rewrite: none is known, so the object is refused.
 * Source: LLVM's list of instructions that A0 rejects.
 *
 * @module
 */

import { eachSite, type NamedPass, refuseAs } from "../pass.ts";
import { REBUILD } from "./_advice.ts";

export const cvtScale16: NamedPass = {
  name: "cvt-scale16",
  summary: "refuses block-16 scaled conversions, which A0 lacks",
  role: "erratum",
  matches: (opcode) => opcode.name.startsWith("v_cvt_scale_pk"),
  plan: eachSite((site) =>
    site.field("scale_sel") < (/[fb][pf]8$/.test(site.name) ? 8 : 4)
      ? undefined
      : refuseAs(site, "no-lowering", "A0 has no block-16 scales in conversions", REBUILD)
  ),
};
