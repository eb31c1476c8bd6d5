import assert from "node:assert/strict";
import { dataFlow } from "../../lib/isa/data_flow.ts";
import { cdna, CDNA_PROCESSORS } from "../../lib/isa/gfx9/cdna.ts";
import { Role } from "../../lib/isa/roles.ts";
import { Flow, Trait } from "../../lib/isa/types.ts";
import { CORRECTIONS } from "../../scripts/dev/tables/gfx9/corrections.ts";
import { ROLES } from "../../scripts/dev/tables/gfx9/roles.ts";
import { decode, scalar, vector } from "./effects_text.ts";

const [gfx90a, gfx950] = [cdna("gfx90a"), cdna("gfx950")];
const EXEC = "exec_lo exec_hi";
const VCC = "vcc_lo vcc_hi";
const SCRATCH = "flat_scratch_lo flat_scratch_hi";
const ALL = `s[0:101] ${SCRATCH} xnack_mask_lo xnack_mask_hi ${VCC}`;

// deno-fmt-ignore
const SCALAR_CASES = [
  // Instruction, reads, writes, kills.
  ["s_mov_b32 m0, s5", "s5", "m0", "m0"],
  ["s_add_u32 s4, m0, scc", "scc m0", "s4 scc", "s4 scc"],
  ["s_mov_b64 flat_scratch, xnack_mask", "xnack_mask_lo xnack_mask_hi", SCRATCH, SCRATCH],
  ["s_cmov_b64 s[4:5], 0", "scc", "s[4:5]", ""],
  ["s_cmovk_i32 s4, 1", "scc", "s4", ""],
  ["s_bitset1_b64 s[4:5], s7", "s[4:5] s7", "s[4:5]", "s[4:5]"],
  ["s_addk_i32 s4, 1", "s4", "s4 scc", "s4 scc"],
  ["s_mulk_i32 s4, 3", "s4", "s4", "s4"],
  ["s_cmpk_eq_u32 s4, 3", "s4", "scc", "scc"],
  ["s_addc_u32 s4, s5, 0", "s5 scc", "s4 scc", "s4 scc"],
  ["s_setreg_b32 hwreg(HW_REG_MODE), s4", "s4", "", ""],
  ["s_getreg_b32 s4, hwreg(HW_REG_STATUS)", `${VCC} scc ${EXEC}`, "s4", "s4"],
  ["s_getreg_b32 s4, hwreg(HW_REG_HW_ID)", "", "s4", "s4"],
  ["s_movrels_b32 s4, s8", `${ALL} m0`, "s4", "s4"],
  ["s_movreld_b32 s4, s8", "s8 m0", ALL, ""],
  ["s_swappc_b64 s[30:31], s[4:5]", "s[4:5]", "s[30:31]", "s[30:31]"],
  ["s_cbranch_join s4", `s[0:101] ${EXEC}`, `s[0:101] ${EXEC}`, ""],
  // Modes.
  ["s_set_gpr_idx_on s4, gpr_idx(DST)", "s4 m0", "m0", ""],
  ["s_set_gpr_idx_idx s4", "s4 m0", "m0", ""],
  ["s_set_gpr_idx_mode gpr_idx(SRC0)", "m0", "m0", ""],
  ["s_set_gpr_idx_off", "", "", ""],
  ["s_setvskip s4, 0", "s4", "", ""],
  // Lane masks are pairs.
  ["v_cmp_eq_u32 vcc, s4, v1", `s4 ${EXEC}`, VCC, VCC],
  ["v_cmpx_eq_u32 vcc, v0, v1", EXEC, `${VCC} ${EXEC}`, `${VCC} ${EXEC}`],
  ["v_cmpx_eq_u32 s[4:5], v0, v1", EXEC, `s[4:5] ${EXEC}`, `s[4:5] ${EXEC}`],
  ["v_cmp_eq_u32_sdwa s[4:5], v0, s7", `s7 ${EXEC}`, "s[4:5]", "s[4:5]"],
  ["v_cmp_eq_u32_sdwa vcc, s7, v0", `s7 ${EXEC}`, VCC, VCC],
  ["v_addc_co_u32 v0, vcc, v1, v2, vcc", `${VCC} ${EXEC}`, VCC, VCC],
  ["v_addc_co_u32 v0, s[4:5], v1, v2, s[6:7]", `s[6:7] ${EXEC}`, "s[4:5]", "s[4:5]"],
  ["v_add_co_u32 v0, vcc, v0, v1 row_shl:1", EXEC, VCC, ""],
  ["v_cndmask_b32_sdwa v0, v1, v2, vcc", `${VCC} ${EXEC}`, "", ""],
  ["v_div_fmas_f32 v0, v1, v2, v3", `${VCC} ${EXEC}`, "", ""],
  ["v_mad_u64_u32 v[0:1], s[4:5], v2, v3, 0", EXEC, "s[4:5]", "s[4:5]"],
  ["s_and_saveexec_b64 s[4:5], vcc", `${VCC} ${EXEC}`, `s[4:5] scc ${EXEC}`, `s[4:5] scc ${EXEC}`],
  ["s_cbranch_vccz 0", VCC, "", ""],
  ["s_cbranch_execnz 0", EXEC, "", ""],
  ["v_readlane_b32 s4, v0, s6", "s6", "s4", "s4"],
  ["v_readfirstlane_b32 s4, v0", EXEC, "s4", "s4"],
  ["v_writelane_b32 v0, s4, m0", "s4 m0", "", ""],
  // Scalar memory, with each way to give an offset.
  ["s_load_dwordx4 s[4:7], s[10:11], 0x7", "s[10:11]", "s[4:7]", "s[4:7]"],
  ["s_load_dword s4, s[10:11], s13", "s[10:11] s13", "s4", "s4"],
  ["s_buffer_load_dword s4, s[8:11], m0 offset:0x7", "s[8:11] m0", "s4", "s4"],
  [".long 0xc0004105, 0x1a000007 ; s_load_dword s4, s[10:11], s13 with SOE", "s[10:11] s13", "s4", "s4"],
  [".long 0xc00a1900, 0 ; s_load_dwordx4 s[100:103]", "s[0:1]", `s[100:101] ${SCRATCH}`, ""],
  ["s_store_dwordx2 s[4:5], s[10:11], 0", "s[4:5] s[10:11]", "", ""],
  ["s_atomic_add s4, s[10:11], 0", "s4 s[10:11]", "", ""],
  ["s_atomic_add s4, s[10:11], 0 glc", "s4 s[10:11]", "s4", "s4"],
  ["s_atomic_cmpswap s[4:5], s[10:11], 0 glc", "s[4:5] s[10:11]", "s[4:5]", ""],
  ["s_scratch_load_dword s4, s[10:11], 0", `s[10:11] ${SCRATCH}`, "s4", "s4"],
  // Vector memory, and the readers of M0.
  ["buffer_load_dword v0, off, s[8:11], 0", `s[8:11] ${EXEC}`, "", ""],
  ["buffer_load_dword v0, s[8:11], s3 offen lds", `s3 s[8:11] m0 ${EXEC}`, "", ""],
  ["global_load_dword v0, v[2:3], off", EXEC, "", ""],
  ["global_load_lds_dword v2, s[4:5]", `s[4:5] m0 ${EXEC}`, "", ""],
  ["flat_load_dword v0, v[2:3]", `${SCRATCH} ${EXEC}`, "", ""],
  ["scratch_load_lds_dword off, s3", `s3 ${SCRATCH} m0 ${EXEC}`, "", ""],
  ["ds_read_b32 v0, v1", EXEC, "", ""],
  ["ds_read_addtid_b32 v0", `m0 ${EXEC}`, "", ""],
  ["ds_append v0", `m0 ${EXEC}`, "", ""],
  ["s_sendmsg sendmsg(MSG_INTERRUPT)", `m0 ${EXEC}`, "", ""],
];

