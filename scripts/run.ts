/**
 * `hotswap run`: runs a user's script with the toolkit.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { runScript } from "../lib/toolkit/running.ts";
import { complain } from "./_cli/failure.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

async function run(path: string, args: string[]): Promise<void> {
  const { value, failure } = await runScript(path, args);
  if (typeof value === "number") raiseStatus(Object.values(Exit).find((known) => known === value) ?? Exit.failed);
  if (failure === undefined) return;
  complain(failure.message);
  raiseStatus(Exit[failure.severity]);
}

export function command(): CommandUnknownOpts {
  return new Command("run")
    .description(
      "Run a script in TypeScript or JavaScript. Its default export is called with the toolkit and the arguments, " +
        "and may return an exit status.",
    )
    .argument("<script>", "the script's file")
    .argument("[args...]", "passed on as they are, options too")
    .passThroughOptions()
    .addHelpText("after", examples(["hotswap run examples/histogram.ts kernel.co", "Count a kernel's instructions"]))
    .action(run);
}

if (import.meta.main) await runAlone(command);
