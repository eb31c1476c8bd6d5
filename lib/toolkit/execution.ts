/**
 * The emulator, for scripts.
 *
 * @module
 */

import { runKernel, type RunOptions, type RunResult } from "../emulate/run.ts";
import { readCodeObject } from "../object/read.ts";
import { type ObjectSource, sourceOf } from "./objects.ts";

export type ExecOptions = Pick<
  RunOptions,
  "kernel" | "groups" | "groupSize" | "clusterSize" | "args" | "dynamicLds" | "stepping" | "stepBudget"
>;
export type ExecResult = RunResult;

/**
 * Runs a kernel in the emulator. A typed array among `args` is a buffer, and is updated in place.
 *
 * ```ts
 * import { exec, open } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/launch.O2.co");
 * const [y, x] = [Float32Array.of(1, 2), Float32Array.of(10, 20)];
 * const args = [y, x, { type: "f32", value: 3 }, { type: "u32", value: 2 }] as const;
 * const { fault } = exec(object, { kernel: "saxpy", groups: 1, groupSize: 32, args });
 * assert.deepEqual([fault, ...y], [undefined, 31, 62]);
 * ```
 *
 * @throws {InputError} If the kernel cannot be launched with these options.
 */
export function exec(object: ObjectSource, options: ExecOptions): ExecResult {
  return runKernel(readCodeObject(sourceOf(object).bytes), options);
}
