/**
 * Adds values to a graph. Nothing here can make poison: shift counts are masked, and no operation carries a flag.
 * Where an operand may be a number, it takes the type of the operand beside it.
 *
 * @module
 */

import { NO_SITE } from "../failure.ts";
import {
  bitsOf,
  Block,
  elementOf,
  type Fence,
  isFloat,
  type Kind,
  lengthOf,
  type Type,
  Value,
  vectorOf,
} from "./graph.ts";

export type Term = Value | number;

function doubleText(value: number): string {
  return `0x${new BigUint64Array(Float64Array.of(value).buffer)[0].toString(16).padStart(16, "0")}`;
}

function argumentList(count: number): string {
  return Array.from({ length: count }, (_, n) => `$${n}`).join(", ");
}

export class Builder {
  block: Block = new Block();
  /** The source instruction that new values are for. */
  site: number = NO_SITE;
  /** One more than the highest id of a value. */
  count = 0;
  readonly #constants = new Map<string, Value>();

  emit(op: string, type: Type, args: Value[], form: string = "", kind: Kind = "pure"): Value {
    const value = new Value(this.count++, op, type, args, form, kind, this.block, this.site);
    this.block.values.push(value);
    return value;
  }

  /** An empty phi. */
  phi(block: Block, type: Type): Value {
    const value = new Value(this.count++, "phi", type, [], "", "pure", block, NO_SITE);
    block.phis.push(value);
    return value;
  }

  /** A constant, given as text. Equal constants are the same object. */
  literal(type: Type, text: string): Value {
    const key = `${type} ${text}`;
    let value = this.#constants.get(key);
    if (value === undefined) {
      this.#constants.set(key, value = new Value(this.count++, "constant", type, [], text, "pure", undefined, NO_SITE));
    }
    return value;
  }

  /** In every element, if `type` is a vector. A float must be exact in its type. */
  number(type: Type, number: number | bigint): Value {
    const element = elementOf(type);
    if (element !== type) return this.literal(type, `splat (${element} ${this.number(element, number).form})`);
    if (isFloat(type)) return this.literal(type, doubleText(Number(number)));
    const bits = BigInt.asUintN(bitsOf(type), BigInt(number));
    const value = this.literal(type, type === "i1" ? `${bits === 1n}` : `${BigInt.asIntN(bitsOf(type), bits)}`);
    value.constant = bits;
    return value;
  }

  i32(number: number): Value {
    return this.number("i32", number);
  }

  i1(truth: boolean | number): Value {
    return this.number("i1", Number(truth));
  }

  like(model: Value, term: Term): Value {
    return typeof term === "number" ? this.number(model.type, term) : term;
  }

  /** `add`, `fmul`, `and`... but no shift. */
  binary(op: string, left: Value, right: Term): Value {
    return this.emit(op, left.type, [left, this.like(left, right)], `${op} $0, #1`);
  }

  add(left: Value, right: Term): Value {
    return right === 0 ? left : this.binary("add", left, right);
  }

  sub(left: Value, right: Term): Value {
    return this.binary("sub", left, right);
  }

  mul(left: Value, right: Term): Value {
    return right === 1 ? left : this.binary("mul", left, right);
  }

  and(left: Value, right: Term): Value {
    return this.binary("and", left, right);
  }

  or(left: Value, right: Term): Value {
    return this.binary("or", left, right);
  }

  xor(left: Value, right: Term): Value {
    return this.binary("xor", left, right);
  }

  not(value: Value): Value {
    return this.xor(value, -1);
  }

  /** The count is taken modulo the width, as the hardware does. */
  shift(op: "shl" | "lshr" | "ashr", value: Value, count: Term): Value {
    const limit = bitsOf(elementOf(value.type)) - 1;
    const known = typeof count === "number" ? count : count.constant;
    if (known === undefined) return this.binary(op, value, this.resize(this.and(count as Value, limit), value.type));
    const masked = Number(BigInt(known) & BigInt(limit));
    return masked === 0 ? value : this.binary(op, value, masked);
  }

  /** `width` bits from bit `first`, unsigned. */
  field(value: Value, first: number, width: number): Value {
    return this.and(this.shift("lshr", value, first), this.number(value.type, (1n << BigInt(width)) - 1n));
  }

  /** `icmp` or `fcmp`, by the type. */
  compare(predicate: string, left: Value, right: Term): Value {
    const op = `${isFloat(left.type) ? "fcmp" : "icmp"} ${predicate}`;
    return this.emit(op, vectorOf(lengthOf(left.type), "i1"), [left, this.like(left, right)], `${op} $0, #1`);
  }

  /** If both choices are numbers, they are `i32`. */
  select(condition: Value, ifTrue: Term, ifFalse: Term): Value {
    const model = [ifTrue, ifFalse].find((term) => typeof term !== "number") ?? this.i32(0);
    const args = [condition, this.like(model, ifTrue), this.like(model, ifFalse)];
    return this.emit("select", model.type, args, "select $0, $1, $2");
  }

  cast(op: string, value: Value, type: Type): Value {
    return value.type === type ? value : this.emit(op, type, [value], `${op} $0 to ${type}`);
  }

  bitcast(value: Value, type: Type): Value {
    return this.cast("bitcast", value, type);
  }

