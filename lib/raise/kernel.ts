/**
 * Raises one kernel: lifts it, simplifies it, checks what the projection needs, and prints its body.
 *
 * @module
 */

import type { Kernel } from "../object/types.ts";
import { blocksAfterSignal, hasBarrier } from "./barriers.ts";
import { CODE_ADDRESS } from "./code_pointers.ts";
import { RaiseContext } from "./context.ts";
import { CODE_SPAN } from "./data.ts";
import { clusterShape } from "./entry.ts";
import { NO_SITE, Unraisable } from "./failure.ts";
import { applyModes } from "./float_modes.ts";
import { Demand } from "./ir/demand.ts";
import { DominatorTree } from "./ir/dominators.ts";
import { type Block, inputsOf, LDS_POINTER, sweep, type Value, valuesOf } from "./ir/graph.ts";
import { blocksRunApart } from "./ir/halves.ts";
import { Masks } from "./ir/masks.ts";
import { findLoopReads } from "./ir/polling.ts";
import { printBody } from "./ir/print.ts";
import { simplify } from "./ir/simplify.ts";
import { joinPhis } from "./ir/wide_phis.ts";
import { addWriteBacks } from "./ir/write_backs.ts";
import { hideZeros } from "./ir/zeros.ts";
import { lift, type Lifted, type Turns } from "./lift.ts";
import { keepHalvesTogether, mirroringPrologue } from "./matrix/together.ts";
import type { Modes } from "./modes.ts";
import type { Profile } from "./profile.ts";
import { checkReturns } from "./returns.ts";
import type { Source } from "./source.ts";
import { checkScratchPointers } from "./stray_pointers.ts";

export interface KernelBody {
  /** From the first label to the last terminator. */
  readonly text: string;
  /** The spans of data that it refers to. */
  readonly data: ReadonlySet<number>;
  /** The definitions of the globals that are its alone. */
  readonly globals: readonly string[];
  readonly setsRounding: boolean;
  /** Hundreds of registers are live where its paths meet. */
  readonly isCrowded: boolean;
}

interface Prepared extends Omit<Lifted, "returns"> {
  readonly context: RaiseContext;
  readonly demand: Demand;
  /** The lanes without a work-item must run too. */
  readonly isWholeWave: boolean;
}

/** @throws {Unraisable} */
export function raiseKernel(source: Source, kernel: Kernel, profile: Profile): KernelBody {
  let prepared = prepare(new RaiseContext(source, kernel, profile));
  const { decisive, fleeting } = findLoopReads(prepared.blocks, prepared.demand.masks.dominators);
  checkWaitsAfterSignal(prepared);
  checkWaitsInCluster(prepared);
  let isMirrored = false;
  if (profile.waveSize === 64) {
    const apart = blocksRunApart(prepared.blocks, prepared.exit);
    // LLVM may move the place where the halves rejoin to beyond a poll that both should reach together.
    const mayWaitApart = decisive.size > 0 && apart.size > 0;
    // Once the halves take turns they drift apart everywhere, so every such read must give one.
    if ([...apart].some(hasBarrier) || mayWaitApart) {
      const turns = { reads: sitesOf(decisive), writes: sitesOf(fleeting) };
      prepared = prepare(new RaiseContext(source, kernel, profile), { turns, modes: prepared.context.modes });
    } else if (decisive.size === 0) {
      isMirrored = keepHalvesTogether(prepared.context, prepared.blocks, apart, prepared.demand.masks.dominators);
    }
  }

  const { context, blocks, demand, isWholeWave } = prepared;
  if (decisive.size > 0) keepLoadsInLoops(prepared, sitesOf(decisive));
  if (!profile.isGfx12) addWriteBacks(blocks, context.b);
  const isCrowded = joinPhis(blocks, context.b);

  const { projection, data, globals, setsRounding } = context;
  for (const { op } of valuesOf(blocks)) if (op === CODE_ADDRESS) data.add(CODE_SPAN);
  const body = printBody(blocks, demand, (value, nameOf) => projection.spell(value, nameOf));
  const usual = projection.prologue(isWholeWave);
  const prologue = (isMirrored ? mirroringPrologue(usual) : usual).map((line) => `\n  ${line}`).join("");
  return { text: body.replace(/^.*/, (label) => label + prologue), data, globals, setsRounding, isCrowded };
}

function sitesOf(values: ReadonlySet<Value>): Set<number> {
  return new Set([...values].map(({ site }) => site));
}

/** The target's barrier stands where the source waits, so a loop before it may wait for a wave that it holds up. */
function checkWaitsAfterSignal({ context, blocks, demand }: Prepared): void {
  const between = blocksAfterSignal(context);
  const [read] = findLoopReads(blocks.filter((block) => between.has(block)), demand.masks.dominators).decisive;
  if (read === undefined) return;
  const detail = "a loop may wait here for another wave, between the barrier's signal and its wait";
  throw new Unraisable("cross-wave-spin", detail, read.site);
}