// deno-fmt-ignore
const VECTOR_CASES = [
  ["v_fma_f32 v0, v1, s2, v3", "v0 w dst, v1 r src0, v3 r src2"],
  ["v_fmac_f64 v[0:1], v[2:3], v[4:5]", "v[0:1] rw dst, v[2:3] r src0, v[4:5] r src1"],
  ["v_dot2c_f32_f16 v0, v1, v2", "v0 rw dst, v1 r src0, v2 r src1"],
  ["v_pk_fmac_f16 v0, v1, v2", "v0 rw dst, v1 r src0, v2 r src1"],
  ["v_pk_fmac_f16_sdwa v0, v1, v2 dst_unused:UNUSED_PAD", "v0 rw dst, v1 r src0, v2 r src1"],
  ["v_fmamk_f32 v0, v1, 0x1234, v2", "v0 w dst, v1 r src0, v2 r src2"],
  ["v_madak_f16 v0, v1, v2, 1.5", "v0 rp dst, v1 r src0, v2 r src1"],
  ["v_swap_b32 v0, v1", "v0 rw dst, v1 rw src0"],
  ["v_permlane32_swap_b32 v0, v1", "v0 rp dst, v1 rp src0"],
  // Partial writes.
  ["v_writelane_b32 v0, s4, 1", "v0 rp dst"],
  ["v_mov_b32 v0, v1 row_shr:1", "v0 rp dst, v1 r src0"],
  ["v_mov_b32 v0, v255 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE", "v0 rp dst, v255 r src0"],
  ["v_mov_b32 v0, s1 dst_sel:WORD_1 dst_unused:UNUSED_PAD", "v0 w dst"],
  ["v_mov_b32 v0, s1 dst_sel:BYTE_0 dst_unused:UNUSED_SEXT", "v0 w dst"],
  ["v_add_u32 v0, 1, v2 dst_sel:DWORD dst_unused:UNUSED_PRESERVE", "v0 w dst, v2 r src1"],
  ["v_add_f16 v0, v1, v2", "v0 w dst, v1 r src0, v2 r src1"],
  ["v_fma_f16 v0, v1, 0, 0", "v0 rp dst, v1 r src0"],
  ["v_mad_u32_u16 v0, v1, 0, 0", "v0 w dst, v1 r src0"],
  ["v_fma_mixlo_f16 v0, v1, 0, 0", "v0 rp dst, v1 r src0"],
  ["v_ashr_pk_i8_i32 v0, v1, 0, 1", "v0 rp dst, v1 r src0"],
  ["v_cvt_pkaccum_u8_f32 v0, v1, 1", "v0 rp dst, v1 r src0"],
  ["v_cvt_pk_fp8_f32 v0, v1, 0", "v0 rp dst, v1 r src0"],
  ["v_cvt_sr_bf8_f32 v0, v1, 0", "v0 rp dst, v1 r src0"],
  ["v_cvt_scalef32_pk_fp4_f32 v0, v1, 0, 0", "v0 rp dst, v1 r src0"],
  ["v_cvt_scalef32_f16_fp8 v0, v1, 0", "v0 rp dst, v1 r src0"],
  ["v_cvt_pk_bf16_f32 v0, v1, 0", "v0 w dst, v1 r src0"],
  ["ds_read_u16_d16_hi v0, v1", "v0 rp dst, v1 r src0"],
  ["global_load_short_d16 a0, v[2:3], off", "a0 rp acc, v[2:3] r src0"],
  ["buffer_load_format_d16_xyz v[0:1], off, s[0:3], 0", "v[0:1] rp src1"],
  // AGPRs.
  ["v_accvgpr_write_b32 a3, v1", "a3 w acc, v1 r src0"],
  ["v_accvgpr_read_b32 v1, a255", "v1 w dst, a255 r acc"],
  ["v_accvgpr_mov_b32 a1, a2", "a1 w acc, a2 r acc"],
  ["v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], a[8:9], a[4:7]", "a[0:3] w acc, v[0:1] r src0, a[8:9] r acc, a[4:7] r acc"],
  ["v_mfma_f32_16x16x16_f16 v[0:3], a[0:1], v[8:9], v[0:3]", "v[0:3] w dst, a[0:1] r acc, v[8:9] r src1, v[0:3] r src2"],
  ["v_mfma_f32_32x32x1_2b_f32 a[0:31], v0, v1, 0", "a[0:31] w acc, v0 r src0, v1 r src1"],
  ["v_mfma_i32_16x16x64_i8 v[0:3], v[4:7], v[8:11], 1", "v[0:3] w dst, v[4:7] r src0, v[8:11] r src1"],
  ["v_smfmac_f32_16x16x32_f16 a[0:3], v[0:1], v[4:7], v8", "a[0:3] rw acc, v[0:1] r src0, v[4:7] r src1, v8 r src2"],
  ["v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[0:5], a[8:11], 0, v20, v21 cbsz:2 blgp:4",
    "a[0:3] w acc, v[0:5] r src0, a[8:11] r acc, v20 r none, v21 r none"],
  ["v_mfma_ld_scale_b32 v0, v1", "v0 r none, v1 r none"],
  ["ds_write2_b64 v0, a[2:3], a[4:5]", "v0 r src0, a[2:3] r acc, a[4:5] r acc"],
  // Operands that come and go.
  ["buffer_load_dwordx4 v[2:3], s[0:3], 0 idxen offen lds", "v[2:3] r src0"],
  ["global_load_lds_dword v[2:3], off", "v[2:3] r src0"],
  ["global_store_dword v2, v4, s[0:1]", "v2 r src0, v4 r src1"],
  ["global_atomic_add v[2:3], v4, off", "v[2:3] r src0, v4 r src1"],
  ["flat_atomic_add a0, v[2:3], a4 sc0", "a0 w acc, v[2:3] r src0, a4 r acc"],
  ["scratch_store_dword off, v4, s0", "v4 r src1"],
  ["scratch_store_dword v2, v4, s0", "v2 r src0, v4 r src1"],
  ["buffer_atomic_add v4, v2, s[0:3], 0 offen", "v4 r src1, v2 r src0"],
  ["buffer_atomic_add v4, off, s[0:3], 0 sc0", "v4 rw src1"],
  ["buffer_atomic_cmpswap v[4:5], off, s[0:3], 0 sc0", "v[4:5] rp src1"],
];

