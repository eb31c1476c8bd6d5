/**
 * The selectors that pick instructions by where they are: at an address, in a range of addresses, or in a loop.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { loopForest } from "../analysis/loops.ts";
import type { Program } from "../analysis/program.ts";
import type { AddressRange } from "../object/provenance.ts";
import type { CodeObject } from "../object/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { hex } from "../support/text.ts";
import type { SiteData } from "./schema.ts";

/** The addresses at which the instructions of an object must start, in order and apart. */
export type Ranges = (decoded: DecodedObject) => readonly AddressRange[];

export function covers(ranges: readonly AddressRange[], address: number): boolean {
  return address < ranges[lastAtOrBelow(ranges.length, (n) => ranges[n][0], address)]?.[1];
}

/** The first instruction that starts at or after an address. */
function indexFrom(program: Program, address: number): number {
  return lastAtOrBelow(program.length, (index) => program.addressOf(index), address - 1) + 1;
}

function rangesOfBlocks(program: Program, blocks: readonly number[]): AddressRange[] {
  const { blockStarts } = program;
  const ranges: [number, number][] = [];
  blocks.forEach((block, n) => {
    const end = program.addressOf(blockStarts[block + 1] - 1) + 1;
    if (blocks[n - 1] === block - 1) ranges.at(-1)![1] = end;
    else ranges.push([program.addressOf(blockStarts[block]), end]);
  });
  return ranges;
}

const startsByName = cached(({ kernels, symbols }: CodeObject) => {
  const functions = Map.groupBy(symbols.filter(({ kind }) => kind === "function"), ({ name }) => name);
  return new Map([
    ...Array.from(functions, ([name, same]) => [name, same.map(({ address }) => address)] as const),
    ...Array.from(
      Map.groupBy(kernels, ({ name }) => name),
      ([name, same]) => [name, same.map(({ entry }) => entry)] as const,
    ),
  ]);
});

/** @throws {InputError} If the keys make no site or range. */
export function siteRanges({ kernel, offset = 0, address, last }: SiteData): Ranges {
  if ((kernel === undefined) === (address === undefined) || (address && offset)) {
    throw new InputError("a site is KERNEL+OFFSET, such as gemm+0x40, or an address alone; a range adds ..LAST");
  }
  const first = address ?? offset;
  if (last !== undefined && last < first) {
    throw new InputError(`the range ${hex(first)}..${hex(last)} ends before it starts`);
  }
  const from = (start: number): AddressRange => [start + first, start + (last ?? first) + 1];
  if (kernel === undefined) return () => [from(0)];
  const [, unnamed] = /^function_(0x[\da-f]+)$/.exec(kernel) ?? [];
  return cached(({ program }: DecodedObject) => {
    const starts = startsByName(program.object).get(kernel) ?? (unnamed === undefined ? [] : [Number(unnamed)]);
    const ranges = starts.flatMap((start): AddressRange[] => {
      const index = indexFrom(program, start);
      if (last === undefined || index === program.length) return [from(start)];
      // A range may run past its function's end, but takes in no other.
      const [low, high] = from(start);
      return rangesOfBlocks(program, program.functionOf(program.blockOf(index)).blocks)
        .map(([start, end]): AddressRange => [Math.max(start, low), Math.min(end, high)])
        .filter(([start, end]) => start < end);
    });
    return ranges.sort((a, b) => a[0] - b[0]);
  });
}

export interface LoopTest {
  readonly innermost: boolean | undefined;
  depth(depth: number): boolean;
  /** Whether these blocks hold what the loop must. */
  readonly holds: ((program: Program, code: CodeFunction, blocks: readonly number[]) => boolean) | undefined;
}

/** A loop has the instructions of the loops inside it. */
export function loopRanges({ innermost, depth, holds }: LoopTest): Ranges {
  return cached(({ program }: DecodedObject) => {
    const blocks = program.graph.functions.flatMap((code) => {
      const forest = loopForest(program.graph, code);
      const { loops } = forest;
      const holding = new Set(holds && loops.filter(({ ownBlocks }) => holds(program, code, ownBlocks)));
      // A set visits what is added to it while it is being walked.
      for (const { parent } of holding) if (parent !== undefined) holding.add(parent);
      const chosen: number[][] = [];
      for (let index = 0; index < loops.length;) {
        const loop = loops[index];
        const fits = (innermost === undefined || innermost === (loop.children.length === 0)) && depth(loop.depth) &&
          (holds === undefined || holding.has(loop));
        if (fits) chosen.push(forest.blocksOf(loop));
        index = fits ? loop.end : index + 1;
      }
      return chosen.flat();
    });
    return rangesOfBlocks(program, blocks.sort((a, b) => a - b));
  });
}

/** Consecutive instructions of one function, of which no selector picks only some. */
export interface Stretch {
  /** Those of its first instruction, and of its last. */
  readonly address: number;
  readonly lastAddress: number;
  /** The owners of the ranges that cover it. */
  readonly owners: readonly number[];
}

/** Cuts the code that ranges cover wherever one starts or ends. `owned` has the ranges of each owner. */
export function stretchesOf(
  program: Program,
  owned: readonly (readonly AddressRange[])[],
): Map<CodeFunction, Stretch[]> {
  const edges = owned.flatMap((ranges, owner) =>
    ranges.flatMap((range) =>
      range.map((address, n) => ({ index: indexFrom(program, address), owner, step: 1 - 2 * n }))
    )
  ).sort((a, b) => a.index - b.index);
  const stretches = new Map<CodeFunction, Stretch[]>();
  const depths = new Map<number, number>();
  edges.forEach(({ index, owner, step }, n) => {
    const depth = (depths.get(owner) ?? 0) + step;
    if (depth === 0) depths.delete(owner);
    else depths.set(owner, depth);
    const end = depths.size === 0 ? index : edges[n + 1].index;
    for (let first = index, block = program.blockOf(first); first < end;) {
      const code = program.functionOf(block);
      do block++; while (program.blockStarts[block] < end && program.functionOf(block) === code);
      const next = Math.min(program.blockStarts[block], end);
      const stretch = {
        address: program.addressOf(first),
        lastAddress: program.addressOf(next - 1),
        owners: [...depths.keys()],
      };
      entryOf(stretches, code, () => []).push(stretch);
      first = next;
    }
  });
  return stretches;
}
