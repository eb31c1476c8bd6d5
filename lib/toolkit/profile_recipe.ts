/**
 * The recipe that `profile` runs.
 *
 * @module
 */

import type { Choices } from "../layout/choices.ts";
import { addPc } from "../passes/gfx1250/add_pc.ts";
import { PROFILE_RECIPE_NAME, profilePass, type ProfilePassOptions } from "../profile/pass.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { printable } from "../support/text.ts";
import { A0_ERRATA } from "../target/gfx1250/target.ts";
import { PROCESSORS } from "../target/targets.ts";
import type { PlanOptions } from "./plans.ts";

/** Plain data, from which a worker makes the same recipe. */
export interface ProfileSettings {
  readonly counters: ProfilePassOptions;
  /** The exact names of the kernels that get them, if not all code does. */
  readonly kernels: readonly string[] | undefined;
  readonly choices: Pick<PlanOptions, keyof Choices | "ownCallers">;
}

export function profilingOptions({ counters, kernels, choices }: ProfileSettings): PlanOptions {
  // A jump that adds to the PC cannot move, and so would leave no room for counters.
  const define = { profile: profilePass(counters), "profile-jumps": { matches: addPc.matches, plan: addPc.plan } };
  const passes = Object.keys(define);
  const recipe = {
    version: 1 as const,
    name: PROFILE_RECIPE_NAME,
    processor: [...PROCESSORS],
    to: A0_ERRATA.otherStepping,
    define,
    ...kernels === undefined ? { passes } : { rules: [{ kernels: { name: expressionFor(kernels) }, passes }] },
  };
  return { recipe, ...choices };
}

/** Those of `names` that the patterns pick, as they do for every other command. */
export function kernelsPicked(patterns: readonly string[], names: readonly string[]): string[] {
  return [
    ...new Set(patterns.flatMap((pattern) => {
      const picked = namesMatching(pattern, names);
      if (picked.length === 0) throw new InputError(`No kernel matches ${printable(pattern)}`);
      return picked;
    })),
  ];
}

function expressionFor(names: readonly string[]): string {
  const literal = (name: string): string =>
    name.replace(/\W/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return `/^(?:${names.map(literal).join("|")})$/`;
}
