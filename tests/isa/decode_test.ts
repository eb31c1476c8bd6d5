import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { constantOf } from "../../lib/isa/constants.ts";
import { fieldOf, findField, literalOf, literalWords, operandOf, readField, writeField } from "../../lib/isa/fields.ts";
import { gfx1201 } from "../../lib/isa/gfx12/gfx1201.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { printInstruction, printOperands } from "../../lib/isa/print.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { decodedId, decodedWords, Flow, MAX_VECTOR_EFFECTS, Trait, UNDECODABLE } from "../../lib/isa/types.ts";
import { InternalError } from "../../lib/support/errors.ts";
import { Random } from "../../lib/support/random.ts";
import { FUZZ_SEED } from "../support/seed.ts";

const isa = gfx1250();

function identify(...raw: number[]): string {
  const decoded = isa.decode(Uint32Array.from(raw), 0, raw.length);
  return decoded === UNDECODABLE
    ? "undecodable"
    : `${isa.opcode(decodedId(decoded)).mnemonic}/${decodedWords(decoded)}`;
}

function instruction(text: string) {
  const words = assemble(isa, text);
  return { words, opcode: isa.opcode(decodedId(isa.decode(words, 0, words.length))) };
}

Deno.test("decode() ignores the unused bits on which LLVM loses step", () => {
  assert.equal(identify(0xd0310000, 0, 0x7c7c0400), "tensor_load_to_lds/3");
  assert.equal(identify(0xcc880000, 0x1a024110), "v_wmma_f32_32x16x128_f4/2");
  for (const src2 of [0, 0xfa, 0xff, 0x100, 0x1ff]) {
    assert.equal(
      identify(0xcc350000, 0x10080 | src2 << 18, 0xcc330000, 0x02023108),
      "v_wmma_scale_f32_16x16x128_f8f6f4/4",
    );
    assert.equal(
      identify(0xcc3a0000, 0x10080 | src2 << 18, 0xcc880000, 0x02023108),
      "v_wmma_scale16_f32_32x16x128_f4/4",
    );
  }
  // An unused source field that holds the literal's code.
  assert.equal(identify(0xd5030000, 0x03fe0501), "v_add_f32_e64/2");
});

Deno.test("decode() takes a scale prefix alone unless a scaled WMMA follows", () => {
  assert.equal(identify(0xcc350000, 0x04010080), "v_wmma_ld_scale_paired_b32/2");
  assert.equal(identify(0xcc3a0000, 0x04010080, 0xcc600000, 0x1a023108), "v_wmma_ld_scale16_paired_b64/2");
  assert.equal(identify(0xcc350000, 0x04010080, 0xd5330000, 0), "v_wmma_ld_scale_paired_b32/2");
  assert.equal(identify(0xcc350000, 0x04010080, 0xcc330000), "undecodable");
});

Deno.test("decode() counts literals, and refuses those that the encoding cannot carry", () => {
  assert.equal(identify(0x8000ffff, 5), "s_add_co_u32/2");
  assert.equal(identify(0xbe8001fe, 5, 6), "s_mov_b64/3");
  assert.equal(identify(0x46000100, 5, 6), "v_fmamk_f64/3");
  assert.equal(identify(0xbe804cff, 5), "s_sendmsg_rtn_b32/1");
  assert.equal(identify(0xbe8001fe, 5), "undecodable");
  assert.equal(identify(0xd5030000, 0x000202fe, 5, 6), "undecodable", "a long literal in VOP3");
  assert.equal(identify(0xd5030000, 0x0001fefa, 0xff010101, 5), "undecodable", "a literal with DPP");
  assert.equal(identify(0xcf2080ff, 0x00000101, 0x01000000, 5), "undecodable", "a literal in VOPD3");
  assert.equal(
    identify(0xcc350000, 0x04010080, 0xcc330000, 0x03fe3108, 5),
    "undecodable",
    "a literal C after a prefix",
  );
  assert.equal(identify(0x7e0004fa, 0xff010101), "undecodable", "DPP on v_readfirstlane_b32");
  assert.equal(identify(0xffffffff), "undecodable");
  assert.equal(identify(), "undecodable");
});

