/**
 * Builds the load hook on first use, into the user's cache folder, and checks that a hook loads.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { cacheFolder, environment } from "../support/system/environment.ts";
import { onFile } from "../support/system/errors.ts";
import { makeFolder, writeAtomically } from "../support/system/files.ts";
import { statIfAny } from "../support/system/read.ts";
import { type ChildOutput, spawn } from "../support/system/spawn.ts";
import { printable } from "../support/text.ts";
import { HOOK_COMPILER_ARGUMENTS, HOOK_PROBE_ANSWER, HOOK_SOURCES } from "./sources.ts";

const ADVICE = "Install a C compiler and the HSA headers (on Debian: gcc and libhsa-runtime-dev; with ROCm elsewhere " +
  "than /opt/rocm, set ROCM_PATH), or give a library that was built on another machine with --hook.";
const COMPILER_LINES_SHOWN = 8;

/** The absolute path of the library. Its name covers its source, so a new hotswap builds a new one. */
export async function hookLibrary(): Promise<string> {
  const cache = cacheFolder();
  const folder = `${cache}/hook`;
  makeFolder(folder, 0o700);
  for (const each of [cache, folder]) checkPrivate(each);
  // Machines of several kinds may share a home folder.
  const hash = await sha256(JSON.stringify([HOOK_SOURCES, HOOK_COMPILER_ARGUMENTS, Deno.build.target]));
  const path = `${folder}/libhotswap-hook-${hash.slice(0, 16)}.so`;
  if (statIfAny(path) === undefined) writeAtomically(path, await compile(), { mode: 0o700, durable: true });
  return path;
}

/**
 * The runtime ignores a tool that it cannot open, and the program would then run unpatched. So the system's loader
 * tries it first, in a process that the hook ends at once.
 */
export async function checkHookLoads(path: string): Promise<void> {
  if (!onFile("read", path, () => Deno.statSync(path)).isFile) throw new InputError(`${printable(path)} is no file`);
  const cwd = onFile("create", "a temporary folder", () => Deno.makeTempDirSync({ prefix: "hotswap-hook-" }));
  try {
    // LD_PRELOAD has no way to quote a space or a colon.
    Deno.symlinkSync(path, `${cwd}/hook.so`);
    const env = { LD_PRELOAD: "./hook.so", LD_BIND_NOW: "1", HOTSWAP_HOOK_PROBE: "1" };
    const probe = spawn([Deno.execPath(), "--version"], { cwd, env, stdin: "null", stdout: "piped", stderr: "piped" });
    const { stdout, stderr } = await probe.output();
    if (new TextDecoder().decode(stdout) === HOOK_PROBE_ANSWER) return;
    const [complaint] = new TextDecoder().decode(stderr).split("\n");
    throw new InputError(
      `${printable(path)} is not this hotswap's load hook, or this machine cannot load it, so the program would run ` +
        `unpatched. Build one with launch --print-hook, in a folder that allows programs.${
          complaint && `\n  ${complaint}`
        }`,
    );
  } finally {
    Deno.removeSync(cwd, { recursive: true });
  }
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
    let result: ChildOutput;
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
