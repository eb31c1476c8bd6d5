import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { HOTSWAP, hotswap, repositoryPath, spawn, spawnHotswap } from "../support/cli.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";
import {
  assertExit,
  CLEAN,
  GFX942_OBJECT,
  names,
  putFiles,
  read,
  rewritten,
  sha256,
  snapshot,
  testIn,
  UNDECODABLE,
  withErrata,
  withFault,
  ZIP,
} from "./batch_support.ts";

const SOURCE = withErrata();
const ONE = { "in.co": SOURCE };

testIn("rewrite writes the engine's bytes, and a second rewrite changes none", ONE, async (at) => {
  const { stdout } = assertExit(await hotswap("rewrite", `${at}/in.co`, "-o", `${at}/out.co`), 0);
  assert.equal(stdout, `${at}/in.co: rewritten, 2 sites (clause 1, ds-2addr 1)\n`);
  assert.deepEqual(read(`${at}/out.co`), await rewritten(SOURCE));
  assert.match((await hotswap("rewrite", `${at}/out.co`, "-o", `${at}/again.co`)).stdout, /: unchanged\n$/);
  assert.deepEqual(read(`${at}/again.co`), read(`${at}/out.co`));
  assert.deepEqual(names(at), ["again.co", "in.co", "out.co"]);
});

Deno.test("rewrite - -o - is a filter, also for more than a pipe holds", async () => {
  const source = buildProgram("s_clause 0x1\n.repeat 150000, s_nop 0\ns_endpgm");
  const result = assertExit(await spawnHotswap(["rewrite", "-", "-o", "-", "-q"], { stdin: source }), 0, /^$/);
  assert.equal(sha256(result.bytes), sha256(await rewritten(source)));
  const refused = assertExit(await spawnHotswap(["rewrite", "-", "-o", "-"], { stdin: UNDECODABLE }), 1);
  assert.equal(refused.bytes.length, 0);
});

testIn("a reader that leaves causes no message, and does not change the exit status", {
  "in.co": buildProgram(".repeat 5000, s_clause 0x1\ns_endpgm"),
}, async (at) => {
  const script = '"$@" | head -1; exit ${PIPESTATUS[0]}';
  const result = await spawn(["bash", "-c", script, "bash", ...HOTSWAP, "scan", `${at}/in.co`]);
  assert.match(assertExit(result, 1, /^$/).stdout, /5000 sites/);
});

testIn("--json has hashes, sites and each kernel's choices", {}, async (at) => {
  const { bytes, labels } = assembleProgram(`
    .kernel gemm sgprs=48
    load:
    tensor_load_to_lds s[4:7], s[8:15]
    s_mov_b32 s0, s8
    s_endpgm
    .kernel plain
    s_endpgm`);
  putFiles(at, {
    "in.co": bytes,
    "r.yaml": `{version: 1, extends: gfx1250-b0-to-a0, rules: [{kernels: {name: plain}, skip: [clause],
      sgpr-policy: watermark-only}]}`,
  });
  const result = await hotswap("rewrite", `${at}/in.co`, "-o", `${at}/out.co`, "--json", "--recipe", `${at}/r.yaml`);
  const [entry, ...others] = assertExit(result, 0).json;
  assert.deepEqual(others, []);
  assert.equal(entry.sourceHash, sha256(bytes));
  assert.equal(entry.outputHash, sha256(read(`${at}/out.co`)));
  const [{ kernel, address, pass, placement, borrowed }] = entry.sites;
  assert.deepEqual([kernel, address, pass, placement], ["gemm", labels.load, "tensor-multicast", "relocated"]);
  assert.match(borrowed[0].registers, /^s\d+$/);
  assert.deepEqual(
    entry.kernels.map(({ name, sgprPolicy, passes }) => [name, sgprPolicy, passes.includes("clause")]),
    [["gemm", "dead-pair", true], ["plain", "watermark-only", false]],
  );
});

testIn("a refusal names kernel, address and advice, and leaves an older output alone", {
  "in.co": UNDECODABLE,
  "out.co": "older",
}, async (at) => {
  const before = snapshot(at);
  const result = await hotswap("rewrite", `${at}/in.co`, "-o", `${at}/out.co`);
  assertExit(result, 1, /refused at 1 place\n {2}odd at 0x\w+04: .*\n {4}undecodable-word: .+\n {4}\w.+\n$/);
  assert.deepEqual(snapshot(at), before);
});

testIn("many refusals are counted, not listed", {
  "in.co": buildObject({
    code: Array.from({ length: 64 * 500 }, () => 0xffffffff),
    kernels: Array.from({ length: 500 }, (_, n) => ({ name: `k${n}`, offset: 256 * n })),
  }),
}, async (at) => {
  const { stderr } = assertExit(
    await hotswap("rewrite", `${at}/in.co`, "--dry-run"),
    1,
    /at 500 places.*and 497 more/s,
  );
  assert.ok(stderr.split("\n").length < 15);
});

