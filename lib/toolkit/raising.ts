/**
 * Raising to LLVM IR, for scripts.
 *
 * @module
 */

import { type RaiseOptions, type RaiseResult, raiseToIR as raiseBytes } from "../raise/raise.ts";
import { type ObjectSource, sourceOf } from "./objects.ts";

export type { RaiseFailure, RaiseOptions, RaiseResult } from "../raise/raise.ts";

/**
 * Raises gfx1250 kernels to LLVM IR, as text. It needs no LLVM. A kernel that cannot be raised is a result, not an error.
 *
 * ```ts
 * import { open, raiseToIR } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const result = raiseToIR(await open("fixtures/kernels/launch.O2.co"), { kernels: ["saxpy"], to: "gfx942" });
 * assert.ok(result.ok && result.ir.includes("saxpy"));
 * ```
 */
export function raiseToIR(object: ObjectSource, options: RaiseOptions = {}): RaiseResult {
  return raiseBytes(sourceOf(object).bytes, options);
}
