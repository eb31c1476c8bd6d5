/**
 * Which bits of a word are the same on every path, through bitwise operations, shifts by constants, selects and phis.
 *
 * @module
 */

import type { Value } from "./graph.ts";

export interface KnownBits {
  readonly zeros: number;
  readonly ones: number;
}

const NOTHING: KnownBits = { zeros: 0, ones: 0 };
/** Of a value that no path has reached yet. */
const UNREACHED: KnownBits = { zeros: -1, ones: -1 };

/** What is known of a value that may be either. */
export function either(a: KnownBits, b: KnownBits): KnownBits {
  return { zeros: a.zeros & b.zeros, ones: a.ones & b.ones };
}

function wordsOf({ op, args }: Value): readonly Value[] {
  if (op === "select") return args.slice(1);
  if (op === "shl" || op === "lshr") return args[1].constant === undefined ? [] : [args[0]];
  return ["phi", "and", "or", "xor"].includes(op) ? args : [];
}

function evaluate({ op, args, constant }: Value, inputs: readonly KnownBits[]): KnownBits {
  if (constant !== undefined) return { zeros: ~Number(constant), ones: Number(constant) | 0 };
  if (inputs.length === 0) return NOTHING;
  const [a, b] = inputs, count = Number(args[1]?.constant);
  switch (op) {
    case "and":
      return { zeros: a.zeros | b.zeros, ones: a.ones & b.ones };
    case "or":
      return { zeros: a.zeros & b.zeros, ones: a.ones | b.ones };
    case "xor":
      return { zeros: a.zeros & b.zeros | a.ones & b.ones, ones: a.zeros & b.ones | a.ones & b.zeros };
    case "shl":
      return { zeros: ~(~a.zeros << count), ones: a.ones << count };
    case "lshr":
      return { zeros: ~(~a.zeros >>> count), ones: a.ones >>> count | 0 };
    default:
      return inputs.reduce(either);
  }
}

/** Of each root, which must be an `i32`, and of what it is made from. */
export function knownBits(roots: Iterable<Value>): Map<Value, KnownBits> {
  const pending = new Set(roots), users = new Map<Value, Value[]>();
  for (const value of pending) {
    for (const input of wordsOf(value)) {
      pending.add(input);
      users.get(input)?.push(value) ?? users.set(input, [value]);
    }
  }
  const known = new Map([...pending].map((value) => [value, UNREACHED]));
  for (const value of pending) {
    pending.delete(value);
    const before = known.get(value)!, after = evaluate(value, wordsOf(value).map((input) => known.get(input)!));
    if (after.zeros === before.zeros && after.ones === before.ones) continue;
    known.set(value, after);
    for (const user of users.get(value) ?? []) pending.add(user);
  }
  return known;
}
