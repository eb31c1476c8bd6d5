/**
 * All that the emulator knows of a family of processors. The files of this folder ask a `Family`, and so name no
 * instruction and no processor. Each family has a folder, and `families.ts` lists them.
 *
 * @module
 */

import type { Descriptor } from "../object/types.ts";
import type { Dimensions } from "./arguments.ts";
import type { Semantics } from "./semantics.ts";
import type { Wave, WaveRules } from "./wave.ts";

/** What a launch tells a new wave. */
export interface WaveStart {
  readonly descriptor: Descriptor;
  /** The values that the descriptor enables, and then the preloaded arguments. It may count fewer user SGPRs. */
  readonly userWords: readonly number[];
  /** The place in the grid of its cluster, or else of its workgroup. */
  readonly inGrid: Dimensions;
  /** The waves of its workgroup. */
  readonly waveCount: number;
  readonly cluster: { readonly shape: Dimensions; readonly inCluster: Dimensions } | undefined;
}

export interface LaunchRules {
  /** A workgroup's LDS is a multiple of `ldsGranule` bytes. */
  readonly ldsGranule: number;
  readonly largestLds: number;
  /** In Y and in Z. */
  readonly largestGrid: number;
  /** In workgroups. Absent if the family has no clusters. */
  readonly largestCluster?: number;
  namedBarriers?(descriptor: Descriptor): number;
  /** How many SGPRs the kernel may name. Default: all. */
  usableSgprs?(descriptor: Descriptor): number;
  /** The user SGPRs that lead to scratch memory: a buffer's descriptor, and an address. Default: zeros. */
  readonly scratchWords?: { readonly buffer: readonly number[]; readonly address: readonly number[] };
  /** Sets MODE and the scalar registers, and may move the PC. That, EXEC and the work-item ids in v0 are already set. */
  start(wave: Wave, start: WaveStart): void;
}

export interface Family extends WaveRules {
  readonly instructions: Semantics;
  readonly launch: LaunchRules;
}
