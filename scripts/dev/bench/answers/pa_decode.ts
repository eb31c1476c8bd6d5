/**
 * AITER's `pa_decode_bf16`: attention of one new token over pages of fp8 keys and values. One workgroup serves two
 * sequences, whose pages are out of order and whose last pages are not full.
 *
 * The kernel rounds its weights to fp8, which could hide an error of 6%. So each score here is a whole number, and
 * the scales make its weight that power of two, which fp8 holds exactly.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";
import { attend } from "./attention.ts";
import { type Draw, fromFp8, seeded } from "./numbers.ts";
import { GROUP_SIZE, type Problem, type ProductionKernel, u32s } from "./problem.ts";

const HEAD_SIZE = 64;
const PAGE_TOKENS = 256;
const PAGE_BYTES = PAGE_TOKENS * HEAD_SIZE;
/** Of queries. They share one head of keys and values. */
const HEADS = 8;
const LENGTHS = [2200, 300];

const [QUERY_SCALE, KEY_SCALE, VALUE_SCALE] = [0.5, 4, 0.375];
const SOFTMAX_SCALE = Math.fround(Math.LN2 / (QUERY_SCALE * KEY_SCALE));
const EXTRA_TOKENS = 0;
/** In place of where a work item's partial result goes, when it has the whole sequence. */
const NOT_SPLIT = -1;

/** What is left is f32 arithmetic. */
const WEIGHT_ERROR = 2 ** -16;

const FP8_ONE = 0x38;

/** Dimension `at` of a query is 2^n or its negative, and of a key mostly 0 and otherwise 2^-n or its negative. */
const exponentOf = (at: number): number => at % 7 - 3;
const queryCode = (draw: Draw, at: number): number => draw(2) << 7 | FP8_ONE + 8 * exponentOf(at);
const keyCode = (draw: Draw, at: number): number => draw(20) > 0 ? 0 : draw(2) << 7 | FP8_ONE - 8 * exponentOf(at);
const valueCode = (draw: Draw): number => draw(2) << 7 | FP8_ONE - 16 + draw(32);

function runningTotals(counts: readonly number[]): number[] {
  return counts.reduce((totals, count) => [...totals, totals.at(-1)! + count], [0]);
}

function build(): Problem {
  const draw = seeded(32);
  const firstPages = runningTotals(LENGTHS.map((length) => Math.ceil(length / PAGE_TOKENS))),
    pages = firstPages.at(-1)!;
  const pageTable = new Int32Array(pages).map((_, page) => pages - 1 - page);
  const q = new Uint8Array(LENGTHS.length * HEADS * HEAD_SIZE).map((_, at) => queryCode(draw, at % HEAD_SIZE));
  const sinks = new Float32Array(HEADS).map((_, head) => 3 + head / 3);

  // A page of keys is [dimension / 16][token][dimension % 16], and of values [token / 16][dimension][token % 16].
  const k = new Uint8Array(pages * PAGE_BYTES), v = new Uint8Array(pages * PAGE_BYTES);
  const keys: Float64Array[] = [], values: Float64Array[] = [];
  for (const page of pageTable) {
    for (let token = 0; token < PAGE_TOKENS; token++) {
      const key = new Float64Array(HEAD_SIZE), value = new Float64Array(HEAD_SIZE);
      for (let at = 0; at < HEAD_SIZE; at++) {
        const inKeys = page * PAGE_BYTES + ((at >> 4) * PAGE_TOKENS + token) * 16 + at % 16;
        const inValues = page * PAGE_BYTES + ((token >> 4) * HEAD_SIZE + at) * 16 + token % 16;
        key[at] = KEY_SCALE * fromFp8(k[inKeys] = keyCode(draw, at));
        value[at] = VALUE_SCALE * fromFp8(v[inValues] = valueCode(draw));
      }
      keys.push(key);
      values.push(value);
    }
  }

  const expected = new Float64Array(q.length), tolerance = new Float64Array(q.length);
  LENGTHS.forEach((length, sequence) => {
    const first = firstPages[sequence] * PAGE_TOKENS;
    const context = { keys: keys.slice(first, first + length), values: values.slice(first, first + length) };
    sinks.forEach((sink, head) => {
      const start = (sequence * HEADS + head) * HEAD_SIZE;
      const query = Float64Array.from(q.subarray(start, start + HEAD_SIZE), (code) => QUERY_SCALE * fromFp8(code));
      const answer = attend({ query, ...context, scale: SOFTMAX_SCALE, sink }, WEIGHT_ERROR);
      expected.set(answer.result, start);
      tolerance.set(answer.tolerance, start);
    });
  });

  // The sequence, its partial result, its queries, its pages, the tokens after those, and its heads as two halves.
  const workItems = LENGTHS.flatMap((
    _,
    n,
  ) => [n, NOT_SPLIT, n, n + 1, firstPages[n], firstPages[n + 1], 0, HEADS << 16]);
  const firstItems = [0, LENGTHS.length], output = new Uint16Array(q.length);
  const [partialResults, partialLogSums] = [new Float32Array(0), new Float32Array(0)];
  const args: Argument[] = [
    ...[q, k, v, pageTable],
    ...[LENGTHS, firstPages, firstItems, workItems].map((numbers) => Int32Array.from(numbers)),
    ...u32s(1, HEADS * HEAD_SIZE, PAGE_BYTES, PAGE_BYTES, EXTRA_TOKENS),
    { type: "f32", value: SOFTMAX_SCALE },
    ...u32s(HEADS),
    ...[output, partialResults, partialLogSums, sinks],
    ...[QUERY_SCALE, KEY_SCALE, VALUE_SCALE].map((scale) => Float32Array.of(scale)),
  ];
  return { launch: { groups: [1], groupSize: GROUP_SIZE, args }, outputs: [{ buffer: output, expected, tolerance }] };
}

export const PA_DECODE: readonly ProductionKernel[] = [{
  file: "pa_decode_bf16_d64_page256_gqa8_tq16.co",
  shape: `${HEADS} heads, ${LENGTHS.join(" and ")} keys`,
  // The prefix's scale for A becomes the constant 1, which is 2^-126, in place of none.
  damage: { mnemonic: /^v_wmma_scale/, word: 1, bits: 1 },
  build,
}];
