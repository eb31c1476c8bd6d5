/**
 * `hotswap verify`: checks a rewrite from its two files.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { isSameBytes } from "../lib/bytes.ts";
import { InputError } from "../lib/errors.ts";
import { type Audit, audit } from "../lib/explain/audit.ts";
import { readCodeObject } from "../lib/object/read.ts";
import { counted, printable } from "../lib/text.ts";
import { describeNote, type ExecutionVerdict } from "../lib/verify/execute/types.ts";
import { describeViolation, type Verdict } from "../lib/verify/verify.ts";
import { parseCount, parsePositive } from "./_cli/number_options.ts";
import { forEachPair, readSource } from "./_cli/object_pairs.ts";
import { isGfx1250, placeName } from "./_cli/objects.ts";
import { flush, print, printJson } from "./_cli/output.ts";
import { addPlanOptions, loadPlans, pickPlanOptions } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

/** A member for another processor, which a rewrite must copy. */
const UNTOUCHED = { status: "untouched" } as const;
const NOT_RUN_SHOWN = 10;

export function command(): CommandUnknownOpts {
  const verify = new Command("verify")
    .description(
      "Check that NEW is a sound rewrite of OLD. Give the recipe and options of the rewrite if it skipped passes or " +
        "ran your own. The exit status is 1 if a check fails, or if --execute cannot run every site.",
    )
    .argument("<old>", "the source: a code object or a container")
    .argument("<new>", "what hotswap made of it")
    .option("--execute", "also run every site and kernel of both in the emulator, and compare")
    .option("--seed <n>", "for --execute, the seed of its random states (default: 1)", (text) => parseCount(text))
    .option("--states <n>", "for --execute, how many states each site is run from (default: 3)", parsePositive)
    .option("--step-budget <n>", "for --execute, the instructions of one kernel run (default: 100000)", parsePositive)
    .option("--member <path>", "only this member of a container")
    .option("--json", "print one line of JSON for each object")
    .addHelpText(
      "after",
      examples(
        ["hotswap verify kernel.co kernel.a0.co --execute", "Check a rewrite, and run it"],
        ["hotswap verify libfoo.so out/libfoo.so --recipe ci.yaml", "Check every object of a library"],
      ),
    )
    .action(async (oldPath, newPath, options) => {
      const { execute, seed, states, stepBudget, member, json } = options;
      if (!execute && (seed ?? states ?? stepBudget) !== undefined) {
        throw new InputError("--seed, --states and --step-budget need --execute");
      }
      const plans = await loadPlans(pickPlanOptions(options));
      await forEachPair(oldPath, newPath, member, async (old, rewritten) => {
        const plan = plans.planFor({ path: old.path, member: old.member });
        const result = !isGfx1250(old.processor) && isSameBytes(old.bytes, rewritten.bytes) ? UNTOUCHED : await audit(
          readSource(old),
          readCodeObject(rewritten.bytes),
          plan,
          execute && { seed, states, stepBudget },
        );
        if (result.status === "failed" || result.status === "incomplete") raiseStatus(Exit.failed);
        if (json) printJson({ path: rewritten.path, member: rewritten.member, ...result });
        else print([`${printable(placeName(rewritten))}: ${headline(result)}`, ...details(result)].join("\n  "));
        flush();
      });
    });
  return addPlanOptions(verify);
}

/** A whole kernel that cannot be compared is common, and no failure, but a pass must not hide it. */
function headline(result: Audit | typeof UNTOUCHED): string {
  const { total = 0, executed = 0 } = (result.status === "passed" && result.execution?.kernels) || {};
  return executed < total
    ? `passed, but ${total - executed} of ${counted(total, "kernel")} could not be compared`
    : result.status;
}

function details(result: Audit | typeof UNTOUCHED): string[] {
  if (result.status === "untouched") return [];
  const { status, lineage, otherRecipe, static: verdict, execution } = result;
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

function staticLines({ violations, instructions, sites, farJumps }: Verdict): string[] {
  const scope = [counted(instructions, "instruction"), counted(sites, "site"), counted(farJumps, "far jump")];
  const outcome = violations.length === 0 ? "no violation" : counted(violations.length, "violation");
  return [`static: ${outcome} in ${scope.join(", ")}`, ...violations.map((each) => `  ${describeViolation(each)}`)];
}

function executionLines({ failures, notRun, sites, routes, kernels, wordsCompared }: ExecutionVerdict): string[] {
  const tallies = ([[sites, "site"], [routes, "route"], [kernels, "kernel"]] as const)
    .map(([{ executed, total }, noun]) => `${executed} of ${counted(total, noun)}`);
  const outcome = failures.length === 0 ? "no difference" : counted(failures.length, "failure");
  const more = notRun.length - NOT_RUN_SHOWN;
  return [
    `executed: ${outcome} in ${tallies.join(", ")}; ${counted(wordsCompared, "stored word")} compared`,
    ...failures.map((note) => `  ${describeNote(note)}`),
    ...notRun.slice(0, NOT_RUN_SHOWN).map((note) => `  not run: ${describeNote(note)}`),
    ...more > 0 ? [`  not run: ${more} more; --json has them all`] : [],
  ];
}

if (import.meta.main) await runAlone(command);
