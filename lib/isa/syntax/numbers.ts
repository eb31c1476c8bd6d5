/**
 * Prints and parses the constants of source operands.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { constantBits, inlineCode, inlineInteger, widenLiteral } from "../constants.ts";
import { INLINE_FLOATS, LITERAL32, LITERAL64 } from "../registers.ts";
import { Accepts, type DataType, type Operand } from "../types.ts";
import { argumentsOf, evaluate, reject, type Token } from "./tokens.ts";

const INLINE_FLOAT_TEXTS = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];

export function printInline(code: number, type: DataType): string | undefined {
  if (code === INLINE_FLOATS + 8 && constantBits(type) === 64) return "0.15915494309189532";
  return inlineInteger(code)?.toString() ?? INLINE_FLOAT_TEXTS[code - INLINE_FLOATS];
}

/** The inline constant that gives the operand these bits, if it may have one. */
function inlineFor(bits: bigint, operand: Operand): number | undefined {
  if (operand.kind === "literal" || !(operand.accepts & Accepts.Inline)) return undefined;
  const code = inlineCode(bits, operand.type);
  if (!operand.splat || (code !== undefined && code < INLINE_FLOATS)) return code;
  const float = bits >> 16n === (bits & 0xffffn) ? inlineCode(bits >> 16n, operand.type) : undefined;
  return float !== undefined && float >= INLINE_FLOATS ? float : undefined;
}

function printLiteral64Operand(literal: bigint, length: number, operand: Operand): string {
  const { type } = operand;
  if (length === 2 && literal >> 32n === 0n) return `lit64(${hex(literal)})`;
  const bits = length === 2 ? literal : widenLiteral(literal, type);
  const inline = operand.kind === "literal" ? undefined : inlineCode(bits, type);
  if (inline !== undefined) return length === 1 && bits === literal ? `lit(${hex(bits)})` : printInline(inline, type)!;
  if (type !== "f64") return hex(length === 1 ? BigInt.asIntN(64, bits) : bits);
  if (BigInt.asUintN(32, bits) !== 0n) return hex(bits);
  // A bare 5 would be the inline integer, not the high half of a double.
  if (bits >> 32n > 64n || operand.kind === "literal") return hex(bits >> 32n);
  return length === 1 ? `lit(${hex(literal)})` : hex(bits);
}

/** `length` is the literal's, in words. */
export function printLiteral(literal: bigint, length: number, operand: Operand): string {
  const { type } = operand;
  if (constantBits(type) === 64) return printLiteral64Operand(literal, length, operand);
  if (length === 2) return `lit64(${hex(literal)})`;
  if (operand.kind === "literal") {
    const inline = type === "i32" ? inlineCode(literal, type) : undefined;
    return inline === undefined ? hex(literal) : printInline(inline, type)!;
  }
  const bits = widenLiteral(literal, type);
  const isInline = type === "i16" ? bits <= 64n : inlineFor(bits, operand) !== undefined;
  return isInline ? `lit(${hex(bits)})` : hex(bits);
}

/** Rounds to the nearest 16-bit float, ties to even. Undefined if it overflows, or underflows to zero. */
function floatBits16(value: number, fractionBits: number): bigint | undefined {
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  if (value === 0) return BigInt(sign);
  const bias = (1 << 14 - fractionBits) - 1;
  const exponent = Math.max(Math.floor(Math.log2(Math.abs(value))), 1 - bias);
  const scaled = Math.abs(value) * 2 ** (fractionBits - exponent);
  const rounded = scaled % 1 === 0.5 ? 2 * Math.round(scaled / 2) : Math.round(scaled);
  const bits = (exponent + bias - 1) * 2 ** fractionBits + rounded;
  return bits > 0 && bits < (2 * bias + 1) << fractionBits ? BigInt(sign | bits) : undefined;
}

function floatBits(value: number, type: DataType): bigint | undefined {
  if (!Number.isFinite(value)) return undefined;
  if (type.endsWith("f16")) return floatBits16(value, type.endsWith("bf16") ? 7 : 10);
  if (constantBits(type) === 64) return new BigUint64Array(Float64Array.of(value).buffer)[0];
  const single = Math.fround(value);
  if (!Number.isFinite(single) || (single === 0 && value !== 0)) return undefined;
  return BigInt(new Uint32Array(Float32Array.of(value).buffer)[0]);
}

/** A source code, and the literal that goes with it. */
export interface Constant {
  readonly code: number;
  readonly literal?: bigint;
}

/** What `abs` and `neg` must do to a float constant, in an encoding with no bits for them. */
export interface SignChange {
  readonly abs: boolean;
  readonly neg: boolean;
}

interface Parsed {
  /** The operand's bits. A negative `i16` keeps 32 of them, as in LLVM. */
  readonly bits: bigint;
  readonly inline: number | undefined;
}

