import assert from "node:assert/strict";
import { INSTRUCTION_CLASSES, instructionMix, open, rewrite } from "../../mod.ts";
import { NO_LOOP, outermostLoops } from "../../lib/analysis/cycles.ts";
import { Random } from "../../lib/support/random.ts";
import { inTemporaryFolder, repositoryPath } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";

const NEST = `
    s_mov_b32 s0, 0
  outer:
    s_cbranch_scc1 second
  first:
    v_add_f32 v0, v0, v0
    s_cbranch_scc1 first
  second:
    s_nop 0
    s_cbranch_scc1 second
  latch:
    s_cbranch_scc0 outer
  done:
    s_endpgm`;

async function loopsOf(text) {
  const { bytes, labels } = assembleProgram(text);
  const [kernel] = (await open(bytes)).kernels;
  const nameOf = ({ address }) => Object.keys(labels).findLast((label) => labels[label] === address);
  return { kernel, nameOf, outline: kernel.loops.map((loop) => outlineOf(loop, nameOf)) };
}

const outlineOf = (loop, nameOf) => `${loop.depth} ${nameOf(loop.header)}: ${loop.blockStarts.map(nameOf).join(" ")}`;

Deno.test("loops nest, and an instruction knows its innermost", async () => {
  const { kernel, outline } = await loopsOf(NEST);
  assert.deepEqual(outline, ["1 outer: outer first second latch", "2 first: first", "2 second: second"]);
  const [outer, first] = kernel.loops;
  assert.ok(first.parent === outer && outer.children[0] === first && outer.parent === undefined);
  const all = [...kernel.instructions()];
  assert.deepEqual(all.map(({ loop }) => kernel.loops.indexOf(loop)), [-1, 0, 1, 1, 2, 2, 0, -1]);
  assert.deepEqual(all.filter((each) => first.contains(each)).map(({ position }) => position), [2, 3]);
  assert.deepEqual([...outer.instructions()].map(({ position }) => position), [1, 2, 3, 4, 5, 6]);
  assert.ok(!outer.contains((await loopsOf(NEST)).kernel.loops[0].header), "that is another object's");
});

Deno.test("a loop's header is where it is entered, and a backward branch alone makes no loop", async () => {
  const rotated = "s_branch test\nbody:\ns_nop 0\ntest:\ns_cbranch_scc1 body\ns_endpgm";
  assert.deepEqual((await loopsOf(rotated)).outline, ["1 test: body test"]);
  assert.deepEqual((await loopsOf("s_branch b\na:\ns_endpgm\nb:\ns_branch a")).outline, []);
});

Deno.test("a loop with two ways in is found", async () => {
  const text = "s_cbranch_scc1 b\na:\ns_nop 0\nb:\ns_cbranch_scc0 a\ns_endpgm";
  assert.deepEqual((await loopsOf(text)).outline, ["1 a: a b"]);
});

function reachedFrom(start, within) {
  const seen = new Set(start.successors.filter((block) => within.has(block)));
  for (const block of seen) for (const next of block.successors) if (within.has(next)) seen.add(next);
  return seen;
}

/** By the definition: the loops are the sets of blocks that reach each other, and so on without their headers. */
function assertAreComponents(loops, blocks) {
  const reach = new Map([...blocks].map((block) => [block, reachedFrom(block, blocks)]));
  const componentOf = (block) => [...blocks].filter((to) => reach.get(block).has(to) && reach.get(to).has(block));
  const spell = (list) => list.map(({ address }) => address).join();
  const expected = new Set([...blocks].map((block) => spell(componentOf(block))).filter((text) => text !== ""));
  assert.deepEqual(loops.map(({ blockStarts }) => spell(blockStarts)).sort(), [...expected].sort());
  for (const loop of loops) {
    const header = [...blocks].find(({ address }) => address === loop.header.address);
    const body = new Set(componentOf(header));
    assert.equal(spell([...body]), spell(loop.blockStarts));
    assert.ok(loop.header.entries.length > 0 || header.predecessors.some((block) => !body.has(block)));
    body.delete(header);
    assertAreComponents(loop.children, body);
  }
}

