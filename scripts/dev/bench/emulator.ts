/**
 * Measures the emulator's speed on compiled scalar and vector ALU code.
 *
 * @module
 */

import type { Argument } from "../../../lib/emulate/arguments.ts";
import { describeFault } from "../../../lib/emulate/fault.ts";
import { runKernel } from "../../../lib/emulate/run.ts";
import { readCodeObject } from "../../../lib/object/read.ts";
import { KERNEL_FOLDER } from "../build_fixtures.ts";

interface Workload {
  readonly object: string;
  readonly kernel: string;
  readonly args: () => Argument[];
}

const u32 = (value: number): Argument => ({ type: "u32", value });
const f32 = (value: number): Argument => ({ type: "f32", value });
const words = (length: number) => Uint32Array.from({ length }, (_, index) => Math.imul(index + 1, 0x9e3779b9));

/** Each is a loop of fixture code, run by one wave with all 32 lanes enabled. */
const WORKLOADS: Readonly<Record<string, Workload>> = {
  "scalar integer": {
    object: "integer.O2.co",
    kernel: "uniform_integers",
    args: () => [new BigUint64Array(2), { type: "u64", value: 1 }, u32(1000), u32(40_000)],
  },
  "scalar float": {
    object: "float.O2.co",
    kernel: "uniform_floats",
    args: () => [new Float32Array(1), f32(1), f32(1.61), u32(100_000)],
  },
  "vector integer": {
    object: "many_registers.co",
    kernel: "many_registers",
    args: () => [words(32), words(32), u32(2000)],
  },
  "vector, long loop": { object: "long_branch.co", kernel: "long_branch", args: () => [words(32), words(32), u32(50)] },
};

/** Wave instructions a second by workload, loading and decoding included, from the best of `rounds` runs. */
export function measureEmulator(rounds: number = 3): Record<string, number> {
  const byWorkload: Record<string, number> = {};
  for (const [name, { object, kernel, args }] of Object.entries(WORKLOADS)) {
    const parsed = readCodeObject(Deno.readFileSync(KERNEL_FOLDER + object));
    let executed = 0, seconds = Infinity;
    for (let round = 0; round < rounds; round++) {
      const start = performance.now();
      const launch = { kernel, groups: 1, groupSize: 32, args: args(), findHazards: false };
      const { instructions, fault } = runKernel(parsed, launch);
      if (fault) throw new Error(`Cannot measure ${kernel}: ${describeFault(fault)}`);
      seconds = Math.min(seconds, (performance.now() - start) / 1000);
      executed = instructions;
    }
    byWorkload[name] = executed / seconds;
  }
  return byWorkload;
}
