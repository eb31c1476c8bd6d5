import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { EXEC_LO, M0, VCC_LO } from "../../lib/isa/registers.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { buildProgram } from "../support/program.ts";
import { bitsOf, faultOf, fillWords, finish, lanes, ran, row, setRegisters, waveFor, wordsAt } from "./support.ts";

const on = (processor, more = {}) => ({ machine: { processor, waveSize: 64, ...more }, accumOffset: 16 });
const GFX942 = on("gfx942"), GFX950 = on("gfx950");
const all = (valueOf) => lanes(valueOf, 64);

const setMode = (bit, size, value) => `s_setreg_imm32_b32 hwreg(HW_REG_MODE, ${bit}, ${size}), ${value}\n`;
const [DX10_CLAMP, IEEE, FLUSH] = [setMode(8, 1, 1), setMode(9, 1, 1), setMode(4, 4, 0)];
const [QUIET, SIGNALLING, ONE, TWO] = [0x7fc00001, 0x7f800002, bitsOf(1), bitsOf(2)];
const OLD = 0xaabbccdd;

/** The code, the registers before, and what `v1` then holds in lane 0. It starts as `OLD`. */
const RESULTS = [
  ["v_add_u16 v1, v2, v2", { v2: 0x12348001 }, 2],
  ["v_mad_legacy_u16 v1, v2, v2, v2", { v2: 3 }, 12],
  ["v_mad_u16 v1, v2, v2, v2", { v2: 3 }, 0xaabb000c],
  ["v_fma_f16 v1, v2, v2, v2 op_sel:[1,0,0,1]", { v2: 0x40003c00 }, 0x4200ccdd],
  ["v_fma_mixlo_f16 v1, v2, v2, v2", { v2: ONE }, 0xaabb4000],
  ["v_add_u32_sdwa v1, sext(v2), v2 src0_sel:BYTE_1 src1_sel:WORD_1", { v2: 0x8000ff00 }, 0x7fff],
  ["v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", { v2: 0x181 }, 0xaabb81dd],
  ["v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", { v2: 0x181 }, 0xffff8100],
  [
    "v_add_f16_sdwa v1, -s2, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1",
    { s2: 0x3c000000, v2: 0x4200 },
    0x40000000,
  ],
  ["v_max_f32 v1, v2, v3", { v2: SIGNALLING, v3: ONE }, ONE],
  [`${IEEE}v_max_f32 v1, v2, v3`, { v2: SIGNALLING, v3: ONE }, 0x7fc00002],
  [`${IEEE}v_min_f32 v1, v2, v3`, { v2: QUIET, v3: ONE }, ONE],
  [`${IEEE}v_max3_f32 v1, v2, v3, v4`, { v2: TWO, v3: SIGNALLING, v4: ONE }, ONE],
  [`${IEEE}v_pk_max_f16 v1, v2, v3`, { v2: 0x7c017e00, v3: 0x3c003c00 }, 0x7e013c00],
  ["v_add_f32 v1, v2, v2 clamp", { v2: QUIET }, 0x7fc00000],
  [`${DX10_CLAMP}v_add_f32 v1, v2, v2 clamp`, { v2: QUIET }, 0],
  [`${FLUSH}v_mul_f32 v1, v2, v2 mul:2`, { v2: ONE }, TWO],
  ["v_mul_f32 v1, v2, v2 mul:2", { v2: ONE }, ONE],
  [`${FLUSH}${IEEE}v_mul_f32 v1, v2, v2 mul:2`, { v2: ONE }, ONE],
  ["v_pk_add_f32 v[0:1], s[2:3], v[2:3]", { s2: TWO, s3: ONE, v3: ONE }, TWO],
  ["v_pk_mov_b32 v[0:1], v[2:3], v[4:5] op_sel:[0,1]", { v4: 4, v5: 5 }, 5],
  ["v_dot2_f32_f16 v1, v2, v3, 1.0 neg_hi:[1,0,0]", { v2: 0x40004200, v3: 0x3c003c00 }, TWO],
  ["v_cvt_pkaccum_u8_f32 v1, 2.0, 1", {}, 0xaabb02dd],
  ["v_cvt_sr_fp8_f32 v1, v2, v3 op_sel:[0,0,0,1]", { v2: ONE }, 0xaa40ccdd],
  ["v_cvt_pk_fp8_f32 v1, v2, v3", { v2: bitsOf(300), v3: bitsOf(-0) }, 0xaabb0080],
  ["s_cmpk_gt_u32 s2, 0x8000\nv_mov_b32 v1, src_scc", { s2: 0x9000 }, 1],
  ["s_cmpk_gt_i32 s2, 0x8000\nv_mov_b32 v1, src_scc", { s2: 0 }, 1],
  ["s_ff0_i32_b64 s4, s[2:3]\nv_mov_b32 v1, s4", { s2: -1, s3: 7 }, 35],
  ["s_andn1_saveexec_b64 s[4:5], s[2:3]\nv_mov_b32 v1, exec_lo", { s2: 6 }, 0xfffffff9],
  ["v_mov_b32 v1, src_vccz", {}, 1],
  ["v_accvgpr_write_b32 a2, 5\nv_mov_b32 v1, v18", {}, 5],
  ["ds_write_b32 v0, v2\nds_cmpst_b32 v0, v2, v3\nds_read_b32 v1, v0\ns_waitcnt 0", { v0: 0, v2: 4, v3: 9 }, 9],
  // (1 + 2^-12)^2 loses its last bit before the sum.
  ["v_mad_f32 v1, v2, v2, -1.0", { v2: bitsOf(1 + 2 ** -12) }, bitsOf(2 ** -11), on("gfx90a")],
  ["v_cvt_pk_fp8_f32 v1, v2, v3", { v2: bitsOf(288), v3: bitsOf(-0) }, 0xaabb8079, GFX950],
  ["v_cvt_scalef32_f16_fp8 v1, v2, 2.0 op_sel:[1,0,1]", { v2: 0x3800 }, 0x4000ccdd, GFX950],
  ["v_bitop3_b16 v1, v2, v2, v2 bitop3:0x80 op_sel:[0,0,0,1]", { v2: 0x1234 }, 0x1234ccdd, GFX950],
];

