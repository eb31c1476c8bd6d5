/**
 * The gfx1201 instruction set, without its graphics encodings: images, exports, interpolation and LDS parameter loads.
 *
 * @module
 */

import { TableIsa } from "../table.ts";
import type { Isa } from "../types.ts";
import wave32 from "./tables/gfx1201-wave32.json" with { type: "text" };
import wave64 from "./tables/gfx1201-wave64.json" with { type: "text" };

const built: { 32?: Isa; 64?: Isa } = {};

/** The tables are imported as text, so that only a caller of this pays for parsing them. */
export function gfx1201(waveSize: 32 | 64 = 32): Isa {
  return built[waveSize] ??= new TableIsa(JSON.parse(waveSize === 32 ? wave32 : wave64));
}
