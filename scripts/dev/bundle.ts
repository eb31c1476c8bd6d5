/**
 * Builds `dist/cli/`, the command line with its libraries, `dist/mod.js`, the public API, and `dist/types/`, its
 * declarations. The npm package runs the first, and the binary is made from it.
 *
 * @module
 */

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../../", import.meta.url));

/** What the command needs, which does not include the network. It runs other programs to bisect, launch and lower IR. */
export const PERMISSIONS = ["--allow-read", "--allow-write", "--allow-env", "--allow-run", "--allow-sys=uid"];

/** Runs a program in the repository's root, and exits if it fails. */
export function runOrExit(program: string, args: string[], env: Record<string, string> = {}): void {
  const { code } = new Deno.Command(program, { args, env, cwd: ROOT, stdout: "inherit", stderr: "inherit" })
    .outputSync();
  if (code !== 0) Deno.exit(code);
}

function bundle(...args: string[]): void {
  runOrExit(Deno.execPath(), ["bundle", "--quiet", "--minify", ...args]);
}

/** Gives the path of the main module. The bundle is split, as parsing all of it would double the start-up time. */
export function bundleForCompiling(folder: string): string {
  rmSync(folder, { recursive: true, force: true });
  bundle("--code-splitting", "--outdir", folder, "scripts/hotswap.ts");
  return `${folder}/hotswap.js`;
}

/**
 * The same, for `deno run`. That reads every file that it can see an import of before it starts, lazy ones too, so their
 * names are made expressions. `deno compile` must see them. Node's modules are made lazy too.
 */
export function bundleCommandLine(folder: string): string {
  const main = bundleForCompiling(folder);
  for (const path of readdirSync(folder).map((name) => `${folder}/${name}`)) {
    const text = readFileSync(path, "utf8")
      .replace(/\bimport\(("(\.\/[\w-]+\.js|node:\w+)")\)/g, "import(String($1))")
      .replace(/(import\{createRequire as [\w$]+\}) ?from ?"node:module"/g, '$1from"./lazy_require.js"');
    writeFileSync(path, text);
  }
  bundle("--output", `${folder}/lazy_require.js`, "scripts/_cli/lazy_require.ts");
  return main;
}

if (import.meta.main) {
  bundleCommandLine(`${ROOT}dist/cli`);
  bundle("--output", "dist/mod.js", "mod.ts");
  (await import("./declarations.ts")).writeDeclarations(ROOT, `${ROOT}dist/types`);
}
