/**
 * Runs the command line for tests: as a process, or, much faster, inside the test's own.
 *
 * @module
 */

import { fileURLToPath } from "node:url";
import { redirect } from "../../scripts/_cli/output.ts";
import { main } from "../../scripts/hotswap.ts";

/** The absolute path of a file in the repository. */
export function repositoryPath(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

/** The words that start hotswap, for a shell or another program. */
export const HOTSWAP: readonly string[] = [
  Deno.execPath(),
  "run",
  "--quiet",
  "--allow-all",
  `--config=${repositoryPath("deno.json")}`,
  repositoryPath("scripts/hotswap.ts"),
];

export class CliResult {
  constructor(readonly code: number, readonly bytes: Uint8Array, readonly stderr: string) {}

  get stdout(): string {
    return new TextDecoder().decode(this.bytes);
  }

  /** Standard output as lines of JSON. */
  get json() {
    return this.stdout.split("\n").filter((line) => line !== "").map((line) => JSON.parse(line));
  }
}

/** Runs a command inside this process. One at a time; use `spawnHotswap` for standard input or another folder. */
export async function hotswap(...args: string[]): Promise<CliResult> {
  const [stdout, stderr] = [collector(), collector()];
  redirect({ stdout, stderr });
  try {
    const code = await main(args);
    return new CliResult(code, await new Blob(stdout.parts).bytes(), await new Blob(stderr.parts).text());
  } finally {
    redirect(Deno);
  }
}

function collector() {
  const parts: Uint8Array<ArrayBuffer>[] = [];
  return { parts, writeSync: (bytes: Uint8Array) => parts[parts.push(bytes.slice()) - 1].length };
}

export interface SpawnOptions {
  readonly stdin?: Uint8Array | string;
  readonly cwd?: string;
  readonly env?: Record<string, string>;
}

/** Runs a command as a process of its own. */
export function spawnHotswap(args: readonly string[], options: SpawnOptions = {}): Promise<CliResult> {
  return spawn([...HOTSWAP, ...args], options);
}

export async function spawn([program, ...args]: readonly string[], options: SpawnOptions = {}): Promise<CliResult> {
  const { stdin = "", cwd, env } = options;
  const child = new Deno.Command(program, { args, cwd, env, stdin: "piped", stdout: "piped", stderr: "piped" }).spawn();
  // A program may exit without reading its input.
  const fed = new Blob([stdin as BlobPart]).stream().pipeTo(child.stdin).catch(() => {});
  const [{ code, stdout, stderr }] = await Promise.all([child.output(), fed]);
  return new CliResult(code, stdout, new TextDecoder().decode(stderr));
}

/** Calls `use` with a new folder, and removes it afterwards. */
export async function inTemporaryFolder<T>(use: (folder: string) => T | Promise<T>): Promise<T> {
  const folder = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "hotswap-test-" }));
  try {
    return await use(folder);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}
