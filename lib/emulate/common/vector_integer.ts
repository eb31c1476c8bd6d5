/**
 * Vector integer arithmetic, logic, comparisons and moves.
 *
 * @module
 */

import {
  countOnes,
  leadingSigns,
  leadingZeros,
  lowBits,
  multiplyHigh,
  reverseBits,
  saturate,
  signExtend,
  trailingZeros,
} from "../arithmetic.ts";
import { INTEGER_COMPARISONS } from "../comparisons.ts";
import { Operations } from "../operation.ts";

const ops = new Operations();
export const INTEGER_OPERATIONS: Operations = ops;

const { imul, min, max } = Math;

ops.define("mov_b32", "b32", ["b32"], (a) => a);
ops.define("mov_b16", "b16", ["b16"], (a) => a);
ops.define("mov_b64", "b64", ["b64"], (a) => a);
ops.define("cndmask_b32", "b32", ["b32", "b32", "mask"], (a, b, chosen) => chosen ? b : a);
ops.define("cndmask_b16", "b16", ["b16", "b16", "mask"], (a, b, chosen) => chosen ? b : a);

for (const type of ["i16", "u16", "i32", "u32"] as const) {
  const range = type[0] === "i" ? 2 ** (+type.slice(1) - 1) : 2 ** +type.slice(1);
  const clampedSum = (a: number, b: number) => saturate(a + b, type[0] === "i" ? -range : 0, range - 1);
  const two = [type, type] as const, three = [type, type, type] as const;
  ops.define(`add_nc_${type} add_${type}`, type, two, (a, b) => a + b);
  ops.define(`sub_nc_${type} sub_${type}`, type, two, (a, b) => a - b);
  ops.define(`subrev_nc_${type}`, type, two, (a, b) => b - a);
  ops.define(`min_${type}`, type, two, (a, b) => min(a, b));
  ops.define(`max_${type}`, type, two, (a, b) => max(a, b));
  ops.define(`min3_${type}`, type, three, (a, b, c) => min(a, b, c));
  ops.define(`max3_${type}`, type, three, (a, b, c) => max(a, b, c));
  ops.define(`med3_${type}`, type, three, (a, b, c) => max(min(a, b), min(max(a, b), c)));
  ops.define(`minmax_${type}`, type, three, (a, b, c) => max(min(a, b), c));
  ops.define(`maxmin_${type}`, type, three, (a, b, c) => min(max(a, b), c));
  ops.define(`add_min_${type}`, type, three, (a, b, c) => min(clampedSum(a, b), c));
  ops.define(`add_max_${type}`, type, three, (a, b, c) => max(clampedSum(a, b), c));
}
for (const [name, holds] of Object.entries(INTEGER_COMPARISONS)) {
  for (const type of ["i16", "u16", "i32", "u32", "i64", "u64"] as const) {
    ops.define(`cmp_${name}_${type} cmpx_${name}_${type}`, "mask", [type, type], holds);
  }
}

const CARRY_IN = ["u32", "u32", "mask"] as const;
ops.define("add_co_u32", "u32", ["u32", "u32"], (a, b) => a + b, (a, b) => a + b > 0xffffffff);
ops.define("sub_co_u32", "u32", ["u32", "u32"], (a, b) => a - b, (a, b) => a < b);
ops.define("subrev_co_u32", "u32", ["u32", "u32"], (a, b) => b - a, (a, b) => b < a);
ops.define("add_co_ci_u32", "u32", CARRY_IN, (a, b, c) => a + b + c, (a, b, c) => a + b + c > 0xffffffff);
ops.define("sub_co_ci_u32", "u32", CARRY_IN, (a, b, c) => a - b - c, (a, b, c) => a < b + c);
ops.define("subrev_co_ci_u32", "u32", CARRY_IN, (a, b, c) => b - a - c, (a, b, c) => b < a + c);

const u24 = (x: number) => x & 0xffffff;
const i24 = (x: number) => x << 8 >> 8;
const TWO = ["i32", "i32"] as const, THREE = ["i32", "i32", "i32"] as const;

