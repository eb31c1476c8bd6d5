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

/** By opcode id. It is all zeros between calls. */
const isListed = new Uint8Array(1 << 16);

/** The ids in `known`, which has each once, and then the others. */
export function distinctIds(ids: Uint16Array, known: readonly number[] = []): number[] {
  const all: number[] = [];
  for (let n = 0; n < known.length; n++) {
    isListed[known[n]] = 1;
    all.push(known[n]);
  }
  for (let n = 0; n < ids.length; n++) {
    if (isListed[ids[n]] !== 0) continue;
    isListed[ids[n]] = 1;
    all.push(ids[n]);
  }
  for (const id of all) isListed[id] = 0;
  return all;
}
