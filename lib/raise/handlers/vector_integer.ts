/**
 * Vector integer arithmetic, moves and selects, packed or not.
 *
 * @module
 */

import { VCC_LO } from "../../isa/registers.ts";
import type { Builder } from "../ir/builder.ts";
import { bitsOf, type Type, type Value } from "../ir/graph.ts";
import type { Handler, Handlers } from "../operands.ts";
import { bitField, firstOne, highProduct, lowOnes, signBits, wideProduct, withOverflow } from "./bits.ts";
import { arithmetic, binary, chained, type Compute, intrinsic, reversed } from "./define.ts";

const SIGNS = [["u", false], ["i", true]] as const;
const PAIR = "<2 x i16>";

const [add, sub, mul, and, or, xor] = ["add", "sub", "mul", "and", "or", "xor"].map(binary);
const shiftLeft: Compute = (b, value, count) => b.shift("shl", value, count);

function low24(b: Builder, value: Value, isSigned: boolean): Value {
  return isSigned ? b.shift("ashr", b.shift("shl", value, 8), 8) : b.and(value, 0xffffff);
}

/** Clamps an `i64` to the range of a narrower type. */
function saturate(b: Builder, wide: Value, type: Type, isSigned: boolean): Value {
  const limit = 2 ** (bitsOf(type) - Number(isSigned));
  return b.resize(b.math("smax", b.math("smin", wide, limit - 1), isSigned ? -limit : 0), type);
}

/** `x * y + z` in the type of `z`, or of 32 bits without one. `narrow` extends a factor from its own width. */
function multiplyAdd(types: readonly Type[], isSigned: boolean, narrow: Compute = (_, x) => x): Handler {
  const exact: Compute = (b, x, y, z?: Value) => {
    const product = wideProduct(b, narrow(b, x), narrow(b, y), isSigned);
    return z ? b.add(product, b.resize(z, "i64", isSigned)) : product;
  };
  return arithmetic(types, (b, x, y, z?: Value) => {
    const type = z?.type ?? "i32";
    const product = b.mul(b.resize(narrow(b, x), type, isSigned), b.resize(narrow(b, y), type, isSigned));
    return z ? b.add(product, z) : product;
  }, (b, x, y, z) => saturate(b, exact(b, x, y, z), z?.type ?? "i32", isSigned));
}

/** Bit `4x + 2y + z` of the table is the result. */
function truthTable(b: Builder, table: number, inputs: readonly Value[], type: Type): Value {
  const size = 1 << inputs.length, half = size / 2;
  if (table === 0 || table === 2 ** size - 1) return b.number(type, table === 0 ? 0 : -1);
  const [first, ...rest] = inputs, ifClear = table % 2 ** half, ifSet = table >> half, full = 2 ** half - 1;
  const part = (bits: number): Value => truthTable(b, bits, rest, type);
  if (ifClear === ifSet) return part(ifSet);
  if ((ifClear ^ ifSet) === full) return b.xor(first, part(ifClear));
  if (ifSet === full) return b.or(first, part(ifClear));
  if (ifClear === 0) return b.and(first, part(ifSet));
  return b.or(b.and(first, part(ifSet)), b.and(b.not(first), part(ifClear)));
}

function bitOperation(type: Type): Handler {
  return (operation) => {
    const { b } = operation, inputs = operation.sources.map((operand) => operation.read(operand, type));
    if (inputs.length === 2) inputs.push(b.number(type, 0));
    operation.write(truthTable(b, operation.field("bitop3"), inputs, type));
  };
}

function conditionalMove(type: Type): Handler {
  return (operation) => {
    const { b, context } = operation;
    // A VOPD does not name VCC.
    const condition = operation.sources.length > 2 ? operation.source(2, "i1") : b.on(context.registers.read(VCC_LO));
    operation.write(b.select(condition, operation.source(1, type), operation.source(0, type)));
  };
}

function swap(type: Type): Handler {
  return (operation) => {
    const [first, second] = operation.operands;
    const [forFirst, forSecond] = [second, first].map((operand) => operation.read(operand, type));
    operation.write(forFirst, first);
    // Both may be halves of one register.
    operation.context.commit();
    operation.write(forSecond, second);
  };
}

function withCarry(op: "uadd" | "usub", isReversed: boolean): Handler {
  return (operation) => {
    const { b } = operation, [left, right] = (isReversed ? [1, 0] : [0, 1]).map((n) => operation.source(n));
    const carryIn = operation.sources.length > 2 ? operation.source(2, "i1") : undefined;
    const [result, carry] = withOverflow(b, op, left, right, carryIn);
    operation.write(operation.field("clamp") ? b.select(carry, op === "uadd" ? -1 : 0, result) : result);
    operation.write(carry, operation.named("sdst"));
  };
}

