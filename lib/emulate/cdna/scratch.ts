/**
 * Scratch memory as gfx90a's kernels find it: at a global address, where each word of a lane lies beside the same word
 * of the next lane. The launch gives a base and each wave an offset, which the kernel must add. Such an address is turned
 * back into a lane and a place in the wave's own scratch memory.
 *
 * @module
 */

import { FLAT_SCRATCH_LO } from "../../isa/registers.ts";
import { type Addresses, Space } from "../access.ts";
import type { SetAddress } from "../common/vector_memory.ts";
import type { LaunchRules } from "../family.ts";
import type { Wave } from "../wave.ts";

const WAVE_BYTES = 2 ** 26;
const HIGH = 0x6000;
/** Just below a 4 GiB boundary, so that adding a wave's offset must carry. */
const BASE = [2 ** 32 - WAVE_BYTES, HIGH - 1] as const;

/** The bytes between two words of a lane. */
const ROW_BYTES = 256;

const SWIZZLED = 1 << 31;
/** The lane's number is added to the index, and 64 indices are interleaved. */
const BY_LANE = 1 << 23 | 3 << 21;

export const SCRATCH_WORDS: LaunchRules["scratchWords"] = {
  buffer: [BASE[0], BASE[1] | SWIZZLED, -1, BY_LANE],
  address: BASE,
};

export function waveOffset({ index }: Wave): number {
  return (index + 1) * WAVE_BYTES;
}

/** The base with the wave's offset added, low word first. */
export function waveAddress({ index }: Wave): number[] {
  return [index * WAVE_BYTES, HIGH];
}

/** Points a lane at a global address, which may be in its wave's scratch memory. `low` may be over 32 bits. */
export function setInterleaved(wave: Wave, addresses: Addresses, lane: number, high: number, low: number): void {
  const at = (high - HIGH) * 2 ** 32 + low - wave.index * WAVE_BYTES;
  if (at < 0 || at >= WAVE_BYTES) addresses.set(lane, Space.Global, high, low);
  else addresses.set(lane, Space.Scratch, at % ROW_BYTES >> 2, 4 * Math.floor(at / ROW_BYTES) + at % 4);
}

/** For flat and scratch instructions, which find the wave's memory in FLAT_SCRATCH. */
export const setThroughRegister: SetAddress = (wave, addresses, lane, _high, low) => {
  const at = (low >>> 2) * ROW_BYTES + 4 * lane + (low & 3);
  const [baseLow, baseHigh] = [0, 1].map((word) => wave.readScalar(FLAT_SCRATCH_LO + word) >>> 0);
  setInterleaved(wave, addresses, lane, baseHigh, baseLow + at);
};
