/**
 * Checks a file against its source: what lies around the code objects, and then each of them under its plan.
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
import type { Plans } from "../recipe/plans.ts";
import type { Audit, ExecuteOptions } from "../rewrite/audit.ts";
import { fixingPlan, type Plan, uniformPlan } from "../rewrite/plan.ts";
import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching } from "../support/kernel_names.ts";
import type { GivenLaunch } from "../verify/execute/types.ts";
import { type FindOptions, findPairs, type FoundObject } from "./finding.ts";
import { about, contentsOf, type ReadFile } from "./sources.ts";

export interface ObjectCheck extends Place {
  readonly kind: "object";
  readonly audit: Audit;
  /** That it was checked under. Undefined for a copy that the recipe is not for. */
  readonly plan?: Plan;
  readonly old: FoundObject;
  readonly rewritten: FoundObject;
}

/** About the new file. `container` comes first, and only if the two differ outside their code objects. */
export type Check =
  | Place & { readonly kind: "container"; readonly differences: readonly string[] }
  | ObjectCheck
  | Place & { readonly kind: "error"; readonly error: unknown };

export interface PairSettings extends FindOptions {
  /** Whether the user said what the rewrite was for. If not, the output of another command is checked as one. */
  readonly hasPurpose: boolean;
  readonly execution: Omit<ExecuteOptions, "launch"> | false;
  readonly launch: GivenLaunch | undefined;
}

export interface PairOutcome {
  /** Whether there was any object but the `copies` that the recipe is not for. */
  readonly hasChecked: boolean;
  readonly copies: Fit;
  readonly isLaunched: boolean;
}

const FIXING_PLAN: Plan = fixingPlan({});
const PROFILING_PLAN: Plan = { ...uniformPlan([]), name: PROFILE_RECIPE_NAME, targetsA0: false, isProfile: true };

/** @throws {InputError} If the files do not pair up. */
export async function* checkPair(
  [oldFile, newFile]: readonly [ReadFile, ReadFile],
  plans: Plans,
  { hasPurpose, execution, launch: given, member, onNotice }: PairSettings,
): AsyncGenerator<Check, PairOutcome> {
  const { auditPair } = await import("../rewrite/audit.ts");
  if (isContainer(identify(contentsOf(oldFile)).kind)) {
    const { compareContainers } = await import("../verify/container.ts");
    const found = await compareContainers(contentsOf(oldFile), contentsOf(newFile)).catch((error) => {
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
  const copies = new Fit(plans);
  for await (const [before, after] of findPairs(oldFile, newFile, { member, onNotice })) {
    const place = { path: after.path, member: after.member };
    try {
      if (!plans.isFor(before.processor) && isSameBytes(before.bytes, after.bytes)) {
        copies.add([{ status: "copied", processor: before.processor }]);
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
      const stated = plans.planFor({ path: before.path, member: before.member ?? oldFile.member });
      const plan = own === undefined ? stated : { ...own, ownCallers: stated.ownCallers };
      const audit = await auditPair(before.bytes, after.bytes, plan, execution && { ...execution, launch });
      yield { kind: "object", ...place, audit, plan, old: before, rewritten: after };
    } catch (error) {
      yield { kind: "error", ...place, error };
    }
  }
  return { hasChecked, copies, isLaunched };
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