/** The sum of the products of the `width`-bit parts of two words, plus a third. */
function dotProduct(width: number, takesSigns: boolean): Handler {
  return (operation) => {
    const { b, sources } = operation;
    const part = (source: number, n: number): Value => {
      const bits = b.resize(b.shift("lshr", operation.registers(sources[source])[0], n * width), `i${width}`);
      return b.resize(bits, "i32", takesSigns && operation.bit(sources[source].neg) === 1);
    };
    const products = Array.from({ length: 32 / width }, (_, n) => b.mul(part(0, n), part(1, n)));
    const sum = products.reduce((total, product) => b.add(total, product)), [start] = operation.registers(sources[2]);
    operation.write(
      operation.field("clamp") ? b.math(`${takesSigns ? "s" : "u"}add.sat`, sum, start) : b.add(sum, start),
    );
  };
}

function addBySign(set: (name: string, handler: Handler) => void, sign: string, isSigned: boolean): void {
  const prefix = isSigned ? "s" : "u";
  const [min, max, addSaturated, subSaturated] = ["min", "max", "add.sat", "sub.sat"].map((op) =>
    intrinsic(prefix + op)
  );
  const median: Compute = (b, x, y, z) => max(b, min(b, x, y), min(b, max(b, x, y), z));
  for (const [name, suffix, type] of [["", 16, "i16"], ["", 32, "i32"], ["", 64, "i64"], ["pk_", 16, PAIR]] as const) {
    const define = (op: string, compute: Compute, saturated?: Compute): void =>
      set(`${name}${op}_${sign}${suffix}`, arithmetic(type, compute, saturated));
    define(name ? "add" : "add_nc", add, addSaturated);
    define(name ? "sub" : "sub_nc", sub, subSaturated);
    define("subrev_nc", reversed(sub), reversed(subSaturated));
    define("min", min);
    define("max", max);
    define("min3", chained(min, min));
    define("max3", chained(max, max));
    define("minmax", chained(min, max));
    define("maxmin", chained(max, min));
    define("med3", median);
    define("add_min", chained(addSaturated, min));
    define("add_max", chained(addSaturated, max));
  }
  set(`pk_mad_${sign}16`, arithmetic(PAIR, chained(mul, add)));
  set(`mad_${sign}16`, multiplyAdd(["i16"], isSigned));
  set(`mad_${sign}32_${sign}16`, multiplyAdd(["i16", "i16", "i32"], isSigned));
  const narrow: Compute = (b, value) => low24(b, value, isSigned);
  set(`mul_${sign}32_${sign}24`, multiplyAdd(["i32"], isSigned, narrow));
  set(`mad_${sign}32_${sign}24`, multiplyAdd(["i32"], isSigned, narrow));
  set(
    `mul_hi_${sign}32_${sign}24`,
    arithmetic("i32", (b, x, y) => highProduct(isSigned)(b, narrow(b, x), narrow(b, y))),
  );
  set(`mul_hi_${sign}32`, arithmetic("i32", highProduct(isSigned)));
  set(`bfe_${sign}32`, arithmetic("i32", (b, x, offset, width) => bitField(b, x, offset, b.and(width, 31), isSigned)));
  set(`cvt_${sign}32_${sign}16`, arithmetic("i16", (b, x) => b.resize(x, "i32", isSigned)));
  set(
    `cvt_pk_${sign}16_${sign}32`,
    arithmetic(
      "i32",
      (b, ...words) => b.vector(words.map((x) => saturate(b, b.resize(x, "i64", isSigned), "i16", isSigned))),
    ),
  );
  const packBytes = (b: Builder, values: readonly Value[]): Value =>
    b.bitcast(b.vector(values.map((x) => saturate(b, b.resize(x, "i64", true), "i8", isSigned))), "i16");
  set(
    `ashr_pk_${sign}8_i32`,
    arithmetic("i32", (b, x, y, count) => packBytes(b, [x, y].map((word) => b.shift("ashr", word, count)))),
  );
  set(
    `sat_pk_${sign}8_i16`,
    arithmetic("i32", (b, x) => packBytes(b, [0, 16].map((at) => b.resize(b.shift("lshr", x, at), "i16")))),
  );

  set(
    `sat_pk4_${sign}4_${sign}8`,
    arithmetic("i32", (b, x) => {
      const nibbles = [0, 1, 2, 3].map((n) => {
        const byte = b.resize(b.resize(b.shift("lshr", x, 8 * n), "i8"), "i64", isSigned);
        return b.shift("shl", b.resize(saturate(b, byte, "i4", isSigned), "i16"), 4 * n);
      });
      return nibbles.reduce((all, nibble) => b.or(all, nibble));
    }),
  );

  const product: Compute = (b, x, y) => wideProduct(b, x, y, isSigned);
  set(
    `mad_nc_${sign}64_${sign}32`,
    arithmetic(["i32", "i32", "i64"], chained(product, add), chained(product, addSaturated)),
  );
  set(`mad_co_${sign}64_${sign}32`, (operation) => {
    const { b } = operation, left = product(b, operation.source(0), operation.source(1));
    const right = operation.source(2, "i64"), [sum, overflow] = withOverflow(b, `${prefix}add`, left, right);
    operation.write(b.add(left, right));
    // The mask gets bit 64 of the exact sum, which for a signed sum is its sign.
    operation.write(isSigned ? b.xor(b.compare("slt", sum, 0), overflow) : overflow, operation.named("sdst"));
  });
}

