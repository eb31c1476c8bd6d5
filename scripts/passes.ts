/**
 * `hotswap passes`: lists the built-in passes.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { builtInPasses } from "../lib/toolkit/passes.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { table } from "./_cli/table.ts";

export function command(): CommandUnknownOpts {
  return new Command("passes")
    .description(
      "List the built-in passes, in the order in which they run. An erratum pass fixes or refuses what A0 cannot " +
        "run, a warning pass only remarks, and an opt-in pass runs only when it is named.",
    )
    .option("--json", "print one line of JSON for each pass")
    .addHelpText("after", examples(["hotswap passes --json | jq -r .name", "Names for --passes and --skip"]))
    .action(({ json }) => {
      const passes = builtInPasses();
      if (json) passes.forEach(printJson);
      else for (const line of table(passes.map(({ name, role, summary }) => [name, role, summary]))) print(line);
    });
}

if (import.meta.main) await runAlone(command);
