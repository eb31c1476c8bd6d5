/**
 * Prints and parses immediate operands. A value that the symbolic form would not keep whole is printed as a number.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { fieldWidth, readField, writeField } from "../fields.ts";
import type { ImmediateSyntax, Isa } from "../types.ts";
import { type Part, part } from "./dialect.ts";
import { DIALECTS } from "./dialects.ts";
import { argumentsOf, evaluate, integerIn, reject, type Token } from "./tokens.ts";

// deno-fmt-ignore
const DEPENDENCIES = [
  "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
  "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
];

const DELAYS: readonly Part[] = [
  part("instid0", 0, 4, DEPENDENCIES),
  part("instskip", 4, 3, ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]),
  part("instid1", 7, 4, DEPENDENCIES),
];

const ALU_COUNTERS: readonly Part[] = [
  part("depctr_hold_cnt", 7, 1),
  part("depctr_sa_sdst", 0, 1),
  part("depctr_va_vdst", 12, 4),
  part("depctr_va_sdst", 9, 3),
  part("depctr_va_ssrc", 8, 1),
  part("depctr_va_vcc", 1, 1),
  part("depctr_vm_vsrc", 2, 3),
];

/** A part that is left out is 0 in `delay`, and all ones in the others. */
function partsOf(syntax: ImmediateSyntax, isa: Isa): readonly Part[] {
  return syntax === "delay" ? DELAYS : syntax === "depctr" ? ALU_COUNTERS : DIALECTS[isa.generation].counters;
}

function isList(syntax: ImmediateSyntax | undefined): boolean {
  return syntax === "delay" || syntax === "depctr" || syntax === "waitcnt";
}

function maskOf({ bits }: Part): number {
  return bits.reduce((mask, { shift, width }) => mask | (1 << width) - 1 << shift, 0);
}

function printParts(parts: readonly Part[], value: number): string {
  const word = Uint32Array.of(value);
  const valueOf = (part: Part) => readField(part, word, 0);
  const hasStrayBits = parts.reduce((rest, part) => rest & ~maskOf(part), value) !== 0;
  if (hasStrayBits || parts.some((part) => part.values !== undefined && valueOf(part) >= part.values.length)) {
    return hex(value);
  }
  if (parts[0].values !== undefined) {
    return parts.filter(valueOf).map((part) => `${part.name}(${part.values![valueOf(part)]})`).join(" | ") || "0";
  }
  const waiting = parts.filter((part) => (value & maskOf(part)) !== maskOf(part));
  return (waiting.length > 0 ? waiting : parts).map((part) => `${part.name}(${valueOf(part)})`).join(" ");
}

function parseParts(parts: readonly Part[], token: Token): number {
  const word = Uint32Array.of(parts[0].values === undefined ? parts.reduce((all, part) => all | maskOf(part), 0) : 0);
  let seen = 0;
  for (const text of token.text.split(/(?<=\))[|&]?(?=[a-z])/)) {
    const part = parts.find(({ name }) => argumentsOf(text, name)?.length === 1);
    if (part === undefined) {
      reject(
        token,
        `expected a number or ${parts.map(({ name }) => `${name}()`).join(", ")}, not ${text}`,
      );
    }
    if (seen & maskOf(part)) reject(token, `${part.name} is given twice`);
    seen |= maskOf(part);
    const [argument] = argumentsOf(text, part.name)!;
    const number = part.values?.indexOf(argument) ??
      integerIn(token, argument, part.name, 0, 2 ** fieldWidth(part) - 1);
    if (number < 0) reject(token, `${part.name} takes ${part.values!.join(", ")}, not ${argument}`);
    writeField(part, word, 0, number);
  }
  return word[0];
}

/** A hardware register may be named without its `WAVE_`. */
function parseHardwareRegister({ generation, processor }: Isa, token: Token, text: string): number {
  if (!/^[A-Z]/.test(text)) return integerIn(token, text, "a hardware register", 0, 63);
  for (let id = 0; id <= 63; id++) {
    const name = DIALECTS[generation].hardwareRegisterName(id, processor);
    if (name === text || name?.replace("HW_REG_WAVE_", "HW_REG_") === text) return id;
  }
  reject(token, `${text} is not a hardware register of ${processor}`);
}

/** By bit, the operands that GPR indexing can apply to. */
const INDEXED_OPERANDS = ["SRC0", "SRC1", "SRC2", "DST"];

