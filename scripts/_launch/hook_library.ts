/**
 * Builds the load hook on first use, into the user's cache folder.
 *
 * @module
 */

import { InputError } from "../../lib/errors.ts";
import { sha256 } from "../../lib/hash.ts";
import { HOOK_COMPILER_ARGUMENTS, HOOK_SOURCES } from "../../lib/hook/sources.ts";
import { printable } from "../../lib/text.ts";
import { Cache } from "../_batch/cache.ts";
import { environment } from "../_cli/failure.ts";
import { makeFolder, statIfAny, writeAtomically } from "../_cli/files.ts";
import { spawn } from "../_cli/spawn.ts";
import { onFile } from "../_cli/system_errors.ts";

const ADVICE = "Install a C compiler and the HSA headers (on Debian: gcc and libhsa-runtime-dev; with ROCm elsewhere " +
  "than /opt/rocm, set ROCM_PATH), or give a library that was built on another machine with --hook.";
const COMPILER_LINES_SHOWN = 8;

/** The absolute path of the library. Its name covers its source, so a new hotswap builds a new one. */
export async function hookLibrary(): Promise<string> {
  const cache = new Cache().folder;
  const folder = `${cache}/hook`;
  makeFolder(folder, 0o700);
  for (const each of [cache, folder]) checkPrivate(each);
  // Machines of several kinds may share a home folder.
  const hash = await sha256(JSON.stringify([HOOK_SOURCES, HOOK_COMPILER_ARGUMENTS, Deno.build.target]));
  const path = `${folder}/libhotswap-hook-${hash.slice(0, 16)}.so`;
  if (statIfAny(path) === undefined) writeAtomically(path, await compile(), { mode: 0o700, durable: true });
  return path;
}

function checkPrivate(folder: string): void {
  const { uid, mode } = onFile("read", folder, () => Deno.statSync(folder));
  if (uid === Deno.uid() && ((mode ?? 0) & 0o022) === 0) return;
  throw new InputError(
    `Other users can write to ${printable(folder)}, so it cannot hold the hook. Set XDG_CACHE_HOME, or use --hook`,
  );
}

async function compile(): Promise<Uint8Array> {
  const compiler = environment("CC") ?? "cc";
  const cwd = onFile("create", "a temporary folder", () => Deno.makeTempDirSync({ prefix: "hotswap-hook-" }));
  const failure = (cause: string): InputError => new InputError(`Cannot build the load hook: ${cause}\n${ADVICE}`);
  try {
    for (const [name, text] of Object.entries(HOOK_SOURCES)) writeAtomically(`${cwd}/${name}`, text);
    const args = [...HOOK_COMPILER_ARGUMENTS, `-I${environment("ROCM_PATH") ?? "/opt/rocm"}/include`, "-o", "hook.so"];
    let result: Deno.CommandOutput;
    try {
      result = await spawn([compiler, ...args], { cwd, stdin: "null", stdout: "piped", stderr: "piped" }).output();
    } catch (error) {
      throw error instanceof InputError ? failure(error.message) : error;
    }
    if (result.success) return onFile("read", `the output of ${compiler}`, () => Deno.readFileSync(`${cwd}/hook.so`));
    const lines = new TextDecoder().decode(result.stderr).trimEnd().split("\n").slice(0, COMPILER_LINES_SHOWN);
    throw failure([`${compiler} failed`, ...lines].join("\n  "));
  } finally {
    Deno.removeSync(cwd, { recursive: true });
  }
}
