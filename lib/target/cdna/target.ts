/**
 * gfx90a, gfx942, gfx950 and gfx9-4-generic.
 *
 * @module
 */

import { cdna } from "../../isa/gfx9/cdna.ts";
import { Role } from "../../isa/roles.ts";
import type { Kernel } from "../../object/types.ts";
import { vgprsPerWave } from "../occupancy.ts";
import { type Limits, type Target, Wait } from "../target.ts";
import { emitter, LGKM_COUNT } from "./emitter.ts";
import { cdnaProbing } from "./probing.ts";
import { VECTOR_MODES } from "./vector_modes.ts";

const VECTOR_FILE = { size: 512, granule: 8, mostWaves: 8 };
const COMPUTE_UNIT = { simds: 4, vgprs: VECTOR_FILE, sgprs: 800, ldsBytes: 64 << 10, ldsGranule: 512, barriers: 16 };
/** A workgroup's waves are spread over four SIMDs of 64 lanes. */
const LANES = 4 * 64;
/** Firmware that preloads arguments skips the code that would load them. */
const PRELOAD_HEADER_BYTES = 256;
/** VCC, XNACK_MASK and FLAT_SCRATCH are the last of a wave's SGPRs. */
const SPECIAL_SGPRS = 6;

export function cdnaTarget(processor: string): Target {
  const isa = cdna(processor);
  const emit = emitter(isa);
  const isCdna2 = processor === "gfx90a";
  return {
    processor,
    family: "cdna",
    isa,
    emit,
    probing: cdnaProbing(emit.addToAddress),
    limits,
    // The unit in which VGPRs are divided from AGPRs.
    vgprGranule: 4,
    computeUnit: () =>
      processor === "gfx950" ? { ...COMPUTE_UNIT, ldsBytes: 160 << 10, ldsGranule: 1280 } : COMPUTE_UNIT,
    // It passes the work-item ids in v31.
    callerVgprs: 32,
    sgprGranule: 16,
    reservedSgprs: [],
    // A 64-bit shift on gfx90a goes wrong if its amount is in the last register of the last block that a wave owns.
    mayEndLoan: isCdna2 ? (vgpr) => (vgpr + 1) % VECTOR_FILE.granule !== 0 : undefined,
    extraSgprs: { most: SPECIAL_SGPRS, least: (namesVcc) => !isCdna2 ? SPECIAL_SGPRS : namesVcc ? 2 : 0 },
    secondEntry: ({ descriptor }) => descriptor.preloadCount > 0 ? PRELOAD_HEADER_BYTES : undefined,
    // A scratch offset has 13 signed bits. On gfx90a the way to private memory is in SGPRs, which a kernel may not keep.
    spillLimit: isCdna2 ? 0 : 1 << 12,
    waitsOf: (role, word) => role === Role.WaitOther && (word & LGKM_COUNT) === 0 ? Wait.ScalarMemory : 0,
    releasesVgprs: () => false,
    vectorModes: VECTOR_MODES,
  };
}

function limits({ descriptor: { allocatedVgprs }, maxWorkgroupSize }: Kernel): Limits {
  const vgprCeiling = maxWorkgroupSize === undefined
    ? allocatedVgprs
    : vgprsPerWave(VECTOR_FILE, allocatedVgprs, Math.ceil(maxWorkgroupSize / LANES));
  return { hasDynamicVgprs: false, vgprCeiling };
}
