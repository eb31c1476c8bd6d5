/**
 * Runs LLVM 22's tools as an independent judge.
 *
 * @module
 */

import { spawnSync } from "node:child_process";

export interface ToolResult {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs a tool to completion. `llvm-mc` and `llvm-mc-22` both name LLVM 22's. Throws if it is not installed. */
export function llvm(tool: string, args: readonly string[], stdin: string | Uint8Array = ""): ToolResult {
  const command = tool.endsWith("-22") ? tool : `${tool}-22`;
  const result = spawnSync(command, args, { input: stdin, encoding: "utf8", maxBuffer: 1 << 30 });
  if (result.error) throw new Error(`Cannot run ${command}: ${result.error.message}`);
  return { code: result.status ?? -1, stdout: result.stdout, stderr: result.stderr };
}

let installed: boolean | undefined;

export function hasLlvm(): boolean {
  return installed ??= spawnSync("llvm-mc-22", ["--version"]).status === 0;
}

/** A test that needs LLVM 22. Without it the test is skipped, or fails if `HOTSWAP_REQUIRE_LLVM` is 1. */
export function llvmTest(name: string, fn: (t: Deno.TestContext) => void | Promise<void>): void {
  if (hasLlvm()) Deno.test(name, fn);
  else if (Deno.env.get("HOTSWAP_REQUIRE_LLVM") === "1") {
    Deno.test(name, () => {
      throw new Error("HOTSWAP_REQUIRE_LLVM is 1, but llvm-mc-22 is not installed");
    });
  } else Deno.test({ name: `${name} (skipped: needs LLVM 22)`, ignore: true, fn });
}
