/**
 * Conversions to and from 8-bit floats. Other processors lack them or use other formats, as gfx942 does, so there they
 * are done in integer arithmetic.
 *
 * @module
 */

import { MAY_OVERFLOW } from "../float_modes.ts";
import type { Builder } from "../ir/builder.ts";
import type { Value } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";

interface Format {
  /** As in the names of intrinsics, where E5M3 is a suffix to fp8's. */
  readonly name: "fp8" | "bf8";
  readonly suffix: "" | ".e5m3";
  readonly mantissaBits: number;
  readonly bias: number;
  /** The bits below the sign, if there is one. All ones is a NaN. */
  readonly magnitude: number;
  /** The code of the largest number. The next is what overflow gives. */
  readonly largest: number;
}

const FP8: Format = { name: "fp8", suffix: "", mantissaBits: 3, bias: 7, magnitude: 0x7f, largest: 0x7e };
const BF8: Format = { name: "bf8", suffix: "", mantissaBits: 2, bias: 15, magnitude: 0x7f, largest: 0x7b };
const E5M3: Format = { name: "fp8", suffix: ".e5m3", mantissaBits: 3, bias: 15, magnitude: 0xff, largest: 0xfe };

const F32_MANTISSA = 23;
const F32_BIAS = 127;
const F32_INFINITY = 0x7f800000;
const F32_NAN = 0x7fc00000;

/** `code` has the byte in its low bits. */
function decode(b: Builder, code: Value, format: Format): Value {
  const { mantissaBits, bias, largest } = format, magnitude = b.and(code, format.magnitude);
  const normal = b.add(b.shift("shl", magnitude, F32_MANTISSA - mantissaBits), F32_BIAS - bias << F32_MANTISSA);
  const denormal = b.binary("fmul", b.cast("uitofp", magnitude, "float"), 2 ** (1 - bias - mantissaBits));
  const finite = b.select(b.compare("ult", magnitude, 1 << mantissaBits), b.bitcast(denormal, "i32"), normal);
  const special = format === BF8 ? b.select(b.compare("eq", magnitude, largest + 1), F32_INFINITY, F32_NAN) : F32_NAN;
  const bits = b.select(b.compare("ugt", magnitude, largest), special, finite);
  return b.bitcast(b.or(bits, b.shift("shl", b.and(code, 0xff & ~format.magnitude), 24)), "float");
}

/** Rounds to nearest even; or, given random bits, adds the top ones below the last place and truncates. */
function encode(b: Builder, value: Value, format: Format, random?: Value): Value {
  const { mantissaBits, bias, largest } = format, dropped = F32_MANTISSA - mantissaBits;
  const bits = b.bitcast(value, "i32"), size = b.and(bits, 0x7fffffff);
  const nudge = random
    ? b.shift("lshr", random, 32 - dropped)
    : b.add(b.field(size, dropped, 1), 2 ** (dropped - 1) - 1);
  const normal = b.sub(b.shift("lshr", b.add(size, nudge), dropped), F32_BIAS - bias << mantissaBits);
  const steps = b.binary("fmul", b.bitcast(size, "float"), 2 ** (bias - 1 + mantissaBits));
  const whole = (number: Value): Value => b.call("fptoui.sat", "i32", [number]);
  // No random bits lift less than half the smallest value.
  const lift = b.select(b.compare("olt", steps, 0.5), 0, nudge);
  const denormal = random
    ? b.shift("lshr", b.add(whole(b.binary("fmul", steps, 2 ** dropped)), lift), dropped)
    : whole(b.math("roundeven", steps));
  const finite = b.select(b.compare("ult", size, F32_BIAS + 1 - bias << F32_MANTISSA), denormal, normal);
  const code = b.select(b.compare("ugt", size, F32_INFINITY), format.magnitude, b.math("umin", finite, largest + 1));
  return b.resize(b.or(code, b.and(b.shift("lshr", bits, 24), 0xff & ~format.magnitude)), "i8");
}

