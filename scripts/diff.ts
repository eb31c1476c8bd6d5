/**
 * `hotswap diff`: shows what a rewrite changed, or how two builds differ.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { relative } from "node:path";
import {
  type BuildPair,
  compare,
  type Comparison,
  describeComparison,
  findBuildPairs,
  isRewriteOf,
} from "../lib/toolkit/comparing.ts";
import { describeChange, describeValue, type Diff, diff } from "../lib/toolkit/debugging.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { findObjects, type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import { inspect } from "../lib/toolkit/inspecting.ts";
import { PROCESSORS } from "../lib/toolkit/plans.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { note, reportFailure } from "./_cli/failure.ts";
import { areFolders } from "./_cli/folders.ts";
import { KERNEL_HELP, MemberFilter } from "./_cli/members.ts";
import { visitObjects } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { countsOf } from "./_cli/totals.ts";

interface Options {
  readonly kernel?: string;
  readonly member?: string;
  readonly builds?: true;
  readonly summary?: true;
  readonly json?: true;
}

type Outcome = "changed" | "unchanged" | "added" | "removed";

export function command(): CommandUnknownOpts {
  return new Command("diff")
    .description(
      "Compare two builds kernel by kernel: resources, and instructions apart from addresses that moved. If hotswap " +
        "made one from the other, show what it changed instead, site by site, in the order in which the instructions " +
        "run: - is removed, + is added by a pass, and > is a route to or from a trampoline. It checks nothing; " +
        "verify does.",
    )
    .argument("<old>", "a code object, a container, or a folder of them")
    .argument("<new>", "another build of it, or what hotswap made of it")
    .option("--kernel <glob>", KERNEL_HELP)
    .option("--member <path>", "only this member of a container")
    .option("--builds", "compare a source and its rewrite as two builds")
    .option("--summary", "print only the counts for each object")
    .option("--json", "print one line of JSON for each object")
    .addHelpText(
      "after",
      examples(
        ["hotswap diff before.co after.co --kernel 'gemm*'", "See what a change to the source did"],
        ["hotswap diff kernel.co kernel.a0.co --kernel gemm", "See what a rewrite did to one kernel"],
        ["hotswap diff lib lib-a0 --summary", "See which objects of a tree changed"],
        ["hotswap diff kernel.co kernel.a0.co --json | jq -c '.changes[].borrowed[]'", "List borrowed registers"],
      ),
    )
    .action(run);
}

async function run(oldPath: string, newPath: string, options: Options): Promise<void> {
  const { kernel, member } = options;
  const isFolder = areFolders(oldPath, newPath);
  if (isFolder && member !== undefined) throw new InputError("--member needs two files, not folders");
  const members = new MemberFilter(kernel, isFolder);
  const pairs = isFolder
    ? pairsInFolders(oldPath, newPath)
    : findBuildPairs(oldPath, newPath, { member, onNotice: note });
  const counts: Record<Outcome, number> = { changed: 0, unchanged: 0, added: 0, removed: 0 };
  for await (const pair of pairs) {
    try {
      const outcome = await show(pair, members, options);
      if (outcome !== undefined) counts[outcome]++;
    } catch (error) {
      reportFailure(error, placeName(pair[1] ?? pair[0]!));
    }
  }
  members.requireAny(oldPath, `a kernel or function ${kernel}`);
  if (isFolder && !options.json) {
    print(`\nIn all: ${countsOf("object", counts).join(", ") || "no object was compared"}`);
  }
}

/** Files are paired by their paths within the folders. */
async function* pairsInFolders(oldFolder: string, newFolder: string): AsyncGenerator<BuildPair> {
  const [olds, news] = [new Map<string, string>(), new Map<string, string>()];
  const broken = new Set<string>();
  for (const [folder, files] of [[oldFolder, olds], [newFolder, news]] as const) {
    await visitObjects([folder], {}, {
      visit: ({ path }) => void files.set(relative(folder, path), path),
      fail: ({ path }) => broken.add(relative(folder, path)),
    });
  }
  if (olds.size + news.size + broken.size === 0) throw new InputError("Neither folder has a code object");
  for (const name of [...new Set([...olds.keys(), ...news.keys()])].filter((name) => !broken.has(name)).sort()) {
    const [old, now] = [olds.get(name), news.get(name)];
    try {
      if (old !== undefined && now !== undefined) yield* findBuildPairs(old, now);
      else for await (const found of findObjects(old ?? now!)) yield old ? [found, undefined] : [undefined, found];
    } catch (error) {
      reportFailure(error, now ?? old);
    }
  }
}

