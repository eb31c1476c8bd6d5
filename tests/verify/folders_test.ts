import assert from "node:assert/strict";
import { rewriteFiles, verifyFolders } from "../../mod.ts";
import {
  assertExit,
  CLEAN,
  GFX942_OBJECT,
  putFiles,
  read,
  rewritten,
  SETTLE_RECIPE,
  testIn,
  UNDECODABLE,
  withErrata,
} from "../scripts/batch_support.ts";
import { hotswap, repositoryPath } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const TREE = {
  "in/sub/a.co": withErrata(),
  "in/clean.co": CLEAN,
  "in/other.co": GFX942_OBJECT,
  "in/notes.txt": "text",
  "in/link.co": { link: "sub/a.co" },
};
const LIBRARY = { "in/lib.so": read(repositoryPath("fixtures/containers/libboth.so")) };
const HIDDEN = new Uint8Array([1, 2, 3, 4, 5, 6, 7, 8, ...withErrata(7)]);

const obstaclesOf = (at, { status, obstacles }) => [
  status,
  ...obstacles.flatMap(({ kind, places }) => places.map(({ path }) => `${kind} ${path.slice(at.length + 1)}`)),
];

function replace(at, name, content) {
  Deno.removeSync(`${at}/${name}`, { recursive: true });
  if (content !== undefined) putFiles(at, { [name]: content });
}

/** With the first occurrence of a word changed. */
function withWord(bytes, from, to) {
  const words = new Uint32Array(bytes.slice(0, bytes.length & ~3).buffer);
  const copy = bytes.slice();
  new DataView(copy.buffer).setUint32(4 * words.indexOf(from), to, true);
  return copy;
}

testIn("verify finds a rewritten tree fit, at the cost that its rewrite gave", { ...TREE, ...LIBRARY }, async (at) => {
  putFiles(at, { "in/absolute.co": { link: `${at}/in/sub/a.co` } });
  const made = assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`, "--report", `${at}/r`), 0);
  // What holds no GPU code may be added.
  Deno.renameSync(`${at}/r`, `${at}/out/report.json`);
  const { stdout } = assertExit(await hotswap("verify", `${at}/in`, `${at}/out`), 0, /^$/);
  assert.match(stdout, /^Fit to deploy on A0: \d objects passed/);
  assert.equal(stdout.split("\nIn 8 files")[0], made.stdout.split("\nIn 7 files")[0]);
  assert.match(stdout, /\nIn 8 files: \d objects passed\nIn the emulator, .*\n\nSet HSA_HOTSWAP_DISABLE=1/);
});

for (
  const [name, damage, expected] of [
    ["a missing file", (at) => replace(at, "out/notes.txt"), ["unfit", "missing out/notes.txt"]],
    ["a changed text", (at) => replace(at, "out/notes.txt", "next"), ["unfit", "changed out/notes.txt"]],
    ["a copied source", (at) => replace(at, "out/sub/a.co", withErrata()), ["unfit", "not-rewritten out/sub/a.co"]],
    [
      "the rewrite of another source",
      async (at) => replace(at, "out/sub/a.co", await rewritten(withErrata(1))),
      ["unfit", "failed out/sub/a.co"],
    ],
    [
      "a changed instruction",
      (at) => replace(at, "out/sub/a.co", withWord(read(`${at}/out/sub/a.co`), 0xbe800080, 0xbe800081)),
      ["unfit", "failed out/sub/a.co"],
    ],
    [
      "a truncated object",
      (at) => replace(at, "out/sub/a.co", read(`${at}/out/sub/a.co`).slice(0, 900)),
      ["unfit", "error out/sub/a.co"],
    ],
    [
      "changed code for another processor",
      (at) => replace(at, "out/other.co", withWord(GFX942_OBJECT, 0xbf810000, 0xbf800000)),
      ["unfit", "failed out/other.co"],
    ],
    ["a file in place of a link", (at) => replace(at, "out/link.co", withErrata()), ["unfit", "changed out/link.co"]],
    [
      "a link back to the old code",
      (at) => replace(at, "out/link.co", { link: "../in/sub/a.co" }),
      ["unfit", "changed out/link.co", "unopened out/link.co"],
    ],
    ["added code", (at) => putFiles(at, { "out/new.co": withErrata(2) }), ["unknown", "extra out/new.co"]],
  ]
) {
  testIn(`verify of two folders finds ${name}`, TREE, async (at) => {
    await rewriteFiles(`${at}/in`, { outDir: `${at}/out` });
    await damage(at);
    const { severity, fitness } = await verifyFolders(`${at}/in`, `${at}/out`, { execute: false });
    assert.deepEqual(obstaclesOf(at, fitness), expected);
    assert.notEqual(severity, "done");
  });
}

testIn("verify of two folders finds a change around a library's code", LIBRARY, async (at) => {
  await rewriteFiles(`${at}/in`, { outDir: `${at}/out` });
  const bytes = read(`${at}/out/lib.so`);
  bytes[new TextDecoder("latin1").decode(bytes).indexOf("clang version")] ^= 1;
  replace(at, "out/lib.so", bytes);
  const { fitness } = await verifyFolders(`${at}/in`, `${at}/out`, { execute: false });
  assert.deepEqual(obstaclesOf(at, fitness), ["unfit", "changed out/lib.so"]);
});

for (
  const [name, files, options, expected, severity] of [
    ["a refusal", { "in/bad.co": UNDECODABLE }, {}, "missing", "failed"],
    ["a skipped fix", {}, { skip: ["ds-2addr"] }, "errata-left", "failed"],
    ["a recipe for B0", { recipe: "version: 1\nto: gfx1250-b0" }, {}, "not-for-a0", "failed"],
    ["a recipe for gfx942", { recipe: "version: 1\nprocessor: gfx942" }, {}, "not-for-a0", "failed"],
    ["hidden code", { "in/blob": HIDDEN }, {}, "unopened", "failed"],
    ["a suspect instruction", { "in/halt.co": buildProgram("s_sethalt 1\ns_endpgm") }, {}, "suspect", "failed"],
    ["an excluded file", { "in/blob": HIDDEN }, { exclude: ["blob"] }, "excluded", "done"],
    ["a user's pass", { recipe: SETTLE_RECIPE }, {}, "trusted", "done"],
  ]
) {
  testIn(`verify comes to the rewrite's verdict on ${name}`, { ...TREE, ...files }, async (at) => {
    const shared = { ...options, recipe: files.recipe && `${at}/recipe`, execute: false };
    const { fitness } = await rewriteFiles(`${at}/in`, { ...shared, outDir: `${at}/out` });
    const verdict = await verifyFolders(`${at}/in`, `${at}/out`, shared);
    assert.deepEqual(
      [verdict.fitness.status, verdict.fitness.obstacles.map(({ kind }) => kind), verdict.severity],
      [fitness.status, [expected], severity],
    );
  });
}

