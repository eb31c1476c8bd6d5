/**
 * `hotswap bisect`: finds the site that makes a user's own test fail.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { bisect, type Culprits } from "../lib/toolkit/bisecting.ts";
import { describeChange } from "../lib/toolkit/debugging.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { demangle } from "../lib/toolkit/names.ts";
import { CHOICES } from "../lib/toolkit/plans.ts";
import { counted, hex, printable } from "../lib/toolkit/text.ts";
import "./_cli/entry.ts";
import { complain } from "./_cli/failure.ts";
import { parsePositive, parseSeconds } from "./_cli/number_options.ts";
import { message, print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { CANNOT_TEST, PLACEHOLDER, Tester, type TestOptions, VARIABLE } from "./_cli/tester.ts";

const DIFFS_SHOWN = 4;

const DEAD_ENDS = {
  "good-fails": "The test fails under the good recipe too",
  "bad-passes":
    `The test passes under the bad recipe. Check that it loads ${PLACEHOLDER} or $${VARIABLE}, or try --repeat`,
  "untestable": "One of the two recipes cannot be tested, so there is nothing to compare",
  "not-by-site": "The recipes treat no site differently, so no site is to blame. The test may be flaky: try --repeat",
} as const;

interface Options extends TestOptions {
  readonly good?: string;
  readonly bad?: string;
  readonly json?: true;
}

export function command(): CommandUnknownOpts {
  return new Command("bisect")
    .usage("[options] <in> -- <command...>")
    .description(
      "Find the kernel, pass and site at which a bad recipe makes your test fail, given a good recipe under which it " +
        `passes. The command runs without a shell. It gets each candidate's path in place of ${PLACEHOLDER} and in ` +
        `${VARIABLE}, and exits with 0 for a pass, ${CANNOT_TEST} if it cannot tell, or else for a failure.`,
    )
    .argument("<in>", "the source: a code object or a container")
    .argument("<command...>", "your test")
    .option("--good <recipe>", `a recipe under which the test passes (default: ${CHOICES.recipe[0]})`)
    .option("--bad <recipe>", `a recipe under which it fails (default: ${CHOICES.recipe[0]})`)
    .option(
      "--timeout <seconds>",
      "kill a run and all that it started after this long, and call it a failure",
      parseSeconds,
    )
    .option("--repeat <n>", "for a flaky failure: a candidate passes only if n runs do", parsePositive)
    .option("--json", "print the result as one line of JSON")
    .addHelpText(
      "after",
      examples(
        ["hotswap bisect gemm.co --bad far.yaml --timeout 30 -- ./test_gemm {}", "Find the site of a hang"],
        ["hotswap bisect libfoo.so --good safe.yaml --repeat 20 -- env LD_PRELOAD={} ./app", "Chase a rare race"],
      ),
    )
    .action(run);
}

async function run(path: string, words: readonly string[], options: Options): Promise<void> {
  const { good, bad, json } = options;
  if (good === bad) throw new InputError("Give two different recipes, with --good, --bad or both");
  const tester = new Tester(path, words, options);
  try {
    const result = await bisect(path, { good, bad, test: tester.test, onRefused: tester.onRefused });
    const { status, ...details } = result;
    if (json) printJson({ path, status, runs: tester.runs, ...details });
    if (result.status === "found") return json ? undefined : show(result);
    raiseStatus(Exit.failed);
    complain(DEAD_ENDS[result.status]);
    for (const line of tester.lastOutput) message(`  | ${printable(line)}`);
  } catch (error) {
    if (!tester.isInterruption(error)) throw error;
    complain("Interrupted");
    raiseStatus(Exit.failed);
  } finally {
    tester.close();
  }
}

function show({ sites, isExact, others, avoidance, recipe }: Culprits): void {
  const more = others === 0 ? "" : `, with some of ${counted(others, "other site")}`;
  const these = sites.length === 1 ? "this site" : `these ${sites.length} sites`;
  const scope = !isExact
    ? `some of ${these}, which cannot be tested apart`
    : sites.length > 1
    ? `${these} together`
    : these;
  print(`The failure needs ${scope}${more}:`);
  for (const { member, kernel, pass, address, instruction } of sites) {
    print(
      printable(
        `  ${member === undefined ? "" : `${member}: `}${demangle(kernel)} ${hex(address)}, ${pass}: ${instruction}`,
      ),
    );
  }
  const diffs = new Set(
    sites.slice(0, DIFFS_SHOWN).flatMap(({ change }) => change === undefined ? [] : describeChange(change).join("\n")),
  );
  for (const diff of diffs) print(`\n${diff}`);
  const verdicts = {
    pass: "With this recipe the test passes:",
    fail: "This recipe avoids that, but the test still fails. Bisect again with it as --bad:",
    skip: "This recipe avoids that, but could not be tested:",
  };
  print(`\n${verdicts[avoidance]}\n\n${recipe!.trimEnd()}`);
}

if (import.meta.main) await runAlone(command);
