/**
 * How many waves fit at once, and so how many vector registers a wave may have.
 *
 * @module
 */

import type { Kernel } from "../object/types.ts";

const LARGEST_WORKGROUP = 1024;
const SGPR_GRANULE = 16;

/** A SIMD's vector register file. */
export interface RegisterFile {
  readonly size: number;
  readonly granule: number;
  readonly mostWaves: number;
}

/** What the waves of a workgroup share: a compute unit, or in WGP mode a pair of them. */
export interface ComputeUnit {
  readonly simds: number;
  readonly vgprs: RegisterFile;
  /** Of one SIMD, if its waves share them. */
  readonly sgprs?: number;
  readonly ldsBytes: number;
  readonly ldsGranule: number;
  /** A workgroup of more than one wave takes one. */
  readonly barriers: number;
}

/** `workgroups` is the wave slots and barriers, which go to whole workgroups. */
export type OccupancyLimit = "vgprs" | "sgprs" | "lds" | "workgroups";

/** LDS that a launch adds is not counted. */
export interface Occupancy {
  /** On one SIMD, as LLVM 22 reckons it: at the best size that workgroups may have, and with LDS counted to the byte. */
  readonly waves: number;
  /** What a SIMD has room for. */
  readonly mostWaves: number;
  /** What keeps `waves` below that. */
  readonly limitedBy: readonly OccupancyLimit[];
  /** The most VGPRs with which the file would hold one more wave, if they are a limit. */
  readonly vgprsForMore: number | undefined;
  /** How many workgroups of the largest size fit on a compute unit, or in WGP mode on a pair, with LDS in whole blocks. */
  readonly workgroups: number;
}

const roundUp = (value: number, unit: number): number => Math.ceil(value / unit) * unit;

function wavesWithVgprs({ size, granule }: RegisterFile, count: number): number {
  return Math.floor(size / roundUp(count, granule));
}

/** With dynamic VGPRs the descriptor does not say how many a wave has, so they are no limit. */
export function occupancyOf(unit: ComputeUnit, kernel: Kernel, hasDynamicVgprs: boolean): Occupancy {
  const { allocatedVgprs, allocatedSgprs = 0, ldsBytes, waveSize } = kernel.descriptor;
  const { sgprCount = allocatedSgprs, vgprCount = allocatedVgprs } = kernel;
  const { simds, vgprs: file, vgprs: { size, granule, mostWaves } } = unit;
  const largest = Math.ceil(Math.min(kernel.maxWorkgroupSize || Infinity, LARGEST_WORKGROUP) / waveSize);
  const sizes = kernel.hasFixedWorkgroupSize ? [largest] : [1, largest];
  const groupsBySlots = (waves: number): number =>
    Math.min(Math.floor(simds * mostWaves / waves), waves === 1 ? Infinity : unit.barriers);
  const wavesWithGroups = (groups: number): number =>
    Math.max(...sizes.map((waves) => Math.ceil(Math.min(groups, groupsBySlots(waves)) * waves / simds)));
  const wavesWithSgprs = (count: number): number => Math.floor((unit.sgprs ?? Infinity) / count);

  const bySlots = wavesWithGroups(Infinity);
  const byLds = wavesWithGroups(Math.floor(unit.ldsBytes / ldsBytes));
  const byVgprs = hasDynamicVgprs ? Infinity : wavesWithVgprs(file, allocatedVgprs);
  const bySgprs = wavesWithSgprs(roundUp(sgprCount, SGPR_GRANULE) === allocatedSgprs ? sgprCount : allocatedSgprs);
  const waves = Math.min(byLds, byVgprs, bySgprs);
  // Where workgroups cannot fill a SIMD, compilers pad the descriptor's counts to match. The padding is not the cause.
  const isPadded = byLds === waves;
  const causes: Record<OccupancyLimit, boolean> = {
    vgprs: byVgprs === waves && !(isPadded && wavesWithVgprs(file, vgprCount) > waves),
    sgprs: bySgprs === waves && !(isPadded && wavesWithSgprs(sgprCount) > waves),
    lds: byLds === waves && byLds < bySlots,
    workgroups: bySlots === waves,
  };
  const limitedBy = (Object.keys(causes) as OccupancyLimit[]).filter((key) => waves < mostWaves && causes[key]);
  return {
    waves,
    mostWaves,
    limitedBy,
    vgprsForMore: limitedBy.includes("vgprs") ? Math.floor(size / (waves + 1) / granule) * granule : undefined,
    workgroups: Math.min(
      groupsBySlots(largest),
      Math.floor(unit.ldsBytes / roundUp(ldsBytes, unit.ldsGranule)),
      Math.floor(Math.min(byVgprs, bySgprs) * simds / largest),
    ),
  };
}

/** The most VGPRs for each wave, if a SIMD must hold `waves` of them, or as many as it does now if that is fewer. */
export function vgprsPerWave({ size, granule, mostWaves }: RegisterFile, allocated: number, waves: number): number {
  const now = Math.min(mostWaves, Math.floor(size / roundUp(allocated, granule)));
  return Math.floor(size / Math.max(1, Math.min(waves, now)) / granule) * granule;
}
