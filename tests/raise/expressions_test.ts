/**
 * Seeded expressions of a few common instructions, rich in constants. LLVM joins and folds neighbouring operations, and
 * has faults there that no instruction shows alone.
 */

import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { GFX1250, GFX942, inPairs, nameOf, outputOf, program, transpiled, transpilerTest, WAVE32 } from "./support.ts";

const [KERNELS, EXPRESSIONS, ITEMS] = [3, 100, 128];

const both = (codes, sign) => codes.flatMap((code) => [code, (code | sign) >>> 0]);
const HALVES = both([0, 0, 1, 0x400, 0x3800, 0x3c00, 0x3c01, 0x4000, 0x4500, 0x7bff, 0x7c00, 0x7e00, 0x7d00], 0x8000);

// deno-fmt-ignore
const EDGES = {
  i: [
    0, 0, 1, 2, 3, 8, 15, 16, 24, 31, 32, 0x7f, 0x80, 0xff, 0xff00, 0x7fff, 0x8000, 0xffff, 0xff0000, 0x800000, 0xffffff,
    0xffff0000, 0x7fffffff, 0x80000000, 0xffffff80, 0xffffffff, 0x07060100, 0x0c0c0004,
  ],
  f: both([
    0, 0, 0, 1, 0x800000, 0x33800000, 0x3f000000, 0x3f800000, 0x3f800000, 0x3f800001, 0x3f801000, 0x40000000, 0x40800000,
    0x477ff000, 0x4f000000, 0x7f7fffff, 0x7f800000, 0x7fc00000, 0x7fa00000,
  ], 0x80000000),
  h: HALVES.flatMap((high) => HALVES.map((low) => (high << 16 | low) >>> 0)),
};
/** Of each type that takes two registers, a value. */
const WIDE_EDGES = {
  l: (pick) => [pick(EDGES.i), pick([0, 0, 0xffffffff, pick(EDGES.i)])],
  d: (pick) => [
    pick([0, 0, 0, 1, 0x10000000]),
    pick(both([0, 0, 0x3fe00000, 0x3ff00000, 0x3ff00200, 0x40000000, 0x41e00000, 0x7ff00000, 0x7ff80000], 0x80000000)),
  ],
  p: (pick) => [pick(EDGES.f), pick(EDGES.f)],
};

const each = (names, operands) => names.split(" ").map((name) => `v_${name} ${operands}`);
const SELECT = (type) => [`v_cndmask_b32 @, ${type}, ${type}, <m>`];

/**
 * By the type of their result: i32, f32, two f16, i64, f64, two f32, and a mask. `<f>` is an operand, `<-f>` one that may
 * have modifiers, `.?` either half, and `.0` or `.1` one register of two. The bits of a NaN may change, so
 * no float is read as another type.
 */
