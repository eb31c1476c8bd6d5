/**
 * Lowers a raised module in parts, side by side, and links them.
 *
 * @module
 */

import type { RaiseFailure } from "../raise/failure.ts";
import type { Profile } from "../raise/profile.ts";
import type { Raised } from "../raise/raise.ts";
import { compile, link, type Llvm, LoweringError } from "./llvm.ts";
import { gatherMetadata } from "./metadata.ts";
import { type Part, splitModule } from "./parts.ts";
import type { Slots } from "./slots.ts";

/** What all the objects of a run share. */
export interface Workshop {
  readonly slots: Slots;
  /** Is told as kernels pass each stage. */
  count?(stage: "raised" | "lowered" | "checked", kernels: number): void;
}

export async function lowerInParts(
  { ir, kernels }: Raised,
  profile: Profile,
  llvm: Llvm,
  { slots, count }: Workshop,
): Promise<Uint8Array | RaiseFailure[]> {
  const attempt = (tool: () => Promise<Uint8Array>, kernel?: string): Promise<Uint8Array | RaiseFailure[]> =>
    slots.run(tool).catch((error) => {
      if (!(error instanceof LoweringError)) throw error;
      return [{ reason: "lowering-failed", detail: error.message, kernel }];
    });
  const lower = async (part: Part): Promise<Uint8Array | RaiseFailure[]> => {
    const result = await attempt(
      () => compile(part.ir, profile, llvm),
      part.kernels.length === 1 ? part.kernels[0] : undefined,
    );
    if (result instanceof Uint8Array || part.kernels.length <= 1) return result;
    const culprits = failuresIn(await allOf(part.singly().map(lower)));
    return culprits.length > 0 ? culprits : result;
  };
  const parts = splitModule(ir, kernels);
  const results = await allOf(parts.map((part) => lower(part).finally(() => count?.("lowered", part.kernels.length))));
  const objects = results.filter((result) => result instanceof Uint8Array);
  if (objects.length < results.length) return failuresIn(results);
  return await attempt(() => link(gatherMetadata(objects, kernels), llvm));
}

function failuresIn(results: readonly (Uint8Array | RaiseFailure[])[]): RaiseFailure[] {
  return results.flatMap((result) => result instanceof Uint8Array ? [] : result);
}

/** Waits for all before it throws, so that no tool outlives the run and leaves its folder. */
async function allOf<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return await Promise.all(promises);
}
