/**
 * Conversions to and from 8-bit floats. Other processors lack them or use other formats, as gfx942 does, so there they
 * are done in integer arithmetic.
 *
 * @module
 */

import { decode, encode, type FloatFormat, FORMATS } from "../float_formats.ts";
import { MAY_OVERFLOW } from "../float_modes.ts";
import type { Builder } from "../ir/builder.ts";
import type { Value } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";

interface Format extends FloatFormat {
  /** As in the names of intrinsics, where E5M3 is a suffix to fp8's. */
  readonly name: "fp8" | "bf8";
  readonly suffix: "" | ".e5m3";
}

const FP8: Format = { ...FORMATS.fp8, name: "fp8", suffix: "" };
const BF8: Format = { ...FORMATS.bf8, name: "bf8", suffix: "" };
const E5M3: Format = { ...FORMATS.e5m3, name: "fp8", suffix: ".e5m3" };

function narrow(b: Builder, value: Value, format: Format, random?: Value): Value {
  return b.resize(encode(b, b.bitcast(value, "i32"), format, 0, random), "i8");
}

/** With FP16_OVFL set, a value is limited to the largest that the format has. */
function limit(b: Builder, value: Value, { largest, mantissaBits, bias }: Format): Value {
  const { f32 } = FORMATS, bits = (largest << f32.mantissaBits - mantissaBits) + (f32.bias - bias << f32.mantissaBits);
  return b.emit(MAY_OVERFLOW, "float", [value, b.i32(bits)], "bitcast $0 to float");
}

function widen(operation: Operation, word: Value, byte: number, format: Format): Value {
  const { b, context } = operation;
  return context.profile.isGfx1250
    ? b.call(`amdgcn.cvt.f32.${format.name}${format.suffix}`, "float", [word, b.i32(byte)])
    : b.bitcast(decode(b, b.shift("lshr", word, 8 * byte), format), "float");
}

/** Every 8-bit float is exact in f16, and every f16 in f32, so these go by way of f32. */
function addHalfForms(handlers: Handlers, format: Format): void {
  const toHalf = (operation: Operation, word: Value, byte: number): Value =>
    operation.b.cast("fptrunc", widen(operation, word, byte, format), "half");
  const toByte = (b: Builder, half: Value, random?: Value): Value =>
    narrow(b, limit(b, b.cast("fpext", half, "float"), format), format, random);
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
      if (!context.profile.isGfx1250) return operation.write(b.vector(pair.map((value) => narrow(b, value, format))));
      const word = b.call(`amdgcn.cvt.pk.${name}.f32${format.suffix}`, "i32", [...pair, b.i32(0), b.i1(false)]);
      operation.write(b.resize(word, "i16"));
    });
    handlers.set(`v_cvt_sr_${name}_f32`, (operation) => {
      const { b, context } = operation, format = formatOf(operation), byte = operation.field("byte_sel");
      const value = limit(b, operation.source(0, "float"), format), random = operation.source(1);
      if (!context.profile.isGfx1250) return operation.writePart(narrow(b, value, format, random), 8 * byte);
      const args = [value, random, operation.read(operation.destination), b.i32(byte)];
      operation.write(b.call(`amdgcn.cvt.sr.${name}.f32${format.suffix}`, "i32", args));
    });
  }
}
