/**
 * Groups a block's guarded operations into regions, so that a load, the arithmetic on its result and the store that
 * follows all sit behind one branch. Operations across lanes stay outside, where every lane runs them.
 *
 * @module
 */

import type { Demand } from "./demand.ts";
import { type Block, inputsOf, type Value } from "./graph.ts";

/** Values that only the lanes in `guard` compute. */
export class Region {
  readonly values: Value[] = [];
  /** Merges of one of `values` with something older, which become phis where the branch rejoins. */
  readonly merges: Value[] = [];

  constructor(readonly guard: Value) {}
}

export type Step = Value | Region;

function isSameGuard(a: Value, b: Value): boolean {
  return a === b || (a.op === "on" && b.op === "on" && a.args[0] === b.args[0]);
}

/** The guard that a value really needs. */
export function guardOf({ guard }: Value): Value | undefined {
  return guard?.constant === 1n ? undefined : guard;
}

export function schedule(block: Block, demand: Demand): Step[] {
  const steps: Step[] = [];
  let region: Region | undefined;
  // What does not depend on the open region goes before it. What does, but cannot go inside, waits until after it.
  const inside = new Set<Value>(), waiting = new Set<Value>();
  let deferred: Value[] = [];
  const close = (): void => {
    if (region) steps.push(region);
    for (const value of deferred) steps.push(value);
    region = undefined;
    deferred = [];
    inside.clear();
    waiting.clear();
  };
  const enter = (open: Region, value: Value): void => {
    open.values.push(value);
    inside.add(value);
  };

  for (const value of block.values) {
    const guard = guardOf(value), inputs = inputsOf(value);
    const needsInside = inputs.some((input) => inside.has(input));
    const mustWait = inputs.some((input) => waiting.has(input));
    if (guard) {
      if (!region || mustWait || !isSameGuard(guard, region.guard)) close();
      enter(region ??= new Region(guard), value);
    } else if (!region) {
      steps.push(value);
    } else if (value.kind === "read" || value.kind === "effect") {
      close();
      steps.push(value);
    } else if (!needsInside && !mustWait) {
      steps.push(value);
    } else if (value.kind === "pure" && !mustWait && demand.isOnlyUsedIf(value, region.guard)) {
      enter(region, value);
    } else {
      const rejoins = value.op === "merge" && !mustWait && isSameGuard(value.args[0], region.guard) &&
        !inside.has(value.args[2]);
      (rejoins ? region.merges : deferred).push(value);
      waiting.add(value);
    }
  }
  close();
  return steps;
}