testIn(
  "verify of two folders lists trouble, counts it under --summary, and gives all under --json",
  TREE,
  async (at) => {
    await rewriteFiles(`${at}/in`, { outDir: `${at}/out` });
    replace(at, "out/sub/a.co", withErrata());
    replace(at, "out/notes.txt");
    const run = async (...args) =>
      assertExit(await hotswap("verify", `${at}/in`, `${at}/out`, "--no-execute", ...args), 1);
    const { stdout } = await run();
    assert.match(stdout, /notes\.txt: missing\..*a\.co: failed\n {2}static: .*NOT fit to deploy on A0:/s);
    assert.doesNotMatch(stdout, /clean\.co|HSA_HOTSWAP/);
    assert.match((await run("-v")).stdout, /clean\.co: passed/);
    assert.doesNotMatch((await run("--summary")).stdout, /\.co|\.txt/);
    const { json, stderr } = await run("--json");
    assert.deepEqual(json.map(({ path, status }) => `${path.slice(at.length)} ${status}`), [
      "/out/clean.co passed",
      "/out/notes.txt missing",
      "/out/other.co skipped",
      "/out/sub/a.co failed",
    ]);
    assert.match(stderr, /^NOT fit/);
  },
);

testIn("two folders in which nothing is checked do not pass", { "in/a.co": CLEAN, "none/x": "" }, async (at) => {
  assert.match(assertExit(await hotswap("verify", `${at}/none`, `${at}/none`), 1).stdout, /No code that the recipe/);
  assertExit(await hotswap("verify", `${at}/in`, `${at}/in`, "--exclude", "*"), 1);
});

testIn("verify names what does not suit two folders", TREE, async (at) => {
  const [folder, file] = [`${at}/in`, `${at}/in/clean.co`];
  assertExit(await hotswap("verify", folder, file), 2, /two files or two folders/);
  assertExit(await hotswap("verify", folder, `${at}/typo`), 2, /no folder \S+typo/);
  assertExit(await hotswap("verify", folder, folder, "--member", "0"), 2, /need two files/);
  assertExit(await hotswap("verify", file, file, "--exclude", "x"), 2, /needs two folders/);
  await assert.rejects(verifyFolders(file, file), /clean\.co is no folder/);
  await assert.rejects(verifyFolders(folder, `${at}/typo`), /Cannot read \S+typo/);
});
