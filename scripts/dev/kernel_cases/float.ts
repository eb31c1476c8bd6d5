/** Cases for floating point of every width. */

import type { Random } from "../../../lib/support/random.ts";
import { casesOf, f32, ITEMS, times, u32 } from "./define.ts";
import { exactFma, fromBf16, nearestCode, roundEven, SMALL_FLOATS, toBf16 } from "./exact.ts";

const float = casesOf("float.cl");
const libm = casesOf("libm.cl");
const small = casesOf("small_floats.hip");
const e5m3 = casesOf("e5m3.hip", "gfx1250-only");

const { fround, f16round } = Math;
const SPECIAL = [0, -0, Infinity, -Infinity, NaN, 1, -2.5, 0.5];

/** Ordinary values, then special ones, then some from the whole range of a format that ends at `2^limit`. */
function operands(r: Random, limit: number): number[] {
  const extreme = () => r.between(-1, 1) * 2 ** (r.below(2) ? limit - r.below(limit / 2) - 1 : 8 - limit - r.below(18));
  const mixed = () => r.below(3) ? extreme() : r.between(-8, 8);
  return [
    ...r.reals(48),
    ...Array.from({ length: 16 }, () => SPECIAL[r.below(8)]),
    ...Array.from({ length: 64 }, mixed),
  ];
}

function arithmetic(type: "f16" | "f32" | "f64", limit: number) {
  const Floats = { f16: Float16Array, f32: Float32Array, f64: Float64Array }[type];
  const draw = (r: Random) => new Floats(operands(r, limit));
  // A double has more than twice the bits of the narrower types, so rounding a second time does no harm here.
  return float(`arithmetic_${type}`, {}, (r) => [new Floats(8 * ITEMS), draw(r), draw(r), draw(r)], (out, a, b, c) => {
    times(ITEMS, (i) => {
      const x = a[i], y = b[i], z = c[i];
      const even = roundEven(y) || (1 / y < 0 ? -0 : y - y);
      out.set([x + y, x * -y, exactFma(type, x, y, z), x / y, Math.sqrt(Math.abs(x)), x < y ? z : x - z], 8 * i);
      out.set([Math.floor(x) + even, Math.max(Math.trunc(x), Math.ceil(z))], 8 * i + 6);
    });
  });
}

function longToFloat(n: bigint): number {
  return fround(exactFma("f32", Number(n >> 32n), 2 ** 32, Number(n & 0xffffffffn)));
}

/** Values for the fp8 formats: every other one is a multiple of 1/8, so that ties occur. */
function narrowable(r: Random, low: number, high: number) {
  return r.floats(2 * ITEMS, low, high).map((x, i) => i & 1 ? x / 2 ** r.below(16) : Math.round(x) / 8 || 1);
}

const bf16s = (r: Random, length: number) => Uint16Array.from(r.reals(length), toBf16);
const halves = (r: Random, length: number) => Float16Array.from(r.reals(length));

