/**
 * Where a kernel's waves start. One that preloads its arguments has a second entry, and before that a *header*, which
 * only firmware that cannot preload runs.
 *
 * @module
 */

import { Role } from "../isa/roles.ts";
import { Flow } from "../isa/types.ts";
import type { Kernel } from "../object/types.ts";
import { NO_BLOCK } from "./graph.ts";
import type { Program } from "./program.ts";
import { isCall } from "./reach.ts";

const IDLE_ROLES: readonly number[] = [
  Role.Nop,
  Role.WaitScalarMemory,
  Role.WaitLoadAndLds,
  Role.WaitOther,
];

function isPadding(source: Program, block: number): boolean {
  const { at, blockStarts, space: { words }, target } = source;
  return at.subarray(blockStarts[block], blockStarts[block + 1]).every((word) => words[word] === target.emit.nop);
}

/**
 * Whether a block ends a function with a trap or a call, or is the padding after one that does. A compiler puts nothing
 * after those that never come back, so the block only seems to lead to the next function.
 */
function neverGoesOn(program: Program, from: number): boolean {
  const { source } = program;
  const { graph, blockStarts, isa, ids, encodings, table, object } = source;
  if (program.graph.taken[from] !== NO_BLOCK) return false;
  const block = graph.blockAtOrBefore(program.graph.firstWords[from]);
  const closing = isPadding(source, block) ? graph.solePredecessor(block) : block;
  if (closing === NO_BLOCK) return false;
  const last = blockStarts[closing + 1] - 1;
  if (isa.flow[ids[last]] !== Flow.Trap && !isCall(isa.flow[ids[last]])) return false;
  const end = source.addressOf(last) + 4 * table.lengths[encodings[last]];
  return object.symbols.some(({ kind, address, size }) => kind === "function" && size > 0 && address + size === end);
}

/** Whether a block has all of a function that only waits. That is what a compiler makes of one that cannot be run. */
function isEmptyFunction({ source }: Program, block: number): boolean {
  const { graph, blockStarts, object } = source;
  const start = source.addressOf(blockStarts[block]);
  if (graph.predecessorCount(block) > 0) return false;
  for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
    if (!IDLE_ROLES.includes(source.roleOf(index))) return false;
  }
  const last = source.addressOf(blockStarts[block + 1] - 1);
  return object.symbols.some(({ kind, address, size }) =>
    kind === "function" && address === start && size > 0 && address + size <= last + 4
  );
}

function waysInto(program: Program, block: number): number[] {
  const { graph } = program;
  return Array.from({ length: graph.predecessorCount(block) }, (_, n) => graph.predecessor(block, n))
    .filter((from) => !neverGoesOn(program, from) && !isEmptyFunction(program, from));
}

/** The blocks from a kernel's first entry to its second, if a launch is the only way into them and they lead only there. */
function headerFrom(program: Program, first: number): number[] | undefined {
  const { graph } = program;
  const second = graph.secondEntries.get(first);
  const header: number[] = [];
  for (let block = first; block !== second; block = Math.max(graph.next[block], graph.taken[block])) {
    if (block === NO_BLOCK || header.includes(block)) return undefined;
    if (waysInto(program, block).length !== Math.min(header.length, 1)) return undefined;
    if (graph.next[block] !== NO_BLOCK && graph.taken[block] !== NO_BLOCK) return undefined;
    header.push(block);
  }
  return header;
}

/** The blocks before which code must stand to run once at each launch. */
export function prologueBlocks(program: Program, { entry }: Kernel): number[] {
  const { graph, space } = program;
  const first = graph.blockStartingAt(space.wordAt(entry));
  const second = graph.secondEntries.get(first);
  if (second === undefined) return [first];
  return headerFrom(program, first) === undefined ? [first, second] : [second];
}

/** Whether a wave that has started may come to one of those blocks by a jump, or by running on. */
export function isJumpedTo(program: Program, block: number): boolean {
  const headers = [...program.graph.secondEntries].filter(([, second]) => second === block);
  return waysInto(program, block).some((from) =>
    !headers.some(([first]) => headerFrom(program, first)?.at(-1) === from)
  );
}
