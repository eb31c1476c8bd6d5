import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject, sectionWords } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";
import { compile, inspectWith, NOP } from "./support.ts";

const flagsOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset).getUint32(48, true);

llvmTest("the header's features are read, and built, as clang writes them", () => {
  // Target, xnack, sramecc, generic version.
  const cases = [
    ["gfx942", "any", "any", 0],
    ["gfx90a:sramecc+:xnack-", "off", "on", 0],
    ["gfx950:sramecc-:xnack+", "on", "off", 0],
    ["gfx9-4-generic", "any", "any", 1],
    ["gfx12-generic", "unsupported", "unsupported", 1],
  ];
  for (const [target, ...expected] of cases) {
    const compiled = compile(["kernel void k() {}"], [`-mcpu=${target}`]);
    const object = readCodeObject(compiled);
    const { processor, xnack, sramecc } = object;
    assert.equal(object.target, `amdgcn-amd-amdhsa--${target}`);
    assert.deepEqual([xnack, sramecc, object.genericVersion], expected, target);
    assert.equal(flagsOf(buildObject({ processor, xnack, sramecc })), flagsOf(compiled), target);
  }
});

llvmTest("a CDNA descriptor is read, and built, as clang writes it", () => {
  const source = `kernel void k(global int *p, int n) { *p = n; __asm volatile("" ::: "v70", "a20", "s44"); }`;
  for (const processor of ["gfx90a", "gfx942", "gfx950", "gfx9-4-generic"]) {
    const compiled = compile([source], [`-mcpu=${processor}`, "-mllvm", "-amdgpu-kernarg-preload-count=2"]);
    const [{ descriptor, sgprCount, vgprCount }] = readCodeObject(compiled).kernels;
    const { waveSize, accumOffset, allocatedVgprs, allocatedSgprs, preloadCount, preloadOffset } = descriptor;
    assert.deepEqual(
      { waveSize, accumOffset, allocatedVgprs, allocatedSgprs, preloadCount, preloadOffset },
      { waveSize: 64, accumOffset: 72, allocatedVgprs: 96, allocatedSgprs: 64, preloadCount: 3, preloadOffset: 0 },
      processor,
    );
    const kernels = [{ name: "k", sgprCount, vgprCount, accumOffset, preloadCount }];
    const [built] = readCodeObject(buildObject({ processor, code: [NOP], kernels })).kernels;
    for (const field of ["rsrc1", "rsrc3", "kernargPreload"]) {
      assert.equal(built.descriptor[field], descriptor[field], field);
    }
  }
});

Deno.test("a processor with one wave size has it whatever the descriptor says", () => {
  const read = (processor, properties) =>
    readCodeObject(buildObject({ processor, code: [NOP], kernels: [{ name: "k", descriptor: { properties } }] }))
      .kernels[0].descriptor;
  assert.equal(read("gfx942", 1 << 10).waveSize, 64);
  const { waveSize, allocatedVgprs, accumOffset, allocatedSgprs } = read("gfx12-5-generic", 0);
  assert.deepEqual([waveSize, allocatedVgprs, accumOffset, allocatedSgprs], [32, 32, undefined, undefined]);
});

llvmTest("buildProgram() builds for CDNA, and the writer moves the AGPRs and raises the counts", () => {
  const text = ".kernel k sgprs=16 vgprs=24 accum=8 preload=4\nv_accvgpr_write_b32 a15, v7\ns_endpgm";
  const object = readCodeObject(buildProgram(text, {}, { processor: "gfx942" }));
  assert.equal(sectionWords(object, object.codeSections[0]).at(-1), NOP);
  const kernels = new Map([[object.kernels[0], { accumOffset: 12, vgprCount: 28, sgprCount: 20 }]]);
  const listing = inspectWith(
    "llvm-objdump",
    ["-D", "-j", ".text", "-j", ".rodata"],
    writeCodeObject(object, { kernels }).bytes,
  );
  const expected = ["a15, v7", "accum_offset 12", "next_free_vgpr 32", "next_free_sgpr 24", "kernarg_preload_length 4"];
  assert.deepEqual(expected.filter((line) => !listing.includes(line)), []);
});
