/**
 * The verifier, for scripts.
 *
 * @module
 */

import { Fit } from "../batch/fit.ts";
import { identify, isContainer } from "../container/identify.ts";
import { type Place, placeName } from "../container/place.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import { planOfPatched } from "../patch/plan.ts";
import { PROFILE_RECIPE_NAME } from "../profile/pass.ts";
import type { Audit } from "../rewrite/audit.ts";
import { fixingPlan, type Plan, uniformPlan } from "../rewrite/plan.ts";
import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { printable } from "../support/text.ts";
import { describeNote, type ExecutionNote, type ExecutionOptions, type GivenLaunch } from "../verify/execute/types.ts";
import { describeViolation } from "../verify/verify.ts";
import { type FindOptions, findPairs, type FoundObject } from "./finding.ts";
import { LAUNCH_OPTIONS, launchOf, planOptionsOf } from "./options.ts";
import { loadPlans, type PlanOptions } from "./plans.ts";
import { about, type FileSource, type ReadFile, readPair } from "./sources.ts";

export type { Audit };
export { describeNote, describeViolation };
export { describeUncompared } from "../verify/execute/types.ts";

/** The options of `hotswap verify`. Those of a launch are `exec`'s, but no buffer is written. */
export interface VerifyOptions
  extends PlanOptions, FindOptions, Partial<GivenLaunch>, Pick<ExecutionOptions, "seed" | "states" | "stepBudget"> {
  /** Whether both objects are also run in the emulator. The default is true. */
  readonly execute?: boolean;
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

/** About the new file. `container` comes first, and only if the two differ outside their code objects. */
export type Check =
  & Place
  & (
    | { readonly kind: "container"; readonly differences: readonly string[] }
    | { readonly kind: "object"; readonly audit: Audit; readonly old: FoundObject; readonly rewritten: FoundObject }
    | { readonly kind: "error"; readonly error: unknown }
  );

const FIXING_PLAN: Plan = fixingPlan({});
const PROFILING_PLAN: Plan = { ...uniformPlan([]), name: PROFILE_RECIPE_NAME, targetsA0: false, isProfile: true };
const EXECUTION_OPTIONS = ["seed", "states", "stepBudget", ...LAUNCH_OPTIONS] as const;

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
  const planOptions = planOptionsOf(options, ["execute", "member", "onNotice", ...EXECUTION_OPTIONS]);
  const plans = await loadPlans(planOptions);
  // How code was placed says nothing of what a rewrite was for.
  const { placement: _placement, farJump: _farJump, sgprPolicy: _sgprPolicy, ...purpose } = planOptions;
  const hasPurpose = Object.values(purpose).some((value) => value !== undefined);
  const { execute = true, seed, states, stepBudget, member, onNotice } = options;
  const needless = EXECUTION_OPTIONS.find((name) => !execute && options[name] !== undefined);
  if (needless !== undefined) throw new InputError(`The option ${needless} cannot go with execute: false`);
  const given = launchOf(options);
  const [oldFile, newFile] = readPair(old, rewritten);
  const { auditPair } = await import("../rewrite/audit.ts");
  if (isContainer(identify(oldFile.bytes).kind)) {
    const { compareContainers } = await import("../verify/container.ts");
    const found = await compareContainers(oldFile.bytes, newFile.bytes).catch((error) => {
      throw about(oldFile.path, error);
    });
    if (found.length > 0) {
      yield {
        kind: "container",
        path: newFile.path,
        differences: found.map(({ message }) => message),
      };
    }
  }
  let planOfFile: Promise<Plan | undefined> | undefined;
  let isLaunched = false;
  let hasChecked = false;
  const untouched = new Fit(plans);
  for await (const [before, after] of findPairs(oldFile, newFile, { member, onNotice })) {
    const place = { path: after.path, member: after.member };
    try {
      if (!plans.isFor(before.processor) && isSameBytes(before.bytes, after.bytes)) {
        untouched.add([{ status: "copied", processor: before.processor }]);
        yield { kind: "object", ...place, audit: { status: "untouched" }, old: before, rewritten: after };
        continue;
      }
      hasChecked = true;
      const launch = launchFor(before, given);
      isLaunched ||= launch !== undefined;
      // A member that needed no fix is a copy, so only the others tell what made the file.
      const own = hasPurpose
        ? undefined
        : isSameBytes(before.bytes, after.bytes)
        ? await (planOfFile ??= ownPlanOfFile(oldFile, newFile))
        : ownPlanOf(after);
      const plan = own ?? plans.planFor({ path: before.path, member: before.member ?? oldFile.member });
      const audit = await auditPair(before.bytes, after.bytes, plan, execute && { seed, states, stepBudget, launch });
      yield { kind: "object", ...place, audit, old: before, rewritten: after };
    } catch (error) {
      yield { kind: "error", ...place, error };
    }
  }
  if (options.recipe !== undefined && !hasChecked) untouched.require();
  if (given !== undefined && !isLaunched) {
    const kernel = given.kernel === undefined ? "" : ` named ${given.kernel}`;
    const processors = plans.namedProcessors.join(" or ");
    throw new InputError(
      printable(`Nothing was launched: ${oldFile.path || "the source"} has no ${processors} kernel${kernel}`),
    );
  }
}

/** The plan for an output of `check --fix`, `patch` or `profile`, which have no recipe. */
function ownPlanOf({ bytes }: FoundObject): Plan | undefined {
  const provenance = provenanceOf(readCodeObject(bytes));
  if (provenance?.recipe === PROFILING_PLAN.name) return PROFILING_PLAN;
  return provenance?.recipe === FIXING_PLAN.name ? FIXING_PLAN : provenance && planOfPatched(provenance);
}

/** Such a plan, if some objects have changed, and all of those have one. */
async function ownPlanOfFile(old: ReadFile, rewritten: ReadFile): Promise<Plan | undefined> {
  let plan: Plan | undefined;
  try {
    for await (const [before, after] of findPairs(old, rewritten)) {
      if (isSameBytes(before.bytes, after.bytes)) continue;
      if ((plan = ownPlanOf(after)) === undefined) return undefined;
    }
  } catch (error) {
    // It is reported when its object's turn comes.
    if (error instanceof InputError) return undefined;
    throw error;
  }
  return plan;
}

/** In a container, a launch is for the objects that have its kernel. An unreadable source is named as the culprit. */
function launchFor(old: FoundObject, launch: GivenLaunch | undefined): GivenLaunch | undefined {
  try {
    const { kernels } = readCodeObject(old.bytes);
    const names = kernels.map(({ name }) => name);
    const picked = launch?.kernel === undefined ? names : namesMatching(launch.kernel, names);
    return old.member !== undefined && picked.length === 0 ? undefined : launch;
  } catch (error) {
    throw about(`its source ${placeName(old)}`.trimEnd(), error);
  }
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
