/**
 * Scalar integer instructions: SOP1, SOP2, SOPC and SOPK. Scalar floats are with the vector ones.
 *
 * @module
 */

import { EXEC_HI, EXEC_LO, M0, SCC, SGPR_LIMIT } from "../../isa/registers.ts";
import type { Builder } from "../ir/builder.ts";
import { bitsOf, type Type, type Value } from "../ir/graph.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";
import { bitField, firstOne, highProduct, lowOnes, signBits, withOverflow } from "./bits.ts";
import { arithmetic, binary, type Compute } from "./define.ts";
import { indexLimit, twoOffsets } from "./indexed.ts";

const LOGIC: Readonly<Record<string, Compute>> = {
  and: binary("and"),
  or: binary("or"),
  xor: binary("xor"),
  nand: (b, x, y) => b.not(b.and(x, y)),
  nor: (b, x, y) => b.not(b.or(x, y)),
  xnor: (b, x, y) => b.not(b.xor(x, y)),
  and_not0: (b, x, y) => b.and(b.not(x), y),
  and_not1: (b, x, y) => b.and(x, b.not(y)),
  or_not0: (b, x, y) => b.or(b.not(x), y),
  or_not1: (b, x, y) => b.or(x, b.not(y)),
};

function scc({ context }: Operation): Value {
  return context.registers.read(SCC);
}

/** `compute` gives the result and SCC. */
function flagged(types: readonly Type[], compute: (operation: Operation, ...sources: Value[]) => Value[]): Handler {
  return (operation) => {
    const sources = operation.sources.map((operand, n) =>
      operand.kind === "immediate" ? immediate(operation) : operation.read(operand, types[n] ?? types[0])
    );
    const [result, flag] = compute(operation, ...sources);
    operation.write(result);
    if (flag) operation.context.write(SCC, flag);
  };
}

/** SCC says whether the result is not zero. */
function tested(types: readonly Type[], compute: Compute): Handler {
  return flagged(types, ({ b }, ...sources) => {
    const result = compute(b, ...sources);
    return [result, b.compare("ne", result, 0)];
  });
}

function immediate(operation: Operation): Value {
  return operation.b.i32(operation.signedField("simm16"));
}

function old(operation: Operation, type: Type = "i32"): Value {
  return operation.read(operation.destination, type);
}

/** The second source has the offset in its low bits and the width in bits 22:16. */
function extract(isSigned: boolean): Compute {
  return (b, value, control) => {
    const size = bitsOf(value.type), known = control.constant;
    const width = known === undefined ? b.field(control, 16, 7) : b.number("i32", known >> 16n & 0x7fn);
    const rest = b.shift(isSigned ? "ashr" : "lshr", value, control);
    return b.select(b.compare("uge", width, size), rest, bitField(b, value, control, width, isSigned));
  };
}

/** The lowest bit of each group of four says whether any of the four is set. */
function quads(b: Builder, value: Value): Value {
  const pairs = b.or(value, b.shift("lshr", value, 1));
  return b.and(b.or(pairs, b.shift("lshr", pairs, 2)), b.number(value.type, 0x1111111111111111n));
}

function doubleEachBit(b: Builder, value: Value): Value {
  let spread = b.resize(value, "i64");
  for (const step of [16, 8, 4, 2, 1]) {
    const mask = (1n << 64n) / ((1n << BigInt(step)) + 1n);
    spread = b.and(b.or(spread, b.shift("shl", spread, step)), b.number("i64", mask));
  }
  return b.mul(spread, 3);
}

