/**
 * Scalar arithmetic, logic, comparisons and moves.
 *
 * @module
 */

import { EXEC_HI, EXEC_LO, M0, NO_REGISTER, SGPR_LIMIT } from "../../isa/registers.ts";
import {
  countOnes,
  fmaNarrowDirected,
  leadingSigns,
  leadingZeros,
  lowBits,
  maxNumber,
  minNumber,
  multiplyHigh,
  packHalves,
  reverseBits,
  roundEven,
  Rounding,
  signExtend,
  toInt32,
  toUint32,
  trailingZeros,
} from "../arithmetic.ts";
import { FLOAT_COMPARISONS, INTEGER_COMPARISONS } from "../comparisons.ts";
import { Stop } from "../fault.ts";
import { F16, FORMATS } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { floatInput, floatResult, flush, flushesResults, roundingOf } from "../mode.ts";
import { firstNan, nanResult, type NanRule, signallingNanFirst } from "../nans.ts";
import { scalarReader, scalarWriter } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import type { ScalarReader, Wave } from "../wave.ts";

/**
 * `scc` is no operand, but SCC itself, and `mode` is MODE. A source beyond the instruction's own operands is its
 * destination.
 */
type Type = "i32" | "u32" | "i64" | "u64" | "f32" | "f16" | "scc" | "mode";
type Value<T> = T extends "i64" | "u64" ? bigint : number;
type Values<Types extends readonly Type[]> = { [K in keyof Types]: Value<Types[K]> };
type Any = number | bigint;

const pair = new Int32Array(2);
const signedPair = new BigInt64Array(pair.buffer);
const unsignedPair = new BigUint64Array(pair.buffer);

function typedReader(type: Type, read: ScalarReader): (wave: Wave) => Any {
  if (type === "i32") return (wave) => read(wave, 0);
  if (type === "u32") return (wave) => read(wave, 0) >>> 0;
  if (type === "f32" || type === "f16") return (wave) => floatInput(FORMATS[type], read(wave, 0), wave.mode);
  const view = type === "i64" ? signedPair : unsignedPair;
  return (wave) => {
    pair[0] = read(wave, 0);
    pair[1] = read(wave, 1);
    return view[0];
  };
}

function readers(instruction: Instruction, types: readonly Type[]): ((wave: Wave) => Any)[] {
  const { operands } = instruction.opcode;
  const isResult = (name: string) => name === "sdst";
  const sources = [...operands.filter(({ name }) => !isResult(name)), ...operands.filter(({ name }) => isResult(name))];
  return types.map((type) => {
    if (type === "scc") return (wave) => wave.readScc();
    if (type === "mode") return (wave) => wave.mode;
    return typedReader(type, scalarReader(instruction, sources.shift()!));
  });
}

/** The function that it gives says whether the bits written are other than 0. */
function typedWriter(instruction: Instruction, type: Type): (wave: Wave, value: Any) => boolean {
  if (type === "scc") return (_, value) => value !== 0;
  const write = scalarWriter(instruction, instruction.operand("sdst"));
  if (type === "i64" || type === "u64") {
    return (wave, value) => {
      signedPair[0] = value as bigint;
      write(wave, 0, pair[0]);
      write(wave, 1, pair[1]);
      return (pair[0] | pair[1]) !== 0;
    };
  }
  const format = type === "f32" || type === "f16" ? FORMATS[type] : undefined;
  return (wave, value) => {
    const bits = format ? floatResult(format, value as number, wave.mode) : (value as number) | 0;
    write(wave, 0, bits);
    return bits !== 0;
  };
}

const table: Record<string, Compile> = {};
const NONZERO = "nonzero";

