/**
 * Where the elements of an MFMA's matrices lie, by the formulae in chapter 7 of the guides. A lane's *items* are the
 * elements that it holds, from bit 0 of the operand's first register on.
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

/** By `LANES * item + lane`, where an element of C or D goes. A lane holds `height` consecutive rows of a column. */
export function resultPlaces({ size, blocks }: MatrixShape, height: number): Int32Array {
  const blocksPerItem = Math.ceil(LANES * height / size ** 2), rowsPerItem = LANES / blocksPerItem / size;
  const groups = size / (height * rowsPerItem), places = new Int32Array(blocks * size * size);
  places.forEach((_, at) => {
    const block = Math.floor(at / size ** 2), i = Math.floor(at / size) % size, j = at % size;
    const item = i % height +
      height * (Math.floor(i / (height * rowsPerItem)) + groups * Math.floor(block / blocksPerItem));
    const lane = j + size * (Math.floor(i / height) % rowsPerItem + rowsPerItem * (block % blocksPerItem));
    places[LANES * item + lane] = at;
  });
  return places;
}

/** The lane from which a lane takes its part of A. */
export function broadcastLane(cbsz: number, abid: number, lane: number): number {
  const size = LANES >> cbsz;
  return lane % size + size * (abid % (1 << cbsz));
}

/** The lane from which a lane takes its part of B. */
export function permutedLane(blgp: number, lane: number): number {
  if (blgp >= 4) return lane % 16 + 16 * (blgp - 4);
  return [lane, lane % 32, lane % 32 + 32, (lane + 16) % LANES][blgp];
}
