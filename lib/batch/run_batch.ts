/**
 * A whole run of `rewrite`. The main thread reads, unpacks and writes every file; only objects go to other threads.
 * Results are told in the order of the inputs, so nothing that comes out depends on the number of jobs.
 *
 * @module
 */

import type { Plans } from "../recipe/plans.ts";
import type { Entry } from "../report/format.ts";
import { RunFitness } from "../report/run_fitness.ts";
import { Totals } from "../report/totals.ts";
import { InputError } from "../support/errors.ts";
import { baseName, folderOf, realPath } from "../support/system/paths.ts";
import { PIPE } from "../support/system/read.ts";
import { printable } from "../support/text.ts";
import { VERSION } from "../support/version.ts";
import type { Destination } from "./destination.ts";
import { type Batch, FileJob } from "./file_job.ts";
import { Fit } from "./fit.ts";
import { inOrder } from "./in_order.ts";
import { Journal } from "./journal.ts";
import { LinkSurvey } from "./links.ts";
import { checkOutputs, chooseDestination } from "./outputs.ts";
import { boundsFor, poolSettings } from "./pool.ts";
import { updateRecordsOf } from "./records.ts";
import { ReportFile } from "./report_file.ts";
import { Rewriter } from "./rewriter.ts";
import { ERRATA_PROCESSORS, Scope } from "./scope.ts";
import { type Severity, worseOf } from "./severity.ts";
import type { BatchOptions, FileResult, RunResult, Shard } from "./types.ts";
import { coveredBy, type Item, listInputs, pathsTo } from "./walk.ts";

export interface LoadedPlans {
  readonly plans: Plans;
  /** The path or name of the recipe, if it has one. */
  readonly recipe: string | undefined;
  /** Where a worker starts, and the options from which it loads the same plans. Undefined if none can. */
  readonly workers: { readonly url: string; readonly planOptions: object } | undefined;
}

export async function runBatch(
  inputs: readonly string[],
  options: BatchOptions,
  loaded: LoadedPlans,
): Promise<RunResult> {
  checkOutputs(options);
  checkUsage(options);
  const { shard, onWarning, stdout } = options;
  const listing = await listInputs(inputs, options.exclude);
  const files = listing.items.filter(({ kind, name }) => kind !== "folder" && (!shard || isInShard(name, shard)));
  const byteCount = files.reduce((sum, { size }) => sum + size, 0);
  const destination = chooseDestination(options, listing);
  checkReportPath(options.report, files, destination);
  checkRecipeIsKept(loaded.recipe, [options.output, options.report]);
  const pool = poolSettings(files, loaded.workers?.url, options.jobs);
  const rewriter = new Rewriter({
    ...pool,
    planOptions: loaded.workers?.planOptions ?? {},
    job: {
      detail: options.report !== undefined ? "pressure" : options.listsSites ? "sites" : "counts",
      leftovers: options.requireA0 ? "none" : "skipped",
      execute: options.execute ?? false,
    },
    deduplicates: options.dedup ?? true,
    cache: options.cache ? new (await import("./cache.ts")).Cache({ onWarning }) : undefined,
  }, loaded.plans);

  const totals = new Totals();
  const fitness = new RunFitness();
  const shards = shard && { count: shard.count, covered: [shard.index] };
  const failures: FileResult[] = [];
  // The code that a recipe is for may all lie in other shards.
  const mustFit = loaded.plans.recipe.namesProcessors && (shard?.count ?? 1) === 1;
  const fit = new Fit(loaded.plans);
  const records: string[] = [];
  let recipeWarnings: readonly string[];
  let report: ReportFile | undefined;
  let journal: Journal | undefined;
  let isResumable = false;
  try {
    await destination.open?.();
    if (options.report !== undefined) report = new ReportFile(options.report, { onWarning, stdout });
    if (destination.journalFolder !== undefined) {
      journal = await Journal.open(destination.journalFolder, [inputs.map(realPath), shard]);
      if (options.outDir !== undefined) {
        journal?.sweep(() => new Set(files.map((item) => folderOf(destination.pathFor(item)!))));
      }
    }
    const bounds = boundsFor(pool.jobs);
    // Under `requireA0`, code with errata that the recipe is not for must fail, where it would be copied.
    const scope = new Scope([
      ...new Set([...loaded.plans.processors, ...options.requireA0 ? [ERRATA_PROCESSORS[0]] : []]),
    ]);
    // In a new folder, a link to another input would still lead to the old code.
    const links = new LinkSurvey(options.outDir === undefined ? coveredBy(listing) : [], scope);
    const hasSeveralFiles = files.length > 1;
    const checkFile: Batch["checkFile"] = mustFit && !hasSeveralFiles && listing.roots.length === 0
      ? (entries) => new Fit(loaded.plans).add(entries).require()
      : undefined;
    const batch: Batch = { rewriter, destination, journal, scope, links, bounds, hasSeveralFiles, checkFile };
    const usesCache = options.cache === true && !rewriter.runsScripts;
    options.onStart?.({ fileCount: files.length, byteCount, hasFolders: listing.roots.length > 0, usesCache });
    const work = (item: Item): Promise<FileJob> =>
      new FileJob(item, batch).run().finally(() => options.onProgress?.(item.size));
    const reported = new Set<string>();
    const tell = (file: FileResult): void => {
      for (const entry of file.entries) {
        totals.add(entry);
        fitness.add(entry);
        report?.add(entry);
      }
      if (file.severity !== "done") failures.push(file);
      options.onFile?.(file);
    };
    const changed: string[] = [];
    await inOrder(files, bounds, work, ({ item, entries, severity, isLeftOut, needsJournal }) => {
      isResumable ||= needsJournal;
      if (report !== undefined && entries.length > 0) { for (const path of pathsTo(item)) reported.add(path); }
      fit.add(entries);
      const output = destination.pathFor(item);
      if (output !== undefined && !isLeftOut && mayHaveChanged(entries, output === item.path)) changed.push(output);
      tell({ path: item.path, isNamed: item.root === undefined, output, isLeftOut, severity, entries });
    });
    for (const { path, failure } of await updateRecordsOf(changed, { listing, own: files, destination })) {
      if (failure === undefined) records.push(path);
      else {
        const entries = [{ path, name: baseName(path), status: "error" as const, reason: failure.message }];
        tell({ path, isNamed: false, output: path, isLeftOut: true, severity: failure.severity, entries });
      }
    }
    recipeWarnings = await rewriter.warnings(shard === undefined);
    report?.write({ hotswap: VERSION, shards }, [...reported]);
  } catch (error) {
    isResumable = true;
    throw error;
  } finally {
    report?.close();
    journal?.close(isResumable);
    rewriter.close();
  }
  destination.close?.();
  const severity = failures.reduce<Severity>((worst, file) => worseOf(worst, file.severity), "done");
  if (mustFit && severity === "done") fit.require();
  const { statuses, passes, refusals, mended, findings } = totals;
  return {
    severity,
    fileCount: files.length,
    fitness: fitness.finish(shards),
    cost: totals.cost,
    failures,
    totals: { statuses, passes, refusals, mended, findings },
    reused: rewriter.reused,
    records,
    recipeWarnings,
  };
}

