import assert from "node:assert/strict";
import { gfx1201 } from "../../lib/isa/gfx12/gfx1201.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { CORRECTIONS } from "../../scripts/dev/tables/gfx12/corrections.ts";
import { decode, scalar, vector } from "./effects_text.ts";

const ALL = "s[0:105] vcc_lo vcc_hi";

// deno-fmt-ignore
const SCALAR_CASES = [
  // Instruction, reads, writes, kills.
  ["s_mov_b32 s4, s5", "s5", "s4", "s4"],
  ["s_mov_b64 null, 0x1234", "", "", ""],
  ["s_cmov_b32 s4, s5", "s5 scc", "s4", ""],
  ["s_cmov_b64 s[4:5], 0", "scc", "s[4:5]", ""],
  ["s_cmovk_i32 s4, 1", "scc", "s4", ""],
  ["s_bitset0_b32 s4, 3", "s4", "s4", "s4"],
  ["s_bitset1_b64 s[4:5], s7", "s[4:5] s7", "s[4:5]", "s[4:5]"],
  ["s_addk_co_i32 s4, 1", "s4", "s4 scc", "s4 scc"],
  ["s_mulk_i32 s4, 3", "s4", "s4", "s4"],
  ["s_fmac_f32 s4, s6, s8", "s4 s6 s8", "s4", "s4"],
  ["s_fmac_f16 s4, s6, s8", "s4 s6 s8", "s4", ""],
  ["s_add_f16 s4, s6, s8", "s6 s8", "s4", ""],
  ["s_cvt_f16_f32 s4, s6", "s6", "s4", ""],
  ["s_cvt_f32_f16 s4, s6", "s6", "s4", "s4"],
  ["v_s_rcp_f16 s4, s6", "s6 exec_lo", "s4", ""],
  ["s_setreg_b32 hwreg(HW_REG_MODE), s4", "s4", "", ""],
  ["s_getreg_b32 s4, hwreg(HW_REG_MODE)", "", "s4", "s4"],
  ["s_getreg_b32 s4, hwreg(HW_REG_STATE_PRIV)", "scc", "s4", "s4"],
  ["s_getreg_b32 s4, hwreg(HW_REG_STATUS)", "vcc_lo exec_lo", "s4", "s4"],
  ["s_movrels_b32 s4, s8", `${ALL} m0`, "s4", "s4"],
  ["s_movrels_b64 s[4:5], ttmp[2:3]", `${ALL} ttmp[0:15] m0`, "s[4:5]", "s[4:5]"],
  ["s_movreld_b32 s4, s8", "s8 m0", ALL, ""],
  ["s_movrelsd_2_b32 s4, s8", `${ALL} m0`, ALL, ""],
  // Lane masks are one register.
  ["v_cmp_eq_u32 vcc_lo, s4, v1", "s4 exec_lo", "vcc_lo", "vcc_lo"],
  ["v_cmp_eq_u64 s5, s[2:3], v[0:1]", "s[2:3] exec_lo", "s5", "s5"],
  ["v_cmp_eq_u32 vcc_lo, v0, v1 row_shl:1", "exec_lo", "vcc_lo", ""],
  ["v_add_co_u32 v0, s5, v0, v1 row_shl:1", "exec_lo", "s5", ""],
  ["v_cmpx_eq_u32_e64 v0, v1", "exec_lo", "exec_lo", "exec_lo"],
  ["s_and_saveexec_b32 s4, s6", "s6 exec_lo", "s4 scc exec_lo", "s4 scc exec_lo"],
  ["s_or_saveexec_b64 s[4:5], -1", "exec_lo exec_hi", "s[4:5] scc exec_lo exec_hi", "s[4:5] scc exec_lo exec_hi"],
  ["v_add_co_ci_u32 v0, vcc_lo, v1, v2, vcc_lo", "vcc_lo exec_lo", "vcc_lo", "vcc_lo"],
  ["v_add_co_ci_u32 v0, s5, v1, v2, s7", "s7 exec_lo", "s5", "s5"],
  ["v_cndmask_b32 v0, v1, v2, vcc_lo", "vcc_lo exec_lo", "", ""],
  ["v_div_fmas_f32 v0, v1, v2, v3", "vcc_lo exec_lo", "", ""],
  ["v_dual_mov_b32 v0, s4 :: v_dual_cndmask_b32 v1, v2, v3", "s4 vcc_lo exec_lo", "", ""],
  ["v_dual_cndmask_b32 v0, v1, v2, s9 :: v_dual_mov_b32 v4, s4", "s4 s9 exec_lo", "", ""],
  ["s_cbranch_scc1 0", "scc", "", ""],
  ["s_cbranch_vccz 0", "vcc_lo", "", ""],
  ["s_cbranch_execnz 0", "exec_lo", "", ""],
  ["s_mov_b32 s4, src_scc", "scc", "s4", "s4"],
  ["s_add_co_u32 s4, src_vccz, src_execz", "vcc_lo exec_lo", "s4 scc", "s4 scc"],
  ["s_barrier_signal_isfirst -1", "", "scc", ""],
  ["s_barrier_leave", "", "scc", ""],
  ["s_alloc_vgpr s4", "s4", "scc", "scc"],
  // Readers of M0.
  ["s_barrier_signal -1", "", "", ""],
  ["s_barrier_signal m0", "m0", "", ""],
  ["s_barrier_init 1", "m0", "", ""],
  ["s_sendmsg sendmsg(MSG_INTERRUPT)", "m0 exec_lo", "", ""],
  ["s_sendmsg_rtn_b64 s[4:5], sendmsg(MSG_RTN_GET_REALTIME)", "m0", "s[4:5]", "s[4:5]"],
  ["cluster_load_b32 v0, v1, s[4:5]", "s[4:5] m0 exec_lo", "", ""],
  ["ds_load_addtid_b32 v0", "m0 exec_lo", "", ""],
  ["v_movrels_b32 v0, v1", "m0 exec_lo", "", ""],
  ["global_store_block v[0:1], v[2:33], off", "m0 exec_lo", "", ""],
  // Widths.
  ["s_load_b96 s[4:6], s[10:11], s13", "s[10:11] s13", "s[4:6]", "s[4:6]"],
  ["s_load_b512 s[24:39], vcc, 0", "vcc_lo vcc_hi", "s[24:39]", "s[24:39]"],
  ["buffer_load_b32 v0, off, s[8:11], s3", "s3 s[8:11] exec_lo", "", ""],
  ["scratch_load_b32 v0, off, s3", "s3 exec_lo", "", ""],
  ["tensor_load_to_lds s[0:3], s[28:35]", "s[0:3] s[28:35]", "", ""],
  ["tensor_store_from_lds s[0:3], s[8:15], s[20:23], s[40:43]", "s[0:3] s[8:15] s[20:23] s[40:43]", "", ""],
  ["v_wmma_scale16_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0, s[4:5], s[8:9]", "s[4:5] s[8:9] exec_lo", "", ""],
  ["v_writelane_b32 v0, s4, s6", "s4 s6", "", ""],
  ["v_readlane_b32 s4, v0, s6", "s6", "s4", "s4"],
  ["s_swap_pc_i64 s[30:31], s[4:5]", "s[4:5]", "s[30:31]", "s[30:31]"],
  ["s_mov_b32 m0, 0", "", "m0", "m0"],
  // Writes that the hardware drops, or whose effect is unpredictable.
  ["s_add_co_u32 ttmp2, 1, 2", "", "ttmp2 scc", ""],
  [".long 0xbe850107 ; s_mov_b64 s[5:6], s[7:8]", "s[6:8]", "s[4:6]", ""],
  [".long 0xf4001f40, 0xf8000000 ; s_load_b32 m0, s[0:1], 0", "s[0:1]", "m0", ""],
  [".long 0xf4005a00, 0xf8000000 ; s_load_b128 s[104:107]", "s[0:1]", "s[104:105] vcc_lo vcc_hi", "s[104:105] vcc_lo vcc_hi"],
];

