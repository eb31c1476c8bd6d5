import assert from "node:assert/strict";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { buildProgram } from "../support/program.ts";
import { accepts, pair, rejects } from "./pairs.ts";

/** The errata of a program that is verified against itself. */
function errata(text) {
  const bytes = buildProgram(`${text}\ns_endpgm`, { vgprCount: 1024 });
  return verifyRewrite(bytes, bytes).violations.map((violation) => violation.erratum ?? violation.kind);
}

const WAIT = "s_wait_alu 0xf9f";
const TENSOR = "tensor_load_to_lds s[12:15], s[24:31]";
const STORE = "tensor_store_from_lds s[12:15], s[24:31]";
const PERMUTE = "v_perm_pk16_b4_u4 v[0:1], v2, v3, v[4:5]";
const MASK = "s_pack_hh_b32_b16 s24, 0, s24";
const CLUSTER = "cluster_load_b32 v0, v1, s[0:1]";
const MODE = "s_setreg_imm32_b32 hwreg(1, 24, 1), 1";
const bypassed = (guard, rest) => `s_cbranch_scc0 skip\n${guard}\nskip:\n${rest}`;

/** By erratum: programs that have it, and programs that only look so. */
const CASES = {
  "clause": [["s_clause 1"], ["s_branch end\ns_clause 1\nend:", "s_mov_b32 s0, 0xbf850001"]],
  "cluster-load": [
    [CLUSTER, bypassed("s_pack_hh_b32_b16 m0, 0, m0", CLUSTER), `s_and_b32 m0, m0, 1\n${CLUSTER}`],
    [`s_pack_hh_b32_b16 m0, 0, m0\n${CLUSTER}`],
  ],
  "barrier-isfirst": [["s_barrier_signal_isfirst -3"], ["s_barrier_signal_isfirst -1", "s_barrier_signal_isfirst m0"]],
  "ds-2addr": [["ds_load_2addr_stride64_b64 v[0:3], v4", "ds_storexchg_2addr_rtn_b32 v[0:1], v2, v3, v4"], []],
  "ds-addtid": [["ds_load_addtid_b32 v0", "ds_store_addtid_b32 v0"], []],
  "tensor-multicast": [
    [
      TENSOR,
      `${MASK}\n${TENSOR}`,
      `${MASK}\ns_wait_alu 0xf9f\n${TENSOR}`,
      `s_pack_hh_b32_b16 s12, 0, s12\ns_wait_idle\n${TENSOR}`,
      bypassed(MASK, `s_wait_idle\n${TENSOR}`),
    ],
    [`${MASK}\ns_wait_alu depctr_sa_sdst(0)\n${TENSOR}`, "tensor_store_from_lds s[12:15], s[24:31]"],
  ],
  "scale-src2": [[`.long 0xcc350000, 0x00010080, 0xcc330008, 0x0c228128\n${WAIT}`], []],
  "mode-write": [
    [MODE, `v_nop\ns_nop 0\n${MODE}`, bypassed("v_nop", `v_nop\n${MODE}`), "s_setreg_b32 hwreg(1), s0"],
    [`v_nop\nv_nop\n${MODE}`, "s_setreg_imm32_b32 hwreg(26), 2"],
  ],
  "flat-scratch-base": [
    [".long 0xbe8001e7", "v_mov_b64 v[0:1], src_flat_scratch_base_lo", ".long 0xd6520000, 0x03990102"],
    ["s_mov_b64 s[0:1], src_flat_scratch_base_lo", "v_mov_b32 v0, src_flat_scratch_base_hi", "v_mov_b64 v[0:1], 230"],
  ],
  "bank-switch": [
    [`v_nop\nv_nop\n${MODE}\ns_set_vgpr_msb 0`, `v_nop\nv_nop\n${MODE}\ns_delay_alu 0\ns_set_vgpr_msb 0`],
    [`v_nop\nv_nop\n${MODE}\ns_nop 0\ns_set_vgpr_msb 0`],
  ],
  "tensor-count": [
    [
      `.repeat 12, ${STORE}`,
      `top:\n${STORE}\ns_cbranch_scc0 top`,
      `.repeat 11, ${STORE}\ns_wait_tensorcnt 11\n${STORE}`,
    ],
    [`.repeat 11, ${STORE}`, `top:\n${STORE}\ns_wait_tensorcnt 10\ns_cbranch_scc0 top`],
  ],
  "half-write": [
    ["v_rcp_f16 v1.l, v2.l\nv_nop\nv_mov_b16 v1.h, 0"],
    ["v_rcp_f16 v1.l, v2.l\nv_nop\nv_mov_b16 v1.l, 0", `v_rcp_f16 v1.l, v2.l\n${WAIT}\nv_mov_b16 v1.h, 0`],
  ],
  "null-prefetch": [
    ["global_prefetch_b8 v[0:1], off", bypassed("v_mov_b32 v1, 0", "global_prefetch_b8 v[0:1], off")],
    ["v_mov_b32 v1, 0\nglobal_prefetch_b8 v[0:1], off"],
  ],
  "perm-follower": [[PERMUTE], [`${PERMUTE}\nv_nop`]],
  "add-pc": [["s_add_pc_i64 0"], []],
  "wmma-prefix": [[`v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[16:31], v[32:47], 0\n${WAIT}`], []],
  "wmma-k128": [[`v_wmma_f16_16x16x128_bf8_fp8 v[0:3], v[16:31], v[32:47], 0\n${WAIT}`], []],
  "wmma-m-split": [[`v_wmma_scale16_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0, 0, 0\n${WAIT}`], []],
  "fp8-e5m3": [
    ["v_cvt_pk_fp8_f32 v0.l, v1, v2 clamp", "v_cvt_sr_fp8_f32 v0, v1, v2 clamp", "v_cvt_f32_fp8_e64 v0, v1 clamp"],
    ["v_cvt_pk_fp8_f32 v0.l, v1, v2", "v_cvt_f32_fp8_e32 v0, v1"],
  ],
  "cvt-scale16": [
    ["v_cvt_scale_pk8_f32_fp8 v[0:7], v[8:9], v10 scale_sel:8", "v_cvt_scale_pk8_f32_fp4 v[0:7], v8, v10 scale_sel:4"],
    ["v_cvt_scale_pk8_f32_fp8 v[0:7], v[8:9], v10 scale_sel:7", "v_cvt_scale_pk8_f32_fp4 v[0:7], v8, v10 scale_sel:3"],
  ],
};

