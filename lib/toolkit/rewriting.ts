/**
 * Rewriting and scanning, for scripts.
 *
 * @module
 */

import { readCodeObject } from "../object/read.ts";
import { unknownName } from "../recipe/names.ts";
import { type Overrides, withOverrides } from "../recipe/overrides.ts";
import { Plans } from "../recipe/plans.ts";
import type { RecipeSpec } from "../recipe/schema.ts";
import type { RewriteResult as EngineResult } from "../rewrite/result.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { scanObject, type ScanResult } from "../rewrite/scan.ts";
import { InputError } from "../support/errors.ts";
import { type ObjectSource, sourceOf } from "./objects.ts";
import { recipeFromValue } from "./recipe_files.ts";
import { findRecipe } from "./recipes.ts";

/** The options of `hotswap rewrite`. They win over the recipe. */
export interface RewriteOptions extends Overrides {
  /** A path, the name of a built-in recipe, or a recipe itself. The default is `gfx1250-b0-to-a0`. */
  readonly recipe?: string | RecipeSpec;
}

export interface RewriteResult extends EngineResult {
  /** About the recipe, such as a rule that matches nothing in this object. */
  readonly recipeWarnings: readonly string[];
}

const OPTIONS: readonly (keyof RewriteOptions)[] = [
  "recipe",
  "placement",
  "farJump",
  "sgprPolicy",
  "passes",
  "skip",
  "from",
  "to",
  "entryTrampolines",
  "strictMode",
];

/** A script's types are never checked, so a misspelt option would otherwise do nothing. `others` are the caller's own. */
export async function plansFor(options: RewriteOptions, others: readonly string[] = []): Promise<Plans> {
  const known = [...OPTIONS, ...others];
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new InputError(unknownName("option", unknown, known));
  const { recipe, passes = [], skip = [] } = options;
  const found = await (typeof recipe === "object" ? recipeFromValue(recipe) : findRecipe(recipe));
  return new Plans(withOverrides(found, { ...options, passes: [passes].flat(), skip: [skip].flat() }, "options"));
}

/**
 * Rewrites an object, and verifies the output; with `execute`, in the emulator too. A refusal is a result, not an error.
 *
 * ```ts
 * import { open, rewrite, scan } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const { status, bytes } = await rewrite(object, { placement: "trampoline" });
 * assert.equal(status, "rewritten");
 * assert.deepEqual(scan(bytes!).sites, []);
 * ```
 *
 * @throws {InputError} For a mistake in the recipe or the options, or an object that is not for gfx1250.
 */
export async function rewrite(
  object: ObjectSource,
  options: RewriteOptions & { readonly execute?: boolean } = {},
): Promise<RewriteResult> {
  const source = sourceOf(object);
  const plans = await plansFor(options, ["execute"]);
  const result = await rewriteObject(source.bytes, plans.planFor(source), { execute: options.execute });
  return { ...result, recipeWarnings: plans.warnings() };
}

/**
 * Lists the instructions that A0 gets wrong.
 *
 * ```ts
 * import { open, scan } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { sites } = scan(await open("fixtures/kernels/lds.O2.co"));
 * assert.ok(sites.some(({ pass }) => pass === "ds-2addr"));
 * ```
 */
export function scan(object: ObjectSource): ScanResult {
  return scanObject(readCodeObject(sourceOf(object).bytes));
}
