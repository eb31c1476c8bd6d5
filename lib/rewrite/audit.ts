/**
 * The one driver of the verifier. `rewrite`, the `verify` command and the API all come here, so a plan means the same
 * to each: which errata may remain, what users' passes may change, and which stepping the output is run on.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject, sniffProcessor } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { isSameBytes } from "../support/bytes.ts";
import { sha256 } from "../support/hash.ts";
import { targetFor } from "../target/targets.ts";
import type { ExecutionOptions, ExecutionVerdict } from "../verify/execute/types.ts";
import { findFamily, rulesFor } from "../verify/families.ts";
import { lineageProblem } from "../verify/lineage.ts";
import { type Verdict, type VerifyOptions, verifyRewrite } from "../verify/verify.ts";
import { functionPlans, type Plan, planForObject } from "./plan.ts";
import { permittedErrata } from "./scan.ts";

export interface Audit {
  /**
   * `incomplete`: nothing failed, but execution could not do all that it must. That is no pass. `untouched`: the two
   * objects are the same, and for a processor with no errata to look for.
   */
  readonly status: "passed" | "untouched" | "incomplete" | "failed";
  /** Why the two objects are not a source and its rewrite. Nothing else is checked then. */
  readonly lineage?: string;
  /** The recipe that the new object names, if its hash is not that of the plan. */
  readonly otherRecipe?: string;
  /** How many errata remain because no pass was to mend them, so that the output is not fit for A0. */
  readonly errataLeft?: number;
  /** Whether it was checked as an output of `check --fix`, which runs no erratum's pass. */
  readonly isFix?: boolean;
  /** Likewise, of `patch`. With `mayRace`, the waits that only order accesses were not checked. */
  readonly patch?: { readonly mayRace: boolean };
  /** Likewise, of `profile`. */
  readonly isProfile?: boolean;
  readonly static?: Verdict;
  readonly execution?: ExecutionVerdict;
}

export type ExecuteOptions = Omit<ExecutionOptions, "declaredChanges" | "stepping">;
export type Executor = (old: Uint8Array, rewritten: Uint8Array, options: ExecutionOptions) => ExecutionVerdict;

export interface AuditOptions {
  /** Without it, only the static check runs. */
  readonly executor?: Executor;
  /** In place of what the plan permits: the engine is held to the errata that it says it left. */
  readonly mayRemain?: VerifyOptions["mayRemain"];
  readonly onChecked?: VerifyOptions["onChecked"];
}

/** Loads the emulator, which a plain rewrite does without. */
export async function loadExecutor(options: ExecuteOptions = {}): Promise<Executor> {
  const { verifyByExecution } = await import("../verify/execute/execute.ts");
  return (old, rewritten, fromPlan) => verifyByExecution(old, rewritten, { ...options, ...fromPlan });
}

/** Checks `output`, which is known to have been made from `source`. */
export function audit(source: CodeObject, output: Uint8Array, plan: Plan, options: AuditOptions = {}): Audit {
  const { executor, mayRemain: isPermitted = errataPermittedBy(plan, source) } = options;
  const declaredChanges = new Map(plan.passes.map(({ name, changes = [] }) => [name, changes]));
  let errata = 0;
  const mayRemain: VerifyOptions["mayRemain"] = (erratum, address) => {
    errata++;
    return isPermitted(erratum, address);
  };
  const verdict = verifyRewrite(source.bytes, output, {
    mayRemain,
    declaredChanges,
    ownCallers: plan.ownCallers,
    onChecked: options.onChecked,
  });
  // On A0 an erratum that the recipe leaves on purpose would stop every run.
  const stepping = plan.targetsA0 && hasErrata(source.processor) && errata === 0 ? "a0" : "b0";
  const execution = executor?.(source.bytes, output, { declaredChanges, stepping });
  const isSound = verdict.violations.length === 0;
  const isFix = plan.fixes !== undefined;
  const countsErrata = isFix || plan.patch || plan.isProfile
    ? targetFor(source).errata !== undefined
    : isMeantForA0(plan, source);
  return {
    status: isSound ? execution?.status ?? "passed" : "failed",
    errataLeft: isSound && errata > 0 && countsErrata ? errata : undefined,
    isFix: isFix || undefined,
    patch: plan.patch,
    isProfile: plan.isProfile,
    static: verdict,
    execution,
  };
}

/**
 * Checks two objects from outside, of which the second must first prove to be the other's rewrite.
 *
 * @throws {InputError} If one cannot be read, or if they differ and the verifier has no rules for their processor.
 */
export async function auditPair(
  oldBytes: Uint8Array,
  newBytes: Uint8Array,
  plan: Plan,
  execute: ExecuteOptions | false,
): Promise<Audit> {
  const isCopy = isSameBytes(oldBytes, newBytes);
  const processor = sniffProcessor(oldBytes);
  if (isCopy && processor !== undefined && !hasErrata(processor)) return { status: "untouched" };
  const [source, rewritten] = [readCodeObject(oldBytes), readCodeObject(newBytes)];
  rulesFor(source);
  // A recipe for other processors says nothing of these errata, and must not excuse them.
  if (hasErrata(source.processor)) plan = planForObject(plan, source);
  const lineage = await lineageProblem(source, rewritten);
  if (lineage !== undefined) return { status: "failed", lineage };
  const provenance = isCopy ? undefined : provenanceOf(rewritten);
  // The options of a fix, a patch or a profile make no difference to its check.
  const isSame = plan.fixes || plan.patch || plan.isProfile
    ? provenance?.recipe === plan.name
    : provenance?.recipeHash === await sha256(plan.description);
  const otherRecipe = isSame ? undefined : provenance?.recipe;
  const executor = execute === false ? undefined : await loadExecutor(execute);
  return { ...audit(source, newBytes, plan, { executor }), otherRecipe };
}

function hasErrata(processor: string): boolean {
  return findFamily(processor)?.findErrata !== undefined;
}

/** Those whose pass the user skipped. Decodes the source only if the verifier finds an erratum. */
function errataPermittedBy(plan: Plan, source: CodeObject): NonNullable<VerifyOptions["mayRemain"]> {
  if (!isMeantForA0(plan, source)) return () => true;
  if (plan.assumesA0) return () => false;
  let isSkipped: VerifyOptions["mayRemain"];
  return (erratum, address) => (isSkipped ??= skippedErrata(plan, source))(erratum, address);
}

function skippedErrata(plan: Plan, source: CodeObject): NonNullable<VerifyOptions["mayRemain"]> {
  const decoded = decodeObject(source);
  const { program } = decoded;
  const planFor = functionPlans(plan, decoded);
  const isLeft = permittedErrata(decoded, planFor);
  return (erratum, address) =>
    isLeft(erratum, address) &&
    !planFor(program.functionOf(program.graph.blockAtOrBefore(program.space.wordAt(address))))
      .overlooks?.(erratum, address);
}

/** Whether the plan is to make the source fit for A0. Code that was built for A0 is taken as it is. */
function isMeantForA0(plan: Plan, source: CodeObject): boolean {
  return plan.targetsA0 && targetFor(source).errata !== undefined;
}
