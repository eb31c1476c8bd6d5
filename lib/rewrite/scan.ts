/**
 * Lists erratum sites. A site is wherever an erratum's pass would edit or refuse, so `scan` and `rewrite` cannot
 * disagree.
 *
 * @module
 */

import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { erratumShortfalls } from "../hazard/mend.ts";
import { SgprLender } from "../layout/sgpr_policy.ts";
import type { CodeObject } from "../object/types.ts";
import { DEFAULT_PASSES, ERRATUM_PASSES } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";
import { askPass, type Outcome } from "./outcomes.ts";
import type { Refusal } from "../support/refusal.ts";
import { FunctionContext } from "./context.ts";
import { locateSite, stopRefusals } from "./findings.ts";
import { mendsFor } from "./mends.ts";
import { type FunctionPlan, functionPlans, type Plan } from "./plan.ts";
import { Resources } from "./resources.ts";
import type { Finding, Warning } from "./result.ts";
import { sitesByFunction } from "./sites.ts";

export interface ScanResult {
  /** In address order. */
  readonly sites: readonly Finding[];
  readonly warnings: readonly Warning[];
  /** Code that could not be followed, and so may hide more sites. */
  readonly refusals: readonly Refusal[];
}

export function scanObject(object: CodeObject): ScanResult {
  const decoded = decodeObject(object);
  const sites: Finding[] = [];
  const warnings: Warning[] = [];
  const resources = new Resources(decoded, new SgprLender(decoded));
  for (const pass of decoded.program.target.errata === undefined ? [] : DEFAULT_PASSES) {
    const seen = new Set<number>();
    for (const outcome of outcomesOf(decoded.program, pass, resources)) {
      if (seen.size === seen.add(outcome.site.index).size) continue;
      const finding = { ...locateSite(outcome.site), pass: pass.name };
      if (outcome.kind === "warning") warnings.push({ ...finding, message: outcome.message });
      else sites.push(finding);
    }
  }
  return { sites: sites.sort(byAddress), warnings, refusals: stopRefusals(decoded) };
}

/** What those passes of a plan that only warn say of an object. */
export function warningsUnder(plan: Plan, object: CodeObject): Warning[] {
  const decoded = decodeObject(object);
  const { program } = decoded;
  if (program.target.errata === undefined || decoded.stops.length > 0) return [];
  const resources = new Resources(decoded, new SgprLender(decoded));
  const planFor = functionPlans(plan, decoded);
  return plan.passes.filter(({ role }) => role === "warning").flatMap((pass) =>
    [...outcomesOf(program, pass, resources)].flatMap((outcome) => {
      const place = locateSite(outcome.site);
      const code = program.functionOf(program.graph.blockAtOrBefore(program.space.wordAt(place.address)));
      const isWanted = outcome.kind === "warning" && planFor(code).choicesAt(pass, place.address) !== undefined;
      return isWanted ? { ...place, pass: pass.name, message: outcome.message } : [];
    })
  );
}

export function byAddress(a: { address: number }, b: { address: number }): number {
  return a.address - b.address;
}

function* outcomesOf(program: Program, pass: NamedPass, resources: Resources): Generator<Outcome> {
  if (pass.mends !== undefined) yield* mendsFor(program, erratumShortfalls(program, pass.mends, () => true));
  for (const [code, sites] of sitesByFunction(program, pass)) {
    yield* askPass(
      pass,
      sites,
      new FunctionContext(program, code, resources, {
        name: pass.name,
        policyAt: () => "dead-pair",
        runsAt: () => true,
      }),
    );
  }
}

/** The errata that a plan leaves in a program, apart from those of the `complete` passes. */
export function errataLeft(decoded: DecodedObject, program: Program, complete: ReadonlySet<NamedPass>): Finding[] {
  const resources = new Resources(decoded, new SgprLender(decoded));
  return ERRATUM_PASSES.filter((pass) => !complete.has(pass)).flatMap((pass) =>
    [...outcomesOf(program, pass, resources)].filter(({ kind }) => kind !== "warning")
      .map(({ site }) => ({ ...locateSite(site), pass: pass.name }))
  ).sort(byAddress);
}

/** Which errata the verifier should let pass: those at addresses where the plan does not run their pass. */
export function permittedErrata(
  { program }: DecodedObject,
  planFor: (code: CodeFunction) => FunctionPlan,
): (erratum: string, address: number) => boolean {
  return (erratum, address) => {
    const pass = ERRATUM_PASSES.find(({ name }) => name === erratum);
    const block = program.graph.blockAtOrBefore(program.space.wordAt(address));
    return pass !== undefined && block >= 0 &&
      planFor(program.functionOf(block)).choicesAt(pass, address) === undefined;
  };
}