Deno.test("the loops of random graphs are their nested strongly connected components", async () => {
  const random = new Random(1);
  let deepest = 0;
  for (let round = 0; round < 300; round++) {
    const count = 2 + random.below(24);
    const lines = Array.from({ length: count }, (_, n) => {
      const branch = random.below(5) === 0 ? "s_branch" : "s_cbranch_scc1";
      return `b${n}:\n${branch} b${random.below(count)}`;
    });
    const [kernel] = (await open(buildProgram(`${lines.join("\n")}\ns_endpgm`))).kernels;
    assertAreComponents(kernel.loops.filter(({ depth }) => depth === 1), new Set(kernel.blocks));
    const numbers = outermostLoops([...kernel.instructions()][0].program.graph);
    const components = Map.groupBy(kernel.blocks, (_, block) => numbers[block]);
    components.delete(NO_LOOP);
    const spell = (lists) => lists.map((list) => list.map(({ address }) => address).join()).sort();
    assert.deepEqual(
      spell([...components.values()]),
      spell(kernel.loops.filter(({ depth }) => depth === 1).map(({ blockStarts }) => blockStarts)),
    );
    for (const loop of kernel.loops) {
      const inside = [...kernel.instructions()].filter((instruction) => loop.contains(instruction));
      assert.deepEqual(inside.map(({ address }) => address), [...loop.instructions()].map(({ address }) => address));
      deepest = Math.max(deepest, loop.depth);
    }
  }
  assert.ok(deepest > 4);
  const { kernel } = await loopsOf(NEST);
  assert.throws(() => assertAreComponents(kernel.loops[0].children, new Set(kernel.blocks)));
});

llvmTest("compiled loops have the depths that clang prints", () =>
  inTemporaryFolder(async (at) => {
    for (const processor of ["gfx1250", "gfx1201", "gfx942"]) {
      const flags = ["-target", "amdgcn-amd-amdhsa", `-mcpu=${processor}`, "-nogpulib", "-O1"];
      const source = [...flags, repositoryPath("fixtures/kernels/control.cl")];
      llvm("clang", [...source, "-o", `${at}/k.co`]);
      const printed = llvm("clang", [...source, "-S", "-o", "-"]).stdout.matchAll(/Loop Header: Depth=(\d+)/g);
      const loops = (await open(`${at}/k.co`)).functions.flatMap(({ loops }) => loops);
      const depths = loops.sort((a, b) => a.header.address - b.header.address).map(({ depth }) => depth);
      assert.deepEqual(depths, Array.from(printed, ([, depth]) => Number(depth)));
      assert.ok(depths.includes(2));
    }
  }));

Deno.test("a nest of 10,000 loops needs no deep stack", async () => {
  const levels = Array.from({ length: 10000 }, (_, n) => n);
  const heads = levels.map((n) => `b${n}:\ns_nop 0`).join("\n");
  const tails = levels.toReversed().map((n) => `s_cbranch_scc1 b${n}`).join("\n");
  const [kernel] = (await open(buildProgram(`${heads}\n${tails}\ns_endpgm`))).kernels;
  assert.deepEqual(kernel.loops.map(({ depth }) => depth - 1), levels);
});

Deno.test("a pass sees loops, with the code that earlier passes added", async () => {
  let seen;
  const define = {
    pad: { match: "v_add_f32", after: "v_nop" },
    look: {
      plan(_, context) {
        seen = context.loops().map((loop) => [...loop.instructions()].length);
        return [];
      },
    },
  };
  await rewrite(buildProgram(NEST), { recipe: { version: 1, passes: ["pad", "look"], define } });
  assert.deepEqual(seen, [7, 3, 2]);
});

const ONE_OF_EACH = {
  gfx1250: ["v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]", "ds_load_b32 v0, v1", "s_load_b32 s0, s[2:3]"],
  gfx1201: ["v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[16:19], v[0:7]", "ds_load_b32 v0, v1", "s_load_b32 s0, s[2:3]"],
  gfx942: ["v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]", "ds_read_b32 v0, v1", "s_load_dword s0, s[2:3]"],
};

for (const [processor, [matrix, lds, smem]] of Object.entries(ONE_OF_EACH)) {
  Deno.test(`instructions have their class on ${processor}`, async () => {
    const isCdna = processor === "gfx942";
    const [vmem, wait, barrier] = isCdna
      ? ["global_load_dword v0, v[2:3], off", "s_waitcnt vmcnt(0)", "s_barrier"]
      : ["global_load_b32 v0, v[2:3], off", "s_wait_loadcnt 0", "s_barrier_wait -1"];
    const [valu, exp, salu, branch] = [
      "v_add_f32 v0, v0, v0",
      "v_exp_f32 v0, v0",
      "s_mov_b32 s0, 0",
      "s_branch on\non:",
    ];
    const lines = [matrix, valu, exp, lds, vmem, smem, salu, branch, wait, barrier, "v_nop", "s_endpgm"];
    const machine = { processor, waveSize: isCdna ? 64 : 32 };
    const [kernel] = (await open(buildProgram(lines.join("\n"), {}, machine))).kernels;
    assert.deepEqual([...kernel.instructions()].map((each) => each.class), [...INSTRUCTION_CLASSES, "branch"]);
    const { branch: branches, lds: accesses } = instructionMix(kernel.instructions(), () => 3);
    assert.deepEqual([branches, accesses], [6, 3]);
  });
}
