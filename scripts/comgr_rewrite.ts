/**
 * `hotswap comgr-rewrite`: stands in for comgr's `hotswap-rewrite` test driver, line for line.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { Buffer } from "node:buffer";
import {
  COMGR_OPTIONS_SIZE,
  ComgrFlag,
  type ComgrRequest,
  type ComgrResult,
  comgrRewrite,
} from "../lib/toolkit/comgr.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { readInput } from "../lib/toolkit/files.ts";
import { printable } from "../lib/toolkit/text.ts";
import { complain } from "./_cli/failure.ts";
import { save } from "./_cli/files.ts";
import { print } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

interface Options {
  readonly output?: string;
  readonly dump?: string;
  readonly checkIdempotent?: true;
  readonly expectStatus?: string;
  readonly entryTrampolines?: true;
  readonly strictMode?: true;
  readonly zeroSize?: true;
  readonly badOptionsSize?: true;
  readonly badOptionsFlags?: true;
}

const UNKNOWN_FLAG = 0x4;
const ISA = "amdgcn-amd-amdhsa--gfx1250";

export function command(): CommandUnknownOpts {
  return new Command("comgr-rewrite")
    .description(
      "Rewrite one object, with the arguments, result lines and exit status of comgr's hotswap-rewrite. As there, " +
        "INVALID_ARGUMENT exits with 0. AMD_COMGR_EMIT_VERBOSE_LOGS=1 logs what changed.",
    )
    .usage("<elf> <source> <target> [options]")
    .argument("[elf]", "a code object")
    .argument("[source]", `${ISA}, with :gfx1250-b0-specific+ for B0 (the default) or - for A0`)
    .argument("[target]", "the same, but A0 is the default")
    .option("--output <file>", "write the result")
    .option("--dump <file>", "write the result, beside --check-idempotent")
    .option("--check-idempotent", "rewrite the result again, and say whether that changes it")
    .option("--expect-status <status>", "write nothing, and fail unless the status is this one")
    .option("--entry-trampolines", "give each kernel the entry prologue")
    .option("--strict-mode", "for a B0 target, add the B0 tensor mask")
    .option("--zero-size", "pass an empty input")
    .option("--bad-options-size", "pass options that are too short")
    .option("--bad-options-flags", "pass an unknown flag")
    .addHelpText(
      "after",
      examples(
        [`hotswap comgr-rewrite in.co ${ISA} ${ISA} --output out.co`, "B0 to A0"],
        [`hotswap comgr-rewrite in.co ${ISA} ${ISA} --dump out.co --check-idempotent`, "And again, to compare"],
      ),
    )
    .action(drive);
}

function fail(reason: string): void {
  complain(printable(reason));
  raiseStatus(Exit.failed);
}

/** A failure always says why. */
async function call(request: ComgrRequest): Promise<ComgrResult> {
  const result = await comgrRewrite(request);
  const isVerbose = (Deno.env.get("AMD_COMGR_EMIT_VERBOSE_LOGS") || "0") !== "0";
  if (isVerbose || result.status !== "SUCCESS") { for (const line of result.log) complain(line); }
  return result;
}

async function drive(
  path: string | undefined,
  source: string | undefined,
  target: string | undefined,
  options: Options,
): Promise<void> {
  if (path === undefined && Object.keys(options).length === 0) {
    const { status } = await comgrRewrite({ input: undefined, source, target, options: undefined });
    return print(`NULL_ARGS: ${status}`);
  }
  if (path === undefined || target === undefined) {
    throw new InputError("Give an ELF file, a source ISA and a target ISA");
  }
  const input = readInput(path);
  const flags = (options.entryTrampolines ? ComgrFlag.EntryTrampolines : 0) |
    (options.strictMode ? ComgrFlag.StrictMode : 0) | (options.badOptionsFlags ? UNKNOWN_FLAG : 0);
  const request = { source, target, options: { size: options.badOptionsSize ? 0 : COMGR_OPTIONS_SIZE, flags } };
  const result = await call({ ...request, input: options.zeroSize ? new Uint8Array() : input });

  const { expectStatus, output, dump, checkIdempotent } = options;
  if (expectStatus !== undefined) {
    print(`RESULT: ${result.status}`);
    if (result.status !== expectStatus) fail(`The status is ${result.status}, not ${expectStatus}`);
    return;
  }
  if (result.status === "INVALID_ARGUMENT") return print("RESULT: INVALID_ARGUMENT");
  if (result.status !== "SUCCESS") return fail(`The rewrite failed with status ${result.status}`);
  if (output !== undefined) {
    save(output, result.output, [path]);
    return print("RESULT: SUCCESS");
  }
  if (dump === undefined && !checkIdempotent) {
    if (Buffer.compare(input, result.output) === 0) return print("RESULT: SUCCESS");
    return fail("The output differs from the input; --output keeps it");
  }

  print("REWRITE: SUCCESS");
  if (dump !== undefined) save(dump, result.output, [path]);
  if (!checkIdempotent) return;
  const again = await call({ ...request, input: result.output });
  if (again.status !== "SUCCESS") return fail(`The second rewrite failed with status ${again.status}`);
  const sizes = `${again.output.length} vs ${result.output.length}`;
  print(`IDEMPOTENT: ${Buffer.compare(again.output, result.output) === 0 ? "YES" : `NO (${sizes})`}`);
}

if (import.meta.main) await runAlone(command);
