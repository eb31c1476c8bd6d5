/**
 * `hotswap launch`: runs a ROCm program, and rewrites its kernels as it loads them.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { fileURLToPath } from "node:url";
import { InputError } from "../lib/toolkit/errors.ts";
import { type Child, type ChildStatus, requireWritable, spawn, writeOutput } from "../lib/toolkit/files.ts";
import {
  buildHook,
  hookEnvironment,
  type HookEnvironmentOptions,
  type ReadBack,
  readBack,
} from "../lib/toolkit/launching.ts";
import { formatProfile, profileFrom } from "../lib/toolkit/profiling.ts";
import { counted } from "../lib/toolkit/text.ts";
import { complain } from "./_cli/failure.ts";
import { CHANNELS, outputName, requireRoomForProfile } from "./_cli/files.ts";
import { RUN_FLAGS } from "./_cli/v8_flags.ts";
import { parsePositive } from "./_cli/number_options.ts";
import { flush, print } from "./_cli/output.ts";
import { addPlanOptions } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit } from "./_cli/status.ts";

interface Options extends HookEnvironmentOptions {
  readonly printHook?: true;
  readonly profile?: string;
}

const FORWARDED = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;
/** A terminal sends these to the program as well, and a second copy may mean "quit at once" to it. */
const FROM_KEYBOARD: readonly string[] = ["SIGINT", "SIGQUIT"];
/** Raising these would leave a core file of our own, perhaps over the program's. */
const DUMPS_CORE = /^SIG(QUIT|ILL|TRAP|ABRT|BUS|FPE|SEGV|XCPU|XFSZ|SYS)$/;
const SIGNAL_PATIENCE_MS = 500;
const PERMISSIONS = ["--allow-read", "--allow-write", "--allow-env", "--allow-run", "--allow-sys"];

export function command(): CommandUnknownOpts {
  const launch = new Command("launch")
    .usage("[options] -- <program...>")
    .description(
      "Run a ROCm program unchanged, and rewrite each gfx1250 code object that it loads onto an A0 GPU, through the " +
        "cache. A recipe for other processors is applied on every GPU that it is for. An object that is refused, or would keep an erratum, fails to load. The exit status is the program's.",
    )
    .argument("[program...]", "the program and its arguments")
    .passThroughOptions()
    .option("--force", "rewrite gfx1250 code for every agent, not only A0")
    .option("--allow-unpatched", "load an object onto A0 even if it keeps an erratum, which may hang the GPU")
    .option("--timeout <seconds>", "how long one rewrite may take (default: 600)", parsePositive)
    .option(
      "--profile <file>",
      "write what the counters of hotswap profile have counted in the objects that it loads",
      outputName,
    )
    .option("--hook <file>", "the hook library, in place of building it with cc on first use")
    .option("--print-hook", "build the hook library if need be, print its path, and run nothing")
    .addHelpText(
      "after",
      examples(
        ["hotswap launch -- python train.py", "Rewrite kernels that are compiled at run time, too"],
        ["hotswap launch --recipe site.yaml -- ./server --port 8000", "With a recipe"],
        ["hotswap launch --profile gemm.json -- ./bench counted.co", "Read counters back"],
      ),
    )
    .action(run);
  return addPlanOptions(launch);
}

async function run(words: readonly string[], { printHook, profile, ...options }: Options): Promise<void> {
  if (printHook) return print(await buildHook());
  if (words.length === 0) throw new InputError("Name the program to run: hotswap launch -- PROGRAM...");
  const runWith = async (more: HookEnvironmentOptions): Promise<ChildStatus> =>
    await runProgram(words, await hookEnvironment({ ...options, ...more, command: ownCommand() }));
  if (profile === undefined) return await endAs(await runWith({}));
  // The counts of a long run must not be lost to a slip in this path.
  requireWritable(profile);
  requireRoomForProfile(profile);
  const bufferFolder = Deno.makeTempDirSync({ prefix: "hotswap-profile-" });
  let status: ChildStatus;
  let isWhole: boolean;
  try {
    status = await runWith({ bufferFolder });
    isWhole = saveProfile(profile, readBack(bufferFolder));
  } finally {
    Deno.removeSync(bufferFolder, { recursive: true });
  }
  await endAs(status.success && !isWhole ? { success: false, code: Exit.failed, signal: null } : status);
}

/** Gives whether there were counters, and all were read. */
function saveProfile(path: string, { buffers, lost }: ReadBack): boolean {
  const profile = profileFrom(buffers);
  if (profile !== undefined) writeOutput(path, formatProfile(profile), CHANNELS);
  const outcome = profile === undefined ? "no profile was written" : "the profile lacks them";
  if (lost > 0) {
    complain(`the counters of ${counted(lost, "object")} were not read before the program ended, and ${outcome}`);
  } else if (profile === undefined) {
    complain(`the program loaded no object with counters, and ${outcome}; add them with hotswap profile`);
  }
  return profile !== undefined && lost === 0;
}

/** The words that start this hotswap again: as the binary, from a checkout, or from the npm package's bundle. */
function ownCommand(): string[] {
  // Deno 1 does not say whether it is a compiled program, but hotswap runs on it in no other way.
  if (Deno.build.standalone ?? Deno.version.deno.startsWith("1.")) return [Deno.execPath()];
  const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
  const program = import.meta.url.endsWith(".ts")
    ? [`--config=${beside("../deno.json")}`, beside("./hotswap.ts")]
    : ["--no-config", fileURLToPath(Deno.mainModule)];
  return [Deno.execPath(), "run", "--quiet", RUN_FLAGS, ...PERMISSIONS, ...program];
}

/** Signals go on to the program meanwhile. */
async function runProgram(words: readonly string[], env: Record<string, string>): Promise<ChildStatus> {
  flush();
  const hasKeyboard = [Deno.stdin, Deno.stdout, Deno.stderr].some((stream) => stream.isTerminal());
  const listeners = FORWARDED.map((signal) => {
    const forward = (): void => {
      try {
        if (!hasKeyboard || !FROM_KEYBOARD.includes(signal)) child.kill(signal);
      } catch {
        // It has just ended.
      }
    };
    Deno.addSignalListener(signal, forward);
    return () => Deno.removeSignalListener(signal, forward);
  });
  let child: Child;
  try {
    child = spawn(words, { env, stdin: "inherit", stdout: "inherit", stderr: "inherit" });
    return await child.status;
  } finally {
    for (const remove of listeners) remove();
  }
}

/** As near to `exec` as Deno gets: this process ends as the program did. */
async function endAs(status: ChildStatus): Promise<never> {
  flush();
  if (status.signal !== null && !DUMPS_CORE.test(status.signal)) {
    Deno.kill(Deno.pid, status.signal as Deno.Signal);
    await new Promise((resolve) => setTimeout(resolve, SIGNAL_PATIENCE_MS));
  }
  // After a signal this is 128 and its number, as a shell would report.
  Deno.exit(status.code);
}

if (import.meta.main) await runAlone(command);
