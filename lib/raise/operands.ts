/**
 * One source operation's operands, as values: registers, constants, halves, modifiers, banks and DPP are dealt with
 * here, so that a handler sees only numbers of the types that it asks for. Each half of a VOPD is an operation.
 *
 * @module
 */

import { physicalVgpr } from "../analysis/banks.ts";
import { constantOf, inlineConstant } from "../isa/constants.ts";
import { findField, operandCode, operandHalf, operandWords, readBit, readField } from "../isa/fields.ts";
import * as Register from "../isa/registers.ts";
import { readSignedField } from "../isa/scalar_operands.ts";
import { Access, type Opcode, type Operand, vectorEffect } from "../isa/types.ts";
import type { RaiseContext } from "./context.ts";
import { dppShuffle, fetchFromLanes } from "./dpp.ts";
import { FLAT_SCRATCH_BASE, FLAT_SCRATCH_BASE_HIGH } from "./flat_scratch.ts";
import type { Builder } from "./ir/builder.ts";
import { bitsOf, elementOf, FLAT_POINTER, isFloat, LDS_POINTER, lengthOf, type Type, type Value } from "./ir/graph.ts";
import { FIRST_VGPR } from "./registers.ts";

const SHARED_BASE = 235;
const SHARED_LIMIT = 236;

/** Modifiers that change a result, so that a handler must not overlook them. */
const VITAL_MODIFIERS = ["clamp", "omod", "tfe", "byte_sel"];
const OUTPUT_SCALES = [1, 2, 4, 0.5];
const SMALLEST_NORMAL: Readonly<Record<Type, number>> = { half: 2 ** -14, float: 2 ** -126, double: 2 ** -1022 };

export type Handler = (operation: Operation) => void;
export type Handlers = Map<string, Handler>;

export class Operation {
  readonly b: Builder;
  /** In assembly order. */
  readonly operands: readonly Operand[];
  /** The operands that are only read. */
  readonly sources: readonly Operand[];
  /** The lanes that it writes: EXEC, less any that DPP switches off. */
  mask: Value;
  readonly #used = new Set<string>();
  #shuffled: Value[] | undefined;

  constructor(
    readonly context: RaiseContext,
    readonly opcode: Opcode,
    readonly words: Uint32Array,
    readonly at: number,
    readonly bankMode: number,
    component?: "X" | "Y",
  ) {
    this.b = context.b;
    this.operands = component ? opcode.operands.filter((each) => each.component === component) : opcode.operands;
    this.sources = this.operands.filter((operand) => operand.access === Access.Read);
    this.mask = context.exec;
  }

  get destination(): Operand {
    return this.operands[0];
  }

  /** Runs a handler, with DPP before it and a check after it. */
  run(handler: Handler): void {
    if (this.opcode.dpp !== "none") {
      const [source] = this.sources;
      const fetched = fetchFromLanes(this.context, this.allLanes(source), dppShuffle(this));
      this.#shuffled = fetched.words;
      this.mask = fetched.mask;
    }
    handler(this);
    for (const { name } of this.opcode.modifiers) {
      if (VITAL_MODIFIERS.includes(name) && !this.#used.has(name) && this.field(name) !== 0) {
        this.unsupported(`its ${name} modifier is not supported`);
      }
    }
  }

  unsupported(detail: string): never {
    return this.context.refuse("unsupported-instruction-form", detail);
  }

  named(name: string): Operand | undefined {
    return this.operands.find((operand) => operand.name === name);
  }

  /** A modifier or an immediate; 0 if this encoding has none. */
  field(name: string): number {
    this.#used.add(name);
    const field = findField(this.opcode, name);
    return field ? readField(field, this.words, this.at) : 0;
  }

  signedField(name: string): number {
    return readSignedField(findField(this.opcode, name)!, this.words, this.at);
  }

  bit(position: number | undefined): 0 | 1 {
    return readBit(position, this.words, this.at);
  }

  code(operand: Operand): number {
    return operandCode(operand, this.words, this.at);
  }

  /** In registers; 0 if it is absent. */
  width(operand: Operand): number {
    return operandWords(operand, this.words, this.at);
  }

  constant(operand: Operand): bigint | undefined {
    return constantOf(this.opcode, operand, this.words, this.at);
  }

  isInline(operand: Operand): boolean {
    return operand.kind === "source" && inlineConstant(this.code(operand), operand.type) !== undefined;
  }

  isInlineFloat(operand: Operand): boolean {
    return this.isInline(operand) && this.code(operand) >= Register.INLINE_FLOATS;
  }

  /** The register file's number for the operand's first VGPR; undefined if it is no VGPR. */
  vgpr(operand: Operand): number | undefined {
    const number = operand.kind === "literal" ? -1 : this.code(operand) - Register.FIRST_VGPR_OPERAND;
    if (number < 0) return undefined;
    return FIRST_VGPR + (physicalVgpr(vectorEffect(number, 1, operand.slot, 0), this.bankMode) ??
      this.context.refuse("unknown-bank-mode", "paths to it disagree about its VGPR bank"));
  }

