import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { checkAndExecute, checkRewrite } from "../../lib/rewrite/verification.ts";
import { InternalError } from "../../lib/support/errors.ts";
import { pair } from "./pairs.ts";
import { Mutant, REWRITES, SOURCE } from "./subject.ts";

function check(listing) {
  const { source, rewritten } = pair(listing);
  return checkAndExecute(readCodeObject(source), rewritten, uniformPlan(), undefined);
}

Deno.test("checkAndExecute() takes a wrong built-in replacement, which checkRewrite() passes, for a bug", async () => {
  const source = readCodeObject(SOURCE);
  const wrong = new Mutant(REWRITES.relocate)
    .edit(/^ds-2addr ds_load_b32 v3/, (text) => text.replace("offset:8", "offset:12")).bytes;
  assert.deepEqual(await checkAndExecute(source, REWRITES.relocate, uniformPlan()), { refusals: [], notices: [] });
  assert.deepEqual(checkRewrite(source, wrong, uniformPlan()), []);
  await assert.rejects(checkAndExecute(source, wrong, uniformPlan()), InternalError);
});

Deno.test("checkAndExecute() refuses a user's wrong replacement, and a site that it cannot run", async () => {
  const replacing = (code) => `v_nop\n- v_mov_b32 v1, 2\n+user ${code}\nds_store_b32 v1, v1\ns_endpgm`;
  const [wrong] = (await check(replacing("v_mov_b32 v1, 3"))).refusals;
  assert.deepEqual([wrong.code, wrong.pass, wrong.instruction], ["failed-verification", "user", "v_mov_b32_e32 v1, 2"]);

  const { refusals } = await check("+user s_nop 0\ns_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)\ns_endpgm");
  assert.deepEqual(refusals.map(({ code }) => code), ["failed-verification"]);
  assert.match(refusals[0].advice, /emulator cannot judge/);

  const right = await check(replacing("v_add_nc_u32 v1, 1, 1"));
  assert.deepEqual(right.refusals, []);
  assert.match(right.notices[0], /1 of 1 kernel were not compared/);
});
