/**
 * Finds a recipe by name or path. The parsers load only for a recipe that is not built in.
 *
 * @module
 */

import { builtInRecipe, DEFAULT_RECIPE } from "../recipe/built_in.ts";
import type { Recipe } from "../recipe/model.ts";

export async function findRecipe(nameOrPath: string | undefined): Promise<Recipe> {
  if (nameOrPath === undefined) return DEFAULT_RECIPE;
  return builtInRecipe(nameOrPath) ?? await (await import("./recipe_files.ts")).readRecipe(nameOrPath);
}