ops.define("mul_lo_u32", "b32", TWO, (a, b) => imul(a, b));
ops.define("mul_lo_u16", "b16", ["u16", "u16"], (a, b) => a * b);
ops.define("mul_hi_u32", "b32", ["u32", "u32"], multiplyHigh);
ops.define("mul_hi_i32", "b32", TWO, multiplyHigh);
ops.define("mul_u32_u24", "u32", TWO, (a, b) => u24(a) * u24(b));
ops.define("mul_i32_i24", "i32", TWO, (a, b) => i24(a) * i24(b));
ops.define("mul_hi_u32_u24", "b32", TWO, (a, b) => multiplyHigh(u24(a), u24(b)));
ops.define("mul_hi_i32_i24", "b32", TWO, (a, b) => multiplyHigh(i24(a), i24(b)));
ops.define("mad_u32", "b32", THREE, (a, b, c) => imul(a, b) + c);
ops.define("mad_u32_u24", "u32", ["i32", "i32", "u32"], (a, b, c) => u24(a) * u24(b) + c);
ops.define("mad_i32_i24", "i32", THREE, (a, b, c) => i24(a) * i24(b) + c);
ops.define("mad_u16", "u16", ["u16", "u16", "u16"], (a, b, c) => a * b + c);
ops.define("mad_i16", "i16", ["i16", "i16", "i16"], (a, b, c) => a * b + c);
ops.define("mad_u32_u16", "u32", ["u16", "u16", "u32"], (a, b, c) => a * b + c);
ops.define("mad_i32_i16", "i32", ["i16", "i16", "i32"], (a, b, c) => a * b + c);

const wideProduct = (a: number, b: number, c: bigint) => BigInt(a) * BigInt(b) + c;
const bit64 = (a: number, b: number, c: bigint) => (wideProduct(a, b, c) >> 64n & 1n) === 1n;
const count64 = (count: number) => BigInt(count & 63);

ops.define("add_nc_u64", "u64", ["u64", "u64"], (a, b) => a + b);
ops.define("sub_nc_u64", "u64", ["u64", "u64"], (a, b) => a - b);
ops.define("mul_u64", "b64", ["u64", "u64"], (a, b) => BigInt.asUintN(64, a * b));
ops.define("mad_nc_u64_u32", "u64", ["u32", "u32", "u64"], wideProduct);
ops.define("mad_nc_i64_i32", "i64", ["i32", "i32", "i64"], wideProduct);
ops.define("mad_co_u64_u32", "u64", ["u32", "u32", "u64"], wideProduct, bit64);
ops.define("mad_co_i64_i32", "i64", ["i32", "i32", "i64"], wideProduct, bit64);
ops.define("lshl_add_u64", "b64", ["u64", "i32", "u64"], (a, b, c) => (a << count64((b & 7) > 4 ? 0 : b & 7)) + c);
ops.define("lshlrev_b64", "b64", ["i32", "u64"], (a, b) => b << count64(a));
ops.define("lshrrev_b64", "b64", ["i32", "u64"], (a, b) => b >> count64(a));
ops.define("ashrrev_i64", "b64", ["i32", "i64"], (a, b) => b >> count64(a));
for (const type of ["i64", "u64"] as const) {
  ops.define(`min_${type}`, type, [type, type], (a, b) => a < b ? a : b);
  ops.define(`max_${type}`, type, [type, type], (a, b) => a > b ? a : b);
}

/** Bit `4a + 2b + c` of the table is the result for those input bits. */
function truthTable(a: number, b: number, c: number, table: number): number {
  const byC = (shift: number) => -(table >> shift & 1) & ~c | -(table >> shift + 1 & 1) & c;
  return ~a & (~b & byC(0) | b & byC(2)) | a & (~b & byC(4) | b & byC(6));
}

