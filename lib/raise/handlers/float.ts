/**
 * Floating-point arithmetic: scalar, vector and packed. Approximate instructions become the target's own.
 *
 * @module
 */

import { VCC_LO } from "../../isa/registers.ts";
import { KeptF32, mayFlush } from "../float_modes.ts";
import type { Builder } from "../ir/builder.ts";
import { lengthOf, type Type, type Value, vectorOf } from "../ir/graph.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";
import { narrowFloat, widenFloat } from "./conversions.ts";
import { arithmetic, binary, chained, type Compute, FLOATS, intrinsic, packing, reversed } from "./define.ts";

const [minimum, maximum, fma] = ["minimum", "maximum", "fma"].map(intrinsic);

/** The operations that prefer a number to a NaN, built on the two given. */
function selections([minNumber, maxNumber]: readonly Compute[]): Readonly<Record<string, Compute>> {
  return {
    min_num: minNumber,
    max_num: maxNumber,
    min3_num: chained(minNumber, minNumber),
    max3_num: chained(maxNumber, maxNumber),
    minmax_num: chained(minNumber, maxNumber),
    maxmin_num: chained(maxNumber, minNumber),
    med3_num: (b, x, y, z) => {
      const hasNaN = b.or(b.compare("uno", x, y), b.compare("uno", z, z)), least = minNumber(b, x, y);
      return b.select(hasNaN, minNumber(b, least, z), maxNumber(b, least, minNumber(b, maxNumber(b, x, y), z)));
    },
  };
}

const EXTREMA = ["minimumnum", "maximumnum"];
const SELECTIONS = selections(EXTREMA.map(intrinsic));
/**
 * For gfx9, LLVM 22 joins two of them in a `v_min3` that lets a signalling NaN through, and whose f16 form it takes to
 * clear the high half.
 */
const SEPARATE_SELECTIONS = selections(EXTREMA.map((name) => (b, x, y) => b.opaque(b.math(name, x, y))));

function selection(name: string, type: Type): Handler {
  return (operation) =>
    arithmetic(type, (operation.context.profile.isGfx12 ? SELECTIONS : SEPARATE_SELECTIONS)[name])(operation);
}

const EXACT: Readonly<Record<string, Compute>> = {
  add: binary("fadd"),
  sub: binary("fsub"),
  subrev: reversed(binary("fsub")),
  mul: binary("fmul"),
  fma,
  fmaak: fma,
  fmamk: fma,
  minimum,
  maximum,
  minimum3: chained(minimum, minimum),
  maximum3: chained(maximum, maximum),
  minimummaximum: chained(minimum, maximum),
  maximumminimum: chained(maximum, minimum),
  floor: intrinsic("floor"),
  ceil: intrinsic("ceil"),
  trunc: intrinsic("trunc"),
  rndne: intrinsic("roundeven"),
  fract: intrinsic("amdgcn.fract"),
  frexp_mant: intrinsic("amdgcn.frexp.mant"),
  div_fixup: intrinsic("amdgcn.div.fixup"),
  fma_dx9_zero: (b, x, y, z) => b.select(hasZero(b, x, y), mayFlush(b, z, KeptF32.both), fma(b, x, y, z)),
  mul_dx9_zero: (b, x, y) => b.select(hasZero(b, x, y), 0, b.binary("fmul", x, y)),
};

/** By mnemonic, the name of each approximate function's intrinsic. */
const APPROXIMATE = {
  rcp: "rcp",
  rcp_iflag: "rcp",
  rsq: "rsq",
  sqrt: "sqrt",
  exp: "exp2",
  log: "log",
  sin: "sin",
  cos: "cos",
};

/** LLVM would fold the function of a constant, or of a negation, in its own way. */
function approximate(name: string): Compute {
  return (b, x) => b.math(`amdgcn.${name}`, b.opaque(x));
}

function hasZero(b: Builder, x: Value, y: Value): Value {
  return b.or(b.compare("oeq", x, 0), b.compare("oeq", y, 0));
}

function accumulate(type: Type): Handler {
  return (operation) => {
    const [x, y, sum] = [...operation.sources, operation.destination].map((operand) => operation.read(operand, type));
    operation.write(operation.finish(fma(operation.b, x, y, sum)));
  };
}

function onGfx1250(what: string, handler: Handler): Handler {
  return (operation) => {
    operation.context.requireGfx1250(what);
    handler(operation);
  };
}

/** The first source must repeat the denominator or the numerator, and the intrinsic must be told which. */
function divideScale(type: Type): Handler {
  return (operation) => {
    const { b, sources } = operation,
      [chosen, denominator, numerator] = sources.map((each) => operation.read(each, type));
    const scale = (isNumerator: boolean): Value[] => {
      const both = b.call("amdgcn.div.scale", `{ ${type}, i1 }`, [numerator, denominator, b.i1(isNumerator)]);
      return [b.member(both, 0, type), b.member(both, 1, "i1")];
    };
    const identity = (n: number): string =>
      `${operation.vgpr(sources[n]) ?? operation.code(sources[n])} ${operation.bit(sources[n].neg)}`;
    const repeated = [1, 2].find((n) => identity(n) === identity(0));
    let results = scale(repeated === 2);
    if (repeated === undefined) {
      const isDenominator = b.compare("oeq", chosen, denominator), otherwise = scale(true);
      results = results.map((result, n) => b.select(isDenominator, result, otherwise[n]));
    }
    operation.write(operation.finish(results[0]));
    operation.write(results[1], operation.named("sdst"));
  };
}