const unlinked = SOURCE.with(16, 1);
for (
  const [what, bytes, cause] of [
    ["text", "hello", /ELF/],
    ["an empty file", "", /empty|ELF/],
    ["a truncated object", SOURCE.subarray(0, 900), /cut short|truncated|file has|ends/],
    ["another processor", GFX942_OBJECT, /gfx942/],
    ["another machine", SOURCE.with(18, 62), /host ELF/],
    ["an unlinked object", unlinked, /link/],
    ["a damaged ZIP file", ZIP, /Cannot read the ZIP file/],
    ["an xz file", Uint8Array.of(0xfd, 0x37, 0x7a, 0x58, 0x5a, 0), /xz.*unpack/],
  ]
) {
  testIn(`${what} is exit 2, one line, and no output`, { in: bytes }, async (at) => {
    for (const args of [["rewrite", "-o", `${at}/out`], ["rewrite", "--out-dir", `${at}/out`], ["scan"]]) {
      const { stderr } = assertExit(await hotswap(...args, `${at}/in`), 2, cause);
      assert.match(stderr, /^hotswap: [^\n]+\n$/);
      assert.deepEqual(names(at), ["in"]);
    }
  });
}

testIn("bad usage is exit 2, and touches nothing", { ...ONE, "b/in.co": CLEAN }, async (at) => {
  const before = snapshot(at);
  const input = `${at}/in.co`;
  for (
    const [cause, ...args] of [
      [/exactly one/, input],
      [/exactly one/, input, "--in-place", "--dry-run"],
      [/single file/, input, `${at}/b/in.co`, "-o", `${at}/out`],
      [/single file/, `${at}/b`, "-o", `${at}/out`],
      [/is a folder/, input, "-o", `${at}/b`],
      [/standard output/, input, "-o", "-", "--json"],
      [/standard input/, "-", "--in-place"],
      [/no such file/, `${at}/missing`, "--dry-run"],
      [/Cannot write .*no such file/, input, "-o", `${at}/missing/out`],
      [/Cannot write .*no such file/, input, "--in-place", "--report", `${at}/missing/r.json`],
      [/report would overwrite/, input, "--dry-run", "--report", input],
      [/whole number/, input, "--dry-run", "--jobs", "0"],
      [/from 1 to N/, input, "--dry-run", "--shard", "0/4"],
      [/sideways/, input, "--out-dir", `${at}/out`, "--placement", "sideways"],
      [/unknown option/, input, "--dry-run", "--fast"],
      [/same file/, input, input, "--in-place"],
      [/both be written as in.co/, input, `${at}/b`, "--out-dir", `${at}/out`],
      [/inside the input/, at, "--out-dir", `${at}/b/out`],
      [/overwrite an input/, input, "--out-dir", at],
    ]
  ) {
    assertExit(await hotswap("rewrite", ...args), 2, cause);
    assert.deepEqual(snapshot(at), before, args.join(" "));
  }
});

testIn("one input's failure does not stop the others, and the worst status wins", {
  "a.co": UNDECODABLE,
  "b.co": "junk",
  "c.co": SOURCE,
}, async (at) => {
  const result = await hotswap(
    "rewrite",
    ...["a", "b", "c"].map((n) => `${at}/${n}.co`),
    "--out-dir",
    `${at}/o`,
    "--json",
  );
  assert.deepEqual(assertExit(result, 2).json.map(({ status, output }) => [status, output]), [
    ["refused", undefined],
    ["error", undefined],
    ["rewritten", `${at}/o/c.co`],
  ]);
  assert.deepEqual(names(`${at}/o`), ["c.co"]);
});

testIn("a partial result is written with exit 0, and said plainly even under --quiet", ONE, async (at) => {
  const result = await hotswap("rewrite", `${at}/in.co`, "-o", `${at}/out.co`, "--skip", "ds-2addr", "-q");
  assertExit(result, 0, /NOT fit for A0.*1 site \(ds-2addr 1\)/);
  assert.deepEqual(assertExit(await hotswap("scan", `${at}/out.co`, "--json"), 1).json[0].siteCounts, {
    "ds-2addr": 1,
  });
});

testIn("a recipe that overlooks an erratum is exit 1 and writes nothing, but can be bisected", {
  ...ONE,
  "r.yaml": "{version: 1, passes: clause}",
}, async (at) => {
  const [input, recipe] = [`${at}/in.co`, `${at}/r.yaml`];
  assertExit(await hotswap("rewrite", input, "-o", `${at}/out.co`, "--recipe", recipe), 1, /erratum-left.*extends/s);
  assert.deepEqual(names(at), ["in.co", "r.yaml"]);
  const { json } = assertExit(
    await hotswap("bisect", input, "--bad", recipe, "--json", "--", ...HOTSWAP, "scan", "{}"),
    0,
  );
  assert.deepEqual(json[0].sites.map(({ pass }) => pass), ["ds-2addr"]);
});

