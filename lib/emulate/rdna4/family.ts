/**
 * gfx1200 and gfx1201, in both wave sizes. Their buffer instructions, and sparse and 4-bit matrices, are not modelled.
 *
 * @module
 */

import { setOwnScratch } from "../common/vector_memory.ts";
import type { Family } from "../family.ts";
import { apertureSource } from "../common/apertures.ts";
import { commonInstructions, LARGEST_GRID, startWave } from "../gfx12/common.ts";
import { COUNTERS } from "../gfx12/counters.ts";
import type { Variant } from "../gfx12/variant.ts";
import { firstOf } from "../semantics.ts";
import { matrix } from "./matrix.ts";
import { transposing } from "./transposing.ts";

const USER_SGPR_COUNT_BITS = 5;
const UNUSED_MODE_BITS = 0xff000;

const VARIANT: Variant = {
  hasSignedOffsets: false,
  addtidMask: 0xffff,
  // The same pointer names each lane's own memory.
  setFlatScratch: setOwnScratch,
  modeAfterWrite: (merged) => merged & ~UNUSED_MODE_BITS,
};

export const RDNA4: Family = {
  instructions: firstOf(matrix, transposing(VARIANT), ...commonInstructions(VARIANT)),
  counters: COUNTERS,
  specialSource: (instruction, operand) => apertureSource(instruction.code(operand)),
  launch: {
    ldsGranule: 512,
    largestLds: 64 << 10,
    largestGrid: LARGEST_GRID,
    start: (wave, start) => startWave(wave, start, USER_SGPR_COUNT_BITS),
  },
};
