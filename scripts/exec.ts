/**
 * `hotswap exec`: runs a kernel in the emulator.
 *
 * @module
 */

import { Command, type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import {
  DEFAULT_STEP_BUDGET,
  describeFault,
  describeHazard,
  describeOrigin,
  describeStep,
  exec,
  type Hazard,
  type TraceStep,
} from "../lib/toolkit/execution.ts";
import { PIPE, realPath } from "../lib/toolkit/files.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { formatProfile, hasCounters, profileFrom } from "../lib/toolkit/profiling.ts";
import { counted, hex, printable } from "../lib/toolkit/text.ts";
import { complain, note, warn } from "./_cli/failure.ts";
import { outputName, requireRoomForProfile, save } from "./_cli/files.ts";
import { ARGUMENT_FORMS } from "./_cli/kernel_arguments.ts";
import { addLaunchOptions, readLaunch } from "./_cli/launch_options.ts";
import { parsePositive } from "./_cli/number_options.ts";
import { readOneObject } from "./_cli/objects.ts";
import { isOutputClosed, message, print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

const HAZARDS_SHOWN = 3;

function printHazards(hazards: readonly Hazard[], areAllowed: boolean, subject: string): void {
  for (const [rule, found] of Map.groupBy(hazards, (hazard) => hazard.rule)) {
    for (const text of found.slice(0, HAZARDS_SHOWN).map(describeHazard)) {
      if (areAllowed) warn(text, subject);
      else complain(`error: ${text}`, subject);
    }
    const more = found.length - HAZARDS_SHOWN;
    if (more > 0) note(`${rule} is broken at ${counted(more, "more instruction")}; --json lists all`, subject);
  }
}

export function command(): CommandUnknownOpts {
  const parser = new Command("exec")
    .description(
      "Run a kernel in the emulator. It stops at an endless loop, a deadlock, a stray access and the like, with exit " +
        "status 1, and then writes no file. After a missing wait or wait state it goes on, but the status is 1 too.",
    )
    .argument("<in>", "a code object, a container, or -");
  return addLaunchOptions(parser)
    .addOption(new Option("--stepping <stepping>", "on a0, every erratum is a fault").choices(["b0", "a0"] as const))
    .option("--step-budget <n>", `the most instructions of all waves (default: ${DEFAULT_STEP_BUDGET})`, parsePositive)
    .option("--allow-hazards", "only warn of missing waits and wait states")
    .option("--trace", "print each instruction before it runs, with the scalar registers that it reads")
    .option("--profile <file>", "write what the counters of hotswap profile have counted", outputName)
    .option("--member <path>", "the member of a container")
    .option("--json", "print the result, and each step of a trace, as a line of JSON")
    .addHelpText("after", ARGUMENT_FORMS)
    .addHelpText(
      "after",
      examples(
        ["hotswap exec saxpy.co --groups 4 --group-size 64 --arg inout:y.bin in:x.bin f32:2 u32:256", "Run a kernel"],
        [
          "hotswap exec k.a0.co --groups 1 --group-size 32 --stepping a0 --step-budget 9999 --trace | tail",
          "See the loop that a kernel hangs in",
        ],
      ),
    )
    .action(async (path, options) => {
      const { member, trace, json, stepping, stepBudget, profile, allowHazards = false } = options;
      const { launch, outputs } = readLaunch(options);
      const found = await readOneObject(path, member);
      if ((trace || json) && outputs.some((output) => output.path === PIPE)) {
        throw new InputError("A buffer cannot share standard output with --trace or --json");
      }
      if (profile === PIPE && (trace || json || outputs.some((output) => output.path === PIPE))) {
        throw new InputError("The profile cannot share standard output with a buffer, --trace or --json");
      }
      const sources = [path, ...(options.arg ?? []).flatMap((arg) => /^(?:in|inout|bytes):(.+)/s.exec(arg)?.[1] ?? [])];
      const others = [...sources, ...outputs.map((output) => output.path)].filter((other) => other !== PIPE);
      if (profile !== undefined && others.some((other) => realPath(other) === realPath(profile))) {
        throw new InputError("The profile would replace the object or a buffer");
      }
      if (profile !== undefined) requireRoomForProfile(profile);
      if (profile !== undefined && !hasCounters(found)) {
        throw new InputError("The object has no counters to read; add them with hotswap profile");
      }
      const show = (step: TraceStep): boolean => {
        print(json ? JSON.stringify(step) : describeStep(step));
        return !isOutputClosed();
      };
      const { buffers, ...result } = exec(found, { ...launch, stepping, stepBudget, trace: trace && show });
      const { instructions, fault, hazards, origin } = result;

      for (const output of fault === undefined ? outputs : []) {
        save(output.path, output.bytes, sources);
      }
      if (profile !== undefined && fault === undefined) save(profile, formatProfile(profileFrom(buffers!)!), sources);
      if (fault !== undefined || hazards.length > 0 && !allowHazards) raiseStatus(Exit.failed);
      if (json) return printJson({ path, member: found.member, status: fault ? "fault" : "ended", ...result });
      printHazards(hazards, allowHazards, placeName(found));
      if (fault === undefined) return message(`The kernel ended after ${counted(instructions, "instruction")}`);
      complain(printable(describeFault(fault)), placeName(found));
      const source = origin && describeOrigin(origin, fault.address);
      if (source !== undefined) note(`${hex(fault.address)} is rewritten code (${source}); see explain --at`);
    });
}

if (import.meta.main) await runAlone(command);