const FORMS = {
  i: [
    ...each("add_nc_u32 sub_nc_u32 mul_lo_u32 mul_hi_u32 mul_hi_i32 mul_u32_u24 mul_i32_i24", "@, <i>, <i>"),
    ...each("and_b32 and_b32 or_b32 or_b32 xor_b32 lshlrev_b32 lshrrev_b32 ashrrev_i32", "@, <i>, <i>"),
    ...each("min_i32 max_i32 min_u32 max_u32 mul_hi_u32_u24 mul_hi_i32_i24 cvt_pk_i16_i32", "@, <i>, <i>"),
    ...each("bfe_u32 bfe_i32 bfi_b32 perm_b32 alignbit_b32 mad_u32_u24 mad_i32_i24 med3_i32", "@, <i>, <i>, <i>"),
    ...each("lshl_or_b32 and_or_b32 lshl_add_u32 sad_u32 dot4_u32_u8", "@, <i>, <i>, <i>"),
    ...each("clz_i32_u32 ctz_i32_b32 cls_i32 not_b32", "@, <i>"),
    ...each("add_nc_u32 sub_nc_i32 pk_add_i16", "@, <i>, <i> clamp"),
    ...each("pk_sub_u16 pk_mul_lo_u16 pk_lshrrev_b16 pk_ashrrev_i16 pk_min_i16 pk_max_u16", "@, <i>, <i>"),
    ...each("add_nc_u16 mul_lo_u16 lshlrev_b16 ashrrev_i16 min_i16 max_u16", "@.?, <i>.?, <i>.?"),
    ...each("cvt_i32_f32 cvt_u32_f32 frexp_exp_i32_f32", "@, <-f>"),
    ...each("cvt_i16_f16 cvt_u16_f16", "@.?, <-h.?>"),
    "v_mov_b32 @, <l>.0",
    "v_mov_b32 @, <l>.1",
    "v_cvt_i32_f64 @, <-d>",
    ...SELECT("<i>"),
    ...SELECT("<i>"),
  ],
  f: [
    ...each("add_f32 add_f32 sub_f32 sub_f32 mul_f32 mul_f32 mul_dx9_zero_f32", "@, <-f>, <-f> !"),
    ...each("min_num_f32 max_num_f32 minimum_f32 maximum_f32", "@, <-f>, <-f> !"),
    ...each("fma_f32 fma_f32 med3_num_f32", "@, <-f>, <-f>, <-f> !"),
    ...each("floor_f32 trunc_f32 rndne_f32 fract_f32", "@, <-f>"),
    ...each("cvt_f32_i32 cvt_f32_u32 cvt_f32_ubyte1 mov_b32", "@, <i>"),
    ...each("cvt_f32_f16 cvt_f32_f16", "@, <-h.?>"),
    "v_cvt_f32_f64 @, <-d>",
    "v_mov_b32 @, <p>.0",
    "v_mov_b32 @, <p>.1",
    "v_fma_mix_f32 @, <-h>, <-f>, <-h> op_sel:[1,0,0] op_sel_hi:[1,0,1]",
    "v_ldexp_f32 @, <-f>, <i>",
    "v_xor_b32 @, 0x80000000, <f>",
    ...SELECT("<-f>"),
    ...SELECT("<-f>"),
  ],
  h: [
    ...each("add_f16 sub_f16 mul_f16 min_num_f16 max_num_f16 maximum_f16", "@.?, <-h.?>, <-h.?> !"),
    "v_fma_f16 @.?, <-h.?>, <-h.?>, <-h.?> !",
    ...each("pk_add_f16 pk_mul_f16 pk_min_num_f16 pk_max_num_f16", "@, <h>, <h> !"),
    "v_pk_add_f16 @, <h>, <h> neg_lo:[0,1] neg_hi:[0,1]",
    "v_pk_fma_f16 @, <h>, <h>, <h> !",
    ...each("cvt_f16_f32 cvt_f16_f32 cvt_f16_f32", "@.?, <-f> !"),
    ...each("cvt_pk_f16_f32 cvt_pk_rtz_f16_f32", "@, <-f>, <-f> !"),
    ...each("cvt_f16_i16 cvt_f16_u16", "@.?, <i>.?"),
    "v_pack_b32_f16 @, <-h.?>, <-h.?>",
    "v_mov_b32 @, <i>",
    ...SELECT("<h>"),
  ],
  l: [
    ...each("add_nc_u64 sub_nc_u64 mul_u64 min_i64 max_u64", "@, <l>, <l>"),
    ...each("lshlrev_b64 lshrrev_b64 ashrrev_i64", "@, <i>, <l>"),
    ...each("mad_nc_u64_u32 mad_nc_i64_i32", "@, <i>, <i>, <l>"),
    "v_mov_b32 @.0, <i>; v_mov_b32 @.1, <i>",
  ],
  d: [
    ...each("add_f64 add_f64 mul_f64 min_num_f64 max_num_f64 minimum_f64", "@, <-d>, <-d> !"),
    "v_fma_f64 @, <-d>, <-d>, <-d>",
    ...each("floor_f64 fract_f64", "@, <-d>"),
    ...each("cvt_f64_f32 cvt_f64_f32", "@, <-f>"),
    ...each("cvt_f64_i32 cvt_f64_u32", "@, <i>"),
  ],
  p: [
    ...each("pk_add_f32 pk_mul_f32", "@, <p>, <p>"),
    ...each("pk_add_f32 pk_mul_f32", "@, <p>, <p> op_sel:[1,0] op_sel_hi:[0,1] neg_lo:[0,1] neg_hi:[0,1]"),
    "v_pk_fma_f32 @, <p>, <p>, <p> neg_lo:[1,0,0] neg_hi:[0,0,1]",
    "v_mov_b32 @.0, <f>; v_mov_b32 @.1, <f>",
    "v_mov_b32 @.0, <f>; v_mov_b32 @.1, <f>",
  ],
  m: [
    ...each("cmp_eq_u64 cmp_lt_i64", "@, <l>, <l>"),
    "v_cmp_le_f64 @, <-d>, <-d>",
    ...each("cmp_eq_u32 cmp_ne_u32 cmp_lt_u32 cmp_gt_i32", "@, <i>, <i>"),
    ...each("cmp_lt_f32 cmp_ge_f32 cmp_eq_f32 cmp_lg_f32 cmp_ngt_f32 cmp_u_f32", "@, <-f>, <-f>"),
    ...each("cmp_lt_f16 cmp_neq_f16", "@, <-h.?>, <-h.?>"),
  ],
};
/** Each type has two registers of input. */
const INPUTS = { i: 8, f: 10, h: 12, l: 8, d: 14, p: 10 };

