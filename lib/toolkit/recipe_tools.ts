/**
 * Checks, shows and tests a recipe that `loadPlans` has read. The parsers load when one of these is first called.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { readCodeObject } from "../object/read.ts";
import type { CaseResult } from "../recipe/cases.ts";
import type { RecipeCheck } from "../recipe/check.ts";
import type { Plans } from "../recipe/plans.ts";
import { DEFAULT_TARGET } from "../recipe/processors.ts";
import type { Assignment, FlatRecipe } from "../recipe/show.ts";
import { type FileSource, readSource } from "./sources.ts";

export type { Assignment, CaseResult, FlatRecipe, RecipeCheck };

/** A recipe to start from, in YAML. */
export const STARTER_RECIPE: string = DEFAULT_TARGET.examples!.recipe;

/**
 * Sums a recipe up, with warnings about what comes to nothing. Its rules are judged by the objects that it has been
 * used on, as by `applyRules`.
 *
 * ```ts
 * import { checkRecipe, loadPlans } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { warnings } = await checkRecipe(await loadPlans({ skip: ["clause"] }));
 * assert.match(warnings[0], /does not run clause/);
 * ```
 *
 * @throws {InputError} For mistakes in its `tests`.
 */
export async function checkRecipe(plans: Plans): Promise<RecipeCheck> {
  return (await import("../recipe/check.ts")).check(plans);
}

/** Gives a recipe without `extends` that does the same. */
export async function flattenRecipe(plans: Plans): Promise<FlatRecipe> {
  return (await import("../recipe/show.ts")).flatten(plans);
}

/**
 * Says which passes and settings each function of a code object gets, and from which rule.
 *
 * ```ts
 * import { applyRules, loadPlans } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const [{ skipped }] = await applyRules(await loadPlans({ skip: ["clause"] }), "fixtures/kernels/lds.O2.co");
 * assert.deepEqual(skipped, [{ name: "clause", by: "options" }]);
 * ```
 *
 * @throws {InputError} If the recipe is not for the object.
 */
export async function applyRules(plans: Plans, source: FileSource): Promise<Assignment[]> {
  const { assignments } = await import("../recipe/show.ts");
  const { bytes, path, member } = readSource(source);
  return assignments(plans, decodeObject(readCodeObject(bytes)), { path, member });
}

/**
 * Runs the cases under a recipe's `tests`, each once for every processor and wave size.
 *
 * ```ts
 * import { loadPlans, testRecipe } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const tests = { name: "stays", before: "s_nop 1", after: "s_nop 1" };
 * const results = await testRecipe(await loadPlans({ recipe: { version: 1, processor: "gfx1201", tests } }));
 * assert.deepEqual(results.map(({ waveSize, passed }) => [waveSize, passed]), [[32, true], [64, true]]);
 * ```
 *
 * @throws {InputError} For mistakes in the cases.
 */
export async function testRecipe(plans: Plans): Promise<CaseResult[]> {
  const { readCases, runCase } = await import("../recipe/cases.ts");
  const results: CaseResult[] = [];
  for (const each of readCases(plans.recipe)) results.push(await runCase(each, plans));
  return results;
}

/** The JSON Schema of recipes, for editors. */
export async function recipeSchema(): Promise<object> {
  return (await import("../recipe/schema.ts")).recipeJsonSchema();
}
