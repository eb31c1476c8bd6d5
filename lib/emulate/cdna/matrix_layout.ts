/**
 * Where the elements of an MFMA's matrices lie, by chapter 7 of the guides. A lane's *items* are the elements that it
 * holds, from bit 0 of the operand's first register on.
 *
 * AMD's matrix instruction calculator disagrees with the guides' formulae on blocks of doubles, and on a broadcast to
 * only some blocks. This follows the calculator.
 *
 * @module
 */

import { entryOf } from "../../support/cached.ts";

export const LANES = 64;

const knownPlaces = new Map<string, Int32Array>();

/** `blocks` products of a `size` by `depth` matrix and a `depth` by `size` one. */
export interface MatrixShape {
  readonly size: number;
  readonly depth: number;
  readonly blocks: number;
}

/**
 * By `items * lane + item`, where an element of A, or of B transposed, goes in an array of blocks of rows. A lane holds
 * runs of `run` consecutive elements of one row; by default, one run.
 */
export function factorPlaces({ size, depth, blocks }: MatrixShape, run?: number): Int32Array {
  return entryOf(knownPlaces, [size, depth, blocks, run].join(), () => listFactorPlaces(size * blocks, depth, run));
}

function listFactorPlaces(rows: number, depth: number, run: number | undefined): Int32Array {
  const groups = LANES / rows, items = depth / groups, length = run ?? items;
  return Int32Array.from({ length: LANES * items }, (_, at) => {
    const lane = Math.floor(at / items), item = at % items, group = Math.floor(lane / rows);
    return lane % rows * depth + (Math.floor(item / length) * groups + group) * length + item % length;
  });
}

/**
 * By `LANES * item + lane`, where an element of C or D goes. A lane holds runs of four rows of a column, and the blocks
 * follow each other. Of doubles it holds single rows, and the blocks lie side by side.
 */
export function resultPlaces({ size, blocks }: MatrixShape, areDoubles: boolean): Int32Array {
  return Int32Array.from({ length: blocks * size * size }, (_, at) => {
    const item = Math.floor(at / LANES), group = Math.floor(at % LANES / size), groups = LANES / size;
    const row = areDoubles
      ? group % blocks * size + item * groups + Math.floor(group / blocks)
      : 4 * ((item >> 2) * groups + group) + item % 4;
    return row * size + at % size;
  });
}

/** The lane from which a lane takes its part of A. Each `2 ** cbsz` blocks share that of their block `abid`. */
export function broadcastLane({ size }: MatrixShape, cbsz: number, abid: number, lane: number): number {
  const span = size << cbsz;
  return lane - lane % span + abid % (1 << cbsz) * size + lane % size;
}

/** The lane from which a lane takes its part of B. */
export function permutedLane(blgp: number, lane: number): number {
  if (blgp >= 4) return lane % 16 + 16 * (blgp - 4);
  return [lane, lane % 32, lane % 32 + 32, (lane + 16) % LANES][blgp];
}
