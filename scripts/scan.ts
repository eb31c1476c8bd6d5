/**
 * `hotswap scan`: lists erratum sites.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { readCodeObject } from "../lib/object/read.ts";
import { tally } from "../lib/report/totals.ts";
import { scanObject } from "../lib/rewrite/scan.ts";
import { printable } from "../lib/support/text.ts";
import { visitObjects } from "../lib/batch/visit.ts";
import { listInputs } from "../lib/batch/walk.ts";
import { describeCounts, describeLocation, explainRefusals, explainWarnings } from "./_cli/findings.ts";
import { isGfx1250, type Place, placeName } from "./_cli/objects.ts";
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
      await visitObjects(await listInputs(inputs, options.exclude), {
        wants: isGfx1250,
        visit: (place, bytes) => scan(place, bytes, options),
        passOver(place, { status, processor, reason }) {
          if (status === "unopened") raiseStatus(Exit.failed);
          if (options.json) {
            printJson({ ...place, status: status === "unopened" ? status : "skipped", processor, reason });
          } else if (status === "copied" && inputs.includes(place.path)) {
            print(printable(`${placeName(place)}: skipped. ${reason}`));
          }
        },
        fail(place, reason) {
          if (options.json) printJson({ ...place, status: "error", reason });
        },
      });
    });
}

function scan(place: Place, bytes: Uint8Array, { json, summary }: ScanOptions): void {
  const object = readCodeObject(bytes);
  const { sites, warnings, refusals } = scanObject(object);
  const status = refusals.length > 0 ? "incomplete" : sites.length > 0 ? "errata" : "clean";
  if (status !== "clean") raiseStatus(Exit.failed);
  const counts = tally(sites.map(({ pass }) => pass));
  if (json) {
    const siteCounts = Object.fromEntries(counts);
    return printJson({ ...place, status, processor: object.processor, siteCounts, sites, warnings, refusals });
  }
  const name = placeName(place);
  const found = status === "clean" ? "clean" : describeCounts(counts);
  print(`${printable(name)}: ${found}${status === "incomplete" ? " in the code that could be followed" : ""}`);
  const width = Math.max(0, ...Array.from(counts.keys(), ({ length }) => length));
  if (!summary) { for (const site of sites) print(`  ${site.pass.padEnd(width)}  ${describeLocation(site)}`); }
  explainRefusals(name, "code cannot be followed", refusals);
  explainWarnings(name, warnings);
}

if (import.meta.main) await runAlone(command);