  /** The operand's registers as every lane holds them, whether on or off. A short constant is repeated. */
  allLanes(operand: Operand, count: number = this.width(operand)): Value[] {
    const { b, context: { registers } } = this;
    const bits = this.constant(operand), first = this.vgpr(operand);
    const isWide = operand.type.endsWith("64");
    return Array.from({ length: count }, (_, n) => {
      if (bits !== undefined) return b.number("i32", isWide ? bits >> BigInt(32 * n) : bits);
      return first === undefined ? this.#scalar(this.code(operand), n) : registers.read(first + n);
    });
  }

  /** The operand's registers, valid in the lanes that this operation writes. */
  registers(operand: Operand, count: number = this.width(operand)): Value[] {
    if (this.#shuffled && operand === this.sources[0]) return this.#shuffled;
    const words = this.allLanes(operand, count);
    return this.vgpr(operand) === undefined ? words : words.map((word) => this.inOwnLanes(word));
  }

  /** A VGPR's value, of which only the lanes that this operation writes will be used. */
  inOwnLanes(word: Value): Value {
    if (word.op === "merge" && word.args[0].args[0] === this.mask) return word.args[1];
    return word.op === "merge" || word.op === "phi" ? this.b.emit("under", "i32", [this.mask, word]) : word;
  }

  /** With its modifiers applied. An `i1` is this lane's bit of a mask, and a pair is a packed operand. */
  read(operand: Operand, type: Type = "i32"): Value {
    const { b } = this;
    if (type === "i1") return b.on(this.allLanes(operand, 1)[0]);
    if (this.bit(operand.sext)) this.unsupported("its sext modifier is not supported");
    if (lengthOf(type) === 2) return this.#readPacked(operand, type);
    const words = this.registers(operand, Math.ceil(bitsOf(type) / 32));
    const half = this.#isBf16Inline(operand) ? 0 : operandHalf(operand, this.words, this.at);
    if (half && bitsOf(type) === 16 && this.constant(operand) !== undefined) {
      this.unsupported("it selects the high half of a 16-bit constant");
    }
    // A few counts are halves of registers, though their handlers work in 32 bits.
    if (half && bitsOf(type) === 32) return b.shift("lshr", words[0], 16);
    const value = bitsOf(type) === 16 ? this.half(words[0], half, type) : b.join(words, type);
    return this.signed(value, this.bit(operand.abs), this.bit(operand.neg));
  }

  source(index: number, type: Type = "i32"): Value {
    return this.read(this.sources[index], type);
  }

  /** 16 bits of a register. */
  half(word: Value, half: number, type: Type): Value {
    const { b } = this;
    return b.bitcast(b.resize(b.shift("lshr", word, 16 * half), "i16"), type);
  }

  signed(value: Value, isAbsolute: number, isNegated: number): Value {
    const { b } = this;
    if (isFloat(value.type)) {
      if (isAbsolute) value = b.math("fabs", value);
      return isNegated ? b.emit("fneg", value.type, [value], "fneg $0") : value;
    }
    const sign = 2 ** (bitsOf(value.type) - 1);
    if (isAbsolute) value = b.and(value, b.not(b.number(value.type, sign)));
    return isNegated ? b.xor(value, sign) : value;
  }

  /** Applies `omod` and `clamp` to a float result. */
  finish(value: Value): Value {
    const { b } = this, scale = OUTPUT_SCALES[this.field("omod")];
    if (scale !== 1) {
      // Compilers scale only where denormals are flushed anyway. Zeros of either sign become +0.
      this.context.modes.scalings.set(b.site, value.type);
      const smallest = SMALLEST_NORMAL[value.type] ?? this.unsupported("its omod modifier is not supported");
      value = b.binary("fmul", value, scale);
      value = b.select(b.compare("olt", b.math("fabs", value), smallest), 0, value);
    }
    return this.clamped(value);
  }

  clamped(value: Value): Value {
    const { b } = this;
    if (!this.field("clamp")) return value;
    const clamped = b.math("minimumnum", b.math("maximumnum", value, 0), 1);
    // For gfx9, LLVM 22 joins it with a minimum that follows, in a `v_min3` that lets a signalling NaN through.
    return this.context.profile.isGfx12 ? clamped : b.opaque(clamped);
  }

  /** An `i1` is written as a mask. 16 bits leave the other half of a VGPR alone, and clear that of an SGPR. */
  write(value: Value, operand: Operand = this.destination): void {
    const { b } = this;
    if (value.type === "i1") return this.writeRegisters([b.ballot(value, this.mask)], operand);
    if (bitsOf(value.type) !== 16) return this.writeRegisters(b.split(value), operand);
    if (this.vgpr(operand) === undefined) return this.write(this.#widened(value), operand);
    this.writePart(value, 16 * operandHalf(operand, this.words, this.at), operand);
  }

  /** Replaces the bits of a VGPR from `first` on, as many as the value has. */
  writePart(value: Value, first: number, operand: Operand = this.destination): void {
    const { b } = this, width = bitsOf(value.type);
    const placed = b.shift("shl", this.#widened(value), first);
    this.writeRegisters([b.or(b.and(this.registers(operand, 1)[0], ~(2 ** width - 1 << first)), placed)], operand);
  }

  writeRegisters(words: readonly Value[], operand: Operand = this.destination): void {
    const { context } = this, first = this.vgpr(operand), code = this.code(operand);
    if (first !== undefined) return words.forEach((word, n) => this.writeVgpr(first + n, word));
    if (code === Register.NULL_OPERAND) return;
    this.#checkScalarTuple(code, words.length - 1);
    if (code + words.length > Register.TTMP0 && code < Register.NULL_OPERAND) {
      this.unsupported("it writes a trap temporary");
    }
    words.forEach((word, n) => context.write(code + n, word));
  }

  writeVgpr(register: number, word: Value): void {
    const { b, context } = this;
    context.write(register, b.merge(context.on(this.mask), word, context.registers.read(register)));
  }

  /** A part of a register, with zeros above it. For gfx9, LLVM 22 takes some f16 results to have them that do not. */
  #widened(value: Value): Value {
    const { b, context } = this, part = value.type === "half" && !context.profile.isGfx12 ? b.opaque(value) : value;
    return b.resize(b.bitcast(part, `i${bitsOf(value.type)}`), "i32");
  }

  #readPacked(operand: Operand, type: Type): Value {
    const { b } = this, element = elementOf(type);
    const words = this.registers(operand, bitsOf(type) / 32);
    // A scalar register gives both halves of a pair of 32-bit values its one word.
    if (words.length === 2 && this.vgpr(operand) === undefined) words[1] = words[0];
    const pick = (half: number, isNegated: number): Value => {
      const value = words.length === 2 ? b.bitcast(words[half], element) : this.half(words[0], half, element);
      if (isNegated && !isFloat(element)) this.unsupported("it negates an integer");
      return this.signed(value, 0, isNegated);
    };
    // Without `op_sel`, an inline constant fills both halves.
    const high = operand.opSelHigh === undefined ? Number(!this.isInline(operand)) : this.bit(operand.opSelHigh);
    const low = this.bit(operand.opSel),
      isLowNegated = this.bit(operand.neg),
      isHighNegated = this.bit(operand.negHigh);
    if (element === "half" && low < high && isLowNegated === isHighNegated) {
      return this.signed(b.bitcast(words[0], type), 0, isLowNegated);
    }
    const halves = low && high && this.#isBf16Inline(operand) ? [0, 0] : [low, high];
    const pair = [pick(halves[0], isLowNegated), pick(halves[1], isHighNegated)];
    return element === "half" && low !== high ? b.halfPair(pair[0], pair[1]) : b.vector(pair);
  }

  /** LLVM has such a constant in the low half, and the guide in the high one. Code that picks just one half means it. */
  #isBf16Inline(operand: Operand): boolean {
    return operand.type.endsWith("bf16") && this.isInlineFloat(operand);
  }

