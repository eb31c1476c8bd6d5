/** Containers, files and trees through the public API. */

import assert from "node:assert/strict";
import * as api from "../../mod.ts";
import { GFX1250, GFX942, makeBundle } from "../container/support.ts";
import {
  assertExit,
  CLEAN,
  GFX942_OBJECT,
  names,
  putFiles,
  read,
  snapshot,
  testIn,
  UNDECODABLE,
  withErrata,
  ZIP,
} from "../scripts/batch_support.ts";
import { HOTSWAP, hotswap, repositoryPath, spawn, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const { extract, findObjects, InputError, rewrite, rewriteFiles, scan, verify, walk, writeOutput } = api;
const container = (name) => read(repositoryPath(`fixtures/containers/${name}`));
const membersOf = async (source) => (await Array.fromAsync(findObjects(source))).map(({ bytes }) => bytes);
const ID = "hipv4-amdgcn-amd-amdhsa--";

const LIBRARIES = {
  "in/lib/libboth.so.1": container("libboth.so"),
  "in/lib/libboth.so": { link: "libboth.so.1" },
  "in/lib/plugins/libcopy.so": container("libboth.so"),
  "in/share/first.ccob": container("first.ccob"),
  "in/README": "no code",
};

testIn("rewrite_tree.ts, of ten lines at most, makes the same tree as the command", LIBRARIES, async (at) => {
  const script = repositoryPath("examples/rewrite_tree.ts");
  assert.ok(Deno.readTextFileSync(script).trimEnd().split("\n").length <= 10);
  assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/command`), 0);
  const { stdout } = assertExit(await spawnHotswap(["run", script, `${at}/in`, `${at}/script`]), 0);
  assert.match(stdout, /^\d+ rewritten$/m);
  assert.deepEqual(snapshot(`${at}/script`), snapshot(`${at}/command`));
  assertExit(await hotswap("scan", `${at}/in`), 1);
  assertExit(await hotswap("scan", `${at}/script`), 0);
  putFiles(at, { "in/odd.co": UNDECODABLE });
  assertExit(await spawnHotswap(["run", script, `${at}/in`, `${at}/again`]), 1, /Not fit for A0: .*odd\.co/);
});

for (const name of ["libboth.so", "first.ccob", "first.hipfb"]) {
  testIn(
    `rewrite() gives ${name} back as the command does, and verify() takes it`,
    { in: container(name) },
    async (at) => {
      assertExit(await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`), 0);
      const { status, bytes, members, sites, siteCounts } = await rewrite(container(name));
      assert.deepEqual([status, bytes], ["rewritten", read(`${at}/out`)]);
      assert.deepEqual(members.map(({ member }) => member), (await extract(bytes)).map(({ member }) => member));
      assert.ok(sites.length > 0);
      assert.equal(Object.values(siteCounts).reduce((a, b) => a + b), sites.length);
      assert.deepEqual((await verify(`${at}/in`, bytes)).violations, []);
      const [violation] = (await verify(`${at}/in`, `${at}/in`, { execute: false })).violations;
      assert.deepEqual([violation.kind, violation.member.endsWith("gfx1250")], ["erratum", true]);
      assert.equal((await rewrite(bytes)).status, "unchanged");
    },
  );
}

Deno.test("verify() rejects a container that changed around its objects", async () => {
  const source = makeBundle([[GFX1250, withErrata()], ["host-x86_64-unknown-linux-gnu-", Uint8Array.of(1, 2, 3)]]);
  const { bytes } = await rewrite(source);
  assert.equal((await verify(source, bytes)).isSound, true);
  const { violations } = await verify(source, bytes.with(bytes.findLastIndex((byte) => byte === 3), 4));
  assert.deepEqual(violations.map(({ kind }) => kind), ["changed-container"]);
});

Deno.test("rewrite() never passes a container of which some code is left", async () => {
  const beside = (id, bytes) => rewrite(makeBundle([[GFX1250, withErrata()], [id, bytes]]));
  const refused = await beside(`${GFX1250}:xnack+`, UNDECODABLE);
  assert.deepEqual([refused.status, refused.bytes, refused.sites], ["refused", undefined, []]);
  assert.equal(refused.refusals[0].kernel, "odd");
  const hidden = await beside(`${GFX1250}:xnack+`, ZIP);
  assert.deepEqual([hidden.status, hidden.members[1].status], ["partial", "unopened"]);
  assert.match(hidden.notices.join(), /ZIP file/);
  await assert.rejects(beside(`${GFX1250}:xnack+`, CLEAN.subarray(0, 200)), (error) => {
    return error instanceof InputError && error.message.includes("xnack+: ");
  });
  await assert.rejects(rewrite(read("/bin/sh")), /no AMDGPU code object/);
});

