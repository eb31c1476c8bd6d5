/**
 * Finds the reads of shared memory that may decide whether a loop ends. Only through one of those can a wave wait for
 * another, barriers aside. Where the analysis is in doubt it counts a read, since a missed one is a hang.
 *
 * @module
 */

import type { DominatorTree } from "./dominators.ts";
import {
  type Block,
  CONSTANT_POINTER,
  FLAT_POINTER,
  inputsOf,
  PRIVATE_POINTER,
  type Value,
  valuesOf,
} from "./graph.ts";
import { type Loop, loopsOf } from "./loops.ts";

export interface LoopReads {
  readonly decisive: ReadonlySet<Value>;
  /** The writes in loops with such a read. The next trip may undo one, as when a lock is released and taken again. */
  readonly fleeting: ReadonlySet<Value>;
}

function isSharedRead({ access, type, args }: Value): boolean {
  return access !== undefined && type !== "void" && args[0].type !== CONSTANT_POINTER;
}

function mayUseOwnMemory({ args }: Value): boolean {
  return args[0].type === FLAT_POINTER || args[0].type === PRIVATE_POINTER;
}

/** The values in the loop on which it depends whether the loop ends. */
function exitSlice(loop: Loop, values: readonly Value[], isOnEveryTrip: (block: Block) => boolean): Set<Value> {
  const slice = new Set<Value>();
  const add = (value: Value | undefined): void => {
    if (value !== undefined && loop.blocks.has(value.block!)) slice.add(value);
  };
  let hasAllBranches = false, hasStores = false;
  const addAllBranches = (): void => {
    if (!hasAllBranches) { for (const { selector } of loop.blocks) add(selector); }
    hasAllBranches = true;
  };
  for (const block of loop.blocks) {
    if (block.successors.every((successor) => loop.blocks.has(successor))) continue;
    if (loop.isNatural && isOnEveryTrip(block)) add(block.selector);
    else addAllBranches();
  }
  for (const value of slice) {
    inputsOf(value).forEach(add);
    // A branch inside the loop chooses between the inputs of such a phi, and whether a store happens.
    if (value.op === "phi" && (value.block !== loop.header || loop.latches.length > 1)) addAllBranches();
    if (value.op !== "load" || hasStores || !mayUseOwnMemory(value)) continue;
    hasStores = true;
    const stores = values.filter((each) => each.op === "store" && mayUseOwnMemory(each));
    stores.forEach(add);
    if (stores.length > 0) addAllBranches();
  }
  return slice;
}

/** Only the loops that stay within `blocks` count. `waitsFor` says whose writes the loop might wait for. */
export function findLoopReads(
  blocks: readonly Block[],
  dominators: DominatorTree,
  waitsFor: "wave" | "workgroup" = "wave",
): LoopReads {
  const decisive = new Set<Value>(), fleeting = new Set<Value>();
  const addWrites = (values: readonly Value[]): void => {
    for (const value of values) if (value.access?.writes) fleeting.add(value);
  };
  let doubtfulFrom = Infinity;
  for (const loop of loopsOf(blocks, dominators)) {
    if (!loop.isComplete) doubtfulFrom = loop.header.order;
    const values = [...valuesOf([...loop.blocks].sort((a, b) => a.order - b.order))];
    const isOnEveryTrip = (block: Block): boolean => loop.latches.every((latch) => dominators.dominates(block, latch));
    // Waves that meet at a barrier on every trip cannot keep one another from running.
    const alwaysMeets = waitsFor === "wave" && loop.isNatural &&
      values.some(({ op, block }) => op.startsWith("amdgcn.s.barrier") && isOnEveryTrip(block!));
    if (alwaysMeets || !values.some(isSharedRead)) continue;
    const reads = [...exitSlice(loop, values, isOnEveryTrip)].filter(isSharedRead);
    if (reads.length === 0) continue;
    addWrites(values);
    for (const read of reads) decisive.add(read);
  }
  const doubtful = [...valuesOf(blocks.filter(({ order }) => order >= doubtfulFrom))];
  for (const value of doubtful) if (isSharedRead(value)) decisive.add(value);
  addWrites(doubtful);
  return { decisive, fleeting };
}
