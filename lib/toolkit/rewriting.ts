/**
 * Rewriting, scanning and verifying, for scripts.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { InputError } from "../errors.ts";
import { sha256 } from "../hash.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import { unknownName } from "../recipe/names.ts";
import { type Overrides, withOverrides } from "../recipe/overrides.ts";
import { Plans } from "../recipe/plans.ts";
import type { RecipeSpec } from "../recipe/schema.ts";
import { functionPlans } from "../rewrite/plan.ts";
import type { RewriteResult as EngineResult } from "../rewrite/result.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { permittedErrata, scanObject, type ScanResult } from "../rewrite/scan.ts";
import { describeViolation, verifyRewrite } from "../verify/verify.ts";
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

export interface Violation {
  readonly kind: string;
  readonly kernel: string | undefined;
  /** In the new object, and in the old. */
  readonly address: number | undefined;
  readonly oldAddress: number | undefined;
  /** One line that says all of this, and what is wrong. */
  readonly message: string;
}

export interface Verdict {
  readonly isSound: boolean;
  readonly violations: readonly Violation[];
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

/** A script's types are never checked, so a misspelt option would otherwise do nothing. */
async function plansFor(options: RewriteOptions): Promise<Plans> {
  const unknown = Object.keys(options).find((key) => !OPTIONS.some((known) => known === key));
  if (unknown !== undefined) throw new InputError(unknownName("option", unknown, OPTIONS));
  const { recipe, passes = [], skip = [] } = options;
  const found = await (typeof recipe === "object" ? recipeFromValue(recipe) : findRecipe(recipe));
  return new Plans(withOverrides(found, { ...options, passes: [passes].flat(), skip: [skip].flat() }, "options"));
}

/**
 * Rewrites an object, and verifies the output. A refusal is a result, not an error.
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
export async function rewrite(object: ObjectSource, options: RewriteOptions = {}): Promise<RewriteResult> {
  const source = sourceOf(object);
  const plans = await plansFor(options);
  return { ...await rewriteObject(source.bytes, plans.planFor(source)), recipeWarnings: plans.warnings() };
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

/**
 * Checks a rewrite from the two objects. Give the options that it was made with, if they skip a fix or have a pass that
 * declares changes.
 *
 * ```ts
 * import { open, rewrite, verify } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const { bytes } = await rewrite(object, { skip: ["ds-2addr"] });
 * assert.equal((await verify(object, bytes!, { skip: ["ds-2addr"] })).isSound, true);
 * assert.equal((await verify(object, bytes!)).violations[0].kind, "erratum");
 * ```
 *
 * @throws {InputError} If `rewritten` was made from another object.
 */
export async function verify(
  old: ObjectSource,
  rewritten: ObjectSource,
  options: RewriteOptions = {},
): Promise<Verdict> {
  const [source, { bytes }] = [sourceOf(old), sourceOf(rewritten)];
  const plan = (await plansFor(options)).planFor(source);
  const object = readCodeObject(bytes);
  const [oldHash, newHash] = await Promise.all([sha256(source.bytes), sha256(bytes)]);
  const provenance = oldHash === newHash ? undefined : provenanceOf(object);
  if (provenance !== undefined && provenance.sourceHash !== oldHash) {
    throw new InputError("Cannot verify the rewrite: it was made from another object");
  }
  const decoded = decodeObject(readCodeObject(source.bytes));
  const { violations } = verifyRewrite(source.bytes, oldHash === newHash ? source.bytes : bytes, {
    mayRemain: plan.targetsA0 ? permittedErrata(decoded, functionPlans(plan, decoded)) : () => true,
    declaredChanges: new Map(plan.passes.map(({ name, changes = [] }) => [name, changes])),
  });
  return {
    isSound: violations.length === 0,
    violations: violations.map((violation) => {
      const { kind, kernel, address, oldAddress } = violation;
      return { kind, kernel, address, oldAddress, message: describeViolation(violation) };
    }),
  };
}
