/** The benchmark's input is what it claims to be. */

import assert from "node:assert/strict";
import { distinctShare, withRenamedVgprs } from "../../scripts/dev/bench/distinct.ts";
import { assertSameState, kernelAround, runs, SETTINGS } from "../passes/harness.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";

const KERNEL = { vgprCount: 1024 };
const BANKED = `
  v_wmma_f32_16x16x128_fp8_fp8 v[16:23], v[34:49], v[64:79], v[16:23]
  v_dual_mul_f32 v8, v101, v106 :: v_dual_add_f32 v13, v0, v111
  v_mov_b16 v120.h, v124.l
  global_load_b128 v[200:203], v[10:11], off
  s_set_vgpr_msb 0xc9
  v_fma_f32 v20, v37, v66, v18
  v_add_nc_u64 v[22:23], v[254:255], v[2:3]
  s_set_vgpr_msb 0x55
  v_fma_f32 v37, v254, v255, v255
  s_endpgm`;
const VGPR = /v\[?(\d+)(?::(\d+)\])?(?:\.[lh])?(?: \/\*v\[?(\d+)[^*]*\*\/)?/g;

function listing(bytes) {
  return inTemporaryFolder((folder) => {
    Deno.writeFileSync(`${folder}/k.co`, bytes);
    return llvm("llvm-objdump", ["-d", `${folder}/k.co`]).stdout.match(/^\t.*?(?= *\/\/ \w+:)/gm).join("\n");
  });
}

/** Each VGPR of each operand, with its bank. */
function vgprsIn(text) {
  return [...text.matchAll(VGPR)].flatMap(([, first, last = first, physical = first]) =>
    Array.from({ length: last - first + 1 }, (_, n) => Number(physical) + n)
  );
}

/** Throws unless two listings differ only by a renaming that keeps banks and alignment. Gives how many registers moved. */
function countRenamed(old, now) {
  assert.equal(now.replace(VGPR, "v"), old.replace(VGPR, "v"));
  const renamed = vgprsIn(now);
  const names = new Map(vgprsIn(old).map((vgpr, n) => [vgpr, renamed[n]]));
  assert.deepEqual(vgprsIn(old).map((vgpr) => names.get(vgpr)), renamed);
  assert.equal(new Set(names.values()).size, names.size);
  for (const [from, to] of names) assert.deepEqual([to >> 8, to % 4], [from >> 8, from % 4]);
  return [...names].filter(([from, to]) => from !== to).length;
}

llvmTest("LLVM lists a renamed object as the same code with other VGPRs", async () => {
  const source = buildProgram(BANKED, KERNEL);
  const old = await listing(source);
  let moved = 0;
  for (let seed = 1; seed <= 6; seed++) moved += countRenamed(old, await listing(withRenamedVgprs(source, seed)));
  assert.ok(moved > 6 * 30, `${moved}`);
  for (const wrong of [old.replace("v18", "v26"), old.replace("v101", "v13"), old.replace("v101", "v102")]) {
    assert.throws(() => countRenamed(old, wrong));
  }
});

Deno.test("a renamed kernel computes what it did", () => {
  const code = "v_fma_f32 v20, v37, v66, v18\nv_add_nc_u64 v[22:23], v[254:255], v[42:43]";
  const source = kernelAround({ code }, SETTINGS["every register live"]);
  const renamed = withRenamedVgprs(source, 1);
  assert.ok(renamed.filter((byte, n) => byte !== source[n]).length > 256);
  assertSameState(runs(renamed, "b0").out, runs(source, "b0").out);
});

Deno.test("distinctShare() counts an instruction once over all files, whatever its literal", () =>
  inTemporaryFolder((folder) => {
    const paths = ["v_mov_b32 v1, 0x1234\nv_mov_b32 v1, 0x5678\nv_mov_b32 v2, v1", "v_mov_b32 v2, v1\ns_nop 0\ns_nop 0"]
      .map((text, n) => (Deno.writeFileSync(`${folder}/${n}`, buildProgram(`${text}\ns_endpgm`)), `${folder}/${n}`));
    assert.equal(distinctShare(paths), 4 / 8);
  }));
