/**
 * The arrays in which a program keeps its instructions.
 *
 * @module
 */

/** The source instructions in address order. */
export interface InstructionArrays {
  /** Each instruction's first word. */
  readonly at: Uint32Array;
  /** Each one's number in the table of encodings, which has its facts. */
  readonly encodings: Uint32Array;
  /** Each one's opcode, copied from there so that a search for sites runs along one array. */
  readonly ids: Uint16Array;
  /** Each block's first instruction, then the number of instructions. */
  readonly blockStarts: Uint32Array;
  /** Every id that occurs, and perhaps some that edits have removed. */
  readonly opcodes: readonly number[];
}

type Columns = Pick<InstructionArrays, "at" | "encodings" | "ids">;

/** From this many instructions on, a block copy is worth the views that it needs. */
const LONG_RUN = 128;

export function copyInstructions(
  from: Columns,
  first: number,
  end: number,
  to: Columns,
  start: number,
): void {
  if (end - first >= LONG_RUN) {
    to.at.set(from.at.subarray(first, end), start);
    to.ids.set(from.ids.subarray(first, end), start);
    to.encodings.set(from.encodings.subarray(first, end), start);
    return;
  }
  for (let index = first; index < end; index++, start++) {
    to.at[start] = from.at[index];
    to.ids[start] = from.ids[index];
    to.encodings[start] = from.encodings[index];
  }
}

/** Of a word that `at` holds. */
export function indexOf(at: Uint32Array, word: number): number {
  let low = 0;
  for (let high = at.length - 1; low < high;) {
    const middle = low + high >>> 1;
    if (at[middle] < word) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** By opcode id. It is all zeros between calls. */
const isListed = new Uint8Array(1 << 16);

export function distinctIds(ids: Uint16Array): number[] {
  const distinct: number[] = [];
  for (let index = 0; index < ids.length; index++) {
    if (isListed[ids[index]] !== 0) continue;
    isListed[ids[index]] = 1;
    distinct.push(ids[index]);
  }
  for (const id of distinct) isListed[id] = 0;
  return distinct;
}

/** A list of distinct ids, with those of `added` that it lacks. */
export function withIds(distinct: readonly number[], added: readonly number[]): number[] {
  const all = distinct.slice();
  for (const id of all) isListed[id] = 1;
  for (let n = 0; n < added.length; n++) {
    if (isListed[added[n]] === 0) all.push(added[n]);
    isListed[added[n]] = 1;
  }
  for (const id of all) isListed[id] = 0;
  return all;
}
