/**
 * Where an instruction that every GFX12 processor has does not do the same on each.
 *
 * @module
 */

import type { LdsVariant } from "../common/lds.ts";
import type { SetAddress } from "../common/vector_memory.ts";

export interface Variant extends LdsVariant {
  /** Whether the VGPR that is added to a scalar base address is signed. */
  readonly hasSignedOffsets: boolean;
  /** Points a lane at the scratch memory that a flat pointer names. */
  readonly setFlatScratch: SetAddress;
  /** MODE after an `s_setreg`, from the old value with the field replaced, and the whole source. */
  modeAfterWrite(merged: number, source: number): number;
}
