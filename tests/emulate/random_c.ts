/**
 * Writes seeded C programs whose results the language fixes, so that a build for the host can judge a build for a GPU.
 *
 * They avoid what clang 22 compiles wrongly for these GPUs: a narrow `clz` that gives -1 for 0, a 24-bit multiply-add
 * that is widened, and the sign of a zero in a product of two bf16 values, in `0.0 - x`, and in a pair `{x, -0.0}`.
 *
 * @module
 */

import { Random } from "../../lib/support/random.ts";

const INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i32", "u32", "i64", "u64"];
const FLOATS = ["f16", "f32", "f32", "f64", "bf16"];
const TYPES = [...INTEGERS, ...FLOATS];

/** Each work-item reads this many 64-bit words. */
export const INPUT_WORDS = 8;

const PRELUDE = `
typedef signed char i8; typedef unsigned char u8; typedef short i16; typedef unsigned short u16;
typedef int i32; typedef unsigned u32; typedef long i64; typedef unsigned long u64;
typedef _Float16 f16; typedef __bf16 bf16; typedef float f32; typedef double f64;
#define PAIR(type) typedef type type##x2 __attribute__((ext_vector_type(2)));
PAIR(i16) PAIR(u16) PAIR(f16) PAIR(f32) PAIR(bf16)
#define E(name) __builtin_elementwise_##name
static inline u64 bits(f64 x) { return x != x ? 1 : __builtin_bit_cast(u64, x); }
`;

const ENTRIES = `
#ifdef __AMDGPU__
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
KERNEL by_lane(GLOBAL const u64 *restrict in, GLOBAL u64 *restrict out) {
  compute((const u64 *)in, (u64 *)out, __builtin_amdgcn_workitem_id_x());
}
KERNEL by_group(GLOBAL const u64 *restrict in, GLOBAL u64 *restrict out) {
  compute((const u64 *)in, (u64 *)out, __builtin_amdgcn_workgroup_id_x());
}
#else
#include <stdio.h>
// Older versions of libgcc lack this.
bf16 __truncsfbf2(f32 x) {
  u32 word = __builtin_bit_cast(u32, x);
  return __builtin_bit_cast(bf16, (u16)(x != x ? 0x7fc0 : word + 0x7fff + (word >> 16 & 1) >> 16));
}
int main(void) {
  static u64 in[64 * ${INPUT_WORDS}], out[64 * RESULTS];
  u32 items = fread(in, 8 * ${INPUT_WORDS}, 64, stdin);
  for (u32 i = 0; i < items; i++) compute(in, out, i);
  fwrite(out, 8 * RESULTS, items, stdout);
}
#endif
`;

const widthOf = (type: string) => Number(type.replace(/\D/g, ""));

class Writer {
  constructor(readonly random: Random) {}

  pick<T>(choices: readonly T[]): T {
    return choices[this.random.below(choices.length)];
  }

  leaf(type: string): string {
    const word = `in[${this.random.below(INPUT_WORDS)}]`,
      width = widthOf(type),
      isConstant = this.random.below(5) === 0;
    const part = `(u${width})(${word} >> ${width * this.random.below(64 / width)})`;
    if (!FLOATS.includes(type)) {
      return `(${type})${
        isConstant ? this.pick([1, -1, 7, 64, 255, -17, 0xffff, 0x12345, 2 ** 31, 2 ** 40 + 3]) : part
      }`;
    }
    if (isConstant) return `(${type})${this.pick(["0.5", "1.0", "-2.0", "4.0", "0.125", "3.25", "-100.0"])}`;
    return this.random.below(2) ? `__builtin_bit_cast(${type}, ${part})` : `(${type})((i16)${word} / 256.0f)`;
  }

  conversion(type: string, depth: number): string {
    const from = this.pick(TYPES), value = this.expression(from, depth);
    if (FLOATS.includes(from) && !FLOATS.includes(type)) {
      const limit = 2 ** Math.min(widthOf(type) - 1, 50), low = type[0] === "u" ? 0 : -limit;
      return `({ ${from} x = ${value}; (f64)x > ${low}.0 && (f64)x < ${limit}.0 ? (${type})x : (${type})3; })`;
    }
    // Compilers differ on whether a conversion to 16 bits rounds once, or goes through f32.
    return `(${type})${FLOATS.includes(type) && widthOf(type) === 16 ? "(f32)" : ""}(${value})`;
  }

