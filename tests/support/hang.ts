/**
 * A kernel that hangs if a far jump borrows the wrong register pair, and a way to make that mistake.
 *
 * @module
 */

import { SgprLender } from "../../lib/layout/sgpr_policy.ts";
import { encodeProvenance, PROVENANCE_SECTION } from "../../lib/object/provenance.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { draftRewrite } from "../../lib/rewrite/draft.ts";
import { sha256 } from "../../lib/support/hash.ts";
import { assembleProgram } from "./program.ts";

const SPACER = ".repeat 8, v_add_nc_u32 v4, 1, v4";
const EVERY_PAIR = Array.from({ length: 52 }, (_, n) => `s_mov_b64 s[${2 * n + 2}:${2 * n + 3}], 0`).join("\n");

/**
 * `spin` names every SGPR, and lies too far from the pool for a branch. s6 bounds its loop, and is live at `culprit`
 * but at no other site. It stores 4 + 2 * lane to its one buffer.
 */
export const HANG = assembleProgram(`
.kernel spin sgprs=108 lds=1024
  s_load_b64 s[0:1], s[0:1], 0x0
  s_wait_kmcnt 0
  s_cmp_eq_u64 s[0:1], 0
  s_cbranch_scc1 filler
  ${EVERY_PAIR}
  s_mov_b64 vcc, 0
  v_lshlrev_b32 v1, 3, v0
  v_mov_b32 v4, 0
  ${SPACER}
first:
  ds_store_2addr_b32 v1, v0, v0 offset1:1
  ${SPACER}
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
  ${SPACER}
  ds_store_2addr_b32 v1, v0, v0 offset1:1
  ${SPACER}
  s_mov_b32 s6, 4
  ${SPACER}
culprit:
  ds_load_2addr_b32 v[2:3], v1 offset1:1
  ${SPACER}
loop:
  s_add_co_u32 s8, s8, 1
compare:
  s_cmp_lg_u32 s8, s6
  s_cbranch_scc1 loop
  ${SPACER}
  ds_store_2addr_b32 v1, v0, v0 offset1:1
  ${SPACER}
  s_wait_dscnt 0
  v_add3_u32 v2, v2, v3, s8
  v_lshlrev_b32 v1, 2, v0
  global_store_b32 v1, v2, s[0:1]
rewrites_top:
  s_mov_b32 s105, 0
end:
  s_endpgm
filler:
  .repeat 33000, s_nop 0
  s_endpgm
.kernel bystander lds=1024
  v_lshlrev_b32 v1, 3, v0
  ds_store_2addr_b32 v1, v0, v0 offset1:1
  s_endpgm
`);

export const HANG_LAUNCH = { kernel: "spin", groups: 1, groupSize: 32, stepBudget: 3000 };
export const HANG_RESULT = Uint32Array.from({ length: 32 }, (_, lane) => 4 + 2 * lane);

/** A rewrite in which s[6:7] always passes for dead, and which the verifier never sees. Undefined if it is refused. */
export async function rewriteWithBrokenLender(object, plan) {
  const { lend } = SgprLender.prototype;
  SgprLender.prototype.lend = ({ count }) => ({ first: 6, count, source: "dead", waits: 0 });
  let output;
  try {
    ({ output } = draftRewrite(object, plan, false));
  } finally {
    SgprLender.prototype.lend = lend;
  }
  if (output === undefined) return undefined;
  const hashes = { sourceHash: await sha256(object.bytes), recipeHash: await sha256(plan.description) };
  const attachments = new Map([[PROVENANCE_SECTION, encodeProvenance({ ...hashes, recipe: plan.name, ...output })]]);
  return writeCodeObject(object, { ...output.changes, attachments }).bytes;
}
