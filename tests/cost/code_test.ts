import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { inspect, instructionMix, open, openAll } from "../../mod.ts";
import { assertExit, testIn } from "../scripts/batch_support.ts";
import { hotswap, inTemporaryFolder, repositoryPath } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { buildProgram, MACHINES } from "../support/program.ts";
import { buildObject } from "../../lib/object/build.ts";

/** Each line comes with what it reads and writes, and where it may go next. */
function randomLines(random, count) {
  const [v, s] = [() => 28 + random.below(10), () => 26 + random.below(10)];
  const pair = () => v() & ~1;
  const kinds = [
    (d = v(), a = s(), b = v()) => ({
      text: `v_add_f32 v${d}, s${a}, v${b}`,
      writes: [`v${d}`],
      reads: [`s${a}`, `v${b}`],
    }),
    (d = v()) => ({ text: `v_mov_b32 v${d}, 0`, writes: [`v${d}`], reads: [] }),
    (d = s()) => ({ text: `s_mov_b32 s${d}, 0`, writes: [`s${d}`], reads: [] }),
    (d = v(), a = s()) => ({ text: `v_writelane_b32 v${d}, s${a}, 0`, writes: [], reads: [`v${d}`, `s${a}`] }),
    (d = pair(), a = pair()) => ({
      text: `v_add_f64 v[${d}:${d + 1}], 1.0, v[${a}:${a + 1}]`,
      writes: [`v${d}`, `v${d + 1}`],
      reads: [`v${a}`, `v${a + 1}`],
    }),
    (to = random.below(count)) => ({ text: `s_cbranch_scc1 at${to}`, writes: [], reads: [], to }),
  ];
  return Array.from({ length: count }, () => kinds[random.below(kinds.length)]());
}

/** Searches forwards from each line, for each register. */
function peaksOf(lines) {
  const isLive = (register, start) => {
    const seen = new Set([start]);
    for (const at of seen) {
      if (lines[at]?.reads.includes(register)) return true;
      if (at < lines.length && !lines[at].writes.includes(register)) seen.add(at + 1).add(lines[at].to ?? at + 1);
    }
    return false;
  };
  const registers = [...new Set(lines.flatMap(({ reads }) => reads))];
  return ["s", "v"].map((file) =>
    Math.max(...lines.map((_, at) => registers.filter((name) => name[0] === file && isLive(name, at)).length))
  );
}

for (const machine of MACHINES) {
  Deno.test(`peaks of live registers are those that a search finds, on ${machine.processor}`, () => {
    const random = new Random(1);
    const seen = new Set();
    for (let round = 0; round < 60; round++) {
      const lines = randomLines(random, 2 + random.below(30));
      const text = `${lines.map(({ text }, n) => `at${n}:\n${text}`).join("\n")}\ns_endpgm`;
      const [{ cost }] = inspect(buildProgram(text, { vgprCount: 40, sgprCount: 48 }, machine)).kernels;
      assert.deepEqual([cost.liveSgprs, cost.liveVgprs], peaksOf(lines), text);
      seen.add(cost.liveVgprs);
    }
    assert.ok(seen.size > 5);
  });
}

Deno.test("banks and AGPRs are told apart, and a call keeps only what is read after it", () => {
  const peak = (text, machine) =>
    inspect(buildProgram(`${text}\ns_endpgm`, { vgprCount: 512 }, machine)).kernels[0].cost.liveVgprs;
  assert.equal(peak("v_mov_b32 v0, v1\ns_set_vgpr_msb 1\nv_mov_b32 v0, v1"), 2);
  assert.equal(peak("v_mov_b32 v0, v1\nv_accvgpr_read_b32 v0, a1", MACHINES[4]), 2);
  assert.equal(peak("s_call_i64 s[30:31], f\nv_mov_b32 v0, v1\ns_endpgm\n.function f\ns_set_pc_i64 s[30:31]"), 1);
});

Deno.test("in compiled code the peaks are within the declared counts, and loops have the mix of their instructions", async () => {
  let [loops, tight] = [0, 0];
  for await (const object of openAll(repositoryPath("fixtures/kernels"))) {
    if (/O0|long_branch/.test(object.path)) continue;
    for (const kernel of object.kernels) {
      const cost = kernel.cost();
      assert.ok(
        cost.liveVgprs <= kernel.vgprCount && cost.liveSgprs <= kernel.sgprCount,
        `${object.path} ${kernel.name}`,
      );
      if (cost.liveVgprs === kernel.vgprCount) tight++;
      assert.deepEqual([cost.mix, cost.bytes], [instructionMix(kernel.instructions()), kernel.codeSize]);
      assert.deepEqual(
        cost.loops.map(({ address, depth, mix }) => [address, depth, mix]),
        kernel.loops.map((loop) => [loop.header.address, loop.depth, instructionMix(loop.instructions())]),
      );
      loops += cost.loops.length;
    }
  }
  assert.ok(loops > 50 && tight > 50);
});

