/** Cases for the sources that only CDNA processors can build. All their sums are exact, in any order. */

import type { Random } from "../../../lib/support/random.ts";
import { casesOf, f32, ITEMS, type KernelCase, times, u32 } from "./define.ts";
import { fromBf16, nearestCode, SMALL_FLOATS, toBf16 } from "./exact.ts";
import { packed, quarters, scaleBytes, scaled, type Small, sparsePositions, unpacked } from "./matrix_values.ts";

const mfma = casesOf("mfma.hip", "matrix");
const cdna = casesOf("cdna.hip");

const ONE_WAVE = { groups: [1] };

type Sums = Float32Array | Float64Array | Int32Array;
type Block = (block: number) => number;
const own: Block = (block) => block;

/** `c += a * b` in square blocks, where `b` is stored by column. `left` and `right` choose each block's factors. */
function multiply(size: number, c: Sums, a: ArrayLike<number>, b: ArrayLike<number>, left = own, right = own): void {
  const depth = a.length / (c.length / size);
  c.forEach((sum, at) => {
    const block = Math.floor(at / size ** 2), i = Math.floor(at / size) % size, j = at % size;
    times(depth, (k) => sum += a[(left(block) * size + i) * depth + k] * b[(right(block) * size + j) * depth + k]);
    c[at] = sum;
  });
}

const singles = (r: Random, length: number) => Float32Array.from(quarters(r, length));
const halves = (r: Random, length: number) => Float16Array.from(quarters(r, length));
const doubles = (r: Random, length: number) => Float64Array.from(quarters(r, length));
const bf16s = (r: Random, length: number) => Uint16Array.from(quarters(r, length), toBf16);
const bytes = (r: Random, length: number) => Int8Array.from(r.bytes(length));

type Draw = (r: Random, length: number) => Sums | Float16Array | Int8Array;

function dense(
  kernel: string,
  size: number,
  sums: (r: Random) => Sums,
  draw: Draw,
  length: number,
  ...blocks: Block[]
) {
  return mfma(
    kernel,
    ONE_WAVE,
    (r) => [sums(r), draw(r, length), draw(r, length)],
    (c, a, b) => multiply(size, c, a, b, ...blocks),
  );
}

function spread(a: ArrayLike<number>, positions: Uint8Array): number[] {
  const full = Array(2 * a.length).fill(0);
  times(a.length, (at) => full[4 * (at >> 1) + (positions[at >> 2] >> 2 * (at & 3) & 3)] = a[at]);
  return full;
}

function smallProduct(kernel: string, left: Small, right: Small): KernelCase {
  return mfma(kernel, ONE_WAVE, (r) => [singles(r, 1024), packed(r, left, 512), packed(r, right, 512)], (c, a, b) => {
    multiply(32, c, unpacked(left, a), unpacked(right, b));
  });
}

function scaledProduct(kernel: string, size: number, left: Small, right: Small): KernelCase {
  return mfma(
    kernel,
    ONE_WAVE,
    (r) => [singles(r, size ** 2), packed(r, left, 2048), packed(r, right, 2048), scaleBytes(r, 128)],
    (c, a, b, scales) => {
      multiply(
        size,
        c,
        scaled(unpacked(left, a), scales.subarray(0, 64)),
        scaled(unpacked(right, b), scales.subarray(64)),
      );
    },
  );
}

const signedPart = (word: number, width: number, index: number) => word << 32 - width * (index + 1) >> 32 - width;

function dot(a: number, b: number, width: number, sum: number): number {
  times(32 / width, (index) => sum += signedPart(a, width, index) * signedPart(b, width, index));
  return Math.max(-(2 ** 31), Math.min(sum, 2 ** 31 - 1));
}

