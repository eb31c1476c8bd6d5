/**
 * The load hook, which rewrites a ROCm program's kernels as it loads them.
 *
 * @module
 */

import type { HookOptions } from "../hook/environment.ts";
import { InputError } from "../support/errors.ts";
import { planOptionsOf } from "./options.ts";
import { loadPlans, type PlanOptions } from "./plans.ts";

export { type ReadBack, readBack } from "../hook/read_back.ts";

export interface HookEnvironmentOptions extends HookOptions, PlanOptions {
  /** A path, or the name of a built-in recipe, since another process reads it. */
  readonly recipe?: string;
}

/** Builds the hook library if need be, and gives its absolute path. */
export async function buildHook(): Promise<string> {
  return await (await import("../hook/library.ts")).hookLibrary();
}

/**
 * The variables to add to a program's environment, so that it runs as under `hotswap launch`.
 *
 * @throws {InputError} For a mistake in the recipe or the options, or a hook that this machine cannot build or load.
 */
export async function hookEnvironment(options: HookEnvironmentOptions = {}): Promise<Record<string, string>> {
  const planOptions = planOptionsOf(options, ["command", "hook", "force", "allowUnpatched", "timeout", "bufferFolder"]);
  if (typeof planOptions.recipe === "object") throw new InputError("The hook needs its recipe in a file");
  // A mistake should show now, and not at the first load.
  const { processors } = await loadPlans(planOptions);
  return await (await import("../hook/environment.ts")).environmentFor(options, planOptions, processors);
}
