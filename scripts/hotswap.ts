/**
 * The `hotswap` command. Each subcommand is a file of its own, loaded only when it is asked for.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { VERSION } from "../lib/toolkit/entry.ts";
import { examples, runCommand } from "./_cli/run.ts";
import type { ExitStatus } from "./_cli/status.ts";

type Row = readonly [name: string, summary: string, load: () => Promise<{ command(): CommandUnknownOpts }>];

// deno-fmt-ignore
const COMMANDS_BY_JOB: Readonly<Record<string, readonly Row[]>> = {
  "Make gfx1250 B0 code run on A0": [
    ["rewrite", "Rewrite objects, containers or folders from B0 to A0", () => import("./rewrite.ts")],
    ["scan", "List the instructions that A0 gets wrong", () => import("./scan.ts")],
    ["launch", "Run a ROCm program, and rewrite its kernels as it loads them", () => import("./launch.ts")],
    ["comgr-rewrite", "Stand in for comgr's hotswap-rewrite", () => import("./comgr_rewrite.ts")],
  ],
  "Check and compare": [
    ["check", "Find missing waits and wait states, or mend them", () => import("./check.ts")],
    ["verify", "Check a rewrite from its two files", () => import("./verify.ts")],
    ["diff", "Compare two builds, or show what a rewrite changed", () => import("./diff.ts")],
    ["exec", "Run a kernel in the emulator", () => import("./exec.ts")],
  ],
  "Look into code": [
    ["inspect", "Show kernels, registers, occupancy and loops", () => import("./inspect.ts")],
    ["disasm", "List code in LLVM's syntax", () => import("./disasm.ts")],
    ["find", "List what a pattern or a sequence of instructions matches", () => import("./find.ts")],
    ["extract", "Unpack a container", () => import("./extract.ts")],
  ],
  "Tune kernels, and write passes": [
    ["profile", "Add counters to an object, to see where its time goes", () => import("./profile.ts")],
    ["patch", "Apply the edits made in a listing", () => import("./patch.ts")],
    ["recipe", "Check, show, start and test recipes", () => import("./recipe.ts")],
    ["passes", "List the built-in passes", () => import("./passes.ts")],
    ["run", "Run a script with the toolkit", () => import("./run.ts")],
  ],
  "Debug a rewrite": [
    ["explain", "Say why a site is rewritten so, or where an address came from", () => import("./explain.ts")],
    ["bisect", "Find the site that makes your own test fail", () => import("./bisect.ts")],
  ],
  "Move code to another GPU": [
    ["transpile", "Make code for another GPU, through LLVM", () => import("./transpile.ts")],
    ["raise", "Turn kernels into LLVM IR", () => import("./raise.ts")],
  ],
  "Housekeeping": [
    ["report", "Merge, compare and draw reports", () => import("./report.ts")],
    ["cache", "Show or clear the cache of rewritten objects", () => import("./cache.ts")],
    ["complete", "Print completions for bash, zsh, fish or PowerShell", () => import("./complete.ts")],
  ],
};

const EXAMPLES = examples(
  ["hotswap rewrite kernel.co -o kernel.a0.co", "Make one object fit for A0"],
  ["hotswap rewrite rocm/lib --out-dir lib-a0 --report report.json", "Rewrite a whole tree"],
  ["hotswap check kernel.co", "Find missing waits and wait states"],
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
  // A shell asks `complete -- WORD...`, about the command that its first word names.
  const completed = wanted === "complete" ? args[2] : undefined;
  for (const [job, rows] of Object.entries(COMMANDS_BY_JOB)) {
    root.commandsGroup(`${job}:`);
    for (const [name, summary, load] of rows) {
      const command = name === wanted || name === completed ? (await load()).command() : new Command();
      root.addCommand(command.name(name).summary(summary));
    }
  }
  root.helpCommand(true);
  return root;
}

/** Runs a command line, and returns its exit status. */
export function main(args: readonly string[]): Promise<ExitStatus> {
  return runCommand(() => program(args), args);
}

if (import.meta.main) Deno.exit(await main(Deno.args));