llvmTest(
  "spills are the compiler's, and their accesses are placed in their loop",
  () =>
    inTemporaryFolder(async (at) => {
      const clobbers = (file, count) => Array.from({ length: count }, (_, n) => `"${file}${4 + n}"`).join();
      Deno.writeTextFileSync(
        `${at}/k.cl`,
        `kernel void k(global int8* out, int count, int step) {
        int8 sum = out[__builtin_amdgcn_workitem_id_x()];
        for (int n = 0; n < count; n += step) {
          __asm volatile("" ::: ${clobbers("v", 252)}, ${clobbers("s", 100)});
          out[n] = sum *= sum + out[sum.x];
        }
      }`,
      );
      const flags = [
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcpu=gfx1201",
        "-nogpulib",
        "-O2",
        "-Rpass-analysis=kernel-resource-usage",
      ];
      const { stderr } = llvm("clang", [...flags, `${at}/k.cl`, "-o", `${at}/k.co`]);
      const printed = (name) => Number(new RegExp(`${name}.*: (\\d+) `).exec(stderr)[1]);
      const [{ sgprSpills, vgprSpills, occupancy, cost }] = inspect(`${at}/k.co`).kernels;
      assert.deepEqual(
        [sgprSpills, vgprSpills, occupancy.waves],
        ["SGPRs Spill", "VGPRs Spill", "Occupancy"].map(printed),
      );
      assert.ok(
        vgprSpills > 0 && cost.loops[0].scratchAccesses > 0 && cost.scratchAccesses < cost.mix.vmem,
      );
      assert.match(
        (await hotswap("inspect", `${at}/k.co`)).stdout,
        new RegExp(`[ +]${vgprSpills}v +${occupancy.waves}/16 +VGPRs `),
      );
    }),
);

Deno.test("the limit is what would have to fall for more waves to fit", () => {
  const occupancyWith = (settings) =>
    inspect(buildProgram(`.kernel k ${settings}\ns_endpgm`, {}, MACHINES[4]), { code: false }).kernels[0].occupancy;
  const cases = {
    "vgprs=64 workgroup=256": [8, "", 8],
    "vgprs=132 workgroup=256": [3, "vgprs", 3],
    "vgprs=96 workgroup=1024": [5, "vgprs", 1],
    "sgprs=102 workgroup=256": [7, "sgprs", 7],
    "lds=32768 workgroup=256": [2, "lds", 2],
    "lds=21600 workgroup=256": [3, "lds", 2],
    "vgprs=256 lds=32768 workgroup=256": [2, "vgprs,lds", 2],
  };
  for (const [settings, expected] of Object.entries(cases)) {
    const { waves, limitedBy, workgroups } = occupancyWith(settings);
    assert.deepEqual([waves, limitedBy.join(), workgroups], expected, settings);
  }
  assert.equal(occupancyWith("vgprs=132").vgprsForMore, 128);
  assert.deepEqual([occupancyWith("vgprs=128").waves, occupancyWith("vgprs=129").waves], [4, 3]);
});

testIn("inspect reads code that is named or picked, and goes on past what it cannot follow", {
  "a.co": buildProgram(
    ".kernel bad\ns_nop 0\n.long 0xffffffff\n.kernel worse\n.long 0xffffffff\n.kernel good\ntop:\nv_nop\ns_branch top",
  ),
  "b.co": buildObject({ processor: "gfx1100", code: [0xbfb00000], kernels: [{ name: "good" }] }),
}, async (at) => {
  const found = async (...args) =>
    assertExit(await hotswap("inspect", "--json", ...args), 0).json.flatMap(({ kernels }) => kernels)
      .map(({ cost, problem, occupancy }) =>
        cost?.loops.length ?? (problem ? "problem" : occupancy ? "unread" : "unknown")
      );
  assert.deepEqual(await found(`${at}/a.co`), ["problem", "problem", 1]);
  assert.deepEqual(await found(at), ["unread", "unread", "unread", "unknown"]);
  assert.deepEqual(await found(at, "--code"), ["problem", "problem", 1, "unknown"]);
  assert.deepEqual(await found(at, "--kernel", "g*"), [1, "unknown"]);
  assert.deepEqual(await found(`${at}/a.co`, "--kernel", "g*", "--no-code"), ["unread"]);
  assert.match((await hotswap("inspect", at)).stdout, /\nFor live registers and loops, give --kernel or --code.\n$/);
  Deno.writeFileSync(`${at}/large.co`, buildProgram("s_endpgm\n.rodata 1100000"));
  assert.deepEqual([await found(`${at}/large.co`), await found(`${at}/large.co`, "--code")], [["unread"], [0]]);
  const { stdout } = assertExit(await hotswap("inspect", `${at}/a.co`), 0);
  assert.match(stdout, /bad: its code cannot be followed: at 0x\w+, execution reaches a word that is no gfx1250/);
  assert.match(stdout, /instructions +branch +nop\n +all +0 +0 +2 +1 +1\n +loop 0x\w+ +0 +0 +2 +1 +1\n$/);
});

Deno.test("a script gets the costs that inspect gives", async () => {
  const path = repositoryPath("fixtures/kernels/lds.O2.co");
  const [kernel] = (await open(path)).select({ name: "tiled_product" });
  const [described] = inspect(path, { kernel: "tiled*" }).kernels;
  assert.deepEqual([kernel.cost(), kernel.occupancy, kernel.arguments], [
    described.cost,
    described.occupancy,
    described.arguments,
  ]);
  assert.deepEqual(kernel.arguments.slice(2, 4).map(({ kind, offset }) => `${kind} ${offset}`), [
    "global_buffer 16",
    "by_value 24",
  ]);
});
