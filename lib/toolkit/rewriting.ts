/**
 * Rewriting and scanning, for scripts.
 *
 * @module
 */

import type { MemberRecord } from "../batch/in_memory.ts";
import { ERRATA_PROCESSORS } from "../batch/scope.ts";
import { identify, isContainer } from "../container/identify.ts";
import { readCodeObject } from "../object/read.ts";
import type { RewriteResult as EngineResult } from "../rewrite/result.ts";
import { scanObject, type ScanResult } from "../rewrite/scan.ts";
import { InputError } from "../support/errors.ts";
import { unsupportedProcessor } from "../support/text.ts";
import { planOptionsOf } from "./options.ts";
import { loadPlans, type PlanOptions } from "./plans.ts";
import { type ObjectSource, readOneObject, sourceOf } from "./sources.ts";

export type { Finding, SiteRecord, Warning } from "../rewrite/result.ts";
export type { Location, Refusal, RefusalCode } from "../support/refusal.ts";
export type { MemberRecord, ScanResult };

export interface RewriteOptions extends PlanOptions {
  /** Whether the output is also run beside its source in the emulator, and refused if they differ. */
  readonly execute?: boolean;
}

export interface RewriteResult extends EngineResult {
  /** About the recipe, such as a rule that matches nothing in this object. */
  readonly recipeWarnings: readonly string[];
  /** Of a container: what became of each member. The other lists join theirs, in this order. */
  readonly members?: readonly MemberRecord[];
}

/**
 * Rewrites an object, and verifies the output; with `execute`, in the emulator too. A refusal is a result, not an error.
 *
 * Given the bytes of a container, it gives a container back, in which code for other processors is as it was. One refused
 * member refuses it, and code that cannot be opened makes it `partial`.
 *
 * ```ts
 * import { open, rewrite, scan } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const { status, bytes } = await rewrite(object, { placement: "trampoline" });
 * assert.equal(status, "rewritten");
 * assert.deepEqual(scan(bytes!).sites, []);
 * ```
 *
 * @throws {InputError} For a mistake in the recipe or the options, an object that the recipe is not for, or a
 * container in which its `processor` fits nothing.
 */
export async function rewrite(
  object: ObjectSource,
  options: RewriteOptions = {},
): Promise<RewriteResult> {
  const source = sourceOf(object);
  const plans = await loadPlans(planOptionsOf(options, ["execute"]));
  const { execute } = options;
  const result = isContainer(identify(source.bytes).kind)
    ? await (await import("../batch/in_memory.ts")).rewriteContainer(source.bytes, source.path, plans, execute)
    : await (await import("../rewrite/rewrite.ts")).rewriteObject(source.bytes, plans.planFor(source), { execute });
  return { ...result, recipeWarnings: plans.warnings() };
}

/**
 * Lists the instructions that A0 gets wrong.
 *
 * ```ts
 * import { open, scan } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { sites } = scan(await open("fixtures/kernels/lds.O2.co"));
 * assert.ok(sites.some(({ pass }) => pass === "ds-2addr"));
 * ```
 *
 * @throws {InputError} If the object is for a processor of which hotswap knows no errata.
 */
export function scan(object: ObjectSource): ScanResult {
  const code = readCodeObject(readOneObject(sourceOf(object)).bytes);
  if (!ERRATA_PROCESSORS.includes(code.processor)) {
    throw new InputError(unsupportedProcessor(code.processor, ERRATA_PROCESSORS, "scan"));
  }
  return scanObject(code);
}
