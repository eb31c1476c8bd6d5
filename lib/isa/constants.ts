/**
 * What inline constants and literals stand for in an operand of each type.
 *
 * @module
 */

import { literalOf, literalWords, operandCode } from "./fields.ts";
import { INLINE_FLOATS, INLINE_ZERO, LITERAL32, LITERAL64 } from "./registers.ts";
import type { DataType, Opcode, Operand } from "./types.ts";

const F16 = [0x3800n, 0xb800n, 0x3c00n, 0xbc00n, 0x4000n, 0xc000n, 0x4400n, 0xc400n, 0x3118n];
const BF16 = [0x3f00n, 0xbf00n, 0x3f80n, 0xbf80n, 0x4000n, 0xc000n, 0x4080n, 0xc080n, 0x3e22n];
const F32 = [...BF16.slice(0, 8).map((high) => high << 16n), 0x3e22f983n];
const F64 = [
  ...[0x3fe0n, 0xbfe0n, 0x3ff0n, 0xbff0n, 0x4000n, 0xc000n, 0x4010n, 0xc010n].map((high) => high << 48n),
  0x3fc45f306dc9c882n,
];

const LAST_POSITIVE = INLINE_ZERO + 64;
const LAST_NEGATIVE = LAST_POSITIVE + 16;

/** The width of a constant of this type. In a packed pair of 32-bit values it is that of one element. */
export function constantBits(type: DataType): 16 | 32 | 64 {
  if (type === "i16" || type === "f16" || type === "bf16") return 16;
  return type === "i64" || type === "u64" || type === "f64" ? 64 : 32;
}

function inlineFloats(type: DataType): readonly bigint[] {
  if (type === "f16" || type === "v2f16") return F16;
  if (type === "bf16" || type === "v2bf16") return BF16;
  return constantBits(type) === 64 ? F64 : F32;
}

/** The value of an inline integer's source code, from -16 to 64. */
export function inlineInteger(code: number): number | undefined {
  if (code < INLINE_ZERO || code > LAST_NEGATIVE) return undefined;
  return code <= LAST_POSITIVE ? code - INLINE_ZERO : LAST_POSITIVE - code;
}

/**
 * The unsigned bits of an inline constant. A 16-bit float in a packed pair fills only the low half. That follows
 * LLVM 22; for bf16 the gfx1250 guide says instead that the constant is an f32, whose high half `op_sel` must pick.
 */
export function inlineConstant(code: number, type: DataType): bigint | undefined {
  const integer = inlineInteger(code);
  const value: bigint | undefined = integer === undefined ? inlineFloats(type)[code - INLINE_FLOATS] : BigInt(integer);
  return value === undefined ? undefined : BigInt.asUintN(constantBits(type), value);
}

/** The source code of the inline constant with these bits, if there is one. */
export function inlineCode(bits: bigint, type: DataType): number | undefined {
  const signed = BigInt.asIntN(constantBits(type), bits);
  if (signed >= -16n && signed <= 64n) {
    return signed >= 0n ? INLINE_ZERO + Number(signed) : LAST_POSITIVE - Number(signed);
  }
  const index = inlineFloats(type).indexOf(bits);
  return index < 0 ? undefined : INLINE_FLOATS + index;
}

/** The unsigned bits that a 32-bit literal stands for. */
export function widenLiteral(literal: bigint, type: DataType): bigint {
  if (type === "f64") return literal << 32n;
  return BigInt.asUintN(constantBits(type), type === "i64" ? BigInt.asIntN(32, literal) : literal);
}

/** The unsigned bits of an operand that is an inline constant or a literal, before `neg`, `abs` and `op_sel`. */
export function constantOf(opcode: Opcode, operand: Operand, words: Uint32Array, at: number): bigint | undefined {
  if (operand.kind !== "source" && operand.kind !== "literal") return undefined;
  const code = operand.kind === "literal" ? LITERAL32 : operandCode(operand, words, at);
  if (code !== LITERAL32 && code !== LITERAL64) {
    const bits = inlineConstant(code, operand.type);
    return bits !== undefined && operand.splat && code >= INLINE_FLOATS ? bits << 16n | bits : bits;
  }
  const literal = literalOf(opcode, words, at)!;
  if (literalWords(opcode, words, at) === 1) return widenLiteral(literal, operand.type);
  return BigInt.asUintN(constantBits(operand.type), literal);
}

/** The 32 bits that the 16-bit immediate of `s_movk_i32` and its like stands for. */
export function shortConstantOf({ name }: Opcode, operand: Operand, word: number): bigint | undefined {
  const sign = operand.kind === "immediate" ? /^s_[a-z]+k_\w*([iu])32$/.exec(name)?.[1] : undefined;
  return sign === undefined ? undefined : BigInt(sign === "i" ? word << 16 >> 16 >>> 0 : word & 0xffff);
}

/** The number that a float operand makes of a constant's bits. NaN for a pair of 16-bit floats that differ. */
export function floatOf(bits: bigint, type: DataType): number {
  if (type === "f64") return new Float64Array(BigUint64Array.of(bits).buffer)[0];
  const [word, half] = [Number(bits), Number(bits & 0xffffn)];
  const single = (pattern: number): number => new Float32Array(Uint32Array.of(pattern).buffer)[0];
  if (type.endsWith("f32")) return single(word);
  if (type.startsWith("v2") && word >>> 16 !== half) return NaN;
  if (type.endsWith("bf16")) return single(half << 16);
  // In an f32, its exponent has the bias 127 in place of 15.
  const sign = half >> 15 << 31;
  return (half & 0x7c00) === 0x7c00
    ? single(sign | 0x7f800000 | half << 13)
    : single(sign | (half & 0x7fff) << 13) * 2 ** 112;
}
