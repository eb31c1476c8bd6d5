/**
 * The simplifications that LLVM cannot make, because it does not know what a mask means, and the few that it could
 * but that the raiser's own checks depend on.
 *
 * @module
 */

import type { Builder } from "./builder.ts";
import { type Block, CONSTANT_POINTER, resolved, sweep, type Value } from "./graph.ts";
import type { Masks } from "./masks.ts";

const MOST_ROUNDS = 12;
/** How far back a chain of writes to one register is followed. */
const CHAIN_LIMIT = 64;

type Rule = (value: Value, b: Builder, masks: Masks | undefined) => Value | undefined;

function soleInput(phi: Value): Value | undefined {
  let sole: Value | undefined;
  for (const input of phi.args) {
    if (input === phi || input === sole) continue;
    if (sole !== undefined) return undefined;
    sole = input;
  }
  return sole;
}

function wordOfPair(index: number): Rule {
  return ({ args: [whole] }, b) => {
    if (whole.constant !== undefined) return b.split(whole)[index];
    return whole.op === "pair" ? whole.args[index] : undefined;
  };
}

/** Skips the writes that left the lanes of `mask` with their new value. */
function lookThroughMerges(under: Value, masks: Masks): void {
  for (let n = 0; n < CHAIN_LIMIT && under.args[1].op === "merge"; n++) {
    const [on, fresh] = under.args[1].args.map(resolved);
    if (on.op !== "on" || !masks.isWithin(under.args[0], resolved(on.args[0]))) return;
    under.args[1] = fresh;
  }
}

/** Reloads a scalar that was spilled to a lane. */
function spilledScalar({ args }: Value): Value | undefined {
  let register = args[0];
  for (let n = 0; n < CHAIN_LIMIT && register.op === "writelane"; n++) {
    const [scalar, lane, old] = register.args.map(resolved);
    if (lane.constant === undefined || args[1].constant === undefined) return undefined;
    if (lane === args[1]) return scalar;
    register = old;
  }
  return undefined;
}

/**
 * Gives a scalar load the pointer that its address was made from, if that is to the arguments or the dispatch packet.
 * The second argument of a `scalar_base` is the mask that rounds the address down.
 */
function constantBase(base: Value, b: Builder): Value | undefined {
  let [address] = base.args, offset = 0n;
  for (let n = 0; n < CHAIN_LIMIT && address.op === "add"; n++) {
    const [left, right] = address.args.map(resolved);
    if (right.constant === undefined) return undefined;
    offset += right.constant;
    address = left;
  }
  const pointer = address.op === "ptrtoint" ? resolved(address.args[0]) : undefined;
  if (pointer?.type !== CONSTANT_POINTER) return undefined;
  base.args.splice(0, 2, pointer, b.number("i64", offset & base.args[1].constant!));
  base.form = "getelementptr i8, $0, $1";
  base.type = CONSTANT_POINTER;
  return undefined;
}

/** Of a `partly_known` value, the low bits cannot be reproduced. Its arguments are the rest, and how many they are. */
function dropUnknownBits(value: Value): undefined {
  const [source, { constant }] = value.args;
  if (source.op !== "partly_known" || constant === undefined) return;
  const unknown = source.args[1].constant!;
  if (value.op === "lshr" ? constant >= unknown : constant % (1n << unknown) === 0n) value.args[0] = source.args[0];
}

const RULES: Readonly<Record<string, Rule>> = {
  phi: soleInput,
  low: wordOfPair(0),
  high: wordOfPair(1),
  pair: ({ args: [low, high] }, b) => {
    if (low.constant !== undefined && high.constant !== undefined) return b.pair(low, high);
    const isSplit = low.op === "low" && high.op === "high" && resolved(low.args[0]) === resolved(high.args[0]);
    return isSplit ? low.args[0] : undefined;
  },
  under: (value, _, masks) => {
    if (masks) lookThroughMerges(value, masks);
    return value.args[1].op === "merge" || value.args[1].op === "phi" ? undefined : value.args[1];
  },
  merge: ({ args: [on, fresh, old] }) => on.constant === 1n || fresh === old ? fresh : undefined,

  readlane: spilledScalar,
  // Lane 0 of a wave always holds a work-item.
  cttz: ({ args: [mask] }, b) => mask.op === "launched" ? b.i32(0) : undefined,
  "icmp eq": ({ args: [mask, other] }, b) => mask.op === "launched" && other.constant === 0n ? b.i1(false) : undefined,
  scalar_base: (value, b) => value.type === CONSTANT_POINTER ? undefined : constantBase(value, b),
  getelementptr: (value) => void (value.type = value.args[0].type),
  lshr: dropUnknownBits,
  and: dropUnknownBits,
};

/** Applies the rules until nothing changes. Without `masks`, only those that need no proof. */
export function simplify(blocks: readonly Block[], b: Builder, masks?: Masks): void {
  let changed = true;
  const visit = (value: Value): void => {
    if (value.replacement) return;
    const { args } = value;
    for (let n = 0; n < args.length; n++) args[n] = resolved(args[n]);
    const simpler = RULES[value.op]?.(value, b, masks) ?? (value.isExec ? masks?.earlierEqual(value) : undefined);
    if (simpler === undefined) return;
    value.replacement = resolved(simpler);
    value.replacement.isExec ||= value.isExec;
    changed = true;
  };
  for (let round = 0; changed && round < MOST_ROUNDS; round++) {
    changed = false;
    for (const block of blocks) {
      block.phis.forEach(visit);
      block.values.forEach(visit);
    }
  }
  sweep(blocks);
}
