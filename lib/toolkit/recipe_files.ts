/**
 * Reads recipes from files, and from values that a script built.
 *
 * @module
 */

import { basename, dirname, isAbsolute, join } from "node:path";
import { documentOfValue, type RecipeDocument } from "../recipe/document.ts";
import { type LoadedRecipe, loadRecipe, type RecipeFile, type RecipeFiles, withBuiltInHint } from "../recipe/load.ts";
import { LARGEST_RECIPE, readYaml } from "../recipe/yaml.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { describeThrown } from "./blame.ts";
import { reading, readStart } from "../support/system/read.ts";

const CODE = /\.m?[tj]s$/i;

async function readCode(path: string): Promise<RecipeDocument> {
  const { ModuleLoader } = await import("./modules.ts");
  const loader = new ModuleLoader({ isHashed: true });
  try {
    const { exports, text } = await loader.load(path);
    if (exports.default === undefined) throw new InputError(`${printable(path)}:1:1: a recipe needs a default export`);
    return documentOfValue(exports.default, path, text, await loader.hash());
  } catch (error) {
    throw new InputError(describeThrown(error));
  }
}

const FILES: RecipeFiles = {
  blame: describeThrown,
  find(given, from): RecipeFile {
    const path = from === undefined || isAbsolute(given) ? given : join(dirname(from), given);
    const identity = reading(path, () => {
      const stat = Deno.statSync(path);
      if (stat.isDirectory) throw new Error("it is a folder");
      return stat.isFile ? Deno.realPathSync(path) : path;
    });
    const isCode = CODE.test(path);
    return {
      path,
      identity,
      isCode,
      name: basename(path).replace(/\.[^.]*$/, ""),
      read: () => isCode ? readCode(path) : readYaml(readStart(path, LARGEST_RECIPE + 1), path),
    };
  },
};

export async function readRecipe(path: string): Promise<LoadedRecipe> {
  return await loadRecipe(withBuiltInHint(path, () => FILES.find(path, undefined)), FILES);
}

/** Paths in its `extends` start from the working folder. */
export function recipeFromValue(value: unknown): Promise<LoadedRecipe> {
  const read = () => Promise.resolve(documentOfValue(value, "recipe"));
  return loadRecipe({ path: "recipe", identity: "", name: "script", isCode: true, read }, FILES);
}
