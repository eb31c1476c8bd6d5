/**
 * Times whole processes, and prints Markdown tables.
 *
 * @module
 */

import { Random } from "../../../lib/support/random.ts";

export interface Measurement {
  readonly seconds: number;
  /** Peak resident memory. */
  readonly megabytes: number;
}

export interface Bench {
  /** The command that starts hotswap. */
  readonly hotswap: readonly string[];
  /** The code objects of the user's folder. */
  readonly files: readonly string[];
  /** Where piglit is installed. */
  readonly piglitFolder: string;
  /** Removed at the end. */
  readonly scratch: string;
}

/** GNU time reports the peak memory. The command's output is discarded, and its status must be `worst` at most. */
function runOnce(command: readonly string[], env: Record<string, string>, worst: number): Measurement {
  const start = performance.now();
  const { code, stderr } = new Deno.Command("/usr/bin/time", { args: ["-f", "%M", ...command], env, stdout: "null" })
    .outputSync();
  const seconds = (performance.now() - start) / 1000;
  const lines = new TextDecoder().decode(stderr).trim().split("\n");
  if (code > worst) throw new Error(`${command[0]} failed: ${lines[0]}`);
  return { seconds, megabytes: Number(lines.at(-1)) * 1024 / 1e6 };
}

/**
 * Runs the commands in turn, so that all meet the same load, and gives each one's median time and highest memory. `worst`
 * has the highest status that each may end with, which is 0 by default.
 */
export function measure(
  commands: readonly (readonly string[])[],
  rounds: number,
  { before, env = {}, worst = [] }: { before?: () => void; env?: Record<string, string>; worst?: readonly number[] } =
    {},
): Measurement[] {
  const runs = Array.from({ length: rounds }, () =>
    commands.map((command, n) => {
      before?.();
      return runOnce(command, env, worst[n] ?? 0);
    }));
  return commands.map((_, n) => ({
    seconds: runs.map((round) => round[n].seconds).sort((a, b) => a - b)[rounds >> 1],
    megabytes: Math.max(...runs.map((round) => round[n].megabytes)),
  }));
}

/** The same ones each time. A smaller sample is part of a larger. */
export function sampleOf(files: readonly string[], count: number): string[] {
  const random = Random.of(1);
  return files.map((file) => ({ file, key: random.word() })).sort((a, b) => a.key - b.key).slice(0, count)
    .map(({ file }) => file);
}

export function cells({ seconds, megabytes }: Measurement): string[] {
  return [`${seconds.toFixed(seconds < 1 ? 3 : 2)} s`, `${megabytes.toFixed(0)} MB`];
}

export function printTable(
  title: string,
  heads: readonly string[],
  rows: readonly (readonly (string | number)[])[],
): void {
  const lines = [heads, heads.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  console.log(`## ${title}\n\n${lines.join("\n")}\n`);
}
