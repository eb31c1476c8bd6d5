/**
 * What recipes and passes in TypeScript are written with.
 *
 * @module
 */

import { BUILT_IN_PASSES } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { RecipeSpec } from "../recipe/schema.ts";

export * from "../passes/data.ts";
export * from "../passes/instruction.ts";
export * from "../passes/pass.ts";
export * from "../passes/vgprs.ts";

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

/** The built-in passes, in the order in which they run. */
export function builtInPasses(): Required<Pick<NamedPass, "name" | "role" | "summary">>[] {
  return BUILT_IN_PASSES.map(({ name, role = "opt-in", summary }) => ({ name, role, summary }));
}
