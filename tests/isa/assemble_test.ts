import assert from "node:assert/strict";
import { assemble, AssemblyError } from "../../lib/isa/assemble.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { Random } from "../../lib/support/random.ts";
import { FUZZ_SEED } from "../support/seed.ts";
import { llvmAssemble, mcTest, wordsText } from "./llvm_mc.ts";
import { sample } from "./samples.ts";

const isa = gfx1250();

/** Spellings that people write and no disassembler prints. */
const SPELLINGS = `
  v_add_f32 v0, v1, v2
  v_add_f32 v0, v1, s2
  V_ADD_F32 v0, -abs(v1), neg( v2 ) mul:2
  v_add_f32 v0, neg(1.0), v1
  v_add_f32 v0, 0x3f800000, v1
  v_add_f32 v0, 0.1, v1
  v_add_f32 v0, 1e3, v1
  v_add_f16 v0.l, 0.1, v1.h
  v_add_f16 v200.l, 65504.0, v1.h
  v_add_f16 v0.l, 0.000000059604644775390625, v1.l
  v_pk_add_bf16 v0, 1.5, v1
  v_add_nc_u16 v0.l, -100, v0.l
  v_ceil_f64 v[0:1], 1.1
  v_ceil_f64 v[0:1], 0x3ff00000
  v_ceil_f64 v[0:1], -|1.5|
  v_fmaak_f64 v[0:1], 1.5, v[0:1], 1.5
  v_fmaak_f32 v0, 0x1234, v1, 0x1234
  v_cndmask_b32 v0, v1, v2
  v_cmp_eq_u32 v1, v2
  v_cmp_eq_u32 s4, v1, v2
  v_mov_b32 v0, v1 row_shl:1
  v_add_f32 v0, v1, s2 dpp8:[0,1,2,3,4,5,6,7] fi:1
  v_pk_add_f32 v[0:1], s[0:1], v[2:3] op_sel_hi:[0,1]
  v_dual_mov_b32 v0, v1::v_dual_mov_b32 v3, v5
  v_dual_add_f32 v0, v1, v2 :: v_dual_mul_f32 v2, v4, v5
  s_mov_b32 s[4], 2 * (3 + 4) << 2
  s_mov_b32 s4, 1 + 2|4
  s_mov_b32 s4, ~0xff
  s_mov_b32 s4, 010
  s_mov_b32 s4, lit(1)
  s_mov_b32 s4, scc
  s_mov_b64 s[4:4+1], -100
  s_mov_b64 s[4:5], lit64(1)
  s_add_u32 s0, s0, 0xfffffff0
  s_addc_u32 s1, s1, -1
  s_getpc_b64 s[0:1]
  s_andn2_b32 s0, s1, s2
  s_branch -3
  s_movk_i32 s0, -2
  s_barrier_wait -1
  s_wait_alu depctr_va_vdst(0) & depctr_sa_sdst(0)
  s_wait_alu 0xfffe
  s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT)
  s_setreg_imm32_b32 hwreg(HW_REG_MODE, 25, 1), 1
  s_getreg_b32 s0, hwreg(1, 2, 3)
  s_load_b32 s0, s[0:1]
  s_load_b32 s0, s[0:1], s4
  s_load_b32 s0, s[0:1], -4
  ds_load_b32 v0, v1 offset: 16*4
  ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST, 4, 1)
  global_load_b32 v0, v[2:3], off th:TH_LOAD_BYPASS scope:SCOPE_SYS
  tensor_load_to_lds s[0:3], s[4:11]
`.trim().split("\n").map((line) => line.trim());

mcTest("assemble() encodes informal spellings as llvm-mc does", () => {
  const theirs = llvmAssemble(isa, SPELLINGS).map((words) => typeof words === "string" ? words : wordsText(words));
  SPELLINGS.forEach((text, index) => assert.equal(wordsText(assemble(isa, text)), theirs[index], text));
});

Deno.test("assemble() takes several lines, comments and raw words", () => {
  const text = "; first\r\n  s_nop 1 // second\n\n.long 0x12345678, -1\nv_mov_b32 v1 /*v257*/, 0";
  assert.equal(wordsText(assemble(isa, text)), "bf800001 12345678 ffffffff 7e020280");
  assert.equal(assemble(isa, "").length, 0);
});

Deno.test("assemble() keeps a lit() short, where LLVM 22 would lengthen it", () => {
  assert.equal(wordsText(assemble(isa, "s_add_pc_i64 lit(-256)")), "be804bff ffffff00");
  assert.equal(printInstruction(isa, Uint32Array.of(0x7e002eff, 5), 0), "v_trunc_f64_e32 v[0:1], lit(0x5)");
  assert.equal(wordsText(assemble(isa, "v_trunc_f64_e32 v[0:1], lit(0x5)")), "7e002eff 00000005");
});