for (const [result, type] of [["b16", "u16"], ["b32", "i32"]] as const) {
  ops.define(`not_${result}`, result, [type], (a) => ~a);
  ops.define(`and_${result}`, result, [type, type], (a, b) => a & b);
  ops.define(`or_${result}`, result, [type, type], (a, b) => a | b);
  ops.define(`xor_${result}`, result, [type, type], (a, b) => a ^ b);
  ops.define(`bitop3_${result}`, result, [type, type, type, "control"], truthTable);
}
ops.define("bitop2_b32", "b32", ["i32", "i32", "control"], (a, b, table) => truthTable(a, b, 0, table));
ops.define("xnor_b32", "b32", TWO, (a, b) => ~(a ^ b));
ops.define("or3_b32", "b32", THREE, (a, b, c) => a | b | c);
ops.define("xor3_b32", "b32", THREE, (a, b, c) => a ^ b ^ c);
ops.define("and_or_b32", "b32", THREE, (a, b, c) => a & b | c);
ops.define("add3_u32", "b32", THREE, (a, b, c) => a + b + c);
ops.define("xad_u32", "b32", THREE, (a, b, c) => (a ^ b) + c);
ops.define("lshl_add_u32", "b32", THREE, (a, b, c) => (a << b) + c);
ops.define("add_lshl_u32", "b32", THREE, (a, b, c) => a + b << c);
ops.define("lshl_or_b32", "b32", THREE, (a, b, c) => a << b | c);
ops.define("lshlrev_b32", "b32", TWO, (a, b) => b << a);
ops.define("lshrrev_b32", "b32", TWO, (a, b) => b >>> a);
ops.define("ashrrev_i32", "b32", TWO, (a, b) => b >> a);
ops.define("lshlrev_b16", "b16", ["u16", "u16"], (a, b) => b << (a & 15));
ops.define("lshrrev_b16", "b16", ["u16", "u16"], (a, b) => b >> (a & 15));
ops.define("ashrrev_i16", "b16", ["u16", "i16"], (a, b) => b >> (a & 15));

const funnel = (high: number, low: number, count: number) => low >>> count | high << 1 << 31 - (count & 31);

ops.define("bfe_u32", "b32", THREE, (a, b, c) => lowBits(a >>> b, c & 31));
ops.define("bfe_i32", "b32", THREE, (a, b, c) => signExtend(a >> b, c & 31));
ops.define("bfi_b32", "b32", THREE, (a, b, c) => a & b | ~a & c);
ops.define("bfm_b32", "b32", TWO, (a, b) => ~(-1 << a) << b);
ops.define("alignbit_b32", "b32", ["i32", "i32", "u16"], funnel);
ops.define("alignbyte_b32", "b32", ["i32", "i32", "u16"], (a, b, c) => funnel(a, b, 8 * c));
ops.define("bfrev_b32", "b32", ["i32"], reverseBits);
ops.define("clz_i32_u32", "b32", ["i32"], leadingZeros);
ops.define("ctz_i32_b32", "b32", ["i32"], trailingZeros);
ops.define("cls_i32", "b32", ["i32"], leadingSigns);
ops.define("bcnt_u32_b32", "b32", TWO, (a, b) => countOnes(a) + b);
ops.define("mbcnt_lo_u32_b32", "b32", ["i32", "i32", "lane"], (a, b, lane) => countOnes(lowBits(a, lane)) + b);
ops.define("mbcnt_hi_u32_b32", "b32", ["i32", "i32", "lane"], (a, b, lane) => {
  return countOnes(lowBits(a, max(lane - 32, 0))) + b;
});
ops.define("permlane_idx_gen_b32", "b32", ["i32", "i32", "lane"], (a, width, lane) => {
  return (a & 63 & width - 1) + (lane & -width) << 2;
});

export function nextRandom(seed: number): number {
  return seed << 1 ^ (seed >> 31 & 197);
}

ops.define("prng_b32", "b32", ["i32"], nextRandom);

/** Packs `count` results of `width` bits each. */
function packEach(count: number, width: number, element: (index: number) => number): number {
  let packed = 0;
  for (let index = 0; index < count; index++) packed |= lowBits(element(index), width) << index * width;
  return packed;
}

