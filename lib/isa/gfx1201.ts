/**
 * The gfx1201 instruction set, without its graphics encodings: images, exports, interpolation and LDS parameter loads.
 *
 * @module
 */

import type { Table } from "./schema.ts";
import { TableIsa } from "./table.ts";
import wave32 from "./tables/gfx1201-wave32.json" with { type: "json" };
import wave64 from "./tables/gfx1201-wave64.json" with { type: "json" };
import type { Isa } from "./types.ts";

const built: { 32?: Isa; 64?: Isa } = {};

export function gfx1201(waveSize: 32 | 64 = 32): Isa {
  return built[waveSize] ??= new TableIsa((waveSize === 32 ? wave32 : wave64) as unknown as Table);
}