Deno.test("assemble() takes a bare VGPR for a low half, or for the half that op_sel picks", () => {
  assert.deepEqual(assemble(isa, "v_add_f16 v0, v1, v2"), assemble(isa, "v_add_f16 v0.l, v1.l, v2.l"));
  assert.deepEqual(
    assemble(isa, "v_add_f16 v0, v1, v2 op_sel:[1,0,1]"),
    assemble(isa, "v_add_f16_e64 v0.h, v1.h, v2.l"),
  );
});

/** The text has `^` before the token to blame. */
// deno-fmt-ignore
const REJECTIONS: [string, RegExp][] = [
  ["^s_mvo_b32 s0, s1", /no instruction named s_mvo_b32; did you mean s_mov_b32\?/],
  ["^frobnicate", /no instruction named frobnicate$/],
  ["^loop:", /labels are not supported/],
  ["s_branch ^loop", /offset in words, not a label/],
  ["s_branch ^65536", /from -32768 to 65535/],
  ["^s_mov_b32 s0", /takes 2 operands \(sdst, src0\), not 1/],
  ["s_nop 0, ^1", /takes 1 operand/],
  ["s_mov_b32 s0, ^, s1", /expected an operand/],
  ["s_mov_b32 ^s[0, 1", /not closed/],
  ["s_mov_b32 ^s106, 0", /the last register is s105/],
  ["s_mov_b32 s0, ^v1", /must be an SGPR or a constant/],
  ["s_mov_b32 ^src_scc, 0", /cannot be src_scc/],
  ["s_mov_b32 s0, ^0x100000000", /does not fit the 32 bits/],
  ["s_mov_b32 s0, ^1/0", /must be an SGPR or a constant/],
  ["s_mov_b64 ^s[1:2], 0", /multiple of 2/],
  ["s_mov_b64 ^s0, 0", /2 registers wide/],
  ["s_mov_b64 s[0:1], ^1.5", /cannot hold the float/],
  ["s_mov_b64 s[0:1], ^lit(-100)", /needs a 64-bit literal/],
  ["s_add_co_u32 s0, 100, ^101", /only one literal/],
  ["s_load_b128 ^s[2:5], s[0:1], 0", /multiple of 4/],
  ["s_load_b32 ^m0, s[0:1], 0", /cannot be m0/],
  ["s_load_b32 s0, s[0:1], ^0x800000", /offset must be from -8388608 to 8388607/],
  ["s_buffer_load_b32 s0, s[0:3], ^-4", /offset must be from 0/],
  ["s_getreg_b32 s0, ^hwreg(HW_REG_NOPE)", /not a hardware register/],
  ["s_wait_alu ^depctr_va_vdst(16)", /from 0 to 15/],
  ["s_wait_alu ^depctr_va_vcc(0) depctr_va_vcc(1)", /given twice/],
  ["v_mov_b32 ^v256, 0", /s_set_vgpr_msb/],
  ["v_mov_b32 v0, ^v1.h", /whole register/],
  ["v_mov_b64 ^v[1:2], 0", /even register/],
  ["v_add_f32_e32 v0, v1, ^s2", /must be a VGPR/],
  ["v_add_f16_e32 ^v128.l, v1.l, v2.l", /only v0 to v127/],
  ["v_add_f16 v0.l, ^v1.l, v2.l op_sel:[1,0,0]", /op_sel contradicts/],
  ["v_add_f16 v0.l, ^70000.0, v2.l", /out of range for f16/],
  ["v_add_nc_u16 v0.l, ^1.5, v2.l", /cannot hold the float/],
  ["v_and_b32 v0, ^-v1, v2", /takes no neg/],
  ["v_pk_add_f16 v0, ^-v1, v2", /use neg_lo and neg_hi/],
  ["v_fma_f32 v0, s0, s1, ^s2", /only two scalar values/],
  ["v_fma_f32 v0, s0, 100.0, ^s2", /only two scalar values/],
  ["v_div_fmas_f32 v0, s0, ^s1, v2", /only two scalar values/],
  ["v_lshlrev_b64 v[0:1], s0, ^s[2:3]", /only one scalar value/],
  ["v_fma_f64 v[0:1], ^1.1, v[0:1], v[0:1]", /needs a 64-bit literal/],
  ["v_max_u64 v[0:1], ^-100, v[0:1]", /needs a 64-bit literal/],
  ["v_max_i64 v[0:1], ^0x80000000, v[0:1]", /needs a 64-bit literal/],
  ["v_cmp_eq_u32 ^vcc, v0, v1", /1 register wide/],
  ["v_add_f32 v0, v1, ^100.0 row_shl:1", /cannot be a literal/],
  ["v_add_f32 v0, v1, v2 ^row_shl:16", /from 1 to 15/],
  ["^v_add_f32_dpp v0, v1, v2", /needs a control/],
  ["^v_fma_f32_e32 v0, v1, v2, v3", /has no _e32 form/],
  ["v_add_f32 v0, v1, v2 clamp ^clamp", /given twice/],
  ["v_add_f32 v0, v1, v2 ^offset:4", /takes no offset modifier/],
  ["^v_dual_mov_b32 v0, v1", /half of a pair/],
  ["^v_dual_max_i32 v0, v1, v2 :: v_dual_mov_b32 v1, v3", /cannot be paired/],
  ["v_dual_add_f32 v0, v1, v2 :: v_dual_mul_f32 v3, ^v5, v4", /different VGPR banks/],
  ["v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 ^v0, v2", /overlap/],
  ["v_wmma_f32_16x16x128_f8f6f4 v[0:7], ^v[8:23], v[24:39], 0 matrix_a_fmt:MATRIX_FMT_FP4", /8 registers wide/],
  ["v_wmma_f32_16x16x4_f32 v[0:7], v[8:9], v[10:11], ^s[0:7]", /must be a VGPR or an inline constant/],
  ["ds_load_b32 v0, v1 ^offset:65536", /from 0 to 65535/],
  ["ds_load_2addr_b32 v[0:1], v1 ^offset1:256", /from 0 to 255/],
  ["global_load_b32 v0, ^v1, off", /2 registers wide/],
  ["global_load_b32 v0, ^v[2:3], off scale_offset", /scale_offset needs/],
  ["global_load_b32 v0, v[2:3], off ^th:TH_STORE_NT", /th takes TH_LOAD_RT/],
  ["global_load_b32 v0, v[2:3], off ^th:TH_LOAD_BYPASS", /not TH_LOAD_BYPASS/],
  ["global_atomic_add_u32 ^v0, v[2:3], v4, off", /needs th:TH_ATOMIC_RETURN/],
  ["^global_atomic_add_u32 v[2:3], v4, off th:TH_ATOMIC_RETURN", /takes 4 operands/],
  ["buffer_load_b32 v0, ^v1, s[0:3], null", /must be off/],
  ["tensor_load_to_lds s[0:3], s[4:11], s[12:15], ^null", /both be given/],
  [".long ^0x100000000", /a word must be from/],
];

