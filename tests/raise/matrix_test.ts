/** Matrix products on targets other than gfx1250, against the emulator's gfx1250 and against the host. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { PortComparer } from "../../lib/verify/port/compare.ts";
import { Random } from "../../lib/support/random.ts";
import { casesIn, kernelCase, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { SMALL_FLOATS, toBf16 } from "../../scripts/dev/kernel_cases/exact.ts";
import { assertSameRows, CDNA, ELSEWHERE, ITEMS, pack, ROW_WORDS, times } from "./matrix_support.ts";
import {
  failureOf,
  GFX1250,
  inPairs,
  IS_THOROUGH,
  nameOf,
  program,
  transpiled,
  transpilerTest,
  WAVE32,
  WAVE64,
} from "./support.ts";

const BITS = { f32: 32, i32: 32, f16: 16, bf16: 16, fp8: 8, bf8: 8, iu8: 8, fp6: 6, bf6: 6, fp4: 4 };
const EDGES = {
  32: [1, 0x807fffff, 0x7f800000],
  8: [0x7f, 0xff, 0x80, 0x7e, 0x7c, 0xfc, 0x7b, 0x78, 1, 0x87],
  16: [1, 0x7c00, 0xff80, 0x83ff, 0x7fff],
};
const bitsOf = (Wide, Narrow, value) => new Narrow(Wide.of(value).buffer)[0];

/** A code whose sums are exact in any order. */
function tame(random, type) {
  const value = (random.below(17) - 8) / 2;
  if (type === "i32") return [0x7fffff00, 0x80000100, random.word()][random.below(3)];
  if (type === "f32") return bitsOf(Float32Array, Uint32Array, value);
  if (type === "f16") return bitsOf(Float16Array, Uint16Array, value);
  if (type === "bf16") return toBf16(value);
  if (type === "iu8") return random.below(256);
  const code = SMALL_FLOATS[type].indexOf(value);
  return code < 0 ? tame(random, type) : code;
}

function anyCode(random, type) {
  const edges = EDGES[BITS[type]];
  return edges && random.below(2) ? edges[random.below(edges.length)] : random.word() >>> 32 - BITS[type];
}

/**
 * A is in v16, B in v32, C in v48, and scales or sparse positions in v64. With `wild`, that side has any code at all,
 * scales included, but only one in each row, and C is 0.
 */
function inputFor({ types, scales = [0x7e, 0x7f, 0x80], isSparse }, random, wild) {
  const input = new Uint32Array(ITEMS * ROW_WORDS);
  times(ITEMS, (item) => {
    const put = (at, type, code) => input.set(pack(times(512 / BITS[type], code), BITS[type]), item * ROW_WORDS + at);
    for (const side of [0, 1]) {
      const type = types[side],
        chosen = item >> 4 & 1 ^ item & 1 ? -1 : random.below(type === "f32" ? 2 : 256 / BITS[type] | 0);
      put(16 * side, type, (n) => side !== wild ? tame(random, type) : n === chosen ? anyCode(random, type) : 0);
    }
    put(32, types[2], () => wild === undefined ? tame(random, types[2]) : 0);
    const nibble = () => [0x4, 0x8, 0xc, 0x9, 0xd, 0xe][random.below(6)];
    const scale = () => wild === undefined ? scales[random.below(scales.length)] : random.below(256);
    put(48, "iu8", () => isSparse ? nibble() | nibble() << 4 : scale());
  });
  return input;
}

const v = (first, count) => `v[${first}:${first + count - 1}]`;

function product(name, types, modifiers = "", { addend, scaleOperands, scales } = {}) {
  const [, rows, depth] = /(\d+)x16x(\d+)/.exec(name).map(Number), isSparse = name.startsWith("swmmac");
  const result = /_(b?f16|f32|i32)/.exec(name)[1];
  const a = v(16, rows * depth * BITS[types[0]] / (isSparse ? 2048 : 1024)), b = v(32, depth * BITS[types[1]] / 64);
  const third = isSparse ? depth === 64 ? "v64" : v(64, 2) : addend ?? v(48, rows * BITS[types[2]] / 64);
  const operands = [v(48, rows * BITS[result] / 64), a, b, third, ...scaleOperands ? [scaleOperands] : []];
  // When part of a sum underflows, the sign of the zero depends on the order of summation, which is unpublished.
  const ignoresSignOfZero = types[0] === "f32";
  return { body: `v_${name} ${operands.join(", ")} ${modifiers}`, types, result, scales, isSparse, ignoresSignOfZero };
}

