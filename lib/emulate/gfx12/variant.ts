/**
 * Where an instruction that every GFX12 processor has does not do the same on each.
 *
 * @module
 */

import type { Addresses } from "../access.ts";
import type { Wave } from "../wave.ts";

export interface Variant {
  /** Whether the VGPR that is added to a scalar base address is signed. */
  readonly hasSignedOffsets: boolean;
  /** The bits of M0 that `ds_*_addtid` adds. */
  readonly addtidMask: number;
  /** Points a lane at the scratch memory that a flat pointer names. */
  setFlatScratch(wave: Wave, addresses: Addresses, lane: number, high: number, low: number): void;
  /** MODE after an `s_setreg`, from the old value with the field replaced, and the whole source. */
  modeAfterWrite(merged: number, source: number): number;
}
