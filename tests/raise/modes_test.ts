/** Arithmetic under each MODE gives the source's bits, on inputs at which the modes differ. */

import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { assertSameEverywhere, BARRIER, failureOf, kernels, outputOf, program, transpilerTest } from "./support.ts";

/** No half of a word is a NaN or an infinity. Many are denormal, and many overflow f16. */
const input = new Random(5).words(2048).map((word, n) => word & [0xbbffbbff, 0x80ff83ff, 0x47ff7bff][n % 3]);

const WORK = [
  "v_mul_f32 v4, 0x3f333333, v2",
  "v_fma_f32 v4, v2, v2, 1.0",
  "v_add_f32 v4, 0, v2",
  "v_cvt_f32_u32 v4, v2",
  "v_cvt_off_f32_i4 v4, v2",
  "v_cvt_f16_f32 v4.l, v2",
  "v_mul_f16 v4.l, v2.l, v2.h",
  "v_rcp_f16 v4.l, v2.l",
  "v_pk_add_f16 v4, v2, v2 op_sel:[0,1] op_sel_hi:[1,0]",
  "v_pk_add_bf16 v4, v2, v2",
  "v_cvt_pk_f16_f32 v4, v2, v2",
  "v_cvt_pk_bf16_f32 v4, v2, -v2",
  ...["pk_f16_f32 v4, v4, v4", "pk_rtz_f16_f32 v4, v4, v4", "sr_pk_f16_f32 v4, v4, v4, v1"].map((conversion) =>
    `v_cvt_f32_ubyte0 v4, v2\nv_mul_f32 v4, 0x34800000, v4\nv_cvt_${conversion}`
  ),
  "v_cvt_pk_fp8_f32 v4.l, v2, v2",
  "v_cvt_pk_bf8_f32 v4.l, v2, v2",
  "v_cmp_lt_f32 vcc_lo, 0, v2\nv_cndmask_b32 v4, 0, v1, vcc_lo",
  "v_cvt_f64_u32 v[4:5], v2\nv_mul_f64 v[4:5], v[4:5], v[4:5]",
  "v_div_scale_f32 v4, vcc_lo, 1.0, 1.0, v2\nv_and_b32 v4, 1, v4",
  "s_mov_b32 s8, 0x4b800001\ns_add_f32 s8, s8, 1.0\nv_mov_b32 v4, s8",
].map((line) => `v_mov_b32 v4, 0\n${line}\nv_nop\nv_mad_u32 v3, v3, 31, v4`).join("\n");

const START = "v_mov_b32 v3, 0";
const OVERFLOW = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), 1";
const CHANGES = {
  up: "s_round_mode 5",
  to_zero: "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), 15",
  flushed: "s_denorm_mode 0",
  saturated: OVERFLOW,
};

transpilerTest("rounding, denormals and FP16_OVFL can change within a kernel", async () => {
  const bodies = Object.fromEntries(
    Object.entries({ plain: "", ...CHANGES }).map(([name, change]) => [
      name,
      `${START}\ns_getreg_b32 s12, hwreg(HW_REG_WAVE_MODE, 0, 8)\n${change}\n${WORK}
    s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 8), s12\ns_nop 0\ns_set_vgpr_msb 0\nv_mul_f32 v4, 0x3f333333, v2\nv_xor_b32 v3, v3, v4`,
    ]),
  );
  const bytes = program(kernels(bodies));
  const results = Object.keys(bodies).map((kernel) => outputOf(bytes, { kernel, input }).join());
  assert.equal(new Set(results).size, results.length, "each mode should change a result");
  await assertSameEverywhere(bytes, { input });
});

transpilerTest("a descriptor may start a kernel in any mode", async () => {
  const rsrc1 = 1 << 26 | 0x0a << 12 | 1;
  await assertSameEverywhere(program(kernels({ k: `${START}\n${WORK}` }), { descriptor: { rsrc1 } }), { input });
});