/** In place, a file that needs nothing may be the work of a run that was killed before it came to the RECORD. */
function mayHaveChanged(entries: readonly Entry[], isInPlace: boolean): boolean {
  return entries.some(({ status }) =>
    status === "rewritten" || status === "partial" || isInPlace && status === "unchanged"
  );
}

function checkUsage({ output, report, shard }: BatchOptions): void {
  if (output === PIPE && report === PIPE) throw new InputError("Only one of output and report can be standard output");
  if (shard === undefined) return;
  if (output !== undefined) throw new InputError("Shards split many files, so they cannot go with one output file");
  if (![shard.index, shard.count].every(Number.isInteger) || shard.index < 1 || shard.index > shard.count) {
    throw new InputError("The option shard must be { index, count }, with index from 1 to count");
  }
}

function checkReportPath(report: string | undefined, files: readonly Item[], destination: Destination): void {
  if (report === undefined || report === PIPE) return;
  const real = realPath(report);
  // A report that an earlier run left in a folder may be replaced.
  const isTaken = (item: Item): boolean =>
    (item.root === undefined || !item.name.endsWith(".json")) &&
    [item.path, destination.pathFor(item)].some((path) => path !== undefined && realPath(path) === real);
  if (files.some(isTaken)) throw new InputError(`The report would overwrite ${printable(report)}: choose another name`);
}

function checkRecipeIsKept(recipe: string | undefined, outputs: readonly (string | undefined)[]): void {
  if (recipe !== undefined && outputs.some((path) => path !== undefined && realPath(path) === realPath(recipe))) {
    throw new InputError(`An output would overwrite the recipe ${printable(recipe)}: choose another name`);
  }
}

/** By a hash of the name alone, so that shards agree even if the folder changes between their starts. */
function isInShard(name: string, { index, count }: Shard): boolean {
  let hash = 0x811c9dc5;
  for (let n = 0; n < name.length; n++) hash = Math.imul(hash ^ name.charCodeAt(n), 0x01000193);
  return ((hash ^ hash >>> 15) >>> 0) % count === index - 1;
}