for (const [erratum, [triggers, innocents]] of Object.entries(CASES)) {
  Deno.test(`verifyRewrite() finds the triggers of ${erratum}`, () => {
    for (const text of triggers) assert.deepEqual(errata(text), [erratum], text);
    for (const text of innocents) assert.deepEqual(errata(text), [], text);
  });
}

Deno.test("verifyRewrite() finds a trigger in a second code section", () => {
  assert.deepEqual(errata("s_endpgm\n.section .text.more\n.function f\ns_clause 1"), ["clause"]);
});

Deno.test("verifyRewrite() asks mayRemain by old address, but not once the object is tagged A0", () => {
  const listing = "s_nop 0\nsite:\ns_clause 0\ns_endpgm";
  const { oldLabels } = pair(listing, { kernel: { revision: "B0" } });
  const options = { kernel: { revision: "B0" }, mayRemain: (name, at) => name === "clause" && at === oldLabels.site };
  accepts(listing, options);
  rejects(listing, /^erratum .*clause/, { ...options, revision: "A0" });
});

const nops = (count) => `.repeat ${count}, v_nop`;
const HALF = "v_wmma_f32_16x16x32_f16 v[0:7], v[16:23], v[32:39], v[0:7]";
const SCALED = "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7]";
const FP4 = "matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4";
const OTHER_WMMA = "v_wmma_f32_16x16x32_f16 v[40:47], v[16:23], v[32:39], 0";
const READ = "v_mov_b32 v60, v3";

