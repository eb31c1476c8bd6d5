/**
 * Finds a recipe by name or path. The parsers load only for a recipe that is not built in.
 *
 * @module
 */

import { builtInRecipe, DEFAULT_RECIPE } from "../recipe/built_in.ts";
import type { Recipe } from "../recipe/model.ts";
import { InputError } from "../errors.ts";

export async function findRecipe(nameOrPath: string | undefined): Promise<Recipe> {
  if (nameOrPath === undefined) return DEFAULT_RECIPE;
  return builtInRecipe(nameOrPath) ?? await Promise.reject(new InputError("Recipe files cannot be read yet"));
}
