import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { EncodingTable } from "../../lib/isa/encodings.ts";
import { cdna, CDNA_PROCESSORS } from "../../lib/isa/gfx9/cdna.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { decodedId, decodedWords, Trait, UNDECODABLE } from "../../lib/isa/types.ts";
import { Random } from "../../lib/support/random.ts";
import { llvmAssemble, mcTest } from "./llvm_mc.ts";

const [gfx90a, gfx942, gfx950] = ["gfx90a", "gfx942", "gfx950"].map(cdna);
const decode = (isa, ...words) => isa.decode(Uint32Array.from(words), 0, words.length);

Deno.test("isaFor() knows the CDNA processors in wave64, and the generic ones", () => {
  for (const processor of CDNA_PROCESSORS) {
    assert.deepEqual([isaFor(processor).processor, isaFor(processor, 64).waveSize], [processor, 64]);
    assert.equal(isaFor(processor, 32), undefined);
  }
  assert.equal(isaFor("gfx12-generic", 64), isaFor("gfx1201", 64));
  assert.equal(isaFor("gfx12-5-generic"), isaFor("gfx1250"));
  const hasFp8 = (processor) => isaFor(processor).idsNamed("v_cvt_pk_fp8_f32").length > 0;
  assert.deepEqual(CDNA_PROCESSORS.map(hasFp8), [false, true, true, false]);
});

Deno.test("CDNA: id() gives the plainest of the rows that share a mnemonic", () => {
  assert.equal(gfx942.traits[gfx942.id("buffer_load_dword")] & Trait.LdsDma, 0);
  assert.deepEqual(gfx942.opcode(gfx942.id("s_load_dword")).operands.map(({ name }) => name), [
    "sdst",
    "sbase",
    "offset",
  ]);
  assert.equal(gfx942.opcode(gfx942.id("v_nop")).words, 1);
});

Deno.test("CDNA: decode() refuses a literal that has no room, and names what is left out", () => {
  // As the source of a VOP3, of an SDWA form, and as a buffer's offset.
  for (const words of [[0xd1010000, 0x000202ff], [0x7e0002f9, 0x008606ff], [0xe0500000, 0xff000000]]) {
    assert.equal(decode(gfx942, ...words, 0), UNDECODABLE);
  }
  assert.equal(decodedWords(decode(gfx942, 0x7e0002f9, 0x000606ff, 0)), 2, "v255 in an SDWA form is no literal");
  assert.equal(decode(gfx942, 0x7e0002f9), UNDECODABLE);
  for (const [word, kind] of [[0xf0000100, "image instructions"], [0xd8010000, "GDS instructions"]]) {
    assert.deepEqual([decode(gfx90a, word, 0), gfx90a.leftOut(word)], [UNDECODABLE, kind]);
  }
  assert.equal(gfx942.leftOut(0xf0000100), undefined);
});

Deno.test("gfx950: a scale prefix joins only an MFMA that takes scales", () => {
  const scaled = assemble(gfx950, "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:15], 0, v20, v21");
  const other = assemble(gfx950, "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], 0");
  const table = new EncodingTable(gfx950);
  const lengthOf = (...words) => table.lengths[table.find(Uint32Array.from(words), 0, words.length)];
  const prefix = scaled.subarray(0, 2);
  assert.deepEqual([lengthOf(...prefix, ...other), lengthOf(...scaled), lengthOf(...prefix)], [2, 4, 2]);
  assert.equal(lengthOf(...scaled.subarray(0, 3)), 0);
});

Deno.test("CDNA: random words decode, print and assemble, or are refused, without a fault", () => {
  const random = new Random(942);
  for (const isa of [gfx90a, gfx950]) {
    const table = new EncodingTable(isa);
    let assembled = 0;
    for (let round = 0; round < 10000; round++) {
      const all = Uint32Array.from({ length: 4 }, () => random.word());
      const decoded = isa.decode(all, 0, 4), encoding = table.find(all, 0, 4);
      assert.deepEqual([table.ids[encoding], table.lengths[encoding]], [decodedId(decoded), decodedWords(decoded)]);
      if (decoded === UNDECODABLE) continue;
      const text = printInstruction(isa, all.slice(0, decodedWords(decoded)), 0);
      let words;
      try {
        words = assemble(isa, text);
      } catch (error) {
        assert.equal(error.name, "AssemblyError", text);
        continue;
      }
      assembled++;
      if (!text.includes("/*")) assert.equal(printInstruction(isa, words, 0).split(" ")[0], text.split(" ")[0], text);
    }
    assert.ok(assembled > 3000);
  }
});

