/** Cases for matrix instructions, and for the copies that feed them. All their sums but attention's are exact. */

import type { Random } from "../../../lib/support/random.ts";
import { casesOf, ITEMS, type KernelCase, times, u32 } from "./define.ts";
import { fromBf16, toBf16 } from "./exact.ts";
import { packed, quarters, scaleBytes, scaled, type Small, sparsePositions, unpacked } from "./matrix_values.ts";

const matrix = casesOf("matrix.hip", "matrix", "gfx1250-only");
const k128 = casesOf("matrix_k128.hip", "matrix", "gfx1250-only");
const tiled = casesOf("tiled.hip", "matrix", "gfx1250-only");
const copies = casesOf("copies.hip", "gfx1250-only");
const cluster = casesOf("cluster.hip", "cluster", "gfx1250-only");

const ONE_WAVE = { groups: [1], groupSize: [32] };

const sums = (r: Random, rows = 16) => Float32Array.from(quarters(r, 16 * rows));
/** `c = (c + a * b) * factor`, where `b` has 16 columns and is stored by column. */
function multiply(c: Float32Array | Float16Array | Int32Array, a: ArrayLike<number>, b: ArrayLike<number>, factor = 1) {
  const depth = b.length / 16;
  c.forEach((sum, at) => {
    times(depth, (k) => sum += a[(at >> 4) * depth + k] * b[(at & 15) * depth + k]);
    c[at] = sum * factor;
  });
}

function smallProduct(define: typeof matrix, kernel: string, left: Small, right: Small, depth: number, factor: number) {
  const rows = left === "fp4" ? 32 : 16;
  return define(
    kernel,
    ONE_WAVE,
    (r) => [sums(r, rows), packed(r, left, rows * depth), packed(r, right, 16 * depth)],
    (c, a, b) => multiply(c, unpacked(left, a), unpacked(right, b), factor),
  );
}

function scaledProduct(kernel: string, left: Small, right: Small, rows: number, blocks: number) {
  return k128(
    kernel,
    ONE_WAVE,
    (r) => [sums(r, rows), packed(r, left, rows * 128), packed(r, right, 2048), scaleBytes(r, (rows + 16) * blocks)],
    (c, a, b, scales) => {
      const ofRows = scales.subarray(0, rows * blocks), ofColumns = scales.subarray(rows * blocks);
      multiply(c, scaled(unpacked(left, a), ofRows), scaled(unpacked(right, b), ofColumns));
    },
  );
}

const halves = (r: Random, length: number) => Float16Array.from(quarters(r, length));
const bf16s = (r: Random, length: number) => Uint16Array.from(quarters(r, length), toBf16);

const transposed = (matrix: ArrayLike<number>) => Array.from(matrix, (_, at) => matrix[(at & 15) << 4 | at >> 4]);

/** No object of theirs is checked in. */
export function rdna4MatrixCases(waveSize: number): KernelCase[] {
  const define = casesOf("rdna4_matrix.hip", "matrix"), launch = { groups: [1], groupSize: [waveSize] };
  return [
    define("halves", launch, (r) => [halves(r, 256), halves(r, 256), halves(r, 256)], (c, a, b) => multiply(c, a, b)),
    define("byte_floats", launch, (r) => [sums(r), packed(r, "fp8", 256), packed(r, "bf8", 256)], (c, a, b) => {
      multiply(c, unpacked("fp8", a), unpacked("bf8", b));
    }),
    define("bf16_by_row", launch, (r) => [sums(r), bf16s(r, 256), bf16s(r, 256)], (c, a, b) => {
      multiply(c, Array.from(a, fromBf16), transposed(b).map(fromBf16));
    }),
    define("bytes_by_row", launch, (r) => [r.ints(256), Int8Array.from(r.ints(256)), r.bytes(256)], (c, a, b) => {
      multiply(c, a, transposed(b));
    }),
  ];
}

