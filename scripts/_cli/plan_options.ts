/**
 * The options that say what a rewrite does, shared by every command that runs or explains one.
 *
 * @module
 */

import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { FAR_JUMPS, PLACEMENTS, SGPR_POLICIES } from "../../lib/layout/choices.ts";
import { definedOnly } from "../../lib/recipe/model.ts";
import { type Overrides, withOverrides } from "../../lib/recipe/overrides.ts";
import { Plans } from "../../lib/recipe/plans.ts";
import { DEFAULT_SOURCE, DEFAULT_TARGET } from "../../lib/target/gfx1250/steppings.ts";
import { DEFAULT_RECIPE_NAME } from "../../lib/rewrite/plan.ts";
import { findRecipe } from "../../lib/toolkit/recipes.ts";

export type { Plans, RuleUsage } from "../../lib/recipe/plans.ts";

/** Plain data, which a worker can be sent. */
export interface PlanOptions extends Overrides {
  /** A path, or the name of a built-in recipe. */
  readonly recipe?: string;
}

function addToList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(/[\s,]+/).filter((name) => name !== "")];
}

/** No option has a default of its own, since that would override the recipe. */
export function addPlanOptions<T extends CommandUnknownOpts>(command: T): T {
  const choices = ([first, ...others]: readonly string[]): string => `${first} (default), ${others.join(", ")}`;
  command
    .option("--recipe <file>", `a YAML, JSON or TypeScript recipe, or a built-in one (default: ${DEFAULT_RECIPE_NAME})`)
    .option("--placement <how>", `where new code goes: ${choices(PLACEMENTS)}`)
    .option("--far-jump <how>", `how to reach a distant trampoline: ${choices(FAR_JUMPS)}`)
    .option("--sgpr-policy <policy>", `which SGPRs may be borrowed: ${choices(SGPR_POLICIES)}`)
    .option("--passes <names>", "passes to add to the recipe's, separated by commas", addToList)
    .option("--skip <names>", 'passes to leave out; "all" leaves only those of --passes', addToList)
    .option("--from <isa>", `what the input was built for (default: ${DEFAULT_SOURCE})`)
    .option("--to <isa>", `${choices([DEFAULT_TARGET, "gfx1250-strict", DEFAULT_SOURCE])}, or a full ISA name`)
    .option("--entry-trampolines", "give each kernel the entry prologue")
    .option("--strict-mode", "for a B0 target, add the B0 tensor mask");
  return command;
}

/** Takes the plan's options out of all that a command parsed. `loadPlans` checks their values. */
export function pickPlanOptions(parsed: object): PlanOptions {
  const { recipe, placement, farJump, sgprPolicy, passes, skip, from, to, entryTrampolines, strictMode }: PlanOptions =
    parsed;
  return definedOnly({ recipe, placement, farJump, sgprPolicy, passes, skip, from, to, entryTrampolines, strictMode });
}

/**
 * `planFor({ path, member })` gives an object's plan. Ask for `warnings()` after the last object; a worker's `usage()`
 * goes to `addUsage()` first.
 *
 * @throws {InputError} For any mistake in the recipe or the options.
 */
export async function loadPlans(options: PlanOptions): Promise<Plans> {
  return new Plans(withOverrides(await findRecipe(options.recipe), options, "command line"));
}
