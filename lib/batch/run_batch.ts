/**
 * A whole run of `rewrite`. The main thread reads, unpacks and writes every file; only objects go to other threads.
 * Results are told in the order of the inputs, so nothing that comes out depends on the number of jobs.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { complain } from "../../scripts/_cli/failure.ts";
import { PIPE } from "../support/system/files.ts";
import { flush, message, print, printJson } from "../../scripts/_cli/output.ts";
import { folderOf, realPath } from "../support/system/paths.ts";
import type { PlanOptions } from "../../scripts/_cli/plan_options.ts";
import { raiseStatus } from "../../scripts/_cli/status.ts";
import { VERSION } from "../support/version.ts";
import { type Destination, NOWHERE, toFile } from "./destination.ts";
import { type Batch, FileJob } from "./file_job.ts";
import { inOrder } from "./in_order.ts";
import { inPlace } from "./in_place.ts";
import { Journal } from "./journal.ts";
import { LinkSurvey } from "./links.ts";
import { Narrator } from "../../scripts/_cli/narrator.ts";
import { OutDir } from "./out_dir.ts";
import { Progress } from "../../scripts/_cli/progress.ts";
import { ReportFile } from "./report_file.ts";
import { Rewriter } from "./rewriter.ts";
import { coveredBy, type Item, type Listing, listInputs } from "./walk.ts";

/** Below this much input, workers take longer to start than they save. */
const BYTES_FOR_WORKERS = 16 * 2 ** 20;
const MOST_DEFAULT_JOBS = 8;
/** The inputs in memory at once, unless one alone is larger. */
const BYTES_IN_FLIGHT = 256 * 2 ** 20;

/** Part `index` of `count`, from 1. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

export interface BatchOptions {
  readonly output?: string;
  readonly outDir?: string;
  readonly inPlace?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
  readonly report?: string;
  readonly jobs?: number;
  readonly exclude?: readonly string[];
  readonly dedup: boolean;
  readonly shard?: Shard;
  readonly cache?: boolean;
  readonly requireA0?: boolean;
  readonly execute?: boolean;
  readonly quiet?: boolean;
  readonly verbose?: boolean;
}

export async function runBatch(
  inputs: readonly string[],
  options: BatchOptions,
  planOptions: PlanOptions,
): Promise<void> {
  const { shard, json = false } = options;
  const listing = await listInputs(inputs, options.exclude);
  const files = listing.items.filter(({ kind, name }) => kind !== "folder" && (!shard || isInShard(name, shard)));
  const destination = chooseDestination(options, listing);
  checkReportPath(options.report, files, destination);
  checkRecipeIsKept(planOptions.recipe, [options.output, options.report]);
  const jobs = options.jobs ?? defaultJobs(files);
  const rewriter = await Rewriter.start({
    planOptions,
    job: {
      detail: options.report !== undefined ? "pressure" : json ? "sites" : "counts",
      leftovers: options.requireA0 ? "none" : "skipped",
      execute: options.execute ?? false,
    },
    jobs,
    largestInput: files.reduce((largest, { size }) => Math.max(largest, size), 0),
    deduplicates: options.dedup,
    cache: options.cache ? new (await import("./cache.ts")).Cache() : undefined,
  });
  if (options.cache && rewriter.runsScripts && !options.quiet) {
    complain("note: the cache is not used, as it cannot know what the recipe's scripts read");
  }
  const isOutputTaken = json || options.output === PIPE || options.report === PIPE;
  const hasSummary = listing.roots.length > 0 || inputs.length > 1;
  const narrator = new Narrator({
    say: options.quiet || (json && !hasSummary) ? () => {} : isOutputTaken ? message : print,
    isVerbose: options.verbose ?? false,
    isDryRun: options.dryRun ?? false,
    hasSummary,
  });

  let report: ReportFile | undefined;
  let journal: Journal | undefined;
  let isResumable = false;
  try {
    await destination.open?.();
    if (options.report !== undefined) report = new ReportFile(options.report);
    if (destination.journalFolder !== undefined) {
      journal = await Journal.open(destination.journalFolder, [inputs.map(realPath), shard]);
      if (options.outDir !== undefined) {
        journal?.sweep(() => new Set(files.map((item) => folderOf(destination.pathFor(item)!))));
      }
    }
    const bounds = { count: 8 * jobs, bytes: BYTES_IN_FLIGHT };
    // In a new folder, a link to another input would still lead to the old code.
    const links = new LinkSurvey(options.outDir === undefined ? coveredBy(listing) : []);
    const batch: Batch = { rewriter, destination, journal, links, bounds, hasSeveralFiles: files.length > 1 };
    const progress = new Progress(files, !options.quiet);
    const work = (item: Item): Promise<FileJob> => new FileJob(item, batch).run().finally(() => progress.advance(item));
    const reported = new Set<string>();
    await inOrder(files, bounds, work, (job) => {
      raiseStatus(job.status);
      isResumable ||= job.needsJournal;
      narrator.tell(job, destination.pathFor(job.item));
      if (report !== undefined && job.entries.length > 0) { for (const path of pathsTo(job.item)) reported.add(path); }
      for (const entry of job.entries) {
        report?.add(entry);
        if (json) printJson(entry);
      }
      flush();
    });
    progress.end();
    for (const warning of await rewriter.warnings(shard === undefined)) complain(`warning: ${printable(warning)}`);
    report?.write({ hotswap: VERSION, shards: shard && { count: shard.count, covered: [shard.index] } }, [...reported]);
  } catch (error) {
    isResumable = true;
    throw error;
  } finally {
    report?.close();
    journal?.close(isResumable);
    rewriter.close();
  }
  destination.close?.();
  narrator.summarise(rewriter.reused, options.inPlace ?? false);
}

function chooseDestination(options: BatchOptions, listing: Listing): Destination {
  const { output, outDir, shard } = options;
  if (output !== undefined) {
    const destination = toFile(output, listing);
    const isInput = output !== PIPE &&
      listing.items.some(({ path }) => path !== PIPE && realPath(path) === realPath(output));
    return isInput ? inPlace(listing) : destination;
  }
  if (outDir !== undefined) return new OutDir(outDir, listing, (shard?.count ?? 1) > 1);
  return options.inPlace ? inPlace(listing) : NOWHERE;
}

/** An item, if it could be read, and the input's folders that lead to it. */
function pathsTo({ kind, source, root, name }: Item): string[] {
  const folders = root === undefined
    ? []
    : name.split("/").map((_, n, parts) => [root, ...parts.slice(0, n)].join("/"));
  return kind === "file" ? [source, ...folders] : folders;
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

function defaultJobs(files: readonly Item[]): number {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  return bytes < BYTES_FOR_WORKERS ? 1 : Math.min(navigator.hardwareConcurrency, MOST_DEFAULT_JOBS);
}
