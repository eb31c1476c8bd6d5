/**
 * Finds the instruction set of a processor.
 *
 * @module
 */

import { gfx1250 } from "./gfx1250.ts";
import type { Isa } from "./types.ts";

/** Undefined if there are no tables for that processor in that wave size. */
export function isaFor(processor: string, waveSize: 32 | 64 = 32): Isa | undefined {
  if (processor === "gfx1250" || processor === "gfx1250-strict") return waveSize === 32 ? gfx1250() : undefined;
  return undefined;
}
