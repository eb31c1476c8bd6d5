import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { occupancyOf } from "../../lib/target/occupancy.ts";
import { targetFor } from "../../lib/target/targets.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { llvm } from "../support/llvm.ts";
import { testWith } from "../support/tools.ts";

const COUNT = Number(Deno.env.get("HOTSWAP_PROBES") ?? 80);
const MACHINES = [
  { cpu: "gfx1250", vgprs: 1024, lds: 320 },
  { cpu: "gfx1201", vgprs: 256, lds: 64 },
  { cpu: "gfx1200", vgprs: 256, lds: 64, features: "+cumode" },
  { cpu: "gfx1201", vgprs: 256, lds: 64, features: "+wavefrontsize64" },
  { cpu: "gfx90a", vgprs: 256, lds: 64, hasAgprs: true },
  { cpu: "gfx942", vgprs: 256, lds: 64, hasAgprs: true },
  { cpu: "gfx950", vgprs: 256, lds: 160, hasAgprs: true },
];

/** A kernel that takes random amounts of everything, small ones more often. */
function randomKernel(random, machine, n) {
  const upTo = (limit) => random.below(1 + (limit - 1 >> random.below(6)));
  const size = 1 + upTo(1024);
  const isFixed = random.below(2) === 0;
  const registers = [`v${upTo(machine.vgprs)}`, `s${random.below(102)}`, ...machine.hasAgprs ? [`a${upTo(256)}`] : []];
  return `@lds${n} = internal addrspace(3) global [${1 + upTo(machine.lds << 10)} x i8] poison
    define amdgpu_kernel void @k${n}() "amdgpu-flat-work-group-size"="${isFixed ? size : 1},${size}"
      ${isFixed ? `!reqd_work_group_size !{i32 ${size}, i32 1, i32 1}` : ""} {
      call void asm sideeffect "", "${registers.map((name) => `~{${name}}`).join()}"()
      ${random.below(2) === 0 ? `store volatile i8 0, ptr addrspace(3) @lds${n}` : ""}
      ret void
    }`;
}

for (const machine of MACHINES) {
  const { cpu, features = "" } = machine;
  testWith("llvm-22", "lld-22")(`occupancy is what llc prints, on ${cpu}${features}`, () =>
    inTemporaryFolder((at) => {
      const random = new Random(1);
      Deno.writeTextFileSync(
        `${at}/k.ll`,
        Array.from({ length: COUNT }, (_, n) => randomKernel(random, machine, n)).join("\n"),
      );
      const flags = ["-mtriple=amdgcn-amd-amdhsa", `-mcpu=${cpu}`, `-mattr=${features}`, `${at}/k.ll`];
      const { stderr } = llvm("llc", [...flags, "-filetype=obj", "-pass-remarks-analysis=kernel-resource-usage"]);
      const expected = [...stderr.matchAll(/Occupancy \[waves\/SIMD\]: (\d+)/g)].map(([, waves]) => Number(waves));
      assert.equal(expected.length, COUNT, stderr.slice(0, 500));
      llvm("ld.lld", ["-shared", `${at}/k.o`, "-o", `${at}/k.co`]);
      const object = readCodeObject(Deno.readFileSync(`${at}/k.co`));
      const target = targetFor(object);
      const all = (change) =>
        object.kernels.map((kernel) => occupancyOf({ ...target.computeUnit(kernel), ...change }, kernel, false));
      assert.deepEqual(all({}).map(({ waves }) => waves), expected);
      assert.notDeepEqual(all({ ldsBytes: 32 << 10 }).map(({ waves }) => waves), expected);
    }));
}
