/**
 * gfx1250's passes, in the order in which they run.
 *
 * @module
 */

import type { NamedPass } from "../pass.ts";
import { addPc } from "./add_pc.ts";
import { barrierIsfirst } from "./barrier_isfirst.ts";
import { clause } from "./clause.ts";
import { clusterLoad } from "./cluster_load.ts";
import { cvtScale16 } from "./cvt_scale16.ts";
import { ds2addr } from "./ds_2addr.ts";
import { dsAddtid } from "./ds_addtid.ts";
import { entryPrologue } from "./entry_prologue.ts";
import { flatScratchBase } from "./flat_scratch_base.ts";
import { fp8E5m3 } from "./fp8_e5m3.ts";
import { memoryFence } from "./memory_fence.ts";
import { modeWrite } from "./mode_write.ts";
import { bankSwitch, halfWrite, nullPrefetch, permFollower, tensorCount } from "./rule_errata.ts";
import { scaleSrc2 } from "./scale_src2.ts";
import { tensorMaskB0 } from "./tensor_mask_b0.ts";
import { tensorMulticast } from "./tensor_multicast.ts";
import { unconfirmed } from "./unconfirmed.ts";
import { wmmaHazard } from "./wmma_hazard.ts";
import { wmmaK128 } from "./wmma_k128.ts";
import { wmmaKSplit } from "./wmma_k_split.ts";
import { wmmaMSplit } from "./wmma_m_split.ts";
import { wmmaPrefix } from "./wmma_prefix.ts";

export const GFX1250_PASSES: readonly NamedPass[] = [
  unconfirmed,
  // First, so that the others know the banks, find a prologue, and have their fixes left whole.
  bankSwitch,
  nullPrefetch,
  tensorCount,
  permFollower,
  halfWrite,
  // Before the lowerings, so that none of their code comes before it.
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
