import assert from "node:assert/strict";
import { check, checkFiles, hazardRules, InputError, PROCESSORS } from "../../mod.ts";
import { makeBundle } from "../container/support.ts";
import { hotswap, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { assertExit, CLEAN, putFiles, testIn, UNDECODABLE, ZIP } from "./batch_support.ts";
import { BARRIER, HALF_WRITE, idOf, LOOP, RDNA4, rulesOf, UNSUPPORTED, unwaited } from "./hazard_support.ts";

const shown = ({ stdout }) => stdout.match(/^\S+: (error|warning): /gm)?.length ?? 0;

testIn("check shows a finding with its path and its mend", { "kernel.co": LOOP.bytes }, async (cwd) => {
  const example = `kernel.co:0x1400: error: uses a VGPR before a load into it has landed [load-result]
  in        sum
  after     0x1404  global_load_b32 v1, v0, s[0:1]
  here      0x1400  v_add_nc_u32_e32 v2, v1, v2
  register  v1
  path      0x1404 > 0x1410 > 0x1400
  mend      put s_wait_loadcnt 0 before it
`;
  const { stdout } = assertExit(await spawnHotswap(["check", "kernel.co"], { cwd }), 1);
  assert.ok(stdout.startsWith("kernel.co: 1 error (load-result 1)\n") && stdout.includes(example), stdout);
});

Deno.test("check --json has both instructions and the path between them, also for standard input", async () => {
  const { use, load, jump } = LOOP.labels;
  const [entry, ...others] = assertExit(await spawnHotswap(["check", "-", "--json"], { stdin: LOOP.bytes }), 1).json;
  assert.deepEqual([entry.path, entry.status, entry.processor, others], ["-", "hazards", "gfx1250", []]);
  const [{ rule, severity, kernel, address, cause, register, path, mend }] = entry.findings;
  assert.deepEqual(
    [rule, severity, kernel, address, cause.address, register, path, mend],
    ["load-result", "error", "sum", use, load, "v1", [load, jump, use], { before: "s_wait_loadcnt 0" }],
  );
});

testIn("only an error fails a check, unless warnings count too", {
  "clean.co": CLEAN,
  "warned.co": buildProgram(`${BARRIER}\ns_endpgm`),
}, async (at) => {
  assert.equal(assertExit(await hotswap("check", `${at}/clean.co`), 0).stdout, `${at}/clean.co: clean\n`);
  assert.match(assertExit(await hotswap("check", `${at}/warned.co`), 0).stdout, /warning: .*\[lds-before-barrier\]/);
  assert.equal(assertExit(await hotswap("check", at, "-q"), 0).stdout, "");
  assert.equal(shown(assertExit(await hotswap("check", at, "-q", "--warnings-as-errors"), 1)), 1);
});

Deno.test("errors come first, and options choose the rules", async () => {
  const bytes = buildProgram(`${BARRIER}\n${HALF_WRITE}\nds_load_b32 v1, v0\nv_mov_b32 v2, v1\ns_endpgm`);
  const rules = async (options) => rulesOf(await check(bytes, options));
  assert.deepEqual(await rules({}), ["lds-result", "half-write", "lds-before-barrier"]);
  assert.deepEqual(await rules({ skip: ["half-write"] }), ["lds-result", "lds-before-barrier"]);
  assert.deepEqual(await rules({ rules: ["first-valu", "LDS_result"] }), ["lds-result", "first-valu"]);
  assert.ok((await rules({ all: true })).includes("first-valu"));
  await assert.rejects(rules({ rule: ["lds-result"] }), InputError);
  await assert.rejects(rules({ rules: [] }), /nothing would be checked/);
});

testIn("--stepping chooses whose latencies hold", {
  "k.co": buildProgram(`
    .kernel k vgprs=64
    v_wmma_f32_16x16x64_fp8_fp8 v[16:23], v[0:7], v[8:15], 0
    v_mov_b32 v30, v16
    s_endpgm`),
}, async (at) => {
  const gap = async (...args) => {
    const [{ stepping, findings }] = (await hotswap("check", at, "--json", "--rule", "wmma-gap", ...args)).json;
    return [stepping, findings[0].mend.before.split("\n").length];
  };
  const [usual, a0] = [await gap(), await gap("--stepping", "a0")];
  assert.deepEqual([usual[0], a0[0]], ["b0", "a0"]);
  assert.ok(a0[1] > usual[1], `${a0} ${usual}`);
});

testIn("a tree shows a few findings of each rule, and counts them all", {
  "a.co": unwaited(5),
  "b/c.co": unwaited(2, { machine: RDNA4, more: BARRIER }),
  "clean.co": CLEAN,
  "other.co": UNSUPPORTED,
  "notes.txt": "text",
}, async (at) => {
  const result = assertExit(await hotswap("check", at), 1);
  assert.equal(shown(result), 4);
  assert.match(result.stdout, /^\.\.\. and 2 more of lds-result$/m);
  assert.match(result.stdout, /c\.co: 2 errors \(lds-result 2\), 1 warning \(lds-before-barrier 1\)$/m);
  assert.match(
    result.stdout,
    /^3 objects checked: 7 errors, 1 warning; 1 object skipped\n +error +lds-result +7 +in 2 objects$/m,
  );
  assert.match(result.stdout, /^Not shown: 4 findings/m);
  for (const [args, count] of [[["--max", "6"], 7], [["-v"], 8], [["--summary"], 0], [["-q"], 3]]) {
    assert.equal(shown(assertExit(await hotswap("check", at, ...args), 1)), count, String(args));
  }
  assertExit(await hotswap("check", at, "--exclude", "a.co", "--exclude", "b"), 0);
  assertExit(await hotswap("check", at, "--exclude", "[!x].co", "--exclude", "b"), 0);
  assertExit(await hotswap("check", at, "--skip", "half-write,lds-result", "--skip", "wmma-gap"), 0);
});

testIn("threads change nothing in the results", {}, async (at) => {
  for (let n = 0; n < 60; n++) putFiles(at, { [`${n}.co`]: unwaited(n % 7, { padding: n % 3 * 20000 }) });
  putFiles(at, { "30.co": unwaited().subarray(0, 300) });
  const [one, ...more] = await Promise.all(["1", "2", "6"].map((n) => spawnHotswap(["check", at, "--json", "-j", n])));
  assert.equal(assertExit(one, 2).json.length, 60);
  for (const { code, stdout, stderr } of more) assert.deepEqual([code, stdout, stderr], [2, one.stdout, one.stderr]);
});

testIn("each member of a container is accounted for", {
  "k.hipfb": makeBundle([[idOf("gfx1250"), CLEAN], [idOf("gfx1100"), UNSUPPORTED], [
    idOf("gfx1201"),
    unwaited(1, { machine: RDNA4 }),
  ]]),
}, async (at) => {
  const { json } = assertExit(await hotswap("check", `${at}/k.hipfb`, "--json"), 1);
  assert.deepEqual(json.map(({ member, status, findings }) => [member.slice(-7), status, findings.length]), [
    ["gfx1250", "clean", 0],
    ["gfx1100", "skipped", 0],
    ["gfx1201", "hazards", 1],
  ]);
  assert.deepEqual(rulesOf(await check(`${at}/k.hipfb`, { member: json[2].member })), ["lds-result"]);
});

testIn("code that is out of reach fails the check", { "a/odd.co": UNDECODABLE, "b/x.zip": ZIP }, async (at) => {
  const odd = assertExit(await hotswap("check", `${at}/a`, "--json"), 1, /code cannot be followed/);
  const zip = assertExit(await hotswap("check", `${at}/b`, "--json", "-q"), 1, /x\.zip: not checked/);
  assert.deepEqual([odd, zip].map(({ json }) => json[0].status), ["incomplete", "unopened"]);
  assert.equal((await checkFiles(at)).severity, "failed");
});

testIn("a named file for no supported processor is an error", {
  "other.co": UNSUPPORTED,
  "other.hipfb": makeBundle([[idOf("gfx1100"), UNSUPPORTED]]),
}, async (at) => {
  for (const name of ["other.co", "other.hipfb"]) {
    assertExit(await hotswap("check", `${at}/${name}`), 2, new RegExp(`gfx1100.*${PROCESSORS.join(", ")}`));
  }
  assert.match(assertExit(await hotswap("check", at), 0).stdout, /^0 objects checked.*2 objects skipped$/m);
});

testIn("bad usage of check is named", { "k.co": CLEAN }, async (at) => {
  for (
    const [args, reason] of [
      [["--rule", "lds-reslut"], /did you mean lds-result/],
      [["--skip", "wmma-gaps"], /did you mean wmma-gap/],
      [["--rule", "wmma-gap", "--skip", "wmma-gap"], /both named and skipped/],
      [["--stepping", "c7"], /unknown stepping/],
      [["--in-place"], /--in-place needs --fix/],
      [["--fix"], /exactly one of/],
      [["--fix", "--dry-run", "--sarif", "x"], /cannot be used with/],
      [["--json", "--sarif", "-"], /standard output/],
      [["--list-rules"], /takes no input/],
    ]
  ) assertExit(await hotswap("check", at, ...args), 2, reason);
  assertExit(await hotswap("check"), 2, /Name a file/);
});

testIn("a kernel's name cannot drive the terminal", { "k.co": unwaited(1, { name: "k\x1b[2J" }) }, async (at) => {
  const { stdout } = await hotswap("check", at);
  assert.ok(stdout.includes("k\\x1b[2J") && !stdout.includes("\x1b"));
});

Deno.test("--list-rules has the rules of every processor", async () => {
  const { json } = assertExit(await hotswap("check", "--list-rules", "--json"), 0);
  assert.deepEqual([...new Set(json.map(({ processor }) => processor))], PROCESSORS);
  const { stdout } = await hotswap("check", "--list-rules");
  for (const { name, summary, source } of json) {
    assert.ok([name, summary, source].every((text) => stdout.includes(text)));
  }
  const counts = ["a0", "b0"].map((stepping) => hazardRules({ stepping, rules: ["wmma-margin"] }).length > 0);
  assert.deepEqual(counts, [true, false]);
});