const F8F6F4 = "v_wmma_scale_f32_16x16x128_f8f6f4";

// deno-fmt-ignore
const VECTOR_CASES = [
  ["v_fma_f32 v0, v1, s2, v3", "v0 w dst, v1 r src0, v3 r src2"],
  ["v_fmac_f32 v0, v1, v2", "v0 rw dst, v1 r src0, v2 r src1"],
  ["v_pk_fmac_f16 v0, v1, v2", "v0 rw dst, v1 r src0, v2 r src1"],
  ["v_fmamk_f32 v0, v1, 0x1234, v2", "v0 w dst, v1 r src0, v2 r src2"],
  ["v_dual_fmamk_f32 v0, v1, 0x1234, v2 :: v_dual_fmac_f32 v5, v6, v7", "v0 w dst, v1 r src0, v2 r src2, v5 rw dst, v6 r src0, v7 r src1"],
  ["v_writelane_b32 v0, s4, 1", "v0 p dst"],
  ["v_add_f16 v1.h, v2.h, v3.l", "v1 p dst, v2 r src0, v3 r src1"],
  ["v_add_f16 v200.h, v201.h, 1.0", "v200 p dst, v201 r src0"],
  ["v_mov_b32 v0, v1 row_shr:1", "v0 p dst, v1 r src0"],
  ["v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:2", "v0 p dst, v1 r src0, v2 r src1"],
  ["v_cvt_pk_fp8_f32 v0.l, v1, v2", "v0 p dst, v1 r src0, v2 r src1"],
  ["v_cvt_pk_u8_f32 v0, v1, 0, 0", "v0 w dst, v1 r src0"],
  ["v_fma_mixhi_f16 v0, v1, v2, v3", "v0 p dst, v1 r src0, v2 r src1, v3 r src2"],
  ["v_ashr_pk_i8_i32 v0, v1, v2, 1", "v0 p dst, v1 r src0, v2 r src1"],
  ["v_permlane16_b32 v0, v1, s0, s1", "v0 p dst, v1 r src0"],
  ["v_permlane16_swap_b32 v0, v1", "v0 rp dst, v1 rp src0"],
  ["v_swap_b32 v0, v1", "v0 rw dst, v1 rw src0"],
  ["v_swaprel_b32 v0, v1", "v0 rp dst, v1 rp src0"],
  ["v_movreld_b32 v0, v1", "v0 p dst, v1 r src0"],
  ["ds_load_u16_d16_hi v0, v1", "v0 p dst, v1 r src0"],
  ["ds_store_2addr_b64 v0, v[2:3], v[4:5]", "v0 r src0, v[2:3] r src1, v[4:5] r src2"],
  ["global_load_d16_b16 v0, v[2:3], off", "v0 p dst, v[2:3] r src0"],
  ["global_load_block v[0:31], v40, s[0:1]", "v[0:31] p dst, v40 r src0"],
  ["global_load_async_to_lds_b128 v0, v2, s[0:1]", "v0 r dst, v2 r src0"],
  ["global_store_async_from_lds_b32 v[2:3], v0, off", "v[2:3] r src0, v0 r src1"],
  ["global_atomic_add_u32 v[2:3], v4, off", "v[2:3] r src0, v4 r src1"],
  ["flat_atomic_add_u32 v0, v[2:3], v4 th:TH_ATOMIC_RETURN", "v0 w dst, v[2:3] r src0, v4 r src1"],
  ["scratch_store_b32 off, v4, s0", "v4 r src1"],
  ["scratch_store_b32 v2, v4, off", "v2 r src0, v4 r src1"],
  ["buffer_store_b64 v[4:5], v[2:3], s[0:3], null idxen offen", "v[4:5] r dst, v[2:3] r src0"],
  ["buffer_load_b32 v[4:5], off, s[0:3], null tfe", "v[4:5] w dst"],
  ["buffer_atomic_add_u32 v4, v2, s[0:3], null offen", "v4 r dst, v2 r src0"],
  ["buffer_atomic_add_u32 v4, off, s[0:3], null th:TH_ATOMIC_RETURN", "v4 rw dst"],
  ["buffer_atomic_cmpswap_b32 v[4:5], off, s[0:3], null th:TH_ATOMIC_RETURN", "v[4:5] rp dst"],
  ["v_swmmac_f16_16x16x64_f16 v[0:3], v[8:15], v[16:31], v4", "v[0:3] rw dst, v[8:15] r src0, v[16:31] r src1, v4 r src2"],
  ["v_wmma_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0", "v[0:15] w dst, v[16:31] r src0, v[32:39] r src1"],
  ["v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:35], 0 matrix_b_fmt:MATRIX_FMT_BF6", "v[0:7] w dst, v[8:23] r src0, v[24:35] r src1"],
  [`${F8F6F4} v[0:7], v[8:19], v[250:257], v[0:7], v40, v41 matrix_a_fmt:MATRIX_FMT_FP6 matrix_b_fmt:MATRIX_FMT_FP4`,
    "v[0:7] w dst, v[8:19] r src0, v[250:257] r src1, v[0:7] r src2, v40 r none, v41 r none"],
  ["v_wmma_ld_scale16_paired_b64 v[0:1], v[2:3]", "v[0:1] r none, v[2:3] r none"],
];

