/**
 * Fits one statement's tokens to one table row.
 *
 * @module
 */

import { counted } from "../../support/text.ts";
import {
  droppedBits,
  fieldOf,
  findField,
  halfIsInField,
  operandWords,
  readBit,
  SADDR_OFF,
  writeField,
} from "../fields.ts";
import { EXEC_LO, FIRST_VGPR_OPERAND, LITERAL64, M0, NULL_OPERAND, scalarName, VCC_LO } from "../registers.ts";
import { Accepts, type Isa, type Opcode, type Operand, Sizing } from "../types.ts";
import { DIALECTS } from "./dialects.ts";
import { parseImmediate, takesWholeLine } from "./immediates.ts";
import { encodeModifier, modifierName, writeBit } from "./modifiers.ts";
import { type LongLiterals, parseConstant } from "./numbers.ts";
import {
  argumentsOf,
  codeOn,
  looksLikeRegister,
  parseRegister,
  type Register,
  reject,
  Rejection,
  type Token,
} from "./tokens.ts";

export interface Statement {
  readonly mnemonic: Token;
  readonly operands: readonly Token[];
  /** How many of the operands come before a `::`. */
  readonly firstHalf: number;
  readonly modifiers: readonly Token[];
}

const SIZED_BY_SADDR: readonly Sizing[] = [Sizing.Saddr, Sizing.WiderIfOff, Sizing.OnlyIfOff];
const Progress = { Count: 0, Modifiers: 1, Operands: 2, Restrictions: 100 } as const;

interface Decorated {
  readonly text: string;
  readonly neg: boolean;
  readonly abs: boolean;
  readonly sext: boolean;
}

