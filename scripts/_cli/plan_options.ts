/**
 * The options that say what a rewrite does, shared by every command that runs or explains one.
 *
 * @module
 */

import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { CHOICES, loadPlans, type PlanOptions, type Plans } from "../../lib/toolkit/plans.ts";
import { addToList } from "./options.ts";
import "./entry.ts";

/** On the command line, a recipe is a path or a name. */
export type PlanArguments = PlanOptions & { readonly recipe?: string };

function choices([first, ...others]: readonly string[]): string {
  return `${first} (default), ${others.join(", ")}`;
}

export function addPlacementOptions<T extends CommandUnknownOpts>(command: T): T {
  command
    .option("--placement <how>", `where new code goes: ${choices(CHOICES.placement)}`)
    .option("--far-jump <how>", `how to reach a distant trampoline: ${choices(CHOICES.farJump)}`)
    .option("--sgpr-policy <policy>", `which SGPRs may be borrowed: ${choices(CHOICES.sgprPolicy)}`);
  return command;
}

/** No option has a default of its own, since that would override the recipe. */
export function addPlanOptions<T extends CommandUnknownOpts>(command: T): T {
  command
    .option("--recipe <file>", `a YAML, JSON or TypeScript recipe, or a built-in one (default: ${CHOICES.recipe[0]})`);
  addPlacementOptions(command)
    .option("--passes <names>", "passes to add to the recipe's, separated by commas", addToList)
    .option("--skip <names>", 'passes to leave out; "all" leaves only those of --passes', addToList)
    .option("--from <isa>", `what the input was built for (default: ${CHOICES.from[0]})`)
    .option("--to <isa>", `${choices(CHOICES.to)}, or a full ISA name`)
    .option("--entry-trampolines", "give each kernel the entry prologue")
    .option("--strict-mode", "for a B0 target, add the B0 tensor mask");
  return command;
}

/** Takes the plan's options out of all that a command parsed. `loadPlans` checks their values. */
export function pickPlanOptions(parsed: object): PlanArguments {
  const { recipe, placement, farJump, sgprPolicy, passes, skip, from, to, entryTrampolines, strictMode }:
    PlanArguments = parsed;
  return { recipe, placement, farJump, sgprPolicy, passes, skip, from, to, entryTrampolines, strictMode };
}

/** @throws {InputError} For any mistake in the recipe or the options. */
export function plansFrom(parsed: object): Promise<Plans> {
  return loadPlans(pickPlanOptions(parsed), "command line");
}