  #checkScalarTuple(code: number, last: number): void {
    if (last === 0) return;
    const limit = code === Register.EXEC_LO ? Register.EXEC_HI : Register.NULL_OPERAND - 1;
    if (code + last > limit || code % (last > 1 ? 4 : 2) !== 0) this.unsupported("a scalar tuple is misaligned");
  }

  /** Word `n` of a scalar source. */
  #scalar(code: number, n: number): Value {
    const { b, context } = this;
    if (code === Register.NULL_OPERAND) return b.i32(0);
    if (code <= Register.EXEC_HI) {
      if (n % 2 === 1) this.#checkScalarTuple(code, n);
      return context.registers.read(code + n);
    }
    const flag = (condition: Value): Value => n === 0 ? b.resize(condition, "i32") : b.i32(0);
    switch (code) {
      case Register.SRC_SCC:
        return flag(context.registers.read(Register.SCC));
      case Register.SRC_VCCZ:
        return flag(b.compare("eq", context.registers.read(Register.VCC_LO), 0));
      case Register.SRC_EXECZ:
        return flag(b.compare("eq", context.exec, 0));
      case FLAT_SCRATCH_BASE:
      case FLAT_SCRATCH_BASE_HIGH:
        return context.flatScratch.base[n > 0 || code === FLAT_SCRATCH_BASE_HIGH ? 1 : 0];
      case SHARED_BASE:
      case SHARED_LIMIT: {
        if (n === 0) return b.i32(code === SHARED_BASE ? 0 : -1);
        const flat = b.cast("addrspacecast", b.cast("inttoptr", b.i32(4), LDS_POINTER), FLAT_POINTER);
        return b.split(b.cast("ptrtoint", flat, "i64"))[1];
      }
      default:
        return this.unsupported(`its source operand ${code} has no counterpart`);
    }
  }
}
