/**
 * What every GFX12 processor has: most instructions, and the first state of a wave.
 *
 * @module
 */

import { TTMP0 } from "../../isa/registers.ts";
import { flow } from "../common/control.ts";
import { lanes } from "../common/lanes.ts";
import { lds } from "../common/lds.ts";
import { scalarAlu } from "../common/scalar_alu.ts";
import { OPERATIONS, vectorAlu } from "../common/vector_alu.ts";
import { wide } from "../common/wide.ts";
import type { WaveStart } from "../family.ts";
import { initialMode } from "../mode.ts";
import type { Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { barriers } from "./barriers.ts";
import { control } from "./control.ts";
import { hardwareRegisters } from "./hardware_registers.ts";
import { scalarMemory } from "./scalar_memory.ts";
import type { Variant } from "./variant.ts";
import { vectorMemory } from "./vector_memory.ts";

/** A workgroup's Y and Z share one register. */
export const LARGEST_GRID = 0xffff;

export function commonInstructions(variant: Variant): Semantics[] {
  const memory = [scalarMemory, lds(variant), vectorMemory(variant)];
  return [
    flow,
    control,
    hardwareRegisters(variant),
    barriers,
    scalarAlu,
    lanes,
    vectorAlu(OPERATIONS),
    wide,
    ...memory,
  ];
}

/** `countBits` is the width of the descriptor's count of user SGPRs. */
export function startWave(wave: Wave, { descriptor, userWords, inGrid }: WaveStart, countBits: number): void {
  const { rsrc1, rsrc2 } = descriptor, { sgprs } = wave, [x, y, z] = inGrid;
  wave.mode = initialMode(rsrc1);
  sgprs.set(userWords.slice(0, rsrc2 >> 1 & (1 << countBits) - 1));

  const wantsYz = (rsrc2 >> 8 & 3) !== 0;
  if (wantsYz) sgprs[TTMP0 + 7] = y | z << 16;
  sgprs[TTMP0 + 8] = wave.index << 25 | (wantsYz ? 1 << 30 : 0);
  sgprs[TTMP0 + 9] = x;
}
