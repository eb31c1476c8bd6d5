/**
 * `hotswap rewrite`: the main job.
 *
 * @module
 */

import { Command, type CommandUnknownOpts, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { rewriteFiles, type RewriteFilesOptions, type Shard } from "../lib/toolkit/trees.ts";
import { note } from "./_cli/failure.ts";
import { CHANNELS, outputName } from "./_cli/files.ts";
import { Narrator } from "./_cli/narrator.ts";
import { excludeOption } from "./_cli/options.ts";
import { flush, message, print, printJson } from "./_cli/output.ts";
import { addPlanOptions } from "./_cli/plan_options.ts";
import { Progress } from "./_cli/progress.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

interface Options extends RewriteFilesOptions {
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly verbose?: boolean;
}

const MOST_JOBS = 256;

const EXAMPLES = examples(
  ["hotswap rewrite kernel.co -o kernel.a0.co", "One code object, bundle, library or kpack archive"],
  ["hotswap rewrite rocm/lib --out-dir lib-a0 --exclude '*.a'", "A whole tree; run it again to resume"],
  ["hotswap rewrite rocm/lib --dry-run --report report.json", "See what would be refused, and write only a report"],
  ["hotswap rewrite - -o - --cache < in.co > out.co", "As a filter that remembers its results"],
  ["seq 4 | parallel hotswap rewrite lib --out-dir a0 --shard {}/4 --report {}.json", "In four parts"],
);

export function command(): CommandUnknownOpts {
  const rewrite = new Command("rewrite")
    .description(
      "Rewrite gfx1250 code that was built for B0 so that it runs on A0. A file is written whole, or not at all.",
    )
    .usage("IN... (-o OUT | --out-dir DIR | --in-place | --dry-run) [options]")
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .option("-o, --output <out>", "write the single input to this file, or - for standard output", outputName)
    .option("--out-dir <dir>", "write here: files keep their names, and a folder's files their relative paths")
    .option("--in-place", "replace the inputs")
    .option("--dry-run", "do everything but write")
    .option("--json", "print one line of JSON for each object")
    .option("--report <file>", "write a report with a record of each site", outputName)
    .option("-j, --jobs <n>", "threads (default: one per core, up to 8, for 16 MiB of input or more)", parseJobs)
    .addOption(excludeOption("copy the files or folders that match without looking into them"))
    .option("--no-dedup", "rewrite identical objects again")
    .option("--shard <i/n>", "do only part i of n, counted from 1", parseShard)
    .option("--execute", "also run each output beside its source in the emulator, and refuse it if they differ")
    .option("--cache", "reuse the results of earlier runs, and keep these")
    .addOption(
      new Option("--require-a0", "refuse an object that would keep an erratum, whatever the recipe says").env(
        "HOTSWAP_REQUIRE_A0",
      ),
    )
    .option("-q, --quiet", "print only trouble")
    .option("-v, --verbose", "print a line for each object in a folder too")
    .addHelpText("after", EXAMPLES);
  addPlanOptions(rewrite);
  return rewrite.action(run);
}

async function run(inputs: readonly string[], given: Options): Promise<void> {
  checkUsage(given);
  const { json = false, quiet = false, verbose = false, ...options } = given;
  const isOutputTaken = json || options.output === PIPE || options.report === PIPE;
  let narrator!: Narrator;
  let progress!: Progress;
  const result = await rewriteFiles(inputs, {
    ...options,
    ...CHANNELS,
    listsSites: json,
    onStart(start) {
      if (options.cache && !start.usesCache && !quiet) {
        note("the cache is not used, as it cannot know what the recipe's scripts read");
      }
      const hasSummary = start.hasFolders || inputs.length > 1;
      const say = quiet || (json && !hasSummary) ? () => {} : isOutputTaken ? message : print;
      narrator = new Narrator({ say, isVerbose: verbose, isDryRun: options.dryRun ?? false, hasSummary });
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
}

function checkUsage({ output, outDir, inPlace, dryRun, json, report }: Options): void {
  const places = [output, outDir, inPlace, dryRun].filter((place) => place !== undefined);
  if (places.length !== 1) throw new InputError("Give exactly one of -o, --out-dir, --in-place and --dry-run");
  if ([output === PIPE, report === PIPE, json].filter(Boolean).length > 1) {
    throw new InputError("Only one of -o -, --report - and --json can have standard output");
  }
}

function parseJobs(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_JOBS) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MOST_JOBS}.`);
}

function parseShard(text: string): Shard {
  const [index, count] = /^(\d{1,6})\/(\d{1,6})$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index >= 1 && index <= count) return { index, count };
  throw new InvalidArgumentError("It must be I/N, with I from 1 to N, such as 2/8.");
}

if (import.meta.main) await runAlone(command);
