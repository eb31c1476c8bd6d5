/**
 * The `swizzle()` form of `ds_swizzle_b32`'s offset.
 *
 * @module
 */

import { argumentsOf, integerIn, reject, type Token } from "./tokens.ts";

const QUAD_PERM = 0x8000;
const ROTATE = 0xc000;
const FFT = 0xe000;

/** By letter, the bits of the and, or and xor masks: force to 0, force to 1, preserve, invert. */
const LANE_BITS: Readonly<Record<string, number>> = { 0: 0, 1: 1 << 5, p: 1, i: 1 << 10 | 1 };

function isPowerOfTwo(value: number): boolean {
  return value > 0 && (value & value - 1) === 0;
}

function symbolic(offset: number): string | undefined {
  if (offset >= FFT) return offset > FFT + 31 ? undefined : `FFT,${offset & 31}`;
  if (offset >= ROTATE) return offset & 0x181f ? undefined : `ROTATE,${offset >> 10 & 1},${offset >> 5 & 31}`;
  if (offset >= QUAD_PERM) {
    return offset > QUAD_PERM + 255 ? undefined : `QUAD_PERM,${[0, 2, 4, 6].map((shift) => offset >> shift & 3)}`;
  }
  const [and, or, xor] = [offset & 31, offset >> 5 & 31, offset >> 10];
  if (and === 31 && or === 0 && isPowerOfTwo(xor)) return `SWAP,${xor}`;
  if (and === 31 && or === 0 && xor > 0 && isPowerOfTwo(xor + 1)) return `REVERSE,${xor + 1}`;
  if (and < 31 && isPowerOfTwo(32 - and) && or < 32 - and && xor === 0) return `BROADCAST,${32 - and},${or}`;
  const letters = [4, 3, 2, 1, 0].map((bit) =>
    Object.keys(LANE_BITS).find((key) => LANE_BITS[key] === (offset >> bit & 0x421))
  );
  return letters.includes(undefined) ? undefined : `BITMASK_PERM,"${letters.join("")}"`;
}

/** A number, where the symbolic form would stand for other bits. */
export function printSwizzle(offset: number): string {
  const text = symbolic(offset);
  return text === undefined ? String(offset) : `swizzle(${text})`;
}

export function parseSwizzle(token: Token, text: string): number {
  const call = argumentsOf(text, "swizzle");
  if (call === undefined) return integerIn(token, text, "offset", 0, 0xffff);
  const [mode, ...rest] = call;
  const argument = (index: number, min: number, max: number) =>
    integerIn(token, rest[index], `${mode}'s argument`, min, max);
  const group = (min: number, max: number) =>
    isPowerOfTwo(argument(0, min, max))
      ? argument(0, min, max)
      : reject(token, "a group's size must be a power of two");
  switch (`${mode}/${rest.length}`) {
    case "FFT/1":
      return FFT | argument(0, 0, 31);
    case "ROTATE/2":
      return ROTATE | argument(0, 0, 1) << 10 | argument(1, 0, 31) << 5;
    case "QUAD_PERM/4":
      return rest.reduce((bits, _, lane) => bits | argument(lane, 0, 3) << 2 * lane, QUAD_PERM);
    case "SWAP/1":
      return 31 | group(1, 16) << 10;
    case "REVERSE/1":
      return 31 | group(2, 32) - 1 << 10;
    case "BROADCAST/2":
      return 32 - group(2, 32) | argument(1, 0, group(2, 32) - 1) << 5;
    case "BITMASK_PERM/1":
      if (!/^"[01pi]{5}"$/.test(rest[0])) reject(token, "a bit mask is five of the letters 0, 1, p and i, in quotes");
      return [...rest[0].slice(1, -1)].reduce((bits, letter) => bits << 1 | LANE_BITS[letter], 0);
    default:
      reject(token, `${text} is not a swizzle: check its mode and the number of its arguments`);
  }
}
