/**
 * `hotswap raise`: turns kernels into LLVM IR.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { demangle } from "../lib/toolkit/names.ts";
import { type Blocker, describeRaiseFailure, raiseCoverage, raiseToIR } from "../lib/toolkit/raising.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { complain, reportFailure } from "./_cli/failure.ts";
import { save } from "./_cli/files.ts";
import { readOneObject } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import {
  checkOutput,
  kernelOption,
  raiseOptions,
  reportFailures,
  type SharedOptions,
  targetOption,
  waveSizeOption,
} from "./_cli/raise_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { table } from "./_cli/table.ts";

export function command(): CommandUnknownOpts {
  return new Command("raise")
    .description(
      "Turn gfx1250 kernels into LLVM IR, as text. It needs no LLVM. Without --to, the IR lowers for every target " +
        "that `transpile` has, in either wave size; a kernel that only gfx1250 can run is tied to it, with a note.",
    )
    .argument("[in]", "a code object, a container, or -")
    .option("-o, --output <file>", "where the IR goes; standard output by default")
    .addOption(kernelOption())
    .addOption(targetOption("make faster IR, for this processor alone"))
    .addOption(waveSizeOption())
    .option("--member <path>", "this member of a container")
    .option("--coverage <folder>", "write no IR, but rank the reasons why kernels in a folder cannot be raised")
    .option("--json", "print the outcome as one line of JSON, with the IR in it unless -o is given")
    .addHelpText(
      "after",
      examples(
        ["hotswap raise kernels.co --kernel saxpy -o saxpy.ll", "Raise one kernel"],
        ["hotswap raise --coverage rocm/lib --to gfx942", "See what stands in the way of a port"],
      ),
    )
    .action(async (input, { coverage, ...options }) => {
      if (coverage === undefined) return await raise(input, options);
      if ([input, options.output, options.kernel, options.member].some((given) => given !== undefined)) {
        throw new InputError("--coverage takes no other input, and none of -o, --kernel and --member");
      }
      await reportCoverage(coverage, options);
    });
}

async function raise(input: string | undefined, options: SharedOptions): Promise<void> {
  if (input === undefined) throw new InputError("Name the file to raise, or a folder with --coverage");
  const { output, json } = options;
  if (output !== undefined) checkOutput(input, output, options);
  const found = await readOneObject(input, options.member);
  const result = raiseToIR(found, raiseOptions(options));
  if (!result.ok) return reportFailures(found, result.failures, options);
  if (output !== undefined || !json) {
    save(output ?? PIPE, result.ir, [input]);
  }
  if (json) {
    return printJson({ path: found.path, member: found.member, ...result, ir: output ? undefined : result.ir, output });
  }
  for (const failure of result.pinned) {
    complain(`note: raised for gfx1250 only: ${describeRaiseFailure(failure)}`, placeName(found));
  }
}

async function reportCoverage(path: string, options: SharedOptions): Promise<void> {
  const { to, waveSize } = raiseOptions(options);
  const coverage = await raiseCoverage(path, {
    to,
    waveSize,
    onError: (error, at) => reportFailure(error, placeName(at)),
  });
  if (options.json) return printJson({ path, ...coverage });
  const { objects, kernels, raised, blockers, pinned } = coverage;
  const tied = pinned.reduce((sum, each) => sum + each.kernels, 0);
  const caveat = tied > 0 ? `, but ${tied} of those for gfx1250 only` : "";
  print(`${raised} of ${counted(kernels, "kernel")} raised, in ${counted(objects, "object")}${caveat}`);
  printBlockers("Not raised:", blockers);
  printBlockers("Raised for gfx1250 only:", pinned);
}

function printBlockers(heading: string, blockers: readonly Blocker[]): void {
  if (blockers.length === 0) return;
  const rows = blockers.map(({ kernels, reason, mnemonic, detail, example }) => {
    const cause = mnemonic === undefined || detail.includes(mnemonic) ? detail : `${mnemonic}: ${detail}`;
    return [kernels, reason, printable(cause), printable(demangle(example.kernel!))];
  });
  for (const line of ["", heading, ...table([["kernels", "reason", "cause", "for example"], ...rows])]) print(line);
}

if (import.meta.main) await runAlone(command);
