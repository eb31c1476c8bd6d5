/** Cases for launch shapes, integer arithmetic, control flow and private arrays. */

import { casesOf, f32, ITEMS, times, u32 } from "./define.ts";
import { exactFma } from "./exact.ts";

const launch = casesOf("launch.cl");
const integer = casesOf("integer.cl");
const control = casesOf("control.cl");
const privateArray = casesOf("private.cl");

const long = (x: bigint) => BigInt.asIntN(64, x);
const binary = (x: number) => (x >>> 0).toString(2).padStart(32, "0");
const ones = (x: number | bigint) => x.toString(2).replaceAll("0", "").length;
const reversed = (x: number) => parseInt([...binary(x)].reverse().join(""), 2);
const within = (x: number, low: number, high: number) => Math.min(Math.max(x, low), high);

function settings() {
  const view = new DataView(new ArrayBuffer(16));
  view.setBigInt64(0, -(2n ** 40n) - 5n, true);
  view.setInt32(8, -1234, true);
  view.setInt16(12, -77, true);
  view.setUint8(14, 3);
  view.setInt8(15, -9);
  return { type: "bytes", value: new Uint8Array(view.buffer) } as const;
}

export const INTEGER_CASES = [
  launch("saxpy", { groups: [3] }, (r) => [r.floats(160), r.floats(160), f32(1.7), u32(150)], (y, x, a, n) => {
    times(n, (i) => y[i] = exactFma("f32", a, x[i], y[i]));
  }),
  launch(
    "add_2d",
    { groups: [2, 3], groupSize: [16, 4] },
    (r) => [r.ints(220), r.ints(210), r.ints(210), u32(21), u32(10)],
    (out, a, b, width, height) => {
      times(height, (y) => times(width, (x) => out[y * width + x] = a[y * width + x] + b[x * height + y]));
    },
  ),
  launch("ids_3d", { groups: [2, 2, 2], groupSize: [5, 4, 3] }, (r) => [r.words(480), u32(10), u32(8)], (out) => {
    times(480, (at) => {
      const x = at % 10, y = at / 10 & 7, z = at / 80 | 0;
      out[at] = x % 5 | y % 4 << 4 | z % 3 << 8 | x / 5 << 12 | y / 4 << 16 | z / 3 << 20;
    });
  }),
  launch("grid_stride", {}, (r) => [r.words(310), r.words(301), u32(301)], (out, input, n) => {
    times(n, (i) => out[i] = input[i] * 3 + i);
  }),
  launch("reverse_48", { groupSize: [48] }, (r) => [r.words(96), r.words(96)], (out, input) => {
    times(96, (i) => out[i] = input[i - i % 48 + 47 - i % 48]);
  }),
  launch("halves", {}, (r) => [r.words(ITEMS), r.words(ITEMS), Uint32Array.of(3, 7, 5, 0)], (out, input, trips) => {
    times(ITEMS, (i) => {
      let x = input[i];
      for (let n = trips[i >> 5]; n > 0; n--) x = i & 32 ? x * 5 + n >>> 0 : x ^ x >>> 3 ^ n << 9;
      out[i] = x;
    });
  }),
  launch(
    "by_value",
    {},
    () => [new BigInt64Array(ITEMS), settings(), { type: "i8", value: -3 }, { type: "u16", value: 50000 }],
    (out) => times(ITEMS, (i) => out[i] = -(2n ** 40n) - 5n + BigInt((i * -1234 - 77 >> 3) + 27 + 50000)),
  ),
  launch(
    "narrow_types",
    {},
    (r) => [Int8Array.from(r.ints(ITEMS)), Int16Array.from(r.ints(ITEMS)), r.ints(ITEMS)],
    (bytes, shorts, out) =>
      times(ITEMS, (i) => {
        const b = bytes[i], s = shorts[i];
        [out[i], bytes[i], shorts[i]] = [b * s + (b & 0xff) + (s & 0xffff), s >> 8, b * 129];
      }),
  ),
  launch("wide_vectors", {}, (r) => [r.words(4 * ITEMS), r.words(4 * ITEMS), r.words(3 * ITEMS)], (out, a, b) => {
    times(ITEMS, (i) => times(4, (k) => out[4 * i + k] = a[4 * i + 3 - k] + (k < 3 ? b[3 * i + k] : i)));
  }),

  integer(
    "divide_64",
    {},
    (r) => [
      r.longs(4 * ITEMS),
      r.longs(ITEMS).map((x, i) => i % 5 ? x : x >> 32n),
      r.longs(ITEMS).map((x, i) => x >> BigInt(i % 3 ? i % 60 : 0) | 1n),
    ],
    (out, a, b) =>
      times(ITEMS, (i) => out.set([a[i] / b[i], a[i] % b[i], long(a[i]) / long(b[i]), long(a[i]) % long(b[i])], 4 * i)),
  ),
  integer(
    "divide_32",
    {},
    (r) => [r.words(4 * ITEMS), r.words(ITEMS), r.words(ITEMS).map((x, i) => x >>> i % 32 | 1)],
    (out, a, b) =>
      times(
        ITEMS,
        (i) => out.set([a[i] / b[i], a[i] % 1000003, (a[i] | 0) / (b[i] | 0), (a[i] | 0) % (b[i] | 0)], 4 * i),
      ),
  ),
  integer(
    "bit_tricks",
    {},
    (r) => [r.words(8 * ITEMS), r.words(ITEMS), r.words(ITEMS).map((x, i) => i % 9 ? x >>> i % 7 << i % 5 : 0)],
    (out, a, b) =>
      times(ITEMS, (i) => {
        const x = a[i], y = b[i];
        out.set([
          ones(x) + Math.clz32(y) * 64 + Math.clz32(reversed(y)) * 4096,
          reversed(x),
          x << y | x >>> -y,
          new DataView(a.buffer).getUint32(4 * i, false),
          x & y | ~x & i,
          x << 7 >> 20,
          Number(BigInt(x) * BigInt(y) >> 32n),
          Number(BigInt(x | 0) * BigInt(y | 0) >> 32n),
        ], 8 * i);
      }),
  ),
  integer("hash_64", {}, (r) => [r.longs(ITEMS), r.longs(ITEMS)], (out, input) => {
    times(ITEMS, (i) => {
      let x = BigInt.asUintN(64, (input[i] ^ input[i] >> 31n) * 0x7fb5d329728ea185n);
      x = BigInt.asUintN(64, x + (long(x) >> BigInt(i & 63)) - (x << (x & 63n)));
      out[i] = x < input[i] ? x : x - input[i];
    });
  }),
  integer("saturate", {}, (r) => [r.ints(6 * ITEMS), r.ints(ITEMS), r.ints(ITEMS)], (out, a, b) => {
    times(ITEMS, (i) => {
      const x = a[i], y = b[i];
      out.set([
        within(x + y, -(2 ** 31), 2 ** 31 - 1),
        Math.max((x >>> 0) - (y >>> 0), 0),
        within(x, -1000000, 500000000),
        Math.max(x, y, i),
        (x << 8 >> 8) * (y << 8 >> 8) + i,
        Math.abs(x - y),
      ], 6 * i);
    });
  }),
  integer(
    "packed_shorts",
    {},
    (r) => [new Int16Array(6 * ITEMS), Int16Array.from(r.ints(2 * ITEMS)), Int16Array.from(r.ints(2 * ITEMS))],
    (out, a, b) =>
      times(2 * ITEMS, (k) => {
        const at = 6 * (k >> 1) + (k & 1);
        out[at] = a[k] * b[k] + (a[k] >> 3);
        out[at + 2] = Math.max(a[k], b[k ^ 1]) - b[k];
        out[at + 4] = within(a[k] + b[k], -32768, 32767);
      }),
  ),
  integer(
    "uniform_integers",
    { groups: [3], groupSize: [32] },
    (r) => [r.longs(6), { type: "u64", value: r.longs(1)[0] }, u32(r.below(5000) + 3), u32(11)],
    (out, seed, divisor, rounds) =>
      times(3, (group) => {
        let x = seed + BigInt(group), y: number = divisor;
        times(rounds, () => {
          x = BigInt.asUintN(64, x * 6364136223846793005n + 1442695040888963407n);
          y = y + Math.floor(Number(x >> 33n) / divisor) + ones(x) | 0;
          y = (y ^ (y < 0 ? reversed(y) : y >> 5 & 0x3ff)) >>> 0;
        });
        out.set([x / (BigInt(y) | 1n), BigInt(y)], 2 * group);
      }),
  ),

  control("collatz", {}, (r) => [r.words(ITEMS), r.words(100).map((x) => x % 26 + 1), u32(100)], (out, input, n) => {
    times(n, (i) => {
      out[i] = 0;
      for (let x = input[i]; x !== 1; out[i]++) x = x & 1 ? 3 * x + 1 : x / 2;
    });
  }),
  control("gcd", {}, (r) => [r.words(ITEMS), r.words(ITEMS), r.words(ITEMS).map((x) => x % 9000)], (out, a, b) => {
    const gcd = (x: number, y: number): number => y === 0 ? x : gcd(y, x % y);
    times(ITEMS, (i) => out[i] = gcd(a[i], b[i]));
  }),
  control(
    "binary_search",
    {},
    (r) => [r.ints(ITEMS), r.words(50).map((x, i) => 3 * i + x % 3), r.words(ITEMS).map((x) => x % 160), u32(50)],
    (out, sorted, keys) =>
      times(ITEMS, (i) => {
        const smaller = sorted.filter((x) => x < keys[i]).length;
        out[i] = sorted.includes(keys[i]) ? smaller : ~smaller;
      }),
  ),
  control("nested_loops", {}, (r) => [r.words(ITEMS), r.words(ITEMS)], (out, input) => {
    out.set(input.map((x) => {
      let sum = 0;
      for (let row = 0; row < (x & 7); row++) {
        for (let column = row; column < 9 && !(x >> row & 8); column++) {
          sum += row * column + 1;
          if (sum % 7 === 3) break;
          if (sum > 150) return sum;
        }
      }
      return sum + 1000;
    }));
  }),
  control("interpret", {}, (r) => [r.words(ITEMS), r.bytes(6 * ITEMS), u32(6)], (out, programs, length) => {
    times(ITEMS, (i) => {
      let x = i;
      for (let at = 0; at < length; at++) {
        const code = programs[i * length + at] & 7;
        if (code === 6) at++;
        else x = ([x + 17, x * 3, x ^ x >>> 2, ~x << 1, x << 1][code] ?? x - at) >>> 0;
      }
      out[i] = x;
    });
  }),
  control(
    "mandelbrot",
    { groups: [3, 2], groupSize: [8, 8] },
    (r) => [r.bytes(220), u32(19), u32(11)],
    (out, width, height) =>
      times(width * height, (at) => {
        const cx = at % width * 600 - 8192, cy = Math.floor(at / width) * 800 - 4096;
        let x = 0, y = 0, n = 0;
        for (; n < 24 && x * x + y * y < 4 << 24; n++) [x, y] = [(x * x - y * y >> 12) + cx, (x * y >> 11) + cy];
        out[at] = n;
      }),
  ),

  privateArray(
    "uniform_index",
    {},
    (r) => [r.words(ITEMS), r.words(16 * ITEMS), u32(9), u32(21)],
    (out, input, from, to) => {
      times(ITEMS, (i) => {
        const values = input.slice(16 * i, 16 * i + 16);
        values[to & 15] = values[from & 15] + i;
        out[i] = values[from + to & 15] + values[3] * 3 + values[to & 15] * 5;
      });
    },
  ),
  privateArray("lane_index", {}, (r) => [r.longs(ITEMS), r.longs(16 * ITEMS), r.words(ITEMS)], (out, input, picks) => {
    times(ITEMS, (i) => out[i] = input[16 * i + (picks[i] & 15)] + BigInt(i));
  }),
  privateArray("insertion_sort", { groups: [1] }, (r) => [r.ints(7 * 64), r.ints(7 * 64), u32(7)], (out, input, n) => {
    times(64, (i) => out.set(input.slice(i * n, i * n + n).sort(), i * n));
  }),
  privateArray("byte_counts", { groups: [1] }, (r) => [r.words(64), r.bytes(12 * 64), u32(12)], (out, input, n) => {
    times(64, (i) => {
      const counts = new Uint8Array(256);
      out[i] = input.subarray(i * n, i * n + n).reduce((sum, byte, at) => sum + ++counts[byte & 0xc3] * at, 0);
    });
  }),
];
