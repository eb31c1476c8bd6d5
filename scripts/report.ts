/**
 * `hotswap report`: merges, compares and draws the reports that `rewrite --report` writes.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE, realPath } from "../lib/toolkit/files.ts";
import { findProfiled, profilePage, readProfile } from "../lib/toolkit/profiling.ts";
import {
  compareReports,
  type Difference,
  mergeReports,
  missingShards,
  readReport,
  type Report,
  reportPage,
  writeReport,
} from "../lib/toolkit/reports.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { complain } from "./_cli/failure.ts";
import { CHANNELS, save } from "./_cli/files.ts";
import { parseCount } from "./_cli/number_options.ts";
import { readOneObject } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

const HEADINGS: Readonly<Record<Difference["change"], string>> = {
  "newly-fails": "Newly fails",
  "changed": "Passes with a different output",
  "removed": "No longer covered",
  "newly-passes": "Newly passes",
  "added": "New, and passes",
};

const EXAMPLES = examples(
  ["hotswap report merge shard-*.json -o all.json", "Join the shards of a run"],
  ["hotswap report compare last-week.json all.json", "Fail if anything got worse or came out differently"],
  ["hotswap report html all.json -o all.html --kernel 'gemm_*'", "Draw some kernels"],
  ["hotswap report profile gemm.co gemm.json -o gemm.html", "Draw a profile"],
);

export function command(): CommandUnknownOpts {
  const root = new Command("report")
    .description("Work with the reports that rewrite --report writes, and draw profiles.")
    .addHelpText("after", EXAMPLES);
  root.command("merge")
    .description("Join reports; the exit status is 1 if a shard is missing")
    .argument("<report...>")
    .option("-o, --output <out>", "where to write the result", PIPE)
    .action((paths, { output }) => merge(paths, output));
  root.command("compare")
    .description("List differences; the exit status is 1 if an object newly fails, changed or is gone")
    .argument("<old>")
    .argument("<new>")
    .option("--allow-changes", "exit with 1 only if an object newly fails")
    .option("--json", "print one line of JSON for each difference")
    .action(async (old, now, options) => compare(await readReport(old), await readReport(now), options));
  root.command("html")
    .description("Draw a report as one self-contained page")
    .argument("<report>")
    .option("-o, --output <out>", "where to write the page", PIPE)
    .option("--kernel <glob>", "draw only the kernels that match")
    .option("--max-kernels <n>", "draw at most this many (default: 500)", (text) => parseCount(text))
    .action(async (path, { output, kernel, maxKernels }) => {
      if (path !== PIPE && realPath(path) === realPath(output)) {
        throw new InputError("The page would replace its report");
      }
      save(output, await reportPage(await readReport(path), { kernel, maxKernels }), [path]);
    });
  root.command("profile")
    .description("Draw a profile as one self-contained page: hot loops, their instruction mix, and the control flow")
    .argument("<in>", "the code object or container as it was before it got its counters")
    .argument("<profile>", "what exec --profile or launch --profile wrote")
    .option("-o, --output <out>", "where to write the page", PIPE)
    .option("--kernel <glob>", "draw only the kernels and functions that match")
    .option("--member <path>", "the member of a container, if the profile is of several")
    .action(drawProfile);
  return root;
}

async function drawProfile(
  path: string,
  profilePath: string,
  { output, kernel, member }: { output: string; kernel?: string; member?: string },
): Promise<void> {
  if ([path, profilePath].some((input) => input !== PIPE && realPath(input) === realPath(output))) {
    throw new InputError("The page would replace one of its inputs");
  }
  const profile = readProfile(profilePath);
  const objects = member === undefined ? await findProfiled(path, profile) : [await readOneObject(path, member)];
  if (objects.length !== 1) {
    const members = objects.slice(0, 8).map((each) => printable(each.member ?? "")).join(", ");
    throw new InputError(`Name one object with --member: there are ${members || "none"}`);
  }
  save(output, await profilePage(objects[0], profile, { kernel }), [path, profilePath]);
}

async function merge(paths: readonly string[], output: string): Promise<void> {
  const reports: Report[] = [];
  for (const path of paths) reports.push(await readReport(path));
  const merged = mergeReports(reports);
  writeReport(output, merged, { ...CHANNELS, sources: paths });
  const missing = missingShards(merged);
  if (missing.length === 0) return;
  raiseStatus(Exit.failed);
  const list = missing.slice(0, 20).join(", ") + (missing.length > 20 ? ", ..." : "");
  complain(`The merged report lacks ${counted(missing.length, "shard")} of ${merged.shards!.count}: ${list}`);
}

function compare(old: Report, now: Report, options: { allowChanges?: boolean; json?: boolean }): void {
  const differences = compareReports(old, now);
  const fails: Difference["change"][] = options.allowChanges ? ["newly-fails"] : ["newly-fails", "changed", "removed"];
  if (differences.some(({ change }) => fails.includes(change))) raiseStatus(Exit.failed);
  if (options.json) return differences.forEach(printJson);
  if (differences.length === 0) print(`No differences in ${counted(now.entries.length, "entry", "entries")}`);
  for (const [change, heading] of Object.entries(HEADINGS)) {
    const own = differences.filter((difference) => difference.change === change);
    if (own.length > 0) print(`${heading} (${own.length}):`);
    for (const difference of own) print(printable(`  ${difference.name}: ${describe(difference)}`));
  }
}

function describe({ change, old, new: now }: Difference): string {
  const state = (outcome: Difference["old"]): string => {
    if (outcome === undefined) return "absent";
    const detail = change === "changed"
      ? outcome.outputHash?.slice(0, 12)
      : outcome.causes?.join(", ") ?? outcome.reason;
    return detail === undefined ? outcome.status : `${outcome.status} [${detail}]`;
  };
  const isInputNew = old?.sourceHash && now?.sourceHash && old.sourceHash !== now.sourceHash;
  return `${state(old)} -> ${state(now)}${isInputNew ? "; the input differs too" : ""}`;
}

if (import.meta.main) await runAlone(command);
