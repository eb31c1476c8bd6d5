/**
 * `hotswap rewrite`: the main job.
 *
 * @module
 */

import { Command, type CommandUnknownOpts, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { RUNTIME_ADVICE } from "../lib/toolkit/reports.ts";
import { rewriteFiles, type RewriteFilesOptions, type Shard } from "../lib/toolkit/trees.ts";
import { addOutputOptions, type Manner, runNarrated } from "./_cli/batch.ts";
import { excludeOption, jobsOption } from "./_cli/options.ts";
import { addPlanOptions } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";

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
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input");
  addOutputOptions(rewrite)
    .option("--json", "print one line of JSON for each object")
    .addOption(jobsOption())
    .addOption(excludeOption("copy the files or folders that match without looking into them"))
    .option("--no-dedup", "rewrite identical objects again")
    .option("--shard <i/n>", "do only part i of n, counted from 1", parseShard)
    .option("--cache", "reuse the results of earlier runs, and keep these")
    .addOption(
      new Option("--require-a0", "refuse an object that would keep an erratum, whatever the recipe says").env(
        "HOTSWAP_REQUIRE_A0",
      ),
    )
    .option("--summary", "print only the verdict, the cost and counts")
    .option("-q, --quiet", "print only trouble")
    .option("-v, --verbose", "print a line for each object in a folder too")
    .addHelpText("after", `\nAbout the output:\n  ${RUNTIME_ADVICE.join("\n  ")}`)
    .addHelpText("after", EXAMPLES);
  addPlanOptions(rewrite);
  return rewrite.action(run);
}

async function run(inputs: readonly string[], given: RewriteFilesOptions & Manner): Promise<void> {
  const { json: _json, quiet: _quiet, summary: _summary, verbose: _verbose, ...options } = given;
  await runNarrated(inputs, given, (callbacks) => rewriteFiles(inputs, { ...options, ...callbacks }), {
    hasVerdict: true,
  });
}

function parseShard(text: string): Shard {
  const [index, count] = /^(\d{1,6})\/(\d{1,6})$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index >= 1 && index <= count) return { index, count };
  throw new InvalidArgumentError("It must be I/N, with I from 1 to N, such as 2/8.");
}

if (import.meta.main) await runAlone(command);
