/**
 * The cheaper way to run matrix instructions in a wave64, for a kernel whose halves always reach them together.
 *
 * All lanes are then on already, provided that a half with no source wave stays. It becomes a mirror of the other: it
 * takes the same work-item ids, so it computes the same values, takes the same branches, and repeats each store in the
 * same instruction. That is harmless only if the kernel has no atomic and does not talk to other waves.
 *
 * With whole-wave mode gone, a sum can stay in the target's layout from one product to the next, and round a loop.
 *
 * @module
 */

import type { RaiseContext } from "../context.ts";
import type { DominatorTree } from "../ir/dominators.ts";
import { type Block, resolved, sweep, type Value, valuesOf } from "../ir/graph.ts";
import { ENTER_WHOLE_WAVE, GATHER_SUMS, gatherSums, LEAVE_WHOLE_WAVE, SPREAD_SUMS, spreadSums } from "./halves.ts";

const REPEATABLE_EFFECTS = ["store", "fence", "trap", "amdgcn.s.barrier"];

/** `%live` says whether this lane, or the one that it mirrors, holds a work-item. */
export function mirroringPrologue(usual: readonly string[]): string[] {
  return [
    "%held = call i1 @llvm.amdgcn.init.whole.wave()",
    ...usual.filter((line) => !line.startsWith("%live =")),
    "%held.all = call i64 @llvm.amdgcn.ballot(i1 %held)",
    "%held.upper = lshr i64 %held.all, 32",
    "%mirrors = icmp eq i64 %held.upper, 0",
    "%held.lower = shl i64 %held.all, 32",
    "%held.twice = or i64 %held.all, %held.lower",
    "%live.all = select i1 %mirrors, i64 %held.twice, i64 %held.all",
    "%live = call i1 @llvm.amdgcn.inverse.ballot(i64 %live.all)",
    "%model = select i1 %mirrors, i32 %lane, i32 %lane.target",
    "%model.at = shl i32 %model, 2",
  ];
}

/** If it is safe, drops whole-wave mode and says so. The kernel must then start with `mirroringPrologue`. */
export function keepHalvesTogether(
  context: RaiseContext,
  blocks: readonly Block[],
  apart: ReadonlySet<Block>,
  dominators: DominatorTree,
): boolean {
  const values = [...valuesOf(blocks)];
  const borders = values.filter(({ op }) => op === ENTER_WHOLE_WAVE || op === LEAVE_WHOLE_WAVE);
  const isRepeatable = ({ kind, op, access }: Value): boolean =>
    !access?.isCoherent && (kind !== "effect" || REPEATABLE_EFFECTS.includes(op));
  if (borders.length === 0 || borders.some(({ block }) => apart.has(block!)) || !values.every(isRepeatable)) {
    return false;
  }

  for (const border of borders) border.replacement = border.args[0];
  context.entry.selector = context.b.i1(false);
  for (const id of values.filter(({ op }) => op.startsWith("amdgcn.workitem.id"))) {
    id.form =
      `%@.own = ${id.form}\n%@.id = call i32 @llvm.amdgcn.ds.bpermute(i32 %model.at, i32 %@.own)\nand i32 %@.id, 1023`;
  }
  sweep(blocks);
  const joins = blocks.filter((block) => ![block, ...block.predecessors].some((each) => apart.has(each)));
  while (joins.filter((block) => spreadPhis(context, block)).length > 0);
  cancelExchanges(blocks);
  sinkGathers(context, blocks, apart, dominators);
  return true;
}

/** The gather of which the value is result `n`. */
function gatherOf(value: Value, n: number): Value | undefined {
  const { op, args } = resolved(value), isGathered = op === "extractvalue" && args[0].op === GATHER_SUMS;
  return isGathered && memberIndex(resolved(value)) === n ? args[0] : undefined;
}

function memberIndex({ form }: Value): number {
  return Number(form.at(-1));
}

function gatherAtStart({ b, profile }: RaiseContext, block: Block, [first, second]: readonly Value[]): Value[] {
  const rest = block.values;
  (b.block = block).values = [];
  const results = gatherSums(b, profile, first, second);
  block.values = [...block.values, ...rest];
  return results;
}

/** Puts each pair of phis that a gather feeds into the target's layout. Says whether there was one. */
function spreadPhis(context: RaiseContext, block: Block): boolean {
  const { b, profile } = context;
  let hasChanged = false;
  block.predecessors.forEach((_, edge) => {
    const open = block.phis.filter((phi) => !phi.replacement);
    const seconds = new Map(open.map((phi) => [gatherOf(phi.args[edge], 1), phi]));
    for (const x of open) {
      const gather = gatherOf(x.args[edge], 0), y = gather && seconds.get(gather);
      if (y === undefined || y.replacement) continue;
      const phis = [b.phi(block, "i32"), b.phi(block, "i32")];
      block.predecessors.forEach((from, n) => {
        b.block = from;
        spreadSums(b, profile, x.args[n], y.args[n]).forEach((word, wave) => phis[wave].args.push(word));
      });
      [x.replacement, y.replacement] = gatherAtStart(context, block, phis);
      hasChanged = true;
    }
  });
  return hasChanged;
}

/** Spreading what was just gathered gives what was there before. */
function cancelExchanges(blocks: readonly Block[]): void {
  for (const value of valuesOf(blocks)) {
    if (value.op !== "extractvalue" || value.args[0].op !== SPREAD_SUMS) continue;
    const [x, y] = value.args[0].args, gather = gatherOf(x, 0);
    if (gather && gather === gatherOf(y, 1)) value.replacement = gather.args[memberIndex(value)];
  }
  sweep(blocks);
}

/** Gathers a sum where it is used, which is often after its loop. LLVM moves no operation across lanes. */
function sinkGathers(
  context: RaiseContext,
  blocks: readonly Block[],
  apart: ReadonlySet<Block>,
  dominators: DominatorTree,
): void {
  const copies = new Map<string, Value[]>();
  for (const user of blocks.flatMap(({ values }) => values).filter(({ op }) => op !== GATHER_SUMS)) {
    user.args.forEach((input, n) => {
      const gather = gatherOf(input, 0) ?? gatherOf(input, 1);
      if (gather === undefined) return;
      let place = user.block!;
      while (apart.has(place)) place = dominators.parentOf(place)!;
      if (place === gather.block) return;
      const key = `${gather.id} ${place.order}`;
      if (!copies.has(key)) copies.set(key, gatherAtStart(context, place, gather.args));
      user.args[n] = copies.get(key)![memberIndex(input)];
    });
  }
  sweep(blocks);
}
