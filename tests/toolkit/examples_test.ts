import assert from "node:assert/strict";
import { exec, open, rewrite } from "../../mod.ts";
import { withFiles } from "../recipe/support.ts";
import { hotswap, repositoryPath, spawn, spawnHotswap } from "../support/cli.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";

const example = (name) => repositoryPath(`examples/${name}`);

const { bytes: LOOP, labels } = assembleProgram(`
.kernel loop sgprs=12
  s_mov_b32 s4, 3
  s_mov_b32 s7, 0
top:
  s_add_co_u32 s7, s7, s4
  s_sub_co_u32 s4, s4, 1
  s_cbranch_scc0 top
done:
  s_endpgm`);

async function outputOf(script, ...args) {
  return await withFiles({ "a/loop.co": LOOP, "notes.txt": "no object" }, async (cwd) => {
    const { code, stdout, stderr } = await spawnHotswap(["run", example(script), ...args], { cwd });
    assert.deepEqual([code, stderr], [0, ""]);
    return stdout.trimEnd().split("\n");
  });
}

Deno.test("histogram.ts counts instructions", async () => {
  const lines = await outputOf("histogram.ts", ".", "a/loop.co");
  assert.deepEqual(lines, ["4\ts_mov_b32", "2\ts_add_co_u32", "2\ts_sub_co_u32", "2\ts_cbranch_scc0", "2\ts_endpgm"]);
});

Deno.test("sgpr_survey.ts finds the pressure and the dead pairs", async () => {
  // s4 and s7 are live in the loop, and spoil two of the 53 pairs.
  assert.deepEqual((await outputOf("sgpr_survey.ts", "a")).slice(1), [`12\t2\t51\t0\t"loop"\t"a/loop.co"`]);
});

Deno.test("cfg_dot.ts draws each edge", async () => {
  const edges = (await outputOf("cfg_dot.ts", "a/loop.co", "l*")).filter((line) => line.includes("->"));
  const { loop, top, done } = labels;
  assert.deepEqual(edges, [[loop, top], [top, done], [top, top]].map(([from, to]) => `  b${from} -> b${to}`));
});

function run(bytes) {
  const out = Int32Array.of(6);
  const { fault } = exec(bytes, { groups: 1, groupSize: 1, args: [out], stepping: "a0" });
  return fault?.kind ?? out[0];
}

const squaring = (wait) =>
  buildProgram(
    `s_load_b64 s[2:3], s[0:1], 0\n${wait}\ns_load_b32 s4, s[2:3], 0\n${wait}
    s_mul_i32 s4, s4, s4\nv_mov_b32 v1, s4\nglobal_store_b32 v0, v1, s[2:3]\ns_endpgm`,
    { arguments: [{}] },
  );

Deno.test("drain_waits.ts cures a kernel that lacks its waits, and is idempotent", async () => {
  const racy = squaring("");
  assert.notEqual(run(racy), 36);
  const { bytes } = await rewrite(racy, { recipe: example("drain_waits.ts") });
  assert.equal(run(bytes), 36);
  assert.equal((await rewrite(bytes, { recipe: example("drain_waits.ts") })).status, "unchanged");
});

Deno.test("custom_erratum.yaml removes its trigger and keeps the result", async () => {
  const recipe = example("custom_erratum.yaml");
  const source = await open(squaring("s_wait_kmcnt 0"));
  const { bytes, recipeWarnings } = await rewrite(source, { recipe });
  const trigger = { has: "s_mul_i32 $a, $a, _" };
  assert.deepEqual([source.select(trigger).length, (await open(bytes)).select(trigger).length], [1, 0]);
  assert.deepEqual([run(bytes), recipeWarnings], [36, []]);
  assert.equal((await hotswap("recipe", "test", recipe)).code, 0);
});

Deno.test("the examples in the API's documentation run", async () => {
  const command = [
    Deno.execPath(),
    "test",
    "--doc",
    "--no-check",
    "--allow-read",
    "--allow-env",
    "mod.ts",
    "lib/toolkit",
  ];
  const { code, stdout, stderr } = await spawn(command, { cwd: repositoryPath(""), env: { NO_COLOR: "1" } });
  assert.equal(code, 0, stdout + stderr);
  assert.ok(stdout.match(/\.\.\. ok/g).length >= 10);
});