Deno.test("decode(), the effects and the printer cope with random words", () => {
  const random = new Random(FUZZ_SEED);
  const out = new Int32Array(MAX_VECTOR_EFFECTS);
  for (const each of [isa, gfx1201(32), gfx1201(64)]) {
    let decodable = 0;
    for (let round = 0; round < 60_000; round++) {
      const words = Uint32Array.from({ length: 1 + random.below(5) }, () => random.word());
      // Every other round starts from a real row, or the rare formats would hardly come up.
      if (round % 2) {
        const { template } = each.opcode(1 + random.below(each.opcodeCount - 1));
        template.forEach((word, index) => words[index] = word | words[index] & (index % 2 || index > 0 ? -1 : 0x3fff));
      }
      const text = printInstruction(each, words, 0, { bankMode: round & 255 });
      assert.doesNotMatch(text, /undefined|NaN|\n/);
      const decoded = each.decode(words, 0, words.length);
      assert.equal(text.startsWith(".long"), decoded === UNDECODABLE);
      if (decoded === UNDECODABLE) continue;
      decodable++;
      const opcode = each.opcode(decodedId(decoded));
      assert.equal(decodedWords(decoded), opcode.words + literalWords(opcode, words, 0), text);
      assert.ok(decodedWords(decoded) <= words.length);
      assert.ok(each.vectorEffects(opcode.id, words, 0, out) <= MAX_VECTOR_EFFECTS);
      each.scalarEffects(opcode.id, words, 0, out);
      for (let word = 0; word < 4; word++) {
        assert.equal(out[8 + word] & ~out[4 + word], 0, `a kill that is no write: ${text}`);
      }
    }
    assert.ok(decodable > 20_000);
  }
});

Deno.test("rows are found by name and by mnemonic", () => {
  assert.deepEqual(
    isa.idsNamed("v_add_f32").map((id) => `${isa.opcode(id).mnemonic} ${isa.opcode(id).dpp}`),
    ["e32 none", "e64 none", "dpp dpp8", "dpp dpp16", "e64_dpp dpp8", "e64_dpp dpp16"].map((end) => `v_add_f32_${end}`),
  );
  for (const missing of ["", "a", "v_add_f3", "zzz"]) assert.deepEqual(isa.idsNamed(missing), []);
  for (let id = 1; id < isa.opcodeCount; id++) assert.ok(isa.idsNamed(isa.name(id)).includes(id));
  assert.equal(isa.name(isa.id("v_add_f32_e64")), "v_add_f32");
  for (const mnemonic of ["v_add_f32", "v_add_f32_dpp", "s_nope"]) assert.throws(() => isa.id(mnemonic), InternalError);
});

Deno.test("isaFor() knows gfx1250 in wave32, and gfx1201 in both sizes", () => {
  assert.equal(isaFor("gfx1250"), isa);
  assert.equal(isaFor("gfx1250-strict"), isa);
  assert.equal(isaFor("gfx1250", 64), undefined);
  assert.equal(isaFor("gfx908"), undefined);
  assert.deepEqual([isaFor("gfx1201")?.waveSize, isaFor("gfx1201", 64)?.waveSize], [32, 64]);
});

Deno.test("rows say where execution goes, and what kind of instruction they are", () => {
  const flows = { s_nop: Flow.Next, s_cbranch_execz: Flow.ConditionalBranch, s_call_i64: Flow.Call };
  const more = {
    s_set_pc_i64: Flow.IndirectJump,
    s_add_pc_i64: Flow.RelativeJump,
    s_endpgm_saved: Flow.End,
    v_illegal: Flow.Fault,
  };
  for (const [name, flow] of Object.entries({ ...flows, ...more })) assert.equal(isa.flow[isa.id(name)], flow, name);
  const traits = {
    s_load_b32: Trait.Smem | Trait.Loads | Trait.LateScalarWrite,
    s_prefetch_inst_pc_rel: Trait.Smem | Trait.ReadsPc,
    s_get_pc_i64: Trait.Salu | Trait.ReadsPc,
    s_get_barrier_state: Trait.Salu | Trait.LateScalarWrite,
    ds_bpermute_b32: Trait.Lds | Trait.CrossLane,
    global_atomic_add_u32: Trait.Vmem | Trait.Loads | Trait.Stores,
    scratch_load_block: Trait.Vmem | Trait.Loads | Trait.IndexedVgpr | Trait.Private,
    tensor_load_to_lds: Trait.Tensor | Trait.Loads | Trait.Stores | Trait.ImplicitAddress,
    v_cmpx_eq_u32_e32: Trait.Valu | Trait.WritesExec | Trait.NoArithmetic,
    v_wmma_scale_f32_32x16x128_f4: Trait.Valu | Trait.Matrix | Trait.CrossLane,
  };
  for (const [name, bits] of Object.entries(traits)) assert.equal(isa.traits[isa.id(name)], bits, name);
});

