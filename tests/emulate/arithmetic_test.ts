import assert from "node:assert/strict";
import fc from "fast-check";
import { fma64, fmaNarrow, ldexp, multiplyHigh, Rounding, sumToOdd } from "../../lib/emulate/arithmetic.ts";
import { BF16, BF8_FNUZ, E5M3, F16, F32, FORMATS, FP8, FP8_FNUZ } from "../../lib/emulate/formats.ts";
import { exactFma, fromBf16, nearestCode, SMALL_FLOATS } from "../../scripts/dev/kernel_cases/exact.ts";

const RUNS = { seed: 1250, numRuns: 3000 };
const moderate = fc.tuple(fc.integer(), fc.integer(), fc.integer({ min: -90, max: 30 }))
  .map(([high, low, exponent]) => (high + low / 2 ** 32) * 2 ** exponent);

Deno.test("fma64() rounds once", () => {
  const any = fc.oneof(fc.double(), moderate);
  fc.assert(fc.property(any, any, any, (a, b, c) => assert.equal(fma64(a, b, c), exactFma("f64", a, b, c))), RUNS);
  fc.assert(fc.property(any, any, (a, b) => assert.equal(fma64(a, b, -a * b), exactFma("f64", a, b, -a * b))), RUNS);
});

Deno.test("fmaNarrow() survives a second rounding, where a sum in doubles does not", () => {
  const [a, b, c] = [1 + 2 ** -12, 1 + 2 ** -12, 2 ** -80];
  assert.notEqual(Math.fround(a * b + c), exactFma("f32", a, b, c));
  assert.equal(Math.fround(fmaNarrow(a, b, c)), exactFma("f32", a, b, c));
  fc.assert(
    fc.property(fc.float(), fc.float(), fc.float(), (a, b, c) => {
      assert.equal(Math.fround(fmaNarrow(a, b, c)), exactFma("f32", a, b, c));
    }),
    RUNS,
  );
});

Deno.test("sumToOdd() keeps a tiny term for directed rounding", () => {
  assert.equal(F32.encode(sumToOdd(1, 2 ** -100), Rounding.Up), 0x3f800001);
  assert.equal(F32.encode(sumToOdd(1, -(2 ** -100)), Rounding.TowardZero), 0x3f7fffff);
});

Deno.test("ldexp() rounds denormal results once", () => {
  fc.assert(
    fc.property(fc.double(), fc.integer({ min: -1000, max: 1000 }), (x, n) => assert.equal(ldexp(x, n), x * 2 ** n)),
    RUNS,
  );
  assert.deepEqual([1, 1.5, 3].map((x) => ldexp(x, -1075)), [0, 5e-324, 1e-323]);
});

Deno.test("multiplyHigh() agrees with big integers", () => {
  const word = fc.integer({ min: -(2 ** 31), max: 2 ** 32 - 1 });
  fc.assert(fc.property(word, word, (a, b) => multiplyHigh(a, b) === Number(BigInt(a) * BigInt(b) >> 32n)), RUNS);
});

Deno.test("FloatFormat decodes and encodes every 16-bit code as the host does", () => {
  const halves = new Float16Array(Uint16Array.from({ length: 0x10000 }, (_, code) => code).buffer);
  for (let code = 0; code < 0x10000; code++) {
    for (const [format, value] of [[F16, halves[code]], [BF16, fromBf16(code)]]) {
      if (!Object.is(format.decode(code), value) || !Number.isNaN(value) && format.encode(value) !== code) {
        assert.fail(code);
      }
    }
  }
});

Deno.test("FloatFormat.encode() rounds to nearest even as the host does", () => {
  fc.assert(
    fc.property(fc.oneof(fc.double(), moderate), (x) => {
      assert.equal(F32.decode(F32.encode(x)), Math.fround(x));
      assert.equal(F16.decode(F16.encode(x)), Math.f16round(x));
    }),
    RUNS,
  );
});

Deno.test("FloatFormat.encode() brackets a value in the directed modes", () => {
  fc.assert(
    fc.property(moderate, (x) => {
      const [up, down, inwards] = [Rounding.Up, Rounding.Down, Rounding.TowardZero].map((mode) => F16.encode(x, mode));
      assert.ok(F16.decode(down) <= x && x <= F16.decode(up));
      assert.equal(Math.abs(up - down), Math.f16round(x) === x ? 0 : 1);
      assert.equal(inwards, x < 0 ? up : down);
    }),
    RUNS,
  );
});

Deno.test("FloatFormat agrees with a search of each small format, on both sides of every boundary", () => {
  for (const [name, values] of Object.entries(SMALL_FLOATS)) {
    const format = { ...FORMATS, e5m3: E5M3, fp8fnuz: FP8_FNUZ, bf8fnuz: BF8_FNUZ }[name];
    assert.deepEqual(values.map((_, code) => format.decode(code)), values);
    values.forEach((value, code) => {
      const middle = (value + values[code + 1]) / 2;
      if (!Number.isFinite(middle) || Math.abs(values[code + 1]) < Math.abs(value)) return;
      for (const x of [middle * (1 - 2 ** -30), middle, middle * (1 + 2 ** -30)]) {
        assert.equal(format.encode(x), nearestCode(values, x), `${name} ${x}`);
      }
    });
  }
});

Deno.test("FloatFormat.encode() overflows as each format does", () => {
  const overflow = (format, x) => [false, true].map((saturates) => format.encode(x, Rounding.NearestEven, saturates));
  assert.deepEqual(overflow(F16, 1e9), [0x7c00, 0x7bff]);
  assert.deepEqual(overflow(F16, -Infinity), [0xfc00, 0xfc00]);
  assert.deepEqual(overflow(FP8, Infinity), [0x7f, 0x7e]);
  assert.deepEqual(overflow(FORMATS.bf8, -1e9), [0xfc, 0xfb]);
  assert.deepEqual(overflow(FORMATS.fp4, 100), [7, 7]);
  assert.deepEqual(overflow(E5M3, 118785), [0xff, 0xfe]);
});

Deno.test("FloatFormat.encodeStochastic() carries exactly where the seed fills the last place", () => {
  assert.deepEqual([0xbfffffff, 0xc0000000].map((seed) => E5M3.encodeStochastic(1.03125, seed, false)), [0x78, 0x79]);
});
