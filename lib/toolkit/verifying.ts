/**
 * The verifier, for scripts.
 *
 * @module
 */

import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import { auditPair } from "../rewrite/audit.ts";
import { InputError } from "../support/errors.ts";
import { describeNote, type ExecutionNote, type ExecutionOptions, type GivenLaunch } from "../verify/execute/types.ts";
import { describeViolation } from "../verify/verify.ts";
import { type ObjectSource, sourceOf } from "./objects.ts";
import { plansFor, type RewriteOptions } from "./rewriting.ts";

/** The options of `hotswap verify`. Those of a launch are `exec`'s, but no buffer is written. */
export interface VerifyOptions
  extends RewriteOptions, Partial<GivenLaunch>, Pick<ExecutionOptions, "seed" | "states" | "stepBudget"> {
  /** Whether both objects are also run in the emulator. The default is true. */
  readonly execute?: boolean;
}

export interface Violation {
  /** From execution: `failed-execution`, or `incomplete-execution` for what had to be run and could not be. */
  readonly kind: string;
  readonly kernel: string | undefined;
  /** In the new object, and in the old. */
  readonly address: number | undefined;
  readonly oldAddress: number | undefined;
  /** One line that says all of this, and what is wrong. */
  readonly message: string;
}

export interface Verdict {
  /** Whether there are no violations. */
  readonly isSound: boolean;
  readonly violations: readonly Violation[];
  /** The kernels whose results were not compared, and why. A launch with real arguments gets one compared. */
  readonly notCompared: readonly { readonly kernel: string; readonly reason: string }[];
}

const LAUNCH_OPTIONS = ["kernel", "groups", "groupSize", "clusterSize", "args", "dynamicLds", "stackBytes"] as const;
const EXECUTION_OPTIONS = ["seed", "states", "stepBudget", ...LAUNCH_OPTIONS] as const;

/**
 * Checks a rewrite from the two objects, statically and in the emulator. Give the options that it was made with, if
 * they skip a fix or have a pass that declares changes.
 *
 * ```ts
 * import { open, rewrite, verify } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const { bytes } = await rewrite(object, { skip: ["ds-2addr"] });
 * assert.equal((await verify(object, bytes!, { skip: ["ds-2addr"] })).isSound, true);
 * assert.equal((await verify(object, bytes!)).violations[0].kind, "erratum");
 * ```
 *
 * @throws {InputError} If `rewritten` was made from another object, if there are no rules for its processor, or if the
 * launch does not suit the kernel.
 */
export async function verify(
  old: ObjectSource,
  rewritten: ObjectSource,
  options: VerifyOptions = {},
): Promise<Verdict> {
  const [source, { bytes }] = [sourceOf(old), sourceOf(rewritten)];
  const plan = (await plansFor(options, ["execute", ...EXECUTION_OPTIONS])).planFor(source);
  const { execute = true, seed, states, stepBudget } = options;
  const needless = EXECUTION_OPTIONS.find((name) => !execute && options[name] !== undefined);
  if (needless !== undefined) throw new InputError(`The option ${needless} cannot go with execute: false`);
  const { lineage, static: verdict, execution } = await auditPair(
    source.bytes,
    bytes,
    plan,
    execute && { seed, states, stepBudget, launch: launchOf(options) },
  );
  if (lineage !== undefined && provenanceOf(readCodeObject(bytes)) !== undefined) {
    throw new InputError("Cannot verify the rewrite: it was made from another object");
  }
  const notRun = execution?.notRun ?? [];
  const violations: Violation[] = [
    ...lineage === undefined ? [] : [violation("bad-map", {}, lineage)],
    ...(verdict?.violations ?? []).map((each) => violation(each.kind, each, describeViolation(each))),
    ...(execution?.failures ?? []).map((note) => violation("failed-execution", note, describeNote(note))),
    ...notRun.filter(({ isRequired }) => isRequired)
      .map((note) => violation("incomplete-execution", note, describeNote(note))),
  ];
  const notCompared = execute
    ? notRun.filter(({ subject }) => subject === "kernel").map(({ kernel, reason }) => ({ kernel: kernel!, reason }))
    : readCodeObject(bytes).kernels.map(({ name }) => ({ kernel: name, reason: "execute is false" }));
  return { isSound: violations.length === 0, violations, notCompared };
}

function launchOf(options: VerifyOptions): GivenLaunch | undefined {
  if (LAUNCH_OPTIONS.every((name) => options[name] === undefined)) return undefined;
  const { kernel, groups, groupSize, clusterSize, args, dynamicLds, stackBytes } = options;
  if (groups === undefined || groupSize === undefined) throw new InputError("A launch needs groups and groupSize");
  return { kernel, groups, groupSize, clusterSize, args, dynamicLds, stackBytes };
}

function violation(kind: string, { kernel, address, oldAddress }: Partial<ExecutionNote>, message: string): Violation {
  return { kind, kernel, address, oldAddress, message };
}
