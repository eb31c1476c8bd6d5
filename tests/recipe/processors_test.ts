import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { PROCESSORS } from "../../lib/target/targets.ts";
import { rewrite, verify } from "../../mod.ts";
import { listing } from "../support/cases.ts";
import { hotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { mistakeIn, onePass, plansOf, rewriteWith, withFiles } from "./support.ts";

const objectFor = (processor, waveSize, ...lines) =>
  buildProgram([".kernel k", ...lines, "s_endpgm"].join("\n"), {}, { processor, waveSize });
const MASK = { 32: "vcc_lo", 64: "vcc" };
const comparing = (waveSize) => objectFor("gfx1201", waveSize, `v_cmp_eq_u32 ${MASK[waveSize]}, v1, v2`, "s_sleep 1");
const forRdna = (definition, others = {}) => onePass(definition, { processor: "gfx1201", ...others });

/** By wave size: how many sites were edited, or why the object was refused. */
async function outcomes(recipe, build = comparing) {
  const outcome = async (waveSize) => {
    const { refusals, siteCounts } = await rewriteWith(recipe, build(waveSize));
    return refusals[0]?.reason ?? siteCounts.p ?? 0;
  };
  return [await outcome(32), await outcome(64)];
}

Deno.test("processor takes a name or a list, in any letter case", async () => {
  const processors = async (text) => (await plansOf(`version: 1\n${text}`)).processors;
  assert.deepEqual(await processors(""), ["gfx1250", "gfx1250-strict", "gfx12-5-generic"]);
  assert.deepEqual(await processors("processor: GFX1201"), ["gfx1201"]);
  assert.deepEqual(await processors("processor: [gfx1201, gfx1200, gfx1201]"), ["gfx1200", "gfx1201"]);
  assert.deepEqual(await processors("processor: [gfx1250_strict, gfx1250]"), [
    "gfx1250",
    "gfx1250-strict",
    "gfx12-5-generic",
  ]);
  assert.equal(
    await mistakeIn("version: 1\nprocessor: [gfx1201, gfx1100]"),
    `r.yaml:2:22: unsupported processor "gfx1100"; hotswap works on ${PROCESSORS.join(", ")}`,
  );
  assert.match(await mistakeIn("version: 1\nprocessor: []"), /^r.yaml:2:12: expected at least one processor$/);
});

Deno.test("processor changes a recipe's hash, unless it is the default", async () => {
  const describe = async (processor) =>
    (await plansOf(onePass({ match: "s_sleep", replace: "s_nop 0" }, { processor }))).planFor({ path: "k" })
      .description;
  assert.equal(await describe("gfx1250"), await describe(undefined));
  assert.equal(await describe(["gfx1250-strict", "gfx1250"]), await describe(undefined));
  assert.equal(await describe(["gfx1201", "gfx1250"]), await describe(["gfx1250", "gfx1201"]));
  assert.notEqual(await describe(["gfx1250", "gfx1201"]), await describe(undefined));
  assert.notEqual(await describe("gfx1200"), await describe("gfx1201"));
});

Deno.test("processor is inherited, and a parent's passes are compiled for the child's", async () => {
  const parents = {
    "rdna.yaml": "version: 1\nprocessor: gfx1201",
    "any.yaml": onePass({ match: "s_sleep", replace: "s_nop 3" }),
    "replay.yaml": "version: 1\ndefine: { p: { match: s_sleep, before: s_wait_xcnt 0 } }",
  };
  const child = (text) => ({ "r.yaml": `version: 1\n${text}`, ...parents });
  assert.deepEqual((await plansOf(child("extends: [rdna.yaml, any.yaml]"))).processors, ["gfx1201"]);
  assert.deepEqual((await plansOf(child("extends: rdna.yaml\nprocessor: gfx1200"))).processors, ["gfx1200"]);
  assert.deepEqual(await outcomes(child("extends: [any.yaml, rdna.yaml]")), [1, 1]);
  assert.match(
    await mistakeIn(child("extends: [gfx1250-b0-to-a0, rdna.yaml]")),
    /^r.yaml:2:10: .* different processors, \[gfx1250\] and \[gfx1201\]; add "processor"/,
  );
  assert.match(
    await mistakeIn(child("extends: replay.yaml\nprocessor: gfx1200")),
    /^replay.yaml:2:\d+: gfx1200 has no instruction named s_wait_xcnt/,
  );
});

Deno.test("an object that the recipe is not for is an error", async () => {
  await assert.rejects(
    rewriteWith("version: 1\nextends: gfx1250-b0-to-a0", comparing(32)),
    /The object is for gfx1201, and the recipe r is for gfx1250, gfx1250-strict, gfx12-5-generic; .* "processor"/,
  );
  await assert.rejects(rewriteWith("version: 1\nprocessor: gfx1200", comparing(64)), /gfx1201, .* is for gfx1200;/);
  await assert.rejects(rewriteWith("version: 1\nprocessor: gfx1201", "s_endpgm"), /gfx1250, .* is for gfx1201;/);
});

Deno.test("built-in passes and steppings apply only to their own family", async () => {
  const lines = ["s_clause 0", "s_load_b32 s4, s[0:1], 0", "s_sleep 1"];
  const recipe = onePass({ match: "s_sleep", replace: "s_nop 3" }, {
    "processor": ["gfx1250", "gfx1201"],
    "extends": "gfx1250-b0-to-a0",
    "to": "gfx1250-strict",
    "entry-trampolines": true,
  });
  const outcome = async (processor) => {
    const { status, siteCounts, bytes } = await rewriteWith(recipe, objectFor(processor, 32, ...lines));
    return [status, Object.keys(siteCounts), readCodeObject(bytes).processor];
  };
  assert.deepEqual(await outcome("gfx1250"), ["rewritten", ["p", "entry-prologue", "clause"], "gfx1250-strict"]);
  assert.deepEqual(await outcome("gfx1201"), ["rewritten", ["p"], "gfx1201"]);

  const alone = "version: 1\nprocessor: gfx1201\n";
  assert.match(await mistakeIn(`${alone}to: gfx1250-b0`), /^r.yaml:3:5: .*steppings, and there are none of gfx1201$/);
  assert.match(await mistakeIn(alone, { from: "gfx1250-a0" }), /there are none of gfx1201/);
});

Deno.test("gfx1250-strict cannot be a processor without gfx1250", async () => {
  for (const processor of ["gfx1250-strict", "[gfx1201, gfx1250_strict]"]) {
    assert.match(
      await mistakeIn(`version: 1\nprocessor: ${processor}\nextends: gfx1250-b0-to-a0`),
      /^r.yaml:2:12: gfx1250-strict would leave out all gfx1250 code; write gfx1250, .*"to: gfx1250-strict"$/,
    );
  }
});

Deno.test("a built-in pass that is for none of the recipe's processors is a mistake", async () => {
  const alone = "version: 1\nprocessor: gfx1201\n";
  for (
    const [text, options, start] of [
      ["extends: gfx1250-b0-to-a0", {}, /^built-in gfx1250-b0-to-a0: \d+ built-in passes cannot/],
      ["passes: clause", {}, /^r.yaml:1:1: clause cannot/],
      ["rules: { kernels: { name: k }, passes: clause }", {}, /^r.yaml:3:\d+: clause cannot/],
      ["", { passes: ["ds-2addr"] }, /^options: ds-2addr cannot/],
      ["", { entryTrampolines: true }, /^entry-trampolines: entry-prologue cannot/],
    ]
  ) {
    const message = await mistakeIn(alone + text, options);
    assert.match(message, start);
    assert.match(message, /only for gfx1201; add gfx1250 to its "processor", or leave out/);
  }
  assert.deepEqual((await plansOf(`${alone}extends: gfx1250-b0-to-a0\nskip: all`)).passes, []);
});

Deno.test("a mistake names the processors for which it is one, if not all", async () => {
  const processor = ["gfx1250", "gfx1200", "gfx1201"];
  const mistake = async (definition, others = {}) =>
    (await mistakeIn(onePass({ match: "s_sleep", before: "s_nop 0", ...definition }, { processor, ...others })))
      .replace(/^r.yaml:1:\d+: /gm, "").replace(/; did you mean.*/g, "").split("\n");
  assert.deepEqual(await mistake({ before: "v_mov_b32 v300, 0" }), ["v300 is no VGPR (on gfx1200, gfx1201)"]);
  assert.deepEqual(await mistake({ before: "v_mov_b32 v1024, 0" }), ["v1024 is no VGPR"]);
  assert.match((await mistake({ changes: "v[255:256]" })).join(), /v256.* \(on gfx1200, gfx1201\)$/);
  assert.deepEqual(await mistake({ match: "v_dot2_f32_f16" }), ["no gfx1250 instruction matches v_dot2_f32_f16"]);
  assert.deepEqual(await mistake({}, { rules: { kernels: { has: "tensor_*" }, skip: "p" } }), [
    "no gfx1200 instruction matches tensor_*",
    "no gfx1201 instruction matches tensor_*",
  ]);
  assert.match((await mistake({ before: "v_cmp_eq_u32 vcc, v1, v2" })).join(), /^[^(]* \(on gfx1250\)$/);
});

Deno.test("a line for one wave size works there, and refuses the other", async () => {
  for (const [n, waveSize] of [32, 64].entries()) {
    const recipe = forRdna({ match: "s_sleep", before: `v_cmp_lt_u32 ${MASK[waveSize]}, v1, v2`, changes: "vcc" });
    const results = await outcomes(recipe);
    assert.equal(results[n], 1);
    assert.match(results[1 - n], new RegExp(`r.yaml:1:\\d+: in wave${96 - waveSize}, `));
  }
  const before = ["v_cmp_lt_u32 vcc_lo, v1, v2", "v_cmp_lt_u32 vcc, v1, v2"];
  assert.match(await mistakeIn(forRdna({ match: "s_sleep", before })), /: in wave64, .*\n.*: in wave32, /);
});

Deno.test("a lane mask that is spelt for one wave size is never passed over in the other", async () => {
  for (
    const [definition, inWave32] of [
      [{ match: "v_cmp_eq_u32 vcc_lo, _, _" }, 1],
      [{ match: "v_cmp_* vcc_lo, _, _" }, 1],
      [{ match: ["s_setprio", "v_cmp_eq_u32 vcc_lo, _, _"] }, 1],
      [{ match: "v_cmp_eq_u32 $d, _, _", where: { d: "vcc_lo" } }, 1],
      [{ match: "v_cmp_eq_u32 $d, _, _", where: { d: "!=vcc_lo" } }, 0],
      [{ "match": "s_sleep", "unless-preceded-by": "v_cmp_eq_u32 vcc_lo, _, _" }, 0],
    ]
  ) {
    const results = await outcomes(forRdna({ ...definition, before: "s_nop 1" }));
    assert.deepEqual(results, [inWave32, "the pass spells an operand as wave32 code has it, and this is wave64 code"]);
  }
  const both = ["v_cmp_eq_u32 vcc_lo, _, _", "v_cmp_eq_u32 vcc, _, _"];
  assert.deepEqual(await outcomes(forRdna({ match: both, before: "s_nop 1" })), [1, 1]);
  assert.deepEqual(await outcomes(forRdna({ match: "v_cmp_eq_u32 vcc_lo, v7, _", before: "s_nop 1" })), [0, 0]);

  const where = (kernels) => forRdna({ match: "s_sleep", before: "s_nop 1" }, { rules: { kernels, skip: "p" } });
  assert.deepEqual(await outcomes(where({ has: both })), [0, 0]);
  assert.deepEqual(await outcomes(where({ "has": both[0], "wave-size": 32 })), [0, 1]);
  await assert.rejects(outcomes(where({ has: both[0] })), /r.yaml:1:\d+: .* as wave32 code has it, and k is wave64/);
});

Deno.test("an instruction of one wave size can be matched, and its replacement is still tried", async () => {
  const dual = "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v2";
  const build = (waveSize) => objectFor("gfx1201", waveSize, waveSize === 32 ? dual : "s_nop 0");
  assert.deepEqual(await outcomes(forRdna({ match: "v_dual_mov_b32", before: "s_nop 1" }), build), [1, 0]);
  assert.match(await mistakeIn(forRdna({ match: "v_dual_mov_b32", before: "s_nap 1" })), /no instruction named s_nap/);
});

Deno.test("wave-size gives each size its own pass, and recipe check asks for it", async () => {
  const head = `version: 1
processor: gfx1201
define:
  p: { match: s_sleep, replace: "v_cmp_lt_u32 vcc_lo, v1, v2", changes: vcc }
  q: { match: s_sleep, replace: "v_cmp_gt_u32 vcc, v1, v2", changes: vcc }
`;
  const split = `${head}rules: [{ kernels: { wave-size: 32 }, passes: p }, { kernels: { wave-size: 64 }, passes: q }]`;
  assert.match(listing((await rewriteWith(split, comparing(32))).bytes), /v_cmp_lt_u32_e32 vcc_lo,/);
  assert.match(listing((await rewriteWith(split, comparing(64))).bytes), /v_cmp_gt_u32_e32 vcc,/);
  await withFiles({ "split.yaml": split, "both.yaml": `${head}passes: [p, q]` }, async (folder) => {
    const check = (name) => hotswap("recipe", "check", "--strict", `${folder}/${name}`);
    assert.equal((await check("split.yaml")).code, 0);
    const { code, stderr } = await check("both.yaml");
    assert.equal(code, 1);
    assert.match(stderr, /both.yaml:4:\d+: in wave64, .* the pass p refuses.*\n.*both.yaml:5:\d+: in wave32, /);
  });
});

Deno.test("recipe test runs a case for each target, and says which it could not", () => {
  const head = `version: 1
processor: [gfx1250, gfx1201]
passes: p
define: { p: { match: s_sleep, replace: s_nop 3 } }
tests:
`;
  const cases = `  - { name: all, before: s_sleep 1, after: s_nop 3 }
  - { name: narrow, before: &compare "v_cmp_eq_u32 vcc_lo, v1, v2", after: *compare }
  - { name: wrong, kernel: { processor: gfx1201, wave-size: 64 }, before: s_sleep 1, after: s_nop 4 }`;
  const bad = `  - { name: a, kernel: { processor: gfx1200 }, before: [], after: [] }
  - { name: b, kernel: { processor: gfx1250, wave-size: 64 }, before: [], after: [] }
  - { name: c, kernel: { vgpr-count: 300 }, before: [], after: [] }`;
  return withFiles({ "r.yaml": head + cases, "bad.yaml": head + bad }, async (folder) => {
    const { code, stdout } = await hotswap("recipe", "test", `${folder}/r.yaml`);
    assert.equal(code, 1);
    assert.deepEqual(stdout.match(/^\S.*?\]/gm), [
      "ok      all [gfx1250 wave32]",
      "ok      all [gfx1201 wave32]",
      "ok      all [gfx1201 wave64]",
      "ok      narrow [gfx1250 wave32]",
      "ok      narrow [gfx1201 wave32]",
      "skipped narrow [gfx1201 wave64]",
      "FAILED  wrong [gfx1201 wave64]",
    ]);
    assert.match(
      (await hotswap("recipe", "test", `${folder}/bad.yaml`)).stderr,
      /:6:.*, not gfx1200\n.*:7:.* has wave64\n.*:8:.*at most 256, but found 300 \(on gfx1201\)/,
    );
  });
});

Deno.test("recipe show keeps the processors, and lists only the passes that are for the object", () => {
  const recipe = onePass({ match: "s_sleep", replace: "s_nop 3" }, {
    processor: ["gfx1250", "gfx1201"],
    extends: "gfx1250-b0-to-a0",
  });
  return withFiles({ "r.yaml": recipe, "k.co": comparing(64) }, async (folder) => {
    const show = (...more) => hotswap("recipe", "show", `${folder}/r.yaml`, ...more);
    assert.match((await show()).stdout, /^processor: \[ gfx1250, gfx1201 \]$/m);
    const [{ functions: [{ passes }] }] = (await show(`${folder}/k.co`, "--json")).json;
    assert.deepEqual(passes.map(({ name }) => name), ["p"]);
  });
});

Deno.test("a recipe for another processor excuses no erratum in verify", async () => {
  const bytes = Deno.readFileSync(new URL("../../fixtures/kernels/tile.co", import.meta.url));
  const unfit = (await rewrite(bytes, { skip: ["ds-2addr"] })).bytes;
  await assert.rejects(
    verify(bytes, unfit, { recipe: { version: 1, processor: "gfx1201" } }),
    /The object is for gfx1250, and the recipe .* is for gfx1201/,
  );
});
