import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  findObjects,
  formatProfile,
  hasCounters,
  hotCode,
  profile,
  profileFrom,
  profilePage,
  readProfile,
} from "../../mod.ts";
import { makeBundle, noisyObject } from "../container/support.ts";
import { fileInManual } from "../docs/page.ts";
import { assertExit, inFolderWith, putFiles, testIn, toolTest, UNDECODABLE } from "../scripts/batch_support.ts";
import { hotswap, repositoryPath, spawn } from "../support/cli.ts";
import { build, kernelText, kernelWith, MACHINES, run } from "./support.ts";

const [GFX1250] = MACHINES;
const NAME = `"'></title></svg><img/src=x><script>document.title=1</script>`;

/** Five blocks: the start, a loop that runs five times in two lanes, its exit, one that never runs, and the end. */
const LOOP = `s_mov_b32 exec_lo, 3
  again:
  v_exp_f32 v1, v1
  s_add_co_u32 s2, s2, 1
  s_cmp_lg_u32 s2, 5
  s_cbranch_scc1 again
  s_cbranch_scc0 end
  s_sleep 1
  end:`;
const kernelNamed = (name) => build(GFX1250, `${kernelText(GFX1250, LOOP, `.kernel ${name}`)}\n.kernel idle\ns_endpgm`);
const FILES = { "k.co": kernelNamed("k"), "other.co": kernelNamed("other"), "bad.co": UNDECODABLE };
const launchOf = (at) => ["--kernel", "k", "--groups", "2", "--group-size", "32", "--arg", `out:128:${at}/out.bin`];

async function profiled(at, ...options) {
  assertExit(await hotswap("profile", `${at}/k.co`, "-o", `${at}/counted.co`, ...options), 0);
  assertExit(
    await hotswap("exec", `${at}/counted.co`, ...launchOf(at), "--allow-hazards", "--profile", `${at}/p.json`),
    0,
  );
  return JSON.parse(Deno.readTextFileSync(`${at}/p.json`));
}

testIn("profile and exec --profile give each block's kernel, address and count", FILES, async (at) => {
  const { blocks, loops } = await profiled(at);
  const listed = assertExit(await hotswap("disasm", `${at}/k.co`, "--json"), 0).json[0].code;
  const addressOf = (start) => listed.find(({ text }) => text?.startsWith(start)).address;
  const starts = ["s_load", "v_exp", "s_cbranch_scc0", "s_sleep", "s_mov_b32 exec_lo, -1"].map(addressOf);
  assert.deepEqual(
    blocks.slice(0, 5),
    [2, 10, 2, 0, 2].map((count, n) => ({ kernel: "k", address: starts[n], count })),
  );
  assert.deepEqual([blocks.length, blocks[5].kernel, loops], [6, "idle", undefined]);
  assert.match(assertExit(await hotswap("verify", `${at}/k.co`, `${at}/counted.co`), 0).stdout, /passed/);
});

testIn("--kernel leaves other kernels out of the profile", FILES, async (at) => {
  assert.deepEqual(new Set((await profiled(at, "--kernel", "k")).blocks.map(({ kernel }) => kernel)), new Set(["k"]));
});

testIn("disasm --profile puts counts in comments, and patch still reads the listing", FILES, async (at) => {
  await profiled(at, "--lanes", "--ticks");
  const { stdout } = assertExit(await hotswap("disasm", `${at}/k.co`, "--profile", `${at}/p.json`), 0);
  assert.match(
    stdout,
    /v_exp_f32\S* v1, v1 +; 0x\w+ {2}count 10 {2}lanes 2\.0 {2}loop: 66\.7% of instructions, \d+ ticks\n/,
  );
  assert.match(stdout, /s_cmp_lg_u32 s2, 5 +; 0x\w+ {2}count 10\n/);
  assert.match(stdout, /s_sleep 1 +; 0x\w+ {2}count 0\n/);
  putFiles(at, { "k.s": stdout });
  assertExit(await hotswap("patch", `${at}/k.co`, `${at}/k.s`, "-o", `${at}/same.co`), 0);
  assert.deepEqual(Deno.readFileSync(`${at}/same.co`), FILES["k.co"]);
  const [{ code }] = assertExit(await hotswap("disasm", `${at}/k.co`, "--profile", `${at}/p.json`, "--json"), 0).json;
  assert.equal(code.find(({ text }) => text?.startsWith("v_exp")).count, 10);
});

