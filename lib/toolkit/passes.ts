/**
 * Helpers for recipes and passes in TypeScript.
 *
 * @module
 */

import type { Instruction, Objection, Outcome, Pass, PassContext } from "../recipe/pass_types.ts";
import type { RecipeSpec } from "../recipe/schema.ts";

/**
 * Gives a recipe its type. It is checked when it is used.
 *
 * ```ts
 * import { defineRecipe, eachSite, open, rewrite } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const recipe = defineRecipe({
 *   version: 1,
 *   extends: "gfx1250-b0-to-a0",
 *   define: {
 *     "idle-at-end": {
 *       matches: (opcode) => opcode.name === "s_endpgm",
 *       plan: eachSite((site) => ({ kind: "edit", site, before: "s_wait_idle" })),
 *     },
 *   },
 *   rules: [{ kernels: { "sgpr-count": "<100" }, passes: "idle-at-end" }],
 * });
 * const { siteCounts } = await rewrite(await open("fixtures/kernels/lds.O2.co"), { recipe });
 * assert.ok(siteCounts["idle-at-end"] > 0);
 * ```
 */
export function defineRecipe(recipe: RecipeSpec): RecipeSpec {
  return recipe;
}

/** A pass's `plan` that looks at one site at a time, and leaves it alone by giving undefined. */
export function eachSite(planSite: (site: Instruction, context: PassContext) => Outcome | undefined): Pass["plan"] {
  return (sites, context) => sites.flatMap((site) => planSite(site, context) ?? []);
}

/** The outcome for a site that cannot be made right. It refuses the object, with the code `pass-refused`. */
export function refuse(site: Instruction, reason: string, advice: string = "See the pass in the recipe."): Objection {
  return { kind: "refusal", site, code: "pass-refused", reason, advice };
}