Deno.test("CDNA's own operations and modifiers give the guides' results", () => {
  for (const [text, registers, expected, options = GFX942] of RESULTS) {
    assert.equal(row(ran(text, { v1: OLD, ...registers }, options), 1)[0], expected, text);
  }
});

Deno.test("DPP moves across the whole wave on CDNA", () => {
  const moved = (control) => row(ran(`v_mov_b32_dpp v1, v0 ${control}`, { v1: 99 }, GFX942), 1);
  assert.deepEqual(moved("wave_shl:1"), all((lane) => lane < 63 ? lane + 1 : 99));
  assert.deepEqual(moved("wave_rol:1"), all((lane) => (lane + 1) % 64));
  assert.deepEqual(moved("wave_ror:1"), all((lane) => (lane + 63) % 64));
  assert.deepEqual(moved("row_newbcast:3"), all((lane) => lane - lane % 16 + 3));
});

Deno.test("v_cmpx writes both its result and EXEC on CDNA", () => {
  const { sgprs } = ran("v_cmpx_gt_u32 vcc, 3, v0", {}, GFX942);
  assert.deepEqual([sgprs[VCC_LO], sgprs[EXEC_LO]], [7, 7]);
});

Deno.test("VSKIP skips vector instructions, which no counter then counts", () => {
  const wave = ran("s_setvskip 2, 1\nv_mov_b32 v1, 5\ns_mov_b32 s1, 5\ns_setvskip 2, 0\nv_mov_b32 v2, 5", {}, GFX942);
  assert.deepEqual([row(wave, 1)[0], wave.sgprs[1], row(wave, 2)[0]], [0, 5, 5]);
  const younger = (skips) =>
    `ds_read_b32 v1, v0\ns_setvskip ${skips}, 0\nds_read_b32 v2, v0\ns_setvskip 0, 0\ns_waitcnt lgkmcnt(1)\nv_mov_b32 v3, v1`;
  assert.deepEqual([0, 1].map((skips) => faultOf(younger(skips), GFX942)?.kind), [undefined, "outstanding-load"]);
});

