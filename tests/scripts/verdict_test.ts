import assert from "node:assert/strict";
import { fitnessOf, inspect, readReport, rewriteFiles } from "../../mod.ts";
import { hotswap, repositoryPath } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import {
  assertExit,
  CLEAN,
  GFX942_OBJECT,
  read,
  SETTLE_RECIPE,
  testIn,
  UNDECODABLE,
  withErrata,
} from "./batch_support.ts";

const TREE = { "in/a.co": withErrata(), "in/clean.co": CLEAN, "in/other.co": GFX942_OBJECT, "in/notes.txt": "text" };
const HIDDEN = new Uint8Array([1, 2, 3, 4, 5, 6, 7, 8, ...withErrata(7)]);
const GFX942_RECIPE =
  "version: 1\nprocessor: gfx942\ndefine: { wait: { match: s_nop 1, replace: s_nop 2 } }\npasses: wait";

const kindsOf = ({ status, obstacles }) => [status, ...obstacles.map(({ kind, count }) => `${count} ${kind}`)];

testIn(
  "a folder's summary opens with the verdict and the cost, and ends with the runtime's switch",
  TREE,
  async (at) => {
    const { stdout } = assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), 0);
    const growth = read(`${at}/out/a.co`).length - read(`${at}/in/a.co`).length;
    assert.deepEqual(stdout.split("\n").slice(0, 10).map((line) => line.replace(/ \(.*%\)/, "")), [
      "Fit to deploy on A0: 2 objects passed the static check.",
      "",
      "Cost, over 1 changed object:",
      "  In loops   +0 instructions",
      "  In all     +2 instructions",
      `  File size  +${growth.toLocaleString("en-US")} bytes`,
      "  Registers  no kernel has more",
      "  Occupancy  no kernel lost any",
      "",
      "In 4 files: 1 object rewritten, 1 object unchanged, 1 object copied",
    ]);
    assert.match(stdout, /\n\nSet HSA_HOTSWAP_DISABLE=1 .*\n.*needs hotswap launch\.\n$/);
  },
);

for (
  const [name, files, options, expected] of [
    ["a refusal", { "in/bad.co": UNDECODABLE }, {}, ["unfit", "1 refused"]],
    ["a broken file", { "in/cut.co": withErrata().slice(0, 900) }, {}, ["unfit", "1 error"]],
    ["a skipped fix", {}, { skip: ["ds-2addr"] }, ["unfit", "1 errata-left"]],
    ["a recipe for another processor", { recipe: GFX942_RECIPE }, {}, ["unfit", "2 not-for-a0"]],
    ["a recipe for B0", { recipe: "version: 1\nto: gfx1250-b0" }, {}, ["unfit", "2 not-for-a0"]],
    ["hidden code", { "in/blob": HIDDEN }, {}, ["unknown", "1 unopened"]],
    ["an excluded file", { "in/blob": HIDDEN }, { exclude: ["blob"] }, ["unknown", "1 excluded"]],
    ["a suspect instruction", { "in/halt.co": buildProgram("s_sethalt 1\ns_endpgm") }, {}, ["unknown", "1 suspect"]],
    ["a user's pass", { recipe: SETTLE_RECIPE }, {}, ["unknown", "1 trusted"]],
    ["a user's pass that was executed", { recipe: SETTLE_RECIPE }, { execute: true }, ["fit"]],
  ]
) {
  testIn(`a run and its report come to the same verdict on ${name}`, { ...TREE, ...files }, async (at) => {
    const recipe = files.recipe && `${at}/recipe`;
    const { fitness } = await rewriteFiles(`${at}/in`, { ...options, recipe, outDir: `${at}/out`, report: `${at}/r` });
    assert.deepEqual(kindsOf(fitness), expected);
    assert.deepEqual(fitnessOf(await readReport(`${at}/r`)), fitness);
  });
}

testIn("a tree without code is not called fit", { "in/notes.txt": "text" }, async (at) => {
  assert.deepEqual(kindsOf((await rewriteFiles(`${at}/in`, { dryRun: true })).fitness), ["unknown", "1 no-code"]);
});

testIn("one shard is not called fit, and all of them merged are", TREE, async (at) => {
  for (const n of [1, 2]) {
    const { stdout } = await hotswap("rewrite", `${at}/in`, "--dry-run", "--shard", `${n}/2`, "--report", `${at}/${n}`);
    assert.match(stdout, /^Would NOT be known to be fit.*\n {2}1 shard not covered/);
  }
  assertExit(await hotswap("report", "merge", `${at}/1`, `${at}/2`, "-o", `${at}/all`), 0);
  assert.equal(fitnessOf(await readReport(`${at}/all`)).status, "fit");
});

