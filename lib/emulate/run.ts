/**
 * Runs a kernel over a grid.
 *
 * ```ts ignore
 * const y = new Float32Array(100);
 * const args = [y, x, { type: "f32", value: 2 }, { type: "u32", value: 100 }] as const;
 * const { instructions, fault } = runKernel(object, { kernel: "saxpy", groups: 2, groupSize: 64, args });
 * ```
 *
 * @module
 */

import type { CodeObject } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { kernelToLaunch } from "../support/kernel_names.ts";
import { counted } from "../support/text.ts";
import type { Fault } from "./fault.ts";
import type { Hazard } from "./hazards/log.ts";
import { Watchers } from "./hazards/watchers.ts";
import { Launch, type LaunchOptions } from "./launch.ts";
import { Program } from "./program.ts";
import type { Wave } from "./wave.ts";

export interface RunOptions extends LaunchOptions {
  /** The kernel's name. It may be left out if the object has only one. */
  readonly kernel?: string;
  /** The most instructions that all waves together may execute. Default: 100 million. */
  readonly stepBudget?: number;
  /** Where the object is loaded. See `ProgramOptions`. */
  readonly base?: number;
  /** Default: true. Without it the run is faster, and its `hazards` are empty. */
  readonly findHazards?: boolean;
  /** Is given the launch when the run has ended or stopped. */
  onEnd?(launch: Launch): void;
}

export interface RunResult {
  /** Wave instructions executed, by all waves. */
  readonly instructions: number;
  /** The first fault, which ended the run. Buffers keep what was stored until then. */
  readonly fault: Fault | undefined;
  /** The rules that were broken on the way, once for each rule and instruction. They do not end a run. */
  readonly hazards: readonly Hazard[];
}

type Progress = Omit<RunResult, "hazards">;

export const DEFAULT_STEP_BUDGET = 100_000_000;

/**
 * Instructions that a wave runs before the next has its turn: 384 to 639. A fixed number can fall in step with a loop,
 * so that one wave holds a lock whenever the others run.
 */
function turnLength(turn: number): number {
  return 384 + (Math.imul(turn, 0x9e3779b1) >>> 24);
}

/** Gives the waves turns until all have ended. */
function runTogether(waves: readonly Wave[], spent: number, budget: number): Progress {
  let instructions = spent;
  let turn = 0;
  for (let live = waves; live.length > 0; live = live.filter((wave) => wave.state !== "ended")) {
    const ready = live.filter((wave) => wave.state === "running" || wave.completedBarriers.has(wave.awaitedBarrier));
    if (ready.length === 0) {
      const reason = `${counted(live.length, "wave")} left, and each waits for a barrier that nothing can complete`;
      return { instructions, fault: live[0].fault("deadlock", reason, live[0].previous) };
    }
    for (const wave of ready) {
      if (instructions >= budget) {
        const reason = `the kernel has not ended after ${counted(budget, "instruction")}`;
        return { instructions, fault: wave.fault("step-budget", reason, wave.previous) };
      }
      const before = wave.executed;
      const fault = wave.run(Math.min(turnLength(turn++), budget - instructions));
      instructions += wave.executed - before;
      if (fault) return { instructions, fault };
    }
  }
  return { instructions, fault: undefined };
}

/**
 * Clusters, or else workgroups, run one after another. Buffers are updated in place; the object's own data is fresh in
 * each run.
 *
 * @throws {InputError} If the kernel cannot be launched with these options.
 */
export function runKernel(object: CodeObject, options: RunOptions): RunResult {
  const { stepBudget = DEFAULT_STEP_BUDGET, stepping = "b0", base, findHazards = true } = options;
  const kernel = kernelToLaunch(options.kernel, object.kernels);
  const program = new Program(object, { waveSize: kernel.descriptor.waveSize, base });
  if (!(stepBudget > 0)) throw new InputError(`The step budget must be positive, not ${stepBudget}`);
  if (stepping !== "b0" && stepping !== "a0") throw new InputError(`The stepping must be a0 or b0`);
  if (stepping === "a0" && !program.family.steppings?.a0) {
    throw new InputError(`${object.processor} has no A0 stepping`);
  }
  const watchers = findHazards ? new Watchers(program.isa, stepping, object.xnack) : undefined;
  const launch = new Launch(program, kernel, options, watchers);
  let result: Progress = { instructions: 0, fault: undefined };
  for (let index = 0; index < launch.length && !result.fault; index++) {
    result = runTogether(launch.waves(index), result.instructions, stepBudget);
  }
  options.onEnd?.(launch);
  return { ...result, hazards: watchers?.log.hazards ?? [] };
}