function sumEach(count: number, term: (index: number) => number): number {
  let sum = 0;
  for (let index = 0; index < count; index++) sum += term(index);
  return sum;
}

const byte = (x: number, index: number) => x >> 8 * index & 0xff;

function selectByte(high: number, low: number, selector: number): number {
  if (selector >= 12) return selector === 12 ? 0 : 0xff;
  if (selector < 8) return byte(selector < 4 ? low : high, selector & 3);
  return -(selectByte(high, low, 2 * (selector - 8) + 1) >> 7);
}

ops.define("perm_b32", "b32", THREE, (a, b, c) => packEach(4, 8, (i) => selectByte(a, b, byte(c, i))));
ops.define(
  "lerp_u8",
  "b32",
  THREE,
  (a, b, c) => packEach(4, 8, (i) => byte(a, i) + byte(b, i) + (byte(c, i) & 1) >> 1),
);
ops.define(
  "sat_pk_u8_i16",
  "b16",
  ["i32"],
  (a) => packEach(2, 8, (i) => saturate(signExtend(a >> 16 * i, 16), 0, 255)),
);
ops.define("sat_pk4_i4_i8", "b16", ["i32"], (a) => packEach(4, 4, (i) => saturate(signExtend(byte(a, i), 8), -8, 7)));
ops.define("sat_pk4_u4_u8", "b16", ["i32"], (a) => packEach(4, 4, (i) => min(byte(a, i), 15)));
ops.define("ashr_pk_i8_i32", "b16", THREE, (a, b, c) => packEach(2, 8, (i) => saturate((i ? b : a) >> c, -128, 127)));
ops.define("ashr_pk_u8_i32", "b16", THREE, (a, b, c) => packEach(2, 8, (i) => saturate((i ? b : a) >> c, 0, 255)));

function byteDistance(a: number, b: number): number {
  return sumEach(4, (i) => Math.abs(byte(a, i) - byte(b, i)));
}

/** Leaves out the bytes that are 0 in `b`. */
export function maskedByteDistance(a: number, b: number): number {
  return sumEach(4, (i) => byte(b, i) && Math.abs(byte(a, i) - byte(b, i)));
}

const UNSIGNED = ["u32", "u32", "u32"] as const;
ops.define("sad_u8", "u32", UNSIGNED, (a, b, c) => byteDistance(a, b) + c);
ops.define("sad_hi_u8", "u32", UNSIGNED, (a, b, c) => (byteDistance(a, b) << 16) + c);
ops.define("msad_u8", "u32", UNSIGNED, (a, b, c) => maskedByteDistance(a, b) + c);
ops.define("sad_u32", "u32", UNSIGNED, (a, b, c) => Math.abs(a - b) + c);
ops.define("sad_u16", "u32", UNSIGNED, (a, b, c) => {
  return Math.abs((a & 0xffff) - (b & 0xffff)) + Math.abs((a >>> 16) - (b >>> 16)) + c;
});
for (const [name, distance] of [["qsad", byteDistance], ["mqsad", maskedByteDistance]] as const) {
  ops.define(`${name}_pk_u16_u8`, "b64", ["u64", "u32", "u64"], (a, b, c) =>
    [0n, 1n, 2n, 3n].reduce((packed, i) => {
      const sum = BigInt(distance(Number(BigInt.asUintN(32, a >> 8n * i)), b)) + (c >> 16n * i);
      return packed | BigInt.asUintN(16, sum) << 16n * i;
    }, 0n));
}

for (const width of [8, 4]) {
  const element = (x: number, index: number, isSigned: number) =>
    (isSigned ? signExtend : lowBits)(x >> width * index, width);
  const dot = (a: number, b: number, c: number, signs: number) =>
    c + sumEach(32 / width, (i) => element(a, i, signs & 1) * element(b, i, signs & 2));
  ops.define(`dot${32 / width}_i32_iu${width}`, "i32", ["i32", "i32", "i32", "control"], dot);
  ops.define(`dot${32 / width}_u32_u${width}`, "u32", UNSIGNED, (a, b, c) => dot(a, b, c, 0));
}
