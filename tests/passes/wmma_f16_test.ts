import assert from "node:assert/strict";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { checkSite, kernelAround, placeOf, planWith, randomWords, rewritten, runs, SETTINGS } from "./harness.ts";

const WMMA = "v_wmma_f16_16x16x128_bf8_bf8 v[24:27], v[32:47], v[48:63], v[64:67]";
const ROOMY = SETTINGS["registers to spare"];

/** Sets `count` VGPRs from `first` to `word(old value, number)`. */
function fill(data, first, count, word) {
  for (let n = 0; n < 32 * count; n++) {
    const at = placeOf(first + (n >> 5), n & 31);
    data[at] = word(data[at], n);
  }
  return data;
}

const masked = (inputs, c) => fill(randomWords(inputs), 64, 4, c);
const EDGES = [0, 1, 0x3ff, 0x400, 0x401, 0x7bff, 0x7c00].flatMap((bits) => [bits, bits | 0x8000]);

const DATA = {
  "denormal sums": masked(0x93939393, (_, n) => Math.imul(n, 0x9e3779b1) & 0x83ff83ff),
  "sums that overflow": masked(0xdbdbdbdb, (word) => word),
  "zeros, denormals and infinities in C": masked(0, (_, n) => EDGES[n % 14] | EDGES[(n >> 3) % 14] << 16),
};
const MODES = { "the default mode": 0xf0, "FP16_OVFL": 0x8000f0, "flushing and rounding down": 0x0a };

for (const [modeName, mode] of Object.entries(MODES)) {
  const early = `s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 24), ${mode}`;
  for (const [name, data] of Object.entries(DATA)) {
    Deno.test(`an f16 WMMA keeps ${name}, under ${modeName}`, async () => {
      await checkSite({ early, code: WMMA, data }, ROOMY);
    });
  }

  Deno.test(`an f16 WMMA keeps NaN, under ${modeName}`, async () => {
    const { bytes } = await rewritten(kernelAround({ early, code: WMMA }, ROOMY));
    const { out } = runs(bytes, "a0", { data: masked(0, () => 0x7c01fe00) });
    const word = out[placeOf(24, 0)];
    assert.ok((word & 0x7fff) > 0x7c00 && (word >>> 16 & 0x7fff) > 0x7c00, word.toString(16));
  });
}

Deno.test("the K split of an f16 WMMA is close, and not exact", async () => {
  const source = kernelAround({ code: WMMA }, ROOMY);
  const { bytes } = await rewritten(source, planWith({ optIn: ["wmma-k-split"] }));
  const halves = ({ out }) => new Float16Array(out.buffer, 4 * placeOf(24, 0), 256);
  const [exact, split] = [runs(source, "b0"), runs(bytes, "a0")].map(halves);
  assert.notDeepEqual(split, exact);
  assert.ok(exact.every((value, n) => Math.abs(value - split[n]) < 2 ** -8));
});

Deno.test("f16 WMMAs in a row share dead VGPRs, and park SGPRs in them", async () => {
  const code = [WMMA, WMMA, "v_mov_b32 v200, v20", WMMA, "v_add_nc_u32 v21, v21, v200"];
  const setting = { ...SETTINGS["every register live"], banks: 0, deadVgprs: [200, 216] };
  for (const { sites } of await checkSite({ code }, setting)) {
    const loans = sites.filter(({ pass }) => pass === "wmma-k128")
      .map(({ borrowed }) => borrowed.map(({ registers, source }) => `${source} ${registers}`).join());
    assert.deepEqual(loans, [200, 200, 202].map((v) => `dead v[${v}:${v + 9}],spill s0,spill s1`));
  }
});

Deno.test("an f16 WMMA takes each kind of inline constant as C", async () => {
  // With A and B zero, D is C. The bits are those for which LLVM picks each constant.
  const constants = {
    "1.0": 0x3c00,
    "-0.5": 0xb800,
    "-4.0": 0xc400,
    "0.15915494": 0x3118,
    "3": 3,
    "64": 64,
    "-1": NaN,
  };
  for (const [constant, bits] of Object.entries(constants)) {
    const { bytes } = await rewritten(kernelAround({ code: WMMA.replace("v[64:67]", constant) }, ROOMY));
    const word = runs(bytes, "a0", { data: randomWords(0) }).out[placeOf(27, 31)];
    if (Number.isNaN(bits)) assert.ok((word & 0x7fff) > 0x7c00 && (word >>> 16 & 0x7fff) > 0x7c00);
    else assert.equal(word, bits * 0x10001, constant);
  }
});

Deno.test("a replacement that raises floating-point exceptions is refused where they are watched", async () => {
  const read = "s_getreg_b32 s20, hwreg(HW_REG_WAVE_EXCP_FLAG_USER)";
  const codesOf = async (site, setting) =>
    (await rewriteObject(kernelAround(site, setting))).refusals.map(({ code }) => code);
  assert.deepEqual(await codesOf({ code: [WMMA, read] }, ROOMY), ["no-lowering"]);
  assert.deepEqual(await codesOf({ code: WMMA, kernel: { descriptor: { rsrc2: 0x8000085 } } }, ROOMY), ["no-lowering"]);
  const convert = ["v_cvt_pk_fp8_f32 v20.l, v21, v22 clamp", read];
  assert.deepEqual(await codesOf({ code: convert }, ROOMY), []);
  assert.deepEqual(await codesOf({ code: convert.toReversed() }, SETTINGS["every register live"]), [
    "no-scratch-sgpr",
  ]);
});