Deno.test("GPR indexing moves the chosen operands of VALU instructions, AGPRs too, until it is switched off", () => {
  const text = `s_set_gpr_idx_on 2, gpr_idx(SRC0)
    v_add_u32 v4, v1, v1
    v_accvgpr_read_b32 v5, a0
    ds_write_b32 v2, v1
    s_set_gpr_idx_mode gpr_idx(DST)
    v_writelane_b32 v4, 8, 0
    s_set_gpr_idx_off
    v_accvgpr_read_b32 v7, a0`;
  const wave = ran(text, { v1: 1, v3: 30, v16: 16, v18: 18 }, GFX942);
  assert.deepEqual([4, 5, 6, 7].map((number) => row(wave, number)[0]), [31, 18, 8, 16]);
  assert.deepEqual([wordsAt(wave.lds, 0, 1), wave.sgprs[M0]], [[1], 0x8002]);
});

/** Global memory holds 1000, 1001 and so on. */
function withData(text, registers = {}, options = GFX942) {
  const wave = waveFor(`${text}\ns_waitcnt 0`, options);
  fillWords(wave.global, 1024, (word) => 1000 + word);
  setRegisters(wave, registers);
  return finish(wave);
}

Deno.test("A buffer checks its range in bytes, or by index", () => {
  const loaded = (rest, registers) =>
    row(withData(`buffer_load_dword v1, v2, s[4:7], ${rest}`, registers), 1).slice(0, 4);
  const bytes = { v2: (lane) => 4 * lane, s6: 16 };
  assert.deepEqual(loaded("0 offen offset:4", bytes), [1001, 1002, 1003, 0]);
  assert.deepEqual(loaded("8 offen", bytes), [1002, 1003, 0, 0]);
  assert.deepEqual(loaded("4 idxen", { v2: (lane) => lane, s5: 8 << 16, s6: 3 }), [1001, 1003, 1005, 0]);
});

Deno.test("A load into half of a VGPR keeps the other half only without ECC", () => {
  for (const [sramecc, kept] of [["any", 0], ["off", 0xccdd]]) {
    const wave = withData("global_load_short_d16_hi v1, v[2:3], off", { v1: OLD }, on("gfx942", { sramecc }));
    assert.equal(row(wave, 1)[0], 1000 << 16 | kept);
  }
});

Deno.test("A load into LDS puts each lane's data after M0 and the offset", () => {
  const copied = (size) =>
    wordsAt(
      withData(`s_mov_b32 m0, 64\nglobal_load_lds_${size} v1, s[0:1] offset:4`, { v1: (lane) => 32 * lane }, GFX950)
        .lds,
      68,
      5,
    );
  assert.deepEqual(copied("dword"), [1001, 1009, 1017, 1025, 1033]);
  assert.deepEqual(copied("dwordx4"), [1001, 1002, 1003, 1004, 1009]);
  assert.deepEqual(copied("sbyte").slice(0, 2), [1001 & 0xff | ~0xff, 1009 & 0xff | ~0xff].map((word) => word >>> 0));
});

Deno.test("Scalar stores and atomics reach memory", () => {
  const text = `s_store_dwordx2 s[2:3], s[0:1], 4
    s_atomic_add s4, s[0:1], 4 glc
    s_atomic_cmpswap s[6:7], s[0:1], s5 offset:4
    s_atomic_smin s8, s[0:1], 0`;
  const wave = withData(text, { s2: 5, s3: 6, s4: 10, s5: 4, s6: 77, s7: 6, s8: -1 });
  assert.deepEqual([wordsAt(wave.global, 0, 4), wave.sgprs[4], wave.sgprs[6]], [[0xffffffff, 15, 77, 1003], 5, 77]);
});

Deno.test("A transposing load gives each of 16 lanes a column", () => {
  const text = "v_lshlrev_b32 v1, 3, v0\nds_write_b64 v1, v[2:3]\nds_read_b64_tr_b8 v[4:5], v1\ns_waitcnt 0";
  const counting = (first) => (lane) =>
    [0, 1, 2, 3].reduce((word, at) => word | (8 * lane + first + at & 255) << 8 * at, 0);
  assert.equal(row(ran(text, { v2: counting(0), v3: counting(4) }, GFX950), 5)[9], 0x79695949);
});

Deno.test("An MFMA ignores EXEC, and negates doubles as it is told", () => {
  const text = "s_mov_b64 exec, 0\nv_mfma_f64_4x4x4_4b_f64 a[0:1], v[2:3], v[2:3], 1.0 neg:[1,0,0]";
  assert.deepEqual(row(ran(text, { v3: 0x40000000 }, GFX942), 17), all(() => 0xc02e0000));
});

