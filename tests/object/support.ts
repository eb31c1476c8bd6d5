import assert from "node:assert/strict";
import { sectionBytes } from "../../lib/object/read.ts";
import { nextCodeAddress } from "../../lib/object/write.ts";
import { llvm } from "../support/llvm.ts";

export const [NOP, ENDPGM] = [0xbf800000, 0xbfb00000];

/** Two kernels, a function, and a pointer to each kind of place. */
export const SAMPLE = {
  code: [...Array(63).fill(NOP), ENDPGM, NOP, ENDPGM, NOP + 1, ENDPGM],
  codeSections: { ".text.more": [NOP + 2, ENDPGM] },
  kernels: [
    { name: "a", size: 256, revision: "B0", descriptor: { rsrc3: 2 << 4 }, arguments: [{ name: "out" }] },
    { name: "b", offset: 256, size: 8, sgprCount: 106, vgprCount: 120, maxWorkgroupSize: 64, clusterDims: [2, 1, 1] },
  ],
  functions: [{ name: "f", offset: 264, size: 8 }, { name: "g", section: ".text.more", size: 8, isGlobal: true }],
  variables: [{ name: "table", size: 24, isGlobal: true }],
  rodata: [1, 2, 3],
  data: [0, 0, 0, 0, 0, 0, 0xcafe],
  bss: 5000,
  relocations: [{ section: ".text", offset: 264 }, { section: ".text.more", offset: 0 }, { section: ".bss", offset: 8 }]
    .map((target, index) => ({ at: { section: ".data", offset: 8 * index }, target })),
  unloaded: { ".debug_line": [7, 7], ".comment": [0x21] },
};

/** Changes that move one whole code section to the end of the image. */
export function moveSection(object, section = object.codeSections[0]) {
  const address = nextCodeAddress(object);
  const start = (old) =>
    old >= section.address && old < section.address + section.size ? old - section.address + address : undefined;
  return {
    appended: { address, bytes: sectionBytes(object, section), symbols: [{ name: "pool", address, size: 4 }] },
    moves: { start, size: () => undefined },
  };
}

/** Runs an LLVM tool on `bytes`, and requires that it has no complaint. */
export function inspectWith(tool, args, bytes) {
  const { code, stdout, stderr } = llvm(tool, [...args, "-"], bytes);
  assert.deepEqual([code, stderr], [0, ""]);
  return stdout;
}

/** Compiles each OpenCL C source, and links them with lld. */
export function compile(sources, flags = [], linkFlags = []) {
  const folder = Deno.makeTempDirSync();
  const run = (tool, args, stdin) => {
    const { code, stderr } = llvm(tool, args, stdin);
    assert.equal(code, 0, stderr);
  };
  try {
    const common = [
      "-x",
      "cl",
      "-cl-std=CL2.0",
      "--target=amdgcn-amd-amdhsa",
      "-mcpu=gfx1250",
      "-nogpulib",
      "-O2",
      "-c",
    ];
    const objects = sources.map((source, index) => {
      run("clang", [...common, ...flags, "-", "-o", `${folder}/${index}.o`], source);
      return `${folder}/${index}.o`;
    });
    run("ld.lld", [...(linkFlags.includes("-r") ? [] : ["-shared"]), ...linkFlags, ...objects, "-o", `${folder}/out`]);
    return Deno.readFileSync(`${folder}/out`);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}
