/**
 * Raising to LLVM IR, for scripts.
 *
 * @module
 */

import { EVERY_OBJECT } from "../batch/scope.ts";
import { visitListing } from "../batch/visit.ts";
import { listInputs } from "../batch/walk.ts";
import type { Place } from "../container/place.ts";
import { readCodeObject } from "../object/read.ts";
import { type Blocker, rankBlockers } from "../raise/coverage.ts";
import { profileFor, SOURCE_PROCESSORS, TARGET_PROCESSORS } from "../raise/profile.ts";
import {
  type KernelOutline,
  type RaiseFailure,
  type RaiseOptions,
  type RaiseResult,
  raiseToIR as raiseBytes,
} from "../raise/raise.ts";
import { InputError } from "../support/errors.ts";
import { onFile } from "../support/system/errors.ts";
import { printable } from "../support/text.ts";
import { checkOptions } from "./options.ts";
import { type FileSource, readOneObject } from "./sources.ts";

export { adviceFor as adviceForRaiseFailure, describePlace as describeRaisePlace } from "../raise/failure.ts";
export { describeRaiseFailure } from "../raise/raise.ts";
export type { Blocker, KernelOutline, RaiseFailure, RaiseOptions, RaiseResult };

/** The processors that `to` may name, each with its wave sizes. */
export const RAISE_TARGETS: ReadonlyMap<string, readonly (32 | 64)[]> = new Map(
  TARGET_PROCESSORS.map((name) => [name, ([32, 64] as const).filter((size) => profileFor(name, size) !== undefined)]),
);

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
export function raiseToIR(object: FileSource | KernelOutline, options: RaiseOptions = {}): RaiseResult {
  checkOptions(options, ["kernels", "to", "waveSize"]);
  return raiseBytes(isOutline(object) ? object : readOneObject(object).bytes, options);
}

function isOutline(given: FileSource | KernelOutline): given is KernelOutline {
  return typeof given === "object" && given !== null && "processor" in given && !("bytes" in given);
}

export interface CoverageOptions extends Omit<RaiseOptions, "kernels"> {
  /** Hears of a file or member that cannot be read, after which the others are tried. Without it, that is thrown. */
  onError?(error: unknown, place: Place): void;
}

export interface Coverage {
  readonly objects: number;
  readonly kernels: number;
  readonly raised: number;
  /** What stops the other kernels, the most frequent first. */
  readonly blockers: readonly Blocker[];
  /** Without `to`: what ties some of the raised kernels to gfx1250. */
  readonly pinned: readonly Blocker[];
}

/**
 * Tries to raise every gfx1250 kernel in a file or under a folder.
 *
 * ```ts
 * import { raiseCoverage } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { kernels, raised, blockers } = await raiseCoverage("fixtures/kernels/cluster.co", { to: "gfx942" });
 * assert.ok(raised < kernels && blockers[0].kernels > 0);
 * ```
 *
 * @throws {InputError} If there is no such kernel.
 */
export async function raiseCoverage(path: string, options: CoverageOptions = {}): Promise<Coverage> {
  checkOptions(options, ["to", "waveSize", "onError"]);
  const { onError, ...target } = options;
  onFile("read", path, () => Deno.statSync(path));
  const failures: RaiseFailure[] = [], pinned: RaiseFailure[] = [];
  let objects = 0, kernels = 0;
  for await (const found of visitListing(await listInputs([path]), EVERY_OBJECT)) {
    try {
      if (found.kind === "error") throw found.error;
      if (found.kind !== "object" || !SOURCE_PROCESSORS.includes(found.processor)) continue;
      const names = readCodeObject(found.bytes).kernels.map(({ name }) => name);
      const result = names.length > 0 ? raiseBytes(found.bytes, target) : undefined;
      objects++;
      kernels += names.length;
      for (const failure of result?.pinned ?? []) pinned.push(failure);
      for (const failure of result?.ok === false ? result.failures : []) {
        // A failure of the whole object stops each of its kernels.
        for (const kernel of failure.kernel === undefined ? names : [failure.kernel]) {
          failures.push({ ...failure, kernel });
        }
      }
    } catch (error) {
      if (onError === undefined) throw error;
      onError(error, { path: found.path, member: found.member });
    }
  }
  if (kernels === 0) throw new InputError(`Found no gfx1250 kernel in ${printable(path)}`);
  const raised = kernels - failures.length;
  return { objects, kernels, raised, blockers: rankBlockers(failures), pinned: rankBlockers(pinned) };
}
