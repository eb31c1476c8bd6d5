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
const COMMANDS: readonly Row[] = [
  ["rewrite", "Rewrite objects, containers or folders from B0 to A0", () => import("./rewrite.ts")],
  ["scan", "List the instructions that A0 gets wrong", () => import("./scan.ts")],
  ["check", "Find missing waits and wait states, or mend them", () => import("./check.ts")],
  ["find", "List what a pattern or a sequence of instructions matches", () => import("./find.ts")],
  ["inspect", "Show kernels, registers, occupancy and loops", () => import("./inspect.ts")],
  ["extract", "Unpack a container", () => import("./extract.ts")],
  ["report", "Merge, compare and draw reports", () => import("./report.ts")],
  ["cache", "Show or clear the cache of rewritten objects", () => import("./cache.ts")],
  ["disasm", "List code in LLVM's syntax", () => import("./disasm.ts")],
  ["patch", "Apply the edits made in a listing", () => import("./patch.ts")],
  ["diff", "Compare two builds, or show what a rewrite changed", () => import("./diff.ts")],
  ["explain", "Say why a site is rewritten so, or where an address came from", () => import("./explain.ts")],
  ["verify", "Check a rewrite from its two files", () => import("./verify.ts")],
  ["exec", "Run a kernel in the emulator", () => import("./exec.ts")],
  ["profile", "Add counters to an object, to see where its time goes", () => import("./profile.ts")],
  ["bisect", "Find the site that makes your own test fail", () => import("./bisect.ts")],
  ["raise", "Turn kernels into LLVM IR", () => import("./raise.ts")],
  ["transpile", "Make code for another GPU, through LLVM", () => import("./transpile.ts")],
  ["launch", "Run a ROCm program, and rewrite its kernels as it loads them", () => import("./launch.ts")],
  ["comgr-rewrite", "Stand in for comgr's hotswap-rewrite", () => import("./comgr_rewrite.ts")],
  ["recipe", "Check, show, start and test recipes", () => import("./recipe.ts")],
  ["run", "Run a script with the toolkit", () => import("./run.ts")],
  ["passes", "List the built-in passes", () => import("./passes.ts")],
];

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
