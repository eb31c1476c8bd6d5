/**
 * The variables that make the ROCm runtime load the hook, and tell the hook how to rewrite.
 *
 * @module
 */

import { machineNumberOf, membersOf } from "../object/processor.ts";
import { builtInRecipe } from "../recipe/built_in.ts";
import type { Overrides } from "../recipe/overrides.ts";
import { environment } from "../support/system/environment.ts";
import { resolve } from "../support/system/paths.ts";
import { PROCESSORS, targetsOf } from "../target/targets.ts";
import { checkHookLoads, hookLibrary } from "./library.ts";

export interface HookOptions {
  /** The words that start the `hotswap` command. The default is to look for it on the program's `PATH`. */
  readonly command?: readonly string[];
  /** The hook library, in place of building it with `cc` on first use. */
  readonly hook?: string;
  /** Rewrites gfx1250 code for every agent, not only A0. */
  readonly force?: boolean;
  /** Loads an object onto A0 even if it keeps an erratum, which may hang the GPU. */
  readonly allowUnpatched?: boolean;
  /** How many seconds one rewrite may take. The default is 600. */
  readonly timeout?: number;
  /** An empty folder, into which the hook copies the buffers that passes have added to objects. See `readBack`. */
  readonly bufferFolder?: string;
}

type PlanArguments = Overrides & { readonly recipe?: string };

/** `processors` are those that the recipe is for. */
export async function environmentFor(
  options: HookOptions,
  plan: PlanArguments,
  processors: readonly string[],
): Promise<Record<string, string>> {
  const hook = options.hook === undefined ? await hookLibrary() : resolve(options.hook);
  await checkHookLoads(hook);
  const rewrite = [
    ...options.command ?? ["hotswap"],
    "rewrite",
    "-",
    "-o",
    "-",
    "--cache",
    "--quiet",
    ...asArguments(plan),
  ];
  const otherTools = environment("HSA_TOOLS_LIB");
  return {
    // The empty word ends the list, whatever an outer launch set.
    ...Object.fromEntries([...rewrite, ""].map((word, n) => [`HOTSWAP_HOOK_ARG${n}`, word])),
    ...served(processors),
    HOTSWAP_HOOK_FORCE: options.force ? "1" : "0",
    HOTSWAP_HOOK_ALLOW_UNPATCHED: options.allowUnpatched ? "1" : "0",
    HOTSWAP_HOOK_TIMEOUT: String(options.timeout ?? ""),
    ...options.bufferFolder !== undefined && { HOTSWAP_HOOK_BUFFERS: resolve(options.bufferFolder) },
    // A later tool sees calls sooner, so as the last one the hook hands profilers the code that really runs.
    HSA_TOOLS_LIB: [otherTools, hook.replace(/[ "\\]/g, "\\$&")].filter(Boolean).join(" "),
    HSA_TOOLS_REPORT_LOAD_FAILURE: "1",
    // Without it, the runtime drops HSA_TOOLS_LIB whenever a rocprofiler tool has registered.
    HSA_TOOLS_ROCPROFILER_V1_TOOLS: "1",
    HSA_HOTSWAP_DISABLE: environment("HSA_HOTSWAP_DISABLE") ?? "1",
  };
}

/**
 * The hook itself decides for processors with steppings. Generic code that may run on one of the others goes to hotswap
 * too, which refuses it unless the recipe is for it.
 */
function served(processors: readonly string[]): Record<string, string> {
  const plain = processors.filter((name) => targetsOf(name)[0].steppings === undefined);
  const generics = PROCESSORS.filter((name) => membersOf(name).some((member) => plain.includes(member)));
  return {
    HOTSWAP_HOOK_AGENTS: [...new Set(plain.flatMap(membersOf))].join(),
    HOTSWAP_HOOK_MACHINES: [...new Set([...plain, ...generics])].map(machineNumberOf).join(),
  };
}

/** The program may change its folder, so a recipe's path is made absolute. */
function asArguments({ recipe, ...others }: PlanArguments): string[] {
  const located = recipe === undefined || builtInRecipe(recipe) !== undefined ? recipe : resolve(recipe);
  return Object.entries({ recipe: located, ...others }).filter(([, value]) => value).map(([key, value]) => {
    const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    return value === true ? flag : `${flag}=${value}`;
  });
}
