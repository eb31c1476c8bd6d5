import assert from "node:assert/strict";
import { bitsOf, lanes, ran, row } from "./support.ts";

// What compiled kernels seldom use. Each expected value is worked out from the ISA guide's pseudocode.

const f = bitsOf;

/** The instruction, then `s2`, `s3` and `s4`, then `s0`, and SCC if the instruction sets it. */
const SCALAR = [
  ["s_absdiff_i32 s0, s2, s3", [0x80000000, 1], 0x7fffffff, 1],
  ["s_add_co_i32 s0, s2, s3", [0x7fffffff, 1], 0x80000000, 1],
  ["s_sub_co_u32 s0, s2, s3", [1, 2], 0xffffffff, 1],
  ["s_lshl2_add_u32 s0, s2, s3", [0x40000001, 1], 5, 1],
  ["s_max_i32 s0, s2, s3", [-1, -1], 0xffffffff, 1],
  ["s_bfe_i32 s0, s2, s3", [0x0f00, 0x40008], 0xffffffff, 1],
  ["s_bfe_u32 s0, s2, s3", [0xf0000000, 0x200004], 0x0f000000, 1],
  ["s_bfm_b32 s0, s2, s3", [3, 4], 0x70],
  ["s_cls_i32 s0, s2", [0xffff3333], 16],
  ["s_cls_i32_i64 s0, s[2:3]", [0x0fffffff, 0], 36],
  ["s_ctz_i32_b64 s0, s[2:3]", [0, 8], 35],
  ["s_bcnt0_i32_b64 s0, s[2:3]", [7, -1], 29, 1],
  ["s_quadmask_b32 s0, s2", [0x10000f20], 0x86, 1],
  ["s_wqm_b32 s0, s2", [0x10000020], 0xf00000f0, 1],
  ["s_bitreplicate_b64_b32 s[0:1], s2", [5], 0x33],
  ["s_pack_hl_b32_b16 s0, s2, s3", [0x11112222, 0x33334444], 0x44441111],
  ["s_mov_b32 s0, 9\ns_cmovk_i32 s0, 0x8000", [], 9],
  ["s_mov_b32 s0, 3\ns_mulk_i32 s0, 0xfffe", [], 0xfffffffa],
  ["s_mov_b32 s0, -1\ns_bitset0_b32 s0, s2", [33], 0xfffffffd],
  ["s_mov_b32 m0, 2\ns_movrels_b32 s0, s2", [1, 2, 3], 3],
  ["s_mov_b32 m0, 2\ns_movreld_b32 s2, 7\ns_mov_b32 s0, s4", [], 7],
  ["s_or_not0_saveexec_b32 s1, s2\ns_and_not0_wrexec_b32 s0, s2", [0xff], 0xffffff00, 1],
  ["s_fmamk_f32 s0, s2, 0x40400000, s3", [f(2), f(1)], f(7)],
  ["s_cvt_pk_rtz_f16_f32 s0, s2, s3", [f(1.0009), f(1e9)], 0x7bff3c00],
  ["s_mov_b32 ttmp0, 5\ns_mov_b32 s0, ttmp0", [], 0],
  ["s_denorm_mode 3\ns_cvt_pk_rtz_f16_f32 s0, s2, s3", [f(-(2 ** -15)), f(2 ** -14)], 0x04008000],
  ["s_denorm_mode 3\ns_cvt_hi_f32_f16 s0, s2", [0x80400000], 0x80000000],
  ["s_round_mode 1\ns_add_f32 s0, s2, s3", [f(1), f(1e-30)], 0x3f800001],
  ["s_denorm_mode 0\ns_mul_f32 s0, s2, s3", [f(-1e-20), f(1e-20)], 0x80000000],
  ["v_s_sqrt_f32 s0, s2", [f(-Infinity)], 0xffc00000],
  ["s_maximum_f32 s0, s2, s3", [0x7fc00001, 0xff800002], 0xffc00002],
  ["s_min_num_f16 s0, s2, s3", [0x1234fc01, 0x7e02], 0xfe01],
  ["v_s_rcp_f32 s0, -s2", [f(4)], f(-0.25)],
  ["s_set_vgpr_msb 0x41\ns_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE, 12, 8)", [], 0x05],
  [
    "s_set_vgpr_msb 0xff\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\ns_getreg_b32 s0, hwreg(1)",
    [],
    0x20000f0,
  ],
  ["s_set_vgpr_msb 0xff\ns_setreg_b32 hwreg(1, 0, 4), s2\ns_getreg_b32 s0, hwreg(1)", [0x21003], 0x210f3],
];

