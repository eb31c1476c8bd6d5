/**
 * AITER's `fmha_fwd_bf16`: forward attention in bf16, which also gives each query's log-sum-exp. Two query heads share
 * one head of keys and values, and neither length is a whole number of tiles.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";
import { attend } from "./attention.ts";
import { type Draw, fromBf16, seeded, truncateToBf16 } from "./numbers.ts";
import { GROUP_SIZE, type Problem, type ProductionKernel, u32s } from "./problem.ts";

const HEADS = 2;
const QUERIES = 200;
const KEYS = 800;
const QUERY_TILE = 128;

/** The host always sets three switches. One gives a workgroup two tiles of queries, and one puts heads along X. */
const SWITCHES = 7;
const WANTS_LOG_SUM = 1;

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

function build(headSize: number, isCausal: boolean): Problem {
  const draw = seeded(16), scale = Math.fround(1.5 / Math.sqrt(headSize));
  const [q, k, v] = [QUERIES * HEADS, KEYS, KEYS].map((count) => randomRows(draw, count, headSize));
  // Only the kernels for heads of 64 read the sinks.
  const sinks = Float32Array.of(6.25, 7.5);

  const expected = new Float64Array(q.codes.length), tolerance = new Float64Array(q.codes.length);
  const logSums = new Float64Array(HEADS * QUERIES);
  q.rows.forEach((query, row) => {
    const token = Math.floor(row / HEADS), head = row % HEADS, seen = isCausal ? KEYS - QUERIES + token + 1 : KEYS;
    const sink = headSize === 64 ? sinks[head] : -Infinity;
    const answer = attend(
      { query, keys: k.rows.slice(0, seen), values: v.rows.slice(0, seen), scale, sink },
      WEIGHT_ERROR,
    );
    expected.set(answer.result, row * headSize);
    tolerance.set(answer.tolerance, row * headSize);
    logSums[head * QUERIES + token] = answer.logSumExp;
  });

  const output = new Uint16Array(expected.length), logSumOutput = new Float32Array(logSums.length);
  // In bytes: from one token to the next, one head to the next, and one batch to the next.
  const headBytes = 2 * headSize, tokenBytes = HEADS * headBytes, batchBytes = QUERIES * tokenBytes;
  const keyStrides = [headBytes, headBytes, KEYS * headBytes];
  const args: Argument[] = [
    ...[output, q.codes, k.codes, v.codes, logSumOutput],
    { type: "f32", value: scale },
    ...u32s(QUERIES, tokenBytes, QUERY_TILE * tokenBytes, headBytes, batchBytes),
    ...u32s(HEADS, ...keyStrides),
    ...u32s(SWITCHES, WANTS_LOG_SUM, KEYS, HEADS),
    ...u32s(...keyStrides),
    ...u32s(tokenBytes, headBytes, batchBytes, 4 * QUERIES),
    sinks,
  ];
  return {
    launch: { groups: [HEADS, Math.ceil(QUERIES / (2 * QUERY_TILE)), 1], groupSize: GROUP_SIZE, args },
    outputs: [
      { buffer: output, expected, tolerance },
      { buffer: logSumOutput, expected: logSums, tolerance: logSums.map(() => LOG_SUM_TOLERANCE) },
    ],
  };
}

export const FMHA_FWD: readonly ProductionKernel[] = [64, 128].flatMap((headSize) =>
  [false, true].map((isCausal) => ({
    file: `fmha_bf16_pertokenBf16_hd${headSize}_128x256${isCausal ? "_mask" : ""}.co`,
    shape: `${HEADS} heads, ${QUERIES} queries, ${KEYS} keys`,
    // Clears the upper half of a descriptor's word, along with the multicast mask in its lower half.
    damage: { mnemonic: /^s_pack_hh/, word: 0, bits: 1 << 23 },
    build: () => build(headSize, isCausal),
  }))
);
