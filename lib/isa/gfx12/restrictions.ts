/**
 * The rules that span operands on GFX12: instructions that have an encoding, but that the hardware would run wrongly.
 *
 * @module
 */

import { findField, findOperand, operandCode, operandWords, readField } from "../fields.ts";
import { BankSlot, FIRST_VGPR_OPERAND, NULL_OPERAND } from "../registers.ts";
import { type Blame, checkConstantBus } from "../syntax/restrictions.ts";
import { reject } from "../syntax/tokens.ts";
import { Access, type Isa, type Opcode, type Operand, Trait } from "../types.ts";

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
  checkConstantBus(isa, opcode, words, /^v_(lsh[lr]rev_b|ashrrev_i)64$/.test(opcode.name) ? 1 : 2, blame);
  if (opcode.components !== undefined) checkDualIssue(isa, opcode, words, blame);
}
