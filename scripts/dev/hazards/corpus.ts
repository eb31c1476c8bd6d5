/**
 * Builds other people's OpenCL programs for `deno task hazards`: `deno run -A corpus.ts ROOT OUT [MACHINE...]`. ROOT is
 * where Debian's `piglit` and `hashcat-data` are installed or unpacked. OUT gets a folder for each machine.
 *
 * @module
 */

import { mkdirSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { sampleOf } from "../bench/measure.ts";
import { LIBCLC } from "../build_fixtures.ts";
import { type Machine, MACHINES } from "./machines.ts";

const HASHCAT_PROGRAMS = 20;

const [root, out, ...names] = Deno.args;
if (out === undefined) {
  console.error("Usage: corpus.ts ROOT OUT [MACHINE...]");
  Deno.exit(2);
}
const piglit = join(root, "usr/lib/x86_64-linux-gnu/piglit/tests/cl/program/execute");
const hashcat = join(root, "usr/share/hashcat/OpenCL");

/** What hashcat's host code defines. */
const HASHCAT_FLAGS = [
  ...["KERNEL_STATIC", "XM2S(x)=#x", "M2S(x)=XM2S(x)", `INCLUDE_PATH=${hashcat}`, "VENDOR_ID=1", "DEVICE_TYPE=4"],
  ...["VECT_SIZE=1", "LOCAL_MEM_TYPE=1", "DGST_ELEM=4", "DGST_R0=0", "DGST_R1=3", "DGST_R2=2", "DGST_R3=1"],
].map((definition) => `-D${definition}`);

function filesIn(folder: string, pattern: RegExp): string[] {
  return readdirSync(folder).filter((name) => pattern.test(name)).sort().map((name) => join(folder, name));
}

function nameOf({ processor, waveSize, isExpert }: Machine): string {
  return `${processor}-${isExpert ? "expert" : `wave${waveSize}`}`;
}

function build(source: string, machine: Machine, folder: string): boolean {
  const args = [
    ...["-x", "cl", "--target=amdgcn-amd-amdhsa", `-mcpu=${machine.processor}`, "-nogpulib", ...LIBCLC, "-O2", "-w"],
    ...machine.waveSize === 64 ? ["-mwavefrontsize64"] : [],
    ...machine.isExpert ? ["-mllvm", "-amdgpu-expert-scheduling-mode"] : [],
    ...source.startsWith(hashcat) ? HASHCAT_FLAGS : [],
    ...["-mllvm", "-amdgpu-internalize-symbols", source, "-o", join(folder, `${basename(source, ".cl")}.co`)],
  ];
  return new Deno.Command("clang-22", { args, stderr: "null" }).outputSync().success;
}

const sources = [
  ...filesIn(piglit, /\.cl$/),
  ...sampleOf(filesIn(hashcat, /^m0\d+_a3-optimized\.cl$/), HASHCAT_PROGRAMS),
];
for (const machine of MACHINES.filter(({ xnack }) => xnack === undefined)) {
  if (names.length > 0 && !names.includes(nameOf(machine))) continue;
  const folder = join(out, nameOf(machine));
  mkdirSync(folder, { recursive: true });
  console.log(
    `${folder}: ${sources.filter((source) => build(source, machine, folder)).length} of ${sources.length} built`,
  );
}
