/**
 * Vector conversions of one or two values.
 *
 * @module
 */

import {
  f32FromBits,
  f32ToBits,
  packHalves,
  roundEven,
  Rounding,
  saturate,
  signExtend,
  toInt32,
  toUint32,
} from "../arithmetic.ts";
import { BF16, BF8, E5M3, F16, type FloatFormat, FP8 } from "../formats.ts";
import { Control, Operations } from "../operation.ts";

const ops = new Operations();
export const CONVERSIONS: Operations = ops;

for (
  const pair
    of "f32_i32 f32_u32 f64_i32 f64_u32 f16_i16 f16_u16 f16_f32 f32_f16 f32_bf16 f32_f64 f64_f32 i32_i16 u32_u16".split(
      " ",
    )
) {
  const [result, source] = pair.split("_") as ["f32", "f32"];
  ops.define(`cvt_${pair}`, result, [source], (a) => a);
}

const toInt16 = (x: number) => Math.trunc(saturate(x, -0x8000, 0x7fff));
const toUint16 = (x: number) => Math.trunc(saturate(x, 0, 0xffff));
const toSignedNorm = (x: number) => roundEven(saturate(x, -1, 1) * 0x7fff);
const toUnsignedNorm = (x: number) => roundEven(saturate(x, 0, 1) * 0xffff);

for (const type of ["f32", "f64"] as const) {
  ops.define(`cvt_i32_${type}`, "b32", [type], toInt32);
  ops.define(`cvt_u32_${type}`, "b32", [type], toUint32);
}
ops.define("cvt_i16_f16", "b16", ["f16"], toInt16);
ops.define("cvt_u16_f16", "b16", ["f16"], toUint16);
ops.define("cvt_norm_i16_f16", "b16", ["f16"], toSignedNorm);
ops.define("cvt_norm_u16_f16", "b16", ["f16"], toUnsignedNorm);
ops.define("cvt_nearest_i32_f32", "b32", ["f32"], (a) => toInt32(Math.floor(a + 0.5)));
ops.define("cvt_floor_i32_f32", "b32", ["f32"], (a) => toInt32(Math.floor(a)));
ops.define("cvt_off_f32_i4", "f32", ["i32"], (a) => signExtend(a, 4) / 16);
for (const index of [0, 1, 2, 3]) ops.define(`cvt_f32_ubyte${index}`, "f32", ["i32"], (a) => a >> 8 * index & 0xff);

function withByte(word: number, index: number, byte: number): number {
  return word & ~(0xff << 8 * (index & 3)) | byte << 8 * (index & 3);
}

function saturates(control: number): boolean {
  return (control & Control.Fp16Overflow) !== 0;
}

function flushed(code: number, format: FloatFormat, control: number): number {
  const flushes = format === F16 && control & Control.FlushesF16Results;
  return flushes && Math.abs(F16.decode(code)) < F16.smallestNormal ? code & 0x8000 : code;
}

/** LLVM folds the clamp of a pair of floats into the instruction that packs them. */
function clampedCode(code: number, format: FloatFormat, control: number): number {
  if ((control & Control.Clamp) === 0) return code;
  const value = format.decode(code);
  if (Number.isNaN(value)) return control & Control.ClampsNan ? 0 : code;
  return format.encode(saturate(value, 0, 1) + 0, Rounding.NearestEven);
}

function definePack(
  name: string,
  source: "f32" | "f16" | "b16" | "i32" | "u32",
  convert: (x: number, control: number) => number,
) {
  ops.define(
    name,
    "b32",
    [source, source, "control"],
    (a, b, control) => packHalves(convert(a, control), convert(b, control)),
  );
}

