/**
 * A user's command as the test of a bisection. It finds each candidate in a private folder.
 *
 * @module
 */

import { basename, join } from "node:path";
import type { BisectOptions, Trial } from "../../lib/toolkit/bisecting.ts";
import { describeError, InputError } from "../../lib/toolkit/errors.ts";
import { PIPE, writeOutput } from "../../lib/toolkit/files.ts";
import { demangle } from "../../lib/toolkit/names.ts";
import { counted, printable } from "../../lib/toolkit/text.ts";
import { message } from "./output.ts";
import { type CommandResult, runTestCommand } from "./test_command.ts";

export const PLACEHOLDER = "{}";
export const VARIABLE = "HOTSWAP_CANDIDATE";
/** As in `git bisect run`. */
export const CANNOT_TEST = 125;
const INTERRUPTS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const OWNER = 0o700;

export interface TestOptions {
  readonly timeout?: number;
  readonly repeat?: number;
}

interface Stage {
  readonly folder: string;
  readonly file: string;
  /** The source's permissions, since a program must stay executable. */
  readonly mode: number | null;
}

export class Tester {
  runs = 0;
  /** The last lines that the last run wrote. */
  lastOutput: readonly string[] = [];
  /** Made for the first run. Until then there is nothing to clean up, and a signal just ends the program. */
  #stage: Stage | undefined;
  readonly #interruption = new AbortController();
  readonly #interrupt = (): void => this.#interruption.abort();

  constructor(readonly source: string, readonly words: readonly string[], readonly options: TestOptions) {}

  readonly test: BisectOptions["test"] = async (candidate, trial) => {
    const { timeout, repeat = 1 } = this.options;
    const interruption = this.#interruption.signal;
    const stage = this.#stage ??= this.#open();
    const words = this.words.map((word) => word.replaceAll(PLACEHOLDER, () => stage.file));
    for (let n = 1; n <= repeat; n++) {
      interruption.throwIfAborted();
      // Afresh for each run, in case the test moves it into place.
      put(candidate, stage);
      const result = await runTestCommand(words, {
        env: { [VARIABLE]: stage.file },
        timeoutSeconds: timeout,
        interruption,
      });
      interruption.throwIfAborted();
      this.runs++;
      this.lastOutput = result.output === "" ? [] : result.output.trimEnd().split("\n");
      if (result.code === 0) continue;
      const outcome = result.code === CANNOT_TEST ? "skip" : "fail";
      const how = ending(result) + (repeat > 1 ? ` in run ${n}` : "");
      message(`${title(trial)}: ${outcome === "skip" ? "skipped" : "fails"} (${how})`);
      return outcome;
    }
    message(`${title(trial)}: passes`);
    return "pass";
  };

  readonly onRefused: BisectOptions["onRefused"] = ({ code }, trial) => {
    message(printable(`${title(trial)}: skipped, as it is refused (${code})`));
  };

  /** Whether `test` threw this because of a signal. */
  isInterruption(error: unknown): boolean {
    return error === this.#interruption.signal.reason;
  }

  close(): void {
    if (this.#stage === undefined) return;
    for (const signal of INTERRUPTS) Deno.removeSignalListener(signal, this.#interrupt);
    Deno.removeSync(this.#stage.folder, { recursive: true });
  }

  #open(): Stage {
    const { source } = this;
    const mode = source === PIPE ? null : Deno.statSync(source).mode;
    const folder = makeTemporaryFolder();
    for (const signal of INTERRUPTS) Deno.addSignalListener(signal, this.#interrupt);
    // A library is found by its name.
    return { folder, file: join(folder, source === PIPE ? "candidate" : basename(source)), mode };
  }
}

function makeTemporaryFolder(): string {
  try {
    return Deno.makeTempDirSync({ prefix: "hotswap-bisect-" });
  } catch (error) {
    throw new InputError(`Cannot create a temporary folder: ${describeError(error).message}`);
  }
}

/** It replaces whatever the last run left under that name, and writes through no link. */
function put(candidate: Uint8Array, { folder, file, mode }: Stage): void {
  const next = join(folder, crypto.randomUUID());
  writeOutput(next, candidate);
  if (mode !== null) Deno.chmodSync(next, mode & OWNER);
  Deno.renameSync(next, file);
}

function ending({ code, signal }: CommandResult): string {
  return code === undefined ? "timed out" : signal ?? `exit status ${code}`;
}

function title({ purpose, sites, siteCount }: Trial): string {
  if (purpose === "good" || purpose === "bad") return `${purpose} recipe`;
  if (purpose === "avoidance") return "bad recipe, but for what was found";
  const only = (names: string[], noun: string): string =>
    new Set(names).size === 1
      ? printable(demangle(names[0]))
      : counted(new Set(names).size, noun, `${noun}${noun === "pass" ? "es" : "s"}`);
  const scope = `${only(sites.map(({ kernel }) => kernel), "kernel")}, ${only(sites.map(({ pass }) => pass), "pass")}`;
  return `bad at ${sites.length} of ${counted(siteCount, "site")} (${scope})`;
}
