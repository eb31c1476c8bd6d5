/** Cases in which work-items share data: LDS, atomics and lane operations. */

import { casesOf, ITEMS, times, u32 } from "./define.ts";
import { exactFma } from "./exact.ts";

const lds = casesOf("lds.cl");
const atomics = casesOf("atomics.hip", "atomic");
const lanes = casesOf("lanes.hip", "lanes");

const sum = (values: Uint32Array) => values.reduce((total, value) => total + value, 0);

export const SHARING_CASES = [
  casesOf("tile.cl")("tile", {}, (r) => [r.floats(ITEMS), r.floats(ITEMS), r.floats(ITEMS)], (a, b, out) => {
    const products = a.map((x, i) => x * b[i]);
    times(ITEMS, (i) => out[i] = products[i] + (i % 64 === 63 ? 0 : products[i + 1]));
  }),

  lds("reduce_sum", { groupSize: [128] }, (r) => [r.words(2), r.words(200), u32(200)], (out, input) => {
    times(2, (group) => out[group] = sum(input.subarray(128 * group, 128 * group + 128)));
  }),
  lds("prefix_sum", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    times(ITEMS, (i) => out[i] = sum(input.subarray(i & ~63, i + 1)));
  }),
  lds(
    "transpose",
    { groups: [3, 2], groupSize: [8, 8] },
    (r) => [r.words(250), r.words(247), u32(19), u32(13)],
    (out, input, width, height) =>
      times(height, (y) => times(width, (x) => out[x * height + y] = input[y * width + x])),
  ),
  lds(
    "tiled_product",
    { groups: [2, 2], groupSize: [8, 8] },
    (r) => [new Float32Array(256), r.floats(256), r.floats(256), u32(16)],
    (c, a, b, n) =>
      times(n * n, (at) => times(n, (k) => c[at] = exactFma("f32", a[at - at % n + k], b[k * n + at % n], c[at]))),
  ),
  lds("stencil_f64", {}, (r) => [new Float64Array(ITEMS), Float64Array.from(r.reals(ITEMS + 4))], (out, input) => {
    times(ITEMS, (i) => out[i] = input[i] + input[i + 4] - input[i + 2]);
  }),
  lds("far_rows", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    times(ITEMS, (i) => {
      const x = input[i & ~63 | i * 5 & 63];
      out[i] = x + (x >>> 1) * 3 ^ (x >>> 2) - (x >>> 3);
    });
  }),
  lds("bitonic_sort", {}, (r) => [r.ints(ITEMS)], (data) => {
    times(2, (group) => data.subarray(64 * group, 64 * group + 64).sort());
  }),
  lds("histogram", { groups: [3], tags: ["atomic"] }, (r) => [r.words(16), r.bytes(170), u32(170)], (bins, input) => {
    for (const byte of input) bins[byte >> 4]++;
  }),
  lds("narrow_lds", {}, (r) => [r.ints(ITEMS), r.ints(ITEMS)], (out, input) => {
    times(ITEMS, (i) => out[i] = (input[i ^ 63] << 24 >> 24) * (input[i ^ 5] >>> 16));
  }),

  atomics("atomics_32", {}, (r) => [Uint32Array.of(5, 0, 0, 9, 0, 0, -1, -1), r.words(75), u32(75)], (cells, input) => {
    for (const x of input) {
      cells.set([cells[0] + x, Math.max(cells[1], x), Math.min(cells[2] | 0, x | 0), cells[3] ^ x]);
      cells[4 + (x & 1)] |= 1 << (x >>> 27);
      cells[6 + (x & 1)] &= ~(1 << (x >>> 27));
    }
  }),
  atomics("atomics_64", {}, (r) => [new BigInt64Array(4), new BigInt64Array(r.longs(ITEMS).buffer)], (cells, input) => {
    for (const x of input) {
      const odd = Number(x & 1n);
      cells[odd] += x;
      if (x > cells[2 + odd]) cells[2 + odd] = x;
    }
  }),
  atomics(
    "atomic_floats",
    {},
    (r) => [new Float32Array(4), new Float64Array(4), r.bytes(ITEMS)],
    (singles, doubles, input) => {
      for (const x of input) singles[x & 3] = doubles[x & 3] += x;
    },
  ),
  atomics("compare_and_swap", {}, (r) => [new Uint32Array(8).fill(1), r.words(ITEMS)], (products, input) => {
    for (const x of input) products[x >>> 29] = Math.imul(products[x >>> 29], x | 1);
  }),
  atomics("tickets", {}, (r) => [Uint32Array.of(2), r.words(ITEMS + 4)], (counter, marks) => {
    times(ITEMS, () => marks[counter[0]] += ++counter[0]);
  }),
  atomics("lds_atomics", {}, (r) => [new Uint32Array(8), r.words(ITEMS)], (out, input) => {
    input.forEach((x, i) => {
      const at = 4 * (i >> 6) + (x & 1);
      out[at] = Math.max(out[at], x);
      out[at + 2] -= x;
    });
  }),

  lanes("shuffle_sum", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    times(ITEMS, (i) => out[i] = sum(input.subarray(i & ~31, (i | 31) + 1)));
  }),
  lanes("row_scan", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    times(ITEMS, (i) => out[i] = sum(input.subarray(i & ~15, i + 1)));
  }),
  lanes("lane_patterns", {}, (r) => [r.words(7 * ITEMS), r.words(ITEMS)], (out, input) => {
    times(ITEMS, (i) => {
      const sources = [i ^ 3, i ^ 15, i & ~15 | i - 3 & 15, i ^ 5, i & ~7 | i + 1 & 7, i ^ 16, i ^ 3];
      out.set(sources.map((source) => input[source]), 7 * i);
      if (i & 4) out[7 * i + 2] = 9;
    });
  }),
  lanes("compact", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    times(4, (wave) => out.set(input.subarray(32 * wave, 32 * wave + 32).filter((x) => x & 1), 32 * wave));
  }),
  lanes("broadcast", { groupSize: [32] }, (r) => [r.words(64), r.words(64), u32(19)], (out, input, source) => {
    times(64, (i) => {
      const wave = input.subarray(i & ~31, (i | 31) + 1);
      out[i] = wave[source] + (input[i] & 4 ? wave.find((x) => (x & 4) > 0)! : 0);
    });
  }),
];
