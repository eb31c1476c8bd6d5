/**
 * Making an object for another GPU.
 *
 * @module
 */

import type { Finished } from "../raise/finish.ts";
import type { RaiseOptions } from "../raise/raise.ts";
import { InputError } from "../support/errors.ts";
import { findLlvm } from "../transpile/llvm.ts";
import { objectIn } from "./members.ts";
import { checkOptions } from "./options.ts";
import type { FileSource } from "./sources.ts";

export interface TranspileOptions extends RaiseOptions {
  /** The processor that the output is for: gfx1250, gfx1200, gfx1201, gfx942 or gfx950. */
  readonly to: string;
  /** Of a container, the object with this path. The default is the one that `open` takes. */
  readonly member?: string;
  /** The folder that has LLVM's tools, if they are not on PATH. */
  readonly llvm?: string;
}

/** If `ok`, the new object's `bytes` and its `kernels`; otherwise the `failures`. */
export type TranspileResult = Finished;

/**
 * Makes an object for another GPU from a gfx1250 one, with the same kernel names and arguments. It runs `opt`, `llc` and
 * `ld.lld` from LLVM 22 in a temporary folder. A kernel that cannot be raised or lowered is a result, not an error.
 *
 * ```ts ignore
 * import { exec, open, transpile } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const result = await transpile(await open("fixtures/kernels/launch.O2.co"), { kernels: ["saxpy"], to: "gfx1201" });
 * assert.ok(result.ok);
 * const y = Float32Array.of(1);
 * const args = [y, Float32Array.of(10), { type: "f32", value: 3 }, { type: "u32", value: 1 }] as const;
 * exec(result.bytes, { groups: 1, groupSize: 32, args });
 * assert.deepEqual([(await open(result.bytes)).processor, y[0]], ["gfx1201", 31]);
 * ```
 *
 * @throws {InputError} If LLVM is missing or too old.
 */
export async function transpile(source: FileSource, options: TranspileOptions): Promise<TranspileResult> {
  checkOptions(options, ["to", "waveSize", "kernels", "member", "llvm"]);
  if (options.to === undefined) throw new InputError("Name the processor that the output is for, with the option to");
  const { bytes } = await objectIn(source, options.member);
  const { transpile } = await import("../transpile/transpile.ts");
  return transpile(bytes, options, await findLlvm(options.llvm));
}