  packed(type: string, next: () => string): string {
    const pair = () => `(${type}x2){${next()}, ${next()}}`;
    const forms = FLOATS.includes(type)
      ? ["a + b", "a * b.yx", "a - b.xx", "-a * b", `a * (${type})2.0`, `a + (${type}x2){1.0, 0.0}`, "E(maximum)(a, b)"]
      : [
        "a + b",
        "a - b.yx",
        "a * b + a",
        "a >> (b & 15)",
        "a << (b & 15)",
        "E(min)(a, b)",
        "E(sub_sat)(a, b)",
        "a + 5",
      ];
    const result = `${type}x2 a = ${pair()}, b = ${pair()}, r = ${this.pick(forms)}`;
    return `({ ${result}; (${type})(r.x - r.y); })`;
  }

  integerForms(type: string): string[] {
    const width = widthOf(type), unsigned = `(u${width})a`;
    return [
      ...["+", "-", "*", "&", "|", "^"].map((operator) => `a ${operator} b`),
      ...["min", "max", "add_sat", "sub_sat"].map((name) => `E(${name})(a, b)`),
      ...["a * b + c", "a + b + c", "a & b | ~a & c", "~(a ^ b)", "a & b ^ c", "E(max)(E(min)(a, b), c)"],
      ...[`a >> (b & ${width - 1})`, `${unsigned} << (b & ${width - 1})`, `(${unsigned} << 3) + b`, "a >> 3 & 31"],
      ...[`E(fshr)(${unsigned}, (u${width})b, (u${width})c)`, `E(bitreverse)(${unsigned})`, `E(popcount)(${unsigned})`],
      ...[
        `__builtin_clzg(${unsigned}, ${width < 32 ? width : -1})`,
        `__builtin_ctzg(${unsigned}, ${width})`,
        "a < 0 ? -a : a",
      ],
      ...["b > 0 ? a / b : c", "b > 0 ? a % b : c", "a / 7", "a + (b < c)", "a & 0xff00 | b >> 8 & 0xff"],
      ...[`(__int128)a * (i${width})b >> ${width}`, "(a & 0xffff) * (b & 0xffff) ^ c"],
    ];
  }

  floatForms(type: string): string[] {
    return [
      ...type === "bf16" ? [] : ["a * b", "-a * E(abs)(b)"],
      ...["a + b", "a - b", "a / b", "E(sqrt)(a)", "E(copysign)(a, b == b ? b : 1)"],
      ...["floor", "ceil", "trunc", "roundeven"].map((name) => `E(${name})(a)`),
      ...[
        "E(minimum)(a, b)",
        "E(maximum)(E(minimum)(a, b), c)",
        `E(maxnum)(a == a ? a : 1, b == b ? b : 2) + (${type})0.0`,
      ],
      ...[`__builtin_isfpclass(a, ${this.random.below(256) << 2}) ? b : c`, "__builtin_isunordered(a, b) ? c : a"],
      ...widthOf(type) > 16 ? ["E(fma)(a, b, c)", "E(fma)(a, -b, (" + type + ")(a * b))"] : [],
    ];
  }

  expression(type: string, depth: number): string {
    if (depth === 0) return this.leaf(type);
    const next = () => this.expression(type, this.random.below(depth)), choice = this.random.below(10);
    if (choice === 0) return this.conversion(type, depth - 1);
    if (choice === 1) {
      const compared = this.pick(TYPES), [left, right] = [0, 1].map(() => this.expression(compared, depth - 1));
      return `(${type})(${left} ${this.pick(["<", "<=", "==", "!=", ">", ">="])} ${right} ? ${next()} : ${next()})`;
    }
    if (choice < 4 && (widthOf(type) === 16 || type === "f32")) return this.packed(type, next);
    const form = this.pick(FLOATS.includes(type) ? this.floatForms(type) : this.integerForms(type));
    // The operands are named apart from `a`, `b` and `c` first, since they may declare those themselves.
    const operands = `${type} p = ${next()}, q = ${next()}, r = ${next()}`;
    return `({ ${operands}; ${type} a = p, b = q, c = r; (${type})(${form}); })`;
  }
}

/** A program with a `main` and two kernels, and the expression behind each result of a work-item. */
export function randomProgram(seed: number, results: number): { source: string; expressions: string[] } {
  const writer = new Writer(new Random(seed));
  const expressions = Array.from({ length: results }, () => {
    const type = writer.pick(TYPES), value = writer.expression(type, 2);
    return FLOATS.includes(type) ? `bits(${value})` : value;
  });
  const body = expressions.map((expression, index) => `  out[${index}] = ${expression};`).join("\n");
  const source = `${PRELUDE}#define RESULTS ${results}
static inline __attribute__((always_inline)) void compute(const u64 *restrict in, u64 *restrict out, u32 item) {
  in += ${INPUT_WORDS} * item;
  out += RESULTS * item;
${body}
}${ENTRIES}`;
  return { source, expressions };
}