Deno.test("CDNA: scalarEffects() gives each instruction's reads, writes and kills", () => {
  for (const [text, ...expected] of SCALAR_CASES) assert.deepEqual(scalar(gfx950, text), expected, text);
});

Deno.test("CDNA: vectorEffects() gives each operand's file, width and access", () => {
  for (const [text, expected] of VECTOR_CASES) assert.equal(vector(gfx950, text), expected, text);
});

Deno.test("gfx90a: a bit makes a flat load an LDS-DMA, and a scratch address is a VGPR or an SGPR", () => {
  assert.equal(vector(gfx90a, "global_load_dword v[2:3], off lds"), "v[2:3] r src0");
  assert.deepEqual(scalar(gfx90a, "global_load_dword v[2:3], off lds"), [`m0 ${EXEC}`, "", ""]);
  assert.equal(vector(gfx90a, "scratch_load_dword v0, v2, off"), "v0 w dst, v2 r src0");
  assert.equal(vector(gfx90a, "scratch_load_dword v0, off, s2"), "v0 w dst");
  const roleOf = (text) => gfx90a.roles[decode(gfx90a, text).id];
  assert.equal(roleOf("scratch_load_dword v0, off, s2"), Role.StackLoad);
  assert.equal(roleOf("scratch_load_dword off, s2 lds"), Role.None);
});