  /** Truncates or extends an integer. */
  resize(value: Value, type: Type, isSigned: boolean = false): Value {
    if (value.constant !== undefined) {
      return this.number(type, isSigned ? BigInt.asIntN(bitsOf(value.type), value.constant) : value.constant);
    }
    return this.cast(bitsOf(type) < bitsOf(value.type) ? "trunc" : isSigned ? "sext" : "zext", value, type);
  }

  /** Calls `llvm.NAME`. LLVM infers its declaration and the suffix for its types. */
  call(name: string, type: Type, args: Value[] = [], kind: Kind = "pure"): Value {
    return this.emit(name, type, args, `call ${type} @llvm.${name}(${argumentList(args.length)})`, kind);
  }

  /** An intrinsic whose arguments and result all have one type. */
  math(name: string, first: Value, ...rest: Term[]): Value {
    return this.call(name, first.type, [first, ...rest.map((term) => this.like(first, term))]);
  }

  /** Of a struct. */
  member(struct: Value, index: number, type: Type): Value {
    return this.emit("extractvalue", type, [struct], `extractvalue $0, ${index}`);
  }

  element(vector: Value, index: Term): Value {
    const args = [vector, typeof index === "number" ? this.i32(index) : index];
    return this.emit("extractelement", elementOf(vector.type), args, "extractelement $0, $1");
  }

  withElement(vector: Value, element: Value, index: Term): Value {
    const args = [vector, element, typeof index === "number" ? this.i32(index) : index];
    return this.emit("insertelement", vector.type, args, "insertelement $0, $1, $2");
  }

  vector(elements: readonly Value[]): Value {
    if (elements.length === 1) return elements[0];
    const empty = this.literal(vectorOf(elements.length, elements[0].type), "poison");
    return elements.reduce((vector, element, index) => this.withElement(vector, element, index), empty);
  }

  /**
   * The same value in a VGPR, about which LLVM knows nothing. It costs at most a move. Nor does LLVM know that two
   * with a different `variant` are equal.
   */
  opaque(value: Value, variant: number = 0): Value {
    return this.emit(
      "opaque",
      value.type,
      [value],
      `call ${value.type} asm "${" ".repeat(variant)}", "=v,0"($0) nounwind willreturn memory(none)`,
    );
  }

  /**
   * Instructions that LLVM has no intrinsic for, or must not know of. It neither moves nor merges them, and takes them to
   * use memory. In `text`, `$0` is the first of the `constraints`. `op` is what the raiser's own analyses see.
   */
  assembly(text: string, constraints: string, type: Type, args: Value[] = [], op: string = "asm"): Value {
    const quoted = text.replaceAll("$", "\\24").replaceAll("\n", "\\0A");
    const call = `call ${type} asm sideeffect "${quoted}", "${constraints}"(${argumentList(args.length)})`;
    return this.emit(op, type, args, `${call} nounwind convergent nomerge`, "effect");
  }

  /** A `<2 x half>`. LLVM 22 would take a constant -0 in the high half for +0. */
  halfPair(low: Value, high: Value): Value {
    return this.vector([low, this.opaque(high)]);
  }

  /** An `i64` from two `i32`s. */
  pair(low: Value, high: Value): Value {
    if (low.constant !== undefined && high.constant !== undefined) {
      return this.number("i64", high.constant << 32n | low.constant);
    }
    const form = "%@.l = zext $0 to i64\n%@.w = zext $1 to i64\n%@.h = shl i64 %@.w, 32\nor i64 %@.h, %@.l";
    return this.emit("pair", "i64", [low, high], form);
  }

  /** Registers, lowest first, as one value of the same size. */
  join(words: readonly Value[], type: Type): Value {
    const isWhole = words.length === 2 && lengthOf(type) === 1;
    return this.bitcast(isWhole ? this.pair(words[0], words[1]) : this.vector(words), type);
  }

  /** The registers that hold a value. */
  split(value: Value): Value[] {
    const count = bitsOf(value.type) / 32;
    if (count === 1) return [this.bitcast(value, "i32")];
    if (value.constant !== undefined) return [0n, 32n].map((at) => this.number("i32", value.constant! >> at));
    if (lengthOf(value.type) === 1) {
      const whole = this.bitcast(value, "i64");
      return [
        this.emit("low", "i32", [whole], "trunc $0 to i32"),
        this.emit("high", "i32", [whole], "%@.h = lshr $0, 32\ntrunc i64 %@.h to i32"),
      ];
    }
    const words = this.bitcast(value, vectorOf(count, "i32"));
    return Array.from({ length: count }, (_, n) => this.element(words, n));
  }

  /** `bytes` past a pointer. */
  offset(pointer: Value, bytes: Term): Value {
    if (bytes === 0) return pointer;
    const args = [pointer, typeof bytes === "number" ? this.i32(bytes) : bytes];
    return this.emit("getelementptr", pointer.type, args, "getelementptr i8, $0, $1");
  }

  fence(ordering: Fence["ordering"], scope: string): Value {
    const value = this.emit("fence", "void", [], `fence syncscope("${scope}") ${ordering}`, "effect");
    value.fence = { ordering, scope };
    return value;
  }

  ballot(condition: Value, mask: Value): Value {
    return this.emit("ballot", "i32", [condition, mask], "", "lanes");
  }

  on(mask: Value): Value {
    return this.emit("on", "i1", [mask], "", "lanes");
  }

  merge(on: Value, fresh: Value, old: Value): Value {
    return this.emit("merge", fresh.type, [on, fresh, old], "select $0, $1, $2");
  }
}