function selected(prefix, a, b, modifiers, options) {
  const formats = `matrix_a_fmt:MATRIX_FMT_${a.toUpperCase()} matrix_b_fmt:MATRIX_FMT_${b.toUpperCase()}`;
  return product(`wmma${prefix}_f32_16x16x128_f8f6f4`, [a, b, "f32"], `${formats} ${modifiers}`, options);
}

/** A product keeps denormals whatever MODE says. */
const flushing = (trial) => ({ ...trial, body: `s_denorm_mode 0\n${trial.body}` });

const PRODUCTS = [
  product("wmma_f32_16x16x32_f16", ["f16", "f16", "f32"], "neg_lo:[0,0,1] neg_hi:[0,0,1]"),
  product("wmma_f32_16x16x32_bf16", ["bf16", "bf16", "f32"], "", { addend: "1.0" }),
  product("wmma_f16_16x16x32_f16", ["f16", "f16", "f16"], "neg_lo:[0,0,1]"),
  product("wmma_bf16_16x16x32_bf16", ["bf16", "bf16", "bf16"]),
  product("wmma_bf16f32_16x16x32_bf16", ["bf16", "bf16", "f32"]),
  flushing(product("wmma_f32_16x16x4_f32", ["f32", "f32", "f32"])),
  product("wmma_f32_16x16x64_fp8_bf8", ["fp8", "bf8", "f32"]),
  product("wmma_f16_16x16x64_bf8_fp8", ["bf8", "fp8", "f16"], "", { addend: "1.0" }),
  product("wmma_i32_16x16x64_iu8", ["iu8", "iu8", "i32"]),
  product("wmma_i32_16x16x64_iu8", ["iu8", "iu8", "i32"], "neg_lo:[0,1,0] clamp"),
  product("wmma_i32_16x16x64_iu8", ["iu8", "iu8", "i32"], "neg_lo:[1,1,0]"),
  product("swmmac_f32_16x16x64_bf16", ["bf16", "bf16", "f32"]),
  selected("", "bf6", "bf8", ""),
  selected("_scale", "fp8", "fp6", "matrix_a_scale:MATRIX_SCALE_ROW1", { scaleOperands: "v64, v65" }),
  flushing(selected("_scale", "fp4", "bf8", "", { scaleOperands: "s8, 0" })),
  selected(
    "_scale16",
    "fp4",
    "fp4",
    "matrix_a_scale_fmt:MATRIX_SCALE_FMT_E4M3 matrix_b_scale_fmt:MATRIX_SCALE_FMT_E4M3",
    {
      scaleOperands: "v[64:65], v[66:67]",
      scales: [0x30, 0x38, 0x3c],
    },
  ),
];

transpilerTest(
  "matrix products keep their modifiers, their special values and their range on every target",
  async () => {
    const random = new Random(Number(Deno.env.get("HOTSWAP_SEED") ?? 1));
    const trials = PRODUCTS.map((each) => ({
      ...each,
      inputs: [undefined, 0, 1].map((wild) => inputFor(each, random, wild)),
    }));
    if (IS_THOROUGH) return await assertSameRows(trials, [GFX1250, ...ELSEWHERE]);
    for (const [turn, target] of [...CDNA, WAVE32].entries()) {
      await assertSameRows(trials.filter((_, n) => n % 3 === turn), [target]);
    }
    await assertSameRows(trials.filter(({ body }) => body.includes("s8")), [GFX1250, { to: "gfx950" }]);
  },
);

transpilerTest("an 8-bit sparse product is kept on gfx1250, and refused elsewhere", async () => {
  const trial = product("swmmac_f32_16x16x128_bf8_bf8", ["bf8", "bf8", "f32"]);
  await assertSameRows([{ ...trial, inputs: [inputFor(trial, new Random(1))] }], [GFX1250]);
  for (const target of ELSEWHERE) {
    assert.match(failureOf(program(`.kernel k vgprs=72\n${trial.body}\ns_endpgm`), target).detail, /8-bit sparse/);
  }
});