function parseFloating(token: Token, text: string, operand: Operand): Parsed {
  const { type } = operand;
  // An integer operand sees the float of its own width, but a 16-bit one sees an f32.
  const bits = floatBits(Number(text), type) ?? reject(token, `${text} is out of range for ${type}`);
  // The inline 1/(2*pi) of a bf16 is truncated, not rounded.
  const code = text === INLINE_FLOAT_TEXTS[8] && type.endsWith("bf16")
    ? INLINE_FLOATS + 8
    : inlineCode(bits, type === "i16" ? "i32" : type);
  const inline = operand.accepts & Accepts.Inline ? code : undefined;
  if (inline === undefined && (type === "i16" || type === "i64" || type === "u64")) {
    reject(token, `${operand.name} is an integer of ${constantBits(type)} bits, and cannot hold the float ${text}`);
  }
  return { bits, inline };
}

function parseInteger(token: Token, text: string, operand: Operand, forcedLength: number): Parsed | undefined {
  let value = evaluate(text);
  if (value === undefined) return undefined;
  const { type } = operand;
  const width = constantBits(type);
  if (value >> 63n === 1n) value = BigInt.asIntN(64, value);
  const fits = (bits: number) => value! >= -(1n << BigInt(bits - 1)) && value! < 1n << BigInt(bits);
  if (!fits(width)) reject(token, `${text} does not fit the ${width} bits of ${operand.name}`);
  const isSmall = value >= -16n && value <= 64n;
  if (type === "i16") {
    return { bits: BigInt.asUintN(32, value), inline: isSmall ? inlineFor(value, operand) : undefined };
  }
  const isInlineInteger = isSmall && forcedLength === 0 && operand.kind !== "literal";
  // An integer of 32 bits stands for the high half of a double.
  if (type === "f64" && fits(32) && forcedLength !== 2 && !isInlineInteger) value <<= 32n;
  if (type === "i64" && forcedLength === 1 && fits(32)) value = BigInt.asIntN(32, value);
  const bits = BigInt.asUintN(width, value);
  return { bits, inline: inlineFor(bits, operand) };
}

function changeSign(token: Token, parsed: Parsed, operand: Operand, { abs, neg }: SignChange): Parsed {
  if (!abs && !neg) return parsed;
  if (!/^b?f\d/.test(operand.type)) reject(token, `${operand.name} takes no ${abs ? "abs" : "neg"} in this encoding`);
  const sign = 1n << BigInt(constantBits(operand.type) - 1);
  const bits = (abs ? parsed.bits & ~sign : parsed.bits) ^ (neg ? sign : 0n);
  return { bits, inline: inlineFor(bits, operand) };
}

/** Whether a 64-bit literal may be used: not at all, only for a value that needs it, or wherever LLVM uses one. */
export type LongLiterals = "never" | "if-needed" | "like-llvm";

/** Reads `text`, a part of `token`. Undefined if it is no number. */
export function parseConstant(
  token: Token,
  text: string,
  operand: Operand,
  sign: SignChange,
  longLiterals: LongLiterals,
): Constant | undefined {
  const forcedLength = argumentsOf(text, "lit") ? 1 : argumentsOf(text, "lit64") ? 2 : 0;
  const number = forcedLength === 0 ? text : text.slice(text.indexOf("(") + 1, -1);
  const isFloat = /^[-+]?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?$/i.test(number);
  const parsed = isFloat ? parseFloating(token, number, operand) : parseInteger(token, number, operand, forcedLength);
  if (parsed === undefined) return undefined;
  if (!isFloat && operand.type === "f64" && (sign.abs || sign.neg)) {
    reject(token, `${operand.name} takes abs and neg on an integer only in the _e64 form`);
  }
  const { bits, inline } = changeSign(token, parsed, operand, sign);
  const { name, type } = operand;
  if (inline !== undefined && forcedLength === 0) return { code: inline };
  if (operand.kind !== "literal" && !(operand.accepts & Accepts.Literal)) {
    const allowed = operand.accepts & Accepts.Inline
      ? "a literal; it takes inline constants such as -16 to 64"
      : "a constant";
    reject(token, `${name} cannot be ${allowed}`);
  }
  if (constantBits(type) < 64) {
    return forcedLength < 2 ? { code: LITERAL32, literal: bits } : reject(token, `${name} is too narrow for lit64()`);
  }
  const short = type === "f64" ? bits >> 32n : BigInt.asUintN(32, bits);
  const fitsShort = widenLiteral(short, type) === bits;
  // LLVM avoids a short literal whose value would depend on how it is extended.
  const avoidsShort = longLiterals === "like-llvm" && type !== "f64" && short >> 31n === 1n;
  if (longLiterals !== "never" && (forcedLength === 2 || !fitsShort || avoidsShort) && forcedLength !== 1) {
    return { code: LITERAL64, literal: bits };
  }
  if (fitsShort && forcedLength !== 2) return { code: LITERAL32, literal: short };
  reject(token, `${text} needs a 64-bit literal, which ${forcedLength === 1 ? "lit()" : "this encoding"} cannot hold`);
}
