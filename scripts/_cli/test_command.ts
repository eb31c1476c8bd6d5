/**
 * Runs a user's test command: without a shell, under a time limit, and so that nothing of it outlives that limit.
 *
 * @module
 */

import { InputError } from "../../lib/toolkit/errors.ts";
import { spawn } from "../../lib/toolkit/files.ts";
import { printable } from "../../lib/toolkit/text.ts";

export interface CommandResult {
  /** Undefined if it was killed at the time limit. 128 and the number if a signal ended it. */
  readonly code: number | undefined;
  readonly signal: string | undefined;
  /** The end of what it wrote to both streams. */
  readonly output: string;
}

export interface CommandOptions {
  readonly env: Record<string, string>;
  readonly timeoutSeconds?: number;
  /** Kills it as the time limit does. */
  readonly interruption: AbortSignal;
}

const OUTPUT_KEPT = 2000;
const KILL_PATIENCE_MS = 30_000;
/** A process that it left running may hold its streams open for ever. */
const DRAIN_PATIENCE_MS = 100;

export async function runTestCommand(
  words: readonly string[],
  options: CommandOptions,
): Promise<CommandResult> {
  const { env, timeoutSeconds, interruption } = options;
  const child = spawn(words, { env, stdin: "null", stdout: "piped", stderr: "piped", detached: true });
  let output = "";
  const readers = [child.stdout, child.stderr].map((stream) => stream.pipeThrough(new TextDecoderStream()).getReader());
  const drained = Promise.all(readers.map(async (reader) => {
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      output = (output + part.value).slice(-OUTPUT_KEPT);
    }
  }));

  const status = await within(
    child.status,
    timeoutSeconds === undefined ? undefined : 1000 * timeoutSeconds,
    interruption,
  );
  if (status === undefined) {
    await killTree(child.pid);
    if (await within(child.status, KILL_PATIENCE_MS) === undefined) {
      throw new InputError(`Cannot kill ${printable(words[0])} (process ${child.pid}): the GPU may need a reset`);
    }
  }
  await within(drained, DRAIN_PATIENCE_MS);
  await Promise.all(readers.map((reader) => reader.cancel()));
  return { code: status?.code, signal: status?.signal ?? undefined, output };
}

/** Undefined if the time runs out first. */
async function within<T>(work: Promise<T>, milliseconds?: number, interruption?: AbortSignal): Promise<T | undefined> {
  let giveUp = (): void => {};
  const givenUp = new Promise<undefined>((resolve) => giveUp = () => resolve(undefined));
  const timer = milliseconds === undefined ? undefined : setTimeout(giveUp, milliseconds);
  interruption?.addEventListener("abort", giveUp);
  try {
    return await Promise.race([work, givenUp]);
  } finally {
    clearTimeout(timer);
    interruption?.removeEventListener("abort", giveUp);
  }
}

/** Its process group has the orphans, and its descendants include those that started a group of their own. */
async function killTree(root: number): Promise<void> {
  const tree = new Set([root]);
  const children = Map.groupBy(await listProcesses(), ({ parent }) => parent);
  for (const pid of tree) for (const child of children.get(pid) ?? []) tree.add(child.pid);
  for (const target of [...tree].flatMap((pid) => [-pid, pid])) {
    try {
      Deno.kill(target, "SIGKILL");
    } catch {
      // It has gone already, or leads no group.
    }
  }
}

/** Deno keeps `/proc` from a sandboxed program, so this asks `ps`. Empty where there is none. */
async function listProcesses(): Promise<{ pid: number; parent: number }[]> {
  try {
    const { stdout } = await new Deno.Command("ps", { args: ["-A", "-o", "pid=", "-o", "ppid="] }).output();
    return [...new TextDecoder().decode(stdout).matchAll(/(\d+) +(\d+)/g)]
      .map(([, pid, parent]) => ({ pid: Number(pid), parent: Number(parent) }));
  } catch {
    return [];
  }
}
