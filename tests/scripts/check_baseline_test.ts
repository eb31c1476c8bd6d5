import assert from "node:assert/strict";
import { makeBundle } from "../container/support.ts";
import { hotswap, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { assertExit, CLEAN, names, putFiles, read, testIn, UNDECODABLE } from "./batch_support.ts";
import { idOf, LOOP, unwaited } from "./hazard_support.ts";

const accept = async (at) => assertExit(await hotswap("check", `${at}/lib`, "--write-baseline", `${at}/known.json`), 0);
const against = (at, ...args) => hotswap("check", `${at}/lib`, "--baseline", `${at}/known.json`, ...args);

testIn("a baseline is stored with one kind to a line", { "lib/gemm/k.co": LOOP.bytes }, async (at) => {
  await accept(at);
  assert.deepEqual(Deno.readTextFileSync(`${at}/known.json`).split("\n"), [
    '{"format":"hotswap-baseline","version":1,"findings":[',
    '{"object":"gemm/k.co","processor":"gfx1250","kernel":"sum","rule":"load-result","severity":"error","cause":"global_load_b32","instruction":"v_add_nc_u32","count":1}',
    "]}",
    "",
  ]);
});

testIn("a baseline survives new addresses, registers, members and folders", {
  "lib/a/k.co": unwaited(2),
  "lib/b.hipfb": makeBundle([[idOf("gfx1250"), unwaited()]]),
}, async (at) => {
  await accept(at);
  putFiles(at, {
    "moved/a/k.co": unwaited(2, { first: 20, padding: 300 }),
    "moved/b.hipfb": makeBundle([["hip-amdgcn-amd-amdhsa--gfx1250", unwaited(1, { first: 9 })]]),
  });
  const result = await spawnHotswap(["check", ".", "--baseline", "../known.json"], { cwd: `${at}/moved` });
  assert.match(assertExit(result, 0).stdout, /The baseline covers 3 findings\.$/m);
});

const stripped = (padding) =>
  buildProgram(`
    .stripped
    .kernel k
    s_call_i64 s[30:31], helper
    .repeat ${padding}, s_nop 0
    s_endpgm
    helper:
    ds_load_b32 v1, v0
    v_mov_b32 v2, v1
    s_set_pc_i64 s[30:31]`);

testIn("it survives the move of a function that has no name", { "lib/k.co": stripped(1) }, async (at) => {
  await accept(at);
  assert.match(Deno.readTextFileSync(`${at}/known.json`), /"kernel":"function_\*"/);
  putFiles(at, { "lib/k.co": stripped(9) });
  assertExit(await against(at), 0);
});

testIn("it notices one more finding of a kind, and one in a new place", { "lib/k.co": unwaited(2) }, async (at) => {
  await accept(at);
  putFiles(at, { "lib/k.co": unwaited(3) });
  assert.match(assertExit(await against(at), 1).stdout, /it has 2 of this kind, and there are 3/);
  putFiles(at, { "lib/k.co": unwaited(2, { name: "renamed" }) });
  assertExit(await against(at), 1);
  putFiles(at, { "lib/k.co": unwaited(2, { more: "ds_load_b32 v9, v0\nv_not_b32 v9, v9" }), "lib/new.co": unwaited() });
  const { json } = assertExit(await against(at, "--json"), 1);
  assert.deepEqual(json.map(({ known, findings }) => [known, findings.length]), [[2, 1], [0, 1]]);
  putFiles(at, { "lib/k.co": unwaited(1), "lib/new.co": CLEAN });
  assert.match(assertExit(await against(at), 0).stdout, /has 1 more that this run did not find/);
});

testIn(
  "objects that share a name share its counts",
  { "lib/k.co": unwaited(), "more/k.co": unwaited() },
  async (at) => {
    await accept(at);
    assertExit(await against(at, `${at}/more`), 1);
  },
);

testIn("it excuses no code that cannot be followed", { "lib/k.co": UNDECODABLE }, async (at) => {
  assertExit(await hotswap("check", `${at}/lib`, "--write-baseline", `${at}/known.json`), 1);
  assertExit(await against(at), 1, /cannot be followed/);
});

testIn("a damaged baseline is an error", { "lib/k.co": unwaited() }, async (at) => {
  await accept(at);
  const good = Deno.readTextFileSync(`${at}/known.json`);
  for (
    const [text, reason] of [
      [good.slice(0, -4), /not JSON, or is cut short/],
      ["null", /some other file/],
      [good.replace('"version":1', '"version":2'), /has version 2/],
      [good.replace('"count":1', '"count":-1'), /damaged at findings\.0\.count/],
    ]
  ) {
    putFiles(at, { "known.json": text });
    assertExit(await against(at), 2, reason);
  }
});

testIn("writing a baseline or a log loses no file", { "lib/a.co": unwaited(), "lib/b.co": CLEAN }, async (at) => {
  await accept(at);
  const before = read(`${at}/known.json`);
  for (const option of ["--write-baseline", "--sarif"]) {
    assertExit(await hotswap("check", option, `${at}/lib/a.co`, `${at}/lib/b.co`), 2, /choose another name/);
  }
  assertExit(await against(at, "--sarif", `${at}/known.json`), 2, /another use/);
  assertExit(await hotswap("check", `${at}/missing`, "--write-baseline", `${at}/known.json`), 2, /not written/);
  assert.deepEqual([read(`${at}/known.json`), read(`${at}/lib/a.co`)], [before, unwaited()]);
  assert.deepEqual(names(at), ["known.json", "lib"]);
});