function addSized(handlers: Handlers, size: 32 | 64): void {
  const type = `i${size}`, set = (name: string, handler: Handler) => handlers.set(`s_${name}`, handler);
  for (const [name, compute] of Object.entries(LOGIC)) set(`${name}_b${size}`, tested([type], compute));
  set(`not_b${size}`, tested([type], (b, x) => b.not(x)));
  set(`mov_b${size}`, (operation) => operation.writeRegisters(operation.registers(operation.sources[0])));
  set(`cmov_b${size}`, flagged([type], (op, x) => [op.b.select(scc(op), x, old(op, type))]));
  set(`cselect_b${size}`, flagged([type], (op, x, y) => [op.b.select(scc(op), x, y)]));
  set(`lshl_b${size}`, tested([type, "i32"], (b, x, n) => b.shift("shl", x, n)));
  set(`lshr_b${size}`, tested([type, "i32"], (b, x, n) => b.shift("lshr", x, n)));
  set(`ashr_i${size}`, tested([type, "i32"], (b, x, n) => b.shift("ashr", x, n)));
  set(`bfe_u${size}`, tested([type, "i32"], extract(false)));
  set(`bfe_i${size}`, tested([type, "i32"], extract(true)));
  set(`bfm_b${size}`, arithmetic("i32", (b, width, offset) => b.shift("shl", lowOnes(b, type, width), offset)));
  set(`brev_b${size}`, arithmetic(type, (b, x) => b.math("bitreverse", x)));
  set(`bcnt0_i32_b${size}`, tested([type], (b, x) => b.resize(b.math("ctpop", b.not(x)), "i32")));
  set(`bcnt1_i32_b${size}`, tested([type], (b, x) => b.resize(b.math("ctpop", x), "i32")));
  set(`ctz_i32_b${size}`, arithmetic(type, firstOne("cttz")));
  set(`clz_i32_u${size}`, arithmetic(type, firstOne("ctlz")));
  set(size === 32 ? "cls_i32" : "cls_i32_i64", arithmetic(type, signBits));

  set(`wqm_b${size}`, tested([type], (b, x) => b.mul(quads(b, x), 15)));
  set(
    `quadmask_b${size}`,
    tested([type], (b, x) => {
      const any = quads(b, x);
      return Array.from({ length: size / 4 }, (_, n) => b.and(b.shift("lshr", any, 3 * n), 1 << n)).reduce((
        all,
        each,
      ) => b.or(all, each));
    }),
  );

  const bit = ({ b }: Operation, n: Value): Value => b.shift("shl", b.number(type, 1), n);
  set(`bitset0_b${size}`, flagged(["i32"], (op, n) => [op.b.and(old(op, type), op.b.not(bit(op, n)))]));
  set(`bitset1_b${size}`, flagged(["i32"], (op, n) => [op.b.or(old(op, type), bit(op, n))]));
  for (const [digit, predicate] of [[0, "eq"], [1, "ne"]] as const) {
    set(`bitcmp${digit}_b${size}`, (op) => {
      op.context.write(SCC, op.b.compare(predicate, op.b.and(op.source(0, type), bit(op, op.source(1))), 0));
    });
  }
  set(`movrels_b${size}`, (each) => each.writeRegisters(readIndexed(each, each.context.registers.read(M0))));
  set(
    `movreld_b${size}`,
    (each) => writeIndexed(each, each.context.registers.read(M0), each.allLanes(each.sources[0])),
  );
}

function readIndexed(operation: Operation, offset: Value): Value[] {
  const { b, context: { registers } } = operation, first = operation.code(operation.sources[0]);
  const words = operation.allLanes(operation.sources[0]);
  forEachIndex(operation, first, offset, (isChosen, index) => {
    words.forEach((word, n) => words[n] = b.select(isChosen, registers.read(first + index + n), word));
  });
  return words;
}

function writeIndexed(operation: Operation, offset: Value, words: readonly Value[]): void {
  const { b, context } = operation, first = operation.code(operation.destination);
  forEachIndex(operation, first, offset, (isChosen, index) => {
    words.forEach((word, n) => {
      const register = first + index + n;
      context.write(register, b.select(isChosen, word, context.registers.read(register)));
    });
  });
}

/** Visits each value of `offset` that keeps an operand starting at `first` among the numbered SGPRs. */
function forEachIndex(
  operation: Operation,
  first: number,
  offset: Value,
  visit: (isChosen: Value, index: number) => void,
): void {
  const step = operation.width(operation.destination);
  if (first >= SGPR_LIMIT) operation.unsupported("it indexes from a register that is no numbered SGPR");
  const last = Math.min(indexLimit(offset), SGPR_LIMIT - step - first);
  for (let index = 0; index <= last; index += step) visit(operation.b.compare("eq", offset, index), index);
}

