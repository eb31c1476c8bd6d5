/** Calls and runs that would do nothing, or the wrong thing, and must say so. */

import assert from "node:assert/strict";
import * as api from "../../mod.ts";
import { makeBundle } from "../container/support.ts";
import { assertExit, GFX942_OBJECT, names, read, testIn, withErrata } from "../scripts/batch_support.ts";
import { hotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const ID = "hipv4-amdgcn-amd-amdhsa--";
const RDNA = buildProgram("s_sleep 1\ns_endpgm", {}, { processor: "gfx1201", waveSize: 32 });
const recipe = {
  version: 1,
  processor: "gfx1201",
  passes: "p",
  define: { p: { match: "s_sleep", replace: "s_nop 3" } },
};
const MIXED = makeBundle([[`${ID}gfx1201`, RDNA], [`${ID}gfx1250`, withErrata()]]);
const OTHERS = makeBundle([[`${ID}gfx942`, GFX942_OBJECT], [`${ID}gfx1250`, withErrata()]]);
const FILES = {
  "r.json": JSON.stringify(recipe),
  "in/a.co": withErrata(),
  "in/b.co": GFX942_OBJECT,
  "others.fb": OTHERS,
  "mixed.fb": MIXED,
};
const NO_FIT = /is for gfx1201, but the code found is for gfx1250, gfx942;/;
const mistake = (pattern) => (error) => error instanceof api.InputError && pattern.test(error.message);

testIn("a run in which the recipe's processor fits nothing is status 2", FILES, async (at) => {
  const run = (...args) => hotswap("rewrite", ...args, "--recipe", `${at}/r.json`);
  assertExit(await run(`${at}/others.fb`, "-o", `${at}/out.fb`), 2, NO_FIT);
  assert.ok(!names(at).includes("out.fb"));
  assertExit(await run(`${at}/in`, "--out-dir", `${at}/out`), 2, NO_FIT);
  assertExit(await run(`${at}/in`, `${at}/others.fb`, "--dry-run"), 2, NO_FIT);
  assertExit(await run(`${at}/in`, "--dry-run", "--exclude", "*.co"), 2, /no such code was found/);
  assertExit(await run(`${at}/in`, `${at}/others.fb`, `${at}/mixed.fb`, "--dry-run"), 0);
  for (const shard of ["1/2", "2/2"]) assertExit(await run(`${at}/others.fb`, "--dry-run", "--shard", shard), 0);
  await assert.rejects(api.rewriteFiles(`${at}/in`, { recipe, dryRun: true }), mistake(NO_FIT));
  await assert.rejects(api.rewrite(OTHERS, { recipe }), mistake(NO_FIT));
});

testIn("only a recipe that names its processors must find code for them", {
  "in/b.co": GFX942_OBJECT,
  "plain.yaml": "version: 1\nextends: gfx1250-b0-to-a0",
  "named.yaml": "version: 1\nextends: gfx1250-b0-to-a0\nprocessor: gfx1250",
  "child.yaml": "version: 1\nextends: named.yaml",
}, async (at) => {
  const bundle = makeBundle([[`${ID}gfx942`, GFX942_OBJECT]]);
  assertExit(await hotswap("rewrite", `${at}/in`, "--dry-run"), 0);
  assert.equal((await api.rewrite(bundle)).status, "unchanged");
  for (const [name, status] of [["plain", 0], ["named", 2], ["child", 2]]) {
    Deno.writeTextFileSync(`${at}/flat.yaml`, (await hotswap("recipe", "show", `${at}/${name}.yaml`)).stdout);
    for (const file of [name, "flat"]) {
      assertExit(await hotswap("rewrite", `${at}/in`, "--dry-run", "--recipe", `${at}/${file}.yaml`), status);
    }
  }
});

testIn("verify fails if the given recipe is for none of the objects", FILES, async (at) => {
  const check = (name, ...more) => hotswap("verify", `${at}/${name}`, `${at}/${name}`, ...more);
  assertExit(await check("in/a.co", "--recipe", `${at}/r.json`), 2, /for gfx1201, but the code found is for gfx1250;/);
  assertExit(await check("others.fb", "--recipe", `${at}/r.json`), 2, NO_FIT);
  assertExit(await check("in/b.co"), 0);
  await assert.rejects(api.verify(OTHERS, OTHERS, { recipe }), mistake(NO_FIT));
  assert.ok((await api.verify(MIXED, (await api.rewrite(MIXED, { recipe })).bytes, { recipe })).isSound);
});

testIn("an option of the wrong type is named, and nothing is written", FILES, async (at) => {
  for (
    const options of [
      { output: 3 },
      { outDir: null },
      { inPlace: "false" },
      { requireA0: "no", inPlace: true },
      { entryTrampolines: "false", inPlace: true },
      { exclude: [3], inPlace: true },
      { onFile: true, inPlace: true },
      { shard: null, inPlace: true },
      { recipe: null, inPlace: true },
    ]
  ) {
    const pattern = new RegExp(`^The option ${Object.keys(options)[0]} must be `);
    await assert.rejects(api.rewriteFiles(`${at}/in/a.co`, options), mistake(pattern));
  }
  assert.deepEqual(read(`${at}/in/a.co`), withErrata());
  await assert.rejects(api.verify(RDNA, RDNA, { execute: "false" }), mistake(/execute must be true or false/));
  await assert.rejects(api.disasm(RDNA, null), mistake(/Expected an object with options/));
});

testIn("no function ignores a misspelt option", FILES, async (at) => {
  const [object, options] = [`${at}/in/a.co`, { membr: "x" }];
  await api.rewriteFiles(object, { dryRun: true, report: `${at}/report.json` });
  const report = await api.readReport(`${at}/report.json`);
  for (
    const call of [
      () => api.exec(object, { groups: 1, groupSize: 32, ...options }),
      () => api.raiseToIR(object, options),
      () => api.open(object, options),
      () => api.findObject(object, options),
      () => api.walk(object, options).next(),
      () => api.findObjects(object, options).next(),
      () => api.findPairs(object, object, options).next(),
      () => api.writeOutput(`${at}/out`, "text", options),
      () => api.reportPage(report, options),
    ]
  ) await assert.rejects(async () => await call(), mistake(/unknown option "membr"/), String(call));
  assert.deepEqual((await Array.fromAsync(api.walk(`${at}/in`, { exclude: "b.*" }))).map(({ kind }) => kind), [
    "object",
    "excluded",
  ]);
});

Deno.test("diff() and explain() take the member that the recipe is for", async () => {
  const { bytes } = await api.rewrite(MIXED, { recipe });
  const ofMember = (processor) => api.diff(MIXED, bytes, { member: ID + processor });
  assert.deepEqual(await api.diff(MIXED, bytes), await ofMember("gfx1201"));
  assert.notDeepEqual(await ofMember("gfx1250"), await ofMember("gfx1201"));
  await assert.rejects(api.diff(MIXED, (await api.rewrite(bytes)).bytes), mistake(/2 objects were changed/));
  assert.deepEqual(await api.explain(MIXED, { recipe }), await api.explain(MIXED, { recipe, member: `${ID}gfx1201` }));
});

Deno.test("scan() does not call code clean whose errata it does not know", () => {
  assert.throws(() => api.scan(RDNA), mistake(/unsupported processor "gfx1201"; scan works on gfx1250/));
});

Deno.test("a function for one object says what to do with a container", () => {
  const exec = (file) => api.exec(file, { groups: 1, groupSize: 32 });
  for (const call of [exec, api.raiseToIR, api.inspect, api.scan, api.isRewritten, api.hasFunction]) {
    assert.throws(() => call(MIXED), mistake(/^The file is .*bundle, not a code object: .*await open/));
  }
});

testIn("the toolkit's errors name no flag of the command line", FILES, async (at) => {
  for (
    const call of [
      () => api.findObject(MIXED, { member: "none" }),
      () => api.findObject(RDNA, { member: "none" }),
      () => api.extract(MIXED, { member: "none" }),
      () => api.extract(MIXED, { output: `${at}/out` }),
      () => api.rewriteFiles(`${at}/in`, { output: `${at}/out` }),
      () => api.rewriteFiles(`${at}/in`, { outDir: `${at}/in/out` }),
      () => api.rewriteFiles("-", { inPlace: true }),
    ]
  ) await assert.rejects(call, mistake(/^(?!.*(^| )--?[a-z])/), String(call));
});

testIn("a run's totals are plain data", FILES, async (at) => {
  const { totals } = await api.rewriteFiles(`${at}/in`, { dryRun: true });
  assert.deepEqual(JSON.parse(JSON.stringify(totals)), totals);
  assert.deepEqual(Object.fromEntries(totals.statuses), { rewritten: 1, copied: 1 });
});