export const MATRIX_CASES = [
  matrix("wmma_f16", ONE_WAVE, (r) => [sums(r), halves(r, 1536), halves(r, 1536), u32(3)], (c, a, b, count) => {
    times(count, (pair) => multiply(c, a.subarray(512 * pair), b.subarray(512 * pair, 512 * pair + 512)));
  }),
  matrix("wmma_bf16", ONE_WAVE, (r) => [sums(r), bf16s(r, 512), bf16s(r, 512)], (c, a, b) => {
    multiply(c, Array.from(a, fromBf16), Array.from(b, fromBf16), 2);
  }),
  matrix("wmma_f32", ONE_WAVE, (r) => [sums(r), sums(r, 4), sums(r, 4)], (c, a, b) => multiply(c, a, b)),
  smallProduct(matrix, "wmma_fp8_k64", "fp8", "bf8", 64, 2),
  matrix(
    "wmma_iu8",
    ONE_WAVE,
    (r) => [r.ints(256).map((x) => x >> 8), Int8Array.from(r.ints(1024)), r.bytes(1024)],
    (c, a, b) => {
      multiply(c, a, b, 2);
    },
  ),
  matrix(
    "swmmac_f16",
    ONE_WAVE,
    (r) => [sums(r), halves(r, 512), halves(r, 1024), sparsePositions(r, 128)],
    (c, a, b, positions) => {
      const dense = new Array(1024).fill(0);
      a.forEach((value, at) => dense[4 * (at >> 1) + (positions[at >> 2] >> 2 * (at & 3) & 3)] = value);
      multiply(c, dense, b);
    },
  ),

  smallProduct(k128, "wmma_fp8_k128", "bf8", "fp8", 128, 2),
  smallProduct(k128, "wmma_fp8_fp6", "fp8", "fp6", 128, 1),
  smallProduct(k128, "wmma_f4_32", "fp4", "fp4", 128, 2),
  scaledProduct("wmma_scaled", "fp4", "bf8", 16, 4),
  scaledProduct("wmma_scaled_16", "bf6", "fp4", 16, 8),
  scaledProduct("wmma_f4_32_scaled", "fp4", "fp4", 32, 4),
  casesOf("matrix_k128_f16.hip", "matrix", "gfx1250-only")(
    "wmma_fp8_k128_f16",
    ONE_WAVE,
    (r) => [halves(r, 256), packed(r, "fp8", 2048, 0.5, 2), packed(r, "bf8", 2048, 0.5, 2)],
    (c, a, b) => multiply(c, unpacked("fp8", a), unpacked("bf8", b)),
  ),

  tiled(
    "tiled_gemm",
    { groups: [2, 1], groupSize: [128] },
    (r) => [new Float32Array(64 * 128), halves(r, 64 * 256), halves(r, 128 * 256), u32(128), u32(256)],
    (c, a, b, columns, depth) => {
      times(
        c.length,
        (at) => times(depth, (k) => c[at] += a[Math.floor(at / columns) * depth + k] * b[at % columns * depth + k]),
      );
    },
  ),
  tiled(
    "attention",
    { groups: [1], groupSize: [128], tolerance: 4e-3 },
    (r) => [new Float32Array(64 * 64), halves(r, 64 * 64), halves(r, 128 * 64), halves(r, 64 * 128), u32(128)],
    (out, q, k, v, keys) => {
      times(64, (query) => {
        const scoreOf = (key: number) =>
          q.subarray(64 * query, 64 * query + 64).reduce((sum, x, d) => sum + x * k[64 * key + d], 0);
        const weights = Array.from({ length: keys }, (_, key) => 2 ** (scoreOf(key) / 8));
        const total = weights.reduce((sum, weight) => sum + weight);
        times(
          64,
          (d) =>
            out[64 * query + d] = weights.reduce((sum, weight, key) => sum + weight * v[d * keys + key], 0) / total,
        );
      });
    },
  ),

  copies(
    "tensor_tile",
    { groups: [2, 2], groupSize: [32], tags: ["tensor"] },
    (r) => [r.words(80), r.words(ITEMS), r.words(78), u32(13), u32(6)],
    (out, padded, input, width) => {
      padded.fill(0);
      input.forEach((value, at) => {
        const x = at % width, y = Math.floor(at / width);
        out[at] = value + 1;
        padded[((y >> 2) * 2 + (x >> 3)) * 32 + y % 4 * 8 + x % 8] = value;
      });
    },
  ),
  copies("async_reverse", { tags: ["tensor"] }, (r) => [r.words(4 * ITEMS), r.words(4 * ITEMS)], (out, input) => {
    times(4 * ITEMS, (k) => out[k] = input[k ^ 63 << 2]);
  }),
  copies(
    "transposing_load",
    { ...ONE_WAVE, tags: ["matrix"] },
    (r) => [new Uint16Array(256), Uint16Array.from(r.words(256))],
    (out, input) => times(256, (k) => out[k] = input[k & ~63 | (k & 7) << 3 | k >> 3 & 7]),
  ),
  casesOf("buffers.hip", "gfx1250-only")(
    "bounded_copy",
    {},
    (r) => [r.words(ITEMS), r.words(2 * ITEMS), u32(4 * 120), u32(4 * 201)],
    (out, input) => {
      const inside = (at: number) => at < 201 ? input[at] : 0;
      times(120, (i) => out[i] = inside(2 * i) + inside(2 * i + 1) + 1);
    },
  ),

  cluster("cluster_load", { groups: [4], groupSize: [32] }, (r) => [r.ints(ITEMS), r.ints(ITEMS)], (out, input) => {
    times(ITEMS, (i) => {
      const first = input[(i >> 6) * 32 + i % 32];
      out[i] = first + input[(first & 31) * 3 - i % 2 + 1] * ((i >> 5 & 1) + 2);
    });
  }),
  cluster("cluster_exchange", { groups: [4] }, (r) => [r.words(256), r.words(256)], (out, mailbox) => {
    times(256, (i) => out[i ^ 64] = mailbox[i] = 7 * i);
  }),
  casesOf("multicast.hip", "tensor", "cluster", "gfx1250-only")(
    "tensor_multicast",
    { groups: [4], groupSize: [32] },
    (r) => [r.words(ITEMS), r.words(64)],
    (out, input) => times(ITEMS, (i) => out[i] = input[(i >> 6) * 32 + 31 - i % 32] + (i >> 5)),
  ),
];
