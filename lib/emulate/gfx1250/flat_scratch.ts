/**
 * Flat pointers to scratch memory, which carry the wave's base address and the lane's number.
 *
 * @module
 */

import type { Operand } from "../../isa/types.ts";
import { type Addresses, Space } from "../access.ts";
import { flatScratchBase } from "../gfx12/hardware_registers.ts";
import type { Instruction } from "../instruction.ts";
import { SCRATCH_APERTURE } from "../memory.ts";
import type { ScalarReader, Wave } from "../wave.ts";
import { a0Of } from "./a0.ts";

const SCRATCH_BASE_LOW = 230;
const SCRATCH_BASE_HIGH = 231;

export function scratchBaseSource(instruction: Instruction, operand: Operand): ScalarReader | undefined {
  const code = instruction.code(operand), isWide = operand.words === 2;
  if (code !== SCRATCH_BASE_LOW && code !== SCRATCH_BASE_HIGH) return undefined;
  const isSafeOnA0 = !isWide || code === SCRATCH_BASE_LOW && instruction.opcode.format.startsWith("SOP");
  return (wave, word) => {
    if (!isSafeOnA0) a0Of(wave)?.readsWideScratchBase();
    const isHigh = isWide ? word === 1 : code === SCRATCH_BASE_HIGH;
    return isHigh ? SCRATCH_APERTURE | flatScratchBase(wave) / 2 ** 32 : flatScratchBase(wave) | 0;
  };
}

export function setFlatScratch(wave: Wave, addresses: Addresses, lane: number, high: number, low: number): void {
  const own = (high & 0xfffff) * 2 ** 32 + low - flatScratchBase(wave);
  addresses.set(lane, Space.Scratch, high >> 20 & 31, own === own >>> 0 ? own : -1);
}
