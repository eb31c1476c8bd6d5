import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { conversionBetween, parseIsaName } from "../../lib/target/gfx1250/steppings.ts";
import { loadPlans } from "../../lib/toolkit/plans.ts";
import { repositoryPath } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const FULL = "amdgcn-amd-amdhsa--gfx1250";
const passesFor = async (options) => (await loadPlans(options)).passes.map(({ name }) => name);

Deno.test("parseIsaName() reads short and full names", () => {
  const steppings = [
    "gfx1250-b0",
    "GFX1250_A0",
    FULL,
    `${FULL}:xnack+:gfx1250-b0-specific+`,
    `${FULL}:gfx1250-b0-specific-`,
  ]
    .map((name) => parseIsaName(name).stepping);
  assert.deepEqual(steppings, ["B0", "A0", undefined, "B0", "A0"]);
  assert.deepEqual(parseIsaName(`${FULL}-strict`), { processor: "gfx1250", stepping: "A0", isStrict: true });
});

Deno.test("parseIsaName() and conversionBetween() name what is wrong", () => {
  assert.throws(() => parseIsaName("a0"), /no ISA name/);
  assert.throws(() => parseIsaName("gfx942"), /not a gfx125x/);
  assert.throws(() => parseIsaName("gfx1250-a0:gfx1250-b0-specific+"), /twice/);
  assert.throws(() => parseIsaName("gfx1251:gfx1250-b0-specific+"), /only gfx1250/);
  assert.throws(() => conversionBetween(parseIsaName("gfx1250"), parseIsaName("gfx1251")), /must match/);
});

Deno.test("the steppings decide which built-in passes run", async () => {
  const all = uniformPlan().passes.map(({ name }) => name);
  assert.deepEqual(await passesFor({ from: FULL, to: FULL, strictMode: true }), all);
  assert.deepEqual(await passesFor({ from: "gfx1250-a0", strictMode: true }), []);
  assert.deepEqual(await passesFor({ to: "gfx1250-b0" }), []);
  assert.deepEqual(await passesFor({ from: "gfx1250-a0", to: "gfx1250-b0", strictMode: true }), ["tensor-mask-b0"]);
  assert.deepEqual(await passesFor({ from: "gfx1251", to: "gfx1251", strictMode: true }), []);
  assert.deepEqual(await passesFor({ to: "gfx1250-b0", entryTrampolines: true }), ["entry-prologue"]);
});

Deno.test("the default recipe is the engine's default plan", async () => {
  assert.equal((await loadPlans({})).planFor({ path: "a" }).description, uniformPlan().description);
});

Deno.test("an object is tagged or renamed for A0 only if no erratum is left", async () => {
  const source = buildProgram(".kernel k revision=B0\ns_clause 0\ns_load_b32 s4, s[0:1], 0\ns_endpgm");
  const outcome = async (options) => {
    const { status, bytes } = await rewriteObject(source, (await loadPlans(options)).planFor({ path: "a" }));
    const { processor, kernels } = readCodeObject(bytes);
    return [status, processor, kernels[0].revision];
  };
  assert.deepEqual(await outcome({ to: "gfx1250-strict" }), ["rewritten", "gfx1250-strict", "A0"]);
  assert.deepEqual(await outcome({ to: "gfx1250-strict", skip: ["clause"] }), ["partial", "gfx1250", "B0"]);
  assert.deepEqual(await outcome({ to: "gfx1250-b0" }), ["unchanged", "gfx1250", "B0"]);
});

Deno.test("the plan options import no parser until a recipe file is named", () => {
  const args = ["info", "--json", repositoryPath("scripts/_cli/plan_options.ts")];
  const graph = JSON.parse(new TextDecoder().decode(new Deno.Command(Deno.execPath(), { args }).outputSync().stdout));
  const reach = (follows) => {
    const seen = new Set(graph.roots);
    for (const url of seen) {
      const dependencies = graph.modules.find(({ specifier }) => specifier === url)?.dependencies ?? [];
      for (const { code } of dependencies.filter(follows)) if (code?.specifier) seen.add(code.specifier);
    }
    return [...seen].filter((url) => /^npm:\/?(yaml|zod|picomatch|sucrase)@/.test(url));
  };
  assert.deepEqual(reach(({ isDynamic }) => !isDynamic), []);
  assert.equal(reach(() => true).length, 4);
});