/** The lines that compute a value of the type, and the register that then has it. Some are the same in every lane. */
function expression(random, root) {
  const lines = [], made = {}, pick = (list) => list[random.below(list.length)], isUniform = random.below(5) === 0;
  let vgprs = 16, sgprs = 20;
  const emit = (type, form) => {
    const first = type === "m" ? sgprs++ : vgprs += 2;
    const register = type === "m" ? `s${first}` : type in WIDE_EDGES ? `v[${first}:${first + 1}]` : `v${first}`;
    if (/@\.[lh]/.test(form)) lines.push(`v_mov_b32 ${register}, ${leaf(type)}`);
    const single = (_, low, n) => `v${Number(low) + Number(n)}`;
    lines.push(...form.replaceAll("@", register).replace(/v\[(\d+):\d+\]\.(\d)/g, single).split("; "));
    (made[type] ??= []).push(register);
    return register;
  };
  const leaf = (type) => {
    const isWide = type in WIDE_EDGES, kind = random.below(8), first = INPUTS[type] + random.below(isWide ? 1 : 2);
    const move = (words) =>
      emit(type, words.map((word, n) => `v_mov_b32 @${isWide ? `.${n}` : ""}, ${word}`).join("; "));
    if (kind < 3) return move(isWide ? WIDE_EDGES[type](pick) : [pick(EDGES[type])]);
    if (kind < 5 && made[type]) return pick(made[type]);
    if (kind === 5 || isUniform) return move(isWide ? [`s${first}`, `s${first + 1}`] : [`s${first}`]);
    return isWide ? `v[${first}:${first + 1}]` : `v${first}`;
  };
  const operation = (type, depth) => {
    const operand = (_, hasSigns, type, half = "") => {
      const isLeaf = type !== "m" && (depth <= 0 || random.below(2) === 0);
      const text = (isLeaf ? leaf(type) : operation(type, depth - 1)) + half;
      return hasSigns ? pick([text, text, text, text, `-${text}`, `-${text}`, `|${text}|`]) : text;
    };
    const form = pick(FORMS[type]).replace(/\?/g, () => pick(["l", "l", "h"]))
      .replace("!", random.below(8) ? "" : "clamp");
    return emit(type, form.replace(/<(-?)(\w)(\.\w)?>/g, operand));
  };
  return { result: operation(root, 2 + random.below(2)), lines, type: root };
}

const kernelOf = (expressions, n) =>
  `.kernel k${n} vgprs=256 sgprs=64
  s_load_b128 s[4:7], s[0:1], 0
  v_lshlrev_b32 v1, 5, v0
  s_wait_kmcnt 0
  global_load_b128 v[8:11], v1, s[6:7]
  global_load_b128 v[12:15], v1, s[6:7] offset:16
  s_load_b256 s[8:15], s[6:7], 0
  s_wait_loadcnt 0
  s_wait_kmcnt 0
  ${
    expressions.flatMap(({ lines, result }, slot) => [
      ...lines,
      `global_store_b32 v0, ${result}, s[4:5] offset:${4 * ITEMS * slot} scale_offset`,
    ]).join("\n")
  }
  s_endpgm`;

function withoutPayloads(word, type) {
  const half = (bits) => (bits & 0x7fff) > 0x7c00 ? 0x7e00 : bits & 0xffff;
  if (type === "h") return (half(word >>> 16) << 16 | half(word)) >>> 0;
  return type === "f" && (word & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : word;
}

async function checkSeed(seed) {
  const random = new Random(seed), hex = (words) => Array.from(words, (word) => word.toString(16)).join(" ");
  const pick = (list) => list[random.below(list.length)];
  const row = () => [...[..."iiffhh"].map((type) => pick(EDGES[type])), ...WIDE_EDGES.d(pick)];
  const input = Uint32Array.from(
    Array.from({ length: ITEMS }, row).flat(),
    (edge) => random.below(4) ? edge : random.word(),
  );
  const batches = Array.from(
    { length: KERNELS },
    () => Array.from({ length: EXPRESSIONS }, (_, n) => expression(random, "ifh"[n % 3])),
  );
  const source = program(batches.map(kernelOf).join("\n"));
  const run = (bytes) =>
    batches.map((_, n) =>
      outputOf(bytes, { kernel: `k${n}`, groups: 1, groupSize: ITEMS, words: ITEMS * EXPRESSIONS, input })
    );
  const wanted = run(source);
  await inPairs([GFX1250, WAVE32, GFX942, { to: "gfx950" }], async (target) => {
    const found = run(await transpiled(source, target));
    const wrong = batches.flatMap((expressions, n) =>
      expressions.flatMap(({ lines, type }, slot) => {
        const [before, after] = [wanted[n], found[n]].map((words) =>
          words.slice(slot * ITEMS, (slot + 1) * ITEMS).map((word) => withoutPayloads(word, type))
        );
        const item = before.findIndex((word, at) => word !== after[at]);
        if (item < 0) return [];
        const [own, uniform] = [item, 0].map((row) => hex(input.subarray(8 * row, 8 * row + 8)));
        return `${lines.join("; ")}: ${hex([after[item]])}, not ${
          hex([before[item]])
        }; v8 on: ${own}; s8 on: ${uniform}`;
      })
    );
    assert.ok(wrong.length === 0, `With seed ${seed}, on ${nameOf(target)}:\n${wrong.join("\n")}`);
  });
}

const FIRST_SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 1);
for (let seed = FIRST_SEED; seed < FIRST_SEED + Number(Deno.env.get("HOTSWAP_SEEDS") ?? 1); seed++) {
  transpilerTest(`random expressions compute the same after transpiling, with seed ${seed}`, () => checkSeed(seed));
}
