/**
 * The `hotswap` command. Each subcommand is a file of its own, loaded only when it is asked for.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { examples, runCommand } from "./_cli/run.ts";
import type { ExitStatus } from "./_cli/status.ts";
import { VERSION } from "./_cli/version.ts";

type Row = readonly [name: string, summary: string, load: () => Promise<{ command(): CommandUnknownOpts }>];

// deno-fmt-ignore
const COMMANDS: readonly Row[] = [
  ["passes", "List the built-in passes", () => import("./passes.ts")],
];

const EXAMPLES = examples(
  ["hotswap rewrite kernel.co -o kernel.a0.co", "Make one object fit for A0"],
  ["hotswap rewrite rocm/lib --out-dir lib-a0 --report report.json", "Rewrite a whole tree"],
  ["hotswap rewrite --help", "Read about one command"],
);

async function program(args: readonly string[]): Promise<CommandUnknownOpts> {
  const root = new Command("hotswap")
    .description("Rewrites compiled AMD GPU code without its source: a correct object, or a refusal that says why.")
    .version(VERSION)
    .enablePositionalOptions()
    .addHelpText("after", EXAMPLES)
    .addHelpText(
      "after",
      "\nExit status: 0 done; 1 refused, or a check failed; 2 bad usage, recipe or input; 3 a bug.",
    );
  const wanted = args[0] === "help" ? args[1] : args[0];
  for (const [name, summary, load] of COMMANDS) {
    root.addCommand(name === wanted ? (await load()).command().name(name) : new Command(name).summary(summary));
  }
  return root;
}

/** Runs a command line, and returns its exit status. */
export function main(args: readonly string[]): Promise<ExitStatus> {
  return runCommand(() => program(args), args);
}

if (import.meta.main) Deno.exit(await main(Deno.args));