/** Undefined if the pair is passed over. */
async function show(pair: BuildPair, members: MemberFilter, options: Options): Promise<Outcome | undefined> {
  const { kernel, builds } = options;
  const [old, now] = pair;
  const canDecode = PROCESSORS.includes((old ?? now!).processor);
  if ((canDecode || !old || !now) && !pair.some((found) => found && members.takes(found))) return undefined;
  if (old === undefined || now === undefined) {
    const status = old ? "removed" : "added";
    showUnpaired(old ?? now!, status, options);
    return status;
  }
  if ((!builds || !canDecode) && await isRewriteOf(old, now)) {
    const found = await diff(old, now, { kernel });
    showSites(now, found, options);
    return found.values.length + found.changes.length > 0 ? "changed" : "unchanged";
  }
  const comparison = await compare(old, now, { kernel });
  showBuilds(now, comparison, options);
  const { values, data, functions } = comparison;
  return values.length + data.length > 0 || functions.some(({ status }) => status !== "same") ? "changed" : "unchanged";
}

function showSites(found: FoundObject, { values, changes }: Diff, { json, summary: isBrief }: Options): void {
  if (json) return printJson({ path: found.path, member: found.member, kind: "rewrite", values, changes });
  if (!isBrief) {
    for (const change of changes) for (const line of [...describeChange(change), ""]) print(line);
    for (const value of values) print(describeValue(value));
  }
  const sites = changes.reduce((sum, { sites }) => sum + sites.length, 0);
  const summary = sites + values.length === 0 ? "no change" : `${counted(sites, "site")} changed`;
  print(`${printable(placeName(found))}: ${summary}`);
}

function showBuilds(found: FoundObject, comparison: Comparison, { json, summary }: Options): void {
  const { functions } = comparison;
  if (functions.some(({ status }) => status === "incomplete")) raiseStatus(Exit.failed);
  if (json) return printJson({ path: found.path, member: found.member, kind: "builds", ...comparison });
  for (const line of summary ? [] : describeComparison(comparison)) print(line);
  const totals = (["kernel", "function"] as const).flatMap((noun) => {
    const those = functions.filter(({ isKernel }) => isKernel === (noun === "kernel"));
    const counts = [...Map.groupBy(those, ({ status }) => status)].map(([status, { length }]) => `${length} ${status}`);
    return those.length === 0 ? [] : `${counted(those.length, noun)} (${counts.sort(byStatus).join(", ")})`;
  });
  print(
    `${printable(placeName(found))}: ${totals.join(", ") || "no code"}${
      comparison.data.length > 0 ? "; data differs" : ""
    }`,
  );
}

const byStatus = (a: string, b: string): number => a.split(" ")[1].localeCompare(b.split(" ")[1]);

function showUnpaired(found: FoundObject, status: "added" | "removed", options: Options): void {
  const functions = inspect(found, { kernel: options.kernel, code: false }).kernels
    .map(({ name }) => ({ name, isKernel: true, status, values: [], loops: [], hunks: [] }));
  const value = {
    key: "processor",
    old: undefined,
    new: undefined,
    [status === "added" ? "new" : "old"]: found.processor,
  };
  showBuilds(found, { values: [value], data: [], functions }, options);
}

if (import.meta.main) await runAlone(command);
