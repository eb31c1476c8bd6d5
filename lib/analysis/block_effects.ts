/**
 * What whole blocks do with scalar registers. Several analyses start from this, and most blocks are never edited, so a
 * block's source instructions are looked at once.
 *
 * @module
 */

import { ScalarEffect } from "../isa/types.ts";
import { cached } from "../support/cached.ts";
import type { Graph } from "./graph.ts";
import type { Program } from "./program.ts";
import { SET_WORDS } from "./scalar_set.ts";
import { hasVectorModes, mayBeSkipped } from "./vector_modes.ts";

/** Where the sets of a summary are. */
export const BlockEffect = {
  /** Read before the block kills them. */
  Exposed: 0,
  Kills: SET_WORDS,
  /** Read or written. */
  Named: 2 * SET_WORDS,
  Length: 3 * SET_WORDS,
} as const;

const sourceSummaries = cached(({ blockCount }: Graph) => ({
  isKnown: new Uint8Array(blockCount),
  sets: new Int32Array(blockCount * BlockEffect.Length),
}));
const summary = new Int32Array(BlockEffect.Length);

/** Valid until the next call. */
export function blockEffects(program: Program, block: number): Int32Array {
  const { at, blockStarts, space: { sourceWords } } = program;
  const end = blockStarts[block + 1];
  let unedited = blockStarts[block];
  while (unedited < end && at[unedited] < sourceWords) unedited++;
  if (unedited < end || hasVectorModes(program)) return summarise(program, block);

  const { isKnown, sets } = sourceSummaries(program.graph);
  const base = block * BlockEffect.Length;
  if (isKnown[block]) {
    for (let word = 0; word < BlockEffect.Length; word++) summary[word] = sets[base + word];
  } else {
    sets.set(summarise(program, block), base);
    isKnown[block] = 1;
  }
  return summary;
}

function summarise(program: Program, block: number): Int32Array {
  const { encodings, blockStarts, table: { scalarStarts, scalarSets } } = program;
  const { Reads, Writes, Kills } = ScalarEffect;
  summary.fill(0);
  for (let index = blockStarts[block], end = blockStarts[block + 1], last = 0; index < end; index++) {
    // The same effects again change nothing, and most vector instructions only read EXEC.
    const sets = scalarStarts[encodings[index]];
    if (sets === last || sets === 0) continue;
    const kills = mayBeSkipped(program, index) ? 0 : -1;
    last = sets & kills;
    for (let word = 0; word < SET_WORDS; word++) {
      const named = scalarSets[sets + Reads + word] | scalarSets[sets + Writes + word];
      if (named === 0) continue;
      summary[BlockEffect.Exposed + word] |= scalarSets[sets + Reads + word] & ~summary[BlockEffect.Kills + word];
      summary[BlockEffect.Kills + word] |= scalarSets[sets + Kills + word] & kills;
      summary[BlockEffect.Named + word] |= named;
    }
  }
  return summary;
}

/** By a few bits of their place, the last sets that `addNamedScalars` has met; and those that were new. */
const metSets = new Int32Array(512);
const newSets = new Int32Array(2048);

/** Adds what some blocks read or write to a set. The order does not matter here, so each distinct effect counts once. */
export function addNamedScalars(program: Program, blocks: readonly number[], named: Int32Array): void {
  const { blockStarts, table: { scalarSets } } = program;
  metSets.fill(0);
  for (let n = 0; n < blocks.length; n++) {
    for (let index = blockStarts[blocks[n]], end = blockStarts[blocks[n] + 1]; index < end; index += newSets.length) {
      const count = listNewSets(program, index, Math.min(end, index + newSets.length));
      for (let m = 0; m < count; m++) {
        const reads = newSets[m] + ScalarEffect.Reads;
        const writes = newSets[m] + ScalarEffect.Writes;
        for (let word = 0; word < SET_WORDS; word++) {
          named[word] |= scalarSets[reads + word] | scalarSets[writes + word];
        }
      }
    }
  }
}

/** Gives their number. It has no branch that depends on the table, so the processor waits for many reads at once. */
function listNewSets({ encodings, table: { scalarStarts } }: Program, from: number, end: number): number {
  let count = 0;
  for (let index = from; index < end; index++) {
    const sets = newSets[count] = scalarStarts[encodings[index]];
    const slot = sets >> 2 & metSets.length - 1;
    count += 0 - (metSets[slot] ^ sets) >>> 31;
    metSets[slot] = sets;
  }
  return count;
}