testIn("gfx1250-strict is copied unchanged", {
  "in.co": buildObject({ processor: "gfx1250-strict", code: [0xbf850001, 0xbfb00000], kernels: [{ name: "k" }] }),
}, async (at) => {
  assertExit(await hotswap("rewrite", `${at}/in.co`, "-o", `${at}/out.co`), 0);
  assert.deepEqual(read(`${at}/out.co`), read(`${at}/in.co`));
});

testIn("--in-place keeps the mode and a link to the file, and --dry-run writes nothing", {
  ...ONE,
  link: { link: "in.co" },
}, async (at) => {
  Deno.chmodSync(`${at}/in.co`, 0o750);
  const before = snapshot(at);
  assert.match(assertExit(await hotswap("rewrite", `${at}/link`, "--dry-run"), 0).stdout, /would be rewritten/);
  assert.deepEqual(snapshot(at), before);
  assertExit(await hotswap("rewrite", `${at}/link`, "--in-place"), 0);
  assert.deepEqual(snapshot(at), { ...before, "in.co": `750 ${sha256(await rewritten(SOURCE))}` });
});

testIn("a full disk, a folder that cannot be written, or a kill leaves the input whole", ONE, async (at) => {
  const before = snapshot(at);
  const input = `${at}/in.co`;
  const readOnly = [...HOTSWAP.slice(0, -1), `--deny-write=${at}`, HOTSWAP.at(-1)];
  const [inPlace, beside, denied, device] = await Promise.all([
    withFault("full", "in.co", ["rewrite", input, "--in-place"]),
    withFault("full", "out.co", ["rewrite", input, "-o", `${at}/out.co`]),
    spawn([...readOnly, "rewrite", input, "--in-place"]),
    spawnHotswap(["rewrite", input, "-o", "/dev/full"]),
  ]);
  for (const result of [inPlace, beside, device]) assertExit(result, 2, /^hotswap: .*Cannot write .*no space.*\n$/);
  assertExit(denied, 2, /^hotswap: Cannot write .*\n$/);
  assert.deepEqual(snapshot(at), before);
  assertExit(await withFault("kill", "in.co", ["rewrite", input, "--in-place"]), 137);
  assert.deepEqual(read(input), SOURCE);
});

testIn("names from files cannot drive the terminal", {
  "a\x1b[2Jb.co": buildObject({ code: [0xbf850001, 0xffffffff], kernels: [{ name: "k\x1b]0;x\x07\nhotswap: ok" }] }),
}, async (at) => {
  for (const args of [["rewrite", "--dry-run"], ["scan"], ["inspect"]]) {
    const { stdout, stderr } = await hotswap(...args, at);
    assert.doesNotMatch(stdout + stderr, /[^\P{Cc}\n]|^hotswap: ok/mu);
    assert.match(stdout + stderr, /a\\x1b\[2Jb\.co.*k\\x1b\]0;x\\x07\\x0a/s);
  }
});

testIn("-o /dev/stdout gets the object and nothing else", ONE, async (at) => {
  assert.deepEqual((await hotswap("rewrite", `${at}/in.co`, "-o", "/dev/stdout")).bytes, await rewritten(SOURCE));
});

testIn("JSON has no control characters, and still has names exactly", { "a\x7f\x9b\u202e.co": SOURCE }, async (at) => {
  for (const args of [["--json"], ["--report", "-"]]) {
    const { stdout } = await hotswap("rewrite", at, "--dry-run", ...args);
    assert.match(stdout, /^[ -~\n]+$/);
    const data = JSON.parse(stdout);
    assert.equal((data.entries?.[0] ?? data).name, "a\x7f\x9b\u202e.co");
  }
});

Deno.test("each command has help with examples, and its file runs alone", async () => {
  const commands = ["rewrite", "scan", "inspect", "passes", "extract", "report", "cache"];
  const { stdout } = assertExit(await hotswap("--help"), 0);
  for (const name of commands) {
    assert.match(stdout, new RegExp(`^  ${name} `, "m"));
    assert.match(assertExit(await hotswap(name, "--help"), 0).stdout, /Examples:\n.*hotswap /s);
  }
  assertExit(await hotswap(), 2, /Usage/);
  assertExit(await hotswap("rewrit"), 2, /Did you mean rewrite/);
  const alone = await spawn([...HOTSWAP.slice(0, -1), repositoryPath("scripts/scan.ts"), "-"], { stdin: SOURCE });
  assert.match(assertExit(alone, 1).stdout, /^-: 2 sites/);
});
