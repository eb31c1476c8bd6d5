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
import { hashesNeeded, recordSettings, updateRecordsOf, type Written } from "./records.ts";
import { ReportFile } from "./report_file.ts";
import { Rewriter } from "./rewriter.ts";
import { ERRATA_PROCESSORS, Scope } from "./scope.ts";
import { type Severity, worseOf } from "./severity.ts";
import { filesOfShard } from "./shards.ts";
import type { BatchOptions, FileResult, RunResult } from "./types.ts";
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
  const all = listing.items.filter(({ kind }) => kind !== "folder");
  const files = shard ? filesOfShard(all, shard, options.outDir !== undefined) : all;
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
    const hashes = hashesNeeded(listing, destination);
    // Even a lone file has a journal if a RECORD must follow it, which a killed run leaves to the next.
    const journalFolder = destination.journalFolder ?? (hashes.length > 0 ? folderOf(realPath(inputs[0])) : undefined);
    if (journalFolder !== undefined) {
      journal = await Journal.open(journalFolder, [inputs.map(realPath), shard]);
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
    const batch: Batch = { rewriter, destination, journal, scope, links, bounds, hasSeveralFiles, hashes, checkFile };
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
    const written: Written[] = [];
    await inOrder(files, bounds, work, ({ item, entries, severity, isLeftOut, needsJournal, source }) => {
      isResumable ||= needsJournal;
      if (report !== undefined && entries.length > 0) { for (const path of pathsTo(item)) reported.add(path); }
      fit.add(entries);
      const output = destination.pathFor(item);
      if (output !== undefined && !isLeftOut && (source !== undefined || hasChanged(entries))) {
        written.push({ path: output, old: source ?? item.source });
      }
      tell({ path: item.path, isNamed: item.root === undefined, output, isLeftOut, severity, entries });
    });
    for (const { path, failure } of await updateRecordsOf(written, recordSettings(all, destination, options))) {
      if (failure === undefined) records.push(path);
      else {
        isResumable = true;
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

function hasChanged(entries: readonly Entry[]): boolean {
  return entries.some(({ status }) => status === "rewritten" || status === "partial");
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
