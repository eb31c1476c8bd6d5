/**
 * The built-in passes, in the order in which they run. Users' passes run before them, so that what those add is fixed
 * too.
 *
 * @module
 */

import type { Target } from "../target/target.ts";
import { addPc } from "./gfx1250/add_pc.ts";
import { barrierIsfirst } from "./gfx1250/barrier_isfirst.ts";
import { clause } from "./gfx1250/clause.ts";
import { clusterLoad } from "./gfx1250/cluster_load.ts";
import { cvtScale16 } from "./gfx1250/cvt_scale16.ts";
import { ds2addr } from "./gfx1250/ds_2addr.ts";
import { dsAddtid } from "./gfx1250/ds_addtid.ts";
import { entryPrologue } from "./gfx1250/entry_prologue.ts";
import { flatScratchBase } from "./gfx1250/flat_scratch_base.ts";
import { fp8E5m3 } from "./gfx1250/fp8_e5m3.ts";
import { memoryFence } from "./gfx1250/memory_fence.ts";
import { modeWrite } from "./gfx1250/mode_write.ts";
import type { Pass } from "./pass.ts";
import { scaleSrc2 } from "./gfx1250/scale_src2.ts";
import { tensorMaskB0 } from "./gfx1250/tensor_mask_b0.ts";
import { tensorMulticast } from "./gfx1250/tensor_multicast.ts";
import { unconfirmed } from "./gfx1250/unconfirmed.ts";
import { wmmaHazard } from "./gfx1250/wmma_hazard.ts";
import { wmmaK128 } from "./gfx1250/wmma_k128.ts";
import { wmmaKSplit } from "./gfx1250/wmma_k_split.ts";
import { wmmaMSplit } from "./gfx1250/wmma_m_split.ts";
import { wmmaPrefix } from "./gfx1250/wmma_prefix.ts";

export const BUILT_IN_PASSES: readonly Pass[] = [
  unconfirmed,
  // First of those that edit, so that nothing comes before it.
  entryPrologue,
  clause,
  clusterLoad,
  barrierIsfirst,
  ds2addr,
  dsAddtid,
  tensorMulticast,
  tensorMaskB0,
  flatScratchBase,
  addPc,
  wmmaPrefix,
  wmmaKSplit,
  wmmaK128,
  wmmaMSplit,
  fp8E5m3,
  cvtScale16,
  // After the lowerings, which write good prefixes, so that only kept WMMAs are its sites.
  scaleSrc2,
  // After all that may spill, since the wait for a spill looks like a fence.
  memoryFence,
  modeWrite,
  // Last, because it must see every vector instruction.
  wmmaHazard,
];

export function passesFor({ family }: Target): readonly Pass[] {
  return family === "gfx1250" ? BUILT_IN_PASSES : [];
}

/** What the default recipe runs. */
export const DEFAULT_PASSES: readonly Pass[] = BUILT_IN_PASSES.filter(({ role }) => role !== "opt-in");
export const ERRATUM_PASSES: readonly Pass[] = BUILT_IN_PASSES.filter(({ role }) => role === "erratum");
