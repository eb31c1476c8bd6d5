/**
 * `hotswap find`: lists what a pattern or a sequence matches.
 *
 * @module
 */

import { Command, type CommandUnknownOpts, InvalidArgumentError } from "@commander-js/extra-typings";
import { parse } from "yaml";
import { InputError } from "../lib/toolkit/errors.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { demangle } from "../lib/toolkit/names.ts";
import {
  type FindEntry,
  findFiles,
  type FindRun,
  type PatternSpec,
  type SearchScope,
} from "../lib/toolkit/searching.ts";
import { counted, hex, printable } from "../lib/toolkit/text.ts";
import { complain, note } from "./_cli/failure.ts";
import { explainRefusals } from "./_cli/findings.ts";
import { parseCount } from "./_cli/number_options.ts";
import { excludeOption, jobsOption } from "./_cli/options.ts";
import { flush, print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { countsOf } from "./_cli/totals.ts";

type Where = Readonly<Record<string, string>>;

const EXAMPLES = examples(
  ["hotswap find 'ds_load_* $to, _ offset:$n' kernel.co --where 'n>=4096'", "One instruction, with a condition"],
  ["hotswap find 'v_mul_f32 $t, _, _; v_add_f32 _, $t, _' lib --where t=dead", "A sequence, in a tree"],
  ["hotswap find 'scratch_*' lib --loop innermost --summary", "Which objects spill in their inner loops"],
  ["hotswap find fuse kernel.co --recipe tune.yaml", "What a pass of yours would match"],
);

const collect = (text: string, earlier: string[] = []): string[] => [...earlier, text];

function parseYaml(text: string): unknown {
  try {
    return parse(text, { prettyErrors: false, logLevel: "error" });
  } catch (error) {
    throw new InvalidArgumentError(`It is no YAML: ${(error as Error).message}.`);
  }
}

function addCondition(text: string, earlier: Where = {}): Where {
  const [, name, condition] = /^\s*(\$?\w+(?:\[\d+:\d+\])?)\s*(?:[=:]|(?=[<>!]))\s*(\S.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("It must be NAME=CONDITION, such as t=dead or 'n>=4'.");
  return { ...earlier, [name]: Object.hasOwn(earlier, name) ? `${earlier[name]} and ${condition}` : condition };
}

export function command(): CommandUnknownOpts {
  return new Command("find")
    .description(
      "List what a recipe's pattern or sequence matches. The exit status is 1 if some code cannot be followed or " +
        "opened; to find nothing is no failure.",
    )
    .argument("<pattern>", 'a pattern, or a sequence of them with ";" between')
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .option("--where <name=condition>", "a condition on a capture or a register; may be repeated", addCondition)
    .option("--max-gap <n>", "the most other instructions within a sequence (default: 16)", (text) => parseCount(text))
    .option("--recipe <file>", "PATTERN is the name of a pass that this recipe defines")
    .option("--kernel <name>", "only these kernels or functions: a name, a demangled name, or a glob")
    .option("--at <place>", "only here: KERNEL+OFFSET or an address, or a range with ..LAST; may be repeated", collect)
    .option("--loop <loops>", "only in loops: any, innermost, outermost, or as in '{depth: 2}'", parseYaml)
    .option("--select <selector>", "only what a recipe's selector picks, as in '{vgpr-count: \">128\"}'", parseYaml)
    .option("--json", "print one line of JSON for each object")
    .option("--summary", "print only counts")
    .addOption(jobsOption())
    .addOption(excludeOption("pass over the files or folders that match"))
    .addHelpText("after", EXAMPLES)
    .action(async (text, inputs, { where, maxGap, recipe, kernel, at, loop, select, json, summary, jobs, exclude }) => {
      const hasKeys = where !== undefined || maxGap !== undefined;
      if (recipe !== undefined && hasKeys) throw new InputError("With --recipe, the pass gives where and max-gap");
      const sequence = text.split(";").filter((part) => part.trim() !== "");
      const pattern: PatternSpec = recipe === undefined ? { sequence, where, "max-gap": maxGap } : text;
      const selectors = [at && { at }, loop === undefined ? undefined : { loop }, select].filter((each) =>
        each !== undefined
      );
      let hasTotals = inputs.length > 1;
      const run = await findFiles(inputs, pattern, {
        ...{ recipe, kernel, jobs, exclude },
        select: selectors.length === 0 ? undefined : { all: selectors } as SearchScope["select"],
        onEntry(entry) {
          const isNamed = inputs.includes(entry.path) && entry.member === undefined;
          hasTotals ||= !isNamed;
          if (json) printJson(entry);
          else if (entry.matches.length > 0 || isNamed) show(entry, summary);
          tellTrouble(entry, summary);
          flush();
        },
      });
      raiseStatus(Exit[run.severity]);
      if (!json && (hasTotals || run.statuses.searched + run.statuses.incomplete + run.statuses.error === 0)) {
        print(describeTotals(run));
      }
    });
}

function show({ status, reason, matches, ...place }: FindEntry, summary: boolean | undefined): void {
  if (status === "error" || status === "unopened") return;
  const outcome = status === "skipped" || status === "unsuited"
    ? `skipped. ${reason}`
    : counted(matches.length, "match", "matches") +
      (status === "incomplete" ? " in the code that could be followed" : "");
  print(printable(`${placeName(place)}: ${outcome}`));
  for (const [kernel, own] of summary ? [] : Map.groupBy(matches, ({ kernel }) => kernel)) {
    print(printable(`  ${demangle(kernel)}`));
    for (const { instructions } of own) {
      instructions.forEach(({ address, text }, n) => print(`    ${hex(address)}  ${n === 0 ? "" : "  "}${text}`));
    }
  }
}

function tellTrouble(entry: FindEntry, summary: boolean | undefined): void {
  const name = placeName(entry);
  if (entry.status === "error") complain(entry.reason!, name);
  if (entry.status === "unopened") complain(`not searched. ${printable(entry.reason!)}`, name);
  explainRefusals(name, "code cannot be followed", entry.refusals ?? [], summary);
  for (const notice of summary ? [] : entry.notices ?? []) note(notice, name);
}

function describeTotals({ statuses, matches, objects }: FindRun): string {
  const { searched, incomplete, unsuited, skipped, unopened, error } = statuses;
  const gaps = [
    ...countsOf("object", { "searched only in part": incomplete, "that the pattern does not suit": unsuited, skipped }),
    ...countsOf("input", { "not opened": unopened, failed: error }),
  ];
  const found = `${counted(matches, "match", "matches")} in ${objects} of ${counted(searched + incomplete, "object")}`;
  return gaps.length > 0 ? `${found}; ${gaps.join(", ")}` : found;
}

if (import.meta.main) await runAlone(command);
