/**
 * Runs the rewriter on what LLVM built, for the faults of the target that LLVM 22 does not know.
 *
 * @module
 */

import { packedFma } from "../passes/cdna/packed_fma.ts";
import { entryPrologue } from "../passes/gfx1250/entry_prologue.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { Profile, TargetProcessor } from "../raise/profile.ts";
import { uniformPlan } from "../rewrite/plan.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { LoweringError } from "./llvm.ts";

const PASSES: Partial<Record<TargetProcessor, readonly NamedPass[]>> = {
  gfx1250: [entryPrologue],
  gfx950: [packedFma],
};

/** @throws {LoweringError} If the rewriter refuses. */
export async function mend(linked: Uint8Array, { processor }: Profile): Promise<Uint8Array> {
  const passes = PASSES[processor!];
  if (passes === undefined) return linked;
  const plan = { ...uniformPlan(passes), name: "transpile", targetsA0: false };
  const { bytes, refusals } = await rewriteObject(linked, plan, { listsSites: false });
  if (bytes === undefined) throw new LoweringError(`LLVM's output cannot be mended: ${refusals[0].reason}`);
  return bytes;
}
