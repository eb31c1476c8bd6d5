/**
 * Proves facts about lane masks: that one lies within another, and that a restored EXEC is the one that was saved.
 * Each question gets a fixed amount of work, so that raising stays linear; giving up only costs a select or a branch.
 *
 * @module
 */

import type { DominatorTree } from "./dominators.ts";
import { type Block, resolved, type Value, valuesOf } from "./graph.ts";

const PROOF_STEPS = 120;
const SEARCH_WIDTH = 24;
const TABLE_LEAVES = 6;

/** The truth table of each of six variables. */
const VARIABLES = [
  0xaaaaaaaaaaaaaaaan,
  0xccccccccccccccccn,
  0xf0f0f0f0f0f0f0f0n,
  0xff00ff00ff00ff00n,
  0xffff0000ffff0000n,
  0xffffffff00000000n,
];

/** The masks that a mask is made of. It has no lane that all of them lack, and an `and` has none that any lacks. */
function partsOf(mask: Value): readonly Value[] | undefined {
  switch (mask.op) {
    case "ballot":
    case "select":
      return mask.args.slice(1).map(resolved);
    case "and":
    case "or":
    case "xor":
    case "phi":
      return mask.args.map(resolved);
  }
}

function isBitwise({ op }: Value): boolean {
  return op === "and" || op === "or" || op === "xor" || op === "ballot";
}

function isLater(a: Value, b: Value): boolean {
  if (a.block !== b.block) return a.block!.order > b.block!.order;
  return (a.op === "phi") === (b.op === "phi") ? a.id > b.id : b.op === "phi";
}

export class Masks {
  readonly #withinLaunch = new Set<Value>();
  readonly #parents = new Map<Value, Value | undefined>();
  readonly #assumed = new Set<Value>();
  #steps = 0;

  constructor(blocks: readonly Block[], readonly launched: Value, readonly dominators: DominatorTree) {
    const candidates = [...valuesOf(blocks)].filter((value) => value.type === "i32" && partsOf(value));
    for (const value of [launched, ...candidates]) this.#withinLaunch.add(value);
    const holds = (part: Value): boolean => part.constant === 0n || this.#withinLaunch.has(part);
    const users = new Map<Value, Value[]>(candidates.map((value) => [value, []]));
    for (const value of candidates) for (const part of partsOf(value)!) users.get(part)?.push(value);
    const isBeyond = (value: Value): boolean =>
      value.op === "and" ? !partsOf(value)!.some(holds) : !partsOf(value)!.every(holds);
    for (const pending = candidates.filter(isBeyond); pending.length > 0;) {
      const value = pending.pop()!;
      if (!this.#withinLaunch.delete(value)) continue;
      // One part settles all but an `and`. A phi may have thousands, too many to look at again for each.
      for (const user of users.get(value)!) if (user.op !== "and" || isBeyond(user)) pending.push(user);
    }
  }

  /** Whether every lane of `inner` is in `outer`. */
  isWithin(inner: Value, outer: Value): boolean {
    this.#steps = PROOF_STEPS;
    return this.#prove(inner, outer);
  }

  /** The latest earlier value of EXEC that has every lane of `mask`: that of the enclosing `if` or loop. */
  parentOf(mask: Value): Value | undefined {
    if (this.#parents.has(mask) || mask.block === undefined) return this.#parents.get(mask);
    const near = new Set([mask]);
    let best: Value | undefined = mask !== this.launched && this.#withinLaunch.has(mask) ? this.launched : undefined;
    for (const value of near) {
      if (near.size < SEARCH_WIDTH) { for (const part of partsOf(value) ?? []) near.add(part); }
      if (!value.isExec || value.block === undefined || !isLater(mask, value)) continue;
      if (best !== undefined && !isLater(value, best)) continue;
      if (this.dominators.dominates(value.block, mask.block) && this.isWithin(mask, value)) best = value;
    }
    this.#parents.set(mask, best);
    return best;
  }

  /** An earlier value that has the same bits as the result of a bitwise operation. */
  earlierEqual(mask: Value): Value | undefined {
    if (!isBitwise(mask)) return undefined;
    if (mask.op === "and" || mask.op === "or") {
      const [a, b] = partsOf(mask)!;
      const order = this.isWithin(a, b) ? [a, b] : this.isWithin(b, a) ? [b, a] : undefined;
      if (order) return order[mask.op === "and" ? 0 : 1];
    }
    return mask.op === "or" ? this.#equalLeaf(mask) : undefined;
  }

  /** Opens operations, the latest first, until the truth table of the whole is that of something not yet opened. */
  #equalLeaf(mask: Value): Value | undefined {
    const opened = new Set<Value>();
    const leaves = new Set([mask]);
    // An opened ballot stays a variable, for its condition.
    const conditions: Value[] = [];
    while (opened.size < SEARCH_WIDTH) {
      const closed = [...leaves].filter(isBitwise);
      if (closed.length === 0) break;
      const latest = closed.reduce((a, b) => isLater(a, b) ? a : b);
      leaves.delete(latest);
      opened.add(latest);
      if (latest.op === "ballot") conditions.push(latest);
      for (const part of partsOf(latest)!) if (!part.isConstant(-1) && !opened.has(part)) leaves.add(part);
      const variables = [...leaves, ...conditions];
      if (variables.length > TABLE_LEAVES) break;

      const tables = new Map<Value, bigint>();
      const tableOf = (value: Value): bigint => {
        if (value.isConstant(-1)) return 0xffffffffffffffffn;
        if (!opened.has(value)) return VARIABLES[variables.indexOf(value)];
        if (!tables.has(value)) {
          const [a, b = VARIABLES[variables.indexOf(value)]] = partsOf(value)!.map(tableOf);
          tables.set(value, value.op === "or" ? a | b : value.op === "xor" ? a ^ b : a & b);
        }
        return tables.get(value)!;
      };
      const equal: Value | undefined = [...leaves][VARIABLES.indexOf(tableOf(mask))];
      if (equal) return equal;
    }
    return undefined;
  }

  #prove(inner: Value, outer: Value): boolean {
    if (inner === outer || inner.constant === 0n || outer.constant === 0xffffffffn) return true;
    if (outer === this.launched) return this.#withinLaunch.has(inner);
    const parts = partsOf(inner);
    if (parts === undefined || this.#steps-- <= 0) return false;
    if (outer.block !== undefined && isLater(outer, inner)) return false;
    if (inner.op === "and") return parts.some((part) => this.#prove(part, outer));
    if (inner.op !== "phi") return parts.every((part) => this.#prove(part, outer));

    // By induction, which needs `outer` to stay the same while the phi goes round its loop.
    if (this.#assumed.has(inner)) return true;
    if (outer.block === inner.block || (outer.block && !this.dominators.dominates(outer.block, inner.block!))) {
      return false;
    }
    this.#assumed.add(inner);
    const holds = parts.every((part) => this.#prove(part, outer));
    this.#assumed.delete(inner);
    return holds;
  }
}
