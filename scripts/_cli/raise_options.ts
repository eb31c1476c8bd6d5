/**
 * The options and the reporting that `raise` and `transpile` have in common.
 *
 * @module
 */

import { Option } from "@commander-js/extra-typings";
import { InputError } from "../../lib/toolkit/errors.ts";
import { exists, PIPE } from "../../lib/toolkit/files.ts";
import { type Place, placeName } from "../../lib/toolkit/finding.ts";
import {
  adviceForRaiseFailure,
  describeRaiseFailure,
  describeRaisePlace,
  RAISE_TARGETS,
  type RaiseFailure,
  type RaiseOptions,
} from "../../lib/toolkit/raising.ts";
import { counted, printable, unsupportedProcessor } from "../../lib/toolkit/text.ts";
import { complain } from "./failure.ts";
import { showSome } from "./findings.ts";
import { message, printJson } from "./output.ts";
import { Exit, raiseStatus } from "./status.ts";

export interface SharedOptions {
  readonly output?: string;
  readonly to?: string;
  readonly waveSize?: "32" | "64";
  readonly kernel?: string[];
  readonly member?: string;
  readonly json?: true;
}

export function targetOption(
  meaning: string,
): Option<"--to <processor>", undefined, undefined, string, false, string> {
  const targets = [...RAISE_TARGETS.keys()];
  return new Option("--to <processor>", meaning).choices(targets).argParser((name) => {
    if (!RAISE_TARGETS.has(name)) throw new InputError(unsupportedProcessor(name, targets, "the transpiler"));
    return name;
  });
}

export function waveSizeOption(): Option<"--wave-size <lanes>", undefined, undefined, undefined, false, "32" | "64"> {
  return new Option("--wave-size <lanes>", "for gfx1200 and gfx1201, which have both").choices(["32", "64"] as const);
}

export function kernelOption(): Option<"--kernel <glob>", undefined, undefined, string[]> {
  return new Option("--kernel <glob>", "only these kernels, by real or demangled name; may be repeated")
    .argParser((name, earlier: string[] = []) => [...earlier, name]);
}

export function raiseOptions({ to, waveSize, kernel }: SharedOptions): RaiseOptions {
  const lanes = waveSize && (waveSize === "32" ? 32 : 64);
  if (lanes && !RAISE_TARGETS.get(to ?? "")?.includes(lanes)) {
    throw new InputError(to ? `${to} has no wave${lanes}` : "--wave-size needs --to");
  }
  return { to, waveSize: lanes, kernels: kernel };
}

/** The output is no replacement for its input, which it cannot be turned back into. */
export function checkOutput(input: string, output: string, { json }: SharedOptions): void {
  if (json && output === PIPE) throw new InputError("--json and -o - cannot both have standard output");
  const [from, to] = [input, output].map((path) => path !== PIPE && exists(path) ? Deno.statSync(path) : undefined);
  if (from?.isFile && from.ino !== null && from.ino === to?.ino && from.dev === to.dev) {
    throw new InputError("The output would overwrite the input");
  }
}

/** Prints why nothing was written, and raises the exit status. */
export function reportFailures(place: Place, failures: readonly RaiseFailure[], { json }: SharedOptions): void {
  raiseStatus(failures.some(({ reason }) => reason === "bad-input") ? Exit.badInput : Exit.failed);
  if (json) return printJson({ path: place.path, member: place.member, ok: false, failures });
  explainFailures(placeName(place), failures);
}

/** In the form of the rewriter's refusals. Bad input is one line, as it is there. */
export function explainFailures(subject: string, failures: readonly RaiseFailure[]): void {
  const [{ reason, target, kernel }] = failures;
  if (reason === "bad-input" && kernel === undefined) return complain(describeRaiseFailure(failures[0]), subject);
  complain(`refused${target ? ` for ${target}` : ""} at ${counted(failures.length, "place")}`, subject);
  showSome(failures, ({ reason, mnemonic }) => `${reason} ${mnemonic}`, (failure) => {
    message(`  ${describeRaisePlace(failure) || "the whole object"}`);
    message(`    ${failure.reason}: ${printable(failure.detail)}`);
    message(`    ${adviceForRaiseFailure(failure)}`);
  });
}
