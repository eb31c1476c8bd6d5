/**
 * gfx1250: GFX12 with VGPR banks, clusters, named barriers, tensor copies, and the errata of A0.
 *
 * These are not modelled: `s_alloc_vgpr`, `s_rfe_i64`, `tensor_save`, `tensor_stop`, a scale prefix standing alone, and
 * the matrix shapes of gfx1201 that LLVM also accepts here. Nor are a sparse `index_key` other than 0, block-16 scales
 * on an 8-bit conversion, `tfe`, most hardware registers and most messages.
 *
 * @module
 */

import { TTMP0 } from "../../isa/registers.ts";
import { ldsApertureSource } from "../common/apertures.ts";
import type { Family, WaveStart } from "../family.ts";
import { commonInstructions, LARGEST_GRID, startWave } from "../gfx12/common.ts";
import type { Variant } from "../gfx12/variant.ts";
import { firstOf } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { A0 } from "./a0.ts";
import { BANKS, modeAfterWrite } from "./banks.ts";
import { buffers } from "./buffers.ts";
import { control } from "./control.ts";
import { ALL_COUNTERS } from "./counters.ts";
import { scratchBaseSource, setFlatScratch } from "./flat_scratch.ts";
import { matrix } from "./matrix.ts";
import { memory } from "./memory.ts";
import { packedArrays } from "./packed_arrays.ts";
import { tensor } from "./tensor.ts";

const USER_SGPR_COUNT_BITS = 6;

const VARIANT: Variant = { hasSignedOffsets: true, addtidMask: 0xfffff, setFlatScratch, modeAfterWrite };

/** Four bits each: the workgroup's place in its cluster, the last place on each axis, and the last flat position. */
function clusterWord({ shape, inCluster }: NonNullable<WaveStart["cluster"]>): number {
  const nibbles = [...inCluster, ...shape.map((size) => size - 1), shape[0] * shape[1] * shape[2] - 1];
  return nibbles.reduce((bits, nibble, at) => bits | nibble << 4 * at, 0);
}

function start(wave: Wave, place: WaveStart): void {
  startWave(wave, place, USER_SGPR_COUNT_BITS);
  wave.sgprs[TTMP0 + 6] = place.cluster ? clusterWord(place.cluster) : 0;
}

export const GFX1250: Family = {
  instructions: firstOf(
    control,
    packedArrays,
    matrix,
    memory(VARIANT),
    buffers,
    tensor,
    ...commonInstructions(VARIANT),
  ),
  counters: ALL_COUNTERS,
  banks: BANKS,
  steppings: { a0: () => new A0() },
  specialSource: (instruction, operand) =>
    ldsApertureSource(instruction.code(operand)) ?? scratchBaseSource(instruction, operand),
  launch: {
    ldsGranule: 2048,
    largestLds: 320 << 10,
    largestGrid: LARGEST_GRID,
    largestCluster: 16,
    namedBarriers: ({ rsrc3 }) => 4 * (rsrc3 >> 14 & 7),
    start,
  },
};
