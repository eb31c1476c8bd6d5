/**
 * The MODE register, and what it does to floating-point inputs and results.
 *
 * @module
 */

import { f32ToBits, Rounding } from "./arithmetic.ts";
import { BF16, F32, type FloatFormat } from "./formats.ts";

/** Round to nearest even, and keep denormals. */
export const DEFAULT_MODE = 0xf0;
export const FP16_OVERFLOW = 1 << 23;

/** The rounding, the denormals and the overflow of f16 that a descriptor asks for. */
export function initialMode(rsrc1: number): number {
  return rsrc1 >> 12 & 0xff | (rsrc1 >> 26 & 1 ? FP16_OVERFLOW : 0);
}

export type FloatType = "f16" | "bf16" | "f32" | "f64";

export function roundingOf(mode: number, type: FloatType): number {
  return type === "bf16" ? Rounding.NearestEven : mode >> (type === "f32" ? 0 : 2) & 3;
}

export function flushesInputs(mode: number, type: FloatType): boolean {
  return type !== "bf16" && (mode & (type === "f32" ? 0x10 : 0x40)) === 0;
}

export function flushesResults(mode: number, type: FloatType): boolean {
  return type !== "bf16" && (mode & (type === "f32" ? 0x20 : 0x80)) === 0;
}

/** Whether f32 rounds to nearest even and keeps denormals, as the host does. */
export function isPlainF32(mode: number): boolean {
  return (mode & 0x33) === 0x30;
}

export function flush(x: number, smallestNormal: number): number {
  return Math.abs(x) < smallestNormal ? x * 0 : x;
}

function typeOf(format: FloatFormat): FloatType {
  return format === F32 ? "f32" : format === BF16 ? "bf16" : "f16";
}

/** The value that an arithmetic instruction sees in these bits of f32, f16 or bf16. */
export function floatInput(format: FloatFormat, bits: number, mode: number): number {
  const value = format.decode(bits);
  return flushesInputs(mode, typeOf(format)) ? flush(value, format.smallestNormal) : value;
}

/** The bits of f32, f16 or bf16 that an arithmetic instruction writes for this result. */
export function floatResult(format: FloatFormat, value: number, mode: number): number {
  const type = typeOf(format), rounding = roundingOf(mode, type);
  const bits = format === F32 && rounding === Rounding.NearestEven
    ? f32ToBits(value)
    : format.encode(value, rounding, format !== F32 && (mode & FP16_OVERFLOW) !== 0);
  const flushed = flushesResults(mode, type) && Math.abs(format.decode(bits)) < format.smallestNormal;
  return flushed ? bits & 1 << format.bits - 1 : bits;
}