/** With FP16_OVFL set, a value is limited to the largest that the format has. */
function limit(b: Builder, value: Value, { largest, mantissaBits, bias }: Format): Value {
  const bits = (largest << F32_MANTISSA - mantissaBits) + (F32_BIAS - bias << F32_MANTISSA);
  return b.emit(MAY_OVERFLOW, "float", [value, b.i32(bits)], "bitcast $0 to float");
}

function widen(operation: Operation, word: Value, byte: number, format: Format): Value {
  const { b, context } = operation;
  return context.profile.isGfx1250
    ? b.call(`amdgcn.cvt.f32.${format.name}${format.suffix}`, "float", [word, b.i32(byte)])
    : decode(b, b.shift("lshr", word, 8 * byte), format);
}

/** Every 8-bit float is exact in f16, and every f16 in f32, so these go by way of f32. */
function addHalfForms(handlers: Handlers, format: Format): void {
  const toHalf = (operation: Operation, word: Value, byte: number): Value =>
    operation.b.cast("fptrunc", widen(operation, word, byte, format), "half");
  const toByte = (b: Builder, half: Value, random?: Value): Value =>
    encode(b, limit(b, b.cast("fpext", half, "float"), format), format, random);
  handlers.set(`v_cvt_f16_${format.name}`, (operation) => {
    operation.write(toHalf(operation, operation.source(0), operation.field("byte_sel")));
  });
  handlers.set(`v_cvt_pk_f16_${format.name}`, (operation) => {
    const { b } = operation, word = b.resize(operation.source(0, "i16"), "i32");
    operation.write(b.halfPair(toHalf(operation, word, 0), toHalf(operation, word, 1)));
  });
  handlers.set(`v_cvt_pk_${format.name}_f16`, (operation) => {
    const { b, sources: [source] } = operation, [word] = operation.registers(source);
    if (operation.isInline(source)) {
      operation.unsupported("the high half of an inline constant may be 0 or the constant");
    }
    if (operation.bit(source.abs) || operation.bit(source.neg)) {
      operation.unsupported("the guide says both that its source modifiers apply, and that it has none");
    }
    operation.write(b.vector([0, 1].map((n) => toByte(b, operation.half(word, n, "half")))));
  });
  handlers.set(`v_cvt_sr_${format.name}_f16`, (operation) => {
    const byte = toByte(operation.b, operation.source(0, "half"), operation.source(1));
    operation.writePart(byte, 8 * operation.field("byte_sel"));
  });
}

export function addSmallFloats(handlers: Handlers): void {
  for (const plain of [FP8, BF8]) {
    const { name } = plain;
    const formatOf = (operation: Operation): Format => plain === FP8 && operation.field("clamp") ? E5M3 : plain;
    addHalfForms(handlers, plain);
    handlers.set(`v_cvt_f32_${name}`, (operation) => {
      operation.write(widen(operation, operation.source(0), operation.field("byte_sel"), formatOf(operation)));
    });
    handlers.set(`v_cvt_pk_f32_${name}`, (operation) => {
      const { b } = operation, word = b.resize(operation.source(0, "i16"), "i32");
      operation.write(b.vector([0, 1].map((byte) => widen(operation, word, byte, plain))));
    });
    handlers.set(`v_cvt_pk_${name}_f32`, (operation) => {
      const { b, context } = operation, format = formatOf(operation);
      const pair = [0, 1].map((n) => limit(b, operation.source(n, "float"), format));
      if (!context.profile.isGfx1250) return operation.write(b.vector(pair.map((value) => encode(b, value, format))));
      const word = b.call(`amdgcn.cvt.pk.${name}.f32${format.suffix}`, "i32", [...pair, b.i32(0), b.i1(false)]);
      operation.write(b.resize(word, "i16"));
    });
    handlers.set(`v_cvt_sr_${name}_f32`, (operation) => {
      const { b, context } = operation, format = formatOf(operation), byte = operation.field("byte_sel");
      const value = limit(b, operation.source(0, "float"), format), random = operation.source(1);
      if (!context.profile.isGfx1250) return operation.writePart(encode(b, value, format, random), 8 * byte);
      const args = [value, random, operation.read(operation.destination), b.i32(byte)];
      operation.write(b.call(`amdgcn.cvt.sr.${name}.f32${format.suffix}`, "i32", args));
    });
  }
}
