/**
 * Refuses a kernel that is seen to reach another lane's scratch, on a target that cannot.
 *
 * Compilers make a flat pointer to scratch by adding the lane's own number to the base, and then only add to it and
 * move it. They also keep it in scratch, from where it cannot be followed. So what is not known is let through, and
 * faults if it turns out to be another lane's.
 *
 * @module
 */

import { Unraisable } from "./failure.ts";
import { FLAT_ADDRESS, LANE_SHIFT, MADE_UP_BASE } from "./flat_scratch.ts";
import { type Block, GLOBAL_POINTER, LDS_POINTER, type Value, valuesOf } from "./ir/graph.ts";

/**
 * What a word is, or the high word of an `i64`, on every path:
 *
 * - `number`: the lane's number. `tag`: that number in its place in a pointer.
 * - `base`: the base, without the tag. `own`: with it.
 * - `stray`: an `own` that came from another lane, or whose bits were changed.
 * - `other`: made from none of these.
 */
type Origin = "number" | "tag" | "base" | "own" | "stray" | "other" | "unknown";

/** By the origins of the terms, in alphabetical order. */
const SUMS: Readonly<Record<string, Origin>> = {
  "base other": "base",
  "base tag": "own",
  "other own": "own",
  "other stray": "stray",
  "other tag": "tag",
  "own tag": "stray",
  "own unknown": "own",
  "stray unknown": "stray",
};

function originOf(value: Value, inputs: readonly Origin[], lane: Value): Origin {
  const { op, args, kind } = value;
  const isLaneCount = op === "amdgcn.mbcnt.lo" && args[0].isConstant(-1) && args[1].isConstant(0);
  if (value === lane || isLaneCount) return "number";
  if (op === MADE_UP_BASE) return "base";
  if (op === "high" || (op === "add" && args[1].isConstant(0))) return inputs[0];
  if (op === "pair") return inputs[1];
  if (op === "shl" && inputs[0] === "number" && args[1].isConstant(LANE_SHIFT)) return "tag";
  if (op === "phi" || op === "select" || op === "merge") {
    // The constant is a null pointer.
    const choices = new Set(inputs.filter((_, n) => (op === "phi" || n > 0) && !args[n].isConstant(0)));
    if (choices.has("stray")) choices.delete("own");
    return choices.size > 1 ? "unknown" : [...choices][0] ?? "other";
  }
  if (op === "load" || op === "writelane") return "unknown";
  if (inputs.includes("own")) {
    if (op === "insertelement") return "own";
    if (op === "xor" || (kind === "lanes" && value.type === "i32")) return "stray";
  }
  const sum = op === "add" ? SUMS[inputs.toSorted().join(" ")] : undefined;
  return sum ??
    (op === "low" || inputs.every((input) => input === "other" || input === "number") ? "other" : "unknown");
}

/** `lane` is the lane's number in its source wave. @throws {Unraisable} */
export function checkScratchPointers(blocks: readonly Block[], lane: Value): void {
  if (!blocks[0].values.some(({ op }) => op === MADE_UP_BASE)) return;
  const origins = new Map<Value, Origin>();
  for (const value of valuesOf(blocks)) {
    const { op, args, access, site } = value;
    const inputs = args.map((input) => input.block === undefined ? "other" : origins.get(input) ?? "unknown");
    const refuse = (what: string): never => {
      throw new Unraisable("unsupported-on-target", `${what}, and only gfx1250 can reach another lane's`, site);
    };
    if (op === FLAT_ADDRESS && (inputs[0] === "stray" || inputs[0] === "base")) {
      refuse("its pointer may be to another lane's scratch");
    }
    if (access?.writes && [GLOBAL_POINTER, LDS_POINTER].includes(args[0]?.type) && inputs.slice(1).includes("own")) {
      refuse("it shares a pointer to its scratch");
    }
    origins.set(value, originOf(value, inputs, lane));
  }
}
