/** What the output has besides its kernels' work: metadata, and what the target needs of every kernel. */

import assert from "node:assert/strict";
import { decode } from "@msgpack/msgpack";
import { metadataNotes } from "../../lib/object/metadata.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { rewrite } from "../../mod.ts";
import { llvm } from "../support/llvm.ts";
import {
  GFX1250,
  kernels,
  loweredFromPortableIr,
  outputOf,
  program,
  transpiled,
  transpilerTest,
  WAVE32,
} from "./support.ts";

const metadataOf = (bytes) =>
  decode(readCodeObject(bytes).sections.flatMap((section) => metadataNotes(bytes, section))[0].document);

const ANNOTATED = `
.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
.globl k
.p2align 8
.type k,@function
k:
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 99
  .amdhsa_next_free_sgpr 8
  .amdhsa_wavefront_size32 1
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.printf: ["1:1:4:%d"]
vendor.top: 5
amdhsa.kernels:
  - { .name: k, .symbol: k.kd, .sgpr_count: 8, .vgpr_count: 99, .kernarg_segment_size: 0, .kernarg_segment_align: 8,
      .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 32, .max_flat_workgroup_size: 64,
      .kind: init, .reqd_workgroup_size: [64, 1, 1], .cluster_dims: [2, 1, 1], .vendor_key: [1, two] }
.end_amdgpu_metadata`;

transpilerTest("metadata is carried over whole, less what the target changes", async () => {
  const folder = Deno.makeTempDirSync();
  llvm("llvm-mc", ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-filetype=obj", "-o", `${folder}/o`], ANNOTATED);
  llvm("ld.lld", ["-shared", `${folder}/o`, "-o", `${folder}/co`]);
  const source = Deno.readFileSync(`${folder}/co`);
  Deno.removeSync(folder, { recursive: true });

  const top = metadataOf(await transpiled(source, { to: "gfx942" })), [kernel] = top["amdhsa.kernels"];
  assert.deepEqual([top["amdhsa.printf"], top["vendor.top"]], [["1:1:4:%d"], 5]);
  assert.match(top["amdhsa.target"], /gfx942$/);
  const keys = [".kind", ".reqd_workgroup_size", ".vendor_key", ".cluster_dims", ".wavefront_size", ".vgpr_count"];
  assert.deepEqual(keys.map((key) => kernel[key]), ["init", [64, 1, 1], [1, "two"], undefined, 64, 0]);
  assert.deepEqual(metadataOf(await transpiled(source, GFX1250))["amdhsa.kernels"][0][".cluster_dims"], [2, 1, 1]);
});

transpilerTest("a workgroup on RDNA4 runs on one compute unit, whose cache its waves share as on gfx1250", async () => {
  const source = program(kernels({ k: "v_mov_b32 v3, v2" })), WGP_MODE = 1 << 29;
  for (const build of [transpiled, loweredFromPortableIr]) {
    assert.equal(readCodeObject(await build(source, WAVE32)).kernels[0].descriptor.rsrc1 & WGP_MODE, 0);
  }
});

transpilerTest("a kernel for gfx1250 starts with an entry prologue", async () => {
  const source = program(kernels({ k: "v_mov_b32 v3, v2" }));
  const lacksOne = async (bytes) =>
    (await rewrite(bytes, { passes: ["entry-prologue"] })).sites.some(({ pass }) => pass === "entry-prologue");
  assert.deepEqual([await lacksOne(source), await lacksOne(await transpiled(source, GFX1250))], [true, false]);
});

transpilerTest(
  "a kernel with no code, as compilers make of an unreachable one, faults only if it is launched",
  async () => {
    const output = await transpiled(program(".kernel returns\ns_endpgm\n.kernel unreachable\ns_nop 0"), WAVE32);
    assert.ok(outputOf(output, { kernel: "returns" }).every((word) => word === 0));
    assert.throws(() => outputOf(output, { kernel: "unreachable" }), /trap/);
  },
);

transpilerTest("gfx950 is not given the form of v_pk_fma_f32 that it gets wrong", async () => {
  const source = program(kernels({
    k: `global_load_b64 v[4:5], v1, s[6:7] scale_offset
      global_load_b64 v[6:7], v1, s[6:7] offset:2048 scale_offset
      global_load_b64 v[8:9], v1, s[4:5] offset:4096 scale_offset
      s_wait_loadcnt 0
      v_pk_fma_f32 v[4:5], v[4:5], v[6:7], v[8:9] op_sel:[0,1,0]
      global_store_b64 v1, v[4:5], s[4:5] offset:2048 scale_offset
      v_mov_b32 v3, v2`,
  }));
  const hasForm = async (to) => {
    const { stdout } = llvm("llvm-objdump", ["-d", "-"], await transpiled(source, { to }));
    return /v_pk_fma_f32.*op_sel:\[0,1,0\]/.test(stdout);
  };
  assert.deepEqual([await hasForm("gfx942"), await hasForm("gfx950")], [true, false]);
});
