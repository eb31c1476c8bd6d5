/**
 * Finds where a wave enters and leaves a loop, as places at which code can stand.
 *
 * Code cannot stand on an edge, only at the start or the end of a block. Edges that share such a place form a
 * *junction*. A junction that has one of the loop's own edges counts as inside the loop, so the crossings lie around it
 * and usually cost an iteration nothing. A wave may then cross in and out again without running the loop.
 *
 * @module
 */

import type { Instruction, Loop } from "../passes/instruction.ts";
import { DisjointSets } from "../support/disjoint_sets.ts";

export interface Crossing {
  /** The first or the last instruction of a block. */
  readonly site: Instruction;
  readonly isAtEnd: boolean;
  readonly enters: boolean;
}

interface Place {
  readonly site: Instruction;
  readonly isAtEnd: boolean;
  readonly junction: number;
}

function lastOfBlock(start: Instruction): Instruction {
  let last = start;
  for (let next = last.next; next !== undefined; next = last.next) last = next;
  return last;
}

export class Junctions {
  /** By the position of a block's first instruction. */
  readonly #blocks: ReadonlyMap<number, readonly [start: Place, end: Place]>;
  readonly #places: ReadonlyMap<number, readonly Place[]>;

  constructor(blockStarts: readonly Instruction[]) {
    const numbers = new Map(blockStarts.map(({ position }, block) => [position, block]));
    const lasts = blockStarts.map(lastOfBlock);
    const sets = new DisjointSets(2 * blockStarts.length);
    lasts.forEach(({ successors }, block) => {
      for (const { position } of successors) sets.join(2 * block + 1, 2 * numbers.get(position)!);
    });
    this.#blocks = new Map(blockStarts.map((start, block) => [start.position, [
      { site: start, isAtEnd: false, junction: sets.lowest(2 * block) },
      { site: lasts[block], isAtEnd: true, junction: sets.lowest(2 * block + 1) },
    ]]));
    this.#places = Map.groupBy([...this.#blocks.values()].flat(), ({ junction }) => junction);
  }

  crossingsOf(loop: Loop): Crossing[] {
    const blocks = loop.blockStarts.map(({ position }) => this.#blocks.get(position)!);
    const own = blocks.filter(([, end]) => end.site.successors.some((next) => loop.contains(next)));
    // Nothing can stand before a launch or a call arrives, or between a call and its return.
    const isOpen = ({ site, isAtEnd }: Place): boolean =>
      isAtEnd ? site.flow === "call" && !loop.contains(site) : site.entries.length > 0;
    const inside = new Set(
      [...new Set(own.map(([, end]) => end.junction))].filter((junction) => !this.#places.get(junction)!.some(isOpen)),
    );
    return [
      ...blocks.flat().filter(({ junction }) => !inside.has(junction))
        .map(({ site, isAtEnd }) => ({ site, isAtEnd, enters: !isAtEnd })),
      ...[...inside].flatMap((junction) => this.#places.get(junction)!).filter(({ site }) => !loop.contains(site))
        .map(({ site, isAtEnd }) => ({ site, isAtEnd, enters: isAtEnd })),
    ];
  }
}
