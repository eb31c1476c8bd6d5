/**
 * Names for places in the code, for people.
 *
 * @module
 */

import { lastAtOrBelow } from "../support/search.ts";
import { hex } from "../support/text.ts";
import { NO_BLOCK } from "./graph.ts";
import type { ProgramBase } from "./program.ts";

interface NamedEntry {
  readonly word: number;
  readonly name: string;
}

/** Kernels and function symbols in address order. Of several at one address, a kernel comes last. */
const entriesBySpace = new WeakMap<object, NamedEntry[]>();

function namedEntries({ object, space }: ProgramBase): NamedEntry[] {
  let entries = entriesBySpace.get(space);
  if (entries === undefined) {
    entries = [
      ...object.symbols.filter(({ kind, section }) => kind === "function" && section !== 0)
        .map(({ name, address }) => ({ name, word: space.wordAt(address) })),
      ...object.kernels.toReversed().map(({ name, entry }) => ({ name, word: space.wordAt(entry) })),
    ].filter(({ word }) => word >= 0).sort((a, b) => a.word - b.word);
    entriesBySpace.set(space, entries);
  }
  return entries;
}

/** The kernel or function that holds a source word. Stripped functions are named by address. */
export function ownerName(program: ProgramBase, word: number): string {
  const { graph, space } = program;
  const block = graph.blockAtOrBefore(word);
  const entries = namedEntries(program);
  const nearest = entries[lastAtOrBelow(entries.length, (n) => entries[n].word, word)];
  const nearestBlock = nearest === undefined ? NO_BLOCK : graph.blockStartingAt(nearest.word);
  // An entry whose first word does not decode has no block.
  if (
    nearest !== undefined && (nearestBlock === NO_BLOCK || graph.functionOf[nearestBlock] === graph.functionOf[block])
  ) {
    return nearest.name;
  }
  if (block === NO_BLOCK) return `function_${hex(space.addressOf(word))}`;
  const first =
    graph.firstWords[graph.functions[graph.functionOf[block]].blocks.find((b) => graph.isEntry(b)) ?? block];
  const named = entries[lastAtOrBelow(entries.length, (n) => entries[n].word, first)];
  return named?.word === first ? named.name : `function_${hex(space.addressOf(first))}`;
}
