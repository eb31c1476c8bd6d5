/**
 * `hotswap profile`: adds counters to an object.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE, readInput, writeOutput } from "../lib/toolkit/files.ts";
import { membersWithoutCounters, profile, type ProfileOptions } from "../lib/toolkit/profiling.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import "./_cli/entry.ts";
import { complain, note, reportFailure } from "./_cli/failure.ts";
import { CHANNELS, isProgram, isSameFile, outputName } from "./_cli/files.ts";
import { explainRefusals } from "./_cli/findings.ts";
import { message, printJson } from "./_cli/output.ts";
import { addPlacementOptions } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

interface Options extends Omit<ProfileOptions, "kernels"> {
  readonly output: string;
  readonly kernel?: readonly string[];
  readonly json?: true;
}

export function command(): CommandUnknownOpts {
  const parser = new Command("profile")
    .description(
      "Add a counter to each basic block. The counters are in the object, so its kernels are launched as before. " +
        "exec --profile and launch --profile read them back.",
    )
    .argument("<in>", "a code object, a container, or -")
    .requiredOption("-o, --output <file>", "where the result goes, or -", outputName)
    .option("--lanes", "also add up the active lanes at each block")
    .option("--ticks", "also add up the clock ticks in each loop")
    .option(
      "--kernel <glob>",
      "only these kernels and what they call, by real or demangled name; may be repeated",
      (glob, earlier: string[] = []) => [...earlier, glob],
    )
    .option("--execute", "also run the result beside its source in the emulator")
    .option("--json", "print the result as a line of JSON")
    .addHelpText(
      "after",
      examples(
        ["hotswap profile gemm.co -o counted.co --ticks", "Add the counters"],
        ["hotswap launch --profile gemm.json -- ./bench counted.co", "Run it, and read them back"],
        ["hotswap disasm gemm.co --profile gemm.json", "See the counts beside the code"],
      ),
    )
    .action((path, options) => run(path, options).catch((error) => void reportFailure(error, path)));
  return addPlacementOptions(parser);
}

async function run(path: string, { output, kernel: kernels, json, ...options }: Options): Promise<void> {
  if (json && output === PIPE) throw new InputError("The object cannot share standard output with --json");
  if (isSameFile(path, output)) {
    throw new InputError("The output would replace the input, which a profile is read against");
  }
  const result = await profile({ path, bytes: readInput(path) }, { ...options, kernels });
  const { status, bytes, refusals, notices } = result;
  if (status === "unchanged") {
    throw new InputError("It has no kernel to add counters to");
  }
  if (bytes !== undefined) writeOutput(output, bytes, { ...CHANNELS, sources: [path], isProgram: isProgram(path) });
  if (status !== "rewritten") raiseStatus(Exit.failed);
  const sites = result.siteCounts.profile ?? 0;
  const skipped = membersWithoutCounters(result);
  if (json) return printJson({ path, status, sites, refusals, notices, skipped });
  for (const { member, processor } of skipped) {
    complain(printable(`${member} has no counters, as ${processor} is not supported`), path);
  }
  for (const notice of notices) note(notice, path);
  explainRefusals(path, "refused", refusals);
  if (status === "partial") complain("some of its code has no counters; the output has those of the rest", path);
  if (bytes !== undefined) message(`Added counters at ${counted(sites, "site")}`);
}

if (import.meta.main) await runAlone(command);