/** `scc` is given the result before it is cut to its type. Without it, SCC stays. */
function define<Result extends Type, const Sources extends readonly Type[]>(
  names: string,
  result: Result,
  sources: Sources,
  compute: (...values: Values<Sources>) => Value<Result>,
  scc?: typeof NONZERO | ((result: Value<Result>, ...values: Values<Sources>) => boolean),
): void {
  const apply = compute as unknown as (a: Any, b: Any, c: Any, d: Any) => Any;
  const test = scc as unknown as typeof NONZERO | ((result: Any, a: Any, b: Any) => boolean) | undefined;
  const none = () => 0;
  for (const name of names.split(" ")) {
    table[name] = (instruction) => {
      const [readA, readB = none, readC = none, readD = none] = readers(instruction, sources);
      const write = typedWriter(instruction, result);
      return (wave) => {
        const a = readA(wave), b = readB(wave), value = apply(a, b, readC(wave), readD(wave));
        const isNonzero = write(wave, value);
        if (test) wave.writeScc(test === NONZERO ? isNonzero : test(value, a, b));
      };
    };
  }
}

const carries = (result: number) => result !== result >>> 0;
const overflows = (result: number) => result !== (result | 0);
const low = (x: bigint) => Number(BigInt.asUintN(32, x));
const high = (x: bigint) => low(x >> 32n);
const shift64 = (count: number) => BigInt(count & 63);

define("s_add_co_u32", "u32", ["u32", "u32"], (a, b) => a + b, carries);
define("s_sub_co_u32", "u32", ["u32", "u32"], (a, b) => a - b, carries);
define("s_add_co_ci_u32", "u32", ["u32", "u32", "scc"], (a, b, carry) => a + b + carry, carries);
define("s_sub_co_ci_u32", "u32", ["u32", "u32", "scc"], (a, b, borrow) => a - b - borrow, carries);
define("s_add_co_i32 s_addk_co_i32", "i32", ["i32", "i32"], (a, b) => a + b, overflows);
define("s_sub_co_i32", "i32", ["i32", "i32"], (a, b) => a - b, overflows);
define("s_absdiff_i32", "i32", ["i32", "i32"], (a, b) => Math.abs(a - b | 0), NONZERO);
define("s_abs_i32", "i32", ["i32"], Math.abs, NONZERO);
define("s_mul_i32 s_mulk_i32", "i32", ["i32", "i32"], Math.imul);
define("s_add_nc_u64", "u64", ["u64", "u64"], (a, b) => a + b);
define("s_sub_nc_u64", "u64", ["u64", "u64"], (a, b) => a - b);
define("s_mul_u64", "u64", ["u64", "u64"], (a, b) => a * b);
for (const count of [1, 2, 3, 4]) {
  define(`s_lshl${count}_add_u32`, "u32", ["u32", "u32"], (a, b) => a * (1 << count) + b, carries);
}
for (const type of ["i32", "u32"] as const) {
  define(`s_min_${type}`, type, [type, type], (a, b) => Math.min(a, b), (_, a, b) => a < b);
  define(`s_max_${type}`, type, [type, type], (a, b) => Math.max(a, b), (_, a, b) => a >= b);
  define(`s_mul_hi_${type}`, type, [type, type], multiplyHigh);
  for (const [name, holds] of Object.entries(INTEGER_COMPARISONS)) {
    define(`s_cmp_${name === "ne" ? "lg" : name}_${type}`, "scc", [type, type], (a, b) => +holds(a, b), NONZERO);
  }
}
define("s_cmp_eq_u64", "scc", ["u64", "u64"], (a, b) => +(a === b), NONZERO);
define("s_cmp_lg_u64", "scc", ["u64", "u64"], (a, b) => +(a !== b), NONZERO);

define("s_mov_b32 s_movk_i32", "i32", ["i32"], (a) => a);
define("s_mov_b64", "u64", ["u64"], (a) => a);
define("s_cselect_b32 s_cmov_b32 s_cmovk_i32", "i32", ["i32", "i32", "scc"], (a, b, scc) => scc ? a : b);
define("s_cselect_b64 s_cmov_b64", "u64", ["u64", "u64", "scc"], (a, b, scc) => scc ? a : b);
define("s_sext_i32_i8", "i32", ["i32"], (a) => signExtend(a, 8));
define("s_sext_i32_i16", "i32", ["i32"], (a) => signExtend(a, 16));
define("s_pack_ll_b32_b16", "i32", ["i32", "i32"], packHalves);
define("s_pack_lh_b32_b16", "i32", ["i32", "i32"], (a, b) => packHalves(a, b >> 16));
define("s_pack_hl_b32_b16", "i32", ["i32", "i32"], (a, b) => packHalves(a >> 16, b));
define("s_pack_hh_b32_b16", "i32", ["i32", "i32"], (a, b) => packHalves(a >> 16, b >> 16));

