/**
 * What every GFX12 processor has: most instructions, the LDS aperture, and the first state of a wave.
 *
 * @module
 */

import { TTMP0 } from "../../isa/registers.ts";
import type { WaveStart } from "../family.ts";
import { LDS_APERTURE } from "../memory.ts";
import { FP16_OVERFLOW } from "../mode.ts";
import { fixed } from "../operands.ts";
import type { Semantics } from "../semantics.ts";
import type { ScalarReader, Wave } from "../wave.ts";
import { barriers } from "./barriers.ts";
import { control } from "./control.ts";
import { hardwareRegisters } from "./hardware_registers.ts";
import { lanes } from "./lanes.ts";
import { lds } from "./lds.ts";
import { scalarAlu } from "./scalar_alu.ts";
import { scalarMemory } from "./scalar_memory.ts";
import type { Variant } from "./variant.ts";
import { vectorAlu } from "./vector_alu.ts";
import { vectorMemory } from "./vector_memory.ts";
import { wide } from "./wide.ts";

const SHARED_BASE = 235;

/** A workgroup's Y and Z share one register. */
export const LARGEST_GRID = 0xffff;

export function commonInstructions(variant: Variant): Semantics[] {
  const memory = [scalarMemory, lds(variant), vectorMemory(variant)];
  return [control, hardwareRegisters(variant), barriers, scalarAlu, lanes, vectorAlu, wide, ...memory];
}

/** Reads the base of an aperture, which has source code `base`, or its limit, which has the next. */
export function apertureSource(code: number, base: number, aperture: number): ScalarReader | undefined {
  return code === base || code === base + 1 ? fixed(code === base ? 0 : -1, aperture) : undefined;
}

export function commonSource(code: number): ScalarReader | undefined {
  return apertureSource(code, SHARED_BASE, LDS_APERTURE);
}

/** `countBits` is the width of the descriptor's count of user SGPRs. */
export function startWave(wave: Wave, { descriptor, userWords, inGrid }: WaveStart, countBits: number): void {
  const { rsrc1, rsrc2 } = descriptor, { sgprs } = wave, [x, y, z] = inGrid;
  wave.mode = rsrc1 >> 12 & 0xff | (rsrc1 >> 26 & 1 ? FP16_OVERFLOW : 0);
  sgprs.set(userWords.slice(0, rsrc2 >> 1 & (1 << countBits) - 1));

  const wantsYz = (rsrc2 >> 8 & 3) !== 0;
  if (wantsYz) sgprs[TTMP0 + 7] = y | z << 16;
  sgprs[TTMP0 + 8] = wave.index << 25 | (wantsYz ? 1 << 30 : 0);
  sgprs[TTMP0 + 9] = x;
}
