/**
 * Runs a command: parses its arguments, reports what it throws, and finds its exit status. An action prints through
 * `output.ts`, calls `raiseStatus`, and never exits.
 *
 * @module
 */

import { CommanderError, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { printable } from "../../lib/toolkit/text.ts";
import { reportFailure } from "./failure.ts";
import { flush, message, showStatusLine, write } from "./output.ts";
import { Exit, type ExitStatus, raiseStatus, takeStatus } from "./status.ts";
import "./entry.ts";

/** The last line of a command's file: `if (import.meta.main) await runAlone(command);` */
export async function runAlone(command: () => CommandUnknownOpts): Promise<never> {
  Deno.exit(await runCommand(command, Deno.args));
}

export async function runCommand(
  load: () => CommandUnknownOpts | Promise<CommandUnknownOpts>,
  args: readonly string[],
): Promise<ExitStatus> {
  try {
    const command = await load();
    configure(command);
    await command.parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) reportFailure(error);
    else if (error.exitCode !== 0) raiseStatus(Exit.badInput);
  }
  try {
    showStatusLine("");
    flush();
  } catch (error) {
    reportFailure(error);
  }
  return takeStatus();
}

function configure(command: CommandUnknownOpts): void {
  const lines = (text: string): string => text.trimEnd().split("\n").map(printable).join("\n");
  command.exitOverride().configureOutput({
    writeOut: write,
    writeErr: (text) => message(lines(text)),
    outputError: (text) => message(`hotswap: ${lines(text.replace(/^error: /, ""))}`),
    getOutHelpWidth: () => 100,
    getErrHelpWidth: () => 100,
    getOutHasColors: () => false,
    getErrHasColors: () => false,
  });
  command.commands.forEach(configure);
}

/** Text for `addHelpText("after", ...)`, from pairs of a command line and what it does. */
export function examples(...pairs: readonly (readonly [line: string, meaning: string])[]): string {
  return `\nExamples:\n${pairs.map(([line, meaning]) => `  # ${meaning}\n  ${line}`).join("\n\n")}`;
}