Deno.test("Wave runs scalar instructions as their pseudocode says", () => {
  for (const [text, [s2 = 0, s3 = 0, s4 = 0], result, scc = 0] of SCALAR) {
    const wave = ran(text, { s2, s3, s4 });
    assert.deepEqual([wave.sgprs[0] >>> 0, wave.scc], [result, scc], text);
  }
});

const OVERFLOW = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), 1\n";

/** The instruction, then `v2` onwards, then `v10` onwards, which start as 0xaaaabbbb. */
const VECTOR = [
  ["v_add_f32_e64 v10, -|v2|, v3 mul:2", [f(-1), f(4)], f(6)],
  ["v_mul_f32_e64 v10, v2, v3 clamp", [f(Infinity), 0], 0],
  ["v_add_nc_i32 v10, v2, v3 clamp", [0x7fffffff, 5], 0x7fffffff],
  ["v_sub_nc_u16 v10.h, v2.l, v3.h clamp", [1, 0x20000], 0x0000bbbb],
  ["v_add_nc_u64_e64 v[10:11], v[2:3], v[4:5] clamp", [0, -1, 0, 1], 0xffffffff, 0xffffffff],
  ["v_add_f16_e32 v10.h, v2.h, v3.l", [0x3c000000, 0x4000], 0x4200bbbb],
  [`${OVERFLOW}v_mul_f16_e32 v10.l, v2.l, v2.l`, [0x7000], 0xaaaa7bff],
  ["v_mov_b64_e32 v[10:11], 0x12345678", [], 0x12345678, 0],
  ["v_add_f64_e32 v[10:11], 0x40000000, v[2:3]", [0, 0x3ff00000], 0, 0x40080000],
  ["v_mad_co_u64_u32 v[10:11], s0, v2, v2, v[4:5]\nv_mov_b32 v11, s0", [-1, 0, -1, -1], 0, 0xffffffff],
  ["v_add_max_i32 v10, v2, v3, v4", [0x7ffffff0, 0x100, 5], 0x7fffffff],
  ["v_med3_num_f32 v10, v2, v3, v4", [f(NaN), f(3), f(2)], f(2)],
  ["v_max_num_f32 v10, v2, v3", [0xff800001, 0x7fc00002], 0xffc00001],
  ["v_minimum_f32 v10, v2, -v3", [0x7fc00001, 0x7f800002], 0xffc00002],
  ["v_minimum_f32 v10, v2, v3 clamp", [0x7fc00001, 0], 0],
  ["v_maximum3_f32 v10, v2, v3, v4", [f(1), 0x7fc00002, 0x7fc00003], 0x7fc00002],
  ["v_maximum_f64 v[10:11], v[2:3], v[4:5]", [0, 0, 5, 0xfff00000], 5, 0xfff80000],
  ["v_pk_maximum_f16 v10, v2, v3", [0x3c007c01, 0x40003c00], 0x40007e01],
  ["v_div_fixup_f32 v10, v2, v3, v4", [0x7fc00001, 0x7fc00002, 0x7f800003], 0x7fc00003],
  ["v_div_fixup_f32 v10, v2, v3, v4", [0x7fc00001, 0, 0], 0xffc00000],
  ["v_frexp_mant_f32 v10, v2", [0xffc00009], 0xffc00009],
  ["v_sqrt_f16 v10.h, v2.l", [0xfc00], 0xfe00bbbb],
  ["v_fract_f32 v10, v2", [f(-1e-20)], 0x3f7fffff],
  ["v_sin_f32 v10, v2", [f(0.5)], 0],
  ["v_cos_f32 v10, v2", [f(-2.5)], f(-1)],
  ["v_exp_f32 v10, v2", [f(-130)], 0],
  ["v_rcp_bf16_e64 v10.l, v2.h", [0x40800000], 0xaaaa3e80],
  ["v_mul_dx9_zero_f32 v10, v2, v3", [0, f(Infinity)], 0],
  ["v_cubesc_f32 v10, v2, v3, v4", [f(-5), f(1), f(2)], f(2)],
  ["v_cmp_class_f32_e64 s0, v2, 1\nv_mov_b32 v10, s0", [0x7f800001], 0xffffffff],
  ["v_cmp_class_f32_e64 s0, v2, 1\nv_mov_b32 v10, s0", [0x7fc00001], 0],
  ["v_perm_b32 v10, v2, v3, v4", [0x80112233, 0x44556677, 0x0c0b0500], 0x00ff2277],
  ["v_alignbyte_b32 v10, v2, v3, 5", [0x11223344, 0x55667788], 0x44556677],
  ["v_bitop3_b32 v10, v2, v3, v4 bitop3:0x6a", [0xf0, 0xcc, 0xaa], 0x6a],
  ["v_lerp_u8 v10, v2, v3, v4", [0x0101ff00, 0x0202ff00, 0x01000000], 0x0201ff00],
  ["v_msad_u8 v10, v2, v3, v4", [0x0a0a0a0a, 0x00010c00, 100], 111],
  [
    "v_qsad_pk_u16_u8 v[10:11], v[2:3], v4, v[6:7]",
    [0x01010101, 0x02020202, 0x01010101, 0, 0x10, 0],
    0x00010010,
    0x00030002,
  ],
  ["v_mqsad_u32_u8 v[10:13], v[2:3], v4, v[6:9]", [0x04030201, 0, 1, 0, 10, 20, 30, 40], 10, 21, 32, 43],
  ["v_dot4_i32_iu8 v10, v2, v3, v4 neg_lo:[1,0,0]", [0x02ff, 0x03ff, 1000], 751],
  ["v_dot8_u32_u4 v10, v2, v3, v4", [0xf000000f, 0x20000003, 1], 76],
  ["v_sat_pk_u8_i16 v10.l, v2", [0xffff0123], 0xaaaa00ff],
  ["v_ashr_pk_i8_i32 v10, v2, v3, 4", [0x7000, -0x30], 0xaaaafd7f],
  ["v_prng_b32 v10, v2", [0x80000001], 0xc7],
  ["v_perm_pk16_b4_u4 v[10:11], v2, v3, v[4:5]", [0x01234567, 0x89abcdef, 0x000000f1, 8], 0xffffff0e, 0xfffffff7],
  ["v_pk_add_f16 v10, v2, v3 op_sel:[1,0] op_sel_hi:[0,1] neg_hi:[0,1]", [0x40003c00, 0x44004200], 0xc2004500],
  ["v_pk_add_u16 v10, v2, 3 op_sel_hi:[1,0] clamp", [0xfffe0001], 0xffff0004],
  ["v_mov_b32 v10, v4\nv_pk_fmac_f16 v10, v2, v3", [0x40003c00, 0x44004200, 0x3c003c00], 0x48804400],
  ["s_mov_b32 s2, 2.0\nv_pk_mul_f32 v[10:11], v[2:3], s[2:3] op_sel:[1,0] op_sel_hi:[0,1]", [f(1), f(5)], f(10), f(2)],
  ["v_pk_add_bf16 v10, v2, 1.0 op_sel_hi:[1,0]", [0x40003f80], 0x40404000],
  ["v_pk_add_bf16 v10, v2, 1.0 op_sel:[0,1]", [0x40003f80], 0x40404000],
  ["v_fma_mixhi_f16 v10, v2, -v3, v4 op_sel:[1,0,0] op_sel_hi:[1,0,1]", [0x40000000, f(3), 0x3c00], 0xc500bbbb],
  ["v_dual_mov_b32 v10, v11 :: v_dual_add_nc_u32 v11, 1, v10", [], 0xaaaabbbb, 0xaaaabbbc],
  ["v_mov_b32 v10, 1\nv_swap_b16 v10.l, v11.h", [], 0xaaaa, 0x0001bbbb],
  ["s_mov_b32 m0, 0x10002\nv_movrelsd_2_b32 v10, v2", [1, 2, 3], 0xaaaabbbb, 3],
  ["v_cvt_pk_u8_f32 v10, v2, 2, v3", [f(300), 0x11223344], 0x11ff3344],
  ["v_cvt_pk_norm_i16_f32 v10, v2, v3", [f(-2), f(0.5)], 0x40008001],
  ["v_cvt_off_f32_i4 v10, v2", [9], f(-0.4375)],
  ["v_cvt_sr_pk_bf16_f32 v10, v2, v2, v3", [0x3f808000, 0x80007fff], 0x3f813f80],
  ["v_cvt_pk_fp8_f32 v10.h, v2, v3", [f(1e9), f(-1)], 0xb87fbbbb],
  [`${OVERFLOW}v_cvt_pk_fp8_f32 v10.l, v2, v3 clamp`, [0x47e80001, 0x3f880001], 0xaaaa79fe],
  ["v_cvt_sr_fp8_f32 v10, v2, v3 byte_sel:2 clamp", [0x3f840000, 0xc0000000], 0xaa79bbbb],
  ["v_cvt_pk_fp8_f16 v10.l, |v2|", [0xc000bc00], 0xaaaa4038],
  ["v_cvt_pk_bf8_f16 v10.l, -v2", [0xc0003c00], 0xaaaa40bc],
  ["v_cvt_pk_f16_f32 v10, v2, v3", [f(-(2 ** -15)), f(2 ** -14)], 0x04008200],
  ...["pk_f16_f32 v10, v2, v3", "pk_rtz_f16_f32 v10, v2, v3", "sr_pk_f16_f32 v10, v2, v3, 0"].map((
    conversion,
  ) => [`s_denorm_mode 3\nv_cvt_${conversion}`, [f(-(2 ** -15)), f(2 ** -14)], 0x04008000]),
  ["v_cvt_pk_f16_f32 v10, v2, v3 clamp", [f(-3), f(7)], 0x3c000000],
  ["v_cvt_pk_rtz_f16_f32_e64 v10, v2, v3 clamp", [f(0.5), f(NaN)], 0x3800],
  ["v_cvt_pk_bf16_f32 v10, v2, v3 clamp", [f(7), f(-0)], 0x3f80],
  ["v_pack_b32_f16 v10, v2.l, v3.l clamp", [0x4500, 0xb800], 0x3c00],
  ["v_cvt_pk_f16_bf8 v10, v2.h", [0xc03c0000], 0xc0003c00],
  ["v_cvt_scalef32_pk8_fp4_f16 v10, v[2:5], v6", [0x40003c00, 0xca004400, 0, 0x7bff0000, f(3)], 0x7000f421],
  ["v_cvt_scale_pk8_f16_fp8 v[10:13], v[2:3], v4 scale_sel:4", [0xc038, 0, 0x8000], 0xc4004000, 0, 0, 0],
  ["v_cvt_scale_pk16_f16_fp6 v[10:17], v[2:4], v5", [0xc0000008, 0x1, 0, 0x7f7f7f7f], 0x3c00, 0, 0x3b000000],
];

