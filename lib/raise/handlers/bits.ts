/**
 * Integer arithmetic that scalar and vector instructions share.
 *
 * @module
 */

import type { Builder } from "../ir/builder.ts";
import { bitsOf, type Value } from "../ir/graph.ts";
import type { Compute } from "./define.ts";

/** The number of zeros before the first one, from either end; -1 if there is no one. */
export function firstOne(direction: "ctlz" | "cttz"): Compute {
  return (b, value) =>
    b.select(b.compare("eq", value, 0), -1, b.resize(b.call(direction, value.type, [value, b.i1(false)]), "i32"));
}

/** The number of bits, from the top, that equal the sign; -1 if all do. */
export function signBits(b: Builder, value: Value): Value {
  return firstOne("ctlz")(b, b.xor(value, b.shift("ashr", value, bitsOf(value.type) - 1)));
}

/** `width` ones, modulo the size of the type. */
export function lowOnes(b: Builder, type: string, width: Value): Value {
  return b.sub(b.shift("shl", b.number(type, 1), width), 1);
}

/** `width` bits from bit `offset`. The width must be less than the size of the value. */
export function bitField(b: Builder, value: Value, offset: Value, width: Value, isSigned: boolean): Value {
  if (!isSigned) return b.and(b.shift("lshr", value, offset), lowOnes(b, value.type, width));
  const spare = b.sub(b.i32(0), width);
  const field = b.shift("ashr", b.shift("shl", b.shift("ashr", value, offset), spare), spare);
  return b.select(b.compare("eq", width, 0), 0, field);
}

export function wideProduct(b: Builder, left: Value, right: Value, isSigned: boolean): Value {
  return b.mul(b.resize(left, "i64", isSigned), b.resize(right, "i64", isSigned));
}

export function highProduct(isSigned: boolean): Compute {
  return (b, left, right) => b.split(wideProduct(b, left, right, isSigned))[1];
}

/** The result of `uadd`, `ssub` and their kin, and whether it overflowed. */
export function withOverflow(b: Builder, op: string, left: Value, right: Value, carry?: Value): [Value, Value] {
  const both = b.call(`${op}.with.overflow`, `{ ${left.type}, i1 }`, [left, right]);
  const result = b.member(both, 0, left.type), overflow = b.member(both, 1, "i1");
  if (carry === undefined) return [result, overflow];
  const [total, again] = withOverflow(b, op, result, b.resize(carry, left.type));
  return [total, b.or(overflow, again)];
}
