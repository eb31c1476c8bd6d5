/**
 * `hotswap scan`: lists erratum sites.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { ERRATA_PROCESSORS, type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import { scan } from "../lib/toolkit/rewriting.ts";
import { printable } from "../lib/toolkit/text.ts";
import { countsByPass, describeCounts, describeLocation, explainRefusals, explainWarnings } from "./_cli/findings.ts";
import { visitObjects } from "./_cli/objects.ts";
import { excludeOption } from "./_cli/options.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

interface ScanOptions {
  readonly json?: boolean;
  readonly summary?: boolean;
}

const EXAMPLES = examples(
  ["hotswap scan kernel.co", "Every site, with its kernel, address and instruction"],
  ["hotswap scan lib-a0 --summary", "Check that a rewritten tree is clean"],
  ["hotswap scan lib --json | jq -r 'select(.status != \"clean\") | .path'", "The files that need attention"],
);

export function command(): CommandUnknownOpts {
  return new Command("scan")
    .description(
      "List the instructions that A0 gets wrong. The exit status is 1 if there are any, or if some code cannot be " +
        "followed or opened.",
    )
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .option("--json", "print one line of JSON for each object")
    .option("--summary", "print only the counts for each object")
    .addOption(excludeOption("pass over the files or folders that match"))
    .addHelpText("after", EXAMPLES)
    .action(async (inputs, options) => {
      await visitObjects(inputs, { processors: ERRATA_PROCESSORS, exclude: options.exclude }, {
        isBrief: options.summary,
        visit: (found) => show(found, options),
        passOver({ kind, path, member, processor, reason }) {
          if (kind === "unopened") raiseStatus(Exit.failed);
          if (options.json) {
            printJson({ path, member, status: kind === "unopened" ? kind : "skipped", processor, reason });
          } else if (kind === "skipped" && inputs.includes(path)) {
            print(printable(`${placeName({ path, member })}: skipped. ${reason}`));
          }
        },
        fail(place, reason) {
          if (options.json) printJson({ ...place, status: "error", reason });
        },
      });
    });
}

function show(found: FoundObject, { json, summary }: ScanOptions): void {
  const { path, member, processor } = found;
  const { sites, warnings, refusals } = scan(found);
  const status = refusals.length > 0 ? "incomplete" : sites.length > 0 ? "errata" : "clean";
  if (status !== "clean") raiseStatus(Exit.failed);
  const counts = countsByPass(sites);
  if (json) {
    const siteCounts = Object.fromEntries(counts);
    return printJson({ path, member, status, processor, siteCounts, sites, warnings, refusals });
  }
  const name = placeName(found);
  const outcome = status === "clean" ? "clean" : describeCounts(counts);
  print(`${printable(name)}: ${outcome}${status === "incomplete" ? " in the code that could be followed" : ""}`);
  const width = Math.max(0, ...counts.map(([pass]) => pass.length));
  if (!summary) { for (const site of sites) print(`  ${site.pass.padEnd(width)}  ${describeLocation(site)}`); }
  explainRefusals(name, "code cannot be followed", refusals, summary);
  explainWarnings(name, warnings, summary);
}

if (import.meta.main) await runAlone(command);
