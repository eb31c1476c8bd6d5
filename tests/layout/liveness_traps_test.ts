/**
 * Each trap is a crowded kernel with a far site, in which one pair only looks dead there. In a second version of it,
 * s[10:11] really is dead.
 */

import assert from "node:assert/strict";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { eachSite } from "../../lib/passes/pass.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { listing } from "../support/cases.ts";
import { epilogue, filler, hash, KERNEL_DEFAULTS, PROLOGUE, resultOf } from "../support/crowded.ts";
import { buildProgram } from "../support/program.ts";

const TOP = ["s104", "s105"];
const VCC = ["vcc_lo", "vcc_hi"];
const READ = hash(...TOP);
const KILL = "s_mov_b64 s[104:105], 5";
const FALSE = "s_cmp_eq_u32 s3, 0";
const LOAD = "ds_load_2addr_b32 v[2:3], v1 offset0:1";
const MOVE = "v_mov_b32 v5, 0x12345";

/** A block of its own, long enough for a far jump with all three waits. */
const SITE = `s_cbranch_execz site\nsite:\n${LOAD}\n${MOVE}\n${MOVE}\n${MOVE}\ns_cbranch_execz past\npast:\n@DEAD`;

const TRAPS = [
  {
    name: "a loop reads it before the site",
    code: `s_mov_b32 s3, 3\nloop:\n${READ}\n${SITE}\ns_sub_co_u32 s3, s3, 1\ns_cbranch_scc0 loop`,
  },
  { name: "execz may skip the write", code: `${SITE}\ns_cbranch_execz join\n${KILL}\njoin:\n${READ}` },
  {
    name: "a branch that is taken skips the write",
    code: `${SITE}\n${FALSE}\ns_cbranch_scc0 join\n${KILL}\njoin:\n${READ}`,
  },
  {
    name: "a long branch skips the write",
    code: `${SITE}\n${hash("s4", "s5")}\ns_get_pc_i64 s[4:5]\npc:\ns_add_nc_u64 s[4:5], s[4:5], lit64({join - pc})
      s_set_pc_i64 s[4:5]\n${KILL}\njoin:\ns_mov_b64 s[4:5], 0\n${READ}`,
  },
  { name: "s_add_pc_i64 skips the write", code: `${SITE}\ns_add_pc_i64 4\n${KILL}\n${READ}` },
  {
    name: "a jump through a table is unresolved",
    code: `${SITE}\n${hash("s4", "s5")}\ns_get_pc_i64 s[4:5]\npc:\ns_add_nc_u64 s[4:5], s[4:5], lit64({data - pc})
      s_load_b64 s[4:5], s[4:5], 0\ns_wait_kmcnt 0\ns_set_pc_i64 s[4:5]\n${KILL}\njoin:\ns_mov_b64 s[4:5], 0\n${READ}`,
    rest: ".data 8\n.pointer 0, join",
  },
  {
    name: "a computed jump is unresolved, and pins the code",
    code: `${SITE}\n${
      hash("s4", "s5")
    }\ns_bfe_u32 s3, s6, 0x20000\ns_get_pc_i64 s[4:5]\npc:\ns_add_co_u32 s3, s3, lit({lo join - pc})
      s_and_not1_b32 s3, s3, 3\ns_add_co_u32 s4, s4, s3\ns_add_co_ci_u32 s5, s5, 0\ns_set_pc_i64 s[4:5]
      ${KILL}\njoin:\ns_mov_b64 s[4:5], 0\ns_mov_b32 s3, 0\n${READ}`,
    before: hash("s3"),
    isPinned: true,
    // It may land on any instruction, so no window is wide enough for the far jump that the dead pair would serve.
    hasNoRoom: true,
  },
  {
    name: "a callee reads it",
    code: `${SITE}\n${hash("s30", "s31")}\ns_call_i64 s[30:31], f\ns_mov_b64 s[30:31], 0\n${KILL}`,
    rest: `.function f\n${READ}\ns_set_pc_i64 s[30:31]`,
  },
  {
    name: "the caller keeps it, and the site's function never names it",
    code: `s_call_i64 s[30:31], f\ns_mov_b64 s[30:31], 0\n${READ}`,
    rest: `.function f\n${SITE}\ns_set_pc_i64 s[30:31]`,
  },
  {
    name: "a tail callee reads it",
    code: `s_call_i64 s[30:31], f\ns_mov_b64 s[30:31], 0\n${KILL}`,
    rest: `.function g\n${READ}\ns_set_pc_i64 s[30:31]\n.function f\n${SITE}\ns_branch g`,
  },
  { name: "a trap handler may read it", code: `${SITE}\ns_cbranch_execnz fine\ns_trap 2\nfine:\n${KILL}` },
  {
    name: "s_rfe_i64 leaves for unknown code",
    code: `${SITE}\ns_cbranch_execnz fine\ns_rfe_i64 s[4:5]\nfine:\n${KILL}`,
  },
  { name: "execution runs on into the next symbol", code: `${SITE}\n.function next\n${READ}` },
  { name: "the reader is beyond the symbol's size", code: `${SITE}\n${READ}`, kernel: { size: 16 } },
  {
    name: "s_movrels reads it",
    code: `${SITE}\ns_mov_b32 m0, 100\ns_nop 0\ns_movrels_b32 s3, s4\n${KILL}`,
    before: hash("s3"),
    keeps: hash("s3"),
  },
  {
    name: "s_movreld names it, and writes elsewhere",
    code: `${SITE}\ns_mov_b32 m0, 2\ns_nop 0\ns_movreld_b64 s[100:101], s[4:5]\n${hash("s100", "s101")}`,
    pair: ["s100", "s101"],
  },
  ...[
    "s_cmov_b64 s[104:105], 0",
    "s_cmov_b32 s104, 0\ns_cmov_b32 s105, 0",
    "s_cmovk_i32 s104, 0\ns_cmovk_i32 s105, 0",
    "s_addk_co_i32 s104, 1\ns_addk_co_i32 s105, 1",
    "s_mulk_i32 s104, 3\ns_mulk_i32 s105, 3",
    "s_bitset0_b32 s104, 3\ns_bitset1_b32 s105, 3",
    "s_bitset1_b64 s[104:105], 40",
    "s_fmac_f32 s104, s4, s5\ns_fmac_f16 s105, s4, s5",
    "s_add_f16 s104, s4, s5\ns_cvt_f16_f32 s105, s4",
  ].map((write) => ({ name: `${write.split(" ")[0]} does not kill it`, code: `${SITE}\n${FALSE}\n${write}\n${READ}` })),
  {
    name: "s_setreg_b32 reads its destination field",
    code: `s_mov_b64 s[104:105], 0\n${SITE}\ns_setreg_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), s104\n${KILL}`,
  },
  { name: "v_writelane_b32 reads it", code: `${SITE}\nv_writelane_b32 v4, s105, 3\n${KILL}` },
  {
    name: "a 64-bit source reads its high half",
    code: `${SITE}\ns_mov_b32 s104, 0\ns_bcnt1_i32_b64 s104, s[104:105]\n${hash("s104")}\n${KILL}`,
  },
  {
    name: "a buffer descriptor covers it",
    code:
      `s_mov_b64 s[96:97], s[0:1]\ns_mov_b64 s[98:99], 2\n${SITE}\ns_wait_idle\nbuffer_load_b32 v4, off, s[96:99], null\ns_wait_idle\ns_mov_b64 s[96:97], 0`,
    pair: ["s98", "s99"],
    keeps: hash("s96", "s97"),
  },
  {
    name: "a tensor descriptor covers it",
    code: `${SITE}\ns_cbranch_execnz fine\ntensor_store_from_lds s[4:7], s[92:99]\nfine:`,
    pair: ["s98", "s99"],
  },
  {
    name: "s_load_b96 writes only half of it",
    code: `${SITE}\n${hash("s96", "s97")}\ns_load_b96 s[96:98], s[0:1], 0\ns_wait_kmcnt 0\n${hash("s98", "s99")}`,
    pair: ["s98", "s99"],
  },
  { name: "a lane mask is one register", code: `${SITE}\nv_cmp_eq_u32_e64 s104, 3, v0\ns_wait_idle\n${READ}` },
  {
    name: "a WMMA scale reads it",
    code:
      `${SITE}\ns_cbranch_execnz fine\nv_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[32:47], 0, s104, s105\ns_wait_alu depctr_va_vdst(0)\nfine:\n${KILL}`,
  },
  {
    name: "the second half of a VOPD reads it",
    code: `${SITE}\nv_dual_mov_b32 v5, v0 :: v_dual_mov_b32 v4, s105\n${KILL}`,
  },
  {
    name: "a compare writes vcc_lo, and not vcc_hi",
    code: `${SITE}\nv_cmp_eq_u32 vcc_lo, 3, v0\ns_wait_idle\n${hash(...VCC)}`,
    pair: VCC,
  },
  ...[
    "s_cbranch_vccz join\nv_mov_b32 v4, 1\njoin:",
    "v_cndmask_b32 v4, 1, v0, vcc_lo",
    "v_dual_mov_b32 v5, v1 :: v_dual_cndmask_b32 v4, 1, v0",
    "v_add_co_ci_u32 v4, vcc_lo, 1, v0, vcc_lo",
    "v_div_fmas_f32 v4, 1.0, 2.0, 4.0",
  ].map((read) => ({
    name: `${read.split(" ")[0]} reads VCC`,
    code: `${SITE}\n${read}\ns_wait_idle\ns_mov_b64 vcc, 0`,
    pair: VCC,
  })),
  {
    name: "a scalar load may still write it",
    code: `s_load_b64 s[104:105], s[0:1], 0\n${SITE}\ns_wait_kmcnt 0`,
    wait: /s_wait_kmcnt/,
  },
  {
    name: "a message's answer may still write it",
    code: `s_sendmsg_rtn_b64 s[104:105], sendmsg(MSG_RTN_GET_REALTIME)\n${SITE}\ns_wait_kmcnt 0`,
    wait: /s_wait_kmcnt/,
  },
  {
    name: "a load may be replayed from it",
    code: `s_mov_b64 s[104:105], s[0:1]\nglobal_load_b32 v6, v1, s[104:105]\n${SITE}\ns_wait_loadcnt 0`,
    wait: /s_wait_xcnt/,
  },
  {
    name: "a VALU may still be reading it",
    code: `v_mov_b32 v4, s104\n${SITE}`,
    wait: /s_wait_alu depctr_va_sdst\(0\)/,
  },
  {
    name: "another pass's code reads it",
    code: `${SITE}\ns_sleep 1\n${KILL}`,
    pass: {
      name: "peek",
      matches: ({ name }) => name === "s_sleep",
      plan: eachSite((site) => ({ kind: "edit", site, replace: "s_cmp_eq_u32 s104, s105" })),
      changes: ["scc"],
    },
  },
  {
    name: "widening forwards moves its next write into the body",
    code:
      `s_cbranch_execz site\nsite:\n${LOAD}\ns_mov_b64 s[104:105], 0x100\ns_cbranch_execz past\npast:\n@DEAD\n${READ}`,
    hasSafeWindow: true,
  },
  {
    name: "widening backwards moves its last read into the body",
    code: `s_cbranch_execz site\nsite:\n${READ}\n${LOAD}\ns_cbranch_execz past\npast:\n@DEAD\n${KILL}`,
    hasSafeWindow: true,
  },
];

