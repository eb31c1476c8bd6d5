import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { loadPlans } from "../../lib/toolkit/plans.ts";
import { rewrite } from "../../mod.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";
import { mistakeIn, plansOf, rewriteWith } from "./support.ts";

const HEAD = `version: 1
define:
  mark: { match: s_sleep, after: s_nop 1, unless-followed-by: s_nop }
  other: { match: s_sleep, before: s_nop 2, unless-preceded-by: s_nop }
  lend: { match: s_sleep, scratch: { t: sgpr }, before: "s_mov_b32 $t, 1", unless-preceded-by: s_mov_b32 }
`;

const { bytes: THREE, labels } = assembleProgram(`
.kernel gemm_a sgprs=106 vgprs=200
  s_sleep 1
second:
  s_sleep 2
  s_endpgm
.kernel gemm_b sgprs=20
  s_sleep 1
  ds_load_b32 v1, v0 offset:8
  .repeat 300, s_nop 0
  s_endpgm
.kernel Attention sgprs=104
  s_sleep 1
  s_endpgm`);

const SHARED = `
.kernel a
  s_call_i64 s[30:31], shared
  s_endpgm
.kernel b
  s_call_i64 s[30:31], shared
  s_endpgm
.function shared
  s_sleep 1
  s_set_pc_i64 s[30:31]
.function orphan
  s_sleep 1
  s_set_pc_i64 s[30:31]`;

