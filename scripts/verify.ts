/**
 * `hotswap verify`: checks a rewrite from its two files.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import {
  type Audit,
  type Check,
  describeNote,
  describeUncompared,
  describeViolation,
  verifyEach,
} from "../lib/toolkit/verifying.ts";
import { note, reportFailure } from "./_cli/failure.ts";
import { ARGUMENT_FORMS } from "./_cli/kernel_arguments.ts";
import { addLaunchOptions, hasLaunch, readLaunch } from "./_cli/launch_options.ts";
import { parseCount, parsePositive } from "./_cli/number_options.ts";
import { flush, print, printJson } from "./_cli/output.ts";
import { addPlanOptions, pickPlanOptions } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

const NOT_RUN_SHOWN = 10;

export function command(): CommandUnknownOpts {
  const verify = new Command("verify")
    .description(
      "Check that NEW is a sound rewrite of OLD: statically, then by running both in the emulator. Kernels run on " +
        "invented arguments, unless you give a launch. Give the recipe and options of the rewrite if it skipped " +
        "passes or ran your own. The exit status is 1 if a check fails or cannot be completed.",
    )
    .argument("<old>", "the source: a code object or a container")
    .argument("<new>", "what hotswap made of it")
    .option("--execute", "run every site and kernel of both in the emulator, and compare (default)")
    .option("--no-execute", "run only the static check, which compares no values")
    .option("--seed <n>", "the seed of random states and invented arguments (default: 1)", (text) => parseCount(text))
    .option("--states <n>", "how many states each site is run from (default: 3)", parsePositive)
    .option(
      "--step-budget <n>",
      "the instructions of one launch (default: 100000, and 100000000 for yours)",
      parsePositive,
    );
  return addPlanOptions(
    addLaunchOptions(verify)
      .option("--member <path>", "only this member of a container")
      .option("--json", "print one line of JSON for each object")
      .addHelpText("after", `${ARGUMENT_FORMS}\nThese are exec's forms, but verify saves nothing.`)
      .addHelpText(
        "after",
        examples(
          ["hotswap verify kernel.co kernel.a0.co", "Check a rewrite, and run it"],
          [
            "hotswap verify saxpy.co saxpy.a0.co --groups 4 --group-size 64 --arg inout:y.bin in:x.bin f32:2 u32:256",
            "Compare the two on real arguments",
          ],
          ["hotswap verify libfoo.so out/libfoo.so --recipe ci.yaml", "Check every object of a library"],
        ),
      )
      .action(async (oldPath, newPath, options) => {
        const { execute = true, seed, states, stepBudget, member, json } = options;
        if (!execute && (hasLaunch(options) || (seed ?? states ?? stepBudget) !== undefined)) {
          throw new InputError("--no-execute cannot go with a launch, --seed, --states or --step-budget");
        }
        const launch = hasLaunch(options) ? readLaunch(options).launch : undefined;
        const settings = { ...pickPlanOptions(options), ...launch, execute, seed, states, stepBudget, member };
        for await (const check of verifyEach(oldPath, newPath, { ...settings, onNotice: note })) {
          show(check, json);
          flush();
        }
      }),
  );
}

function show(check: Check, json: boolean | undefined): void {
  const { path, member } = check;
  if (check.kind === "error") return void reportFailure(check.error, placeName(check));
  if (check.kind === "container") {
    const { differences } = check;
    raiseStatus(Exit.failed);
    if (json) return printJson({ path, summary: "failed", status: "failed", differences });
    return print([`${printable(path)}: failed, outside its code objects`, ...differences].join("\n  "));
  }
  const { audit } = check;
  if (audit.status === "failed" || audit.status === "incomplete") raiseStatus(Exit.failed);
  const summary = headline(audit);
  if (json) printJson({ path, member, summary, ...audit });
  else print([`${printable(placeName(check))}: ${summary}`, ...details(audit)].join("\n  "));
}

/** A plain `passed` means that everything was compared, and nothing was left. */
function headline({ status, errataLeft, isFix, patch, isProfile, execution }: Audit): string {
  if (status !== "passed") return status;
  const cause = isFix
    ? "check --fix leaves"
    : patch
    ? "patch leaves"
    : isProfile
    ? "profile leaves"
    : "skipped passes leave";
  const caveats = [
    errataLeft && `it is not fit for A0, as ${cause} errata`,
    patch?.mayRace && "the waits between its accesses to memory were not checked",
    execution === undefined ? "no values were compared" : describeUncompared(execution),
  ].filter((caveat) => caveat);
  return caveats.length === 0 ? status : `passed, but ${caveats.join(", and ")}`;
}

function details({ status, lineage, otherRecipe, static: verdict, execution }: Audit): string[] {
  return [
    ...lineage === undefined ? [] : [printable(lineage)],
    ...verdict === undefined ? [] : staticLines(verdict),
    ...execution === undefined ? [] : executionLines(execution),
    ...otherRecipe === undefined || status !== "failed" ? [] : [
      `note: it was made with other settings (recipe ${
        printable(otherRecipe)
      }); if they skip or add passes, give them here`,
    ],
  ];
}

function staticLines({ violations, instructions, sites, farJumps }: NonNullable<Audit["static"]>): string[] {
  const scope = [counted(instructions, "instruction"), counted(sites, "site"), counted(farJumps, "far jump")];
  const outcome = violations.length === 0 ? "no violation" : counted(violations.length, "violation");
  return [`static: ${outcome} in ${scope.join(", ")}`, ...violations.map((each) => `  ${describeViolation(each)}`)];
}

function executionLines(verdict: NonNullable<Audit["execution"]>): string[] {
  const { failures, notRun, advice, sites, routes, kernels, wordsCompared } = verdict;
  const tallies = ([[sites, "site"], [routes, "route"], [kernels, "kernel"]] as const)
    .map(([{ executed, total }, noun]) => `${executed} of ${counted(total, noun)}`);
  const outcome = failures.length === 0 ? "no difference" : counted(failures.length, "failure");
  const shown = notRun.toSorted((a, b) => Number(b.isRequired) - Number(a.isRequired)).slice(0, NOT_RUN_SHOWN);
  const more = notRun.length - shown.length;
  return [
    `executed: ${outcome} in ${tallies.join(", ")}; ${counted(wordsCompared, "stored word")} compared`,
    ...failures.map((note) => `  ${describeNote(note)}`),
    ...shown.map((note) => `  ${note.subject === "kernel" ? "not compared" : "not run"}: ${describeNote(note)}`),
    ...more > 0 ? [`  and ${more} more; --json has them all`] : [],
    ...advice === undefined ? [] : [advice],
  ];
}

if (import.meta.main) await runAlone(command);