function build({ code, before = "", keeps = "", rest = "", pair = TOP, kernel = {} }, hasDeadPair) {
  const dead = hasDeadPair ? "s_mov_b64 s[10:11], 3" : "";
  const text = `${PROLOGUE}\n${code}\n${epilogue(pair)}\n${rest}\n${filler()}`.replace(
    "@DEAD",
    `${dead}\n${before}\n${keeps}`,
  );
  return buildProgram(text, { ...KERNEL_DEFAULTS, ...kernel });
}

for (const trap of TRAPS) {
  Deno.test(`a pair only looks dead: ${trap.name}`, async () => {
    const passes = trap.pass === undefined ? DEFAULT_PASSES : [trap.pass, ...DEFAULT_PASSES];
    const rewrite = async (source, choices) => {
      const result = await rewriteObject(source, uniformPlan(passes, choices));
      if (result.bytes !== undefined) assert.deepEqual(resultOf(result.bytes, "a0"), resultOf(source, "b0"));
      return { ...result, site: result.sites.find(({ pass }) => pass === "ds-2addr") };
    };
    const setPc = { placement: "trampoline", farJump: "set-pc" };

    const roomy = await rewrite(build(trap, true), setPc);
    assert.deepEqual(roomy.refusals.map(({ code }) => code), trap.hasNoRoom ? ["no-route"] : []);
    if (!trap.hasNoRoom) {
      assert.match(roomy.site.placement, /set-pc|gateway/);
      assert.ok(roomy.site.borrowed.some(({ registers }) => registers === "s[10:11]"));
    }

    const crowded = build(trap, false);
    const far = await rewrite(crowded, setPc);
    if (trap.wait !== undefined) {
      assert.deepEqual(far.site.borrowed, [{ registers: "s[104:105]", source: "dead", use: "jump" }]);
      assert.match(
        listing(far.bytes),
        new RegExp(`${trap.wait.source}.*\\n(  s_wait.*\\n)*  s_get_pc_i64 s\\[104:105\\]`),
      );
    } else if (trap.hasSafeWindow) {
      assert.equal(far.site.placement, "gateway");
    } else {
      assert.deepEqual(far.refusals.map(({ code, kernel }) => [code, typeof kernel]), [["no-scratch-sgpr", "string"]]);
    }

    const chained = await rewrite(crowded, { placement: "trampoline", farJump: "islands" });
    assert.deepEqual([chained.site.placement, chained.site.borrowed], ["islands", []]);
    const moved = await rewrite(crowded, { placement: "relocate" });
    if (trap.isPinned) assert.equal(moved.refusals[0].code, "function-pinned");
    else assert.equal(moved.site.placement, "relocated");
  });
}