Deno.test("verifyRewrite() wants exactly A0's slots between each kind of matrix instruction and a dependant", () => {
  for (
    const [producer, slots] of [
      [HALF, 4],
      [`v_wmma_f32_16x16x64_fp8_bf8 v[0:7], v[16:23], v[32:39], 0\n${WAIT}`, 4],
      [`${SCALED}, v[16:23], v[32:39], 0, 0, 0 ${FP4}\n${WAIT}`, 4],
      [`${SCALED}, v[16:23], v[32:47], 0, 0, 0 matrix_a_fmt:MATRIX_FMT_FP4\n${WAIT}`, 8],
      ["v_wmma_i32_16x16x64_iu8 v[0:7], v[16:23], v[32:39], 0", 8],
      ["v_swmmac_f32_16x16x64_f16 v[0:7], v[16:23], v[32:47], v50", 2],
      ["v_swmmac_i32_16x16x128_iu8 v[0:7], v[16:23], v[32:47], v[50:51]", 8],
    ]
  ) {
    for (
      const consumer of [READ, "v_mov_b32 v7, 0", "v_mov_b32 v16, 0", "v_dual_mov_b32 v60, 0 :: v_dual_mov_b32 v33, 0"]
    ) {
      assert.deepEqual(errata(`${producer}\n${nops(slots - 1)}\ns_nop 9\n${consumer}`), ["wmma-hazard"], producer);
      assert.deepEqual(errata(`${producer}\n${nops(slots)}\n${consumer}`), [], producer);
    }
  }
});

Deno.test("verifyRewrite() wants one more slot before a WMMA that multiplies a result, and none if it accumulates", () => {
  const next = "v_wmma_f32_16x16x32_f16 v[40:47], v[0:7], v[32:39], 0";
  assert.deepEqual(errata(`${HALF}\n${nops(4)}\n${next}`), ["wmma-hazard"]);
  assert.deepEqual(errata(`${HALF}\n${nops(5)}\n${next}`), []);
  assert.deepEqual(errata(`${HALF}\n${HALF}\nv_mov_b32 v60, v16`), []);
});

Deno.test("verifyRewrite() follows hazards through banks, branches, EXEC and calls", () => {
  const others = ".repeat 4, v_mov_b32 v61, 0";
  for (
    const [text, isHazard] of [
      [`${HALF}\ns_set_vgpr_msb 1\n${READ}`, false],
      [`${HALF}\n${bypassed("s_set_vgpr_msb 1", READ)}`, true],
      [`${HALF}\n${bypassed(nops(4), READ)}`, true],
      [`${HALF}\ns_branch away\nback:\n${READ}\ns_endpgm\naway:\n${nops(3)}\ns_branch back`, true],
      [`${HALF}\ns_branch away\nback:\n${READ}\ns_endpgm\naway:\n${nops(4)}\ns_branch back`, false],
      [`top:\n${READ}\n${HALF}\ns_cbranch_scc0 top`, true],
      [`${HALF}\n${others}\n${READ}`, false],
      [`${HALF}\ns_mov_b32 exec_lo, s0\n${others}\n${READ}`, true],
      [`${HALF}\ns_mov_b32 exec_lo, s0\n.repeat 4, ${OTHER_WMMA}\n${READ}`, false],
      [`${HALF}\n${nops(4)}\ns_swap_pc_i64 s[30:31], s[0:1]`, true],
      [`${HALF}\n${nops(5)}\ns_set_pc_i64 s[30:31]`, false],
    ]
  ) assert.deepEqual(errata(text), isHazard ? ["wmma-hazard"] : [], text);
});

Deno.test("verifyRewrite() lets one completion wait close a run of independent WMMAs", () => {
  const low = (d, c) => `v_wmma_f32_16x16x64_fp8_fp8 v[${d}:${d + 7}], v[16:23], v[32:39], ${c}`;
  assert.deepEqual(errata(`${low(0, 0)}\ns_set_vgpr_msb 0\n${low(8, 0)}\n${WAIT}`), []);
  assert.deepEqual(errata(`${low(0, 0)}\n${low(8, "v[0:7]")}\n${WAIT}`), ["wmma-hazard"]);
  assert.deepEqual(errata(`${low(0, 0)}\ns_mov_b32 s0, 0\n${WAIT}`), ["wmma-hazard"]);
  assert.deepEqual(errata(`${low(0, 0)}\ns_wait_alu 0x1f9f`), ["wmma-hazard"]);
});
