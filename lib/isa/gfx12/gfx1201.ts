/**
 * The gfx1201 instruction set, without its graphics encodings: images, exports, interpolation and LDS parameter loads.
 *
 * @module
 */

import { TableIsa } from "../table.ts";
import type { Isa } from "../types.ts";
import wave32 from "./tables/gfx1201-wave32.json" with { type: "text" };
import wave64 from "./tables/gfx1201-wave64.json" with { type: "text" };

/** Each format that is left out: how many top bits of a word identify it, their value, and what it is for. */
const LEFT_OUT: readonly (readonly [bits: number, value: number, kind: string])[] = [
  [6, 0b110100, "image instructions"],
  [6, 0b111001, "image instructions"],
  [6, 0b111110, "exports"],
  [8, 0b11001101, "interpolation instructions"],
  [8, 0b11001110, "LDS parameter and direct loads"],
];

function leftOut(word: number): string | undefined {
  return LEFT_OUT.find(([bits, value]) => word >>> 32 - bits === value)?.[2];
}

const built: { 32?: Isa; 64?: Isa } = {};

/** The tables are imported as text, so that only a caller of this pays for parsing them. */
export function gfx1201(waveSize: 32 | 64 = 32): Isa {
  return built[waveSize] ??= new TableIsa(JSON.parse(waveSize === 32 ? wave32 : wave64), leftOut);
}
