/**
 * Prints instructions in the syntax of LLVM 22 with `-mattr=+real-true16`.
 *
 * @module
 */

import {
  fieldWidth,
  findField,
  isAgpr,
  literalOf,
  literalWords,
  operandCode,
  operandHalf,
  operandWords,
  readBit,
  readField,
} from "./fields.ts";
import { BankSlot, FIRST_VGPR_OPERAND, LITERAL32, LITERAL64, NO_REGISTER, tupleName } from "./registers.ts";
import { printImmediate } from "./syntax/immediates.ts";
import { printModifier } from "./syntax/modifiers.ts";
import { printInline, printLiteral } from "./syntax/numbers.ts";
import { SPECIAL_SOURCES } from "./syntax/tokens.ts";
import { decodedId, type Isa, type Opcode, type Operand, Sizing, UNDECODABLE } from "./types.ts";

export interface PrintOptions {
  /** Stands in for a branch's offset. */
  readonly label?: string;
  /** The `s_set_vgpr_msb` mode in force. A VGPR outside bank 0 is then followed by its full number, as a comment. */
  readonly bankMode?: number;
}

/** An instruction's text in pieces. */
export interface InstructionText {
  readonly mnemonic: string;
  readonly operands: readonly string[];
  readonly modifiers: readonly string[];
  /** The Y half of a VOPD. */
  readonly second?: InstructionText;
}

interface Site {
  readonly isa: Isa;
  readonly opcode: Opcode;
  readonly words: Uint32Array;
  readonly at: number;
  readonly options: PrintOptions;
}

function printVgpr({ words, at, options }: Site, operand: Operand, first: number, count: number): string {
  if (isAgpr(operand, words, at)) return tupleName("a", first, count);
  const half = operand.half === undefined ? "" : operandHalf(operand, words, at) ? ".h" : ".l";
  const bank = operand.slot === BankSlot.None ? 0 : (options.bankMode ?? 0) >> 2 * operand.slot & 3;
  const name = tupleName("v", first, count) + half;
  return bank === 0 ? name : `${name} /*${tupleName("v", 256 * bank + first, count)}${half}*/`;
}

function printValue(site: Site, operand: Operand): string {
  const { isa, opcode, words, at } = site;
  const code = operand.kind === "literal" ? LITERAL32 : operandCode(operand, words, at);
  const count = operandWords(operand, words, at);
  if (code >= FIRST_VGPR_OPERAND) return printVgpr(site, operand, code - FIRST_VGPR_OPERAND, count);
  if (isa.registers.isNull(code) && operand.name === "saddr" && opcode.name !== "tensor_save") return "off";
  if (code < 128) {
    const scalar = isa.registers.scalarOf(code);
    return scalar === NO_REGISTER ? "null" : isa.registers.nameOf(scalar, count);
  }
  if (operand.kind !== "scalar" && (code === LITERAL32 || code === LITERAL64)) {
    return printLiteral(literalOf(opcode, words, at)!, literalWords(opcode, words, at), operand);
  }
  return printInline(code, operand.type) ?? SPECIAL_SOURCES.get(code) ?? `invalid_operand_${code}`;
}

function withSourceModifiers({ opcode, words, at }: Site, operand: Operand, text: string): string {
  if (readBit(operand.sext, words, at)) return `sext(${text})`;
  const abs = readBit(operand.abs, words, at);
  if (abs) text = `|${text}|`;
  if (!readBit(operand.neg, words, at) || findField(opcode, "neg_lo") !== undefined) return text;
  // `-1` would be another constant.
  return /^[-\d]/.test(text) ? `neg(${text})` : `-${text}`;
}

/** Undefined for an operand that the text leaves out. */
function printOperand(site: Site, operand: Operand): string | undefined {
  const { isa, opcode, words, at, options } = site;
  if (operand.syntax !== undefined) {
    const value = readField(operand.field, words, at);
    if (operand.syntax === "optional" && value === 0) return undefined;
    if (operand.syntax === "branch" && options.label !== undefined) return options.label;
    return printImmediate(operand.syntax, value, operand.field.bits[0].width, isa);
  }
  if (operandWords(operand, words, at) === 0) return operand.sizing === Sizing.Returned ? undefined : "off";
  const text = printValue(site, operand);
  return text === "off" && opcode.format === "VFLAT" ? undefined : withSourceModifiers(site, operand, text);
}

function printAll(site: Site, component?: "X" | "Y"): string[] {
  const operands = site.opcode.operands.filter((operand) => operand.component === component);
  return operands.map((operand) => printOperand(site, operand)).filter((text) => text !== undefined);
}

/** The pieces of the instruction at `words[at]`. A word that cannot be decoded gives `.long` and its value. */
export function printOperands(isa: Isa, words: Uint32Array, at: number, options: PrintOptions = {}): InstructionText {
  const decoded = isa.decode(words, at, words.length);
  if (decoded === UNDECODABLE) {
    return { mnemonic: ".long", operands: [`0x${words[at].toString(16).padStart(8, "0")}`], modifiers: [] };
  }
  const opcode = isa.opcode(decodedId(decoded));
  const site = { isa, opcode, words, at, options };
  const isSmem = opcode.format === "SMEM";
  const modifiers = opcode.modifiers
    .map((modifier) =>
      isSmem && modifier.name === "offset" ? undefined : printModifier(isa, opcode, modifier, words, at)
    )
    .filter((text) => text !== undefined);
  if (opcode.components !== undefined) {
    const second = { mnemonic: opcode.components[1], operands: printAll(site, "Y"), modifiers };
    return { mnemonic: opcode.components[0], operands: printAll(site, "X"), modifiers: [], second };
  }
  const operands = printAll(site);
  if (isSmem && opcode.modifiers[0]?.name === "offset") {
    // Without an offset register, the offset takes its place.
    const offset = printImmediate(
      "signed-hex",
      readField(opcode.modifiers[0], words, at),
      fieldWidth(opcode.modifiers[0]),
      isa,
    );
    if (operands.at(-1) === "null" && isa.registers.nullCode !== undefined) operands[operands.length - 1] = offset;
    else modifiers.unshift(`offset:${offset}`);
  }
  if (opcode.format === "VIMAGE" && operands[2] === "null" && operands[3] === "null") operands.length = 2;
  return { mnemonic: opcode.mnemonic, operands, modifiers };
}

/** Joins the pieces into one line. */
function joinText({ mnemonic, operands, modifiers, second }: InstructionText): string {
  const text = [mnemonic, operands.join(", "), ...modifiers].filter((piece) => piece !== "").join(" ");
  return second === undefined ? text : `${text} :: ${joinText(second)}`;
}

/** The instruction at `words[at]` as one line, or `.long 0x...` if it cannot be decoded. */
export function printInstruction(isa: Isa, words: Uint32Array, at: number, options?: PrintOptions): string {
  return joinText(printOperands(isa, words, at, options));
}
