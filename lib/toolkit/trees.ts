/**
 * Rewrites files and folders.
 *
 * @module
 */

import type { BatchOptions, RunResult } from "../batch/types.ts";
import { host } from "./host.ts";
import { BATCH_OPTIONS, pathsIn, planOptionsOf } from "./options.ts";
import { loadPlans, type PlanOptions } from "./plans.ts";

export type { Severity } from "../batch/severity.ts";
export type { FileResult, RunResult, RunStart, Shard } from "../batch/types.ts";

/** The options of `hotswap rewrite`, and callbacks in place of its printing. */
export interface RewriteFilesOptions extends PlanOptions, BatchOptions {}

/**
 * Does what `hotswap rewrite` does, to code objects, containers, folders and `-`. A file is written whole or not at
 * all, and one that fails does not stop the others. A recipe that is given as a value runs on one thread.
 *
 * ```ts
 * import { rewriteFiles } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { severity, totals } = await rewriteFiles(["fixtures/containers/libboth.so"], { dryRun: true });
 * assert.equal(severity, "done");
 * assert.ok(totals.statuses.some(([status]) => status === "rewritten"));
 * ```
 *
 * @throws {InputError} For a mistake in the recipe or the options, or outputs that would overwrite inputs; and at
 * the end, if the recipe's `processor` fitted nothing in several files or a folder.
 */
export async function rewriteFiles(
  inputs: string | readonly string[],
  options: RewriteFilesOptions,
): Promise<RunResult> {
  const paths = pathsIn(inputs);
  const planOptions = planOptionsOf(options ?? {}, BATCH_OPTIONS);
  const [{ runBatch }, plans] = await Promise.all([import("../batch/run_batch.ts"), loadPlans(planOptions)]);
  const [{ recipe }, url] = [planOptions, host.current?.url];
  const isValue = typeof recipe === "object";
  return await runBatch(paths, { ...options, exclude: [options?.exclude ?? []].flat() }, {
    plans,
    recipe: isValue ? undefined : recipe,
    workers: isValue || url === undefined ? undefined : { url, planOptions },
  });
}
