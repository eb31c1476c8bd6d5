/**
 * gfx1200 and gfx1201, in either wave size. They have no VGPR banks, replay no memory instruction, and have no errata.
 *
 * Once a VALU has read an SGPR, a scalar write to it needs a wait before the next read (LLVM's
 * `AMDGPUWaitSGPRHazards`). Any SGPR may be in that state, so routes must wait after each sum.
 *
 * @module
 */

import type { Isa } from "../../isa/types.ts";
import { commonRules, HINTS, wavesThatFit } from "../gfx12/common.ts";
import { HAZARDS, type Rules } from "../program/rules.ts";

/** In `rsrc2`. */
const DYNAMIC_VGPRS = 1 << 6;
/** In `rsrc1`: a workgroup is spread over two compute units, which have two SIMDs each. */
const WORKGROUP_PROCESSOR_MODE = 1 << 29;

export function rdna4Rules(isa: Isa): Rules {
  // A VGPR of wave64 takes the room of two.
  const width = isa.waveSize / 32;
  return {
    ...commonRules(isa),
    waitsForScalarResults: true,
    hasDynamicVgprs: ({ rsrc2 }) => (rsrc2 & DYNAMIC_VGPRS) !== 0,
    wavesPerSimd: (descriptor) => wavesThatFit(descriptor, 1536 / width, 24 / width),
    simdsPerWorkgroup: ({ rsrc1 }) => rsrc1 & WORKGROUP_PROCESSOR_MODE ? 4 : 2,
    vgprGranule: 8 / width,
    builtIn: new Map([HAZARDS, HINTS]),
  };
}
