/**
 * Conversions between floats of 16 bits or more, and integers.
 *
 * @module
 */

import { KeptF32, mayFlush } from "../float_modes.ts";
import type { Builder } from "../ir/builder.ts";
import type { Type, Value } from "../ir/graph.ts";
import type { Handler, Handlers } from "../operands.ts";
import { arithmetic, type Compute, FLOATS, packing } from "./define.ts";

const F32_INFINITY = 0x7f800000;
const F32_QUIET = 0x00400000;

/** A bf16 is the top of an f32, whatever the denormal mode. */
export function widenFloat(b: Builder, value: Value): Value {
  if (value.type !== "bfloat") return b.cast("fpext", value, "float");
  return b.bitcast(b.shift("shl", b.resize(b.bitcast(value, "i16"), "i32"), 16), "float");
}

/** LLVM would fold a product into the conversion as `x * y + 0`, which loses the sign of a zero. */
export function narrowFloat(b: Builder, value: Value, type: Type): Value {
  return b.cast("fptrunc", b.opaque(value), type);
}

function toBf16(b: Builder, value: Value): Value {
  return narrowFloat(b, mayFlush(b, value, KeptF32.inputs), "bfloat");
}

function intoByte(b: Builder, value: Value, byte: Value, word: Value): Value {
  const at = b.shift("shl", byte, 3), number = b.call("fptoui.sat", "i8", [b.math("roundeven", value)]);
  return b.or(b.and(word, b.not(b.shift("shl", b.i32(0xff), at))), b.shift("shl", b.resize(number, "i32"), at));
}

/** The seed is added to the bits of a finite f32. Then an f16 is rounded from it, and a bf16 cut off. */
function stochastic(b: Builder, value: Value, seed: Value, type: Type): Value {
  const bits = b.bitcast(value, "i32"), size = b.and(bits, 0x7fffffff);
  const moved = b.select(b.compare("ult", size, F32_INFINITY), b.add(bits, seed), bits);
  if (type === "half") return narrowFloat(b, b.bitcast(moved, "float"), type);
  const quiet = b.select(b.compare("ugt", b.and(moved, 0x7fffffff), F32_INFINITY), b.or(moved, F32_QUIET), moved);
  return b.resize(b.shift("lshr", quiet, 16), "i16");
}

export function addConversions(handlers: Handlers): void {
  const set = (name: string, handler: Handler): void => {
    handlers.set(`v_cvt_${name}`, handler).set(`s_cvt_${name}`, handler);
  };
  // The conversions to an integer saturate anyway, so `clamp` changes no result.
  const toInteger = (type: Type, compute: Compute): Handler => arithmetic(type, compute, compute);
  for (const [suffix, type] of Object.entries(FLOATS)) {
    const size = type === "half" ? 16 : 32, integer = `i${size}`;
    for (const [sign, letter] of [["i", "s"], ["u", "u"]]) {
      set(`${suffix}_${sign}${size}`, arithmetic(integer, (b, x) => b.cast(`${letter}itofp`, x, type)));
      set(`${sign}${size}_${suffix}`, toInteger(type, (b, x) => b.call(`fpto${letter}i.sat`, integer, [x])));
    }
  }
  set("floor_i32_f32", toInteger("float", (b, x) => b.call("fptosi.sat", "i32", [b.math("floor", x)])));
  set(
    "nearest_i32_f32",
    toInteger("float", (b, x) => {
      // In f32 the sum would round, and carry the number just below one half up to 1.
      const sum = b.binary("fadd", b.cast("fpext", x, "double"), 0.5);
      return b.call("fptosi.sat", "i32", [b.math("floor", sum)]);
    }),
  );
  set(
    "off_f32_i4",
    arithmetic("i32", (b, x) => b.binary("fmul", b.cast("sitofp", b.resize(x, "i4"), "float"), 1 / 16)),
  );
  for (const byte of [0, 1, 2, 3]) {
    set(`f32_ubyte${byte}`, arithmetic("i32", (b, x) => b.cast("uitofp", b.field(x, 8 * byte, 8), "float")));
  }

  set("f32_f16", arithmetic("half", widenFloat));
  set("f32_bf16", arithmetic("bfloat", (b, x) => mayFlush(b, widenFloat(b, x), KeptF32.results)));
  set("hi_f32_f16", (operation) => {
    operation.write(widenFloat(operation.b, operation.half(operation.registers(operation.sources[0])[0], 1, "half")));
  });
  set("f16_f32", arithmetic("float", (b, x) => narrowFloat(b, x, "half")));
  set("f64_f32", arithmetic("float", (b, x) => b.cast("fpext", x, "double")));
  set("f32_f64", arithmetic("double", (b, x) => b.cast("fptrunc", x, "float")));
  set("pk_f16_f32", packing("float", (b, ...pair) => b.vector(pair.map((x) => narrowFloat(b, x, "half")))));
  set("pk_bf16_f32", packing("float", (b, ...pair) => b.vector(pair.map((x) => toBf16(b, x)))));
  set("pk_rtz_f16_f32", packing("float", (b, x, y) => b.call("amdgcn.cvt.pkrtz", "<2 x half>", [x, y])));
  for (const type of ["i16", "u16"]) {
    set(
      `pk_norm_${type}_f32`,
      arithmetic("float", (b, x, y) => b.call(`amdgcn.cvt.pknorm.${type}`, "<2 x i16>", [x, y])),
    );
  }
  for (const [type, letter] of [["i16", "s"], ["u16", "u"]]) {
    const norms: Compute = (b, x, y) =>
      b.call(`amdgcn.cvt.pknorm.${type}`, "<2 x i16>", [x, y].map((each) => widenFloat(b, each)));
    set(`pk_norm_${type}_f16`, arithmetic("half", norms));
    set(`norm_${type}_f16`, arithmetic("half", (b, x) => b.element(norms(b, x, x), 0)));
    set(
      `pk_${type}_f32`,
      toInteger("float", (b, ...pair) => b.vector(pair.map((x) => b.call(`fpto${letter}i.sat`, "i16", [x])))),
    );
  }
  set("pk_u8_f32", arithmetic(["float", "i32"], intoByte));
  for (const [suffix, type] of Object.entries({ f16: "half", bf16: "bfloat" })) {
    set(`sr_pk_${suffix}_f32`, (operation) => {
      const { b } = operation, seeds = operation.source(2);
      operation.write(
        b.vector([0, 1].map((n) => stochastic(b, operation.source(n, "float"), b.field(seeds, 16 * n, 16), type))),
      );
    });
  }
}
