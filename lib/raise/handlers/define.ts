/**
 * How the tables of arithmetic are written: an operation is a function from typed sources to a result.
 *
 * @module
 */

import type { Builder } from "../ir/builder.ts";
import { isFloat, type Type, type Value } from "../ir/graph.ts";
import type { Handler } from "../operands.ts";

export type Compute = (b: Builder, ...sources: Value[]) => Value;

/** By the suffix of a mnemonic. */
export const FLOATS: Readonly<Record<string, Type>> = { f16: "half", f32: "float", f64: "double" };

/**
 * @param types Of the sources; the last stands for any that follow.
 * @param saturated What an integer operation computes when its `clamp` bit is set.
 */
export function arithmetic(types: Type | readonly Type[], compute: Compute, saturated?: Compute): Handler {
  const list = [types].flat();
  return (operation) => {
    const sources = operation.sources.map((operand, n) => operation.read(operand, list[n] ?? list.at(-1)));
    const result = (saturated && operation.field("clamp") ? saturated : compute)(operation.b, ...sources);
    operation.write(isFloat(result.type) ? operation.finish(result) : result);
  };
}

/**
 * Two floats into one register. LLVM folds a `clamp` of both into a conversion. It is unpublished what `omod` would do,
 * and whether a `clamp` flushes halves that are only packed, so those are not taken.
 */
export function packing(type: Type, compute: Compute): Handler {
  return (operation) => {
    const pair = compute(operation.b, operation.source(0, type), operation.source(1, type));
    operation.write(type === "half" ? pair : operation.clamped(pair));
  };
}

/** An LLVM instruction with two operands. */
export function binary(op: string): Compute {
  return (b, left, right) => b.binary(op, left, right);
}

/** An intrinsic over one type. */
export function intrinsic(name: string): Compute {
  return (b, first, ...rest) => b.math(name, first, ...rest);
}

export function reversed(compute: Compute): Compute {
  return (b, first, second, ...rest) => compute(b, second, first, ...rest);
}

/** `outer(inner(x, y), z)`. */
export function chained(inner: Compute, outer: Compute): Compute {
  return (b, x, y, z) => outer(b, inner(b, x, y), z);
}
