/**
 * What tells one CDNA processor from another, where they have the same instruction.
 *
 * @module
 */

import { BF8, BF8_FNUZ, type FloatFormat, FORMATS, FP8, FP8_FNUZ } from "../formats.ts";

export interface Variant {
  readonly ldsGranule: number;
  readonly largestLds: number;
  /** Whether the hardware finds a wave's scratch memory by itself. Otherwise the kernel's prologue must. */
  readonly hasArchitectedScratch: boolean;
  /** By the name that mnemonics use. */
  readonly formats: Readonly<Record<string, FloatFormat>>;
  /** Whether a product of 16-bit matrices flushes denormals, in its factors and in its result. */
  readonly flushesHalfProducts: boolean;
}

const GFX942: Variant = {
  ldsGranule: 512,
  largestLds: 64 << 10,
  hasArchitectedScratch: true,
  formats: { ...FORMATS, fp8: FP8_FNUZ, bf8: BF8_FNUZ },
  flushesHalfProducts: false,
};

export const VARIANTS: ReadonlyMap<string, Variant> = new Map([
  ["gfx90a", { ...GFX942, hasArchitectedScratch: false, flushesHalfProducts: true }],
  ["gfx942", GFX942],
  ["gfx950", { ...GFX942, ldsGranule: 1280, largestLds: 160 << 10, formats: { ...FORMATS, fp8: FP8, bf8: BF8 } }],
  // It has no instruction for fp8.
  ["gfx9-4-generic", GFX942],
]);
