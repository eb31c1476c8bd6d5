/**
 * Reads, merges, compares and draws the reports of runs.
 *
 * @module
 */

import { type Report, reportText } from "../report/format.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { type OutputOptions, writeOutput } from "./files.ts";
import { checkOptions } from "./options.ts";
import { about, type FileSource, readSource } from "./sources.ts";

export { compareReports, type Difference } from "../report/compare.ts";
export type { TotalCost } from "../report/cost.ts";
export { describeObstacle, type Fitness, type Obstacle, RUNTIME_ADVICE } from "../report/fitness.ts";
export type { Entry, KernelRecord, Report } from "../report/format.ts";
export { mergeReports, missingShards } from "../report/merge.ts";
export { fitnessOf } from "../report/run_fitness.ts";
export { causeOf, describeStatuses } from "../report/totals.ts";
export { describeFitness, describeTotalCost, type VerdictManner } from "../report/verdict_text.ts";
export { isTroubleNotice } from "../support/notices.ts";

/** @throws {InputError} If the file is no report. */
export async function readReport(source: FileSource): Promise<Report> {
  const { path, bytes } = readSource(source);
  const { parseReport } = await import("../report/parse.ts");
  try {
    return parseReport(bytes);
  } catch (error) {
    throw about(path, error);
  }
}

export function writeReport(path: string, report: Report, options: OutputOptions = {}): void {
  const lines = function* (): Generator<string> {
    for (const entry of report.entries) yield JSON.stringify(entry);
  };
  writeOutput(path, reportText(report, lines()), options);
}

export interface PageOptions {
  /** A pattern for the names of the kernels to draw. */
  readonly kernel?: string;
  /** The default is 500. */
  readonly maxKernels?: number;
}

/** One self-contained page of HTML. */
export async function reportPage(report: Report, options: PageOptions = {}): Promise<string> {
  checkOptions(options, ["kernel", "maxKernels"]);
  const { kernel, maxKernels } = options;
  const { reportPage: draw } = await import("../report/html/page.ts");
  const names = report.entries.flatMap(({ kernels = [] }) => kernels.map(({ name }) => name));
  const picked = kernel ? new Set(namesMatching(kernel, names)) : undefined;
  return draw(report, { mostKernels: maxKernels, showsKernel: picked && ((name) => picked.has(name)) });
}
