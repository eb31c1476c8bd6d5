/**
 * The instruction sets of the CDNA processors, which have only wave64. The image instructions of gfx90a are left out,
 * and so is the global data share, which LLVM's assembler refuses on all of them.
 *
 * @module
 */

import { entryOf } from "../../support/cached.ts";
import type { SharedTables } from "../schema.ts";
import { TableIsa } from "../table.ts";
import type { Isa } from "../types.ts";
import text from "./tables/cdna.json" with { type: "text" };

export const CDNA_PROCESSORS: readonly string[] = ["gfx90a", "gfx942", "gfx950", "gfx9-4-generic"];

/** It is in no format, so it faults. These processors have no instruction for that. */
export const ILLEGAL_WORD = 0xffffffff;

const MIMG = 0b111100;
const DS = 0b110110;
const GDS_BIT = 1 << 16;

function leftOut(processor: string, word: number): string | undefined {
  if (word >>> 26 === MIMG && processor === "gfx90a") return "image instructions";
  return word >>> 26 === DS && word & GDS_BIT ? "GDS instructions" : undefined;
}

let tables: SharedTables | undefined;
const built = new Map<string, Isa>();

/** For one of `CDNA_PROCESSORS`. The tables are imported as text, so that only a caller of this pays for parsing them. */
export function cdna(processor: string): Isa {
  return entryOf(built, processor, () => {
    const pools: SharedTables = tables ??= JSON.parse(text);
    const rows = pools.processors.find((each) => each.processor === processor)!;
    return new TableIsa({ ...pools, ...rows }, (word) => leftOut(processor, word));
  });
}
