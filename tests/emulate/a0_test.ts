import assert from "node:assert/strict";
import { kernelCase, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { faultOf } from "./support.ts";

const A0 = { stepping: "a0", onTensor() {} };
const OPERANDS = "v[8:15], v[16:31], v[32:47], v[8:15]";
const SCALED = `v_wmma_scale_f32_16x16x128_f8f6f4 ${OPERANDS}, 0, 0`;
const SCALED_FP4 = "v_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[16:23], v[32:39], v[8:15], 0, 0 " +
  "matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4";
const F16 = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[32:39], v[8:15]";
const FP8 = "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[32:39], v[8:15]";
const EXPERT = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2";
const SET_MODE = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1";
const nops = (count) => `.repeat ${count}, v_nop`;

/** The erratum, code that meets it, and the nearest code that does not. */
const ERRATA = [
  ["clause", "s_clause 0", "s_nop 0"],
  ["add-pc", "s_add_pc_i64 0", "s_branch 0"],
  ["barrier-isfirst", "s_barrier_signal_isfirst -3", "s_barrier_signal_isfirst -1"],
  ["cluster-load", ...["1", "0x10000"].map((m0) => `s_mov_b32 m0, ${m0}\ncluster_load_b32 v2, v1, s[0:1]`)],
  ["cluster-load", ...["2", "0"].map((m0) => `s_mov_b32 m0, ${m0}\ncluster_load_async_to_lds_b8 v2, v1, s[0:1]`)],
  ["ds-addtid", ...["0x10000", "0xff00"].map((m0) => `s_mov_b32 m0, ${m0}\nds_load_addtid_b32 v2`)],
  ["ds-2addr", ...[2, 4].map((address) => `v_mov_b32 v1, ${address}\nds_load_2addr_b32 v[2:3], v1 offset1:1`)],
  ["ds-2addr", ...[4, 8].map((address) => `v_mov_b32 v1, ${address}\nds_store_2addr_stride64_b64 v1, v[2:3], v[4:5]`)],
  [
    "tensor-multicast",
    ...["load_to", "store_from"].map((verb) => `s_mov_b32 s4, 1\ntensor_${verb}_lds s[0:3], s[4:11]`),
  ],
  ["mode-write", `v_nop\n${SET_MODE}`, `${nops(2)}\n${SET_MODE}`],
  ["mode-write", `${nops(2)}\ns_nop 0\ns_setreg_b32 hwreg(1, 0, 2), s0`, EXPERT],
  ["flat-scratch-base", ...["hi", "lo"].map((half) => `s_mov_b64 s[0:1], src_flat_scratch_base_${half}`)],
  ["flat-scratch-base", "v_mov_b64 v[2:3], src_flat_scratch_base_lo", "v_mov_b32 v2, src_flat_scratch_base_hi"],
  ["flat-scratch-base", "v_mov_b64 v[2:3], src_flat_scratch_base_hi", "v_mov_b64 v[2:3], 231"],
  ...["v_cvt_f32_fp8_e64 v2, v1", "v_cvt_pk_fp8_f32 v2.l, v1, v1", "v_cvt_sr_fp8_f32 v2, v1, v1"]
    .map((text) => ["fp8-e5m3", `${text} clamp`, text]),
  ["cvt-scale16", ...[4, 3].map((selector) => `v_cvt_scale_pk8_f16_fp4 v[4:7], v1, v2 scale_sel:${selector}`)],
  ["scale-src2", ...[0x00010080, 0x04010080].map((word) => `.long 0xcc350000, ${word}, 0xcc330008, 0x04224110`)],
  ["wmma-prefix", `v_wmma_f32_16x16x128_f8f6f4 ${OPERANDS}`, SCALED],
  ["wmma-k128", `v_wmma_f32_16x16x128_fp8_bf8 ${OPERANDS}`, FP8],
  ["wmma-k128", "v_wmma_f16_16x16x128_bf8_bf8 v[8:11], v[16:31], v[32:47], 0", FP8],
  ["wmma-m-split", "v_wmma_f32_32x16x128_f4 v[48:63], v[16:31], v[32:39], 0", SCALED_FP4],
  ["wmma-m-split", "v_wmma_scale_f32_32x16x128_f4 v[48:63], v[16:31], v[32:39], 0, 0, 0", SCALED_FP4],

  ...[
    [F16, 4, "v_mov_b32 v1, v15"],
    [F16, 4, "v_mov_b32 v8, 0"],
    [F16, 4, "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v39, 0"],
    [F16, 5, "v_wmma_f32_16x16x32_f16 v[48:55], v[8:15], v[32:39], 0"],
    [FP8, 4, "v_readfirstlane_b32 s0, v8"],
    [SCALED, 8, "v_mov_b32 v1, v8"],
    [SCALED_FP4, 4, "v_mov_b32 v1, v8"],
    ["v_wmma_i32_16x16x64_iu8 v[8:15], v[16:23], v[32:39], 0", 8, "v_mov_b32 v1, v8"],
    ["v_swmmac_f32_16x16x64_f16 v[8:15], v[16:23], v[32:47], v2", 2, "v_mov_b32 v2, 0"],
  ].map(([producer, slots, consumer]) => [
    "wmma-hazard",
    ...[slots - 1, slots].map((count) => `${producer}\n${nops(count)}\ns_nop 7\n${consumer}`),
  ]),
  [
    "wmma-hazard",
    ...[0, 1].map((exec) => `${F16}\ns_mov_b32 exec_lo, ${exec}\n.repeat 4, v_mov_b32 v1, 0\nv_readlane_b32 s0, v8, 0`),
  ],
  ["wmma-hazard", `${F16}\nv_mov_b32 v1, v8`, `${F16}\ns_set_vgpr_msb 1\nv_mov_b32 v1, v8`],
  ["wmma-hazard", `${F16}\nv_mov_b32 v16, 0`, `${F16}\n${F16}\nv_mov_b32 v1, v16`],
  ["wmma-hazard", ...["0xff9f", "0x0f9f"].map((wait) => `${EXPERT}\n${FP8}\ns_wait_alu ${wait}\nds_store_b32 v1, v8`)],
  ["wmma-hazard", `${EXPERT}\n${FP8}\n${FP8}`, `${FP8}\n${FP8}\n${EXPERT}\ns_wait_idle\n${F16}\n${F16}`],
];

Deno.test("Wave fails on A0 at each erratum, and neither on B0 nor in the code next to it", () => {
  for (const [erratum, meets, avoids] of ERRATA) {
    const fault = faultOf(meets, A0);
    assert.deepEqual([fault?.kind, fault?.erratum], ["erratum", erratum], meets);
    assert.equal(faultOf(meets, { ...A0, stepping: "b0" }), undefined, meets);
    assert.equal(faultOf(avoids, A0), undefined, avoids);
  }
});

Deno.test("Wave runs on A0 what only earns a warning, and a kernel with no entry prologue", () => {
  const text = "global_load_b32 v2, v1, s[0:1]\ns_monitor_sleep 0x8000\ns_get_barrier_state s0, -1\ns_sethalt 0";
  assert.equal(faultOf(text, A0), undefined);
});

Deno.test("runKernel() fails on A0 at the first instruction of a compiled kernel", () => {
  const tile = kernelCase("tile");
  const { fault, instructions } = runCase(Deno.readFileSync(tile.objects[0]), tile, { stepping: "a0" });
  assert.deepEqual([fault.erratum, fault.instruction, instructions], ["mode-write", "s_setreg_imm32_b32", 0]);
});