Deno.test("Wave runs vector instructions as their pseudocode says", () => {
  for (const [text, inputs, ...results] of VECTOR) {
    const registers = Object.fromEntries(inputs.map((value, index) => [`v${2 + index}`, value]));
    const wave = ran(text, { ...registers, v10: 0xaaaabbbb, v11: 0xaaaabbbb });
    results.forEach((value, index) => assert.deepEqual(row(wave, 10 + index), lanes(() => value), text));
  }
});

const OLD = 99;
const NOT_5 = "s_mov_b32 exec_lo, 0xffffffdf\n";

/** Each moves lane numbers from `v0` to `v1`, which starts as `OLD`. */
const LANES = [
  ["v_mov_b32_dpp v1, v0 row_shl:2", (l) => l % 16 < 14 ? l + 2 : OLD],
  ["v_mov_b32_dpp v1, v0 row_half_mirror row_mask:2", (l) => l < 16 ? OLD : l ^ 7],
  [`${NOT_5}v_mov_b32_dpp v1, v0 row_share:5`, (l) => l < 16 ? OLD : 21],
  [`${NOT_5}v_mov_b32_dpp v1, v0 row_share:5 bound_ctrl:1`, (l) => l === 5 ? OLD : l < 16 ? 0 : 21],
  [`${NOT_5}v_mov_b32_dpp v1, v0 row_share:5 fi:1`, (l) => l === 5 ? OLD : l & 16 | 5],
  [`${NOT_5}v_mov_b32_dpp v1, v0 dpp8:[5,5,5,5,5,5,5,5]`, (l) => l === 5 ? OLD : l < 8 ? 0 : l & 24 | 5],
  ["s_mov_b32 s0, 0x11111111\nv_permlane16_b32 v1, v0, s0, 0", (l) => l & 16 | (l & 8 ? 0 : 1)],
  ["v_xor_b32 v2, 3, v0\nv_permlanex16_var_b32 v1, v0, v2", (l) => l ^ 19],
  ["v_permlane_bcast_b32 v1, v0, 3, 8", (l) => l & 24 | 3],
  ["v_permlane_up_b32 v1, v0, 3, 8", (l) => l % 8 < 3 ? l : l - 3],
  ["v_permlane_down_b32 v1, v0, 3, 16", (l) => l % 16 > 12 ? l : l + 3],
  ["v_permlane_xor_b32 v1, v0, 6, 8", (l) => l ^ 6],
  ["v_permlane16_swap_b32 v1, v0", (l) => l < 16 ? OLD : l - 16],
  ["s_mov_b32 exec_lo, 0\nv_writelane_b32 v1, 7, 35", (l) => l === 3 ? 7 : OLD],
  ["v_lshlrev_b32 v2, 2, v0\nds_permute_b32 v1, v2, v0 offset:4", (l) => l - 1 & 31],
  [`v_mov_b32 v2, 20\n${NOT_5}ds_bpermute_b32 v1, v2, v0`, (l) => l === 5 ? OLD : 0],
  ["ds_swizzle_b32 v1, v0 offset:0x801b", (l) => l ^ 3],
  ["ds_swizzle_b32 v1, v0 offset:0xc420", (l) => l - 1 & 31],
  ["ds_swizzle_b32 v1, v0 offset:0xe000", (l) => parseInt([...l.toString(2).padStart(5, "0")].reverse().join(""), 2)],
];

