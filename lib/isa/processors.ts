/**
 * Finds the instruction set of a processor. Code that works only on gfx1250 starts sooner if it imports `gfx1250.ts`.
 *
 * @module
 */

import { gfx1201 } from "./gfx12/gfx1201.ts";
import { gfx1250 } from "./gfx12/gfx1250.ts";
import type { Isa } from "./types.ts";

/** Undefined if there are no tables for that processor in that wave size. */
export function isaFor(processor: string, waveSize: 32 | 64 = 32): Isa | undefined {
  if (processor === "gfx1250" || processor === "gfx1250-strict") return waveSize === 32 ? gfx1250() : undefined;
  return processor === "gfx1200" || processor === "gfx1201" ? gfx1201(waveSize) : undefined;
}