export const FLOAT_CASES = [
  arithmetic("f16", 16),
  arithmetic("f32", 128),
  arithmetic("f64", 1024),
  float(
    "conversions",
    {},
    (r) => [
      new Float64Array(10 * ITEMS),
      Float64Array.from(r.reals(ITEMS), (x, i) => x * 2 ** (i % 50 - 24)),
      new BigInt64Array(r.longs(ITEMS).buffer).map((n, i) => n >> BigInt(i % 48)),
    ],
    (out, reals, integers) =>
      times(ITEMS, (i) => {
        const x = reals[i], n = integers[i], low = Number(n & 0xffffffffn);
        out.set([fround(x), f16round(fround(x)), x | 0, Math.abs(fround(x)) | 0, Math.trunc(x * 1048576) + 0], 10 * i);
        out.set([longToFloat(n), Number(n), fround(low), low >> 8 & 0xff, f16round(low << 16 >> 16)], 10 * i + 5);
      }),
  ),
  float("classify", {}, (r) => [r.ints(3 * ITEMS), Float32Array.from(operands(r, 128))], (out, input) => {
    input.forEach((x, i) => {
      const size = Math.abs(x), finite = size < Infinity;
      const exponent = finite && size > 0 ? Math.floor(Math.log2(size)) + 1 : 0;
      const rescaled = new Int32Array(Float32Array.of(x * 2 ** (i - 140 - exponent)).buffer)[0];
      const flags = [Number.isNaN(x), size === Infinity, finite && size >= 2 ** -126, x >= 1.5];
      out.set([flags.reduce((bits, flag, bit) => bits | +flag << bit, 0), exponent, finite ? rescaled : 0], 3 * i);
    });
  }),
  float("packed_f16", {}, (r) => [halves(r, 4 * ITEMS), halves(r, 2 * ITEMS), halves(r, 2 * ITEMS)], (out, a, b) => {
    times(2 * ITEMS, (k) => {
      out[2 * k - (k & 1)] = exactFma("f16", a[k], b[k ^ 1], -a[k]);
      out[2 * k - (k & 1) + 2] = f16round(a[k] + (k & 1 ? 2.5 : 1)) * b[k];
    });
  }),
  float(
    "packed_f32",
    {},
    (r) => [r.floats(4 * ITEMS), r.floats(2 * ITEMS), r.floats(2 * ITEMS), f32(0.3)],
    (out, a, b, scale) =>
      times(2 * ITEMS, (k) => {
        out[2 * k - (k & 1)] = exactFma("f32", a[k], b[k ^ 1], -a[k]);
        out[2 * k - (k & 1) + 2] = fround(fround(a[k] + 1) * b[k]) * scale;
      }),
  ),
  float("mixed_dot", {}, (r) => [r.floats(ITEMS), halves(r, 4 * ITEMS), halves(r, 4 * ITEMS)], (out, a, b) => {
    out.fill(0.5);
    times(4 * ITEMS, (k) => out[k >> 2] = exactFma("f32", a[k], b[k], out[k >> 2]));
  }),
  float(
    "uniform_floats",
    { groups: [4], groupSize: [32] },
    (r) => [r.floats(4), f32(r.between(0, 3)), f32(1.61), u32(9)],
    (out, start, rate, rounds) =>
      times(4, (group) => {
        let x = fround(start + group);
        times(rounds, () => {
          x = fround(exactFma("f32", x, rate, fround(0.3)) - Math.floor(x * 0.25));
          if (x > 5) x = fround((x | 0) * fround(0.37));
        });
        out[group] = x;
      }),
  ),

  // OpenCL allows `pow` 16 ulps. Every eighth angle is huge, for the slow path of range reduction.
  libm(
    "functions_f32",
    { tolerance: 2 ** -19 },
    (r) => [r.floats(6 * ITEMS), r.floats(ITEMS).map((x, i) => i % 8 ? x : x * 1e12), r.floats(ITEMS, 0.01, 30)],
    (out, a, b) =>
      a.forEach((x, i) => {
        out.set([Math.sin(x), Math.exp(x), Math.log(b[i]), b[i] ** x, Math.atan2(x, b[i]), Math.tanh(x)], 6 * i);
      }),
  ),
  libm(
    "functions_f64",
    { tolerance: 2 ** -49 },
    (r) => [
      new Float64Array(4 * ITEMS),
      Float64Array.from(r.reals(ITEMS), (x, i) => i % 8 ? x : x * 1e30),
      Float64Array.from(r.reals(ITEMS, 0.01, 30)),
    ],
    (out, a, b) => a.forEach((x, i) => out.set([Math.cos(x), Math.exp(x), Math.log(b[i]), Math.cbrt(x)], 4 * i)),
  ),
  libm(
    "native_functions",
    { tolerance: 2 ** -18 },
    (r) => [r.floats(5 * ITEMS), r.floats(ITEMS), r.floats(ITEMS, 0.01, 30)],
    (out, a, b) =>
      a.forEach((x, i) => out.set([Math.sin(x), Math.cos(x), 2 ** x, Math.log2(b[i]), b[i] ** -0.5], 5 * i)),
  ),

  small(
    "arithmetic_bf16",
    {},
    (r) => [bf16s(r, 3 * ITEMS), bf16s(r, ITEMS), bf16s(r, ITEMS), r.floats(ITEMS)],
    (out, a, b, wide) =>
      times(ITEMS, (i) => {
        out.set([fromBf16(a[i]) + fromBf16(b[i]), fromBf16(a[i]) * fromBf16(b[i]), wide[i]].map(toBf16), 3 * i);
      }),
  ),
  small("packed_bf16", {}, (r) => [bf16s(r, 2 * ITEMS), bf16s(r, 2 * ITEMS), bf16s(r, 2 * ITEMS)], (out, a, b) => {
    times(2 * ITEMS, (k) => out[k] = toBf16(fromBf16(a[k]) * fromBf16(b[k ^ 1])));
  }),
  small("narrow_to_fp8", { tags: ["ocp-fp8"] }, (r) => [r.bytes(4 * ITEMS), narrowable(r, -400, 400)], (out, input) => {
    input.forEach((x, k) => {
      out[2 * k - (k & 1)] = nearestCode(SMALL_FLOATS.fp8, x);
      out[2 * k - (k & 1) + 2] = nearestCode(SMALL_FLOATS.bf8, x);
    });
  }),
  small("widen_fp8", { tags: ["ocp-fp8"] }, (r) => [r.floats(4 * ITEMS), r.bytes(4 * ITEMS)], (out, input) => {
    const { fp8, bf8 } = SMALL_FLOATS;
    times(ITEMS, (i) => {
      out.set([fp8[input[4 * i + 1]], bf8[input[4 * i + 2]], fp8[input[4 * i + 2]], fp8[input[4 * i + 3]]], 4 * i);
    });
  }),

  // With a seed of 0, stochastic rounding truncates.
  e5m3("narrow_to_e5m3", {}, (r) => [r.bytes(4 * ITEMS), narrowable(r, 0, 100000)], (out, input) => {
    const values = SMALL_FLOATS.e5m3;
    times(ITEMS, (i) => {
      const x = input[2 * i], truncated = values.findLastIndex((value) => value <= x);
      out.set([i, truncated, nearestCode(values, x), nearestCode(values, input[2 * i + 1])], 4 * i);
    });
  }),
  e5m3("widen_e5m3", {}, (r) => [r.floats(2 * ITEMS), r.bytes(4 * ITEMS)], (out, input) => {
    times(2 * ITEMS, (k) => out[k] = SMALL_FLOATS.e5m3[input[2 * k - (k & 1) + 1]]);
  }),
];
