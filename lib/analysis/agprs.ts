/**
 * Where a function's AGPRs stand among its vector registers.
 *
 * In the hardware, a0 is the VGPR that the descriptor's `accumOffset` gives. Most code never reaches that far by a
 * v-name. Its AGPRs are numbered from 256 here, so that the offset can rise to make room for more VGPRs. Code that may
 * reach one register by both names is numbered as the hardware has it, and its offset must stay.
 *
 * @module
 */

import { BANK_SIZE } from "../isa/registers.ts";
import { entryOf } from "../support/cached.ts";
import type { CodeFunction } from "./graph.ts";
import { perProgram, type Program } from "./program.ts";
import { hasVectorModes, mayBeIndexed } from "./vector_modes.ts";

/** One more than the highest register of each kind that some code names, and whether it may add an index to one. */
export interface VectorExtent {
  readonly vgprEnd: number;
  readonly agprEnd: number;
  readonly isIndexed: boolean;
}

const knownExtents = perProgram(() => new Map<CodeFunction, VectorExtent>());

function extentOf(source: Program, code: CodeFunction): VectorExtent {
  return entryOf(knownExtents(source), code, () => measure(source, code));
}

function measure(source: Program, { blocks }: CodeFunction): VectorExtent {
  const { encodings, blockStarts, table: { vgprEnds, agprEnds } } = source;
  const isIndexedIn = (block: number): boolean => {
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      if (mayBeIndexed(source, index)) return true;
    }
    return false;
  };
  return {
    vgprEnd: greatest(vgprEnds, encodings, blockStarts, blocks),
    agprEnd: greatest(agprEnds, encodings, blockStarts, blocks),
    isIndexed: hasVectorModes(source) && blocks.some(isIndexedIn),
  };
}

function greatest(
  byEncoding: Uint16Array,
  encodings: Uint32Array,
  blockStarts: Uint32Array,
  blocks: readonly number[],
): number {
  let most = 0;
  for (let n = 0; n < blocks.length; n++) {
    for (let index = blockStarts[blocks[n]], end = blockStarts[blocks[n] + 1]; index < end; index++) {
      if (byEncoding[encodings[index]] > most) most = byEncoding[encodings[index]];
    }
  }
  return most;
}

/** Of the source instructions of these functions. */
export function vectorExtent({ source }: Program, functions: readonly CodeFunction[]): VectorExtent {
  return functions.map((code) => extentOf(source, code)).reduce((a, b) => ({
    vgprEnd: Math.max(a.vgprEnd, b.vgprEnd),
    agprEnd: Math.max(a.agprEnd, b.agprEnd),
    isIndexed: a.isIndexed || b.isIndexed,
  }));
}

export function mayAlias({ vgprEnd, agprEnd, isIndexed }: VectorExtent, accumOffset: number): boolean {
  return agprEnd > 0 && (isIndexed || vgprEnd > accumOffset);
}

function findBase(source: Program, code: CodeFunction): number {
  const offsets = code.kernels.flatMap(({ descriptor }) => descriptor.accumOffset ?? []);
  if (offsets.length === 0) return BANK_SIZE;
  // Most code stays below its offset, and then its AGPRs need not be looked at.
  const { encodings, blockStarts, table } = source;
  if (
    !hasVectorModes(source) && greatest(table.vgprEnds, encodings, blockStarts, code.blocks) <= Math.min(...offsets)
  ) {
    return BANK_SIZE;
  }
  return offsets.some((offset) => mayAlias(extentOf(source, code), offset)) ? Math.max(...offsets) : BANK_SIZE;
}

/** The number that a0 has in a block. */
export function agprBase(program: Program, block: number): number {
  if (program.isa.registers.agprCount === 0) return BANK_SIZE;
  const { source } = program;
  const code = program.sourceFunctionOf(block);
  return (source.agprBases ??= Array(source.graph.functions.length))[code.index] ??= findBase(source, code);
}
