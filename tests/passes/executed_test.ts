import assert from "node:assert/strict";
import { BUILT_IN_PASSES } from "../../lib/passes/list.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { checkSite, execute, kernelAround, randomWords, SETTINGS } from "./harness.ts";

/** Floats from far below the smallest E5M3 to above the largest. */
const FLOATS = randomWords(0x9fffffff).map((word) => word + 0x30000000);
const BYTES = randomWords(-1).map((word) => word & 0xfefefefe);
const SCALES = "v_mov_b32 v120, 0x7f807e81\nv_add_nc_u32 v121, 0x7e7f807f, 0\nv_lshrrev_b32 v122, 7, v0";
/** The lanes of A and of B get different scales. */
const LANE_SCALES = `${SCALES}\nv_add_nc_u32 v120, v120, v122`;
const WMMA = "v[24:31], v[32:47], v[48:63], v[64:71]";
const WMMA_F16 = "v[24:27], v[32:47], v[48:63], v[64:67]";

/**
 * By pass. The original must meet the pass's erratum on A0, unless `erratum` says otherwise. A site that `needsLane`
 * does so only with some lane on; one that `needsSgpr` cannot do without that many dead ones; one with `vgprs` borrows some.
 */
const SITES = {
  "clause": [{ code: "s_clause 1\nglobal_load_b32 v20, v8, s[0:1]\nglobal_load_b32 v21, v9, s[0:1]" }],
  "cluster-load": [
    { code: "s_mov_b32 m0, 0x50001\ncluster_load_b64 v[20:21], v8, s[0:1] offset:16", needsSgpr: 1 },
    { code: "s_mov_b32 m0, 1\ncluster_load_async_to_lds_b32 v9, v8, s[0:1] offset:32", needsSgpr: 1 },
    {
      early: "v_mov_b32 v1, 0\nv_add_nc_u64 v[10:11], s[0:1], v[0:1]",
      code: "s_set_vgpr_msb 0xc0\ns_mov_b32 m0, 1\ncluster_load_b128 v[20:23], v[10:11], off offset:64",
      fewRegisters: "s_mov_b32 m0, 1\ncluster_load_b128 v[20:23], v[10:11], off offset:64",
    },
  ],
  "barrier-isfirst": [{
    code: "s_barrier_signal_isfirst -3\ns_wait_kmcnt 0\ns_barrier_wait -3\ns_cmp_eq_u32 0, 0",
    launch: { groups: 2, clusterSize: 2 },
  }],
  "ds-2addr": [
    { code: "ds_load_2addr_b64 v[20:23], v9 offset0:1 offset1:0", needsLane: true },
    { code: "ds_store_2addr_b64 v9, v[20:21], v[22:23] offset1:1", needsLane: true },
    { code: "ds_storexchg_2addr_rtn_b32 v[20:21], v8, v22, v23 offset0:1 offset1:3", erratum: undefined },
    // Each half overwrites a source of the other. Under mixed banks none does.
    ...[
      "ds_storexchg_2addr_rtn_b32 v[20:21], v8, v21, v20 offset0:1 offset1:3",
      "ds_storexchg_2addr_rtn_b32 v[8:9], v8, v9, v22 offset0:2",
      "ds_storexchg_2addr_rtn_b64 v[8:11], v8, v[10:11], v[8:9] offset1:1",
    ].map((code) => ({ code: `s_set_vgpr_msb 0\n${code}`, erratum: undefined, vgprs: true })),
    ...[
      "ds_load_2addr_stride64_b64 v[20:23], v8 offset1:128",
      "ds_store_2addr_stride64_b64 v8, v[20:21], v[22:23] offset0:129 offset1:128",
      "s_set_vgpr_msb 0\nds_storexchg_2addr_stride64_rtn_b64 v[8:11], v8, v[20:21], v[8:9] offset0:128",
    ].map((code) => ({ code, erratum: undefined, vgprs: true })),
  ],
  "ds-addtid": [
    { code: "s_mov_b32 m0, 0xfff10000\nds_load_addtid_b32 v20 offset:96" },
    { code: "s_mov_b32 m0, 0x10010\nds_store_addtid_b32 v20 offset:8", vgprs: true },
    { code: "s_mov_b32 m0, 0x10000\nds_load_b32 v20, v8\nds_load_addtid_b32 v20" },
  ],
  "tensor-multicast": [{ code: "tensor_load_to_lds s[12:15], s[24:31]", needsSgpr: 1 }],
  "memory-fence": [{
    code: `global_store_b32 v8, v20, s[2:3]
      s_wait_storecnt 0
      global_store_b32 v8, v21, s[2:3] scope:SCOPE_DEV
      global_load_b32 v22, v8, s[2:3] scope:SCOPE_DEV
      s_wait_loadcnt 0
      global_inv scope:SCOPE_SE`,
    // The emulator has no caches.
    erratum: undefined,
  }],
  "flat-scratch-base": [
    { code: "s_add_nc_u64 s[20:21], s[22:23], src_flat_scratch_base_hi" },
    { code: "v_add_nc_u64 v[20:21], src_flat_scratch_base_lo, v[22:23]" },
    { code: "v_lshl_add_u64 v[20:21], src_flat_scratch_base_hi, 1, src_flat_scratch_base_hi" },
    { code: "v_add_nc_u64 v[20:21], src_flat_scratch_base_hi, v[20:21]" },
    { code: "v_cmp_lt_u64 s20, v[20:21], src_flat_scratch_base_lo" },
    { code: "v_dual_add_f64 v[20:21], src_flat_scratch_base_lo, v[24:25] :: v_dual_mov_b32 v27, v30", needsSgpr: 2 },
  ],
  "add-pc": [{ code: "s_add_pc_i64 4\nv_mov_b32 v20, 1\nv_mov_b32 v21, 2" }],
  "wmma-prefix": [{ code: `v_wmma_f32_16x16x128_f8f6f4 ${WMMA} matrix_b_fmt:MATRIX_FMT_BF8` }],
  "wmma-k128": [
    { code: `v_wmma_f32_16x16x128_fp8_bf8 ${WMMA} neg_lo:[0,0,1]` },
    { code: `v_wmma_f16_16x16x128_bf8_fp8 ${WMMA_F16} neg_lo:[0,0,1] neg_hi:[0,0,1]`, vgprs: true },
    { code: "v_wmma_f16_16x16x128_fp8_bf8 v[32:35], v[32:47], v[48:63], 0", vgprs: true },
    { code: "v_wmma_f16_16x16x128_fp8_fp8 v[24:27], v[32:47], v[48:63], 1.0 neg_lo:[0,0,1]", vgprs: true },
  ],
  "wmma-k-split": [
    { code: `v_wmma_f32_16x16x128_fp8_bf8 ${WMMA} neg_lo:[0,0,1]` },
    { code: "s_set_vgpr_msb 0\nv_wmma_f32_16x16x128_fp8_bf8 v[40:47], v[32:47], v[48:63], 0", vgprs: true },
  ].map((site) => ({
    ...site,
    erratum: "wmma-k128",
    optIn: ["wmma-k-split"],
    // Every sum of these is exact, so the extra rounding does not show.
    data: randomWords(0xc0c0c0c0).map((word, n) => (n >> 8) % 32 === 8 ? word & 0xc0000000 : word),
  })),
  "wmma-m-split": [
    { code: "v_wmma_f32_32x16x128_f4 v[24:39], v[40:55], v[56:63], v[64:79]" },
    { early: LANE_SCALES, code: "v_wmma_scale_f32_32x16x128_f4 v[24:39], v[40:55], v[56:63], v[64:79], v120, v121" },
    ...["v[48:63], v[40:55], v[64:71], 0", "v[56:71], v[40:55], v[56:63], v[48:63]"].map((operands) => ({
      code: `s_set_vgpr_msb 0\nv_wmma_f32_32x16x128_f4 ${operands}`,
      vgprs: true,
    })),
    {
      early: `${LANE_SCALES}\nv_mov_b32 v119, v121`,
      code: "s_set_vgpr_msb 0\nv_wmma_scale_f32_32x16x128_f4 v[112:127], v[40:55], v[56:63], v[64:79], v119, v120",
      vgprs: true,
    },
  ],
  "fp8-e5m3": [
    { code: "v_cvt_pk_fp8_f32 v20.h, v20, v21 op_sel:[0,0,1] clamp", data: FLOATS, vgprs: true },
    { code: "v_cvt_pk_fp8_f32 v20.l, 0x47e80001, 2.0 clamp", vgprs: true },
    { code: "v_cvt_sr_fp8_f32 v20, v21, v22 byte_sel:2 clamp", data: FLOATS, vgprs: true },
    { code: "v_cvt_sr_fp8_f32 v20, v20, s9 byte_sel:1 clamp", data: FLOATS, vgprs: true },
    { code: "v_cvt_f32_fp8 v20, v20 byte_sel:1 clamp", data: BYTES, vgprs: true },
    { code: "v_cvt_f32_fp8_e64_dpp v20, v20 byte_sel:2 clamp row_shl:3 bank_mask:0xd", data: BYTES, vgprs: true },
    { code: "v_cvt_pk_fp8_f32_e64_dpp v20.h, v21, v22 op_sel:[0,0,1] clamp row_shr:1 fi:1", data: FLOATS, vgprs: true },
    { code: "v_cvt_pk_fp8_f32_e64_dpp v20.l, v20, v22 clamp dpp8:[7,6,5,4,3,2,1,0]", data: FLOATS, vgprs: true },
    {
      code: "v_cvt_sr_fp8_f32_e64_dpp v20, v21, v22 byte_sel:1 clamp row_shl:2 bound_ctrl:1",
      data: FLOATS,
      vgprs: true,
    },
  ],
  "scale-src2": [{ early: LANE_SCALES, code: ".long 0xcc350000, 0x0002f378, 0xcc330018, 0x05026120" }],
  "mode-write": [{ code: "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 3\nv_mul_f32 v20, 0x3f9e0652, v21" }],
  "wmma-hazard": [{ code: "v_wmma_f32_16x16x64_fp8_fp8 v[24:31], v[32:39], v[48:55], v[64:71]\nv_mov_b32 v24, 0" }],
  "perm-follower": [{ code: "v_perm_pk16_b4_u4 v[20:21], v22, v23, v[24:25]\ns_nop 0", erratum: undefined }],
  "half-write": [{ code: "v_exp_f16 v20.l, 1.0\nv_mov_b16 v20.h, v21.l", erratum: undefined }],
  "entry-prologue": [{ code: "v_mov_b32 v20, v21", erratum: undefined, optIn: ["entry-prologue"] }],
};