testIn("mistakes are named, and leave no file", FILES, async (at) => {
  const counts = await profiled(at);
  putFiles(at, {
    "text.json": "no",
    "empty.json": "{}",
    "negative.json": JSON.stringify({ blocks: [{ kernel: "k", address: 4, count: -1 }] }),
    "shifted.json": JSON.stringify({ blocks: [{ ...counts.blocks[1], address: counts.blocks[1].address + 4 }] }),
  });
  const [k, counted, out] = ["k.co", "counted.co", "never"].map((name) => `${at}/${name}`);
  for (
    const [args, code, message] of [
      [["profile", k, "-o", k], 2, /would replace the input/],
      [["profile", counted, "-o", out], 2, /has counters already/],
      [["profile", k, "-o", out, "--kernel", "nothing"], 2, /No kernel matches nothing/],
      [["profile", `${at}/p.json`, "-o", out], 2, /p\.json/],
      [["profile", `${at}/bad.co`, "-o", out], 1, /undecodable-word/],
      [["profile", k, "-o", "-", "--json"], 2, /standard output/],
      [["exec", k, ...launchOf(at), "--profile", out], 2, /no counters to read/],
      [["exec", counted, ...launchOf(at), "--profile", out, "--step-budget", "9"], 1, /has not ended/],
      [["exec", counted, ...launchOf(at), "--profile", counted], 2, /would replace/],
      [["exec", counted, ...launchOf(at), "--profile", k], 2, /would replace .*k\.co, which is no profile/],
      [["launch", "--profile", counted, "--", "touch", out], 2, /would replace .*counted\.co, which is no profile/],
      [["disasm", `${at}/other.co`, "--profile", `${at}/p.json`], 2, /of another object/],
      [["disasm", counted, "--profile", `${at}/p.json`], 2, /before it got its counters/],
      [["disasm", k, "--profile", `${at}/text.json`], 2, /text\.json: .*not JSON/],
      [["disasm", k, "--profile", `${at}/empty.json`], 2, /no list of blocks/],
      [["disasm", k, "--profile", `${at}/negative.json`], 2, /blocks\[0\] needs/],
      [["disasm", k, "--profile", `${at}/shifted.json`], 2, /no block of this one starts at/],
      [["report", "profile", k, `${at}/p.json`, "-o", k], 2, /would replace/],
      [["report", "profile", k, `${at}/p.json`, "-o", out, "--kernel", "x*"], 2, /no kernel or function x\*/],
    ]
  ) {
    assert.match(assertExit(await hotswap(...args), code).stderr, message);
    assert.ok(!existsSync(out), args.join(" "));
  }
});

Deno.test("kernels are chosen by real or demangled names, whatever characters those have", async () => {
  for (const [name, pattern] of [["_ZN2ck5scaleIfEEvPT_", "ck::scale<float>"], ["a.b$(c|", "a.b*"]]) {
    const { bytes } = await profile(kernelNamed(name), { kernels: [pattern] });
    const { blocks } = profileFrom(run(bytes, { kernel: name }).buffers);
    assert.deepEqual(new Set(blocks.map(({ kernel }) => kernel)), new Set([name]));
  }
});

const FOREIGN = {
  ...FILES,
  "all.hipfb": makeBundle([["hip-a--gfx1250", FILES["k.co"]], ["hip-a--gfx1100", noisyObject(4, "gfx1100")]]),
};

testIn("a program stays executable, and a member that gets no counters is a failure", FOREIGN, async (at) => {
  Deno.chmodSync(`${at}/all.hipfb`, 0o700);
  const { stderr } = assertExit(await hotswap("profile", `${at}/all.hipfb`, "-o", `${at}/out`), 1);
  assert.match(stderr, /hip-a--gfx1100.* has no counters, as gfx1100 is not supported/);
  assert.equal((await profile(FOREIGN["all.hipfb"])).status, "partial");
  assert.equal(Deno.statSync(`${at}/out`).mode & 0o777, 0o700);
  assertExit(await hotswap("profile", `${at}/out`, "-o", `${at}/twice`), 2, /has counters already/);
});

testIn("the manual's recipe adds the counters, as launch would run it", {}, async (at) => {
  const recipe = fileInManual("count.ts");
  putFiles(at, { "count.ts": recipe, "k.co": kernelWith({ processor: "gfx942", waveSize: 64 }, "") });
  const { bytes } = assertExit(await hotswap("rewrite", `${at}/k.co`, "-o", "-", "--recipe", `${at}/count.ts`), 0);
  assert.equal(profileFrom(run(bytes, { groups: 3 }).buffers).blocks[0].count, 3);
});

Deno.test("every object of a container gets counters", async () => {
  const path = repositoryPath("fixtures/containers/libboth.so");
  const { status, bytes } = await profile(Deno.readFileSync(path));
  const members = await Array.fromAsync(findObjects(bytes));
  assert.ok(status === "rewritten" && members.length > 1);
  assert.deepEqual(members.filter((member) => !hasCounters(member)).map(({ member }) => member), []);
});

async function countersOf(kernel, groups = 1) {
  const { bytes } = await profile(kernelNamed(kernel), { lanes: true, ticks: true });
  return run(bytes, { kernel, groups }).buffers;
}

