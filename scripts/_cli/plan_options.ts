/**
 * The options that say what a rewrite does, shared by every command that runs or explains one.
 *
 * @module
 */

import { type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { CHOICES, loadPlans, type PlanOptions, type Plans } from "../../lib/toolkit/plans.ts";
import { addToList } from "./options.ts";
import "./entry.ts";

/** On the command line, a recipe is a path or a name. */
export type PlanArguments = PlanOptions & { readonly recipe?: string };

/** The choices are for the help and for completion. The toolkit checks the value, as it does a recipe's. */
function choiceOption(flags: string, meaning: string, names: readonly string[]): Option {
  return new Option(flags, `${meaning}; the default is ${names[0]}`).choices(names).argParser((name) => name);
}

export function addPlacementOptions<T extends CommandUnknownOpts>(command: T): T {
  command
    .addOption(choiceOption("--placement <how>", "where new code goes", CHOICES.placement))
    .addOption(choiceOption("--far-jump <how>", "how to reach a distant trampoline", CHOICES.farJump))
    .addOption(choiceOption("--sgpr-policy <policy>", "which SGPRs may be borrowed", CHOICES.sgprPolicy));
  return command;
}

export function ownCallersOption(): Option<"--own-callers"> {
  return new Option("--own-callers", "say that no kernel of another object calls these functions");
}

/** No option has a default of its own, since that would override the recipe. */
export function addPlanOptions<T extends CommandUnknownOpts>(command: T): T {
  command
    .option("--recipe <file>", `a YAML, JSON or TypeScript recipe, or a built-in one (default: ${CHOICES.recipe[0]})`);
  addPlacementOptions(command)
    .option("--passes <names>", "passes to add to the recipe's, separated by commas", addToList)
    .option("--skip <names>", 'passes to leave out; "all" leaves only those of --passes', addToList)
    .option("--from <isa>", `what the input was built for (default: ${CHOICES.from[0]})`)
    .addOption(choiceOption("--to <isa>", "what the output is for, which may be a full ISA name", CHOICES.to))
    .option("--entry-trampolines", "give each kernel the entry prologue")
    .option("--strict-mode", "for a B0 target, add the B0 tensor mask")
    .addOption(ownCallersOption());
  return command;
}

/** Takes the plan's options out of all that a command parsed. `loadPlans` checks their values. */
export function pickPlanOptions(parsed: object): PlanArguments {
  const { recipe, placement, farJump, sgprPolicy, passes, skip, from, to, entryTrampolines, strictMode, ownCallers }:
    PlanArguments = parsed;
  return { recipe, placement, farJump, sgprPolicy, passes, skip, from, to, entryTrampolines, strictMode, ownCallers };
}

/** @throws {InputError} For any mistake in the recipe or the options. */
export function plansFrom(parsed: object): Promise<Plans> {
  return loadPlans(pickPlanOptions(parsed), "command line");
}
