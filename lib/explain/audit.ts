/**
 * Everything that can be checked of a finished rewrite: its lineage, the static verifier, and on request execution.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { isSameBytes } from "../bytes.ts";
import { sha256 } from "../hash.ts";
import { gfx1250 } from "../isa/gfx1250.ts";
import { provenanceOf } from "../object/provenance.ts";
import type { CodeObject } from "../object/types.ts";
import { functionPlans, type Plan } from "../rewrite/plan.ts";
import { isBuiltForA0, permittedErrata } from "../rewrite/scan.ts";
import { hex } from "../text.ts";
import type { ExecutionOptions, ExecutionVerdict } from "../verify/execute/types.ts";
import { type Verdict, type VerifyOptions, verifyRewrite } from "../verify/verify.ts";
import { lineageProblem } from "./diff.ts";
import { Originals } from "./origins.ts";

export interface Audit {
  /** `incomplete`: nothing failed, but execution could not run every site. That is no pass. */
  readonly status: "passed" | "incomplete" | "failed";
  /** Why the two objects are not a source and its rewrite. Nothing else is checked then. */
  readonly lineage?: string;
  /** The recipe that the new object names, if its hash is not that of the plan. */
  readonly otherRecipe?: string;
  readonly static?: Verdict;
  readonly execution?: ExecutionVerdict;
}

/** The plan says which errata may remain, and what users' passes may change. */
export async function audit(
  source: CodeObject,
  rewritten: CodeObject,
  plan: Plan,
  execute?: Pick<ExecutionOptions, "seed" | "states" | "stepBudget">,
): Promise<Audit> {
  const lineage = await lineageProblem(source, rewritten);
  if (lineage !== undefined) return { status: "failed", lineage };
  const provenance = isSameBytes(source.bytes, rewritten.bytes) ? undefined : provenanceOf(rewritten);
  const misquoted = provenance && new Originals(gfx1250(), provenance).firstDifferentFrom(source);
  if (misquoted !== undefined) {
    return { status: "failed", lineage: `the provenance misquotes the source's instruction at ${hex(misquoted)}` };
  }
  const otherRecipe = provenance?.recipeHash === await sha256(plan.description) ? undefined : provenance?.recipe;

  const declaredChanges = new Map(plan.passes.map(({ name, changes = [] }) => [name, changes]));
  const isPermitted = errataPermittedBy(plan, source);
  let leavesErrata = !plan.targetsA0;
  const mayRemain: VerifyOptions["mayRemain"] = (erratum, address) => {
    leavesErrata = true;
    return isPermitted(erratum, address);
  };
  const verdict = verifyRewrite(source.bytes, rewritten.bytes, { mayRemain, declaredChanges });
  // On A0 an erratum that the recipe leaves on purpose would stop every run.
  const stepping = leavesErrata ? "b0" : "a0";
  const execution = execute && (await import("../verify/execute/execute.ts"))
    .verifyByExecution(source.bytes, rewritten.bytes, { ...execute, declaredChanges, stepping });
  const status = verdict.violations.length > 0 ? "failed" : execution?.status ?? "passed";
  return { status, otherRecipe, static: verdict, execution };
}

/** Decodes the source only if the verifier finds an erratum. */
function errataPermittedBy(plan: Plan, source: CodeObject): NonNullable<VerifyOptions["mayRemain"]> {
  if (!plan.targetsA0 || isBuiltForA0(source)) return () => true;
  let isPermitted: VerifyOptions["mayRemain"];
  return (erratum, address) => {
    if (isPermitted === undefined) {
      const decoded = decodeObject(source);
      isPermitted = permittedErrata(decoded, functionPlans(plan, decoded));
    }
    return isPermitted(erratum, address);
  };
}