function errorOf(text: string): AssemblyError {
  try {
    assemble(isa, text);
  } catch (error) {
    if (error instanceof AssemblyError) return error;
    throw error;
  }
  assert.fail(`${text} was accepted`);
}

Deno.test("assemble() rejects what it cannot encode, and says where and why", () => {
  for (const [marked, reason] of REJECTIONS) {
    const error = errorOf(`s_nop 0\n${marked.replace("^", "")}`);
    assert.match(error.reason, reason, `${marked}: ${error.reason}`);
    assert.deepEqual([error.line, error.column], [2, marked.indexOf("^") + 1], marked);
  }
  assert.equal(
    errorOf("s_nop \u202e\x7f").message,
    "line 1, column 7: this operand must be an integer, not \\u202e\\x7f",
  );
});

Deno.test("assemble() gives words or an AssemblyError for damaged text, never another error", () => {
  const random = new Random(FUZZ_SEED);
  const pieces = [
    ..."-|,:[]()*. 019xvs",
    "::",
    "constructor",
    "lit(",
    "off",
    "1e999",
    "<<99",
    "0x" + "f".repeat(20),
    "null",
  ];
  let accepted = 0;
  for (let round = 0; round < 20_000; round++) {
    const opcode = isa.opcode(1 + random.below(isa.opcodeCount - 1));
    const text = printInstruction(isa, sample(isa, opcode, random), 0);
    // The mnemonic is left alone: looking for the nearest one is slow.
    const start = text.lastIndexOf(opcode.components?.[1] ?? opcode.mnemonic) +
      (opcode.components?.[1] ?? opcode.mnemonic).length + 1;
    const at = start + random.below(Math.max(1, text.length - start));
    const damaged = `${text} `.slice(0, at) + random.pick(pieces) + text.slice(at + random.below(4));
    try {
      const words = assemble(isa, damaged);
      assert.equal(isa.decode(words, 0, words.length) >>> 16, words.length, damaged);
      accepted++;
    } catch (error) {
      if (!(error instanceof AssemblyError)) assert.fail(`${damaged}: ${error}`);
    }
  }
  assert.ok(accepted > 500);
});
