/**
 * Finds the instruction set of a processor. Code that works only on gfx1250 starts sooner if it imports `gfx1250.ts`.
 *
 * @module
 */

import { gfx1201 } from "./gfx12/gfx1201.ts";
import { gfx1250 } from "./gfx12/gfx1250.ts";
import { cdna, CDNA_PROCESSORS } from "./gfx9/cdna.ts";
import type { Isa } from "./types.ts";

const GFX1250: readonly string[] = ["gfx1250", "gfx1250-strict", "gfx12-5-generic"];
const GFX1201: readonly string[] = ["gfx1200", "gfx1201", "gfx12-generic"];

/** Undefined if there are no tables for that processor in that wave size. The default is its smallest. */
export function isaFor(processor: string, waveSize?: 32 | 64): Isa | undefined {
  if (GFX1250.includes(processor)) return waveSize === 64 ? undefined : gfx1250();
  if (GFX1201.includes(processor)) return gfx1201(waveSize);
  return CDNA_PROCESSORS.includes(processor) && waveSize !== 32 ? cdna(processor) : undefined;
}
