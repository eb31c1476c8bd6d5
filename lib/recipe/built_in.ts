/**
 * The built-in recipes. They are plain data, so that the main job starts without a YAML parser.
 *
 * @module
 */

import { DEFAULT_PASSES } from "../passes/list.ts";
import { DEFAULT_RECIPE_NAME } from "../rewrite/plan.ts";
import { DEFAULT_PROCESSOR } from "../target/targets.ts";
import type { Recipe, Settings } from "./model.ts";
import { canonicalName } from "./names.ts";

function withEveryFix(name: string, settings: Settings): Recipe {
  const passes = DEFAULT_PASSES.map((pass) => pass.name);
  const layers = [{ source: `built-in ${name}`, skip: [], passes, settings }];
  return { name, processors: [DEFAULT_PROCESSOR], layers, defined: [], warnings: [] };
}

const PACKED_FMA = "gfx950-packed-fma";

export const DEFAULT_RECIPE: Recipe = withEveryFix(DEFAULT_RECIPE_NAME, {});

export const BUILT_IN_RECIPES: readonly Recipe[] = [
  DEFAULT_RECIPE,
  withEveryFix(`${DEFAULT_RECIPE_NAME}-conservative`, { placement: "trampoline", sgprPolicy: "watermark-only" }),
  {
    name: PACKED_FMA,
    processors: ["gfx950", "gfx9-4-generic"],
    layers: [{ source: `built-in ${PACKED_FMA}`, skip: [], passes: ["packed-fma"], settings: {} }],
    defined: [],
    warnings: [],
  },
];

export function builtInRecipe(name: string): Recipe | undefined {
  return BUILT_IN_RECIPES.find((recipe) => recipe.name === canonicalName(name));
}
