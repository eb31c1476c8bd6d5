/**
 * Loads a recipe with the options that go beside it.
 *
 * @module
 */

import { FAR_JUMPS, PLACEMENTS, SGPR_POLICIES } from "../layout/choices.ts";
import { type Overrides, withOverrides } from "../recipe/overrides.ts";
import { Plans } from "../recipe/plans.ts";
import type { RecipeSpec } from "../recipe/schema.ts";
import { DEFAULT_RECIPE_NAME } from "../rewrite/plan.ts";
import { DEFAULT_SOURCE, DEFAULT_TARGET } from "../target/gfx1250/steppings.ts";
import { checkOptions, PLAN_OPTIONS } from "./options.ts";
import { findRecipe } from "./recipes.ts";

export type { Plans };
export { PROCESSORS } from "../target/targets.ts";

/** The options that say what a rewrite does. They win over the recipe. */
export interface PlanOptions extends Overrides {
  /** A path, the name of a built-in recipe, or a recipe itself. The default is `gfx1250-b0-to-a0`. */
  readonly recipe?: string | RecipeSpec;
}

type Choice = "recipe" | "placement" | "farJump" | "sgprPolicy" | "from" | "to";

/** The values that these options know by name, each one's default first. */
export const CHOICES: Readonly<Record<Choice, readonly string[]>> = {
  recipe: [DEFAULT_RECIPE_NAME],
  placement: PLACEMENTS,
  farJump: FAR_JUMPS,
  sgprPolicy: SGPR_POLICIES,
  from: [DEFAULT_SOURCE],
  to: [DEFAULT_TARGET, "gfx1250-strict", DEFAULT_SOURCE],
};

/**
 * Reads and checks a recipe. The result says which `processors` it is for, and has `warnings()` about its rules.
 * `source` is what explanations call the options.
 *
 * @throws {InputError} For any mistake in the recipe or the options.
 */
export async function loadPlans(options: PlanOptions = {}, source: string = "options"): Promise<Plans> {
  checkOptions(options, PLAN_OPTIONS);
  const { recipe, passes = [], skip = [] } = options;
  const found = typeof recipe === "object"
    ? await (await import("./recipe_files.ts")).recipeFromValue(recipe)
    : await findRecipe(recipe);
  return new Plans(withOverrides(found, { ...options, passes: [passes].flat(), skip: [skip].flat() }, source));
}
