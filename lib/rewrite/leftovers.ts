/**
 * Decides whether the errata that a plan leaves are the user's choice, or a reason to refuse the object.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import type { CodeObject } from "../object/types.ts";
import type { Refusal } from "../support/refusal.ts";
import type { Errata } from "../target/target.ts";
import { targetFor } from "../target/targets.ts";
import { functionPlans, type Plan } from "./plan.ts";
import type { Finding } from "./result.ts";

/** Which errata an output may still have: those whose pass the user skipped, any, or none at all. */
export type Leftovers = "skipped" | "any" | "none";

type Why = (errata: Errata) => { reason: string; advice: string };

const notSelected: Why = ({ stepping, recipe, otherStepping }) => ({
  reason: `${stepping} gets it wrong, and the recipe never selects the pass that mends it`,
  advice: `Add "extends: ${recipe}" to the recipe, or "to: ${otherStepping}" if the output is not for ${stepping}.`,
});
const saidToBeFit: Why = ({ stepping }) => ({
  reason: `${stepping} gets it wrong, though the input is said to be ${stepping} code, so no pass mends it`,
  advice: 'Leave out "from".',
});
const mustBeFit: Why = ({ stepping, recipe, otherStepping }) => ({
  reason: `${stepping} gets it wrong, the recipe leaves it, and the output is to run on ${stepping}`,
  advice: `Use "extends: ${recipe}", without a skip of this pass, "from" or "to: ${otherStepping}".`,
});

/** A refusal for each of the `remaining` errata that `allowed` does not cover. */
export function refuseLeftovers(
  object: CodeObject,
  plan: Plan,
  remaining: readonly Finding[],
  allowed: Leftovers,
): Refusal[] {
  if (allowed === "any" || remaining.length === 0) return [];
  const errata = targetFor(object).errata!;
  if (allowed === "none") return remaining.map((site) => ({ code: "erratum-left", ...site, ...mustBeFit(errata) }));
  const decoded = decodeObject(object);
  const { program } = decoded;
  const planFor = functionPlans(plan, decoded);
  const isOverlooked = ({ pass, address }: Finding): boolean | undefined =>
    planFor(program.functionOf(program.graph.blockAtOrBefore(program.space.wordAt(address)))).overlooks?.(
      pass,
      address,
    );
  const why = (plan.assumesA0 ? saidToBeFit : notSelected)(errata);
  return remaining.filter((site) => plan.assumesA0 || isOverlooked(site))
    .map((site) => ({ code: "erratum-left", ...site, ...why }));
}
