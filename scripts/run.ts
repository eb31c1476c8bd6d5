/**
 * `hotswap run`: runs a user's script with the toolkit.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { describeThrown } from "../lib/toolkit/blame.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { ModuleLoader } from "../lib/toolkit/modules.ts";
import { complain } from "./_cli/failure.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import * as toolkit from "../lib/toolkit/toolkit.ts";

async function run(path: string, args: string[]): Promise<void> {
  try {
    const { default: script } = (await new ModuleLoader().load(path)).exports;
    if (typeof script !== "function") {
      throw new InputError(`${path}: a script is: export default async (hotswap, args) => { ... }`);
    }
    const result: unknown = await script(toolkit, args);
    const status = Object.values(Exit).find((known) => known === result);
    if (typeof result === "number") raiseStatus(status ?? Exit.failed);
  } catch (error) {
    if (error instanceof Deno.errors.BrokenPipe) return;
    complain(describeThrown(error));
    const isOurs = error instanceof toolkit.InternalError;
    raiseStatus(isOurs ? Exit.bug : error instanceof InputError ? Exit.badInput : Exit.failed);
  }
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