Deno.test("Wave moves values between lanes", () => {
  for (const [text, expected] of LANES) assert.deepEqual(row(ran(text, { v1: OLD }), 1), lanes(expected), text);
});

Deno.test("Wave takes each operand from the bank of its role", () => {
  const banks = "s_set_vgpr_msb 0x39\n", registers = { v257: f(2), v513: f(3), v769: f(5), v1: f(7) };
  assert.equal(row(ran(`${banks}v_fma_f32 v2, v1, v1, v1`, registers), 2)[0], f(11));
  assert.equal(row(ran(`${banks}v_fmac_f32 v1, v1, v1`, registers), 1)[0], f(13));
  assert.equal(row(ran(`${banks}v_fmamk_f32 v2, v1, 0x41200000, v1`, registers), 2)[0], f(25));
});

Deno.test("Wave writes 0 for a disabled lane's comparison or carry", () => {
  const wave = ran(
    "s_mov_b32 vcc_hi, 7\ns_mov_b32 exec_lo, 0xf0\nv_cmp_lt_u32 vcc_lo, 5, v0\nv_add_co_u32 v1, s0, -1, v0",
  );
  assert.deepEqual([wave.sgprs[106], wave.sgprs[107], wave.sgprs[0]], [0xc0, 7, 0xf0]);
});