define("s_lshl_b32", "i32", ["i32", "i32"], (a, b) => a << b, NONZERO);
define("s_lshr_b32", "i32", ["i32", "i32"], (a, b) => a >>> b, NONZERO);
define("s_ashr_i32", "i32", ["i32", "i32"], (a, b) => a >> b, NONZERO);
define("s_lshl_b64", "u64", ["u64", "i32"], (a, b) => a << shift64(b), NONZERO);
define("s_lshr_b64", "u64", ["u64", "i32"], (a, b) => a >> shift64(b), NONZERO);
define("s_ashr_i64", "i64", ["i64", "i32"], (a, b) => a >> shift64(b), NONZERO);
define("s_bfe_u32", "u32", ["u32", "i32"], (a, b) => lowBits(a >>> b, b >> 16 & 0x7f), NONZERO);
define("s_bfe_i32", "i32", ["i32", "i32"], (a, b) => signExtend(a >> b, b >> 16 & 0x7f), NONZERO);
define("s_bfe_u64", "u64", ["u64", "i32"], (a, b) => BigInt.asUintN(b >> 16 & 0x7f, a >> shift64(b)), NONZERO);
define("s_bfe_i64", "i64", ["i64", "i32"], (a, b) => BigInt.asIntN(b >> 16 & 0x7f, a >> shift64(b)), NONZERO);
define("s_bfm_b32", "i32", ["i32", "i32"], (a, b) => ~(-1 << a) << b);
define("s_bfm_b64", "u64", ["i32", "i32"], (a, b) => ~(-1n << shift64(a)) << shift64(b));
define("s_bitset0_b32", "i32", ["i32", "i32"], (bit, old) => old & ~(1 << bit));
define("s_bitset1_b32", "i32", ["i32", "i32"], (bit, old) => old | 1 << bit);
define("s_bitset0_b64", "u64", ["i32", "u64"], (bit, old) => old & ~(1n << shift64(bit)));
define("s_bitset1_b64", "u64", ["i32", "u64"], (bit, old) => old | 1n << shift64(bit));
for (const wanted of [0, 1]) {
  const count = (x: number) => countOnes(wanted ? x : ~x);
  define(`s_bitcmp${wanted}_b32`, "scc", ["i32", "i32"], (a, b) => +((a >> b & 1) === wanted), NONZERO);
  define(`s_bitcmp${wanted}_b64`, "scc", ["u64", "i32"], (a, b) => +(Number(a >> shift64(b) & 1n) === wanted), NONZERO);
  define(`s_bcnt${wanted}_i32_b32`, "i32", ["i32"], count, NONZERO);
  define(`s_bcnt${wanted}_i32_b64`, "i32", ["u64"], (a) => count(low(a)) + count(high(a)), NONZERO);
}

/** A search of 64 bits, from the searches of the word where it starts and of the other. */
const searchBoth = (first: number, second: number) => first >= 0 ? first : second >= 0 ? 32 + second : -1;
const leadingZeros64 = (x: bigint) => searchBoth(leadingZeros(high(x)), leadingZeros(low(x)));

/** Makes each group of `to` bits all ones if the matching group of `from` bits has any one. */
function regroup(x: bigint, from: number, to: number): bigint {
  let result = 0n;
  for (let group = 0; x > 0n; group++, x >>= BigInt(from)) {
    if (BigInt.asUintN(from, x) !== 0n) result |= BigInt.asUintN(to, -1n) << BigInt(group * to);
  }
  return result;
}