transpilerTest("a kernel that flushes denormals does so where LLVM could fold the operation", async () => {
  const folded = [
    "v_ceil_f32 v4, 9",
    "v_mul_f32 v4, 1.0, v2",
    "v_min_num_f32 v4, v2, v2",
    "v_fma_dx9_zero_f32 v4, 0, v1, v2",
    "v_cvt_f32_bf16 v4, v2.h",
    "v_cvt_pk_bf16_f32 v4, v2, v2",
    "v_cvt_sr_pk_bf16_f32_e64_dpp v4, |v1|, -v2, v1 dpp8:[1,5,0,4,2,2,1,1]",
  ];
  const bodies = { folded: folded.map((line) => `${line}\nv_mad_u32 v3, v3, 31, v4`).join("\n") };
  bodies.mixed = "v_fma_mixlo_bf16 v3, v2, 1.0, v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]";
  const text = kernels(bodies).replaceAll("s_wait_loadcnt 0", `$&\n${START}`);
  await assertSameEverywhere(program(text, { descriptor: { rsrc1: 0xc0 << 12 | 1 } }), { input });
});

transpilerTest("the halves of a wave64 keep their own modes", async () => {
  const side = (mode) => `s_round_mode ${mode}\nv_mul_f32 v3, 0x3f333333, v2\n${BARRIER}\nv_fma_f32 v3, v3, v3, v2`;
  const body = `
    v_readfirstlane_b32 s8, v0
    s_bitcmp1_b32 s8, 5
    s_cbranch_scc1 odd
    ${side(1)}
    s_branch joined
  odd:
    ${side(2)}
  joined:`;
  await assertSameEverywhere(program(kernels({ k: body })), { input });
});

transpilerTest("0 - 0 is +0, also in the instruction that uses it", async () => {
  const bodies = Object.fromEntries([
    "v_sub_f32 v3, 0, v2\nv_mul_f32 v3, 4.0, v3",
    "v_mov_b32 v4, 0\nv_add_f32 v3, -v2, v4\nv_mul_f32 v3, v3, v1",
    "v_fma_f32 v3, v2, -1.0, 0\nv_mul_f32 v3, v3, v1",
    "v_mov_b32 v3, 0\nv_sub_f16 v3.l, 0, v2.l\nv_mul_f16 v3.l, v3.l, v1.l",
    // Only LLVM finds these zeros.
    "v_xor_b32 v4, v1, v1\nv_sub_f32 v3, v4, v2\nv_mul_f32 v3, 4.0, v3",
    "v_floor_f32 v4, 0.5\nv_fma_f32 v3, v4, 2.0, -v2\nv_mul_f32 v3, v3, v1",
    "v_cvt_f64_u32 v[4:5], 0\nv_cvt_f64_u32 v[6:7], v2\nv_add_f64 v[4:5], v[4:5], -v[6:7]\nv_mul_f64 v[2:3], 4.0, v[4:5]",
    "v_trunc_f32 v4, 0.5\nv_mov_b32 v5, v1\nv_mov_b32 v3, v1\nv_pk_add_f32 v[4:5], v[4:5], v[2:3] neg_lo:[0,1] neg_hi:[0,1]\n" +
    "v_pk_mul_f32 v[4:5], v[4:5], 4.0 op_sel_hi:[1,0]\nv_xor_b32 v3, v4, v5",
    "v_readfirstlane_b32 s8, v2\nv_pk_add_bf16 v3, s8, 57 op_sel:[1,1] neg_lo:[1,0] neg_hi:[1,0]",
  ].map((body, n) => [`k${n}`, `${body}\nv_xor_b32 v3, 1, v3`]));
  await assertSameEverywhere(program(kernels(bodies)), { input: new Uint32Array(2048) });
});

Deno.test("a clamp of halves that are only packed is refused, as it may or may not flush them", () => {
  assert.match(failureOf(program("v_pack_b32_f16 v3, v1.l, v2.l clamp\ns_endpgm")).detail, /clamp modifier/);
});
