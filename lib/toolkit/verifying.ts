/**
 * The verifier, for scripts.
 *
 * @module
 */

import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import type { Audit } from "../rewrite/audit.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { describeNote, type ExecutionNote, type ExecutionOptions, type GivenLaunch } from "../verify/execute/types.ts";
import { describeViolation } from "../verify/verify.ts";
import type { FindOptions } from "./finding.ts";
import type { FolderCheck, PathCheck } from "./folder_checks.ts";
import type { FolderVerdict } from "./folder_verdict.ts";
import { LAUNCH_OPTIONS, launchOf, pathsIn, planOptionsOf } from "./options.ts";
import { type Check, checkPair, type PairSettings } from "./pair_checks.ts";
import { loadPlans, type PlanOptions, type Plans } from "./plans.ts";
import { about, type FileSource, readPair } from "./sources.ts";

export type { Audit, Check, FolderCheck, FolderVerdict, PathCheck };
export { describeNote, describeViolation };
export { describeUncompared } from "../verify/execute/types.ts";

/** The options of `hotswap verify`. Those of a launch are `exec`'s, but no buffer is written. */
export interface VerifyOptions
  extends PlanOptions, FindOptions, Partial<GivenLaunch>, Pick<ExecutionOptions, "seed" | "states" | "stepBudget"> {
  /** Whether both objects are also run in the emulator. The default is true. */
  readonly execute?: boolean;
}

/** The options of `hotswap verify` for two folders, and a callback in place of its printing. */
export interface VerifyFoldersOptions extends Omit<VerifyOptions, keyof FindOptions | keyof GivenLaunch> {
  /** Patterns of the files and folders to pass over. */
  readonly exclude?: readonly string[];
  /** Called for each object, and for all that is missing, changed, skipped or broken. */
  readonly onEntry?: (check: FolderCheck) => void;
}

export interface Violation {
  /** From execution: `failed-execution`, or `incomplete-execution` for what had to be run and could not be. */
  readonly kind: string;
  /** In a container. Undefined for the kind `changed-container`, which is about what lies around the objects. */
  readonly member?: string;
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
  readonly notCompared: readonly { readonly kernel: string; readonly member?: string; readonly reason: string }[];
}

const EXECUTION_OPTIONS = ["seed", "states", "stepBudget"] as const;

/**
 * Checks a rewrite from the two objects or containers, statically and in the emulator. Give the options that it was made with, if
 * they skip a fix or have a pass that declares changes. With no such option, an output of `fix`, `patch` or `profile` is checked as one.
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
 * @throws {InputError} If `rewritten` was made from another object, if there are no rules for its processor, if a given
 * recipe is for none of the objects, or if the launch does not suit the kernel.
 */
export async function verify(
  old: FileSource,
  rewritten: FileSource,
  options: VerifyOptions = {},
): Promise<Verdict> {
  const verdicts: Omit<Verdict, "isSound">[] = [];
  for await (const check of verifyEach(old, rewritten, options)) {
    const { member } = check;
    if (check.kind === "error") throw about(member ?? "", check.error);
    const { violations, notCompared } = check.kind === "object"
      ? verdictOf(check.audit, check.rewritten.bytes)
      : { violations: check.differences.map((text) => violation("changed-container", {}, text)), notCompared: [] };
    const placed = <T>(each: T): T => member === undefined ? each : { ...each, member };
    verdicts.push({ violations: violations.map(placed), notCompared: notCompared.map(placed) });
  }
  const violations = verdicts.flatMap((each) => each.violations);
  return { isSound: violations.length === 0, violations, notCompared: verdicts.flatMap((each) => each.notCompared) };
}

/**
 * `verify`, one object at a time and with all that was found, as `hotswap verify --json` prints it. An error in one
 * object does not stop the others.
 *
 * @throws {InputError} If the files do not pair up, a given recipe is for none of their objects, or no object
 * has the kernel of the launch.
 */