function parseIndexMode(token: Token, call: readonly string[]): number {
  return call.join() === "" ? 0 : call.reduce((mode, name) => {
    const bit = INDEXED_OPERANDS.indexOf(name);
    if (bit < 0) reject(token, `gpr_idx takes ${INDEXED_OPERANDS.join(", ")}, not ${name}`);
    return mode >> bit & 1 ? reject(token, `${name} is given twice`) : mode | 1 << bit;
  }, 0);
}

const VERSION_NAMES = new Map([
  ["UC_VERSION_GFX7", 0],
  ["UC_VERSION_GFX10", 4],
  ["UC_VERSION_GFX11", 6],
  ["UC_VERSION_GFX12", 9],
  ["UC_VERSION_W64_BIT", 0x2000],
  ["UC_VERSION_W32_BIT", 0x4000],
  ["UC_VERSION_MDP_BIT", 0x8000],
]);

function printVersion(value: number): string {
  if (value & 0x1f00) return hex(value);
  let text = String(value & 0xff);
  for (const [name, bits] of VERSION_NAMES) {
    if (bits === (value & 0xff)) text = name;
    else if (bits > 0xff && value & bits) text = text.includes("|") ? `(${text})|${name}` : `${text}|${name}`;
  }
  return text;
}

export function printImmediate(syntax: ImmediateSyntax, value: number, width: number, isa: Isa): string {
  const dialect = DIALECTS[isa.generation];
  switch (syntax) {
    case "small":
      return value <= 64 ? String(value) : hex(value);
    case "hex":
      return hex(value);
    case "signed-hex":
      return hex(value << 32 - width >> 32 - width);
    case "branch":
    case "optional":
      return String(value);
    case "version":
      return printVersion(value);
    case "hwreg": {
      const name = dialect.hardwareRegisterName(value & 63, isa.processor) ?? value & 63;
      return value >> 6 === 31 << 5 ? `hwreg(${name})` : `hwreg(${name}, ${value >> 6 & 31}, ${(value >> 11) + 1})`;
    }
    case "sendmsg": {
      const message = dialect.printMessage(value, isa.processor);
      return message === undefined ? String(value) : `sendmsg(${message})`;
    }
    case "gpr_idx":
      return value > 15 ? hex(value) : `gpr_idx(${INDEXED_OPERANDS.filter((_, bit) => value >> bit & 1)})`;
    default:
      return printParts(partsOf(syntax, isa), value);
  }
}

/** Whether an operand in this syntax may hold spaces, and so is all the rest of its line. */
export function takesWholeLine(syntax: ImmediateSyntax | undefined): boolean {
  return syntax === "version" || isList(syntax);
}

/** Gives a value that fits `width` bits, signed or not. */
export function parseImmediate(syntax: ImmediateSyntax, token: Token, width: number, isa: Isa): number {
  const { text } = token;
  const call = argumentsOf(text, syntax);
  if (syntax === "hwreg" && call !== undefined) {
    if (call.length !== 1 && call.length !== 3) {
      reject(token, "hwreg takes a register, or a register, an offset and a size");
    }
    const register = parseHardwareRegister(isa, token, call[0]);
    const offset = integerIn(token, call[1] ?? "0", "the bit offset", 0, 31);
    return register | offset << 6 | integerIn(token, call[2] ?? "32", "the size in bits", 1, 32) - 1 << 11;
  }
  if (syntax === "sendmsg" && call !== undefined) {
    return DIALECTS[isa.generation].parseMessage(token, call, isa.processor);
  }
  if (syntax === "gpr_idx") {
    return call === undefined ? integerIn(token, text, "the mode", 0, 15) : parseIndexMode(token, call);
  }
  if (isList(syntax) && /^[a-z]/.test(text)) return parseParts(partsOf(syntax, isa), token);
  if (syntax === "branch" && /^[a-z_.$]/i.test(text)) {
    reject(token, `a branch takes an offset in words, not a label such as ${text}`);
  }
  const number = syntax === "version" ? String(evaluate(text, VERSION_NAMES) ?? text) : text;
  const half = 2 ** (width - 1);
  const mayBeNegative = width >= 16 && ["small", "hex", "signed-hex", "branch"].includes(syntax);
  return integerIn(
    token,
    number,
    "this operand",
    mayBeNegative ? -half : 0,
    syntax === "signed-hex" ? half - 1 : 2 * half - 1,
  );
}
