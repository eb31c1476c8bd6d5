import assert from "node:assert/strict";
import { repositoryPath } from "../support/cli.ts";
import { HANG, HANG_RESULT } from "../support/hang.ts";
import { buildProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const ONE_WAVE = ["--groups=1", "--group-size=32"];
const bytesOf = (array) => new Uint8Array(array.buffer);

/** Copies 32 bytes of its arguments, from the ninth on, to the buffer that is the first. */
const ECHO = buildProgram(`
  s_load_b64 s[2:3], s[0:1], 0x0
  v_lshlrev_b32 v0, 2, v0
  global_load_b32 v1, v0, s[0:1] offset:8
  s_wait_kmcnt 0
  s_wait_loadcnt 0
  global_store_b32 v0, v1, s[2:3]
  s_endpgm`);

Deno.test("exec passes each kind of value in its place", async () => {
  const args = [
    "out:0x20:@a:b",
    "f64:-2.5e3",
    "u64:0xfffffffffffffffe",
    "f32:inf",
    "i16:-2",
    "u8:7",
    "i8:-1",
    "bytes:@s",
    "lds:64",
  ];
  const { code, after, stderr } = await withFiles(
    { k: ECHO, s: "abcd" },
    "exec",
    "@k",
    "--groups=1",
    "--group-size=8",
    "--dynamic-lds=200",
    "--arg",
    ...args,
  );
  assert.deepEqual([code, stderr], [0, "The kernel ended after 7 instructions\n"]);
  const view = new DataView(after["a:b"].buffer);
  assert.deepEqual(
    [view.getFloat64(0, true), view.getBigUint64(8, true), view.getFloat32(16, true), view.getInt16(20, true)],
    [-2500, 2n ** 64n - 2n, Infinity, -2],
  );
  assert.deepEqual([...after["a:b"].subarray(22)], [7, 255, 97, 98, 99, 100, 0, 1, 0, 0]);
});

Deno.test("exec runs a compiled kernel over a grid, updates inout, and leaves in alone", async () => {
  const x = Float32Array.from({ length: 100 }, (_, n) => n);
  const files = { x: bytesOf(x), y: bytesOf(x.map((n) => 1000 - n)) };
  const object = repositoryPath("fixtures/kernels/launch.O2.co");
  const args = ["--arg", "inout:@y", "in:@x", "--arg", "f32:0.5", "u32:100"];
  const { code, after, stderr } = await withFiles(
    files,
    "exec",
    object,
    "--kernel=saxpy",
    "--groups=2",
    "--group-size=64",
    ...args,
  );
  assert.equal(code, 0, stderr);
  assert.deepEqual(after, { x: files.x, y: bytesOf(x.map((n) => 1000 - n / 2)) });
});

Deno.test("exec --stepping a0 stops at an erratum and writes nothing; the rewrite runs", async () => {
  const run = (k, ...more) =>
    withFiles({ k, out: "old" }, "exec", "@k", "--kernel=spin", ...ONE_WAVE, "--stepping=a0", ...more);
  const before = await run(HANG.bytes, "--arg=out:128:@out");
  assert.deepEqual([before.code, new TextDecoder().decode(before.after.out)], [1, "old"]);
  assert.match(before.stderr, /^hotswap: k: erratum [\w-]+ at 0x/);
  const { bytes } = await withFiles({ k: HANG.bytes }, "rewrite", "@k", "-o", "-");
  assert.deepEqual((await run(bytes, "--arg=out:128:-")).bytes, bytesOf(HANG_RESULT));
  assert.match((await run(bytes, "--arg=out:4:@out")).stderr, /stray-access[^]*rewritten code \(from 0x/);
});

Deno.test("exec --trace shows each instruction with the scalar registers that it reads", async () => {
  const k = buildProgram("s_mov_b32 s4, -1\nloop:\ns_cmp_lg_u32 s4, 5\ns_cbranch_scc1 loop\ns_endpgm");
  const args = ["exec", "@k", ...ONE_WAVE, "--trace", "--step-budget=3"];
  const { code, stdout, stderr } = await withFiles({ k }, ...args);
  assert.deepEqual([code, stdout.replace(/ +/g, " ").split("\n")], [1, [
    "0,0,0/0 0x1400 s_mov_b32 s4, -1",
    "0,0,0/0 0x1404 s_cmp_lg_u32 s4, 5 ; s4=0xffffffff",
    "0,0,0/0 0x1408 s_cbranch_scc1 65534 ; scc=0x1",
    "",
  ]]);
  assert.match(stderr, /step-budget at 0x1408/);
  const { json } = await withFiles({ k }, ...args, "--json");
  assert.deepEqual([json[1].reads, json[3].status, json[3].instructions], [{ s4: 0xffffffff }, "fault", 3]);
});

Deno.test("exec says what is wrong with its arguments, before it runs", async () => {
  for (
    const [args, message] of [
      [["--arg=u32:1.5"], /no integer/],
      [["--arg=u8:256"], /not a value of type u8/],
      [["--arg=f32:"], /no decimal number/],
      [["--arg=word:1"], /must start with/],
      [["--arg=out:@o"], /size must be/],
      [["--arg=out:4"], /names no file/],
      [["--arg=out:4:@no/o"], /folder does not exist/],
      [["--arg", "out:4:@o", "out:8:@o"], /written twice/],
      [["--arg=in:@missing"], /Cannot read missing/],
      [["--arg=out:4:-", "--trace"], /cannot share standard output/],
      [["--groups=0"], /positive whole number/],
      [["--groups=1,1,1,1"], /X,Y,Z/],
      [["--stepping=c0"], /b0, a0/],
      [["--kernel=x"], /No kernel is named x/],
    ]
  ) {
    const { code, stderr, after } = await withFiles({ k: ECHO }, "exec", "@k", ...ONE_WAVE, ...args);
    assert.deepEqual([code, Object.keys(after)], [2, ["k"]]);
    assert.match(stderr, message);
  }
});

Deno.test("exec names broken rules, still writes its outputs, and fails unless they are allowed", async () => {
  const k = buildProgram(`
    s_load_b64 s[2:3], s[0:1], 0x0
    v_mov_b32 v1, 0
    ${"v_sqrt_f32 v2, 4.0\nv_add_f32 v3, v2, v2\n".repeat(5)}
    s_wait_kmcnt 0
    global_store_b32 v1, v3, s[2:3]
    s_endpgm`);
  const run = (...more) => withFiles({ k }, "exec", "@k", ...ONE_WAVE, ...more, "--arg", "out:4:@y");
  const [strict, lenient, json] = [await run(), await run("--allow-hazards"), await run("--json")];
  for (const { after } of [strict, lenient, json]) assert.deepEqual(after.y, bytesOf(Float32Array.of(4)));
  assert.deepEqual([strict.code, lenient.code, json.code], [1, 0, 1]);
  const line = (severity) =>
    new RegExp(`${severity}: transcendental-gap at 0x\\w+ \\(v_add_f32_e32\\).*v_sqrt_f32`, "g");
  assert.equal(strict.stderr.match(line("error")).length, 3);
  assert.equal(lenient.stderr.match(line("warning")).length, 3);
  assert.match(strict.stderr, /transcendental-gap is broken at 2 more instructions/);
  assert.equal(JSON.parse(json.stdout).hazards.length, 5);
});
