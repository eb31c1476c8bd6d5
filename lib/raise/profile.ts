/**
 * What the raiser must know about the processor that its IR is for.
 *
 * @module
 */

export const TARGET_PROCESSORS = ["gfx1250", "gfx1200", "gfx1201", "gfx942", "gfx950"] as const;
export type TargetProcessor = typeof TARGET_PROCESSORS[number];

export interface Profile {
  /** For messages: `gfx942`, `gfx1201 wave64`. */
  readonly name: string;
  /** Undefined in the portable profile. */
  readonly processor: TargetProcessor | undefined;
  /** The most lanes that a wave may have. With 64, it runs two source waves side by side. */
  readonly waveSize: 32 | 64;
  /** It has all that the source has: matrix instructions, clusters, named barriers, the same 8-bit floats. */
  readonly isGfx1250: boolean;
  /** Its DPP has `row_share` and `row_xmask`. */
  readonly isGfx12: boolean;
  /** A source wave can signal the workgroup's barrier, and wait for it later. */
  readonly hasSplitBarriers: boolean;
  readonly ldsLimit: number;
  /** Bytes per lane. */
  readonly scratchLimit: number;
}

interface Processor {
  /** The usual one first. */
  readonly waveSizes: readonly (32 | 64)[];
  readonly ldsLimit: number;
  readonly scratchPerWave: number;
}

const GFX12_SCRATCH = 256 * (2 ** 18 - 1);
const GFX9_SCRATCH = 1024 * (2 ** 13 - 1);

const PROCESSORS: Readonly<Record<TargetProcessor, Processor>> = {
  gfx1250: { waveSizes: [32], ldsLimit: 320 << 10, scratchPerWave: GFX12_SCRATCH },
  gfx1200: { waveSizes: [32, 64], ldsLimit: 64 << 10, scratchPerWave: GFX12_SCRATCH },
  gfx1201: { waveSizes: [32, 64], ldsLimit: 64 << 10, scratchPerWave: GFX12_SCRATCH },
  gfx942: { waveSizes: [64], ldsLimit: 64 << 10, scratchPerWave: GFX9_SCRATCH },
  gfx950: { waveSizes: [64], ldsLimit: 160 << 10, scratchPerWave: GFX9_SCRATCH },
};

/** Only what every target has, in either wave size. */
export const PORTABLE: Profile = {
  name: "any target",
  processor: undefined,
  waveSize: 64,
  isGfx1250: false,
  isGfx12: false,
  hasSplitBarriers: false,
  ldsLimit: 64 << 10,
  scratchLimit: GFX9_SCRATCH / 64,
};

export const SOURCE_PROCESSORS: readonly string[] = ["gfx1250", "gfx1250-strict"];

/** Undefined if that is no target, or has no such wave size. */
export function profileFor(name: string, wantedWaveSize?: number): Profile | undefined {
  const processor = TARGET_PROCESSORS.find((known) => known === name);
  if (processor === undefined) return undefined;
  const { waveSizes, ldsLimit, scratchPerWave } = PROCESSORS[processor];
  const waveSize = waveSizes.find((size) => size === (wantedWaveSize ?? size));
  return waveSize && {
    name: waveSize === waveSizes[0] ? processor : `${processor} wave${waveSize}`,
    processor,
    waveSize,
    isGfx1250: processor === "gfx1250",
    isGfx12: processor.startsWith("gfx12"),
    hasSplitBarriers: waveSize === 32,
    ldsLimit,
    scratchLimit: Math.floor(scratchPerWave / waveSize),
  };
}
