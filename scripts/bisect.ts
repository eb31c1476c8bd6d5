/**
 * `hotswap bisect`: finds the site that makes a user's own test fail.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { avoidingRecipe } from "../lib/bisect/avoidance.ts";
import { bisect, type Bisection, type Candidate, type Outcome, type Subject } from "../lib/bisect/bisect.ts";
import { Candidates } from "../lib/bisect/candidates.ts";
import type { Change } from "../lib/explain/changes.ts";
import { describeChange } from "../lib/explain/describe.ts";
import { diffObjects } from "../lib/explain/diff.ts";
import { readCodeObject } from "../lib/object/read.ts";
import { builtInRecipe } from "../lib/recipe/built_in.ts";
import { DEFAULT_RECIPE_NAME } from "../lib/rewrite/plan.ts";
import { InputError } from "../lib/support/errors.ts";
import { onFile } from "../lib/support/system/errors.ts";
import { permissionsOf, writeAtomically } from "../lib/support/system/files.ts";
import { baseName, join, resolve } from "../lib/support/system/paths.ts";
import { statIfAny } from "../lib/support/system/read.ts";
import { counted, hex, printable } from "../lib/support/text.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { loadPlans } from "../lib/toolkit/plans.ts";
import { complain } from "./_cli/failure.ts";
import { parsePositive, parseSeconds } from "./_cli/number_options.ts";
import { message, print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { type CommandResult, runTestCommand } from "./_cli/test_command.ts";

const PLACEHOLDER = "{}";
const VARIABLE = "HOTSWAP_CANDIDATE";
/** As in `git bisect run`. */
const CANNOT_TEST = 125;
const DIFFS_SHOWN = 4;
const INTERRUPTS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

interface Options {
  readonly good?: string;
  readonly bad?: string;
  readonly timeout?: number;
  readonly repeat?: number;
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
    .option("--good <recipe>", `a recipe under which the test passes (default: ${DEFAULT_RECIPE_NAME})`)
    .option("--bad <recipe>", `a recipe under which it fails (default: ${DEFAULT_RECIPE_NAME})`)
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
  if (options.good === options.bad) throw new InputError("Give two different recipes, with --good, --bad or both");
  const [good, bad] = [await loadPlans({ recipe: options.good }), await loadPlans({ recipe: options.bad })];
  if (JSON.stringify(good.conversion) !== JSON.stringify(bad.conversion)) {
    throw new InputError("The two recipes must have the same from and to");
  }
  const candidates = await Candidates.open(path, good, bad);
  const folder = onFile("create", "a temporary folder", () => Deno.makeTempDirSync({ prefix: "hotswap-bisect-" }));
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort();
  for (const signal of INTERRUPTS) Deno.addSignalListener(signal, interrupt);
  try {
    // A library is found by its name, and a program must stay executable.
    const file = join(folder, path === PIPE ? "candidate" : baseName(path));
    const source = path === PIPE ? undefined : statIfAny(path);
    const tester = new Tester(candidates, file, source && permissionsOf(source), words, options, interruption.signal);
    await report(await bisect(candidates.subjects, (candidate) => tester.judge(candidate)), path, tester, options);
  } catch (error) {
    if (error !== interruption.signal.reason) throw error;
    complain("Interrupted");
    raiseStatus(Exit.failed);
  } finally {
    for (const signal of INTERRUPTS) Deno.removeSignalListener(signal, interrupt);
    Deno.removeSync(folder, { recursive: true });
  }
}

class Tester {
  runs = 0;
  lastOutput = "";

  constructor(
    readonly candidates: Candidates,
    readonly file: string,
    readonly mode: number | undefined,
    readonly words: readonly string[],
    readonly options: Options,
    readonly interruption: AbortSignal,
  ) {}

