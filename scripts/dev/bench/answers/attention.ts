/**
 * Attention for one query, by its definition.
 *
 * @module
 */

import { bf16Step } from "./numbers.ts";

export interface Attention {
  readonly query: ArrayLike<number>;
  readonly keys: readonly ArrayLike<number>[];
  readonly values: readonly ArrayLike<number>[];
  /** Multiplies each product of the query and a key. */
  readonly scale: number;
  /** The score of one more key, whose value is 0. `-Infinity` for none. */
  readonly sink: number;
}

export interface Attended {
  readonly result: Float64Array;
  /** For each element of the result, once it is in bf16. */
  readonly tolerance: Float64Array;
  readonly logSumExp: number;
}

/** `weightError` is the relative error that the kernel's arithmetic may leave in each key's weight. */
export function attend({ query, keys, values, scale, sink }: Attention, weightError: number): Attended {
  const weights = keys.map((key) => {
    let score = 0;
    for (let at = 0; at < query.length; at++) score += query[at] * key[at];
    return Math.exp(score * scale);
  });
  const total = weights.reduce((sum, weight) => sum + weight, Math.exp(sink));
  const result = new Float64Array(query.length), error = new Float64Array(query.length);
  values.forEach((value, token) => {
    for (let at = 0; at < value.length; at++) {
      const term = weights[token] / total * value[at];
      result[at] += term;
      error[at] += weightError * Math.abs(term);
    }
  });
  const tolerance = error.map((bound, at) => bound + bf16Step(Math.abs(result[at]) + bound) / 2);
  return { result, tolerance, logSumExp: Math.log(total) };
}
