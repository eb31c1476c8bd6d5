import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { exec, profile, profileFrom, readBack } from "../../mod.ts";
import { inTemporaryFolder, repositoryPath, spawn, spawnHotswap } from "../support/cli.ts";
import { denoFolder, hookTest } from "./support.ts";

const SOURCE = repositoryPath("fixtures/kernels/launch.O2.co");
const COUNTED = (await profile(Deno.readFileSync(SOURCE), { lanes: true })).bytes;

/** What the counters hold after the kernel has run on each of two GPUs. */
const RUNS = [40, 100].map((value) => {
  const args = [new Float32Array(128), new Float32Array(128), { type: "f32", value: 2 }, { type: "u32", value }];
  return exec(COUNTED, { kernel: "saxpy", groups: 4, groupSize: 32, args }).buffers;
});

/** Gives the stand-in's command. */
function prepare(folder, { standInGpu }, { agent = "gfx942", way = "reader", end = "exit", object = COUNTED } = {}) {
  Deno.writeFileSync(`${folder}/in.co`, object);
  RUNS.forEach(([{ bytes }], n) => Deno.writeFileSync(`${folder}/data.${n}`, bytes));
  return [standInGpu, agent, way, end, `${folder}/in.co`, `${folder}/data.0`, `${folder}/data.1`];
}

function underHook(tools, options, env = {}) {
  return inTemporaryFolder(async (folder) => {
    Deno.mkdirSync(`${folder}/out`);
    const variables = { HSA_TOOLS_LIB: tools.hook, HOTSWAP_HOOK_BUFFERS: `${folder}/out`, ...env };
    const { code, stderr } = await spawn(prepare(folder, tools, options), { env: variables });
    assert.doesNotMatch(stderr, /Sanitizer|runtime error|stand-in: failed/);
    const { buffers, lost } = readBack(`${folder}/out`);
    return { code, stderr, profile: profileFrom(buffers), lost };
  });
}

for (
  const [way, end] of [
    ["address", "destroy"],
    ...["destroy", "shut-down", "exit", "fork"].map((end) => ["reader", end]),
  ]
) {
  hookTest(`each GPU's counters are read once, for an object given by ${way} and an end by ${end}`, async (tools) => {
    const expected = profileFrom(RUNS.flat());
    assert.deepEqual(expected.blocks.filter(({ count }) => count > 0).map(({ count }) => count), [8, 6, 8]);
    assert.deepEqual(await underHook(tools, { way, end }), { code: 0, stderr: "", profile: expected, lost: 0 });
  });
}

hookTest("memory that the runtime has not filled is not read", async (tools) => {
  const { profile, lost, stderr } = await underHook(tools, { end: "unfrozen" });
  assert.deepEqual([profile, lost, stderr], [profileFrom(RUNS[0]), 0, ""]);
});

hookTest("counters that cannot be read are reported lost, and the others kept", async (tools) => {
  const killed = await underHook(tools, { end: "kill" });
  assert.deepEqual([killed.profile, killed.lost], [profileFrom(RUNS[0]), 1]);
  const failed = await underHook(tools, {}, { STAND_IN_COPY_FAILS: "1" });
  assert.deepEqual([failed.profile, failed.lost], [undefined, 2]);
  assert.match(failed.stderr, /cannot read an object's buffers back/);
});

hookTest("an object whose bytes the hook cannot see is reported lost", async (tools) => {
  const { code, profile, lost, stderr } = await underHook(tools, { way: "hidden-second" });
  assert.deepEqual([code, profile, lost], [0, profileFrom(RUNS[0]), 1]);
  assert.match(stderr, /cannot see which buffers/);
});

hookTest("a load fails if the hook could leave no word of its counters", async (tools) => {
  await inTemporaryFolder(async (folder) => {
    const env = { HSA_TOOLS_LIB: tools.hook, HOTSWAP_HOOK_BUFFERS: `${folder}/missing` };
    const { code, stderr } = await spawn(prepare(folder, tools), { env });
    assert.notEqual(code, 0);
    assert.match(stderr, /cannot write to .*missing.*the load fails[^]*stand-in: failed: .*freeze/);
  });
});

function launch(tools, options, path = "profile.json") {
  return inTemporaryFolder(async (folder) => {
    const file = `${folder}/${path}`;
    Deno.mkdirSync(`${folder}/tmp`);
    const env = { XDG_CACHE_HOME: folder, DENO_DIR: await denoFolder(), TMPDIR: `${folder}/tmp` };
    const words = ["launch", "--hook", tools.plainHook, "--profile", file, "--", ...prepare(folder, tools, options)];
    const { code, stderr } = await spawnHotswap(words, { env });
    assert.deepEqual([...Deno.readDirSync(`${folder}/tmp`)].filter(({ name }) => name.startsWith("hotswap")), []);
    return { code, stderr, profile: existsSync(file) ? JSON.parse(Deno.readTextFileSync(file)) : undefined };
  });
}

hookTest("launch --profile adds up the GPUs, at the source's addresses, after a rewrite for A0 too", async (tools) => {
  for (const agent of ["gfx942", "gfx1250"]) {
    assert.deepEqual(await launch(tools, { agent }), { code: 0, stderr: "", profile: profileFrom(RUNS.flat()) });
  }
});

hookTest("launch --profile fails if it has no counts, or not all of them", async (tools) => {
  const plain = await launch(tools, { object: Deno.readFileSync(SOURCE) });
  assert.deepEqual([plain.code, plain.profile], [1, undefined]);
  assert.match(plain.stderr, /loaded no object with counters.*hotswap profile/);
  const abrupt = await launch(tools, { end: "_exit" });
  assert.deepEqual([abrupt.code, abrupt.profile], [1, profileFrom(RUNS[0])]);
  assert.match(
    abrupt.stderr,
    /the counters of 1 object were not read before the program ended, and the profile lacks them/,
  );
});

hookTest("launch --profile runs nothing if it could not write the file", async (tools) => {
  const { code, stderr } = await launch({ ...tools, standInGpu: "/no/such/program" }, {}, "missing/profile.json");
  assert.equal(code, 2);
  assert.match(stderr, /Cannot write .*missing\/profile.json/);
});
