/**
 * Runs LLVM 22's tools as an independent judge.
 *
 * @module
 */

import { spawnSync } from "node:child_process";
import { type Package, testWith } from "./tools.ts";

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

/** What it takes to compile, link and inspect code, for the GPU and for the host. */
export const TOOLCHAIN: readonly Package[] = ["llvm-22", "clang-22", "clang-tools-22", "lld-22", "binutils"];

/** A test that may run any program of the toolchain. One that needs less, or more, says so with `testWith`. */
export const llvmTest = testWith(...TOOLCHAIN);