/** The workgroups of a cluster run at the same time, and so may wait for each other. Others need not. */
function checkWaitsInCluster({ context: { kernel, profile }, blocks, demand }: Prepared): void {
  if (profile.isGfx1250 || !clusterShape(kernel)?.some((size) => size > 1)) return;
  const { decisive } = findLoopReads(blocks, demand.masks.dominators, "workgroup");
  const poll = [...decisive].find(({ access, args }) => access!.isCoherent && args[0].type !== LDS_POINTER);
  if (poll === undefined) return;
  const detail = "a loop may wait here for another workgroup of its cluster, and only gfx1250 runs them together";
  throw new Unraisable("unsupported-on-target", detail, poll.site);
}

/**
 * Has each of these loads read memory every time, and acquire what another wave wrote before. A search cannot be told
 * from a wait, so it pays for this too.
 */
function keepLoadsInLoops({ blocks, context: { b } }: Prepared, sites: ReadonlySet<number>): void {
  for (const block of blocks) {
    const { values } = b.block = block;
    block.values = [];
    for (const value of values) {
      block.values.push(value);
      if (value.op !== "load" || !sites.has(value.site)) continue;
      value.form = value.form.replace(/^load (?!volatile)/, "$&volatile ");
      b.fence("acquire", "workgroup");
    }
  }
}

/** `again` has what a first attempt found, for a kernel whose halves must take turns. */
function prepare(context: RaiseContext, again?: { readonly turns: Turns; readonly modes: Modes }): Prepared {
  const { b, launched, entry } = context;
  const { blocks, exit, returns } = lift(context, again?.turns);
  // Paths merge at a rendezvous, but the claims, modes and entry values were settled before it was asked for.
  if (again) zeroUnknownBits(context, blocks);
  else {
    checkObligations(context);
    context.modes.solve();
  }
  const dominators = DominatorTree.from(entry);
  simplify(blocks, b);
  simplify(blocks, b, new Masks(blocks, launched, dominators));
  for (const value of valuesOf(blocks)) if (value.op === "under") value.replacement = value.args[1];
  simplify(blocks, b);
  if (!again) checkReturns(returns);

  const masks = new Masks(blocks, launched, dominators);
  const isWholeWave = context.readsIdleLanes || usesIdleLanes(blocks, masks);

  const isEveryLane = (mask: Value): boolean => mask.isConstant(-1) || (!isWholeWave && mask === launched);
  for (const value of valuesOf(blocks)) {
    if (value.op === "on" && isEveryLane(value.args[0])) value.replacement = b.i1(true);
  }
  simplify(blocks, b);
  hideZeros(blocks, b);
  applyModes(context, blocks, again?.modes ?? context.modes);
  if (isWholeWave && context.profile.waveSize === 64) keepIdleHalfOut(context);
  sweep(blocks);
  const demand = new Demand(blocks, b.count, masks);
  demand.dropMerges(blocks);
  checkEntryValues(blocks);
  if (!again) checkScratchPointers(blocks, context.projection.lane);
  for (const { op, args } of valuesOf(blocks)) if (op === "ballot" && isEveryLane(args[1])) args.pop();
  return { blocks, exit, context, demand, isWholeWave };
}

/** In a wave64 that runs all its lanes, a half with no work-item is no source wave, and must do nothing. */
function keepIdleHalfOut({ b, entry, launched }: RaiseContext): void {
  if (!entry.values.includes(launched)) entry.values.unshift(launched);
  b.block = entry;
  entry.selector = b.compare("eq", launched, 0);
}

/** Whether a lane without a work-item may be switched on, or hold a scalar. */
function usesIdleLanes(blocks: readonly Block[], masks: Masks): boolean {
  const isBeyondLaunch = (mask: Value): boolean => !masks.isWithin(mask, masks.launched);
  for (const { op, args, guard } of valuesOf(blocks)) {
    if (op === "writelane" || (op === "ballot" && isBeyondLaunch(args[1]))) return true;
    const on = op === "merge" ? args[0] : guard;
    if (on?.op === "on" && isBeyondLaunch(on.args[0])) return true;
  }
  return false;
}

function checkObligations({ obligations }: RaiseContext): void {
  const proved = new Map<Value, boolean>();
  for (const [flag, expected, otherwise] of obligations) {
    for (const pending = [flag]; pending.length > 0;) {
      const value = pending.pop()!;
      if (proved.get(value) === expected) continue;
      if (value.op !== "phi" && !value.isConstant(Number(expected))) throw otherwise;
      proved.set(value, expected);
      for (const input of value.args) pending.push(input);
    }
  }
}

function zeroUnknownBits({ b }: RaiseContext, blocks: readonly Block[]): void {
  for (const value of valuesOf(blocks)) {
    if (value.op === "unknown") value.replacement = b.i32(0);
    if (value.op === "partly_known") value.replacement = value.args[0];
  }
}

function checkEntryValues(blocks: readonly Block[]): void {
  const taint = new Map<Value, string>();
  for (const value of valuesOf(blocks)) {
    const isUnknown = value.op === "unknown" || value.op === "partly_known";
    const detail = isUnknown ? value.form : inputsOf(value).map((input) => taint.get(input)).find(Boolean);
    if (detail === undefined) continue;
    if (value.site !== NO_SITE) throw new Unraisable("unsupported-entry-sgpr-source", detail, value.site);
    taint.set(value, detail);
  }
  for (const detail of taint.values()) throw new Unraisable("unsupported-entry-sgpr-source", detail);
}
