/** Cases about the shape of the program: calls, data, registers and size. */

import { casesOf, ITEMS, times, u32 } from "./define.ts";

const calls = casesOf("calls.hip", "call");
const stack = casesOf("stack.hip", "dynamic-stack");
const indirect = casesOf("indirect.hip", "indirect-call");
const data = casesOf("data.hip", "data");

const { imul } = Math;
const scramble = (x: number, key: number) => imul(x ^ key, 2654435761) + (x >>> 7) >>> 0;
const PRIMES = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53];

function treeSum(depth: number, x: number): number {
  return depth < 2 ? x + depth : treeSum(depth - 1, x * 3) ^ imul(treeSum(depth - 2, x + 1), 5);
}

export const PROGRAM_CASES = [
  calls("direct_calls", {}, (r) => [r.words(ITEMS), r.words(ITEMS), u32(r.word())], (out, input, key) => {
    input.forEach((x, i) => out[i] = x & 1 ? scramble(scramble(x, key), key + 1) + x : scramble(x, i));
  }),
  calls("struct_return", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    input.forEach((x, i) => out[i] = Number(BigInt(x) ** BigInt(i % 20) % 2n ** 32n));
  }),
  calls("generic_pointers", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    const own = input.map((x, i) => 3 * i + x);
    times(ITEMS, (i) => out[i] = 3 + (i & 1 ? 21 + own[i ^ 63] : own[i]));
  }),

  stack("recursion", { groups: [1], tags: ["call"] }, (r) => [r.words(64), r.words(64)], (out, input) => {
    input.forEach((x, i) => out[i] = treeSum(x & 7, i));
  }),
  stack("dynamic_array", {}, (r) => [r.words(ITEMS), r.words(ITEMS), u32(13)], (out, input, n) => {
    input.forEach((x, i) => out[i] = (x % n + i) ** 2);
  }),

  indirect("function_pointer", {}, (r) => [r.words(ITEMS), r.words(ITEMS), u32(1)], (out, input) => {
    input.forEach((x, i) => out[i] = x * 77);
  }),
  indirect("function_table", {}, (r) => [r.words(ITEMS), r.words(ITEMS), r.words(ITEMS)], (out, a, b) => {
    a.forEach((x, i) => out[i] = [x + b[i], imul(x, b[i]), x >>> b[i], Math.abs(x - b[i])][x & 3]);
  }),
  indirect("virtual_call", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    input.forEach((x, i) => out[i] = i % 3 ? imul(x, x) : imul(x, x + 1) >>> 1);
  }),

  data("constant_table", {}, (r) => [r.words(ITEMS), r.words(ITEMS), u32(27)], (out, input, pick) => {
    input.forEach((x, i) => out[i] = PRIMES[x & 15] * 100 + PRIMES[pick & 15]);
  }),
  data("global_data", { groups: [1] }, (r) => [r.words(64), r.words(64)], (out, input) => {
    input.forEach((x, i) => out[63 - i] = x + [10, 200, 3000, 40000][i & 3]);
  }),
  data("pointer_table", {}, (r) => [r.bytes(ITEMS)], (out) => {
    times(ITEMS, (i) => out[i] = ["wave", "lane", "bank"][i % 3].charCodeAt(i & 3));
  }),
  data("dynamic_lds", { dynamicLds: 256 }, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    times(ITEMS, (i) => out[i] = input[i & ~63 | i + 1 & 63] - input[i & ~63]);
  }),

  casesOf("many_registers.hip", "large")(
    "many_registers",
    { groups: [1], groupSize: [32] },
    (r) => [r.words(32), r.words(32), u32(2)],
    (out, input, rounds) => {
      const states = Array.from(input, (seed) => Uint32Array.from({ length: 300 }, (_, n) => seed + n));
      times(rounds, (round) =>
        times(300, (n) => {
          for (const state of states) state[n] += state[(n + 7) % 300] ^ round;
          if (n % 60 !== 59) return;
          const offered = states.map((state) => [state[n], state[299 - n]]);
          states.forEach((state, i) =>
            state.set([state[n - 1] ^ offered[i ^ 1][1], state[n] ^ offered[i ^ 1][0]], n - 1)
          );
        }));
      states.forEach((state, i) => out[i] = state.reduce((sum, x) => sum << 1 ^ sum >>> 31 ^ x, 0));
    },
  ),
  casesOf("long_branch.cl", "large")(
    "long_branch",
    { groups: [1] },
    (r) => [r.words(64), r.words(64), u32(2)],
    (out, input, rounds) => {
      const line = [...input, 0, 1];
      input.forEach((x, i) => {
        times(rounds * 9, (part) => {
          const last = part % 9 === 8;
          if (!last) x += line[x & 63] ^ line[(x & 63) + 2];
          times(last ? 125 : 625, () => x = imul(x ^ x >>> 15, 0x2c1b3c6d));
        });
        out[i] = x;
      });
    },
  ),
];