define("s_not_b32", "i32", ["i32"], (a) => ~a, NONZERO);
define("s_not_b64", "u64", ["u64"], (a) => ~a, NONZERO);
define("s_brev_b32", "i32", ["i32"], reverseBits);
define("s_brev_b64", "u64", ["u64"], (a) => BigInt(reverseBits(low(a))) << 32n | BigInt(reverseBits(high(a))));
define("s_ctz_i32_b32", "i32", ["i32"], trailingZeros);
define("s_ctz_i32_b64", "i32", ["u64"], (a) => searchBoth(trailingZeros(low(a)), trailingZeros(high(a))));
define("s_clz_i32_u32", "i32", ["i32"], leadingZeros);
define("s_clz_i32_u64", "i32", ["u64"], leadingZeros64);
define("s_cls_i32", "i32", ["i32"], leadingSigns);
define("s_cls_i32_i64", "i32", ["i64"], (a) => leadingZeros64(a < 0n ? ~a : a));
define("s_bitreplicate_b64_b32", "u64", ["u32"], (a) => regroup(BigInt(a), 1, 2));
define("s_quadmask_b32", "u32", ["u32"], (a) => low(regroup(BigInt(a), 4, 1)), NONZERO);
define("s_quadmask_b64", "u64", ["u64"], (a) => regroup(a, 4, 1), NONZERO);
define("s_wqm_b32", "u32", ["u32"], (a) => low(regroup(BigInt(a), 4, 4)), NONZERO);
define("s_wqm_b64", "u64", ["u64"], (a) => regroup(a, 4, 4), NONZERO);

/** Works on bits, so that a NaN keeps its payload. */
function defineSelection(
  stem: string,
  type: "f32" | "f16",
  select: (a: number, b: number) => number,
  nan: NanRule,
): void {
  const format = FORMATS[type];
  define(`${stem}_${type}`, "u32", ["u32", "u32", "mode"], (a, b, mode) => {
    const value = select(floatInput(format, a, mode), floatInput(format, b, mode));
    return Number.isNaN(value) ? Number(nanResult(nan, type, [a, b].map(BigInt))) : floatResult(format, value, mode);
  });
}

for (const type of ["f32", "f16"] as const) {
  const fma = (a: number, b: number, c: number, mode: number) => fmaNarrowDirected(a, b, c, roundingOf(mode, type));
  define(`s_add_${type}`, type, [type, type, "mode"], (a, b, mode) => fma(a, 1, b, mode));
  define(`s_sub_${type}`, type, [type, type, "mode"], (a, b, mode) => fma(a, 1, -b, mode));
  define(`s_mul_${type}`, type, [type, type], (a, b) => a * b);
  define(`s_fmac_${type} s_fmaak_${type} s_fmamk_${type}`, type, [type, type, type, "mode"], fma);
  defineSelection("s_min_num", type, minNumber, firstNan);
  defineSelection("s_max_num", type, maxNumber, firstNan);
  defineSelection("s_minimum", type, Math.min, signallingNanFirst);
  defineSelection("s_maximum", type, Math.max, signallingNanFirst);
  define(`s_ceil_${type}`, type, [type], Math.ceil);
  define(`s_floor_${type}`, type, [type], Math.floor);
  define(`s_trunc_${type}`, type, [type], Math.trunc);
  define(`s_rndne_${type}`, type, [type], roundEven);
  for (const [name, holds] of Object.entries(FLOAT_COMPARISONS)) {
    define(`s_cmp_${name}_${type}`, "scc", [type, type], (a, b) => +holds(a, b), NONZERO);
  }
}
define("s_cvt_f32_i32", "f32", ["i32"], (a) => a);
define("s_cvt_f32_u32", "f32", ["u32"], (a) => a);
define("s_cvt_i32_f32", "i32", ["f32"], toInt32);
define("s_cvt_u32_f32", "u32", ["f32"], toUint32);
define("s_cvt_f16_f32", "f16", ["f32"], (a) => a);
define("s_cvt_f32_f16", "f32", ["f16"], (a) => a);
define("s_cvt_hi_f32_f16", "f32", ["u32", "mode"], (a, mode) => floatInput(F16, a >>> 16, mode));
define("s_cvt_pk_rtz_f16_f32", "i32", ["f32", "f32", "mode"], (a, b, mode) => {
  const narrow = (x: number) =>
    F16.encode(flushesResults(mode, "f16") ? flush(x, F16.smallestNormal) : x, Rounding.TowardZero);
  return packHalves(narrow(a), narrow(b));
});

