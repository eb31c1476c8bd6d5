/**
 * Decides whether the errata that a plan leaves are the user's choice, or a reason to refuse the object.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import type { CodeObject } from "../object/types.ts";
import type { Refusal } from "../refusal.ts";
import { DEFAULT_RECIPE_NAME, functionPlans, type Plan } from "./plan.ts";
import type { Finding } from "./result.ts";

/** Which errata an output may still have: those whose pass the user skipped, any, or none at all. */
export type Leftovers = "skipped" | "any" | "none";

const NOT_SELECTED = {
  reason: "A0 gets it wrong, and the recipe never selects the pass that mends it",
  advice: `Add "extends: ${DEFAULT_RECIPE_NAME}" to the recipe, or "to: gfx1250-b0" if the output is not for A0.`,
};
const NOT_A0_CODE = {
  reason: "A0 gets it wrong, though the input is said to be A0 code, so no pass mends it",
  advice: 'Leave out "from".',
};
const MUST_BE_FIT = {
  reason: "A0 gets it wrong, the recipe leaves it, and the output is to run on A0",
  advice: `Use "extends: ${DEFAULT_RECIPE_NAME}", without a skip of this pass, "from" or "to: gfx1250-b0".`,
};

/** A refusal for each of the `remaining` errata that `allowed` does not cover. */
export function refuseLeftovers(
  object: CodeObject,
  plan: Plan,
  remaining: readonly Finding[],
  allowed: Leftovers,
): Refusal[] {
  if (allowed === "any" || remaining.length === 0) return [];
  if (allowed === "none") return remaining.map((site) => ({ code: "erratum-left", ...site, ...MUST_BE_FIT }));
  const decoded = decodeObject(object);
  const { program } = decoded;
  const planFor = functionPlans(plan, decoded);
  const isOverlooked = ({ pass, address }: Finding): boolean | undefined =>
    planFor(program.functionOf(program.graph.blockAtOrBefore(program.space.wordAt(address)))).overlooks?.(
      pass,
      address,
    );
  const why = plan.assumesA0 ? NOT_A0_CODE : NOT_SELECTED;
  return remaining.filter((site) => plan.assumesA0 || isOverlooked(site))
    .map((site) => ({ code: "erratum-left", ...site, ...why }));
}