Deno.test("the page of a report of release 0.1 says what that release did not record", async () => {
  const { stdout } = assertExit(
    await hotswap("report", "html", repositoryPath("fixtures/released/0.1/report.json")),
    0,
  );
  assert.match(stdout, /<h1>[^<]*NOT [^<]*known to be fit.*from release 0\.1.*Object size.*Not measured/s);
  assert.doesNotMatch(stdout, /undefined|NaN/);
});

testIn("a kernel that loses occupancy is named, with the figures that inspect gives", {
  "in/k.co": buildProgram(`.kernel crowded vgprs=64
    v_mov_b32 v63, v63
    ${Array.from({ length: 16 }, (_, n) => `global_store_b128 v[0:1], v[${4 * n}:${4 * n + 3}], off`).join("\n")}
    s_endpgm`),
  recipe: `
version: 1
extends: gfx1250-b0-to-a0
passes: detour
define:
  detour:
    match: v_mov_b32 $d, $s
    scratch: { t: vgpr }
    replace: ["v_mov_b32 $t, $s", "v_mov_b32 $d, $t"]`,
}, async (at) => {
  const args = ["--out-dir", `${at}/out`, "--recipe", `${at}/recipe`, "--report", `${at}/r`];
  const { stdout } = assertExit(await hotswap("rewrite", `${at}/in`, ...args), 0);
  const [old, now] = ["in", "out"].map((folder) => inspect(read(`${at}/${folder}/k.co`)).kernels[0]);
  assert.ok(now.occupancy.waves < old.occupancy.waves);
  const line = `k.co: crowded: ${old.occupancy.waves} -> ${now.occupancy.waves} waves per SIMD, 64 -> 65 VGPRs`;
  assert.ok(
    stdout.includes(`more VGPRs in 1 kernel (at most +1)\n  Occupancy  lower in 1 kernel\n    ${at}/in/${line}`),
    stdout,
  );
  assert.ok((await hotswap("report", "html", `${at}/r`)).stdout.replaceAll("&#62;", ">").includes(line));
});

testIn("one file's rewrite tells of the runtime's switch, unless nothing is written for A0", {
  ...TREE,
  recipe: GFX942_RECIPE,
}, async (at) => {
  assertExit(
    await hotswap("rewrite", `${at}/in/a.co`, "-o", `${at}/out`),
    0,
    /^hotswap: note: Set HSA_HOTSWAP_DISABLE=1/,
  );
  assertExit(await hotswap("rewrite", `${at}/in/a.co`, "--dry-run"), 0, /^$/);
  assertExit(await hotswap("rewrite", `${at}/in/other.co`, "--recipe", `${at}/recipe`, "-o", `${at}/out`), 0, /^$/);
  assert.match((await hotswap("rewrite", "--help")).stdout, /HSA_HOTSWAP_DISABLE=1/);
});

const WITH_NOTE = { "in/note.co": buildProgram("s_clause 0x1\nds_load_b32 v1, v0\nv_mov_b32 v2, v1\ns_endpgm") };

testIn("-q prints only trouble", { ...WITH_NOTE, "bad.co": UNDECODABLE }, async (at) => {
  const run = (...args) => hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`, ...args);
  assertExit(await run(), 0, /note: It breaks the rule/);
  assert.equal(assertExit(await run("-q"), 0, /^$/).stdout, "");
  assert.equal(assertExit(await run("-q", `${at}/bad.co`), 1, /odd at 0x1404/).stdout, "");
});

for (
  const command of [["rewrite", "--dry-run"], ["check"], ["check", "--fix", "--dry-run"], ["scan"], ["find", "s_nop"]]
) {
  testIn(`${command.join(" ")} --summary prints counts, and no place`, {
    ...WITH_NOTE,
    "in/bad.co": UNDECODABLE,
  }, async (at) => {
    assertExit(await hotswap(...command, `${at}/in`), 1, /odd at 0x1404/);
    const { stdout, stderr } = assertExit(await hotswap(...command, `${at}/in`, "--summary"), 1, /at 1 place/);
    assert.doesNotMatch(stdout + stderr, /0x[\da-f]|note:/);
  });
}
