import assert from "node:assert/strict";
import { Header } from "../../lib/object/elf.ts";
import { machineNumberOf } from "../../lib/object/processor.ts";
import * as hotswap from "../../mod.ts";
import { VERSION } from "../../lib/support/version.ts";
import { RUN_FLAGS } from "../../scripts/_cli/v8_flags.ts";
import { PERMISSIONS } from "../../scripts/dev/bundle.ts";
import { withFiles } from "../explain/support.ts";
import { buildObject } from "../../lib/object/build.ts";
import { repositoryPath } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const { liveness, open, openAll, rewrite, verify } = hotswap;
const CLAUSED = "s_clause 0\ns_load_b32 s4, s[0:1], 0\ns_endpgm";

Deno.test("blocks are linked both ways, and liveness follows the loop", async () => {
  const [kernel] = (await open(buildProgram(
    "s_mov_b32 s4, 3\ntop:\ns_sub_co_u32 s4, s4, s9\ns_cbranch_scc0 top\ns_endpgm",
  ))).kernels;
  const [entry, loop, end] = kernel.blocks;
  assert.deepEqual(loop.predecessors.map((block) => kernel.blocks.indexOf(block)).sort(), [0, 1]);
  assert.deepEqual([entry.successors[0] === loop, end.successors.length, kernel.codeSize], [true, 0, 16]);
  const { before, after, deadPairs } = liveness(loop.instructions[0]);
  assert.deepEqual([before, after, deadPairs.slice(0, 4)], [["s4", "s9"], ["s4", "s9", "scc"], [0, 2, 6, 10]]);
});

Deno.test("another processor's kernels can be listed and selected, but not walked", async () => {
  const object = await open(buildObject({ processor: "gfx906", code: [0xbf810000], kernels: [{ name: "k" }] }));
  assert.deepEqual(object.select({ name: "k", "sgpr-count": 32 }).map(({ waveSize }) => waveSize), [64]);
  assert.throws(() => object.kernels[0].blocks, hotswap.InputError);
});

Deno.test("open() takes a container's member", async () => {
  const path = repositoryPath("fixtures/containers/libboth.so");
  const members = (await Array.fromAsync(openAll(path))).filter(({ processor }) => processor === "gfx1250");
  await assert.rejects(open(path), /name a member/);
  assert.deepEqual((await open(path, { member: members[1].member })).bytes, members[1].bytes);
});

Deno.test("a script's slips are named", async () => {
  const object = await open(buildProgram(CLAUSED));
  assert.throws(() => object.select({ nam: "k" }), /unknown key "nam"; did you mean name\?/);
  await assert.rejects(rewrite(object, { "sgpr-policy": "dead-pair" }), /did you mean sgprPolicy\?/);
  await assert.rejects(rewrite(object, { recipe: { version: 1, skip: "claus" } }), /skip.*did you mean clause\?/);
  await assert.rejects(rewrite("k.co"), /await open\(path\)/);
  await assert.rejects(open(undefined), /give a path/);
  const cut = await open(buildProgram("s_nop 0\n.long 0xffffffff\ns_endpgm"));
  assert.throws(() => cut.functions, /Cannot decode k at 0x/);
});

Deno.test("verify() rejects a damaged rewrite, and one of another object", async () => {
  const source = buildProgram(CLAUSED);
  const { bytes } = await rewrite(source);
  assert.equal((await verify(source, bytes)).isSound, true);
  await assert.rejects(verify(buildProgram(`s_nop 0\n${CLAUSED}`), bytes), /another object/);
  const words = new Uint32Array(bytes.slice().buffer, 0, bytes.length >> 2);
  words[words.indexOf(0xbfb00000) - 1] += 4;
  assert.equal((await verify(source, new Uint8Array(words.buffer))).violations[0].kind, "changed-code");
});

const PAIRED_LOAD =
  ".kernel k lds=1024\nds_load_2addr_b32 v[2:3], v1 offset1:1\ns_wait_dscnt 0\nds_store_b32 v1, v3\ns_endpgm";

Deno.test("verify() executes by default, and names the kernels that it did not compare", async () => {
  const source = buildProgram(PAIRED_LOAD);
  const { bytes } = await rewrite(source);
  const { isSound, notCompared } = await verify(source, bytes);
  assert.deepEqual([isSound, notCompared], [true, [{
    kernel: "k",
    reason: "it ends without a store to global memory",
  }]]);
  const wrong = bytes.with(4 * new Uint32Array(bytes.slice().buffer, 0, bytes.length >> 2).indexOf(0xd8d80004), 8);
  const verdict = await verify(source, wrong);
  assert.deepEqual([verdict.isSound, verdict.violations[0].kind], [false, "failed-execution"]);
  assert.equal((await verify(source, wrong, { execute: false })).isSound, true);
  await assert.rejects(verify(source, bytes, { execute: false, seed: 2 }), /seed cannot go with/);
  await assert.rejects(verify(source, bytes, { groupsize: 2 }), /did you mean groupSize/);
});

Deno.test("verify() takes a launch, and writes no buffer", async () => {
  const object = await open(repositoryPath("fixtures/kernels/launch.O2.co"));
  const { bytes } = await rewrite(object);
  const y = Float32Array.of(1, 2);
  const saxpy = (count) =>
    verify(object, bytes, {
      kernel: "saxpy",
      groups: 1,
      groupSize: 32,
      args: [y, y, { type: "f32", value: 3 }, { type: "u32", value: count }],
    });
  assert.deepEqual([(await saxpy(2)).violations, ...y], [[], 1, 2]);
  const { isSound, violations } = await saxpy(3);
  assert.deepEqual([isSound, violations[0].kind, violations[0].kernel], [false, "incomplete-execution", "saxpy"]);
});

Deno.test("rewrite, verify() and the command agree on errata in a gfx1250-strict object", async () => {
  const plain = buildProgram(CLAUSED);
  const source = plain.with(Header.flags, machineNumberOf("gfx1250-strict"));
  for (const [bytes, isSound] of [[source, true], [plain, false]]) {
    assert.equal((await rewrite(bytes)).status === "unchanged", isSound);
    assert.equal((await verify(bytes, bytes)).isSound, isSound);
    assert.equal((await withFiles({ k: bytes }, "verify", "@k", "@k")).code, isSound ? 0 : 1);
  }
});

Deno.test("the npm package has the command's version, and the binary's permissions", () => {
  assert.equal(JSON.parse(Deno.readTextFileSync(repositoryPath("package.json"))).version, VERSION);
  assert.deepEqual(Deno.readTextFileSync(repositoryPath("bin/hotswap")).match(/--allow-\S+/g), PERMISSIONS);
  assert.ok(Deno.readTextFileSync(repositoryPath("bin/hotswap")).includes(` ${RUN_FLAGS} `));
});
