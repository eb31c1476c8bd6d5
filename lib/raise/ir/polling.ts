/**
 * Finds loops that may be waiting for another wave. LLVM must not hoist their loads, and two waves that share a wave64
 * must not run them apart: the one that waits could keep the other from ever running.
 *
 * A loop polls if its exit depends on a read of shared memory that is atomic or coherent, or on any such read when it
 * depends on nothing that the loop itself changes. Retrying a compare-and-swap with what the last try found is no
 * wait, since it fails only when another wave has got ahead.
 *
 * @module
 */

import type { DominatorTree } from "./dominators.ts";
import { type Block, FLAT_POINTER, inputsOf, PRIVATE_POINTER, type Value, valuesOf } from "./graph.ts";

/** How many enclosing loops a block is examined for, which keeps deep nests linear. */
const NESTING_LIMIT = 8;
/** Operations that move bits without changing them. */
const COPIES: ReadonlySet<string> = new Set(["phi", "bitcast", "pair", "low", "high", "extractvalue"]);

/** The values in `loop` that the roots depend on. */
function sliceOf(roots: readonly Value[], loop: ReadonlySet<Block>): Set<Value> {
  const inLoop = (value: Value): boolean => loop.has(value.block!);
  const slice = new Set(roots.filter(inLoop));
  for (const value of slice) for (const input of inputsOf(value)) if (inLoop(input)) slice.add(input);
  return slice;
}

function isMask({ op, isExec, args }: Value): boolean {
  return isExec || op === "ballot" || (op !== "phi" && args.some((input) => input.isExec || input.op === "ballot"));
}

/** Whether the slice tests something that the loop itself changes, in a register or in the lane's own memory. */
function makesProgress(slice: ReadonlySet<Value>, values: readonly Value[]): boolean {
  const stores = values.some(({ op }) => op === "store");
  const changing = new Set<Value>();
  for (const value of values) {
    if (!slice.has(value) || isMask(value)) continue;
    const operands = value.op === "merge" ? [value.args[1]] : value.args;
    const isVariable = value.op === "load" && stores && [FLAT_POINTER, PRIVATE_POINTER].includes(value.args[0].type);
    if (value.op === "phi" || isVariable || operands.some((input) => changing.has(input))) changing.add(value);
  }
  return [...changing].some(({ op, type }) => type === "i1" && op !== "on");
}

/** What a merge keeps in the lanes that are off. Earlier writes under the same mask never show. */
function keptBy({ args: [on, , old] }: Value): Value {
  while (old.op === "merge" && old.args[0].args[0] === on.args[0]) old = old.args[2];
  return old;
}

/** Whether a compare-and-swap expects just what it last found. Any other choice may be a wait, as in taking a lock. */
function isRetry(exchange: Value, loop: ReadonlySet<Block>): boolean {
  if (exchange.op !== "cmpxchg") return false;
  const inLoop = (value: Value): boolean => loop.has(value.block!);
  const expected = new Set([exchange.args[1]]);
  for (const value of expected) {
    if (value === exchange || !inLoop(value)) continue;
    const { op, args } = value;
    if (op === "merge" && inLoop(args[1])) expected.add(args[1]).add(keptBy(value));
    else if (op === "select" && args.slice(1).every(inLoop)) expected.add(args[1]).add(args[2]);
    else if (COPIES.has(op)) args.forEach((input) => expected.add(input));
    else return false;
  }
  return expected.has(exchange);
}

function pollsOf(loop: ReadonlySet<Block>): Value[] {
  const blocks = [...loop].sort((a, b) => a.order - b.order), values = [...valuesOf(blocks)];
  if (!values.some(({ access }) => access)) return [];
  const decidedBy = (branches: Block[]): Set<Value> => sliceOf(branches.flatMap((block) => block.selector ?? []), loop);
  const exit = decidedBy(blocks.filter((block) => block.successors.some((successor) => !loop.has(successor))));
  const progresses = makesProgress(exit, values);
  // Without progress any branch counts, as one inside the loop may set the flag that ends it.
  const reads = [...progresses ? exit : decidedBy(blocks)].filter(({ access }) => access);
  const others = reads.filter((read) => !isRetry(read, loop));
  return progresses || others.length < reads.length ? others.filter(({ access }) => access!.isCoherent) : others;
}

/** The reads by which loops may wait. */
export function findPolls(blocks: readonly Block[], dominators: DominatorTree): Set<Value> {
  const polls = new Set<Value>();
  const depths = new Uint8Array(blocks.length);
  for (const header of blocks.toReversed()) {
    const latches = header.predecessors.filter((latch) => latch.order >= header.order);
    if (latches.length === 0) continue;
    // A loop with several entries has no header that bounds it, but it lies beyond the first of them.
    const isNatural = latches.every((latch) => dominators.dominates(header, latch));
    const loop = new Set([header, ...latches]);
    for (const block of loop) {
      if (block === header) continue;
      for (const before of block.predecessors) {
        if ((isNatural || before.order > header.order) && depths[before.order] < NESTING_LIMIT) loop.add(before);
      }
    }
    for (const block of loop) depths[block.order] = Math.min(depths[block.order] + 1, NESTING_LIMIT);
    // Waves that meet at a barrier on every trip cannot keep one another from running.
    const alwaysMeets = [...loop].some((block) =>
      block.values.some(({ op }) => op.startsWith("amdgcn.s.barrier")) &&
      latches.every((latch) => dominators.dominates(block, latch))
    );
    if (!alwaysMeets) { for (const poll of pollsOf(loop)) polls.add(poll); }
  }
  return polls;
}