type Logic = (a: number, b: number) => number;

const LOGIC: Readonly<Record<string, Logic>> = {
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  nand: (a, b) => ~(a & b),
  nor: (a, b) => ~(a | b),
  xnor: (a, b) => ~(a ^ b),
  and_not0: (a, b) => ~a & b,
  or_not0: (a, b) => ~a | b,
  and_not1: (a, b) => a & ~b,
  or_not1: (a, b) => a | ~b,
};

/** Lane masks pass through these, so they work a word at a time instead of in big integers. */
function bitwise(logic: Logic, isWide: boolean, exec?: "save" | "write"): Compile {
  return (instruction) => {
    const readA = scalarReader(instruction, instruction.operand("src0"));
    const readB: ScalarReader = exec
      ? (wave, word) => wave.readScalar(EXEC_LO + word)
      : scalarReader(instruction, instruction.operand("src1"));
    const write = scalarWriter(instruction, instruction.operand("sdst"));
    return (wave) => {
      const oldLow = readB(wave, 0), oldHigh = isWide ? readB(wave, 1) : 0;
      const newLow = logic(readA(wave, 0), oldLow), newHigh = isWide ? logic(readA(wave, 1), oldHigh) : 0;
      if (exec) wave.writeScalar(EXEC_LO, newLow);
      if (exec && isWide) wave.writeScalar(EXEC_HI, newHigh);
      write(wave, 0, exec === "save" ? oldLow : newLow);
      if (isWide) write(wave, 1, exec === "save" ? oldHigh : newHigh);
      wave.writeScc((newLow | newHigh) !== 0);
    };
  };
}

for (const [name, logic] of Object.entries(LOGIC)) {
  for (const bits of [32, 64]) {
    table[`s_${name}_b${bits}`] = bitwise(logic, bits === 64);
    table[`s_${name}_saveexec_b${bits}`] = bitwise(logic, bits === 64, "save");
    table[`s_${name}_wrexec_b${bits}`] = bitwise(logic, bits === 64, "write");
  }
}

function indexed(code: number, index: number): number {
  if (code + index < SGPR_LIMIT + 2 || index === 0) return code + index;
  throw new Stop("register-range", `M0 selects s${code + index}, which does not exist`);
}

/** Each offset is taken from M0; without one, that operand is not indexed. */
function moveRelative(words: number, from?: (m0: number) => number, to?: (m0: number) => number): Compile {
  return (instruction) => {
    const source = instruction.operand("src0"), read = scalarReader(instruction, source);
    const first = instruction.scalar(source), result = instruction.scalar(instruction.operand("sdst"));
    return (wave) => {
      const m0 = wave.readScalar(M0) >>> 0;
      for (let word = 0; word < words; word++) {
        pair[word] = from && first !== NO_REGISTER
          ? wave.readScalar(indexed(first + word, from(m0)))
          : read(wave, word);
      }
      if (result === NO_REGISTER) return;
      for (let word = 0; word < words; word++) wave.writeScalar(indexed(result + word, to?.(m0) ?? 0), pair[word]);
    };
  };
}

for (const words of [1, 2]) {
  table[`s_movrels_b${32 * words}`] = moveRelative(words, (m0) => m0);
  table[`s_movreld_b${32 * words}`] = moveRelative(words, undefined, (m0) => m0);
}
table.s_movrelsd_2_b32 = moveRelative(1, (m0) => m0 & 0x3ff, (m0) => m0 >> 16 & 0x3ff);

export const scalarAlu: Semantics = byName(table);
