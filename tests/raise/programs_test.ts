/** Small programs for what the compiled fixtures do not reach. Each must compute the same after transpiling. */

import assert from "node:assert/strict";
import { raiseToIR } from "../../lib/raise/raise.ts";
import { assertSameEverywhere, BARRIER, kernels, program, transpilerTest, WAVE32, WAVE64 } from "./support.ts";

const APART = kernels({
  // Odd and even waves reach different barrier instructions, and read what the others wrote.
  two_places: `
    v_lshlrev_b32 v4, 2, v0
    v_xor_b32 v5, 128, v4
    v_readfirstlane_b32 s8, v0
    s_bitcmp1_b32 s8, 5
    s_cbranch_scc1 odd
    ds_store_b32 v4, v2
    ${BARRIER}
    ds_load_b32 v3, v5
    s_wait_dscnt 0
    s_branch joined
  odd:
    v_not_b32 v2, v2
    ds_store_b32 v4, v2
    ${BARRIER}
    ds_load_b32 v3, v5
    s_wait_dscnt 0
    v_add_nc_u32 v3, 7, v3
  joined:`,
  // Odd waves end without a barrier, which then no longer waits for them.
  early_end: `
    v_lshlrev_b32 v4, 2, v0
    v_readfirstlane_b32 s8, v0
    s_bitcmp1_b32 s8, 5
    s_cbranch_scc0 stays
    ds_store_b32 v4, v2
    s_wait_dscnt 0
    s_endpgm
  stays:
    ${BARRIER}
    ds_load_b32 v3, v4 offset:128
    s_wait_dscnt 0`,
}, "lds=512");

