/**
 * The rules that span operands: instructions that have an encoding, but that the hardware would run wrongly.
 *
 * @module
 */

import { constantBits } from "../constants.ts";
import { findField, findOperand, operandCode, operandWords, readField } from "../fields.ts";
import { BankSlot, FIRST_VGPR_OPERAND, LITERAL32, LITERAL64, NULL_OPERAND, VCC_LO } from "../registers.ts";
import { Access, type Isa, type Opcode, type Operand, Trait } from "../types.ts";
import { reject, SPECIAL_SOURCES, type Token } from "./tokens.ts";

/** The token to blame: an operand's, or else the mnemonic. */
type Blame = (operand?: Operand) => Token;

function checkConstantBus(opcode: Opcode, words: Uint32Array, blame: Blame): void {
  const limit = /^v_(lsh[lr]rev_b|ashrrev_i)64$/.test(opcode.name) ? 1 : 2;
  const values = new Set<string>();
  if (opcode.implicit.some(({ first, access }) => first === VCC_LO && access & Access.Read)) values.add(`${VCC_LO} 2`);
  for (const operand of opcode.operands) {
    if (!(operand.access & Access.Read) || operand.kind === "immediate" || operand.kind === "vcc") continue;
    const code = operand.kind === "literal" ? LITERAL32 : operandCode(operand, words, 0);
    if (code === LITERAL32 || code === LITERAL64) values.add(`literal ${constantBits(operand.type) === 64}`);
    else if ((code < 128 && code !== NULL_OPERAND) || SPECIAL_SOURCES.has(code)) values.add(`${code} ${operand.words}`);
    if (values.size <= limit) continue;
    const allowed = limit === 1 ? "one scalar value" : "two scalar values";
    reject(
      blame(operand),
      `${opcode.name} can read only ${allowed} over the constant bus; SGPRs, VCC and literals count`,
    );
  }
}

/** The VGPR that one half of a VOPD reads through a port. An accumulator goes through the third. */
function readThrough(opcode: Opcode, component: "X" | "Y", port: BankSlot): Operand | undefined {
  return opcode.operands.find((operand) =>
    operand.component === component && operand.access & Access.Read &&
    (operand.slot === BankSlot.Dst ? BankSlot.Src2 : operand.slot) === port
  );
}

function checkDualIssue(isa: Isa, opcode: Opcode, words: Uint32Array, blame: Blame): void {
  const [resultX, resultY] = [findOperand(opcode, "vdstX")!, findOperand(opcode, "vdstY")!];
  const distance = operandCode(resultY, words, 0) - operandCode(resultX, words, 0);
  if (distance >= 0 && distance < resultX.words) reject(blame(resultY), "the two results of the pair overlap");
  // The second of two moves reads through the third port, which is otherwise idle.
  if (opcode.components!.every((name) => name === "v_dual_mov_b32")) return;
  for (const port of [BankSlot.Src0, BankSlot.Src1, BankSlot.Src2]) {
    const [x, y] = [readThrough(opcode, "X", port), readThrough(opcode, "Y", port)];
    if (x === undefined || y === undefined) continue;
    const [codeX, codeY] = [operandCode(x, words, 0), operandCode(y, words, 0)];
    if (codeX < FIRST_VGPR_OPERAND || codeY < FIRST_VGPR_OPERAND) continue;
    if (codeX === codeY && x.words === y.words && isa.processor === "gfx1250") continue;
    const banks = port === BankSlot.Src2 && opcode.format === "VOPD" ? 2 : 4;
    if ((codeY - codeX & banks - 1) >= x.words) continue;
    reject(
      blame(y),
      `${x.name} and ${y.name} must be in different VGPR banks: their numbers must differ modulo ${banks}`,
    );
  }
}

function checkScaleOffset(opcode: Opcode, words: Uint32Array, blame: Blame): void {
  const field = findField(opcode, "scale_offset");
  const address = findOperand(opcode, "vaddr");
  if (field === undefined || address === undefined || readField(field, words, 0) === 0) return;
  if (operandWords(address, words, 0) !== 1) reject(blame(address), "scale_offset needs a 32-bit offset in one VGPR");
}

function checkTensorGroups(opcode: Opcode, words: Uint32Array, blame: Blame): void {
  const absent = opcode.operands.filter((operand) => operandCode(operand, words, 0) === NULL_OPERAND);
  if (absent.length === 1) {
    reject(blame(absent[0]), "the last two descriptor groups must both be given, or both be null");
  }
}

/** Throws a `Rejection` if the encoded instruction breaks a rule. */
export function checkRestrictions(isa: Isa, opcode: Opcode, words: Uint32Array, blame: Blame): void {
  if (opcode.traits & Trait.Tensor) return checkTensorGroups(opcode, words, blame);
  if (!(opcode.traits & Trait.Valu)) return checkScaleOffset(opcode, words, blame);
  checkConstantBus(opcode, words, blame);
  if (opcode.components !== undefined) checkDualIssue(isa, opcode, words, blame);
}