Deno.test("every pass that edits has executed sites", () => {
  const missing = BUILT_IN_PASSES.map(({ name }) => name).filter((name) => !(name in SITES));
  // One only warns, one only refuses, and the others are executed in tests of their own.
  const elsewhere = ["bank-switch", "null-prefetch", "packed-fma", "tensor-count", "tensor-mask-b0"];
  assert.deepEqual(missing.sort(), [...elsewhere, "cvt-scale16", "unconfirmed"].sort());
});

for (const [pass, sites] of Object.entries(SITES)) {
  sites.forEach((site, n) => {
    for (const [name, setting] of Object.entries(SETTINGS)) {
      Deno.test(`${pass} ${n + 1} gives B0's results on A0, with ${name}`, async () => {
        const results = await checkSite({
          erratum: site.needsLane && setting.exec === "0" ? undefined : pass,
          ...site,
          code: setting.vgprs < 1024 && site.fewRegisters || site.code,
        }, site.needsSgpr && setting.sgprs === 106 ? { deadSgprs: [60, 60 + site.needsSgpr], ...setting } : setting);
        for (const { siteCounts, sites } of results) {
          assert.ok(siteCounts[pass] > 0);
          const { borrowed } = sites.find((record) => record.pass === pass);
          const hasNoDeadSgpr = setting.loan === "spill" && !site.needsSgpr;
          if (hasNoDeadSgpr) assert.ok(borrowed.every(({ source }) => source === "spill"));
          if (!site.vgprs) continue;
          assert.equal(borrowed.find(({ registers }) => registers.startsWith("v")).source, setting.loan);
        }
      });
    }
  });
}

Deno.test("cvt-scale16 refuses what fails on A0", async () => {
  const code = "v_cvt_scale_pk8_f32_fp8 v[24:31], v[20:21], v22 scale_sel:8";
  const source = kernelAround({ code }, SETTINGS["registers to spare"]);
  assert.equal(execute(source, "a0").fault.erratum, "cvt-scale16");
  assert.deepEqual((await rewriteObject(source)).refusals.map(({ pass }) => pass), ["cvt-scale16"]);
});

Deno.test("tensor-multicast leaves the mask's register alone where another group has it too", async () => {
  await checkSite({ code: "tensor_load_to_lds s[24:27], s[24:31]" }, SETTINGS["registers to spare"]);
});
