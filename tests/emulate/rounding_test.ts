import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { Random } from "../../lib/support/random.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { bitsOf, lanes, ran, row } from "./support.ts";

/** Each instruction, and the same in C on `a`, `b`, `c` and the integer `n`. Narrow operands are the high words. */
const OPERATIONS = [
  ["v_add_f64 v[10:11], v[2:3], v[4:5]", "a + b"],
  ["v_mul_f64 v[10:11], v[2:3], v[4:5]", "a * b"],
  ["v_fma_f64 v[10:11], v[2:3], v[4:5], v[6:7]", "fma(a, b, c)"],
  ["v_div_fmas_f64 v[10:11], v[2:3], v[4:5], v[6:7]", "fma(a, b, c)"],
  ["v_ldexp_f64 v[10:11], v[2:3], v8", "(double) ldexpl(a, n)"],
  ["v_fract_f64 v[10:11], v[2:3]", "a - floor(a) == 1 ? 0x1.fffffffffffffp-1 : a - floor(a)"],
  ["v_cvt_f32_f64 v10, v[2:3]", "(float) a"],
  ["v_add_f32 v10, v3, v5", "high(a) + high(b)"],
  ["v_subrev_f32 v10, v3, v5", "high(b) - high(a)"],
  ["v_mul_f32 v10, v3, v5", "high(a) * high(b)"],
  ["v_fma_f32 v10, v3, v5, v7", "fmaf(high(a), high(b), high(c))"],
];

/** Reads rows of four doubles. For each mode in MODE's order, and each operation, it writes every row's result. */
const HOST = `
#include <fenv.h>
#include <math.h>
#include <stdio.h>
static float high(double x) { return ((float *) &x)[1]; }
static double rows[1024][4];
int main(void) {
  int count = fread(rows, sizeof *rows, 1024, stdin), modes[] = { FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };
  for (int mode = 0; mode < 4; mode++) {
    fesetround(modes[mode]);
    ${
  OPERATIONS.map(([, expression]) =>
    `for (int i = 0; i < count; i++) {
      double a = rows[i][0], b = rows[i][1], c = rows[i][2];
      int n = rows[i][3];
      double result = ${expression};
      fwrite(&result, 8, 1, stdout);
    }`
  ).join("\n")
}
  }
}`;

/** Every pair of edge values, then random operands of which many cancel, overflow or underflow. */
function operandRows() {
  const random = new Random(9), edges = [0, -0, 1, -1, 2 ** -53, 5e-324, Number.MAX_VALUE, -Infinity];
  const near = (exponent) => (random.word() / 2 ** 31 - 1 + random.word() / 2 ** 64) * 2 ** exponent;
  const exponent = () => [0, 0, 0, -30, 60, -540, 515, -1040, 1023][random.below(9)];
  return [
    ...edges.flatMap((a) => edges.flatMap((b) => [[a, b, -a * b, -1075], [a, b, 0, 2200]])),
    ...Array.from({ length: 384 }, (_, index) => {
      const a = near(exponent()), b = near(exponent());
      return [a, b, index % 4 === 0 ? -a * b : near(exponent()), random.below(2400) - 1200];
    }),
  ];
}

llvmTest("Wave rounds in each direction as the host does", () => {
  const rows = operandRows(), input = Float64Array.from(rows.flat()), words = new Int32Array(input.buffer);
  const host = Deno.makeTempFileSync();
  let expected;
  try {
    const flags = "-x c - -O0 -frounding-math -fno-builtin -ffp-contract=off -lm -o".split(" ");
    assert.equal(llvm("clang", [...flags, host], HOST).stderr, "");
    expected = new Float64Array(new Uint8Array(spawnSync(host, { input }).stdout).buffer);
  } finally {
    Deno.removeSync(host);
  }
  assert.equal(expected.length, 4 * OPERATIONS.length * rows.length);

  let next = 0;
  for (const mode of [0, 1, 2, 3]) {
    for (const [text] of OPERATIONS) {
      for (let first = 0; first < rows.length; first += 32) {
        const registers = { v8: (lane) => rows[first + lane][3] };
        for (let word = 0; word < 6; word++) registers[`v${2 + word}`] = (lane) => words[8 * (first + lane) + word];
        const wave = ran(`s_round_mode ${5 * mode}\n${text}`, registers), low = row(wave, 10), high = row(wave, 11);
        for (let lane = 0; lane < 32; lane++) {
          const { buffer } = Uint32Array.of(low[lane], high[lane]);
          const [found] = text.includes("v[10:11]") ? new Float64Array(buffer) : new Float32Array(buffer);
          assert.equal(found, expected[next++], `${text} in mode ${mode}, on ${rows[first + lane]}`);
        }
      }
    }
  }
});

Deno.test("Wave gives -0 for x - x only when rounding down, in every form", () => {
  const forms = [
    ["s_sub_f32 s0, s2, s2\nv_mov_b32 v10, s0", 0x80000000],
    ["s_mov_b32 s0, -1.0\ns_fmac_f32 s0, s2, s2\nv_mov_b32 v10, s0", 0x80000000],
    ["v_sub_f16 v10.l, v2.h, v2.h", 0x8000],
    ["v_pk_add_f16 v10, v2, v2 neg_lo:[0,1] neg_hi:[0,1]", 0x80008000],
    ["v_dual_sub_f32 v10, v2, v2 :: v_dual_mov_b32 v11, v3", 0x80000000],
    ["v_fma_mixlo_f16 v10, v2, v2, -v2", 0x8000],
  ];
  for (const [text, negativeZero] of forms) {
    for (const mode of [0, 1, 2, 3]) {
      const wave = ran(`s_round_mode ${5 * mode}\n${text}`, { s2: bitsOf(1), v2: bitsOf(1) });
      assert.deepEqual(row(wave, 10), lanes(() => mode === 2 ? negativeZero : 0), `${text} in mode ${mode}`);
    }
  }
});

Deno.test("Wave rounds f64 by its own field of MODE", () => {
  const lowWord = (mode) =>
    row(ran(`s_round_mode ${mode}\nv_add_f64 v[10:11], 1.0, v[2:3]`, { v3: 0x3ca00000 }), 10)[0];
  assert.deepEqual([1, 4].map(lowWord), [0, 1]);
});