Deno.test("writeField() changes its own bits, and readField() reads them back", () => {
  const { opcode } = instruction("v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0");
  const field = fieldOf(opcode, "matrix_b_fmt");
  const words = new Uint32Array(3).fill(0xffffffff);
  writeField(field, words, 1, 2);
  assert.deepEqual([...words], [0xffffffff, 0xffffbfff, 0xf7ffffff]);
  assert.equal(readField(field, words, 1), 2);
  assert.throws(() => writeField(field, words, 1, 8), InternalError);
  assert.equal(findField(opcode, "offset"), undefined);
  assert.throws(() => fieldOf(opcode, "offset"), InternalError);

  const load = instruction("global_load_b32 v0, v[0:1], off");
  writeField(fieldOf(load.opcode, "offset"), load.words, 0, -8);
  assert.equal(printInstruction(isa, load.words, 0), "global_load_b32 v0, v[0:1], off offset:-8");
});

Deno.test("constantOf() reads a constant as its operand's type does", () => {
  for (
    const [text, expected] of [
      ["s_mov_b32 s0, -2", 0xfffffffen],
      ["s_mov_b64 s[0:1], -2", 0xfffffffffffffffen],
      ["s_mov_b64 s[0:1], lit(0x80000000)", 0x80000000n],
      ["s_mov_b64 s[0:1], 0x123456789", 0x123456789n],
      ["s_add_pc_i64 lit(-256)", 0xffffffffffffff00n],
      ["s_ceil_f16 s0, 1.0", 0x3c00n],
      ["s_cmp_eq_f16 2.0, s0", 0x4000n],
      ["s_cvt_hi_f32_f16 s0, 0x12345678", 0x12345678n],
      ["v_ceil_f64 v[0:1], 1.5", 0x3ff8000000000000n],
      ["v_ceil_f64 v[0:1], -4.0", 0xc010000000000000n],
      ["v_pk_add_f16 v0, 0.5, v0", 0x3800n],
      ["v_pk_fmac_f16 v0, 0.5, v0", 0x38003800n],
      ["v_mov_b32 v0, s0", undefined],
    ] as const
  ) {
    const { opcode, words } = instruction(text);
    assert.equal(constantOf(opcode, operandOf(opcode, "src0"), words, 0), expected, text);
  }
  const { opcode, words } = instruction("v_ceil_f64 v[0:1], 1.5");
  assert.equal(literalOf(opcode, words, 0), 0x3ff80000n);
});

Deno.test("the printer takes a label and a bank mode, and gives the pieces apart", () => {
  assert.equal(
    printInstruction(isa, assemble(isa, "s_call_i64 s[0:1], -2"), 0, { label: "f" }),
    "s_call_i64 s[0:1], f",
  );
  assert.equal(
    printInstruction(isa, assemble(isa, "s_nop 0\nv_add_f64 v[248:249], -v[2:3], v[4:5]"), 1, { bankMode: 0x42 }),
    "v_add_f64_e64 v[248:249] /*v[504:505]*/, -v[2:3] /*v[514:515]*/, v[4:5]",
  );
  assert.deepEqual(printOperands(isa, assemble(isa, "ds_load_2addr_b32 v[0:1], v2 offset0:1 offset1:2"), 0), {
    mnemonic: "ds_load_2addr_b32",
    operands: ["v[0:1]", "v2"],
    modifiers: ["offset0:1", "offset1:2"],
  });
  assert.equal(printInstruction(isa, Uint32Array.of(0xffffffff), 0), ".long 0xffffffff");
});
