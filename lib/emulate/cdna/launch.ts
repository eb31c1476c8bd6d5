/**
 * The first state of a CDNA wave.
 *
 * @module
 */

import { FLAT_SCRATCH_LO, TTMP0 } from "../../isa/registers.ts";
import type { Descriptor } from "../../object/types.ts";
import { DX10_CLAMP, IEEE_MODE } from "../common/generations.ts";
import type { LaunchRules, WaveStart } from "../family.ts";
import { initialMode } from "../mode.ts";
import type { Wave } from "../wave.ts";
import { SCRATCH_WORDS, waveAddress, waveOffset } from "./scratch.ts";
import type { Variant } from "./variant.ts";

/** Firmware that preloads arguments skips the code that loads them for older firmware. */
const PRELOAD_ENTRY = 256;

/** VCC, XNACK_MASK and FLAT_SCRATCH are the last six of a wave's SGPRs, if it uses FLAT_SCRATCH. */
const SPECIAL_SGPRS = 6;
const FLAT_SCRATCH_INIT = 1 << 5;

function start(
  wave: Wave,
  { descriptor, userWords, inGrid, waveCount }: WaveStart,
  { hasArchitectedScratch }: Variant,
): void {
  const { rsrc1, rsrc2 } = descriptor, { sgprs, index } = wave, userCount = rsrc2 >> 1 & 31;
  if (descriptor.preloadCount > 0) wave.pc += PRELOAD_ENTRY;
  wave.mode = initialMode(rsrc1) | (rsrc1 >> 21 & 1) * DX10_CLAMP | (rsrc1 >> 23 & 1) * IEEE_MODE;
  sgprs.set(userWords.slice(0, userCount));
  const system = [...inGrid, +(index === 0) << 31 | index << 20 | waveCount].filter((_, at) => rsrc2 >> 7 + at & 1);
  sgprs.set(rsrc2 & 1 && !hasArchitectedScratch ? [...system, waveOffset(wave)] : system, userCount);
  if (!hasArchitectedScratch) return;
  sgprs.set([...inGrid, index], TTMP0 + 8);
  sgprs.set(waveAddress(wave), FLAT_SCRATCH_LO);
}

export function launchRules(variant: Variant): LaunchRules {
  const { ldsGranule, largestLds, hasArchitectedScratch } = variant;
  return {
    ldsGranule,
    largestLds,
    largestGrid: 2 ** 32 - 1,
    usableSgprs: ({ allocatedSgprs, properties }: Descriptor) =>
      allocatedSgprs! - (hasArchitectedScratch || properties & FLAT_SCRATCH_INIT ? SPECIAL_SGPRS : 0),
    scratchWords: SCRATCH_WORDS,
    start: (wave, place) => start(wave, place, variant),
  };
}
