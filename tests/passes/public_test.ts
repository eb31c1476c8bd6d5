import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { GFX1250_PASSES } from "../../lib/passes/gfx1250/list.ts";
import { userPass } from "../../lib/recipe/user_pass.ts";
import { Pipeline } from "../../lib/rewrite/pipeline.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { eachSite, rewrite } from "../../mod.ts";
import { rewriteWith, withFiles } from "../recipe/support.ts";
import { fileInManual } from "../docs/page.ts";
import { listing, parseCases } from "../support/cases.ts";
import { repositoryPath } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const read = (path) => Deno.readTextFileSync(repositoryPath(path));

/** The errata's source as a user would have it. Any import of the engine but "hotswap" leads nowhere. */
function copiedSources() {
  const own = readdirSync(repositoryPath("lib/passes/gfx1250")).map((name) => [
    name,
    read(`lib/passes/gfx1250/${name}`)
      .replace(/"\.\.\/(pass|instruction|vgprs)\.ts"/g, '"hotswap"')
      .replaceAll('"../../support/', '"./support/'),
  ]);
  const support = ["cached.ts", "search.ts", "text.ts"].map((
    name,
  ) => [`support/${name}`, read(`lib/support/${name}`)]);
  return Object.fromEntries([...own, ...support]);
}

/** The words and the findings that one pass leaves. */
function effectOf(pass, bytes) {
  const pipeline = new Pipeline(decodeObject(readCodeObject(bytes)), uniformPlan([pass]));
  pipeline.run([pass]);
  const { program: { at, space }, program, records, refusals, warnings } = pipeline;
  const words = Array.from(at, (start, index) => [...space.words.subarray(start, start + program.wordCount(index))]);
  return { words, refusals, warnings, isActive: records.length + refusals.length + warnings.length > 0 };
}

Deno.test("each gfx1250 pass's source, as a user's pass, does what the built-in one does", () =>
  withFiles(copiedSources(), async (folder) => {
    const { GFX1250_PASSES: copies } = await import(pathToFileURL(`${folder}/list.ts`).href);
    for (const [n, builtIn] of GFX1250_PASSES.entries()) {
      assert.notEqual(copies[n], builtIn);
      const copy = userPass(builtIn.name, copies[n]);
      let active = 0;
      for (const { name, input } of parseCases(read(`fixtures/cases/passes/${builtIn.name}.case`))) {
        const bytes = buildProgram(input);
        const [expected, actual] = [effectOf(builtIn, bytes), effectOf(copy, bytes)];
        // Only a user's pass is kept from adding code to an entry that runs again.
        if (actual.refusals[0]?.reason.startsWith("code jumps back")) continue;
        assert.deepEqual(actual, expected, name);
        active += Number(expected.isActive);
      }
      assert.ok(active > 0, builtIn.name);
    }
  }));

Deno.test("a recipe runs a copy of ds-2addr, and the result is verified", async () => {
  const source = buildProgram(
    "ds_load_2addr_b32 v[2:3], v1 offset1:1\nds_store_2addr_b32 v1, v2, v3 offset1:2\ns_endpgm",
  );
  const recipe = `import { ds2addr } from "./ds_2addr.ts";
export default { version: 1, passes: "mine", define: { mine: ds2addr } };`;
  const { bytes, siteCounts } = await rewriteWith({ "r.ts": recipe, ...copiedSources() }, source);
  assert.deepEqual(siteCounts, { mine: 2 });
  assert.equal(listing(bytes), listing((await rewriteObject(source, uniformPlan())).bytes));
});

const rewriteBy = (pass, bytes, others = {}) =>
  rewrite(bytes, { recipe: { version: 1, passes: "p", define: { p: pass }, ...others } });
const padSleeps = {
  matches: ({ name }) => name === "s_sleep",
  plan: eachSite((site) => ({ kind: "edit", site, before: "s_nop 1" })),
};

Deno.test("a user's mayApply rules out sites, and is asked once for each encoding", async () => {
  const asked = [];
  const mayApply = ([word]) => (asked.push(word & 0xffff), (word & 0xffff) === 2);
  const source = buildProgram("s_sleep 1\ns_sleep 2\ns_sleep 1\ns_sleep 2\ns_endpgm");
  const { siteCounts } = await rewriteBy({ ...padSleeps, mayApply }, source);
  assert.deepEqual([siteCounts, asked], [{ p: 2 }, [1, 2]]);
});

Deno.test("a user's mustTouch keeps layout's jumps out", async () => {
  const source = buildProgram("s_sleep 1\ns_nop 5\ns_nop 6\ns_endpgm");
  const placed = async (pass) => listing((await rewriteBy(pass, source, { placement: "trampoline" })).bytes);
  assert.doesNotMatch(await placed(padSleeps), /s_sleep 1\n {2}s_nop 5/);
  const mustTouch = (previous) => previous.name === "s_sleep";
  assert.match(await placed({ ...padSleeps, mustTouch }), /s_sleep 1\n {2}s_nop 5/);
});

Deno.test("the manual's pass copies across banks", async () => {
  const recipe = fileInManual("copy.ts");
  const { bytes } = await rewriteWith(
    { "r.ts": recipe },
    ".kernel k vgprs=512\ns_set_vgpr_msb 0x40\nv_exp_f32 v9, v0\ns_endpgm",
  );
  assert.match(
    listing(bytes),
    /v_exp_f32_e32 v9, v0\n[^]*s_set_vgpr_msb 0x4041\n {2}v_nop\n {2}v_mov_b32_e32 v\d+, v9\n/,
  );
});

Deno.test("a run of WMMAs ends with its wait where a recipe skips the next one", async () => {
  const wmma = (first) => `v_wmma_f32_16x16x64_fp8_fp8 v[${first}:${first + 7}], v[16:23], v[24:31], 0`;
  const recipe = { version: 1, extends: "gfx1250-b0-to-a0", rules: [{ at: "k+8", skip: "wmma-hazard" }] };
  const { bytes } = await rewrite(buildProgram([wmma(0), wmma(8), "s_endpgm"].join("\n")), { recipe });
  assert.deepEqual(listing(bytes).match(/v_wmma|s_wait_alu/g), ["v_wmma", "s_wait_alu", "v_wmma"]);
});

for (const waveSize of [32, 64]) {
  Deno.test(`hints drops a stale delay and a stale clause on gfx1201, wave${waveSize}`, async () => {
    const delay = "s_delay_alu instid0(SALU_CYCLE_1)";
    const lines = [delay, "s_sleep 1", delay, "s_mov_b32 s0, 0", "s_clause 0x1", "s_load_b32 s4, s[0:1], 0x0"];
    const source = buildProgram([...lines, "s_load_b32 s5, s[0:1], 0x4", "s_endpgm"].join("\n"), {}, {
      processor: "gfx1201",
      waveSize,
    });
    const pass = { ...padSleeps, matches: ({ name }) => name === "s_sleep" || name === "s_load_b32" };
    const { bytes } = await rewriteBy(pass, source, { processor: "gfx1201" });
    assert.deepEqual(listing(bytes).match(/s_nop 0|s_delay_alu|s_clause/g), ["s_nop 0", "s_delay_alu", "s_nop 0"]);
  });
}
