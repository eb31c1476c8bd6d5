/**
 * The inputs and answers of forward attention in bf16, which also gives each query's log-sum-exp. Two query heads share
 * one head of keys and values, and neither length is a whole number of tiles.
 *
 * @module
 */

import { attend } from "./attention.ts";
import { type Draw, fromBf16, seeded, truncateToBf16 } from "./numbers.ts";
import type { Output } from "./problem.ts";

export const HEADS = 2;
export const QUERIES = 200;
export const KEYS = 800;
export const ATTENTION_SHAPE = `${HEADS} heads, ${QUERIES} queries, ${KEYS} keys`;

/** The kernel rounds each weight to bf16. */
const WEIGHT_ERROR = 2 ** -8;
/** The log-sum-exp is f32 throughout, and about 10. */
const LOG_SUM_TOLERANCE = 1e-5;

/** Rows of `size` values from -2 to 2. */
function randomRows(draw: Draw, count: number, size: number): { codes: Uint16Array; rows: Float32Array[] } {
  const codes = truncateToBf16(new Float32Array(count * size).map(() => draw(2 ** 16) / 2 ** 14 - 2));
  const values = fromBf16(codes);
  return { codes, rows: Array.from({ length: count }, (_, row) => values.subarray(row * size, (row + 1) * size)) };
}

export interface ForwardAttention {
  /** The output, the queries, the keys, the values, and the log-sum-exps. */
  readonly buffers: readonly (Uint16Array | Float32Array)[];
  readonly scale: number;
  readonly outputs: readonly Output[];
}

/** `sinks` has one for each head. */
export function forwardAttention(headSize: number, isCausal: boolean, sinks?: Float32Array): ForwardAttention {
  const draw = seeded(16), scale = Math.fround(1.5 / Math.sqrt(headSize));
  const [q, k, v] = [QUERIES * HEADS, KEYS, KEYS].map((count) => randomRows(draw, count, headSize));

  const expected = new Float64Array(q.codes.length), tolerance = new Float64Array(q.codes.length);
  const logSums = new Float64Array(HEADS * QUERIES);
  q.rows.forEach((query, row) => {
    const token = Math.floor(row / HEADS), head = row % HEADS, seen = isCausal ? KEYS - QUERIES + token + 1 : KEYS;
    const sink = sinks?.[head] ?? -Infinity;
    const answer = attend(
      { query, keys: k.rows.slice(0, seen), values: v.rows.slice(0, seen), scale, sink },
      WEIGHT_ERROR,
    );
    expected.set(answer.result, row * headSize);
    tolerance.set(answer.tolerance, row * headSize);
    logSums[head * QUERIES + token] = answer.logSumExp;
  });

  const output = new Uint16Array(expected.length), logSumOutput = new Float32Array(logSums.length);
  return {
    buffers: [output, q.codes, k.codes, v.codes, logSumOutput],
    scale,
    outputs: [
      { buffer: output, expected, tolerance },
      { buffer: logSumOutput, expected: logSums, tolerance: logSums.map(() => LOG_SUM_TOLERANCE) },
    ],
  };
}
