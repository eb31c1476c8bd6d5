/**
 * `fp8-e5m3`
 *
 * Trigger: the three FP8 conversions with the clamp bit, which selects E5M3 on B0. A0 ignores it.
 * Rewrite: none yet; the object is refused.
 *
 * @module
 */

import { eachSite, type Pass, REBUILD, refuse } from "./pass.ts";

const CLAMP_BIT = 1 << 15;
const CONVERSIONS = ["v_cvt_pk_fp8_f32", "v_cvt_sr_fp8_f32", "v_cvt_f32_fp8"];

export const fp8E5m3: Pass = {
  name: "fp8-e5m3",
  summary: "refuses E5M3 conversions, which A0 takes for E4M3",
  role: "erratum",
  matches: (opcode) => opcode.format === "VOP3" && CONVERSIONS.includes(opcode.name),
  plan: eachSite((site) =>
    site.word(0) & CLAMP_BIT ? refuse(site, "no-lowering", "A0 has no E5M3", REBUILD) : undefined
  ),
};