Deno.test("a profile of two objects keeps them apart, and adds up the runs of each", async () => {
  const both = profileFrom([...await countersOf("k"), ...await countersOf("other", 3), ...await countersOf("k")]);
  const stored = readProfile(new TextEncoder().encode(formatProfile(both)));
  assert.deepEqual(stored, both);
  const iterations = async (name) => (await hotCode(kernelNamed(name), stored)).functions[0].loops[0].iterations;
  assert.deepEqual([await iterations("k"), await iterations("other")], [10, 15]);
});

Deno.test("hotCode weighs each class by how often it ran", async () => {
  const source = kernelNamed("k");
  const { executed, functions: [{ loops: [loop] }] } = await hotCode(source, profileFrom(await countersOf("k")));
  assert.equal(executed, run(source).instructions);
  assert.deepEqual([loop.mix.transcendental, loop.mix.salu, loop.mix.branch, loop.meanLanes], [5, 10, 5, 2]);
});

toolTest(
  "chromium",
  "Chromium finds the loop, its mix and its branch in the page, and a name stays text",
  inFolderWith({}, async (at) => {
    putFiles(at, { "page.html": await profilePage(kernelNamed(NAME), profileFrom(await countersOf(NAME))) });
    const flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"];
    const browser = await spawn(["chromium", ...flags, `--user-data-dir=${at}/profile`, `file://${at}/page.html`]);
    const dom = assertExit(browser, 0).stdout;
    assert.match(dom, /<title>hotswap profile<\/title>/);
    assert.match(dom, /<b>30<\/b>instructions executed.*<b>4 of 6<\/b>blocks ran/s);
    assert.match(dom, /Hot loops.*66\.7%.*salu 50%, transcendental 25%, branch 25%.*Control flow/s);
    assert.equal(dom.match(/<path class="arc backward"/g).length, 1);
    assert.match(dom, /1 block that never ran/);
    assert.ok(dom.includes(`"'&gt;&lt;/title&gt;&lt;/svg&gt;&lt;img/src=x&gt;&lt;script&gt;`));
    assert.doesNotMatch(dom, /<script|<img/);
  }),
);

Deno.test("a name in a profile's file cannot drive a terminal, and keeps its value", () => {
  const counts = { blocks: [{ kernel: "k\x9b2J\u202e", address: 0, count: 1 }] };
  assert.match(formatProfile(counts), /^[ -~\n]*$/);
  assert.deepEqual(JSON.parse(formatProfile(counts)), counts);
});

const TREE = { "in/k.co": FILES["k.co"], "in/deep/other.co": FILES["other.co"], "in/notes.txt": "text" };

testIn("profile takes folders, and gives each object what it would get alone", TREE, async (at) => {
  for (const jobs of ["1", "2"]) {
    const out = `${at}/out${jobs}`;
    const { stdout } = assertExit(await hotswap("profile", `${at}/in`, "--out-dir", out, "--ticks", "--jobs", jobs), 0);
    assert.doesNotMatch(stdout, /to deploy|HSA_HOTSWAP/);
    for (const name of ["k.co", "deep/other.co"]) {
      assert.deepEqual(Deno.readFileSync(`${out}/${name}`), (await profile(TREE[`in/${name}`], { ticks: true })).bytes);
    }
    assert.equal(Deno.readTextFileSync(`${out}/notes.txt`), "text");
  }
  assertExit(await hotswap("profile", `${at}/in`, "--out-dir", `${at}/some`, "--kernel", "oth*"), 0);
  assert.deepEqual(["k.co", "deep/other.co"].map((name) => hasCounters(Deno.readFileSync(`${at}/some/${name}`))), [
    false,
    true,
  ]);
  assertExit(await hotswap("profile", `${at}/in`, "--out-dir", `${at}/no`, "--kernel", "x"), 2, /No kernel matches x/);
  assertExit(await hotswap("profile", `${at}/some`, "--out-dir", `${at}/no`), 2, /other.co.*has counters already/);
  assertExit(await hotswap("profile", `${at}/in`, "--out-dir", `${at}/in`), 2);
  assertExit(await hotswap("profile", `${at}/in/k.co`, `${at}/in/k.co`, "-o", `${at}/no`), 2, /use --out-dir/);
  assert.ok(!existsSync(`${at}/no`) && !hasCounters(Deno.readFileSync(`${at}/in/k.co`)));
});

testIn(
  "in a folder too, code that gets no counters is a failure",
  { ...TREE, "in/all": FOREIGN["all.hipfb"] },
  async (at) => {
    const command = ["profile", `${at}/in`, "--out-dir"];
    assertExit(await hotswap(...command, `${at}/out`), 1, /gfx1100.* has no counters, as gfx1100 is not supported/);
    assert.ok(hasCounters(Deno.readFileSync(`${at}/out/k.co`)));
    assertExit(await hotswap(...command, `${at}/rest`, "--exclude", "all"), 0);
  },
);