export async function* verifyEach(
  old: FileSource,
  rewritten: FileSource,
  options: VerifyOptions = {},
): AsyncGenerator<Check, void> {
  const { plans, settings } = await prepare(options, ["member", "onNotice", ...LAUNCH_OPTIONS]);
  const files = readPair(old, rewritten);
  const { hasChecked, isLaunched, copies } = yield* checkPair(files, plans, settings);
  if (options.recipe !== undefined && !hasChecked) copies.require();
  const { launch } = settings;
  if (launch !== undefined && !isLaunched) {
    const kernel = launch.kernel === undefined ? "" : ` named ${launch.kernel}`;
    const processors = plans.namedProcessors.join(" or ");
    throw new InputError(
      printable(`Nothing was launched: ${files[0].path || "the source"} has no ${processors} kernel${kernel}`),
    );
  }
}

/**
 * Does what `hotswap verify` does with two folders. It checks every code object, and that nothing else is missing or
 * changed, and says whether the new folder is fit to deploy. A failure in one file does not stop the others.
 *
 * ```ts
 * import { verifyFolders } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { fitness } = await verifyFolders("fixtures/containers", "fixtures/containers", { execute: false });
 * assert.deepEqual([fitness.status, fitness.obstacles[0].kind], ["unfit", "not-rewritten"]);
 * ```
 *
 * @throws {InputError} For a mistake in the recipe or the options, or if a folder cannot be listed.
 */
export async function verifyFolders(
  old: string,
  rewritten: string,
  options: VerifyFoldersOptions = {},
): Promise<FolderVerdict> {
  const { plans, settings } = await prepare(options, ["exclude", "onEntry"]);
  const { FolderChecker } = await import("./folder_checks.ts");
  const { FolderTotals } = await import("./folder_verdict.ts");
  const checker = new FolderChecker(...pathsIn([old, rewritten]) as [string, string], plans, settings);
  const totals = new FolderTotals(plans);
  for (const { old, now, checks } of await checker.paths([options.exclude ?? []].flat())) {
    for await (const check of checks) {
      totals.add(check);
      options.onEntry?.(check);
    }
    if ((old ?? now)!.kind !== "folder") totals.endFile({ old: old?.size ?? 0, new: now?.size ?? 0 });
  }
  return totals.finish();
}

/** `own` names the options that the caller has besides those of the recipe and of execution. */
async function prepare(
  options: VerifyOptions,
  own: readonly string[],
): Promise<{ plans: Plans; settings: PairSettings }> {
  const planOptions = planOptionsOf(options, ["execute", ...EXECUTION_OPTIONS, ...own]);
  const plans = await loadPlans(planOptions);
  // How code was placed says nothing of what a rewrite was for.
  const { placement: _placement, farJump: _farJump, sgprPolicy: _sgprPolicy, ...purpose } = planOptions;
  const hasPurpose = Object.values({ ...purpose, ownCallers: undefined }).some((value) => value !== undefined);
  const { execute = true, seed, states, stepBudget, member, onNotice } = options;
  const needless = [...EXECUTION_OPTIONS, ...LAUNCH_OPTIONS].find((name) => !execute && options[name] !== undefined);
  if (needless !== undefined) throw new InputError(`The option ${needless} cannot go with execute: false`);
  const execution = execute && { seed, states, stepBudget };
  return { plans, settings: { hasPurpose, execution, launch: launchOf(options), member, onNotice } };
}

function verdictOf(
  { status, lineage, static: verdict, execution }: Audit,
  bytes: Uint8Array,
): Omit<Verdict, "isSound"> {
  if (status === "untouched") return { violations: [], notCompared: [] };
  const rewritten = readCodeObject(bytes);
  if (lineage !== undefined && provenanceOf(rewritten) !== undefined) {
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
  const notCompared = execution === undefined && lineage === undefined
    ? rewritten.kernels.map(({ name }) => ({ kernel: name, reason: "execute is false" }))
    : notRun.filter(({ subject }) => subject === "kernel").map(({ kernel, reason }) => ({ kernel: kernel!, reason }));
  return { violations, notCompared };
}

function violation(kind: string, { kernel, address, oldAddress }: Partial<ExecutionNote>, message: string): Violation {
  return { kind, kernel, address, oldAddress, message };
}
