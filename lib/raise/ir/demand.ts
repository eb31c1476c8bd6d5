/**
 * Finds in which lanes each value is used. A VGPR write keeps the old value in the lanes that are off, but most are
 * only ever read in lanes that were on, and then need no select.
 *
 * @module
 */

import { type Block, sweep, type Value } from "./graph.ts";
import type { Masks } from "./masks.ts";

/** The lanes of a mask, or all of them. */
type Lanes = Value | "all";

/** Masks nested more deeply than this count as all lanes. */
const NESTING_LIMIT = 32;

function lanesOf(on: Value | undefined): Lanes {
  return on?.op === "on" ? on.args[0] : "all";
}

export class Demand {
  /** A value's mask is always defined in a block that dominates it, so it stays the same while the value lives. */
  readonly #lanes: (Lanes | undefined)[];
  readonly #pending: Value[] = [];

  constructor(blocks: readonly Block[], valueCount: number, readonly masks: Masks) {
    this.#lanes = new Array(valueCount);
    for (const block of blocks) {
      if (block.selector) this.#need(block.selector, "all");
      for (const value of block.values) if (value.kind === "effect") this.#need(value, "all");
    }
    while (this.#pending.length > 0) this.#passOn(this.#pending.pop()!);
  }

  /** Whether nothing looks at the value in a lane where `on` is false. */
  isOnlyUsedIf(value: Value, on: Value): boolean {
    const lanes = this.#lanes[value.id], allowed = lanesOf(on);
    return lanes !== undefined && allowed !== "all" && this.#covers(allowed, lanes);
  }

  /** Replaces each merge whose old value nothing looks at. */
  dropMerges(blocks: readonly Block[]): void {
    for (const { values } of blocks) {
      for (const value of values) {
        if (value.op === "merge" && this.isOnlyUsedIf(value, value.args[0])) value.replacement = value.args[1];
      }
    }
    sweep(blocks);
  }

  #passOn(value: Value): void {
    const lanes = this.#lanes[value.id]!, { args } = value;
    if (value.op === "phi") {
      args.forEach((input, edge) => this.#need(input, this.#beforePhi(lanes, value.block!, edge)));
    } else if (value.op === "merge") {
      const isWhole = this.isOnlyUsedIf(value, args[0]);
      this.#need(args[1], isWhole ? lanes : lanesOf(args[0]));
      if (isWhole) return;
      this.#need(args[0], "all");
      this.#need(args[2], lanes);
    } else if (value.op === "ballot") {
      this.#need(args[0], args[1]);
      this.#need(args[1], "all");
    } else {
      if (value.guard) this.#need(value.guard, "all");
      for (const input of args) this.#need(input, value.kind === "pure" ? lanes : lanesOf(value.guard));
    }
  }

  /** The same lanes, or more, named by a mask that exists at the end of a predecessor. */
  #beforePhi(lanes: Lanes, block: Block, edge: number): Lanes {
    const outer = this.#widen(lanes, (mask) => mask.block !== block || mask.op === "phi");
    return outer !== "all" && outer.block === block ? outer.args[edge] : outer;
  }

  #need(value: Value, wanted: Lanes): void {
    const { block } = value;
    if (block === undefined) return;
    const known = this.#lanes[value.id];
    if (known === "all" || known === wanted) return;
    const lanes = this.#widen(wanted, (mask) => !mask.block || this.masks.dominators.dominates(mask.block, block));
    const both = known === undefined || known.constant === 0n
      ? lanes
      : this.#widen(known, (mask) => this.#covers(mask, lanes));
    if (both === known) return;
    this.#lanes[value.id] = both;
    this.#pending.push(value);
  }

  #covers(mask: Value, lanes: Lanes): boolean {
    return (lanes !== "all" && lanes.constant === 0n) || this.#widen(lanes, (outer) => outer === mask) !== "all";
  }

  /** The innermost mask that passes the test, among `lanes` and those around it. */
  #widen(lanes: Lanes, test: (mask: Value) => boolean): Lanes {
    let mask = lanes === "all" ? undefined : lanes;
    for (let depth = 0; mask !== undefined && depth < NESTING_LIMIT; depth++) {
      if (test(mask)) return mask;
      mask = this.masks.parentOf(mask);
    }
    return "all";
  }
}