Deno.test("CDNA: every correction to LLVM's tables applies to one of the cases above", () => {
  const tested = [...SCALAR_CASES, ...VECTOR_CASES].map(([text]) => gfx950.name(decode(gfx950, text).id));
  const untested = CORRECTIONS.filter(({ names }) => !tested.some((name) => names.test(name)));
  assert.deepEqual(untested.map(({ names }) => String(names)), []);
});

Deno.test("CDNA: operands have the types that their operations work on", () => {
  const cases = {
    v_add_f16_e32: "f16 f16 f16",
    v_cvt_u16_f16_sdwa: "i16 f16",
    v_cvt_f32_f16_e32: "f32 f16",
    v_mad_u32_u16: "i32 i16 i16 i32",
    v_pack_b32_f16: "i32 f16 f16",
    v_madak_f16: "f16 f16 f16 f16",
    v_addc_co_u32_e64: "i32 mask i32 i32 mask",
    v_mfma_f32_16x16x16_f16: "bits bits bits f32",
    v_mfma_i32_16x16x64_i8: "bits bits bits i32",
  };
  for (const [mnemonic, expected] of Object.entries(cases)) {
    assert.equal(gfx950.opcode(gfx950.id(mnemonic)).operands.map(({ type }) => type).join(" "), expected, mnemonic);
  }
});

