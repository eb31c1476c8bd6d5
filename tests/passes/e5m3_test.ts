import assert from "node:assert/strict";
import { kernelAround, placeOf, randomWords, rewritten, runs } from "./harness.ts";

const NAN = 0xff;
const LARGEST = 0xfe;

const view = new DataView(new ArrayBuffer(4));
const floatOf = (bits) => (view.setUint32(0, bits), view.getFloat32(0));
const bitsOf = (float) => (view.setFloat32(0, float), view.getUint32(0));

/** The last, 122880, is no E5M3 number. It is where a value rounds to when it overflows. */
const VALUES = Array.from(
  { length: 256 },
  (_, code) => code < 8 ? code * 2 ** -17 : (1 + code % 8 / 8) * 2 ** (Math.floor(code / 8) - 15),
);

function nearestEven(bits, saturates) {
  const size = Math.abs(floatOf(bits));
  if (Number.isNaN(size)) return NAN;
  const distance = (code) => Math.abs(VALUES[code] - Math.min(size, VALUES[NAN]));
  let best = 0;
  for (let code = 1; code <= NAN; code++) {
    if (distance(code) < distance(best) || (distance(code) === distance(best) && code % 2 === 0)) best = code;
  }
  return best === NAN && saturates ? LARGEST : best;
}

/** Rounds up when the seed, as a fraction of one step, reaches the next value. */
function stochastic(bits, seed, saturates) {
  const size = Math.abs(floatOf(bits));
  if (Number.isNaN(size)) return NAN;
  if (size < VALUES[1] / 2) return 0;
  const below = VALUES.findLastIndex((value) => value <= size);
  const goesUp = below < NAN && (size - VALUES[below]) / (VALUES[below + 1] - VALUES[below]) + seed / 2 ** 32 >= 1;
  const code = below + Number(goesUp);
  return code === NAN && saturates ? LARGEST : code;
}

const BOUNDARIES = VALUES.slice(1).map((value, below) => (value + VALUES[below]) / 2);
const MAGNITUDES = [
  ...[...VALUES.slice(1), ...BOUNDARIES].flatMap((value) => [-1, 0, 1].map((ulps) => bitsOf(value) + ulps)),
  // Each exponent, so zero, denormals, infinity and NaNs too.
  ...Array.from({ length: 256 }, (_, exponent) => [0, 1, 0x7fffff].map((fraction) => exponent << 23 | fraction)).flat(),
];
const INPUTS = [...MAGNITUDES, ...MAGNITUDES.map((bits) => bits + 2 ** 31)];

const FIRST = 16;
const BATCH = 48;

/** Runs the rewrite of `convert(x, y)` on A0 for each pair of inputs, and gives what it leaves in `x`. */
async function converted(convert, pairs, { mode, sgprs }) {
  const code = Array.from({ length: BATCH }, (_, n) => convert(`v${FIRST + 2 * n}`, `v${FIRST + 2 * n + 1}`));
  const early = `s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 24), ${mode}`;
  const source = kernelAround({ early, code }, { vgprs: 128, sgprs });
  const { bytes, sites } = await rewritten(source);
  assert.equal(sites.filter(({ pass }) => pass === "fp8-e5m3").length, BATCH);
  const place = (n, second = 0) => placeOf(FIRST + 2 * (n >> 5) + second, n & 31);
  const results = [];
  while (results.length < pairs.length) {
    const batch = pairs.slice(results.length, results.length + 32 * BATCH);
    const data = randomWords();
    batch.forEach((pair, n) => pair.forEach((bits, second) => data[place(n, second)] = bits));
    const { out } = runs(bytes, "a0", { data });
    results.push(...batch.map((_, n) => out[place(n)]));
  }
  return results;
}

function assertEach(pairs, results, expected) {
  pairs.forEach((pair, n) => assert.equal(results[n], expected(...pair) >>> 0, pair.map((x) => x.toString(16)).join()));
}

const FP16_OVFL = 1 << 23;
/** The default; and rounding up, with denormals flushed. */
const FLOAT_MODES = [0xf0, 0x05];

Deno.test("the reference gives the known answers", () => {
  const known = {
    0x3f880000: 0x78,
    0x3f980000: 0x7a,
    0x3f880001: 0x79,
    0xbf800000: 0x78,
    0x36800000: 0,
    0x36800001: 1,
  };
  for (const [bits, code] of Object.entries(known)) assert.equal(nearestEven(+bits, false), code);
  assert.deepEqual([0x47880000, 0x47e80000, 0x47e80001].map((bits) => nearestEven(bits, false)), [0xf8, 0xfe, 0xff]);
  assert.deepEqual([0xbfffffff, 0xc0000000].map((seed) => stochastic(0x3f840000, seed, false)), [0x78, 0x79]);
});

for (const saturates of [false, true]) {
  for (const [sgprs, floatMode] of [[48, FLOAT_MODES[0]], [106, FLOAT_MODES[1]]]) {
    const setting = { mode: floatMode | (saturates ? FP16_OVFL : 0), sgprs };
    const name = `MODE ${setting.mode.toString(16)} and ${sgprs} live SGPRs`;

    Deno.test(`the E5M3 pack rounds to nearest even, with ${name}`, async () => {
      const pairs = INPUTS.map((bits, n) => [bits, INPUTS.at(-1 - n)]);
      const results = await converted((x, y) => `v_cvt_pk_fp8_f32 ${x}.l, ${x}, ${y} clamp`, pairs, setting);
      assertEach(pairs, results, (x, y) => x & 0xffff0000 | nearestEven(y, saturates) << 8 | nearestEven(x, saturates));
    });

    Deno.test(`the stochastic E5M3 conversion carries when the seed says, with ${name}`, async () => {
      const pairs = MAGNITUDES.flatMap((bits) => [0, 0x7fffffff, 0x80000000, 0xffffffff].map((seed) => [bits, seed]));
      const results = await converted((x, y) => `v_cvt_sr_fp8_f32 ${x}, ${x}, ${y} byte_sel:3 clamp`, pairs, setting);
      assertEach(pairs, results, (x, seed) => x & 0xffffff | stochastic(x, seed, saturates) << 24);
    });

    Deno.test(`every E5M3 code widens exactly from each byte, with ${name}`, async () => {
      for (const byte of [0, 1, 2, 3]) {
        const pairs = VALUES.map((_, code) => [(0x5aa55aa5 & ~(0xff << 8 * byte) | code << 8 * byte) >>> 0, code]);
        const results = await converted((x) => `v_cvt_f32_fp8 ${x}, ${x} byte_sel:${byte} clamp`, pairs, setting);
        assertEach(pairs, results, (_, code) => code === NAN ? 0x7fa3d000 : bitsOf(VALUES[code]));
      }
    });
  }
}
