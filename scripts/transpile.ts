/**
 * `hotswap transpile`: makes code for another GPU.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { transpileFiles } from "../lib/toolkit/transpiling.ts";
import { checkUsage } from "./_cli/batch.ts";
import { CHANNELS, outputName } from "./_cli/files.ts";
import { ARGUMENT_FORMS } from "./_cli/kernel_arguments.ts";
import { addShapeOptions, hasLaunch, readLaunch } from "./_cli/launch_options.ts";
import { parseCount, parsePositive } from "./_cli/number_options.ts";
import { excludeOption } from "./_cli/options.ts";
import { flush, message, print, printJson, showStatusLine } from "./_cli/output.ts";
import { kernelOption, raiseOptions, targetOption, waveSizeOption } from "./_cli/raise_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { showProgress, TranspileNarrator } from "./_cli/transpile_narrator.ts";

const EXAMPLES = examples(
  ["hotswap transpile kernels.co --to gfx942 -o kernels.gfx942.co", "Port every kernel of an object"],
  ["hotswap transpile libfoo.so --to gfx942 -o out/libfoo.so", "Add code for gfx942 to a library"],
  ["hotswap transpile rocm/lib --to gfx1201 --out-dir lib-gfx1201", "A whole tree"],
  [
    "hotswap transpile k.co --to gfx950 --kernel scale -o out.co --groups 4 --group-size 64 --arg inout:y.bin f32:2",
    "Port one kernel, and compare it on real arguments",
  ],
);

export function command(): CommandUnknownOpts {
  const transpile = new Command("transpile")
    .description(
      "Make code for another GPU from gfx1250 code, through LLVM IR. It has the same kernel names and arguments, so " +
        "the same launch works. A container is written back with the new code added. Each kernel is checked for " +
        "hazards and run beside its source in the emulator; none has run on a GPU. It needs opt, llc and ld.lld " +
        "from LLVM 22.",
    )
    .usage("IN... --to PROCESSOR (-o OUT | --out-dir DIR | --in-place | --dry-run) [options]")
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .addOption(targetOption("the processor that the output is for").makeOptionMandatory())
    .option("-o, --output <file>", "write the single input to this file, or - for standard output", outputName)
    .option("--out-dir <dir>", "write here: files keep their names, and a folder's files their relative paths")
    .option("--in-place", "add to the containers themselves")
    .option("--dry-run", "do everything but write")
    .addOption(waveSizeOption())
    .addOption(kernelOption())
    .option("--member <path>", "only this member of a container, as a bare object")
    .addOption(excludeOption("copy the files or folders that match without looking into them"))
    .option("--llvm <folder>", "where LLVM's tools are, if not on PATH")
    .option("-j, --jobs <n>", "how many of LLVM's tools run at once (default: one per core, up to 8)", parsePositive)
    .option("--json", "print one line of JSON for each gfx1250 object")
    .option("-q, --quiet", "print only trouble")
    .option("--no-execute", "do not run the kernels, and so compare no values")
    .option("--seed <n>", "the seed of invented arguments (default: 1)", (text) => parseCount(text))
    .option(
      "--step-budget <n>",
      "the source's instructions in one launch (default: 100000, and 100000000 for yours)",
      parsePositive,
    )
    .option("--launch <kernel>", "the kernel that your launch is for; not needed if only one is transpiled");
  return addShapeOptions(transpile)
    .addHelpText("after", `${ARGUMENT_FORMS}\nThese are exec's forms, but transpile saves no buffer.`)
    .addHelpText("after", EXAMPLES)
    .action(async (inputs, options) => {
      const { to, output, outDir, inPlace, dryRun, member, exclude, llvm, jobs, json, quiet } = options;
      const { execute, seed, stepBudget } = options, flags = { ...options, kernel: options.launch };
      checkUsage(options);
      if (!execute && (hasLaunch(flags) || (seed ?? stepBudget) !== undefined)) {
        throw new InputError("--no-execute cannot go with a launch, --seed or --step-budget");
      }
      const narrator = new TranspileNarrator(
        quiet || json ? undefined : output === PIPE ? message : print,
        execute,
        quiet,
      );
      const run = await transpileFiles(inputs, {
        ...CHANNELS,
        ...raiseOptions(options),
        ...hasLaunch(flags) && readLaunch(flags).launch,
        ...{ to, output, outDir, inPlace, dryRun, member, exclude, llvm, jobs, execute, seed, stepBudget },
        onProgress: !quiet && Deno.stderr.isTerminal() ? showProgress : undefined,
        onFile(file) {
          raiseStatus(Exit[file.severity]);
          narrator.tell(file);
          if (json) file.entries.forEach(printJson);
          flush();
        },
      }).finally(() => showStatusLine(""));
      narrator.summarise(run, dryRun ?? false);
    });
}

if (import.meta.main) await runAlone(command);