Deno.test("scalarEffects() gives each instruction's reads, writes and kills", () => {
  for (const [text, ...expected] of SCALAR_CASES) assert.deepEqual(scalar(gfx1250(), text), expected, text);
});

Deno.test("scalarEffects() takes lane masks as pairs in wave64", () => {
  const isa = gfx1201(64);
  assert.deepEqual(scalar(isa, "v_cmp_eq_u32 vcc, v0, v1"), ["exec_lo exec_hi", "vcc_lo vcc_hi", "vcc_lo vcc_hi"]);
  assert.deepEqual(scalar(isa, "v_cndmask_b32 v0, v1, v2, s[4:5]"), ["s[4:5] exec_lo exec_hi", "", ""]);
  assert.deepEqual(scalar(isa, "s_cbranch_vccz 0"), ["vcc_lo vcc_hi", "", ""]);
  assert.deepEqual(scalar(isa, "s_and_saveexec_b32 s4, 0"), ["exec_lo", "s4 scc exec_lo", "s4 scc exec_lo"]);
});

Deno.test("vectorEffects() gives each VGPR operand's width, access and bank slot", () => {
  for (const [text, expected] of VECTOR_CASES) assert.equal(vector(gfx1250(), text), expected, text);
});

Deno.test("every correction to LLVM's tables applies to one of the cases above", () => {
  const isa = gfx1250();
  const tested = [...SCALAR_CASES, ...VECTOR_CASES].flatMap(([text]) => isa.name(decode(isa, text).id).split(" :: "));
  const untested = CORRECTIONS.filter(({ names }) => !tested.some((name) => names.test(name)));
  assert.deepEqual(untested.map(({ names }) => String(names)), []);
});
