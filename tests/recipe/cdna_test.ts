import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { cdna } from "../../lib/isa/gfx9/cdna.ts";
import { NAMES_VECTOR, samplesOf } from "../../lib/recipe/operands.ts";
import { testRecipe } from "../../mod.ts";
import { listing } from "../support/cases.ts";
import { cdnaMachine } from "../support/crowded_cdna.ts";
import { buildProgram } from "../support/program.ts";
import { mistakeIn, onePass, plansOf, rewriteWith } from "./support.ts";

const processor = "gfx950";

async function edited(pass, line) {
  const source = buildProgram(`.kernel k vgprs=64 accum=32\n${line}\ns_endpgm`, {}, cdnaMachine(processor));
  const { bytes, refusals } = await rewriteWith(onePass(pass, { processor }), source);
  assert.deepEqual(refusals, []);
  return listing(bytes).split("\n").slice(1, -1).map((text) => text.trim());
}

const SDWA = "v_add_f32_sdwa v1, v2, s3 dst_sel:WORD_1 src0_sel:BYTE_0";
const MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], a[8:9], a[0:3]";

Deno.test("patterns match AGPRs, SDWA and the modifiers of GFX9", async () => {
  for (
    const [match, line, expected, where] of [
      ["v_add_f32_sdwa", SDWA, true],
      ["v_add_f32_sdwa", "v_add_f32 v1, v2, v3", false],
      ["v_add_f32 _, _, s3 dst_sel:WORD_1", SDWA, true],
      ["v_add_f32 _, _, _ dst_sel:WORD_0", SDWA, false],
      ["v_mov_b32_dpp _, _ row_bcast:15", "v_mov_b32_dpp v1, v2 row_bcast:15", true],
      ["global_load_dword _, _, off sc0 nt", "global_load_dword v1, v[2:3], off sc0 nt", true],
      ["global_load_dword _, _, _ sc1", "global_load_dword v1, v[2:3], off sc0", false],
      ["global_atomic_add _, _, _, off sc0", "global_atomic_add v1, v[2:3], v4, off sc0", true],
      ["buffer_load_dword _, _, _ offen lds", "buffer_load_dword v1, s[4:7], 0 offen lds", true],
      ["s_waitcnt vmcnt(0) lgkmcnt(0)", "s_waitcnt 0x70", true],
      ["v_mfma_f32_16x16x16f16 a[0:3], ...", MFMA, true],
      ["v_mfma_* $d, _, _, $d", MFMA, true],
      ["v_mfma_* v[0:3], ...", MFMA, false],
      ["ds_read_b32 a1, _", "ds_read_b32 a1, v0", true],
      ["ds_read_b32 $d, _", "ds_read_b32 a1, v0", true, { d: "agpr" }],
      ["ds_read_b32 $d, _", "ds_read_b32 a1, v0", false, { d: "vgpr" }],
      ["ds_read_b32 $d, _", "ds_read_b32 v1, v0", false, { d: "agpr" }],
    ]
  ) {
    const code = await edited({ match, where, before: "s_sleep 7" }, line);
    assert.equal(code.includes("s_sleep 7"), expected, `${match} on ${line}`);
  }
});

Deno.test("new code takes AGPRs by capture, in parts and outright, and carries SDWA's selectors over", async () => {
  const split = {
    match: "ds_read_b64 $d, $a",
    where: { d: "agpr" },
    replace: "ds_read_b32 $d[0], $a\nds_read_b32 $d[1], $a offset:4",
  };
  assert.deepEqual(await edited(split, "ds_read_b64 a[2:3], v0"), [
    "ds_read_b32 a2, v0",
    "ds_read_b32 a3, v0 offset:4",
  ]);
  const copy = { match: "v_mfma_* $d, ...", after: "v_accvgpr_mov_b32 a20, $d[3]", changes: "a20" };
  assert.equal((await edited(copy, MFMA)).at(-1), "v_accvgpr_mov_b32 a20, a3");
  const subtract = { match: "v_add_f32_sdwa $d, $a, $b $rest...", replace: "v_sub_f32_sdwa $d, $a, -$b $rest" };
  assert.match((await edited(subtract, SDWA))[0], /^v_sub_f32_sdwa v1, v2, -s3 dst_sel:WORD_1 .* src0_sel:BYTE_0/);
});

Deno.test("scratch that DPP writes may be the same register at every site", async () => {
  const replace = "v_mov_b32_dpp $t, $a row_shr:1 bound_ctrl:1\nv_add_u32 $d, $t, $b";
  const code = await edited(
    { match: "v_sub_u32 $d, $a, $b", scratch: { t: "vgpr" }, replace },
    "v_sub_u32 v1, v2, v3\nv_sub_u32 v1, v1, v3",
  );
  assert.equal(code.filter((line) => line.startsWith("v_mov_b32_dpp v0")).length, 2);
});

Deno.test("a mistake in CDNA assembly shows when the recipe is read", async () => {
  const mistake = (pass, others = {}) => mistakeIn(onePass(pass, { processor, ...others }));
  assert.match(await mistake({ match: "s_sleep", after: "v_add_u32 a1, v1, v2" }), /AGPR|a1/);
  assert.match(await mistake({ match: "global_load_dword $d, $a, off ; sc0", after: "s_nop 0" }), /would hide "sc0"/);
  assert.match(
    await mistake({ match: "s_sleep", after: "v_mov_b64 v[0:1], 0" }, { processor: ["gfx90a", processor] }),
    /gfx90a/,
  );
});

Deno.test("a recipe's tests get the AGPRs that they name", async () => {
  const pass = {
    match: "v_accvgpr_read_b32 $d, $a",
    scratch: { t: "vgpr" },
    replace: "v_accvgpr_read_b32 $t, $a\nv_mov_b32 $d, $t",
  };
  const before = "v_accvgpr_read_b32 v1, a200";
  const tests = [
    { name: "right", before, after: "v_accvgpr_read_b32 $t, a200\nv_mov_b32 v1, $t" },
    { name: "wrong", before, after: "v_accvgpr_read_b32 $t, a201\nv_mov_b32 v1, $t" },
  ];
  const results = await testRecipe(await plansOf(onePass(pass, { processor: ["gfx90a", processor], tests })));
  assert.deepEqual(results.map(({ passed }) => passed), [true, true, false, false]);
});

Deno.test("every CDNA opcode has a sample that assembles, with a position for each vector register", () => {
  const isa = cdna(processor);
  const failed = [];
  for (let id = 1; id < isa.opcodeCount; id++) {
    const samples = samplesOf(isa, isa.opcode(id));
    const vectors = samples.flatMap(({ operands }) => operands).filter(({ text }) => NAMES_VECTOR.test(text));
    assert.ok(vectors.every(({ slot }) => slot !== undefined), isa.name(id));
    const assembles = ({ opcode, operands }, modifiers) => {
      try {
        return assemble(
          isa,
          `${opcode.mnemonic} ${operands.map(({ text }) => text).join(", ")} ${modifiers.join(" ")}`,
        );
      } catch {
        return false;
      }
    };
    // Only the operands of a sample are used, so it may need other modifiers.
    const isSound = (sample) => [sample.modifiers, [], ["row_newbcast:1"]].some((each) => assembles(sample, each));
    if (!samples.some(isSound)) failed.push(isa.opcode(id).mnemonic);
  }
  assert.deepEqual(failed, []);
});