/** An f32 FMA whose sources are each an f32 or one half of a register, as `op_sel_hi` says. */
function mixedFma(operation: Operation, narrow: Type): Value {
  const { b } = operation;
  const [x, y, z] = operation.sources.map((operand) => {
    const [word] = operation.registers(operand, 1), isNarrow = operation.bit(operand.opSelHigh);
    const isConstant = operation.constant(operand) !== undefined;
    const isInlineFloat = operation.isInlineFloat(operand);
    if (isInlineFloat && isNarrow && narrow === "half" && operation.bit(operand.opSel)) {
      operation.unsupported("the high half of an inline f16 may be 0 or the constant");
    }
    // A constant has the width in which it is read. Either half gives an inline bf16, as sources differ on which does.
    const bits = isConstant && !isNarrow ? operation.allLanes({ ...operand, type: "f32" }, 1)[0] : word;
    const value = isNarrow
      ? widenFloat(b, operation.half(bits, isInlineFloat ? 0 : operation.bit(operand.opSel), narrow))
      : mayFlush(b, b.bitcast(bits, "float"), narrow === "bfloat" ? KeptF32.inputs : 0);
    return operation.signed(value, operation.bit(operand.abs), operation.bit(operand.neg));
  });
  return operation.finish(fma(b, x, y, z));
}

/**
 * LLVM would go through f32 where there is no such instruction, and round twice. The sum is made in f64 instead, where
 * the product is exact, and its last bit set if it was not exact, so that the one rounding that follows is right.
 */
function fmaOfBfloats(b: Builder, ...sources: Value[]): Value {
  const wide = vectorOf(lengthOf(sources[0].type), "double"), whole = vectorOf(lengthOf(wide), "i64");
  const [x, y, z] = sources.map((source) => b.cast("fpext", source, wide));
  const product = b.binary("fmul", x, y), sum = b.binary("fadd", product, z), share = b.binary("fsub", sum, product);
  const error = b.binary("fadd", b.binary("fsub", product, b.binary("fsub", sum, share)), b.binary("fsub", z, share));
  const bits = b.bitcast(sum, whole), isTooLarge = b.compare("slt", b.xor(bits, b.bitcast(error, whole)), 0);
  const odd = b.or(b.select(isTooLarge, b.sub(bits, 1), bits), 1);
  return b.cast("fptrunc", b.bitcast(b.select(b.compare("one", error, 0), odd, bits), wide), sources[0].type);
}

function addPacked(handlers: Handlers): void {
  for (const [suffix, element] of Object.entries({ f16: "half", bf16: "bfloat", f32: "float" })) {
    const type = vectorOf(2, element);
    for (const [name, compute] of Object.entries(EXACT)) {
      handlers.set(`v_pk_${name}_${suffix}`, arithmetic(type, compute));
    }
    for (const name of Object.keys(SELECTIONS)) handlers.set(`v_pk_${name}_${suffix}`, selection(name, type));
    handlers.set(`v_pk_fmac_${suffix}`, accumulate(type));
  }
  handlers.set("v_pk_fma_bf16", (operation) => {
    arithmetic("<2 x bfloat>", operation.context.profile.isGfx1250 ? fma : fmaOfBfloats)(operation);
  });
  handlers.set("v_pack_b32_f16", packing("half", (b, low, high) => b.halfPair(low, high)));
  for (const [suffix, narrow] of Object.entries({ f16: "half", bf16: "bfloat" })) {
    handlers.set(
      suffix === "f16" ? "v_fma_mix_f32" : "v_fma_mix_f32_bf16",
      (each) => each.write(mayFlush(each.b, mixedFma(each, narrow), narrow === "bfloat" ? KeptF32.results : 0)),
    );
    ["lo", "hi"].forEach((half, n) => {
      handlers.set(`v_fma_mix${half}_${suffix}`, (each) => {
        each.writePart(narrowFloat(each.b, mixedFma(each, narrow), narrow), 16 * n);
      });
    });
  }
}

export function addFloats(handlers: Handlers): void {
  for (const [suffix, type] of Object.entries(FLOATS)) {
    const set = (name: string, handler: Handler, prefixes: readonly string[] = ["v"]): void => {
      for (const prefix of prefixes) handlers.set(`${prefix}_${name}_${suffix}`, handler);
    };
    for (const [name, compute] of Object.entries(EXACT)) set(name, arithmetic(type, compute), ["v", "s"]);
    for (const name of Object.keys(SELECTIONS)) set(name, selection(name, type), ["v", "s"]);
    for (const [name, callee] of Object.entries(APPROXIMATE)) {
      set(name, arithmetic(type, approximate(callee)), ["v", "v_s"]);
    }
    set("tanh", onGfx1250("an instruction for tanh", arithmetic(type, approximate("tanh"))));
    set("fmac", accumulate(type), ["v", "s"]);
    const exponent = type === "half" ? "i16" : "i32";
    set("ldexp", arithmetic([type, exponent], (b, x, power) => b.call("ldexp", type, [x, power])));
    set(`frexp_exp_${exponent}`, arithmetic(type, (b, x) => b.call("amdgcn.frexp.exp", exponent, [x])));
    set("trig_preop", arithmetic([type, "i32"], (b, x, segment) => b.call("amdgcn.trig.preop", type, [x, segment])));
    set("div_scale", divideScale(type));
    set("div_fmas", (operation) => {
      const { b, context } = operation, sources = operation.sources.map((operand) => operation.read(operand, type));
      operation.write(
        operation.finish(b.call("amdgcn.div.fmas", type, [...sources, b.on(context.registers.read(VCC_LO))])),
      );
    });
  }
  for (const [name, callee] of Object.entries({ ...APPROXIMATE, tanh: "tanh" })) {
    handlers.set(`v_${name}_bf16`, onGfx1250("bf16 functions", arithmetic("bfloat", approximate(callee))));
  }
  addPacked(handlers);
}