export function addVectorIntegers(handlers: Handlers): void {
  const set = (name: string, handler: Handler): void => void handlers.set(`v_${name}`, handler);
  for (const [sign, isSigned] of SIGNS) addBySign(set, sign, isSigned);

  for (const [name, suffix, type] of [["", 16, "i16"], ["", 32, "i32"], ["", 64, "i64"], ["pk_", 16, PAIR]] as const) {
    const shift = (op: "shl" | "lshr" | "ashr"): Handler =>
      arithmetic([suffix === 64 ? "i32" : type, type], (b, count, value) => b.shift(op, value, count));
    set(`${name}lshlrev_b${suffix}`, shift("shl"));
    set(`${name}lshrrev_b${suffix}`, shift("lshr"));
    set(`${name}ashrrev_i${suffix}`, shift("ashr"));
    set(suffix === 64 ? "mul_u64" : `${name}mul_lo_u${suffix}`, arithmetic(type, mul));
  }
  for (const size of [16, 32]) {
    const type = `i${size}`;
    for (const op of ["and", "or", "xor"]) set(`${op}_b${size}`, arithmetic(type, binary(op)));
    set(`not_b${size}`, arithmetic(type, (b, x) => b.not(x)));
    set(`mov_b${size}`, arithmetic(type, (_, x) => x));
    set(`cndmask_b${size}`, conditionalMove(type));
    set(`bitop3_b${size}`, bitOperation(type));
    set(`swap_b${size}`, swap(type));
  }
  set("bitop2_b32", bitOperation("i32"));
  set("mov_b64", (operation) => operation.writeRegisters(operation.registers(operation.sources[0])));

  for (const suffix of ["co_u32", "co_ci_u32"]) {
    set(`add_${suffix}`, withCarry("uadd", false));
    set(`sub_${suffix}`, withCarry("usub", false));
    set(`subrev_${suffix}`, withCarry("usub", true));
  }

  const words: Readonly<Record<string, Compute>> = {
    xnor_b32: (b, x, y) => b.not(b.xor(x, y)),
    add3_u32: chained(add, add),
    or3_b32: chained(or, or),
    xor3_b32: chained(xor, xor),
    and_or_b32: chained(and, or),
    xad_u32: chained(xor, add),
    mad_u32: chained(mul, add),
    lshl_add_u32: chained(shiftLeft, add),
    lshl_or_b32: chained(shiftLeft, or),
    add_lshl_u32: chained(add, shiftLeft),
    bfi_b32: (b, mask, x, y) => b.or(b.and(mask, x), b.and(b.not(mask), y)),
    bfm_b32: (b, width, offset) => b.shift("shl", lowOnes(b, "i32", width), offset),
    bfrev_b32: intrinsic("bitreverse"),
    bcnt_u32_b32: (b, x, addend) => b.add(b.math("ctpop", x), addend),
    clz_i32_u32: firstOne("ctlz"),
    ctz_i32_b32: firstOne("cttz"),
    cls_i32: signBits,
    alignbit_b32: intrinsic("fshr"),
    alignbyte_b32: (b, high, low, bytes) => b.math("fshr", high, low, b.shift("shl", bytes, 3)),
    perm_b32: intrinsic("amdgcn.perm"),
    prng_b32: (b, x) => b.xor(b.shift("shl", x, 1), b.and(b.shift("ashr", x, 31), 197)),
    lerp_u8: intrinsic("amdgcn.lerp"),
  };
  for (const [name, compute] of Object.entries(words)) set(name, arithmetic("i32", compute));
  set(
    "lshl_add_u64",
    arithmetic(["i64", "i32", "i64"], (b, x, count, y) => {
      // A count above 4 is taken as 0.
      const low = b.and(count, 7);
      return b.add(b.shift("shl", x, b.select(b.compare("ugt", low, 4), 0, low)), y);
    }),
  );
  set("dot4_u32_u8", dotProduct(8, false));
  set("dot4_i32_iu8", dotProduct(8, true));
  set("dot8_u32_u4", dotProduct(4, false));
  set("dot8_i32_iu4", dotProduct(4, true));
}
