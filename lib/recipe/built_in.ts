/**
 * The built-in recipes. They are plain data, so that the main job starts without a YAML parser.
 *
 * @module
 */

import { DEFAULT_PASSES, SINGLE_PASS_RECIPES, type SinglePassRecipe } from "../passes/list.ts";
import { DEFAULT_RECIPE_NAME } from "../rewrite/plan.ts";
import { DEFAULT_PROCESSOR } from "../target/targets.ts";
import type { Recipe, Settings } from "./model.ts";
import { canonicalName } from "./names.ts";

function withEveryFix(name: string, settings: Settings): Recipe {
  const passes = DEFAULT_PASSES.map((pass) => pass.name);
  const layers = [{ source: `built-in ${name}`, skip: [], passes, settings }];
  return { name, processors: [DEFAULT_PROCESSOR], layers, defined: [], warnings: [] };
}

function withOnePass({ name, pass, processors }: SinglePassRecipe): Recipe {
  const layers = [{ source: `built-in ${name}`, skip: [], passes: [pass.name], settings: {} }];
  return { name, processors, layers, defined: [], warnings: [] };
}

export const DEFAULT_RECIPE: Recipe = withEveryFix(DEFAULT_RECIPE_NAME, {});

export const BUILT_IN_RECIPES: readonly Recipe[] = [
  DEFAULT_RECIPE,
  withEveryFix(`${DEFAULT_RECIPE_NAME}-conservative`, { placement: "trampoline", sgprPolicy: "watermark-only" }),
  ...SINGLE_PASS_RECIPES.map(withOnePass),
];

export function builtInRecipe(name: string): Recipe | undefined {
  return BUILT_IN_RECIPES.find((recipe) => recipe.name === canonicalName(name));
}
