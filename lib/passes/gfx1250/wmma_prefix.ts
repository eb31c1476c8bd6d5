/**
 * `wmma-prefix`
 *
 * Trigger: `v_wmma_f32_16x16x128_f8f6f4` without a scale prefix, which A0 cannot safely resume after a trap or a context
 * save. A prefix that no such WMMA follows is refused.
 * Rewrite: put a prefix with scales of 1.0 before the unchanged body.
 * Source: rocjitsu. comgr leaves these WMMAs without a prefix.
 * Doubt: some libraries avoid all scaled WMMAs on A0.
 *
 * @module
 */

import { eachSite, type NamedPass, refuseAs } from "../pass.ts";
import { REBUILD } from "./_advice.ts";
import { checkWmma, F8F6F4, isMatrix, isScaled, NEUTRAL_PREFIX } from "./_wmma.ts";

const LONE_PREFIX = "v_wmma_ld_scale";

export const wmmaPrefix: NamedPass = {
  name: "wmma-prefix",
  summary: "gives f8f6f4 WMMAs the scale prefix that A0 needs to resume them",
  role: "erratum",
  matches: (opcode) =>
    opcode.name.startsWith(LONE_PREFIX) || (isMatrix(opcode) && !isScaled(opcode) && opcode.code === F8F6F4),
  plan: eachSite((site) => {
    if (site.name.startsWith(LONE_PREFIX)) {
      return refuseAs(site, "malformed-instruction", "no WMMA that takes scales follows this prefix", REBUILD);
    }
    return checkWmma(site) ??
      { kind: "edit", site, replace: Uint32Array.of(...NEUTRAL_PREFIX, site.word(0), site.word(1)) };
  }),
};