/** `change` alters the descriptor. */
function launch(text, { processor = "gfx942", change = {}, ...options } = {}) {
  const object = readCodeObject(buildProgram(`${text}\ns_endpgm`, {}, { processor, waveSize: 64 })),
    [kernel] = object.kernels;
  const kernels = [{ ...kernel, descriptor: { ...kernel.descriptor, ...change } }];
  return runKernel({ ...object, kernels }, { groups: 1, groupSize: 64, args: [new Uint32Array(64)], ...options });
}

Deno.test("A CDNA wave starts with its user SGPRs, then its workgroup's ids, and packed work-item ids", () => {
  const seen = [], trace = ({ sgprs, vgprs }) => seen.push([...sgprs.subarray(2, 5), vgprs[63]]);
  // Two user SGPRs, X and Z, the workgroup's info, and three work-item ids.
  const change = { rsrc2: 2 << 1 | 0b1101 << 7 | 2 << 11 };
  launch("", { groups: [2, 1, 3], groupSize: [8, 4, 4], trace, change });
  assert.deepEqual(seen.at(-1), [1, 2, 1 << 20 | 2, 7 | 3 << 10 | 3 << 20]);
});

Deno.test("A kernel with preloaded arguments starts 256 bytes in", () => {
  const seen = [], args = [{ type: "u32", value: 7 }, { type: "u32", value: 9 }];
  const text = ".kernel k preload=2\n.repeat 64, s_trap 2";
  assert.equal(launch(text, { args, trace: ({ sgprs }) => seen.push(sgprs[2], sgprs[3]) }).fault, undefined);
  assert.deepEqual(seen, [7, 9]);
});

Deno.test("A register beyond the descriptor's allocation is a fault", () => {
  const reason = (text, processor) =>
    launch(`.kernel k sgprs=24 vgprs=16 accum=8\n${text}`, { processor }).fault?.reason;
  assert.equal(reason("s_mov_b32 s25, vcc_lo\nv_accvgpr_write_b32 a7, 0"), undefined);
  assert.equal(reason("s_mov_b32 s26, 0"), "s26 is overwritten, but the wave has 26 SGPRs");
  assert.equal(reason("v_mov_b32 v0, s32", "gfx90a"), "s32 is read, but the wave has 32 SGPRs");
  assert.equal(reason("v_accvgpr_write_b32 a8, 0"), "v16 (a8) is overwritten, but the wave has 16 VGPRs");
});

Deno.test("On gfx90a, scratch memory is found only after adding the wave's offset", () => {
  // The buffer's descriptor, and then the offset.
  const options = {
    processor: "gfx90a",
    groupSize: 128,
    change: { properties: 1, rsrc2: 4 << 1 | 1, scratchBytes: 8 },
  };
  const store = "buffer_store_dword v0, off, s[0:3], 0 offset:4", add = "s_add_u32 s0, s0, s4\n";
  const kinds = [`${add}s_addc_u32 s1, s1, 0\n`, add, ""].map((prologue) =>
    launch(prologue + store, options).fault?.kind
  );
  assert.deepEqual(kinds, [undefined, "stray-access", "stray-access"]);
});

const rulesOf = (text, options) => launch(text, options).hazards.map(({ rule }) => rule);

Deno.test("CDNA's rules see an AGPR under both of its names", () => {
  const text = (name, gap) =>
    `.kernel k vgprs=32 accum=16\nv_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v0, 0\ns_nop ${gap}\nv_mov_b32 v1, ${name}`;
  assert.deepEqual([text("v17", 0), text("v17", 4), text("v2", 0)].map(rulesOf), [["mfma-result"], [], []]);
});

Deno.test("A load into LDS is done after a wait for vmcnt that covers it", () => {
  const text = (wait) =>
    `.kernel k lds=256
    s_load_dwordx2 s[2:3], s[0:1], 0
    s_mov_b32 m0, 0
    v_mov_b32 v1, 0
    s_waitcnt lgkmcnt(0)
    global_load_lds_dword v1, s[2:3]
    global_store_dword v1, v1, s[2:3]
    s_waitcnt ${wait}
    ds_read_b32 v2, v1`;
  assert.deepEqual(["vmcnt(1)", "vmcnt(2)", "lgkmcnt(0)"].map((wait) => rulesOf(text(wait))), [[], ["copy-to-lds"], [
    "copy-to-lds",
  ]]);
});
