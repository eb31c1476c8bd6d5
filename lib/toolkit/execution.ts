/**
 * The emulator, for scripts.
 *
 * @module
 */

import { runKernel, type RunOptions, type RunResult } from "../emulate/run.ts";
import { type Origin, originAt } from "../explain/origins.ts";
import { type TraceStep, traceStep } from "../explain/trace.ts";
import { buffersOf } from "../object/buffers.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import { type BufferContents, contentsOf } from "../profile/contents.ts";
import { checkOptions, LAUNCH_OPTIONS } from "./options.ts";
import { type FileSource, readOneObject } from "./sources.ts";

export type { Argument } from "../emulate/arguments.ts";
export { describeFault, type Fault } from "../emulate/fault.ts";
export { describeHazard, type Hazard } from "../emulate/hazards/log.ts";
export { DEFAULT_STEP_BUDGET } from "../emulate/run.ts";
export { describeOrigin } from "../explain/origins.ts";
export { describeStep } from "../explain/trace.ts";
export type { Origin, TraceStep };

export type Launch = Pick<
  RunOptions,
  "kernel" | "groups" | "groupSize" | "clusterSize" | "args" | "dynamicLds" | "stackBytes"
>;

export interface ExecOptions extends Launch, Pick<RunOptions, "stepping" | "stepBudget" | "findHazards"> {
  /** Called before each instruction of each wave, until it returns `false`. */
  trace?(step: TraceStep): unknown;
}

export interface ExecResult extends RunResult {
  /** In a rewritten object, where the instruction that faulted came from. */
  readonly origin?: Origin;
  /** If passes have added buffers to the object: what they hold after the run. */
  readonly buffers?: readonly BufferContents[];
}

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
export function exec(object: FileSource, given: ExecOptions): ExecResult {
  checkOptions(given, [...LAUNCH_OPTIONS, "stepping", "stepBudget", "findHazards", "trace"]);
  const { trace, ...options } = given;
  const code = readCodeObject(readOneObject(object).bytes);
  let isTracing = true;
  let buffers: BufferContents[] = [];
  const run = runKernel(code, {
    ...options,
    onEnd: (launch) =>
      buffers = buffersOf(code).map((each) => contentsOf(each, launch.readObject(each.address, each.size))),
    trace: trace && ((wave, instruction) => isTracing &&= trace(traceStep(wave, instruction)) !== false),
  });
  const result = buffers.length === 0 ? run : { ...run, buffers };
  const provenance = result.fault && provenanceOf(code);
  return provenance === undefined ? result : { ...result, origin: originAt(provenance, result.fault!.address) };
}