const ON_ALL: readonly KernelCase[] = [
  dense("mfma_f32", 32, (r) => singles(r, 1024), singles, 64),
  dense("mfma_f16", 16, (r) => singles(r, 256), halves, 256),
  dense("mfma_f64", 16, (r) => doubles(r, 256), doubles, 64),
  dense("mfma_blocks", 16, (r) => r.ints(1024), bytes, 256),
  dense("mfma_broadcast", 4, (r) => singles(r, 256), halves, 256, (block) => block & ~3 | 2),
  dense("mfma_permuted", 32, (r) => singles(r, 2048), singles, 64, own, () => 1),
  mfma("mfma_bf16", ONE_WAVE, (r) => [singles(r, 1024), bf16s(r, 256), bf16s(r, 256)], (c, a, b) => {
    multiply(32, c, Array.from(a, fromBf16), Array.from(b, fromBf16));
  }),

  cdna("wave_scan", { tags: ["lanes"] }, (r) => [r.words(2 * ITEMS), r.words(ITEMS)], (out, input) => {
    times(ITEMS, (i) => out.set(i % 64 === 0 ? [input[i], 7] : [out[2 * i - 2] + input[i], out[2 * i - 2]], 2 * i));
  }),
  cdna("lds_dma", { groups: [1], groupSize: [128] }, (r) => [r.words(128), r.words(128), u32(400)], (out, input) => {
    times(128, (i) => out[127 - i] = i < 100 ? input[i] : 0);
  }),
  cdna(
    "dot_products",
    {},
    (r) => [r.ints(3 * ITEMS), r.floats(ITEMS), r.ints(ITEMS), halves(r, 2 * ITEMS)],
    (integers, floats, a, b) =>
      times(ITEMS, (i) => {
        integers.set([8, 4, 16].map((width) => dot(a[i], a[i ^ 1], width, i)), 3 * i);
        floats[i] = i - b[2 * i] * b[2 * (i ^ 1) + 1] - b[2 * i + 1] * b[2 * (i ^ 1)];
      }),
  ),
  cdna(
    "indexed_registers",
    {},
    (r) => [r.words(32 * ITEMS), r.words(32 * ITEMS), u32(21), u32(6)],
    (out, input, from, to) => {
      out.set(input);
      times(ITEMS, (i) => out[32 * i + to] = input[32 * i + from] + 1);
    },
  ),
];

const AFTER_GFX90A: readonly KernelCase[] = [
  dense("mfma_i8", 16, (r) => r.ints(256), bytes, 512),
  mfma(
    "smfmac_f16",
    ONE_WAVE,
    (r) => [singles(r, 256), halves(r, 256), halves(r, 512), sparsePositions(r, 64)],
    (c, a, b, positions) => {
      multiply(16, c, spread(a, positions), b);
    },
  ),
];

/** Within every small format's range, and some so small that they round to 0. */
const narrowable = (r: Random, limit: number) =>
  Float32Array.from({ length: 2 * ITEMS }, () => (r.below(2001) - 1000) / 1000 * limit / 2 ** r.below(18));

const ON_GFX942: readonly KernelCase[] = [
  smallProduct("mfma_fp8", "fp8fnuz", "bf8fnuz"),
  cdna("fnuz", {}, (r) => [r.bytes(4 * ITEMS), r.floats(4 * ITEMS), narrowable(r, 240)], (narrow, wide, input) => {
    const { fp8fnuz, bf8fnuz } = SMALL_FLOATS;
    // There is no -0.
    const codeOf = (values: number[], x: number) => Math.abs(x) <= values[1] / 2 ? 0 : nearestCode(values, x);
    narrow.forEach((code, at) => wide[at] = (at % 4 === 1 ? bf8fnuz : fp8fnuz)[code]);
    narrow.forEach((_, at) => narrow[at] = codeOf(at & 2 ? bf8fnuz : fp8fnuz, input[at >> 2 << 1 | at & 1]));
  }),
];

const ON_GFX950: readonly KernelCase[] = [
  smallProduct("mfma_fp8", "fp8", "bf8"),
  dense("mfma_f16_k32", 16, (r) => singles(r, 256), halves, 512),
  scaledProduct("mfma_fp8_fp4", 16, "fp8", "fp4"),
  scaledProduct("mfma_fp6_bf8", 32, "fp6", "bf8"),
  mfma(
    "smfmac_i8",
    ONE_WAVE,
    (r) => [r.ints(256), bytes(r, 1024), bytes(r, 2048), sparsePositions(r, 256)],
    (c, a, b, positions) => {
      multiply(16, c, spread(a, positions), b);
    },
  ),
  cdna(
    "scaled_conversions",
    {},
    (r) => [r.bytes(4 * ITEMS), r.floats(4 * ITEMS), narrowable(r, 48), f32(4)],
    (narrow, wide, input, scale) => {
      const { fp4, fp8 } = SMALL_FLOATS;
      times(ITEMS, (i) => {
        const [, second, third, fourth] = narrow.subarray(4 * i);
        wide.set([fp4[second & 15], fp4[second >> 4], fp8[third], fp8[fourth]].map((x) => x * scale), 4 * i);
        narrow[4 * i + 2] = nearestCode(fp4, input[2 * i] / scale) | nearestCode(fp4, input[2 * i + 1] / scale) << 4;
      });
    },
  ),
  cdna("swapped_halves", { tags: ["lanes"] }, (r) => [r.words(2 * ITEMS), r.words(2 * ITEMS)], (out, input) => {
    times(
      ITEMS,
      (i) => out.set(i & 32 ? [input[2 * i - 63], input[2 * i + 1]] : [input[2 * i], input[2 * i + 64]], 2 * i),
    );
  }),
];

export const CDNA_CASES: Readonly<Record<string, readonly KernelCase[]>> = {
  gfx90a: ON_ALL,
  gfx942: [...ON_ALL, ...AFTER_GFX90A, ...ON_GFX942],
  gfx950: [...ON_ALL, ...AFTER_GFX90A, ...ON_GFX950],
};