mcTest("CDNA: assemble() reads what people write as llvm-mc does", () => {
  const common = [
    "s_waitcnt vmcnt(37) & lgkmcnt(0)",
    "s_waitcnt vmcnt(0), expcnt(1)",
    "s_waitcnt 0",
    "s_load_dword s0, s[0:1]",
    "s_load_dwordx2 s[0:1], s[0:1], -8",
    "s_load_dword s0, s[0:1], m0 offset:4 glc",
    "s_cselect_b32 s0, scc, 0",
    "s_getreg_b32 s0, hwreg(HW_REG_HW_ID, 8, 4)",
    "s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT)",
    "s_set_gpr_idx_on s0, gpr_idx(DST, SRC0)",
    "s_set_gpr_idx_mode 3",
    "v_add_f32 v0, v1, s2",
    "v_add_f32 v0, 1.5, v2",
    "v_cmp_lt_f32 vcc, v0, v1",
    "v_mov_b32 v0, v1 dst_sel:WORD_1",
    "v_mov_b32_sdwa v0, v1",
    "v_mov_b32 v0, v1 row_shr:1 bound_ctrl:0",
    "v_mov_b32 v0, v1 row_bcast:31 row_mask:0xc",
    "v_accvgpr_write a0, 1",
    "v_accvgpr_read v0, a[7]",
    "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], 1.0",
    "v_mfma_f32_16x16x16bf16_1k v[0:3], a[0:1], a[2:3], v[0:3]",
    "tbuffer_load_format_x v0, off, s[0:3], 0 format:[BUF_NUM_FORMAT_UINT,BUF_DATA_FORMAT_32]",
    "global_load_dword v0, v1, s[2:3] offset:-4096",
  ];
  const own = new Map([
    [gfx90a, ["global_load_dword v0, v[2:3], off glc scc"]],
    [gfx950, ["v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:15], 0, v20, v21 op_sel:[1,0]"]],
  ]);
  for (const [isa, texts] of own) {
    const all = [...common, ...texts];
    llvmAssemble(isa, all).forEach((words, n) => assert.deepEqual(assemble(isa, all[n]), words, all[n]));
  }
});

// deno-fmt-ignore
const REJECTED = [
  [gfx942, "s_mov_b32 s102, 0", "s102 does not exist: the last register is s101"],
  [gfx942, "s_mov_b32 null, 0", "gfx942 has no register named null"],
  [gfx942, "s_waitcnt vmcnt(64)", "vmcnt must be from 0 to 63"],
  [gfx942, "s_sendmsg sendmsg(MSG_INTERRUPT, 1)", "MSG_INTERRUPT cannot have operation 1"],
  [gfx942, "s_set_gpr_idx_mode gpr_idx(SRC3)", "gpr_idx takes SRC0, SRC1, SRC2, DST, not SRC3"],
  [gfx942, "s_buffer_load_dword s0, s[0:3], -4", "an offset into a buffer must not be negative"],
  [gfx942, "v_fma_f32 v0, v1, v2, 1.5", "src2 cannot be a literal"],
  [gfx942, "v_add_f32 v0, s1, s2", "only one scalar value"],
  [gfx942, "v_cndmask_b32 v0, s1, v2, vcc", "only one scalar value"],
  [gfx942, "v_add_f32 v0, a1, v2", "not a1"],
  [gfx942, "v_add_f64 v[1:2], 0, 0", "v[1:2] must start at an even register"],
  [gfx942, "v_accvgpr_read_b32 v0, v1", "src0 must be an AGPR, not v1"],
  [gfx942, "v_accvgpr_read_b32 v0, a256", "the last register is a255"],
  [gfx942, "v_mov_b64 v[0:1], v[2:3] row_shr:1", "row_newbcast is the only DPP control"],
  [gfx942, "v_mov_b32 v0, v1 row_bcast:16", "row_bcast takes 15 or 31"],
  [gfx942, "v_fma_f32 v0, v1, v2, v3 dst_sel:WORD_0", "v_fma_f32 has no SDWA form"],
  [gfx942, "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, v[0:3]", "a[0:3] and v[0:3] must both be VGPRs or both be AGPRs"],
  [gfx942, "v_mfma_f32_32x32x2_f32 a[0:15], v0, v1, a[2:17]", "src2 must be the same registers as the result"],
  [gfx942, "v_dot2_f32_f16 v0, v1, v2, v3 op_sel:[1,0,0]", "takes op_sel and op_sel_hi only on gfx90a"],
  [gfx942, "flat_load_dword v0, v[0:1] offset:4096", "a flat offset must be from 0 to 4095"],
  [gfx942, "global_load_dword v0, v[0:1], off offset:4096", "offset must be from -4096 to 4095"],
  [gfx942, "global_load_dword v0, v[0:1], off glc", "takes no glc modifier"],
  [gfx942, "global_atomic_add v0, v[0:1], v2, off", "an atomic with a result needs sc0"],
  [gfx942, "buffer_load_dword off, s[0:3], 0", "buffer_load_dword needs lds"],
  [gfx942, "ds_gws_init v1 gds", "takes an even register"],
  [gfx90a, "scratch_load_dword v0, v1, s0", "with saddr, vaddr must be off"],
];

Deno.test("CDNA: assemble() says why it rejects a line", () => {
  for (const [isa, text, reason] of REJECTED) {
    assert.throws(
      () => assemble(isa, text),
      (error) => error.message.includes(reason) || assert.fail(`${text}: ${error.message}`),
    );
  }
  assert.throws(() => assemble(isaFor("gfx1250"), "s_mov_b64 flat_scratch, 0"), /has no register named flat_scratch/);
  assert.throws(() => assemble(isaFor("gfx1250"), "v_mov_b32 v0, a0"), /has no register named a0/);
});

mcTest("CDNA: llvm-mc rejects those lines too", () => {
  for (const [isa, text] of REJECTED) assert.equal(typeof llvmAssemble(isa, [text])[0], "string", text);
});
