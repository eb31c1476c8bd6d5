/**
 * The plans of `check --fix`, in the form that a run takes a recipe in: one plan, for every processor.
 *
 * @module
 */

import type { RuleChoice } from "../hazard/check.ts";
import type { Choices } from "../layout/choices.ts";
import { Plans } from "../recipe/plans.ts";
import { normalized } from "../recipe/processors.ts";
import { fixingPlan, type Plan } from "../rewrite/plan.ts";
import { PROCESSORS } from "../target/targets.ts";

/** Plain data, from which a worker makes the same plans. */
export interface FixSettings {
  readonly fixes: RuleChoice;
  readonly choices: Partial<Choices>;
}

export class FixingPlans extends Plans {
  readonly #plan: Plan;

  constructor({ fixes, choices }: FixSettings) {
    const plan = fixingPlan(fixes, choices);
    super({ name: plan.name, processors: normalized(PROCESSORS), layers: [], defined: [], warnings: [] });
    this.#plan = plan;
  }

  override planFor(): Plan {
    return this.#plan;
  }
}
