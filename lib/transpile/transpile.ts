/**
 * From a gfx1250 object to one for another processor: raise, lower, mend hazards, and run both.
 *
 * @module
 */

import { readCodeObject } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import type { RaiseFailure } from "../raise/failure.ts";
import { finishObject } from "../raise/finish.ts";
import { profileFor } from "../raise/profile.ts";
import { type NotRaised, type RaiseOptions, raiseToIR } from "../raise/raise.ts";
import { InputError } from "../support/errors.ts";
import { nameToLaunch } from "../support/kernel_names.ts";
import { counted } from "../support/text.ts";
import type { GivenLaunch } from "../verify/execute/types.ts";
import { PortComparer } from "../verify/port/compare.ts";
import type { KernelComparison, PortOptions } from "../verify/port/types.ts";
import { mendHazards } from "./hazards.ts";
import { type Llvm, LoweringError } from "./llvm.ts";
import { lowerInParts, type Workshop } from "./lower.ts";
import { mend } from "./mend.ts";
import { Slots } from "./slots.ts";

/** A `launch` for a kernel that is not transpiled is ignored. */
export interface TranspileOptions extends RaiseOptions, PortOptions {
  readonly to: string;
  /** Default: true. */
  readonly execute?: boolean;
}

export interface Transpiled {
  readonly ok: true;
  readonly bytes: Uint8Array;
  readonly kernels: readonly string[];
  /** By rule, the errors that `check` found in LLVM's output. None is left. */
  readonly mended: Readonly<Record<string, number>>;
  /** One for each kernel. */
  readonly comparisons: readonly KernelComparison[];
}

/** How many kernels have passed each stage. The first grows as objects are read. */
export type KernelProgress = Readonly<Record<"raised" | "lowered" | "checked", number>>;

/** @throws {InputError} If the launch does not suit its kernel. */
export async function transpile(
  bytes: Uint8Array,
  options: TranspileOptions,
  llvm: Llvm,
  workshop: Workshop = { slots: new Slots(1) },
): Promise<Transpiled | NotRaised> {
  let source: CodeObject;
  try {
    source = readCodeObject(bytes);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ok: false, failures: [{ reason: "bad-input", detail: error.message }] };
  }
  // A library's object may hold only variables.
  const raised = raiseToIR(bytes, { ...options, kernels: options.kernels ?? source.kernels.map(({ name }) => name) });
  if (!raised.ok) return { ok: false, failures: raised.failures };
  const { kernels } = raised, launch = options.launch && namedLaunch(options.launch, kernels);
  const profile = profileFor(options.to, options.waveSize)!;
  const refuse = (failures: readonly RaiseFailure[]): NotRaised => ({
    ok: false,
    failures: failures.map((failure) => ({ ...failure, source: source.processor, target: profile.name })),
  });
  workshop.count?.("raised", kernels.length);

  const linked = await lowerInParts(raised, profile, llvm, workshop);
  if (Array.isArray(linked)) return refuse(linked);
  const finished = finishObject(source, linked, kernels, profile);
  if (!finished.ok) return finished;
  let built: Uint8Array;
  try {
    built = await mend(finished.bytes, profile);
  } catch (error) {
    if (!(error instanceof LoweringError)) throw error;
    return refuse([{ reason: "lowering-failed", detail: error.message }]);
  }
  const { bytes: output, mended, failures } = await mendHazards(built);
  if (failures.length > 0) return refuse(failures);

  const comparisons = await compareKernels(source, output, kernels, { ...options, launch }, workshop);
  const objections = comparisons.flatMap(objectionsTo);
  return objections.length > 0 ? refuse(objections) : { ok: true, bytes: output, kernels, mended, comparisons };
}

function namedLaunch(launch: GivenLaunch, kernels: readonly string[]): GivenLaunch {
  if (launch.kernel !== undefined) return { ...launch, kernel: nameToLaunch(launch.kernel, kernels) ?? launch.kernel };
  if (kernels.length <= 1) return { ...launch, kernel: kernels[0] };
  throw new InputError(`Name the kernel to launch: the object has ${counted(kernels.length, "kernel")}`);
}

async function compareKernels(
  source: CodeObject,
  output: Uint8Array,
  kernels: readonly string[],
  options: TranspileOptions,
  { count }: Workshop,
): Promise<KernelComparison[]> {
  if (options.execute === false) {
    count?.("checked", kernels.length);
    const nothing = { isGiven: false, launches: 0, words: 0, inexactWords: 0 };
    return kernels.map((kernel) => ({ kernel, status: "not-compared", reason: "execution is turned off", ...nothing }));
  }
  const comparer = new PortComparer(source, readCodeObject(output), options);
  const comparisons: KernelComparison[] = [];
  for (const kernel of kernels) {
    comparisons.push(comparer.compare(kernel));
    count?.("checked", 1);
    // Other objects' tools are started only while this thread is idle.
    await new Promise((resume) => setTimeout(resume));
  }
  return comparisons;
}

/** The user asked for a given launch to be compared, so one that cannot be is no pass. */
function objectionsTo({ kernel, status, reason, isGiven }: KernelComparison): RaiseFailure[] {
  const launch = isGiven ? "the given launch" : "invented arguments";
  if (status === "different") return [{ reason: "different-results", kernel, detail: `on ${launch}, ${reason}` }];
  return status === "not-compared" && isGiven ? [{ reason: "launch-not-compared", kernel, detail: reason! }] : [];
}