const summary = ({ sites }) => sites.map(({ kernel, pass, placement }) => `${kernel} ${pass} ${placement}`);
const lastParts = (warnings) => warnings.map((warning) => warning.replace(/^.*\//, ""));

Deno.test("each selector picks its kernels", async () => {
  const origin = { path: "../rocm/lib/libblas.so", member: "0/hipv4-gfx1250" };
  for (
    const [selector, expected] of [
      [`"gemm_*"`, "gemm_a gemm_b"],
      ["[gemm_b, Attention]", "gemm_b Attention"],
      ["{ name: gemm }", ""],
      [`{ name: "/^att/i" }`, "Attention"],
      [`{ name: "gemm_{a,c}" }`, "gemm_a"],
      [`{ sgpr-count: ">=104" }`, "gemm_a Attention"],
      [`{ sgpr-count: ">104" }`, "gemm_a"],
      [`{ sgpr-count: [20, "105..106"] }`, "gemm_a gemm_b"],
      [`{ vgpr-count: "!=32" }`, "gemm_a"],
      [`{ code-size: ">1k" }`, "gemm_b"],
      [`{ code-size: "<=8" }`, "Attention"],
      ["{ has: ds_* }", "gemm_b"],
      ["{ has: s_sleep 2 }", "gemm_a"],
      [`{ name: "gemm_*", sgpr-count: "<100" }`, "gemm_b"],
      [`{ not: "gemm_*" }`, "Attention"],
      ["{ any: [{ has: ds_* }, { sgpr-count: 104 }] }", "gemm_b Attention"],
      [`{ all: ["gemm_*", { not: { has: ds_* } }] }`, "gemm_a"],
      [`{ file: "lib*.so", name: gemm_a }`, "gemm_a"],
      [`{ file: "rocm/**", member: "*gfx1250", name: gemm_a }`, "gemm_a"],
      ["{ file: rocm }", ""],
      [`{ member: "1/*" }`, ""],
    ]
  ) {
    const { sites } = await rewriteWith(`${HEAD}rules: { kernels: ${selector}, passes: mark }`, THREE, {}, origin);
    assert.equal([...new Set(sites.map(({ kernel }) => kernel))].join(" "), expected, selector);
  }
});

Deno.test("at picks one site, by offset or by address", async () => {
  const addresses = async (rules) => (await rewriteWith(HEAD + rules, THREE)).sites.map(({ address }) => address);
  for (const at of ["gemm_a+4", "gemm_a + 0x4", "{ kernel: gemm_a, offset: 4 }", labels.second]) {
    assert.deepEqual(await addresses(`rules: { at: ${at}, passes: mark }`), [labels.second]);
    assert.deepEqual(await addresses(`rules: { kernels: { at: ${at} }, passes: mark }`), [labels.second]);
  }
  assert.deepEqual(
    await addresses("passes: mark\nrules: { at: [gemm_a+0, gemm_b+0], skip: mark }"),
    [labels.second, labels.Attention],
  );
  assert.deepEqual(await addresses("rules: { kernels: gemm_b, at: gemm_a+4, passes: mark }"), []);
});

Deno.test("a later rule wins, a pass's own setting wins in its rule, and the command line wins over all", async () => {
  const recipe = `${HEAD}passes: mark
placement: trampoline
rules:
  - { kernels: "gemm_*", placement: relocate }
  - { kernels: gemm_b, passes: { name: mark, placement: trampoline } }
  - { kernels: Attention, skip: all, passes: other }`;
  const { sites, plans } = await rewriteWith(recipe, THREE);
  assert.deepEqual(summary({ sites }).slice(1), [
    "gemm_a mark relocated",
    "gemm_b mark padding",
    "Attention other padding",
  ]);
  assert.deepEqual(plans.warnings(), []);
  const overridden = await rewriteWith(recipe, THREE, { placement: "relocate", skip: ["Other"] });
  assert.deepEqual(summary(overridden).slice(1), ["gemm_a mark relocated", "gemm_b mark relocated"]);
});

Deno.test("a shared device function gets the passes of all its kernels, under the stricter choices", async () => {
  const result = await rewriteWith(
    `${HEAD}rules:
  - { kernels: a, passes: mark, placement: relocate }
  - { kernels: b, passes: other, placement: trampoline }`,
    SHARED,
  );
  assert.deepEqual(summary(result).sort(), ["shared mark padding", "shared other padding"]);
  const alone = await rewriteWith(`${HEAD}rules: { kernels: orphan, passes: mark }`, SHARED);
  assert.deepEqual(alone.sites.map(({ kernel }) => kernel), ["orphan"]);
});

Deno.test("limits on growth hold for a recipe, a rule and a pass", async () => {
  const refused = async (keys) =>
    (await rewriteWith(HEAD + keys, THREE)).refusals.map(({ code, kernel, pass }) => `${code} ${kernel} ${pass}`);
  assert.deepEqual(await refused("passes: mark\nmax-growth: 8"), []);
  assert.deepEqual(await refused("passes: mark\nmax-growth: 7"), ["growth-limit gemm_a undefined"]);
  assert.deepEqual(await refused("passes: [other, { name: mark, max-growth: 50% }]"), ["growth-limit gemm_a mark"]);
  assert.deepEqual(
    await refused("passes: [mark, other]\nrules: { kernels: Attention, max-growth: { bytes: 100, percent: 99 } }"),
    ["growth-limit Attention undefined"],
  );
});

Deno.test("limits on growth hold in each function that a pass edits, whichever it was asked about", async () => {
  const everywhere = {
    plan: (_, { kernelEntries, object }) =>
      kernelEntries()[0].kernel.name !== "Attention"
        ? []
        : object.find(({ name }) => name === "s_sleep").map((site) => ({ kind: "edit", site, after: "s_nop 1" })),
  };
  for (const keys of [{ passes: "everywhere", "max-growth": 3 }, { passes: { name: "everywhere", "max-growth": 3 } }]) {
    const { refusals } = await rewrite(THREE, { recipe: { version: 1, define: { everywhere }, ...keys } });
    assert.deepEqual(
      refusals.map(({ code, kernel }) => `${code} ${kernel}`),
      ["growth-limit gemm_a", "growth-limit gemm_b", "growth-limit Attention"],
    );
  }
});

Deno.test("the conservative recipe refuses a crowded kernel that the default one rewrites", async () => {
  const program = buildProgram(
    ".kernel k sgprs=108\ns_mov_b32 s105, 0\ncluster_load_b32 v1, v0, s[2:3]\ns_wait_loadcnt 0\ns_endpgm",
  );
  const run = async (recipe) => rewriteObject(program, (await loadPlans({ recipe })).planFor({ path: "k" }));
  assert.equal((await run("gfx1250-b0-to-a0")).status, "rewritten");
  assert.deepEqual((await run("gfx1250-b0-to-a0-conservative")).refusals.map(({ code }) => code), ["no-scratch-sgpr"]);
});

Deno.test("extends composes, and a child can drop or redefine a parent's pass", async () => {
  const parents = {
    "lib/base.yaml": `${HEAD}extends: gfx1250-b0-to-a0\nrules: { kernels: "gemm_*", passes: [mark, other] }`,
    "lib/left.yaml":
      "version: 1\nextends: base.yaml\nskip: other\ndefine: { mark: { match: s_sleep 2, replace: s_nop 3 } }",
    "lib/right.json": `{ "version": 1, "extends": "../lib/base.yaml", "placement": "trampoline" }`,
  };
  const result = await rewriteWith({
    "r.yaml": "version: 1\nextends: [lib/left.yaml, lib/right.json]\nskip: clause",
    ...parents,
  }, THREE);
  assert.deepEqual(result.sites.map(({ pass, address }) => [pass, address]), [["mark", labels.second]]);
  const plan = result.plans.planFor({ path: "k" });
  assert.deepEqual(["ds-2addr", "clause"].map((name) => plan.passes.some((pass) => pass.name === name)), [true, false]);
  const decoded = decodeObject(readCodeObject(THREE));
  assert.equal(plan.forFunction(decoded, decoded.program.graph.functions[0]).choices.placement, "trampoline");
});

Deno.test("a rule that matches nothing, or is wholly overridden, gets a warning", async () => {
  const recipe = `${HEAD}passes: mark
rules:
  - { kernels: gem_a, passes: other }
  - { kernels: gemm_a, placement: relocate }
  - { kernels: "gemm_*", placement: trampoline }
  - { kernels: Attention, far-jump: islands }
  - { kernels: Attention, far-jump: set-pc }`;
  const overridden = "this rule has no effect: all that it sets is overridden later";
  assert.deepEqual(lastParts((await plansOf(recipe)).warnings()), [`r.yaml:11:5: ${overridden}`]);
  const { plans } = await rewriteWith(recipe, THREE);
  assert.deepEqual(lastParts(plans.warnings()), [
    "r.yaml:8:5: this rule matches nothing",
    `r.yaml:9:5: ${overridden}`,
    `r.yaml:11:5: ${overridden}`,
  ]);
  plans.planFor({ path: "never looked at" });
  assert.equal(plans.warnings().length, 1);
});

Deno.test("--passes adds, and says so when that changes nothing", async () => {
  assert.match((await loadPlans({ passes: ["clause"] })).warnings()[0], /already runs clause/);
  const only = await loadPlans({ passes: ["clause"], skip: ["all"] });
  assert.deepEqual([only.passes.map(({ name }) => name), only.warnings()], [["clause"], []]);
  assert.match(await mistakeIn(HEAD, { passes: ["ds-2adr"] }), /did you mean ds-2addr\?/);
  assert.match(await mistakeIn(HEAD, { placement: "trampolines" }), /did you mean trampoline\?/);
});

Deno.test("a plan's description changes with everything that can change the output, and with nothing else", async () => {
  const describe = async (recipe, options = {}, path = "a.co") =>
    (await plansOf(recipe, options)).planFor({ path }).description;
  const base = `${HEAD}rules: { kernels: { file: "a*" }, passes: mark }`;
  const code = (helper) => ({
    "r.ts": `import { line } from "./helper.ts";
      export default { version: 1, passes: "p", define: { p: { plan: (_, c) => c.blockStarts().map((site) => ({ kind: "edit", site, before: line })) } } };`,
    "helper.ts": `export { line } from "./deep.ts";`,
    "deep.ts": helper,
  });
  const distinct = await Promise.all([
    describe(base),
    describe(base, {}, "b.co"),
    describe(base.replace("s_nop 1", "s_nop 3")),
    describe(base.replace("passes: mark", "passes: { name: mark, far-jump: islands }")),
    describe(base.replace(`"a*"`, `"a*", name: k`)),
    describe(`${base}\nmax-growth: 4`),
    describe(`${base}\nname: another`),
    ...[{ sgprPolicy: "watermark-only" }, { to: "gfx1250-strict" }, { to: "gfx1250-b0" }, { entryTrampolines: true }]
      .map((options) => describe(base, options)),
    describe(code(`export const line = "s_nop 0";`)),
    describe(code(`export const line = "s_nop 1";`)),
  ]);
  assert.equal(new Set(distinct).size, distinct.length);
  assert.equal(await describe(`# A comment\n\n${base}`, {}, "elsewhere/another.co"), distinct[0]);
  assert.equal(await describe(code(`export const line = "s_nop 1";`)), distinct.at(-1));
});
