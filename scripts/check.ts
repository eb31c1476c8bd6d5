/**
 * `hotswap check`: finds missing waits and wait states, or mends them.
 *
 * @module
 */

import { Command, type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import {
  checkFiles,
  type CheckFilesOptions,
  fixFiles,
  type FixFilesOptions,
  hazardRules,
  type RuleChoice,
} from "../lib/toolkit/checking.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { addOutputOptions, type Manner, runNarrated } from "./_cli/batch.ts";
import { describeBaseline, describeTotals, tellEntry } from "./_cli/check_narrator.ts";
import { complain } from "./_cli/failure.ts";
import { CHANNELS, outputName } from "./_cli/files.ts";
import { describeRules, HazardPrinter } from "./_cli/hazards.ts";
import { parsePositive } from "./_cli/number_options.ts";
import { addToList, excludeOption, jobsOption } from "./_cli/options.ts";
import { flush, message, print, printJson } from "./_cli/output.ts";
import { addPlacementOptions } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

interface Options extends CheckFilesOptions, FixFilesOptions, Manner {
  readonly rule?: readonly string[];
  readonly max?: number;
  readonly listRules?: boolean;
  readonly fix?: boolean;
}

const SHOWN_PER_RULE = 3;
const FIX_OPTIONS = "With --fix (give one of -o, --out-dir, --in-place and --dry-run):";

const EXAMPLES = examples(
  ["hotswap check kernel.co", "A few findings of each rule"],
  ["hotswap check lib --rule load-result --verbose", "All of one rule's, in a tree"],
  ["hotswap check lib --write-baseline known.json", "Accept what there is today"],
  ["hotswap check lib --baseline known.json --sarif check.sarif", "In CI: fail only on new errors"],
  ["hotswap check kernel.co --fix -o mended.co", "Add what is missing"],
);

export function command(): CommandUnknownOpts {
  const withoutFix = (flags: string, meaning: string): Option => new Option(flags, meaning).conflicts("fix");
  const check: CommandUnknownOpts = new Command("check")
    .description(
      "Find missing waits and wait states. The exit status is 1 if there is an error, or if some code cannot be " +
        "followed or opened.",
    )
    .usage("IN... [options]")
    .argument("[in...]", "code objects, containers of them, folders, or - for standard input")
    .option("--rule <names>", "only these rules, separated by commas; may be repeated", addToList)
    .option("--skip <names>", "not these rules", addToList)
    .option("--all", "also what working code does all the time: routine rules, and doubtful findings")
    .option("--stepping <name>", "whose rules hold, a0 or b0 (default: a0 for an object that is tagged so, else b0)")
    .addOption(withoutFix("--list-rules", "list each processor's rules, and check nothing"))
    .option("--warnings-as-errors", "let a warning give exit status 1 too")
    .addOption(withoutFix("--baseline <file>", "leave out the findings that this file has"))
    .addOption(
      withoutFix("--write-baseline <file>", "accept all findings, and write them to this file").argParser(outputName),
    )
    .addOption(withoutFix("--sarif <file>", "also write the findings as SARIF 2.1.0").argParser(outputName))
    .option("--json", "print one line of JSON for each object, with all its findings")
    .option("--max <n>", `how many findings of each rule to show (default: ${SHOWN_PER_RULE})`, parsePositive)
    .option("-v, --verbose", "show every finding, and a line for each object in a folder")
    .option("--summary", "print only counts")
    .option("-q, --quiet", "print only what fails the check")
    .addOption(jobsOption())
    .addOption(excludeOption("pass over the files or folders that match"))
    .option("--fix", "mend the findings; those that depend on addresses only if --rule names them")
    .addHelpText("after", EXAMPLES);
  addPlacementOptions(addOutputOptions(check.optionsGroup(FIX_OPTIONS)));
  return check.action(async () => {
    const [inputs, options]: [string[], Options] = [check.args, check.opts()];
    const { rule: rules, skip, all, stepping } = options;
    const choice = { rules, skip, all, stepping };
    const needsFix = check.options.find((option) =>
      option.helpGroupHeading === FIX_OPTIONS && option.attributeName() in options
    );
    if (needsFix !== undefined && !options.fix) throw new InputError(`${needsFix.long} needs --fix`);
    if (options.listRules) listRules(inputs, choice, options);
    else if (inputs.length === 0) throw new InputError("Name a file or folder to check, or give --list-rules");
    else await (options.fix ? mend : find)(inputs, choice, options);
  });
}

function listRules(inputs: readonly string[], choice: RuleChoice, { json }: Options): void {
  if (inputs.length > 0) throw new InputError("--list-rules checks nothing, so it takes no input");
  const rules = hazardRules(choice);
  if (json) rules.forEach(printJson);
  else for (const line of describeRules(rules)) print(line);
}

function mostShown({ json, summary, max, verbose }: Options): number {
  return json || summary ? 0 : max ?? (verbose ? Infinity : SHOWN_PER_RULE);
}

async function find(inputs: readonly string[], choice: RuleChoice, options: Options): Promise<void> {
  const { jobs, exclude, baseline, writeBaseline, sarif, warningsAsErrors = false, json, quiet, verbose } = options;
  const isPiped = sarif === PIPE || writeBaseline === PIPE;
  if (json && isPiped) {
    throw new InputError("Only one of --json, --sarif - and --write-baseline - can have standard output");
  }
  const say = json ? () => {} : isPiped ? message : print;
  // Findings that go into a baseline fail nothing.
  const most = writeBaseline === undefined || verbose ? mostShown(options) : 0;
  const printer = new HazardPrinter(most, !quiet || warningsAsErrors);
  const named = new Set(inputs);
  let hasTotals = inputs.length > 1;
  const run = await checkFiles(inputs, {
    ...choice,
    ...CHANNELS,
    ...{ jobs, exclude, baseline, writeBaseline, sarif, warningsAsErrors },
    onEntry(entry) {
      const { path, member, findings } = entry;
      const isNamed = named.has(path);
      const fails = writeBaseline === undefined &&
        findings.some(({ severity }) => severity === "error" || warningsAsErrors);
      hasTotals ||= !isNamed || member !== undefined;
      const isListed = quiet ? fails : verbose || findings.length > 0 || (isNamed && member === undefined);
      if (json) printJson(entry);
      tellEntry(entry, say, printer, isListed, options);
      flush();
    },
  });
  raiseStatus(Exit[run.severity]);
  if (writeBaseline !== undefined && run.written === undefined) {
    complain("not written, as it would lack the findings of what failed", writeBaseline);
  }
  if (quiet) return;
  const isEmpty = Object.values(run.statuses).every((count) => count === 0);
  if (hasTotals && run.totals.length > 0) say("");
  if (hasTotals || isEmpty) { for (const line of describeTotals(run)) say(line); }
  if (most > 0 && printer.hidden > 0) {
    say(`Not shown: ${counted(printer.hidden, "finding")}. Use --max N or --verbose, and --rule to pick a rule.`);
  }
  if (run.baseline !== undefined) say(describeBaseline(run.baseline));
  if (run.written !== undefined) say(printable(`Wrote ${counted(run.written, "finding")} to ${writeBaseline}.`));
}

async function mend(inputs: readonly string[], choice: RuleChoice, options: Options): Promise<void> {
  const { output, outDir, inPlace, dryRun, report, execute, jobs, exclude, placement, farJump, sgprPolicy } = options;
  const own = { output, outDir, inPlace, dryRun, report, execute, jobs, exclude, placement, farJump, sgprPolicy };
  const { warningsAsErrors = false, verbose = false } = options;
  const { totals } = await runNarrated(
    inputs,
    options,
    (callbacks) => fixFiles(inputs, { ...choice, ...own, ...callbacks }),
    { printer: new HazardPrinter(mostShown(options), warningsAsErrors || verbose) },
  );
  if (warningsAsErrors && totals.findings.length > 0) raiseStatus(Exit.failed);
}

if (import.meta.main) await runAlone(command);
