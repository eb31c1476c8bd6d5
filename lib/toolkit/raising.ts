/**
 * Raising to LLVM IR, for scripts.
 *
 * @module
 */

import { type KernelOutline, type RaiseOptions, type RaiseResult, raiseToIR as raiseBytes } from "../raise/raise.ts";
import { type ObjectSource, sourceOf } from "./objects.ts";

export type { KernelOutline, RaiseFailure, RaiseOptions, RaiseResult } from "../raise/raise.ts";

/**
 * Raises gfx1250 kernels to LLVM IR, as text. It needs no LLVM. A kernel that cannot be raised is a result, not an error.
 * Given an outline in place of an object, it makes a module whose one kernel does nothing.
 *
 * ```ts
 * import { open, raiseToIR } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const result = raiseToIR(await open("fixtures/kernels/launch.O2.co"), { kernels: ["saxpy"], to: "gfx942" });
 * assert.ok(result.ok && result.ir.includes("saxpy"));
 * ```
 */
export function raiseToIR(object: ObjectSource | KernelOutline, options: RaiseOptions = {}): RaiseResult {
  return raiseBytes(isOutline(object) ? object : sourceOf(object).bytes, options);
}

function isOutline(given: ObjectSource | KernelOutline): given is KernelOutline {
  return typeof given === "object" && given !== null && "processor" in given && !("bytes" in given);
}