function addExecWriters(handlers: Handlers): void {
  for (const [name, compute] of Object.entries(LOGIC)) {
    for (const savesOld of [true, false]) {
      for (const size of [32, 64]) {
        handlers.set(`s_${name}_${savesOld ? "save" : "wr"}exec_b${size}`, (operation) => {
          const { b, context } = operation;
          const exec = size === 32 ? context.exec : b.pair(context.exec, context.registers.read(EXEC_HI));
          const result = compute(b, operation.source(0, exec.type), exec);
          b.split(result).forEach((word, n) => context.write(EXEC_LO + n, word));
          context.write(SCC, b.compare("ne", result, 0));
          if (operation.code(operation.destination) === EXEC_LO) operation.unsupported("it saves EXEC in EXEC");
          operation.write(savesOld ? exec : result);
        });
      }
    }
  }
}

export function addScalarAlu(handlers: Handlers): void {
  const set = (name: string, handler: Handler) => handlers.set(`s_${name}`, handler);
  addSized(handlers, 32);
  addSized(handlers, 64);
  addExecWriters(handlers);

  for (const op of ["add", "sub"]) {
    set(`${op}_co_u32`, flagged(["i32"], ({ b }, x, y) => withOverflow(b, `u${op}`, x, y)));
    set(`${op}_co_i32`, flagged(["i32"], ({ b }, x, y) => [b.binary(op, x, y), withOverflow(b, `s${op}`, x, y)[1]]));
    set(`${op}_co_ci_u32`, flagged(["i32"], (each, x, y) => withOverflow(each.b, `u${op}`, x, y, scc(each))));
    set(`${op}_nc_u64`, arithmetic("i64", binary(op)));
  }
  for (const count of [1, 2, 3, 4]) {
    set(
      `lshl${count}_add_u32`,
      flagged(["i32"], ({ b }, x, y) => {
        const wide = b.add(b.shift("shl", b.resize(x, "i64"), count), b.resize(y, "i64"));
        return [b.add(b.shift("shl", x, count), y), b.compare("ugt", wide, 0xffffffff)];
      }),
    );
  }
  for (const [name, predicate] of Object.entries({ min_i32: "slt", min_u32: "ult", max_i32: "sge", max_u32: "uge" })) {
    set(
      name,
      flagged(["i32"], ({ b }, x, y) => {
        const takesFirst = b.compare(predicate, x, y);
        return [b.select(takesFirst, x, y), takesFirst];
      }),
    );
  }
  set("bitreplicate_b64_b32", arithmetic("i32", doubleEachBit));
  set("movrelsd_2_b32", (operation) => {
    const [from, to] = twoOffsets(operation);
    writeIndexed(operation, to, readIndexed(operation, from));
  });
  set("mul_i32", arithmetic("i32", binary("mul")));
  set("mul_u64", arithmetic("i64", binary("mul")));
  set("mul_hi_u32", arithmetic("i32", highProduct(false)));
  set("mul_hi_i32", arithmetic("i32", highProduct(true)));
  set("abs_i32", tested(["i32"], (b, x) => b.call("abs", "i32", [x, b.i1(false)])));
  set("absdiff_i32", tested(["i32"], (b, x, y) => b.call("abs", "i32", [b.sub(x, y), b.i1(false)])));
  for (const type of ["i8", "i16"]) {
    set(`sext_i32_${type}`, arithmetic("i32", (b, x) => b.resize(b.resize(x, type), "i32", true)));
  }
  for (const halves of ["ll", "lh", "hl", "hh"]) {
    set(
      `pack_${halves}_b32_b16`,
      arithmetic("i32", (b, x, y) =>
        b.or(
          b.field(x, halves[0] === "h" ? 16 : 0, 16),
          halves[1] === "h" ? b.and(y, 0xffff0000) : b.shift("shl", y, 16),
        )),
    );
  }

  set("movk_i32", flagged(["i32"], (_, k) => [k]));
  set("cmovk_i32", flagged(["i32"], (op, k) => [op.b.select(scc(op), k, old(op))]));
  set("mulk_i32", flagged(["i32"], (op, k) => [op.b.mul(old(op), k)]));
  set("addk_co_i32", flagged(["i32"], (op, k) => [op.b.add(old(op), k), withOverflow(op.b, "sadd", old(op), k)[1]]));
}
