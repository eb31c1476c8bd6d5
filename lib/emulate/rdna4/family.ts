/**
 * gfx1200 and gfx1201, in both wave sizes. Their matrix, buffer and transposing instructions are not modelled.
 *
 * @module
 */

import { Space } from "../access.ts";
import type { Family } from "../family.ts";
import { apertureSource, commonInstructions, commonSource, LARGEST_GRID, startWave } from "../gfx12/common.ts";
import { COUNTERS } from "../gfx12/counters.ts";
import type { Variant } from "../gfx12/variant.ts";
import { SCRATCH_APERTURE } from "../memory.ts";
import { firstOf } from "../semantics.ts";

const PRIVATE_BASE = 237;
const USER_SGPR_COUNT_BITS = 5;
const UNUSED_MODE_BITS = 0xff000;

const VARIANT: Variant = {
  hasSignedOffsets: false,
  addtidMask: 0xffff,
  // The same pointer names each lane's own memory.
  setFlatScratch: (_wave, addresses, lane, _high, low) => addresses.set(lane, Space.Scratch, lane, low),
  modeAfterWrite: (merged) => merged & ~UNUSED_MODE_BITS,
};

export const RDNA4: Family = {
  instructions: firstOf(...commonInstructions(VARIANT)),
  counters: COUNTERS,
  specialSource(instruction, operand) {
    const code = instruction.code(operand);
    return commonSource(code) ?? apertureSource(code, PRIVATE_BASE, SCRATCH_APERTURE);
  },
  launch: {
    ldsGranule: 512,
    largestLds: 64 << 10,
    largestGrid: LARGEST_GRID,
    start: (wave, start) => startWave(wave, start, USER_SGPR_COUNT_BITS),
  },
};