  async judge(candidate: Candidate): Promise<Outcome> {
    const built = await this.candidates.build(candidate);
    if (!(built instanceof Uint8Array)) {
      message(printable(`${title(candidate)}: skipped, as it is refused (${built.code})`));
      return "skip";
    }
    const { file, interruption, options: { timeout, repeat = 1 } } = this;
    const words = this.words.map((word) => word.replaceAll(PLACEHOLDER, () => file));
    for (let n = 1; n <= repeat; n++) {
      interruption.throwIfAborted();
      // Afresh for each run, in case the test moves it into place.
      writeAtomically(file, built, { mode: this.mode });
      const result = await runTestCommand(words, { env: { [VARIABLE]: file }, timeoutSeconds: timeout, interruption });
      interruption.throwIfAborted();
      this.runs++;
      this.lastOutput = result.output;
      if (result.code === 0) continue;
      const outcome = result.code === CANNOT_TEST ? "skip" : "fail";
      const how = ending(result) + (repeat > 1 ? ` in run ${n}` : "");
      message(`${title(candidate)}: ${outcome === "skip" ? "skipped" : "fails"} (${how})`);
      return outcome;
    }
    message(`${title(candidate)}: passes`);
    return "pass";
  }
}

function ending({ code, signal }: CommandResult): string {
  return code === undefined ? "timed out" : signal ?? `exit status ${code}`;
}

function title({ purpose, chosen, suspectCount }: Candidate): string {
  if (purpose === "good" || purpose === "bad") return `${purpose} recipe`;
  if (purpose === "avoidance") return "bad recipe, but for what was found";
  const only = (names: string[], noun: string): string =>
    new Set(names).size === 1
      ? printable(names[0])
      : counted(new Set(names).size, noun, `${noun}${noun === "pass" ? "es" : "s"}`);
  const scope = `${only(chosen.map(({ kernel }) => kernel), "kernel")}, ${
    only(chosen.map(({ pass }) => pass), "pass")
  }`;
  return `bad at ${chosen.length} of ${counted(suspectCount, "site")} (${scope})`;
}

const DEAD_ENDS = {
  "good-fails": "The test fails under the good recipe too",
  "bad-passes":
    `The test passes under the bad recipe. Check that it loads ${PLACEHOLDER} or $${VARIABLE}, or try --repeat`,
  "untestable": "One of the two recipes cannot be tested, so there is nothing to compare",
  "not-by-site": "The recipes treat no site differently, so no site is to blame. The test may be flaky: try --repeat",
} as const;

async function report(result: Bisection, path: string, tester: Tester, { bad, json }: Options): Promise<void> {
  const { runs, candidates, lastOutput } = tester;
  if (result.status !== "found") {
    raiseStatus(Exit.failed);
    if (json) printJson({ path, status: result.status, runs });
    complain(DEAD_ENDS[result.status]);
    if (lastOutput !== "") { for (const line of lastOutput.trimEnd().split("\n")) message(`  | ${printable(line)}`); }
    return;
  }
  const { status, isExact, others, avoidance, failing } = result;
  const sites = [];
  for (const [subject, own] of Map.groupBy(result.sites, ({ subject }) => subject)) {
    const changes = await changesByAddress(subject, failing, candidates);
    for (const { kernel, pass, address, instruction } of own) {
      sites.push({ member: subject.member, kernel, pass, address, instruction, change: changes.get(address) });
    }
  }
  const base = bad === undefined ? DEFAULT_RECIPE_NAME : builtInRecipe(bad) === undefined ? resolve(bad) : bad;
  const recipe = avoidingRecipe(result.sites, base);
  if (json) {
    return printJson({ path, status, runs, sites, isExact, others, avoidance, recipe: `${recipe.join("\n")}\n` });
  }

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
      printable(`  ${member === undefined ? "" : `${member}: `}${kernel} ${hex(address)}, ${pass}: ${instruction}`),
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
  print(`\n${verdicts[avoidance]}\n\n${recipe.join("\n")}`);
}

/** A site has none if the bad recipe's fault is to leave it alone. */
async function changesByAddress(
  subject: Subject,
  failing: Candidate,
  candidates: Candidates,
): Promise<Map<number, Change>> {
  const { bytes } = await candidates.rewrite(subject, failing.planFor(subject));
  const { changes } = await diffObjects(subject.object, readCodeObject(bytes!));
  return new Map([...changes].flatMap((change) => change.sites.map(({ address }) => [address, change])));
}

if (import.meta.main) await runAlone(command);