Deno.test("CDNA: every role that is listed finds an operation", () => {
  for (const isa of CDNA_PROCESSORS.map(cdna)) {
    const missing = Object.keys(ROLES).filter((role) => !isa.roles.includes(Role[role]));
    assert.deepEqual(missing, isa === gfx950 ? [] : ["MatrixPrefix"]);
  }
});

Deno.test("CDNA: instructions have their traits and their flow", () => {
  const cases = [
    ["s_waitcnt lgkmcnt(0)", "Next Salu"],
    ["s_getpc_b64 s[0:1]", "Next Salu ReadsPc"],
    ["s_call_b64 s[0:1], 4", "Call Salu ReadsPc"],
    ["s_setpc_b64 s[0:1]", "IndirectJump Salu"],
    ["s_cbranch_cdbgsys 4", "ConditionalBranch Salu ReadsPc"],
    ["s_cbranch_i_fork s[0:1], 4", "Leave Salu ReadsPc WritesExec"],
    ["s_memtime s[0:1]", "Next Smem LateScalarWrite"],
    ["s_store_dword s0, s[2:3], 0", "Next Smem Stores"],
    ["s_atomic_add s0, s[2:3], 0 glc", "Next Smem Loads Stores LateScalarWrite"],
    ["s_dcache_wb", "Next Smem"],
    ["v_exp_f32_sdwa v0, v1", "Next Valu Transcendental Sdwa"],
    ["v_add_f32 v0, v1, v2 wave_shr:1", "Next Valu CrossLane"],
    ["v_smfmac_f32_16x16x32_f16 a[0:3], v[0:1], v[4:7], v8", "Next Valu Matrix CrossLane"],
    ["ds_bpermute_b32 v0, v1, v2", "Next Lds CrossLane"],
    ["ds_read_b64_tr_b16 v[0:1], v2", "Next Lds Loads CrossLane"],
    ["buffer_load_dword v0, off, s[0:3], 0", "Next Vmem Loads ImplicitAddress"],
    ["buffer_load_dword off, s[0:3], 0 lds", "Next Vmem Loads Stores ImplicitAddress LdsDma"],
    ["global_load_lds_dwordx4 v[0:1], off", "Next Vmem Loads Stores LdsDma"],
    ["scratch_store_dword off, v0, s0", "Next Vmem Stores Private"],
    ["buffer_wbl2 sc1", "Next Vmem ImplicitAddress"],
  ];
  for (const [text, expected] of cases) {
    const { flow, traits } = gfx950.opcode(decode(gfx950, text).id);
    const found = [
      Object.keys(Flow).find((key) => Flow[key] === flow),
      ...Object.keys(Trait).filter((key) => traits & Trait[key]),
    ];
    assert.equal(found.join(" "), expected, text);
  }
});

Deno.test("CDNA: dataFlow() places AGPRs by the offset, and takes no partial write for a copy or a store", () => {
  const flowOf = (text) => {
    const { id, words } = decode(gfx950, text);
    return dataFlow(gfx950, id, words, 0, () => 0, 8);
  };
  const [copy] = flowOf("v_mov_b32 v11, v1").moves;
  assert.equal(copy.amount, 0);
  assert.deepEqual(flowOf("v_accvgpr_write_b32 a3, v1").moves[0], copy);
  assert.equal(flowOf("v_mov_b32 v11, v1 src0_sel:WORD_1").moves[0].amount, undefined);
  assert.deepEqual(flowOf("v_writelane_b32 v11, s4, 3").moves, [{ ...copy, from: 4, toLanes: 1 << 3 }]);
  assert.deepEqual(flowOf("global_load_short_d16 v0, v[2:3], off").access.stored, []);
});
