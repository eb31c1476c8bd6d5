/**
 * Looks for a recipe's patterns and sequences. The parsers load when one of these is first called.
 *
 * @module
 */

import type { FindEntry, FindRun, FindRunOptions } from "../batch/run_find.ts";
import type { Instruction } from "../passes/instruction.ts";
import type { PatternSpec, RecipeSpec } from "../recipe/schema.ts";
import type { PatternMatch, SearchScope } from "../recipe/search.ts";
import { InputError } from "../support/errors.ts";
import { host } from "./host.ts";
import { checkOptions, pathsIn } from "./options.ts";
import { loadPlans } from "./plans.ts";

export type { FindEntry, FindRun, PatternMatch, PatternSpec, SearchScope };

export interface CompiledPattern {
  /**
   * The matches that have only these instructions, such as those of a kernel or a loop, or a pass's sites.
   *
   * @throws {InputError} If the pattern does not suit their processor or wave size.
   */
  findIn(instructions: Iterable<Instruction>): PatternMatch[];
}

export interface FindFilesOptions extends SearchScope, FindRunOptions {
  /** With this, the pattern is the name of a pass that the recipe defines. The recipe's rules are not applied. */
  readonly recipe?: string | RecipeSpec;
}

/**
 * Reads a pattern, or a sequence with its conditions, for use on the instructions of any processor.
 *
 * ```ts
 * import { compilePattern, open } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const loads = await compilePattern({ match: "s_load_* $to, ...", where: { to: "live" } });
 * const [kernel] = (await open("fixtures/kernels/lds.O2.co")).kernels;
 * assert.match(loads.findIn(kernel.instructions())[0].captures.to, /^s/);
 * ```
 *
 * @throws {InputError} If it suits no processor.
 */
export async function compilePattern(pattern: PatternSpec): Promise<CompiledPattern> {
  const { readSearch, Search } = await import("../recipe/search.ts");
  const search = new Search(readSearch(pattern, {}));
  search.requireSomeTarget();
  return { findIn: (instructions) => search.among(instructions) };
}

/**
 * Does what `hotswap find` does to objects, containers and folders. A file that fails does not stop the others.
 *
 * ```ts
 * import { findFiles } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { severity, objects } = await findFiles("fixtures/containers/libboth.so", "s_endpgm");
 * assert.deepEqual([severity, objects > 1], ["done", true]);
 * ```
 *
 * @throws {InputError} For a mistake in the pattern or the options; or, at the end, if the pattern suited none of the
 * objects, or `kernel` was in none.
 */
export async function findFiles(
  inputs: string | readonly string[],
  pattern: PatternSpec,
  options: FindFilesOptions = {},
): Promise<FindRun> {
  checkOptions(options, ["kernel", "select", "recipe", "jobs", "exclude", "onEntry"]);
  const [{ definitionIn, readSearch }, { runFind }] = await Promise.all([
    import("../recipe/search.ts"),
    import("../batch/run_find.ts"),
  ]);
  let spec = readSearch(pattern, options);
  if (options.recipe !== undefined) {
    if (typeof pattern !== "string") {
      throw new InputError("With a recipe, the pattern is the name of a pass, and no more");
    }
    spec = { ...spec, pattern: definitionIn((await loadPlans({ recipe: options.recipe })).recipe, pattern) };
  }
  return await runFind(
    pathsIn(inputs),
    spec,
    { ...options, exclude: [options.exclude ?? []].flat() },
    host.current?.url,
  );
}