ops.define(
  "cvt_pk_u8_f32",
  "b32",
  ["f32", "i32", "i32"],
  (a, at, old) => withByte(old, at, roundEven(saturate(a, 0, 255))),
);
definePack("pack_b32_f16", "b16", (x, control) => clampedCode(x, F16, control));
definePack("cvt_pk_i16_f32", "f32", toInt16);
definePack("cvt_pk_u16_f32", "f32", toUint16);
definePack("cvt_pk_i16_i32", "i32", toInt16);
definePack("cvt_pk_u16_u32", "u32", toUint16);
definePack(
  "cvt_pk_rtz_f16_f32",
  "f32",
  (x, control) => clampedCode(flushed(F16.encode(x, Rounding.TowardZero), F16, control), F16, control),
);
for (const type of ["f32", "f16"] as const) {
  definePack(`cvt_pk_norm_i16_${type}`, type, toSignedNorm);
  definePack(`cvt_pk_norm_u16_${type}`, type, toUnsignedNorm);
}

for (const [name, format] of [["f16", F16], ["bf16", BF16]] as const) {
  const encode = (x: number, rounding: number, control: number) =>
    clampedCode(flushed(format.encode(x, rounding, saturates(control)), format, control), format, control);
  definePack(`cvt_pk_${name}_f32`, "f32", (x, control) => encode(x, Rounding.NearestEven, control));
  // The seed is added to the bits of the f32. bf16 then keeps the high half, where f16 rounds.
  const narrow = (bits: number, seed: number, control: number) => {
    const value = f32FromBits(bits), moved = Number.isFinite(value) ? f32FromBits(bits + seed) : value;
    return encode(moved, format === BF16 ? Rounding.TowardZero : Rounding.NearestEven, control);
  };
  ops.define(`cvt_sr_pk_${name}_f32`, "b32", ["b32", "b32", "i32", "control"], (a, b, seeds, control) => {
    return packHalves(narrow(a, seeds & 0xffff, control), narrow(b, seeds >>> 16, control));
  });
}

const selectedByte = (word: number, control: number) => word >> 8 * (control & 3) & 0xff;

function packBytes(format: FloatFormat, low: number, high: number, control: number): number {
  const encode = (x: number) => format.encode(x, Rounding.NearestEven, saturates(control));
  return encode(low) | encode(high) << 8;
}

/** `name` is `fp8` or `bf8`. To and from f32, the clamp bit selects the format `clamped`. */
export function defineByteConversions(
  ops: Operations,
  name: string,
  format: FloatFormat,
  clamped: FloatFormat = format,
): void {
  const chosen = (control: number) => control & Control.Clamp ? clamped : format;
  const widened = (byte: number) => BigInt(f32ToBits(format.decode(byte)) >>> 0);
  const toHalf = (byte: number) => F16.encode(format.decode(byte));

  ops.define(`cvt_f32_${name}`, "b32", ["i32", "control"], (a, control) => {
    return f32ToBits(chosen(control).decode(selectedByte(a, control)));
  });
  ops.define(`cvt_pk_${name}_f32`, "b16", ["f32", "f32", "control"], (a, b, control) => {
    return packBytes(chosen(control), a, b, control);
  });
  ops.define(`cvt_sr_${name}_f32`, "b32", ["f32", "i32", "old", "control"], (a, seed, old, control) => {
    return withByte(old, control, chosen(control).encodeStochastic(a, seed, saturates(control)));
  });
  ops.define(`cvt_pk_f32_${name}`, "b64", ["u16"], (a) => widened(a) | widened(a >> 8) << 32n);

  ops.define(`cvt_f16_${name}`, "b16", ["i32", "control"], (a, control) => toHalf(selectedByte(a, control)));
  ops.define(`cvt_pk_f16_${name}`, "b32", ["u16"], (a) => packHalves(toHalf(a), toHalf(a >> 8)));
  ops.define(`cvt_pk_${name}_f16`, "b16", ["b32", "control"], (a, control) => {
    return packBytes(format, F16.decode(a), F16.decode(a >> 16), control);
  });
  ops.define(`cvt_sr_${name}_f16`, "b32", ["f16", "i32", "old", "control"], (a, seed, old, control) => {
    return withByte(old, control, format.encodeStochastic(a, seed, saturates(control)));
  });
}

defineByteConversions(ops, "fp8", FP8, E5M3);
defineByteConversions(ops, "bf8", BF8);