/** Takes `-x`, `neg(x)`, `|x|`, `abs(x)` and `sext(x)` apart. A minus before a number is part of the number. */
function undecorate(text: string): Decorated {
  const unwrap = (name: string): boolean => {
    const inner = argumentsOf(text, name);
    if (inner !== undefined) text = inner.join(",");
    return inner !== undefined;
  };
  const sext = unwrap("sext");
  const hasMinus = /^-(\||(abs|lit|lit64)\()/.test(text) || (text.startsWith("-") && looksLikeRegister(text.slice(1)));
  if (hasMinus) text = text.slice(1);
  const neg = hasMinus || unwrap("neg");
  const hasBars = text.length > 2 && text.startsWith("|") && text.endsWith("|");
  if (hasBars) text = text.slice(1, -1);
  const abs = hasBars || unwrap("abs");
  return { text, neg, abs, sext };
}

function describe({ accepts }: Operand): string {
  const kinds = [
    accepts & Accepts.Vgpr && "a VGPR",
    accepts & Accepts.Agpr && "an AGPR",
    accepts & Accepts.Sgpr ? "an SGPR" : accepts & Accepts.M0 && "m0",
    accepts & Accepts.Literal ? "a constant" : accepts & Accepts.Inline && "an inline constant",
  ];
  return kinds.filter(Boolean).join(" or ") || "a constant";
}

function isAccepted(operand: Operand, { code, isAgpr }: Register): boolean {
  if (code >= FIRST_VGPR_OPERAND) return (operand.accepts & (isAgpr ? Accepts.Agpr : Accepts.Vgpr)) !== 0;
  // Apertures and SCC may stand wherever both an SGPR and a constant may.
  if (code >= 128) return (operand.accepts & Accepts.Sgpr) !== 0 && (operand.accepts & Accepts.Inline) !== 0;
  const needed = code === NULL_OPERAND
    ? Accepts.Null
    : code === M0
    ? Accepts.M0
    : code >= EXEC_LO
    ? Accepts.Exec
    : Accepts.Sgpr;
  return (operand.accepts & needed) !== 0;
}

class Encoder {
  readonly #words: Uint32Array;
  readonly #modifiers = new Map<string, Token>();
  /** By `Operand.acc`, the first register that set that bit. */
  readonly #files = new Map<number, string>();
  #literal: { readonly value: bigint; readonly length: number } | undefined;
  progress: number = Progress.Count;

  constructor(readonly isa: Isa, readonly opcode: Opcode, readonly statement: Statement) {
    this.#words = new Uint32Array(opcode.words + 2);
    this.#words.set(opcode.template);
  }

  encode(): Uint32Array {
    const { opcode } = this;
    const words = this.#words;
    for (const token of this.statement.modifiers) {
      const name = modifierName(token, this.isa.generation);
      if (this.#modifiers.has(name)) reject(token, `${name} is given twice`);
      this.#modifiers.set(name, token);
    }
    const tokens = this.#pairOperands();
    this.progress = Progress.Modifiers;
    for (const [name, token] of this.#modifiers) {
      if (opcode.modifiers.some((modifier) => modifier.name === name)) continue;
      reject(token, `${opcode.mnemonic} takes no ${token.text.split(":", 1)[0]} modifier`);
    }
    for (const { name, bits } of opcode.modifiers) {
      if (bits.length === 0 && !this.#modifiers.has(name)) {
        reject(this.statement.mnemonic, `with these operands, ${opcode.name} needs ${name}`);
      }
    }
    // Backwards, so that `scope` comes before `th`.
    for (const modifier of opcode.modifiers.toReversed()) {
      encodeModifier(this.isa, opcode, modifier, this.#modifiers.get(modifier.name), words);
    }
    this.progress = Progress.Operands;
    // The width of an address depends on `saddr`.
    const isAddress = (operand: Operand) => Number(SIZED_BY_SADDR.includes(operand.sizing));
    for (const operand of opcode.operands.toSorted((a, b) => isAddress(a) - isAddress(b))) {
      this.#encodeOperand(operand, tokens.get(operand));
      this.progress++;
    }
    this.progress = Progress.Restrictions;
    if (this.#literal !== undefined) {
      words[opcode.words] = Number(BigInt.asUintN(32, this.#literal.value));
      words[opcode.words + 1] = Number(this.#literal.value >> 32n);
    }
    const blame = (operand?: Operand): Token => operand && tokens.get(operand) || this.statement.mnemonic;
    DIALECTS[this.isa.generation].checkRestrictions(this.isa, opcode, words, blame);
    return words.subarray(0, opcode.words + (this.#literal?.length ?? 0));
  }

  /** Gives each operand its token. Those that the text may leave out get none. */
  #pairOperands(): Map<Operand, Token> {
    const { opcode, statement: { mnemonic, firstHalf } } = this;
    let tokens = this.statement.operands;
    let operands = opcode.operands;
    const leaveOut = (isOptional: (operand: Operand) => boolean) => {
      if (tokens.length < operands.length) operands = operands.filter((operand) => !isOptional(operand));
    };
    if (takesWholeLine(operands[0]?.syntax) && tokens.length > 1) {
      tokens = [{ text: tokens.map(({ text }) => text).join(""), column: tokens[0].column }];
    }
    if (
      opcode.format === "SMEM" && opcode.modifiers[0]?.name === "offset" && this.isa.registers.nullCode !== undefined
    ) {
      const last = tokens[operands.length - 1];
      if (last !== undefined && !looksLikeRegister(last.text) && tokens.length === operands.length) {
        if (this.#modifiers.has("offset")) reject(last, "the offset is given twice");
        this.#modifiers.set("offset", { text: `offset:${last.text}`, column: last.column });
        tokens = tokens.slice(0, -1);
      }
      leaveOut(({ name }) => name === "soffset");
    }
    if (opcode.format === "SMEM" && this.isa.registers.nullCode === undefined) {
      // Here an immediate offset has a row of its own, which can say better what is wrong with a number.
      const offset = tokens[operands.findIndex(({ name }) => name === "soffset")];
      if (offset !== undefined && !looksLikeRegister(offset.text)) reject(offset, `soffset cannot be ${offset.text}`);
      leaveOut(({ name }) => name === "offset");
    }
    // A result is written without `th:TH_ATOMIC_RETURN` often enough to deserve its own message, further on.
    const mayReturn = /RETURN|:(0x)?[1357]$/.test(this.#modifiers.get("th")?.text ?? "") ||
      this.#modifiers.has(this.#returnFlag());
    const lacksSaddr = opcode.format === "VFLAT" && /^v[\d[]/.test(tokens.at(-1)?.text ?? "");
    leaveOut(({ name }) => name === "saddr" && lacksSaddr);
    leaveOut(({ sizing }) => sizing === Sizing.Returned && !mayReturn);
    leaveOut(({ kind, syntax, name }) =>
      kind === "vcc" || syntax === "optional" || name === "vaddr2" || name === "vaddr3"
    );
    const expectedFirst = operands.filter(({ component }) => component !== "Y").length;
    if (opcode.components !== undefined && (firstHalf !== expectedFirst || tokens.length !== operands.length)) {
      reject(mnemonic, `this pair takes ${expectedFirst} and ${counted(operands.length - expectedFirst, "operand")}`);
    }
    if (tokens.length !== operands.length) {
      const expected = tokens.length > opcode.operands.length || operands.length < tokens.length
        ? opcode.operands
        : operands;
      const names = expected.length === 0 ? "" : ` (${expected.map(({ name }) => name).join(", ")})`;
      reject(
        tokens[expected.length] ?? mnemonic,
        `${opcode.name} takes ${counted(expected.length, "operand")}${names}, not ${tokens.length}`,
      );
    }
    return new Map(operands.map((operand, index) => [operand, tokens[index]]));
  }

  /** What the text needs for an atomic to return a value. */
  #returnFlag(): string {
    const bit = this.opcode.operands.find(({ sizing }) => sizing === Sizing.Returned)?.sizedBy;
    const flag = this.opcode.modifiers.find(({ bits }) => bits[0]?.shift === bit && bits[0]?.width === 1);
    return flag?.name ?? "th:TH_ATOMIC_RETURN";
  }

  #encodeOperand(operand: Operand, token: Token | undefined): void {
    const words = this.#words;
    const { name, field, kind, sizing, syntax } = operand;
    if (token === undefined || (token.text === "off" && name === "saddr")) {
      if (kind === "scalar") this.#writeCode(operand, sizing === Sizing.UnlessOff ? SADDR_OFF : NULL_OPERAND);
      return;
    }
    if (syntax !== undefined) {
      const value = parseImmediate(syntax, token, field.bits[0].width, this.isa);
      if (value < 0 && this.opcode.name.includes("buffer")) {
        reject(token, "an offset into a buffer must not be negative");
      }
      return writeField(field, words, 0, value);
    }
    if (sizing === Sizing.Sve) writeBit(operand.sizedBy!, words, token.text === "off" ? 0 : 1);
    if (sizing === Sizing.Returned && operandWords(operand, words, 0) === 0) {
      reject(token, `an atomic with a result needs ${this.#returnFlag()}`);
    }
    if (operandWords(operand, words, 0) === 0) {
      const cause = sizing === Sizing.OnlyIfOff ? "with saddr" : "without offen or idxen";
      if (token.text !== "off") reject(token, `${cause}, ${name} must be off`);
      return;
    }

    const { text, ...decorations } = undecorate(token.text);
    // In packed math these are the lists `neg_lo` and `neg_hi`.
    const hasList = findField(this.opcode, "neg_lo") !== undefined;
    const register = parseRegister(token, text);
    // A constant can take the change of sign itself. In a pair, the three-word form has bits for it.
    const canFold = register === undefined && !hasList && operand.component === undefined;
    const unencoded = { neg: false, abs: false };
    for (const decoration of ["neg", "abs", "sext"] as const) {
      if (!decorations[decoration]) continue;
      const bit = hasList ? undefined : operand[decoration];
      if (bit !== undefined) writeBit(bit, words, 1);
      else if (canFold && decoration !== "sext") unencoded[decoration] = true;
      else {reject(
          token,
          `${name} of ${this.opcode.name} takes no ${decoration}${hasList ? "; use neg_lo and neg_hi" : ""}`,
        );}
    }
    if (register !== undefined) return this.#encodeRegister(operand, token, text, register);

    const takesConstants = kind === "literal" || operand.accepts & (Accepts.Inline | Accepts.Literal);
    // FMAMK's and FMAAK's 64-bit constant is always long, and a literal source must share it.
    const mustBeLong = this.opcode.operands.some((other) => other.kind === "literal" && other.words === 2);
    const constant = takesConstants ? parseConstant(token, text, operand, unencoded, this.#longLiterals()) : undefined;
    if (constant === undefined) reject(token, `${name} must be ${describe(operand)}, not ${token.text}`);
    let { code, literal } = constant;
    if (literal !== undefined) {
      if (mustBeLong && code !== LITERAL64) [code, literal] = [LITERAL64, literal << 32n];
      this.#addLiteral(token, literal, code === LITERAL64 ? 2 : 1);
    }
    if (kind !== "literal") this.#writeCode(operand, code);
  }

  #longLiterals(): LongLiterals {
    if (this.opcode.words > 1 || this.isa.processor !== "gfx1250") return "never";
    // The same literal in two operands of different widths must be short.
    const constants = this.statement.operands.map(({ text }) => text).filter((text) => !looksLikeRegister(text));
    const isShared = new Set(constants).size < constants.length;
    const hasNarrowSource = this.opcode.operands.some(({ kind, words }) => kind === "source" && words === 1);
    return isShared && hasNarrowSource ? "if-needed" : "like-llvm";
  }

  #addLiteral(token: Token, value: bigint, length: number): void {
    if (this.#literal !== undefined && (this.#literal.value !== value || this.#literal.length !== length)) {
      reject(token, `an instruction holds only one literal, and ${token.text} differs from the one before it`);
    }
    this.#literal = { value, length };
  }

  #encodeRegister(operand: Operand, token: Token, text: string, register: Register): void {
    const { name } = operand;
    const { count, half } = register;
    const code = codeOn(this.isa, token, text, register);
    const expected = operandWords(operand, this.#words, 0);
    if (operand.kind === "vcc") {
      if (code === VCC_LO && count === expected) return;
      reject(token, `${name} of ${this.opcode.mnemonic} must be ${scalarName(VCC_LO, expected)}`);
    }
    if (!isAccepted(operand, register)) {
      const isWrongFile = code >= FIRST_VGPR_OPERAND || !(operand.accepts & Accepts.Sgpr);
      reject(token, isWrongFile ? `${name} must be ${describe(operand)}, not ${text}` : `${name} cannot be ${text}`);
    }
    if (count !== expected && count !== 0) {
      reject(token, `${name} is ${counted(expected, "register")} wide, but ${text} is ${count}`);
    }
    if (half !== undefined && operand.half === undefined) reject(token, `${name} takes a whole register, not ${text}`);
    if (code < FIRST_VGPR_OPERAND) {
      const alignment = count > 2 ? 4 : count;
      if (count > 1 && code % alignment !== 0) reject(token, `${text} must start at a multiple of ${alignment}`);
      return this.#writeCode(operand, code);
    }
    if (count > 1 && code % 2 !== 0 && !(operand.accepts & Accepts.OddTuple)) {
      reject(token, `${text} must start at an even register`);
    }
    // Only where VGPRs have banks may a tuple run on into the next.
    if (code + count > 512 && this.isa.processor !== "gfx1250") reject(token, `${text} runs past v255`);
    if (halfIsInField(operand) && code >= FIRST_VGPR_OPERAND + 128) {
      reject(token, `a 16-bit operand of ${this.opcode.mnemonic} reaches only v0 to v127`);
    }
    if (
      operand.field.bits[0].width === 7 &&
      code % 2 === readBit(fieldOf(this.opcode, "vdstX").bits[0].shift, this.#words, 0)
    ) {
      reject(token, "one result of the pair must be an even VGPR, and the other an odd one");
    }
    this.#writeCode(operand, code);
    if (operand.acc !== undefined) this.#setFile(operand.acc, token, text, register);
    if (half === undefined) return;
    if (this.#modifiers.has("op_sel") && readBit(operand.half, this.#words, 0) !== half) {
      reject(token, `op_sel contradicts ${text}`);
    }
    writeBit(operand.half!, this.#words, half);
  }

  #setFile(bit: number, token: Token, text: string, { isAgpr = false }: Register): void {
    const other = this.#files.get(bit);
    if (other !== undefined && readBit(bit, this.#words, 0) !== Number(isAgpr)) {
      reject(token, `${other} and ${text} must both be VGPRs or both be AGPRs`);
    }
    this.#files.set(bit, text);
    writeBit(bit, this.#words, Number(isAgpr));
  }

  /** The inverse of `operandCode`. */
  #writeCode(operand: Operand, code: number): void {
    const { kind, field, isScalar } = operand;
    if (isScalar !== undefined) {
      const isInField = kind === "scalar" ? code !== VCC_LO : code < FIRST_VGPR_OPERAND;
      writeBit(isScalar, this.#words, Number(isInField));
      return writeField(field, this.#words, 0, kind === "scalar" && !isInField ? 0 : code % FIRST_VGPR_OPERAND);
    }
    writeField(field, this.#words, 0, (kind === "vector" ? code - FIRST_VGPR_OPERAND : code) >> droppedBits(operand));
  }
}

/** The instruction's words, or why the statement does not fit this row. */
export function encode(isa: Isa, opcode: Opcode, statement: Statement): Uint32Array | Rejection {
  const encoder = new Encoder(isa, opcode, statement);
  try {
    return encoder.encode();
  } catch (error) {
    if (!(error instanceof Rejection)) throw error;
    error.progress = encoder.progress;
    return error;
  }
}