const rdna4 = (processor, waveSize) => buildProgram("s_mov_b32 s4, 1\ns_endpgm", {}, { processor, waveSize });
const MIXED = {
  "in/gfx1200.co": rdna4("gfx1200", 32),
  "in/gfx1201.co": rdna4("gfx1201", 64),
  "in/gfx1250.co": withErrata(),
  "in/bundle": makeBundle([[`${ID}gfx1201`, rdna4("gfx1201", 32)], [GFX1250, withErrata()], [GFX942, GFX942_OBJECT]]),
  "recipe.yaml": `
version: 1
processor: gfx1201
passes: idle
define:
  idle: { match: s_endpgm, before: s_nop 3 }`,
};

testIn("a recipe's processors say which objects and members are rewritten", MIXED, async (at) => {
  const recipe = `${at}/recipe.yaml`;
  const statuses = async (...options) =>
    assertExit(await hotswap("rewrite", `${at}/in`, "--json", ...options), 0).json
      .map(({ processor, status }) => `${processor} ${status}`);
  assert.deepEqual(await statuses("--out-dir", `${at}/out`, "--recipe", recipe), [
    ...["gfx1201 rewritten", "gfx1250 copied", "gfx942 copied"],
    ...["gfx1200 copied", "gfx1201 rewritten", "gfx1250 copied"],
  ]);
  assert.deepEqual((await statuses("--dry-run")).filter((line) => line.endsWith("rewritten")), [
    "gfx1250 rewritten",
    "gfx1250 rewritten",
  ]);
  const [changed, ...others] = await membersOf(`${at}/out/bundle`);
  assert.deepEqual(others, [withErrata(), GFX942_OBJECT]);
  assert.ok([...(await api.open(changed)).kernels[0].instructions()].some((each) => each.text() === "s_nop 3"));
  assert.deepEqual((await rewrite(MIXED["in/bundle"], { recipe })).bytes, read(`${at}/out/bundle`));
  const checked = await hotswap("verify", `${at}/in/bundle`, `${at}/out/bundle`, "--recipe", recipe, "--json");
  assert.deepEqual(assertExit(checked, 0).json.map(({ status }) => status), ["passed", "untouched", "untouched"]);
  assertExit(await hotswap("rewrite", `${at}/in/gfx1250.co`, "--dry-run", "--recipe", recipe), 2, /is for gfx1201/);
});

