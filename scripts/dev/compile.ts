/**
 * Builds the standalone binary: `deno task compile [--output FILE] [--runtime DENO_1_41]`.
 *
 * Deno downloads the runtime that it embeds, unless DENORT_BIN names one. Deno 1.41 can be its own runtime, so with
 * `--runtime` nothing is downloaded.
 *
 * @module
 */

import { dirname, resolve } from "node:path";
import { parseArgs } from "node:util";
import { BINARY_FLAGS } from "../_cli/v8_flags.ts";
import { bundleForCompiling, PERMISSIONS, runOrExit } from "./bundle.ts";

const { values: { output, runtime } } = parseArgs({
  args: Deno.args,
  options: { output: { type: "string", default: "dist/hotswap" }, runtime: { type: "string" } },
});

function versionOf(program: string): string {
  try {
    return new TextDecoder().decode(new Deno.Command(program, { args: ["--version"] }).outputSync().stdout);
  } catch {
    return "";
  }
}

// A later Deno would build a binary that is just Deno again.
if (runtime !== undefined && !versionOf(resolve(runtime)).startsWith("deno 1.41.0 ")) {
  console.error(`--runtime must be the path of a Deno 1.41.0 executable, and ${runtime} is not`);
  Deno.exit(2);
}
const compiler = runtime === undefined ? Deno.execPath() : resolve(runtime);
const folder = Deno.makeTempDirSync();
addEventListener("unload", () => Deno.removeSync(folder, { recursive: true }));
const source = bundleForCompiling(`${folder}/hotswap`);
Deno.mkdirSync(dirname(output), { recursive: true });
const flags = ["--quiet", "--no-config", "--no-check", "--no-npm", "--no-prompt", BINARY_FLAGS, ...PERMISSIONS];
const environment = { DENO_NO_PACKAGE_JSON: "1", DENO_NO_UPDATE_CHECK: "1", ...runtime && { DENORT_BIN: compiler } };
runOrExit(compiler, ["compile", ...flags, "--output", resolve(output), source], environment);
// Deno 1 leaves it writable by everyone.
if (Deno.build.os !== "windows") Deno.chmodSync(output, 0o755);
console.error(`Wrote ${output}`);
