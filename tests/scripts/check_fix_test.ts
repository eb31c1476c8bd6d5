import assert from "node:assert/strict";
import { check, exec, fix, inspect, rewrite, scan, verify } from "../../mod.ts";
import { makeBundle } from "../container/support.ts";
import { hotswap, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { assertExit, names, putFiles, read, snapshot, testIn, UNDECODABLE, withErrata } from "./batch_support.ts";
import { BARRIER, HALF_WRITE, idOf, RDNA4, rulesOf, unwaited } from "./hazard_support.ts";

const ERRATUM = "ds_load_2addr_b32 v[20:21], v0 offset1:1\ns_wait_dscnt 0";

Deno.test("a kernel that stops at a missing wait runs once it is mended", async () => {
  const source = buildProgram("v_mov_b32 v0, 0\nds_load_b32 v1, v0\nv_mov_b32 v2, v1\ns_endpgm", { ldsBytes: 64 });
  const { bytes, mended, findings } = await fix(source);
  assert.deepEqual([mended, findings], [{ "lds-result": 1 }, []]);
  const faults = [source, bytes].map((each) => exec(each, { groups: 1, groupSize: 32 }).fault !== undefined);
  assert.deepEqual(faults, [true, false]);
});

testIn("--fix mends hazards, and leaves errata and tags alone", {
  "k.co": unwaited(2, { name: "k revision=B0", more: `${ERRATUM}\n${HALF_WRITE}\n${BARRIER}` }),
}, async (at) => {
  const [source, output] = [`${at}/k.co`, `${at}/out.co`];
  assert.equal(
    assertExit(await hotswap("check", source, "--fix", "-o", output), 0).stdout,
    `${source}: mended 3 findings (lds-result 2, half-write 1); left: 1 warning (lds-before-barrier 1)\n`,
  );
  assert.deepEqual(rulesOf(await check(output)), ["lds-before-barrier"]);
  assert.deepEqual(scan(read(output)).sites.map(({ pass }) => pass), ["ds-2addr"]);
  assert.equal(inspect(output).kernels[0].revision, "B0");

  assert.match(assertExit(await hotswap("verify", source, output), 0).stdout, /passed, but it is not fit for A0/);
  assertExit(await hotswap("verify", source, output, "--recipe", "gfx1250-b0-to-a0"), 1);
  for (const args of [["diff", source, output], ["explain", output]]) {
    assert.match(assertExit(await hotswap(...args), 0).stdout, /\+ .*s_wait_dscnt/);
  }
  assertExit(await hotswap("check", output, "--fix", "-o", `${at}/again.co`), 0);
  assert.deepEqual(read(`${at}/again.co`), read(output));
  assertExit(await hotswap("check", source, "--fix", "--dry-run", "--warnings-as-errors"), 1, /\[lds-before-barrier\]/);
});

Deno.test("what depends on addresses is mended only by name, and what is routine on request", async () => {
  const source = buildProgram(`v_mov_b32 v0, 0\n${BARRIER}\ns_endpgm`);
  const mended = async (options) => Object.keys((await fix(source, options)).mended);
  assert.deepEqual(await mended({}), []);
  assert.deepEqual(await mended({ all: true }), ["first-valu"]);
  assert.deepEqual(await mended({ rules: ["lds-before-barrier"] }), ["lds-before-barrier"]);
});

Deno.test("a fix keeps a rewritten object fit for A0", async () => {
  const { bytes: forA0 } = await rewrite(unwaited(1, { name: "k revision=B0", more: ERRATUM }));
  const { bytes, mended } = await fix(forA0);
  assert.deepEqual([mended, scan(bytes).sites, (await check(bytes)).stepping], [{ "lds-result": 1 }, [], "a0"]);
});

Deno.test("a mended container verifies, with the members that needed nothing", async () => {
  const source = makeBundle([[idOf("gfx1250"), withErrata()], [
    idOf("gfx1201"),
    unwaited(2, { machine: RDNA4, more: BARRIER }),
  ]]);
  const { bytes, mended, findings } = await fix(source, { placement: "trampoline" });
  assert.deepEqual([mended, findings.map(({ member }) => member.slice(-7))], [{ "lds-result": 2 }, ["gfx1201"]]);
  assert.deepEqual((await verify(source, bytes, { execute: false })).violations, []);
  assert.equal((await verify(source, source, { execute: false })).isSound, false, "a copy excuses no erratum");
});

testIn("a tree is mended alike on any number of threads", {}, async (at) => {
  for (let n = 0; n < 12; n++) putFiles(at, { [`in/${n}.co`]: unwaited(n, { machine: n % 2 ? RDNA4 : undefined }) });
  for (const jobs of ["1", "5"]) {
    const args = ["--fix", "--out-dir", jobs, "-j", jobs, "--placement", "trampoline", "--report", `${jobs}.json`];
    const { stdout } = assertExit(await spawnHotswap(["check", "in", ...args], { cwd: at }), 0);
    assert.match(stdout, /^Mended:\n +lds-result +66 +findings in 11 objects$/m);
  }
  assert.deepEqual(snapshot(`${at}/5`), snapshot(`${at}/1`));
  const { entries } = JSON.parse(Deno.readTextFileSync(`${at}/5.json`));
  assert.deepEqual(
    new Set(entries.flatMap(({ sites }) => sites.map(({ placement }) => placement))).has("relocate"),
    false,
  );
  assertExit(await hotswap("report", "html", `${at}/5.json`), 0);
  assertExit(await hotswap("check", `${at}/in`, "--fix", "--dry-run"), 0);
  assertExit(await hotswap("check", `${at}/in`), 1);
  assertExit(await hotswap("check", `${at}/in`, "--fix", "--in-place", "--execute"), 0);
  assertExit(await hotswap("check", `${at}/in`), 0);
});

testIn("a refused object is not written", { "odd.co": UNDECODABLE }, async (at) => {
  const { json } = assertExit(
    await hotswap("check", `${at}/odd.co`, "--fix", "-o", `${at}/out`, "--json"),
    1,
    /refused/,
  );
  assert.deepEqual([json[0].status, names(at)], ["refused", ["odd.co"]]);
});

testIn("a recipe drops waits only because it says so", {
  "k.co": buildProgram("global_load_b32 v1, v0, s[0:1]\ns_wait_loadcnt 0\nv_mov_b32 v2, v1\ns_endpgm"),
}, async (at) => {
  const recipe = `version: 1
to: gfx1250-b0
passes: drop-waits
define:
  drop-waits:
    match: s_wait_loadcnt $n
    replace: s_nop 0
    changes: [waits]`;
  putFiles(at, { "declared.yaml": recipe, "silent.yaml": recipe.replace("changes: [waits]", "") });
  const run = (name) => hotswap("rewrite", `${at}/k.co`, "--dry-run", "--recipe", `${at}/${name}.yaml`);
  assertExit(await run("silent"), 1, /lost-wait/);
  assertExit(
    await run("declared"),
    0,
    /note: It breaks the rule load-result, which the rewrite does not mend; hotswap check shows where/,
  );
});
