/**
 * `hotswap transpile`: makes an object for another GPU.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { transpile } from "../lib/toolkit/transpiling.ts";
import { save } from "./_cli/files.ts";
import { readOneObject } from "./_cli/objects.ts";
import { printJson } from "./_cli/output.ts";
import {
  checkOutput,
  kernelOption,
  raiseOptions,
  reportFailures,
  targetOption,
  waveSizeOption,
} from "./_cli/raise_options.ts";
import { examples, runAlone } from "./_cli/run.ts";

export function command(): CommandUnknownOpts {
  return new Command("transpile")
    .description(
      "Make an object for another GPU from a gfx1250 one, through LLVM IR. The output has the same kernel names and " +
        "arguments, so the same launch works. It needs opt, llc and ld.lld from LLVM 22. Output for gfx1250 and " +
        "gfx1201 is tested in the emulator; that for other targets is only lowered, and none has run on a GPU.",
    )
    .argument("<in>", "a code object, a container, or -")
    .addOption(targetOption("the processor that the output is for").makeOptionMandatory())
    .requiredOption("-o, --output <file>", "where the code object goes, or -")
    .addOption(waveSizeOption())
    .addOption(kernelOption())
    .option("--member <path>", "this member of a container")
    .option("--llvm <folder>", "where LLVM's tools are, if not on PATH")
    .option("--json", "print the outcome as one line of JSON")
    .addHelpText(
      "after",
      examples(
        ["hotswap transpile kernels.co --to gfx942 -o kernels.gfx942.co", "Port every kernel"],
        ["hotswap transpile kernels.co --to gfx1201 --wave-size 64 --kernel saxpy -o saxpy.co", "Port one, to wave64"],
      ),
    )
    .action(async (input, options) => {
      const { to, output, llvm, json } = options;
      checkOutput(input, output, options);
      const found = await readOneObject(input, options.member);
      const result = await transpile(found, { ...raiseOptions(options), to, llvm });
      if (!result.ok) return reportFailures(found, result.failures, options);
      save(output, result.bytes, [input]);
      if (json) printJson({ path: found.path, member: found.member, ok: true, kernels: result.kernels, to, output });
    });
}

if (import.meta.main) await runAlone(command);
