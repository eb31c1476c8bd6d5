/** The elements, scales and sparse positions that cases of matrix instructions draw, and what they mean. */

import type { Random } from "../../../lib/support/random.ts";
import { times } from "./define.ts";
import { SMALL_FLOATS } from "./exact.ts";

export type Small = keyof typeof SMALL_FLOATS;

export const quarters = (r: Random, length: number) => Array.from({ length }, () => (r.below(33) - 16) / 4);
export const scaleBytes = (r: Random, length: number) => r.bytes(length).map((byte) => 126 + byte % 3);

/** A matrix of small floats, packed from bit 0. Its values are multiples of `step`, up to `limit`. */
export function packed(r: Random, format: Small, length: number, step = 0.25, limit = 6) {
  const values = SMALL_FLOATS[format], bits = Math.log2(values.length);
  const codes = [...values.keys()].filter((code) => values[code] % step === 0 && Math.abs(values[code]) <= limit);
  const bytes = new Uint8Array(length * bits / 8);
  times(length, (index) => {
    const code = codes[r.below(codes.length)];
    times(bits, (bit) => bytes[index * bits + bit >> 3] |= (code >> bit & 1) << (index * bits + bit & 7));
  });
  return bytes;
}

export function unpacked(format: Small, bytes: Uint8Array): number[] {
  const values = SMALL_FLOATS[format], bits = Math.log2(values.length);
  return Array.from({ length: bytes.length * 8 / bits }, (_, index) => {
    const at = index * bits >> 3;
    return values[(bytes[at] | bytes[at + 1] << 8) >> (index * bits & 7) & values.length - 1];
  });
}

/** Multiplies each block of values by its E8M0 byte. */
export function scaled(values: number[], scales: Uint8Array): number[] {
  return values.map((value, index) => value * 2 ** (scales[Math.floor(index * scales.length / values.length)] - 127));
}

/** Each nibble holds two increasing positions. */
export function sparsePositions(r: Random, length: number) {
  const nibble = () => [0x4, 0x8, 0xc, 0x9, 0xd, 0xe][r.below(6)];
  return Uint8Array.from({ length }, () => nibble() | nibble() << 4);
}