transpilerTest("the halves of a wave64 may reach barriers in different places, or never", async () => {
  const bytes = program(APART);
  assert.equal(raiseToIR(bytes, WAVE64).ir.match(/@llvm.amdgcn.s.barrier\(/g).length, 2, "one rendezvous each");
  await assertSameEverywhere(bytes, { groupSizes: [64, 128] });
});

transpilerTest("lanes without a work-item still hold scalars, and a half without one does nothing", async () => {
  const bytes = program(kernels({
    spill: `
      v_readfirstlane_b32 s8, v2
      v_writelane_b32 v6, s8, 29
      s_or_saveexec_b32 s9, -1
      scratch_store_b32 off, v6, off offset:4
      s_wait_xcnt 0
      v_mov_b32 v6, 0
      scratch_load_b32 v6, off, off offset:4
      s_wait_loadcnt 0
      s_mov_b32 exec_lo, s9
      v_readlane_b32 s10, v6, 29
      v_add_nc_u32 v3, s10, v2`,
    counts_waves: `
      s_mov_b32 s9, exec_lo
      s_mov_b32 exec_lo, -1
      v_mov_b32 v4, 0
      v_mov_b32 v5, 1
      global_atomic_add_u32 v4, v5, s[4:5] offset:4000
      s_mov_b32 exec_lo, s9
      v_mov_b32 v3, v2`,
    whole_wave_scan: `
      s_or_saveexec_b32 s9, -1
      v_cndmask_b32_e64 v4, -1, v2, s9
      v_and_b32_dpp v4, v4, v4 row_shl:1 bound_ctrl:1
      v_mov_b32 v5, 48
      v_mov_b32 v6, 7
      v_lshl_add_u32 v5, v5, 1, 4
      ds_bpermute_b32 v6, v5, v6
      v_permlanex16_b32 v4, v4, 0, 0
      s_wait_dscnt 0
      s_mov_b32 exec_lo, s9
      v_add_nc_u32 v3, v4, v6`,
    swizzle_from_whole_wave: `
      s_or_saveexec_b32 s9, -1
      v_mbcnt_lo_u32_b32 v4, -1, 1
      ds_swizzle_b32 v4, v4 offset:0x401f
      s_wait_dscnt 0
      s_mov_b32 exec_lo, s9
      v_mov_b32 v3, v4`,
    wave_number: `
      s_bfe_u32 s8, ttmp8, 0x50019
      v_add_nc_u32_e64 v3, s8, 1`,
    uniform_from_idle_lane: `
      v_mov_b32 v4, 5
      v_mov_b32 v5, 120
      ds_bpermute_b32 v3, v5, v4
      s_wait_dscnt 0
      v_add_nc_u32 v3, 1, v3`,
    rows_swapped_in_place: `
      s_or_saveexec_b32 s9, -1
      v_cndmask_b32_e64 v3, 5, v2, s9
      v_permlane16_swap_b32 v3, v3
      s_mov_b32 exec_lo, s9`,
    swizzles: ["0xe010", "0xc421", "0x80b1"].map((pattern) => `ds_swizzle_b32 v2, v2 offset:${pattern}\ns_wait_dscnt 0`)
      .join("\n") + "\nv_add_nc_u32 v3, 1, v2",
  }, "scratch=16"));
  await assertSameEverywhere(bytes, { groupSizes: [16, 48, 96] });
});

transpilerTest(
  "LLVM does not move memory accesses past those of other lanes, or take a scalar load for constant",
  async () => {
    const bytes = program(kernels({
      neighbour_overwrites: `
      v_lshlrev_b32 v4, 2, v0
      v_xor_b32 v5, 4, v4
      v_not_b32 v6, v2
      ds_store_b32 v4, v2
      ds_store_b32 v5, v6
      ds_load_b32 v3, v4
      s_wait_dscnt 0`,
      load_then_store: `
      v_readfirstlane_b32 s8, v1
      s_load_b32 s9, s[6:7], s8 scale_offset
      s_wait_kmcnt 0
      v_mov_b32 v4, 0
      global_store_b32 v1, v4, s[6:7] scale_offset
      s_cmp_eq_u32 s8, 0x7777
      s_cbranch_scc0 used
      s_endpgm
    used:
      v_mov_b32 v3, s9`,
    }, "lds=512"));
    await assertSameEverywhere(bytes);
  },
);

transpilerTest("every width and half of load and store, in every address space", async () => {
  const loads = ["u8", "i8", "u16", "i16", "d16_u8", "d16_hi_i8", "d16_hi_b16"];
  const mix = "s_wait_loadcnt_dscnt 0\nv_mad_u32 v3, v3, 31, v6";
  const space = (store, load, names = (name) => name) =>
    [
      "v_mov_b32 v3, 0\nv_mov_b32 v6, v2\nv_lshlrev_b32 v4, 4, v1\nv_mov_b32 v8, v2\nv_not_b32 v9, v2\nv_bfrev_b32 v10, v2",
      store("b96", "v[8:10]", 0),
      store(names("d16_hi_b8"), "v2", 1),
      store("b16", "v2", 5),
      ...loads.map((name, n) => `${load(names(name), "v6", n)}\n${mix}`),
      `${load("b64", "v[6:7]", 3)}\n${mix}`,
    ].join("\n");
  const inMemory = (prefix) =>
    space(
      (name, data, at) => `${prefix}_store_${name} v4, ${data}, s[4:5] offset:${2048 + at}\ns_wait_storecnt 0`,
      (name, data, at) => `${prefix}_load_${name} ${data}, v4, s[4:5] offset:${2048 + at}`,
    );
  const descriptor = (records) =>
    `s_mov_b32 s12, s6\ns_or_b32 s13, s7, ${(records & 127) << 25 >>> 0}\ns_mov_b32 s14, ${
      records >> 7
    }\ns_mov_b32 s15, 0`;
  const bytes = program(kernels({
    global: inMemory("global"),
    flat: inMemory("flat"),
    scratch: space(
      (name, data, at) => `scratch_store_${name} off, ${data}, off offset:${at}`,
      (name, data, at) => `scratch_load_${name} ${data}, off, off offset:${at}`,
    ),
    lds: space(
      (name, data, at) => `ds_store_${name} v4, ${data} offset:${at}`,
      (name, data, at) => `ds_load_${name} ${data}, v4 offset:${at}`,
      (name) => name.replace(/^(d16(?:_hi)?)_(\w+)$/, "$2_$1").replace(/^b16_/, "u16_"),
    ),
    buffer: `
      ${descriptor(203)}
      s_mov_b32 s8, 8
      v_lshlrev_b32 v4, 2, v1
      buffer_load_b96 v[8:10], v4, s[12:15], s8 offen offset:4
      buffer_load_i8 v11, v4, s[12:15], s8 offen offset:2
      s_buffer_load_b128 s[16:19], s[12:15], 192
      s_wait_loadcnt 0
      s_wait_kmcnt 0
      v_add3_u32 v3, v8, v9, v10
      v_add3_u32 v3, v3, v11, s17
      v_add3_u32 v3, v3, s18, s19`,
    indexed_buffer: `
      ${descriptor(1000)}
      s_mov_b32 s15, 0x24003000
      v_mov_b32 v4, v1
      v_and_b32 v5, 12, v2
      buffer_load_b32 v3, v[4:5], s[12:15], null idxen offen
      s_wait_loadcnt 0`,
    by_lane: `
      v_readfirstlane_b32 s8, v0
      s_lshl_b32 m0, s8, 2
      ds_store_addtid_b32 v2 offset:8
      global_load_addtid_b32 v6, s[6:7] offset:16
      ds_load_addtid_b32 v3 offset:8
      ${mix}`,
  }, "lds=4096 scratch=16"));
  await assertSameEverywhere(bytes);
});

transpilerTest("atomics give the old value and leave the new", async () => {
  const names = ["add_u32", "sub_u32", "min_i32", "max_u32", "and_b32", "or_b32", "xor_b32", "inc_u32", "dec_u32"];
  const each = (line) =>
    [...names, "cond_sub_u32", "sub_clamp_u32"].map((name, n) =>
      `v_alignbit_b32 v6, v2, v2, ${3 * n}\n${line(name)}\ns_wait_loadcnt_dscnt 0\nv_mad_u32 v3, v3, 31, v7`
    ).join("\n");
  const bytes = program(kernels({
    global: `v_mov_b32 v3, 0\n` +
      each((name) => `global_atomic_${name} v7, v1, v6, s[4:5] offset:2048 scale_offset th:TH_ATOMIC_RETURN`),
    lds: `v_mov_b32 v3, 0\nv_lshlrev_b32 v4, 2, v0\nds_store_b32 v4, v2\n` +
      each((name) => `ds_${name.replace(/_(?=.32)/, "_rtn_")} v7, v4, v6`) + `
      ds_storexchg_rtn_b32 v7, v4, v2
      ds_cmpstore_rtn_b32 v6, v4, v3, v2
      ds_load_b32 v3, v4
      s_wait_dscnt 0
      v_add3_u32 v3, v3, v6, v7`,
  }, "lds=512"));
  await assertSameEverywhere(bytes);
});

transpilerTest("M0 indexes registers of both kinds, with or without a known bound", async () => {
  const fill = Array.from(
    { length: 40 },
    (_, n) => `v_add_nc_u32 v${8 + n}, ${n}, v2\ns_movk_i32 s${20 + n}, ${7 * n}`,
  );
  const body = (index) => `
    ${fill.join("\n")}
    v_readfirstlane_b32 s8, v2
    ${index}
    v_movreld_b32 v8, v1
    s_movreld_b32 s20, s8
    v_movrels_b32 v4, v9
    s_movrels_b32 s9, s21
    v_add3_u32 v3, v4, s9, v12
    v_add3_u32 v3, v3, s24, v41`;
  const bytes = program(kernels({
    masked: body("s_and_b32 m0, s8, 7"),
    unbounded: body("s_mul_hi_u32 m0, s8, 38"),
  }, "vgprs=48"));
  await assertSameEverywhere(bytes, { groups: 8, groupSizes: [128] });
});

transpilerTest("forms that LLVM or a plain reading of the fields gets wrong", async () => {
  await assertSameEverywhere(program(kernels({
    bf16_constant: "v_cvt_f32_ubyte0 v4, v2\nv_fma_mix_f32_bf16 v3, v4, 2.0, 1.0 op_sel:[0,0,1] op_sel_hi:[0,1,1]",
    ordered_not_equal: `
      v_or_b32 v4, 0x7f000000, v2
      v_cmp_lg_f32 vcc_lo, 1.0, v4
      v_mov_b32 v3, vcc_lo`,
    uniform_half: "s_cvt_f32_u32 s8, ttmp9\ns_max_num_f32 s8, s8, 0.5\ns_cvt_f16_f32 s8, s8\nv_mov_b32 v3, s8",
    uniform_bf16_mix: "s_or_b32 s8, ttmp9, 0x3fc04040\nv_fma_mix_f32_bf16 v3, s8, s8, 1.0 op_sel_hi:[1,1,0]",
    reciprocal_of_denormal: "v_s_rcp_f32 s8, neg(0x400000)\nv_mov_b32 v3, s8",
    signalling_third: `
      v_cvt_f32_u32 v4, v2
      v_or_b32 v5, 0x7f800001, v1
      v_min3_num_f32 v3, v4, 4.0, v5
      v_cvt_f16_u16 v4.l, v1.l
      v_max3_num_f16 v3.l, v4.l, v4.h, v5.l`,
    clamped_half: "v_lshlrev_b32 v3, 16, v1\nv_fma_f16 v3.l, v2.l, v2.l, v2.l clamp",
    dpp_before_wide_product: `
      v_readfirstlane_b32 s8, v2
      v_mov_b32_dpp v4, v2 row_share:3 bound_ctrl:1
      v_mad_u32 v3, v4, v1, s8`,
  })));
});

transpilerTest("output modifiers and flushed denormals carry over", async () => {
  const bytes = program(
    kernels({
      scaled: `
        v_and_b32 v4, 0x81ffffff, v2
        v_cvt_f32_i32 v5, v2
        v_add_f32_e64 v6, v5, 1.0 div:2
        v_mul_f32 v4, 0.5, v4
        v_xor_b32 v3, v4, v6`,
    }),
    { descriptor: { rsrc1: 0xc0001 } },
  );
  await assertSameEverywhere(bytes);
});

transpilerTest("a tail call returns to its caller's caller, even when its address was made long before", async () => {
  const bytes = program(`${kernels({ k: "v_mov_b32 v3, v2\ns_call_i64 s[30:31], f\ns_call_i64 s[30:31], g" })}
    .function f
      s_get_pc_i64 s[24:25]
    pc:
      s_add_nc_u64 s[24:25], s[24:25], lit64({g - pc})
      s_mov_b32 s8, 2
    again:
      v_mad_u32 v3, v3, 5, 1
      s_sub_co_u32 s8, s8, 1
      s_cbranch_scc0 again
      s_set_pc_i64 s[24:25]
    .function g
      v_mad_u32 v3, v3, 3, 7
      s_set_pc_i64 s[30:31]`);
  await assertSameEverywhere(bytes);
});

transpilerTest("the factors of a wide multiply-add keep their 24-bit masks", async () => {
  await assertSameEverywhere(program(kernels({
    masked: `
      v_mul_lo_u32 v5, v2, v2
      v_and_b32 v4, 0xffffff, v2
      v_and_b32 v5, 0xffffff, v5
      v_mad_co_u64_u32 v[6:7], null, v4, v5, s[4:5]
      v_xor_b32 v3, v6, v7`,
    clamped: "v_or_b32 v4, 0x55000000, v1\nv_mad_u32_u24 v3, v4, v2, v2 clamp",
  })));
});

transpilerTest("constants, tiny values and DPP sources at the edges of their formats carry over", async () => {
  const bytes = program(kernels({
    negative_zero: "v_and_b32 v4, 0x3fff, v2\nv_pack_b32_f16 v3, v4.l, 0x8000",
    packed_negative_zero: "v_and_b32 v4, 0x3fff, v2\nv_or_b32 v4, 0x80000000, v4\nv_pk_mul_f16 v3, v4, 0x3c004000",
    swapped_negative_zero: "v_lshl_or_b32 v4, v1, 16, 0x8000\nv_pk_mul_f16 v3, v4, 1.0 op_sel:[1,0] op_sel_hi:[0,0]",
    kept_negative_zero:
      "v_mov_b32 v4, 0x8000c000\nv_cvt_f16_i16 v4.l, v1.h\nv_and_b32 v5, 0x80003fff, v2\nv_pk_add_f16 v3, v5, v4",
    clamp_after_signalling_nan: "v_or_b32 v4, 0x7fa00000, v1\nv_mul_f32 v5, v2, v2 clamp\nv_min_num_f32 v3, v4, v5",
    signed_byte:
      "v_and_b32 v3, 0xffff0000, v1\nv_mul_lo_u32 v3, v3, v2\nv_ashrrev_i16 v3.l, 8, v2.l\nv_xor_b32 v3, 24, v3",
    clamped_pair: "v_cvt_pk_rtz_f16_f32 v4, v2, -v2\nv_pk_max_num_f16 v3, v4, v4 clamp",
    clamped_conversion: "v_cvt_pk_f16_f32 v3, v2, -v2 clamp",
    inline_pair: "v_mov_b32 v3, 0\nv_mov_b32 v4, 0x50004c00\nv_pk_fmac_f16 v3, 25, v4",
    high_bf16: "v_and_b32 v4, 0x3fff3fff, v2\nv_pk_add_bf16 v3, v4, 1.0 op_sel:[0,1] op_sel_hi:[1,1]",
    mixed_bf16: "v_and_b32 v4, 0x3fff3fff, v2\nv_pk_add_bf16 v3, v4, 1.0 op_sel:[0,1] op_sel_hi:[1,0]",
    tiny: "v_mov_b32 v3, v1\nv_mov_b32 v4, 0x3a600000\nv_cvt_sr_fp8_f32 v3, v4, v2 byte_sel:1",
    widened:
      "v_cvt_f32_i32 v5, v2\nv_mov_b32_dpp v4, v5 row_shl:1 bound_ctrl:1\nv_cvt_f64_f32 v[6:7], v4\nv_xor_b32 v3, v6, v7",
  }));
  await assertSameEverywhere(bytes);
});

transpilerTest("halves can be swapped within a register, and between two", async () => {
  await assertSameEverywhere(program(kernels({
    k: "v_mov_b32 v3, v2\nv_swap_b16 v3.l, v3.h\nv_not_b32 v4, v2\nv_swap_b16 v3.l, v4.l\nv_mad_u32 v3, v3, 3, v4",
  })));
});

transpilerTest("a tree of calls too large to copy shares its functions", async () => {
  const DEPTH = 7, link = (n) => `s[${10 + 2 * n}:${11 + 2 * n}]`;
  const level = (n) => `
    .function f${n}
    .repeat 1000, s_nop 0
    v_mad_u32 v3, v3, 3, ${n}
    ${`s_call_i64 ${link(n + 1)}, f${n + 1}\n`.repeat(n < DEPTH ? 2 : 0)}
    s_set_pc_i64 ${link(n)}`;
  const levels = Array.from({ length: DEPTH + 1 }, (_, n) => level(n));
  const bytes = program([kernels({ k: `v_mov_b32 v3, v2\ns_call_i64 ${link(0)}, f0` }), ...levels].join("\n"));
  assert.ok(raiseToIR(bytes, WAVE32).ir.match(/ = mul /g).length < 2 ** DEPTH / 4);
  await assertSameEverywhere(bytes, { targets: [WAVE32], groups: 1, groupSizes: [32] });
});

transpilerTest("a two-address store with equal offsets keeps its second value", async () => {
  const bytes = program(kernels({
    equal_offsets: `
      v_lshlrev_b32 v4, 2, v0
      ds_store_2addr_b32 v4, v1, v2 offset0:5 offset1:5
      ds_load_b32 v3, v4 offset:20
      s_wait_dscnt 0`,
  }, "lds=512"));
  await assertSameEverywhere(bytes, { targets: [WAVE32] });
});
