/**
 * What the commands that write files and trees share: their output options, and how a run is told.
 *
 * @module
 */

import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../../lib/toolkit/errors.ts";
import { PIPE } from "../../lib/toolkit/files.ts";
import type { RewriteFilesOptions, RunResult } from "../../lib/toolkit/trees.ts";
import { note } from "./failure.ts";
import { CHANNELS, outputName } from "./files.ts";
import { Narrator, type NarratorSettings } from "./narrator.ts";
import { flush, message, print, printJson } from "./output.ts";
import { Progress } from "./progress.ts";
import { Exit, raiseStatus } from "./status.ts";

/** The options that say how much to print. */
export interface Manner {
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly verbose?: boolean;
  readonly summary?: boolean;
}

type Outputs = Pick<RewriteFilesOptions, "output" | "outDir" | "inPlace" | "dryRun" | "report" | "cache">;
type Callbacks = Pick<RewriteFilesOptions, "listsSites" | "onStart" | "onProgress" | "onFile" | "onWarning" | "stdout">;

export function addOutputOptions<T extends CommandUnknownOpts>(command: T): T {
  command
    .option("-o, --output <out>", "write the single input to this file, or - for standard output", outputName)
    .option("--out-dir <dir>", "write here: files keep their names, and a folder's files their relative paths")
    .option("--in-place", "replace the inputs")
    .option("--dry-run", "do everything but write")
    .option("--report <file>", "write a report with a record of each site", outputName)
    .option("--execute", "also run each output beside its source in the emulator, and refuse it if they differ");
  return command;
}

/** Calls `run` with the callbacks that print, and raises the exit status. */
export async function runNarrated(
  inputs: readonly string[],
  options: Outputs & Manner,
  run: (callbacks: Callbacks) => Promise<RunResult>,
  { printer, hasVerdict }: Pick<NarratorSettings, "printer" | "hasVerdict"> = {},
): Promise<RunResult> {
  checkUsage(options);
  const { json = false, quiet = false, verbose = false, summary = false } = options;
  const isOutputTaken = json || options.output === PIPE || options.report === PIPE;
  let narrator!: Narrator;
  let progress!: Progress;
  const result = await run({
    ...CHANNELS,
    listsSites: json,
    onStart(start) {
      if (options.cache && !start.usesCache && !quiet) {
        note("the cache is not used, as it cannot know what the recipe's scripts read");
      }
      const hasSummary = start.hasFolders || inputs.length > 1 || summary;
      const say = quiet || (json && !hasSummary) ? () => {} : isOutputTaken ? message : print;
      narrator = new Narrator({
        say,
        isVerbose: verbose,
        isDryRun: options.dryRun ?? false,
        isQuiet: quiet,
        isBrief: summary,
        hasSummary,
        hasVerdict,
        printer,
      });
      progress = new Progress(start, !quiet);
    },
    onProgress: (size) => progress.advance(size),
    onFile(file) {
      raiseStatus(Exit[file.severity]);
      narrator.tell(file);
      if (json) file.entries.forEach(printJson);
      flush();
    },
  });
  progress.end();
  narrator.summarise(result, options.inPlace ?? false);
  return result;
}

export function checkUsage({ output, outDir, inPlace, dryRun, json, report }: Outputs & Manner): void {
  const places = [output, outDir, inPlace, dryRun].filter((place) => place !== undefined);
  if (places.length !== 1) throw new InputError("Give exactly one of -o, --out-dir, --in-place and --dry-run");
  if ([output === PIPE, report === PIPE, json].filter(Boolean).length > 1) {
    throw new InputError("Only one of -o -, --report - and --json can have standard output");
  }
}
