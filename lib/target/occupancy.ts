/**
 * How many vector registers a wave may have.
 *
 * @module
 */

/** A SIMD's vector register file. */
export interface RegisterFile {
  readonly size: number;
  readonly granule: number;
  readonly mostWaves: number;
}

/** The most VGPRs for each wave, if a SIMD must hold `waves` of them, or as many as it does now if that is fewer. */
export function vgprsPerWave({ size, granule, mostWaves }: RegisterFile, allocated: number, waves: number): number {
  const now = Math.min(mostWaves, Math.floor(size / (Math.ceil(allocated / granule) * granule)));
  return Math.floor(size / Math.max(1, Math.min(waves, now)) / granule) * granule;
}
