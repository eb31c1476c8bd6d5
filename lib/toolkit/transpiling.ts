/**
 * Making an object for another GPU.
 *
 * @module
 */

import type { TranspileEntry, TranspileRun, TranspileRunOptions } from "../batch/run_transpile.ts";
import type { TranspileSetup } from "../batch/transpile_file.ts";
import type { RaiseFailure, RaiseOptions } from "../raise/raise.ts";
import { InputError } from "../support/errors.ts";
import { findLlvm } from "../transpile/llvm.ts";
import { Slots } from "../transpile/slots.ts";
import type { KernelProgress, Transpiled } from "../transpile/transpile.ts";
import type { ExecutionOptions, GivenLaunch } from "../verify/execute/types.ts";
import type { KernelComparison } from "../verify/port/types.ts";
import { checkOptions, LAUNCH_OPTIONS, launchOf, pathsIn } from "./options.ts";
import { type FileSource, readSource } from "./sources.ts";

export type { KernelComparison, KernelProgress, TranspileEntry, TranspileRun };
export type { TranspiledFile } from "../batch/run_transpile.ts";

/** Those of a launch are `verify`'s: `kernel` is the one to launch, and `kernels` are those to transpile. */
export interface TranspileOptions
  extends RaiseOptions, Partial<GivenLaunch>, Pick<ExecutionOptions, "seed" | "stepBudget"> {
  /** The processor that the output is for: gfx1250, gfx1200, gfx1201, gfx942 or gfx950. */
  readonly to: string;
  /** Of a container, only the object with this path. The output is then a bare object. */
  readonly member?: string;
  /** The folder that has LLVM's tools, if they are not on PATH. */
  readonly llvm?: string;
  /** Whether each kernel is run beside its source in the emulator, and refused if they differ. The default is true. */
  readonly execute?: boolean;
  /** How many of LLVM's tools may run at once. The default is one per core, up to 8. */
  readonly jobs?: number;
  readonly onProgress?: (progress: KernelProgress) => void;
}

/** The options of `hotswap transpile`, and a callback in place of its printing. */
export interface TranspileFilesOptions extends TranspileOptions, TranspileRunOptions {}

/** Over all the members of a container. Each of its comparisons and failures also names its `member`. */
export type TranspileResult =
  | Omit<Transpiled, "comparisons"> & {
    readonly comparisons: readonly (KernelComparison & { readonly member?: string })[];
    readonly notices: readonly string[];
  }
  | { readonly ok: false; readonly failures: readonly (RaiseFailure & { readonly member?: string })[] };

const MOST_DEFAULT_JOBS = 8;
const EXECUTION_OPTIONS = ["seed", "stepBudget", ...LAUNCH_OPTIONS] as const;
const OPTIONS = ["to", "waveSize", "kernels", "member", "llvm", "execute", "jobs", "onProgress", ...EXECUTION_OPTIONS];
const RUN_OPTIONS = ["output", "outDir", "inPlace", "dryRun", "exclude", "onFile", "onWarning", "stdout"];

/**
 * Makes an object for another GPU from a gfx1250 one, with the same kernel names and arguments, and checks it. A container
 * comes back with such an object added beside each gfx1250 one. It runs `opt`, `llc` and `ld.lld` from LLVM 22 in
 * temporary folders. A kernel that is refused is a result, not an error.
 *
 * ```ts ignore
 * import { exec, open, transpile } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const result = await transpile(await open("fixtures/kernels/launch.O2.co"), { kernels: ["saxpy"], to: "gfx1201" });
 * assert.ok(result.ok && result.comparisons[0].status === "same");
 * const y = Float32Array.of(1);
 * const args = [y, Float32Array.of(10), { type: "f32", value: 3 }, { type: "u32", value: 1 }] as const;
 * exec(result.bytes, { groups: 1, groupSize: 32, args });
 * assert.deepEqual([(await open(result.bytes)).processor, y[0]], ["gfx1201", 31]);
 * ```
 *
 * @throws {InputError} If LLVM is missing or too old, the launch suits no kernel, or a container cannot take the code.
 */
export async function transpile(source: FileSource, options: TranspileOptions): Promise<TranspileResult> {
  checkOptions(options, OPTIONS);
  const { bytes, member } = readSource(source);
  const setup = await setupFor(member === undefined ? options : { ...options, member: undefined });
  return await (await import("../batch/transpile_bytes.ts")).transpileBytes(bytes, setup);
}

/**
 * Does what `hotswap transpile` does, to code objects, containers, folders and `-`. A file is written whole or not at
 * all, and one that fails does not stop the others.
 *
 * @throws {InputError} If LLVM is missing, for a mistake in the options or outputs that would overwrite inputs; and at
 * the end, if the inputs had no gfx1250 code, or no kernel for the launch.
 */
export async function transpileFiles(
  inputs: string | readonly string[],
  options: TranspileFilesOptions,
): Promise<TranspileRun> {
  checkOptions(options, [...OPTIONS, ...RUN_OPTIONS]);
  const [paths, setup] = [pathsIn(inputs), await setupFor(options)];
  const { runTranspile } = await import("../batch/run_transpile.ts");
  return await runTranspile(paths, { ...options, exclude: [options.exclude ?? []].flat() }, setup);
}

async function setupFor(options: TranspileOptions): Promise<TranspileSetup> {
  const { to, waveSize, kernels, member, execute = true, seed, stepBudget, onProgress } = options;
  const { jobs = Math.min(navigator.hardwareConcurrency, MOST_DEFAULT_JOBS) } = options;
  if (to === undefined) throw new InputError("Name the processor that the output is for, with the option to");
  if (!Number.isInteger(jobs) || jobs < 1) throw new InputError("The option jobs must be a whole number, at least 1");
  if (!Number.isInteger(seed ?? 1)) throw new InputError(`The seed must be an integer, not ${seed}`);
  if (!((stepBudget ?? 1) > 0)) throw new InputError(`The step budget must be positive, not ${stepBudget}`);
  const needless = EXECUTION_OPTIONS.find((name) => !execute && options[name] !== undefined);
  if (needless !== undefined) throw new InputError(`The option ${needless} cannot go with execute: false`);
  const launch = launchOf(options);
  const total = { raised: 0, lowered: 0, checked: 0 };
  const count = (stage: keyof KernelProgress, kernels: number): void => {
    total[stage] += kernels;
    onProgress?.({ ...total });
  };
  return {
    options: { to, waveSize, kernels, execute, seed, stepBudget, launch },
    member,
    jobs,
    llvm: await findLlvm(options.llvm),
    workshop: { slots: new Slots(jobs), count },
  };
}
