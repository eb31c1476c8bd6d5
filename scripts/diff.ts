/**
 * `hotswap diff`: shows what a rewrite changed.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { describeChange, describeValue, type Diff, diff } from "../lib/toolkit/debugging.ts";
import { type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import { PROCESSORS } from "../lib/toolkit/plans.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { MemberFilter } from "./_cli/members.ts";
import { forEachPair } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";

export function command(): CommandUnknownOpts {
  return new Command("diff")
    .description(
      "Show what a rewrite changed, site by site, in the order in which the instructions run: - is removed, + is " +
        "added by a pass, and > is a route to or from a trampoline. It checks nothing; verify does.",
    )
    .argument("<old>", "the source: a code object or a container")
    .argument("<new>", "what hotswap made of it")
    .option("--kernel <name>", "only this kernel and what it calls, or only this device function")
    .option("--member <path>", "only this member of a container")
    .option("--json", "print one line of JSON for each object")
    .addHelpText(
      "after",
      examples(
        ["hotswap diff kernel.co kernel.a0.co --kernel gemm", "See what happened to one kernel"],
        ["hotswap diff kernel.co kernel.a0.co --json | jq -c '.changes[].borrowed[]'", "List borrowed registers"],
      ),
    )
    .action(async (oldPath, newPath, { kernel, member, json }) => {
      const members = new MemberFilter(kernel);
      await forEachPair(oldPath, newPath, member, async (old, rewritten) => {
        if (PROCESSORS.includes(old.processor) && !members.takes(old)) return;
        show(rewritten, await diff(old, rewritten, { kernel }), json);
      });
      members.requireAny(oldPath, `a kernel or function ${kernel}`);
    });
}

function show(found: FoundObject, { values, changes }: Diff, json: boolean | undefined): void {
  if (json) return printJson({ path: found.path, member: found.member, values, changes });
  for (const change of changes) for (const line of [...describeChange(change), ""]) print(line);
  for (const value of values) print(describeValue(value));
  const sites = changes.reduce((sum, { sites }) => sum + sites.length, 0);
  const summary = sites + values.length === 0 ? "no change" : `${counted(sites, "site")} changed`;
  print(`${printable(placeName(found))}: ${summary}`);
}

if (import.meta.main) await runAlone(command);
