/**
 * Builds `dist/hotswap.js`, the whole command line in one file, and `dist/mod.js`, the library. The npm package runs the
 * first, and the binary is made from it.
 *
 * @module
 */

import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../../", import.meta.url));

/** What the command needs, which does not include the network. It runs other programs to bisect, launch and lower IR. */
export const PERMISSIONS = ["--allow-read", "--allow-write", "--allow-env", "--allow-run"];

/** Runs a program in the repository's root, and exits if it fails. */
export function runOrExit(program: string, args: string[], env: Record<string, string> = {}): void {
  const { code } = new Deno.Command(program, { args, env, cwd: ROOT, stdout: "inherit", stderr: "inherit" })
    .outputSync();
  if (code !== 0) Deno.exit(code);
}

/** Gives the path of the bundle. */
export function bundle(entry: string, name: string): string {
  const output = `${ROOT}dist/${name}`;
  runOrExit(Deno.execPath(), ["bundle", "--quiet", "--minify", "--output", output, entry]);
  return output;
}

if (import.meta.main) {
  bundle("scripts/hotswap.ts", "hotswap.js");
  bundle("mod.ts", "mod.js");
}
