/**
 * `hotswap profile`: adds counters to objects.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE, readInput } from "../lib/toolkit/files.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import {
  isLeftWithoutCounters,
  profile,
  profileFiles,
  type ProfileFilesOptions,
  type ProfileOptions,
} from "../lib/toolkit/profiling.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { runNarrated } from "./_cli/batch.ts";
import "./_cli/entry.ts";
import { complain, note, reportFailure } from "./_cli/failure.ts";
import { isSameFile, outputName, saveCode } from "./_cli/files.ts";
import { explainRefusals } from "./_cli/findings.ts";
import { excludeOption, jobsOption } from "./_cli/options.ts";
import { message, printJson } from "./_cli/output.ts";
import { addPlacementOptions, ownCallersOption } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

interface Options extends Omit<ProfileOptions, "kernels"> {
  readonly output?: string;
  readonly outDir?: string;
  readonly jobs?: number;
  readonly exclude?: readonly string[];
  readonly kernel?: readonly string[];
  readonly json?: true;
}

export function command(): CommandUnknownOpts {
  const parser = new Command("profile")
    .description(
      "Add a counter to each basic block. The counters are in the object, so its kernels are launched as before. " +
        "exec --profile and launch --profile read them back.",
    )
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .option("-o, --output <file>", "write the single input to this file, or - for standard output", outputName)
    .option("--out-dir <dir>", "write here: files keep their names, and a folder's files their relative paths")
    .option("--lanes", "also add up the active lanes at each block")
    .option("--ticks", "also add up the clock ticks in each loop")
    .option(
      "--kernel <glob>",
      "only these kernels and what they call, by real or demangled name; may be repeated",
      (glob, earlier: string[] = []) => [...earlier, glob],
    )
    .addOption(ownCallersOption())
    .option("--execute", "also run the result beside its source in the emulator")
    .option("--json", "print the result as a line of JSON; with --out-dir, one for each object")
    .addOption(jobsOption())
    .addOption(excludeOption("copy the files or folders that match, and add no counters"))
    .addHelpText(
      "after",
      examples(
        ["hotswap profile gemm.co -o counted.co --ticks", "Add the counters"],
        ["hotswap profile kernels --out-dir counted", "Or to a whole tree"],
        ["hotswap launch --profile gemm.json -- ./bench counted.co", "Run it, and read them back"],
        ["hotswap disasm gemm.co --profile gemm.json", "See the counts beside the code"],
      ),
    )
    .action(run);
  return addPlacementOptions(parser);
}

async function run(inputs: readonly string[], all: Options): Promise<void> {
  const { output, outDir, jobs, exclude, kernel: kernels, json = false, ...others } = all;
  const options = { ...others, kernels };
  if ((output === undefined) === (outDir === undefined)) throw new InputError("Give exactly one of -o and --out-dir");
  if (output === undefined) return await runOnTree(inputs, { ...options, outDir, jobs, exclude }, json);
  if (inputs.length > 1 || exclude !== undefined) {
    throw new InputError("-o is for one file; use --out-dir for several, or with --exclude");
  }
  await runOnFile(inputs[0], output, options, json).catch((error) => void reportFailure(error, inputs[0]));
}

function complainOfUnsupported(place: string, processor: string | undefined): void {
  complain(printable(`it has no counters, as ${processor} is not supported`), place);
}

async function runOnTree(inputs: readonly string[], options: ProfileFilesOptions, json: boolean): Promise<void> {
  const { failures } = await runNarrated(
    inputs,
    { ...options, json },
    (callbacks) => profileFiles(inputs, { ...options, ...callbacks }),
  );
  for (const entry of failures.flatMap(({ entries }) => entries).filter(isLeftWithoutCounters)) {
    complainOfUnsupported(placeName(entry), entry.processor);
  }
}

async function runOnFile(path: string, output: string, options: ProfileOptions, json: boolean): Promise<void> {
  if (json && output === PIPE) throw new InputError("The object cannot share standard output with --json");
  if (isSameFile(path, output)) {
    throw new InputError("The output would replace the input, which a profile is read against");
  }
  const result = await profile({ path, bytes: readInput(path) }, options);
  const { status, bytes, refusals, notices } = result;
  if (status === "unchanged") {
    throw new InputError("It has no kernel to add counters to");
  }
  if (bytes !== undefined) await saveCode(output, bytes, path);
  if (status !== "rewritten") raiseStatus(Exit.failed);
  const sites = result.siteCounts.profile ?? 0;
  const skipped = (result.members ?? []).filter(isLeftWithoutCounters).map(({ member, processor }) => ({
    member,
    processor,
  }));
  if (json) return printJson({ path, status, sites, refusals, notices, skipped });
  for (const { member, processor } of skipped) complainOfUnsupported(placeName({ path, member }), processor);
  for (const notice of notices) note(notice, path);
  explainRefusals(path, "refused", refusals);
  if (status === "partial") complain("some of its code has no counters; the output has those of the rest", path);
  if (bytes !== undefined) message(`Added counters at ${counted(sites, "site")}`);
}

if (import.meta.main) await runAlone(command);