const ACCUMULATE = "v_wmma_f32_16x16x32_f16 v[48:55], v[16:23], v[32:39], v[48:55]";
const WAVE_NUMBER = "s_bfe_u32 s9, ttmp8, 0x50019";
const loop = (count, body) => `${count}\nagain:\n${body}\ns_sub_co_u32 s9, s9, 1\ns_cbranch_scc0 again`;

const FLOWS = [
  loop("s_mov_b32 s9, 4", ACCUMULATE),
  loop(WAVE_NUMBER, ACCUMULATE),
  loop("s_mov_b32 s9, 4", `s_bitcmp1_b32 s9, 0\ns_cbranch_scc1 skip\n${ACCUMULATE}\nskip:`),
  loop("s_mov_b32 s9, 2", `${ACCUMULATE}\n.repeat 8, v_nop\nv_add_f32 v52, v48, v52\n.repeat 8, v_nop`),
  `${WAVE_NUMBER}\ns_bitcmp1_b32 s9, 0\ns_cbranch_scc0 skip\n${ACCUMULATE}\nskip:`,
  `${WAVE_NUMBER}\ns_bitcmp1_b32 s9, 0\ns_cbranch_scc0 other\n${ACCUMULATE}\ns_barrier_signal -1\ns_barrier_wait -1
   s_branch skip\nother:\ns_barrier_signal -1\ns_barrier_wait -1\nskip:\n${ACCUMULATE}`,
  // A half that mirrored the other would add twice.
  `${ACCUMULATE}\nv_lshlrev_b32 v3, 2, v0\nds_store_b32 v3, v0\nds_add_u32 v3, v0\nds_load_b32 v63, v3\ns_wait_dscnt 0`,
];

transpilerTest("a wave64 multiplies for one half, for both, and for halves that have parted", async () => {
  const [plain] = PRODUCTS, inputs = [inputFor(plain, new Random(3))];
  const trials = FLOWS.map((body, n) => ({ ...plain, inputs, body: body.replace(/again|skip|other/g, `$&${n}`) }));
  await assertSameRows(trials, [WAVE64, ...CDNA], [32, 96]);
});

transpilerTest("a GEMM and attention give the host's answers on each target's matrix unit", async () => {
  const [path] = kernelCase("tiled_gemm").objects;
  await inPairs([WAVE32, ...CDNA], async (target) => {
    const bytes = await transpiled(Deno.readFileSync(path), target);
    for (const testCase of casesIn(path)) {
      let products = 0;
      const trace = (_, { opcode }) => products += /^v_(mfma|wmma)/.test(opcode.name);
      const { failure, hazards } = runCase(bytes, testCase, { trace });
      assert.deepEqual([failure, hazards], [undefined, []], nameOf(target));
      const multiplications = testCase.kernel === "attention" ? 2 * 64 * 128 * 64 : 64 * 128 * 256;
      assert.equal(products, multiplications / 256 / (target.to === "gfx950" ? 32 : 16), nameOf(target));
    }
  });
});

transpilerTest("scaled blocks that overflow f32 may still cancel", async () => {
  const trial = selected("_scale", "fp4", "fp4", "", { scaleOperands: "v64, v65", scales: [0xbe, 0xbf] });
  await assertSameRows([{ ...trial, inputs: [inputFor(trial, new Random(5))] }], [{ to: "gfx942" }]);
});

transpilerTest("the check of an output excuses a product's rounding, but not a wrong product", async () => {
  const source = Deno.readFileSync(kernelCase("wmma_f16").objects[0]);
  const bytes = await transpiled(source, { ...WAVE32, kernels: ["wmma_f16"] });
  const statusOf = () => new PortComparer(readCodeObject(source), readCodeObject(bytes), {}).compare("wmma_f16").status;
  assert.equal(statusOf(), "same");
  const words = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length >> 2), WMMA_F32_F16 = 0xcc40;
  const NEGATE_A = 1 << 29;
  words[words.findIndex((word) => word >>> 16 === WMMA_F32_F16) + 1] ^= NEGATE_A;
  assert.equal(statusOf(), "different");
});