testIn("a recipe for another processor lets no erratum past --require-a0", MIXED, async (at) => {
  const recipe = `${at}/recipe.yaml`;
  assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`, "--recipe", recipe, "--require-a0"), 2);
  assert.deepEqual(names(`${at}/out`), ["gfx1200.co", "gfx1201.co"]);
});

testIn("hidden code counts only if it is for the recipe's processors", MIXED, async (at) => {
  const unopened = async (processor, recipe) => {
    const bytes = processor === "gfx1250" ? withErrata() : rdna4(processor, 32);
    const blob = Uint8Array.from([...new Uint8Array(64), ...bytes]);
    putFiles(at, { "hidden/blob": blob, "hidden/plain.co": rdna4("gfx1201", 32) });
    return (await rewriteFiles(`${at}/hidden`, { dryRun: true, recipe })).severity === "failed";
  };
  const recipe = `${at}/recipe.yaml`;
  assert.deepEqual([await unopened("gfx1201", recipe), await unopened("gfx1250", recipe)], [true, false]);
  assert.deepEqual([await unopened("gfx1201"), await unopened("gfx1250")], [false, true]);
});

const TROUBLE = {
  "in/a.co": withErrata(),
  "in/cut.co": CLEAN.subarray(0, 200),
  "in/odd.co": UNDECODABLE,
  "in/other.co": GFX942_OBJECT,
  "in/wheel.whl": ZIP,
};

testIn("rewriteFiles() returns its trouble, prints nothing and sets no exit status", TROUBLE, async (at) => {
  putFiles(at, {
    "use.ts": `import { rewriteFiles } from ${JSON.stringify(repositoryPath("mod.ts"))};
      Deno.env.set("XDG_CACHE_HOME", Deno.realPathSync("use.ts"));
      const warnings = [];
      const result = await rewriteFiles("in", { outDir: "out", cache: true, onWarning: (text) => warnings.push(text) });
      Deno.writeTextFileSync("result.json", JSON.stringify({ ...result, warnings }));`,
  });
  const { code, stdout, stderr } = await spawn([...HOTSWAP.slice(0, -1), "use.ts"], { cwd: at });
  assert.deepEqual([code, stdout, stderr], [0, "", ""]);
  const { severity, failures, warnings } = JSON.parse(Deno.readTextFileSync(`${at}/result.json`));
  assert.equal(severity, "badInput");
  assert.deepEqual(failures.map(({ path, severity, entries }) => [path, severity, entries[0].status]), [
    ["in/cut.co", "badInput", "error"],
    ["in/odd.co", "failed", "refused"],
    ["in/wheel.whl", "failed", "unopened"],
  ]);
  assert.match(warnings.join(), /the cache is not used/);
  assert.deepEqual(names(`${at}/out`), ["a.co", "other.co", "wheel.whl"]);
});

testIn("rewriteFiles() names a slip in its options, and writes nothing", TROUBLE, async (at) => {
  const outDir = `${at}/out`;
  for (
    const [options, message] of [
      [undefined, /exactly one of output, outDir/],
      [{ outDir, inPlace: true }, /exactly one of output, outDir/],
      [{ outdir: outDir }, /did you mean outDir/],
      [{ outDir, jobs: 0 }, /jobs must be/],
      [{ outDir, shard: { index: 0, count: 2 } }, /shard must be/],
    ]
  ) await assert.rejects(rewriteFiles(`${at}/in`, options), message);
  assert.deepEqual(names(at), ["in"]);
});

const MANY = Object.fromEntries(Array.from({ length: 6 }, (_, n) => [`in/${n}.co`, withErrata(n)]));

testIn("a program's worker threads load its recipe, and do not run the program again", MANY, async (at) => {
  putFiles(at, {
    "recipe.ts": `import { defineRecipe } from "hotswap";
      Deno.writeTextFileSync("loads", globalThis.name ? "worker\\n" : "main\\n", { append: true });
      export default defineRecipe({ version: 1, extends: "gfx1250-b0-to-a0" });`,
    "use.ts": `import { rewriteFiles } from ${JSON.stringify(repositoryPath("mod.ts"))};
      console.log("start");
      console.log((await rewriteFiles("in", { outDir: "out", jobs: 5, recipe: "recipe.ts" })).severity);`,
  });
  const { stdout } = assertExit(await spawn([...HOTSWAP.slice(0, -1), "use.ts"], { cwd: at }), 0);
  assert.equal(stdout, "start\ndone\n");
  assert.match(Deno.readTextFileSync(`${at}/loads`), /^main\n(worker\n)+$/);
  for (const name of names(`${at}/in`)) assert.deepEqual(scan(read(`${at}/out/${name}`)).sites, []);
});

testIn("walk() accounts for every file that has or may have code", {
  ...TROUBLE,
  "in/z.bundle": container("first.hipfb").subarray(0, 60),
}, async (at) => {
  const found = await Array.fromAsync(walk([`${at}/in`], { processors: ["gfx1250"], exclude: ["odd.*"] }));
  assert.deepEqual(found.map(({ kind }) => kind), ["object", "object", "excluded", "skipped", "unopened", "error"]);
});

testIn(
  "an output is no more open than its sources, and private if they are unknown",
  { open: "", closed: "" },
  async (at) => {
    Deno.chmodSync(`${at}/open`, 0o644);
    Deno.chmodSync(`${at}/closed`, 0o600);
    const modeAfter = (options) => {
      putFiles(at, { out: "old" });
      Deno.chmodSync(`${at}/out`, 0o644);
      writeOutput(`${at}/out`, "new", options);
      return Deno.statSync(`${at}/out`).mode & 0o777;
    };
    assert.equal(modeAfter({ sources: [`${at}/open`] }), 0o644);
    assert.equal(modeAfter({ sources: [`${at}/open`, `${at}/closed`] }), 0o600);
    assert.equal(modeAfter(), 0o600);
    const [{ output }] = await extract(container("first.hipfb"), { processor: "gfx1250", output: `${at}/member` });
    assert.equal(Deno.statSync(output).mode & 0o777, 0o600);
  },
);
