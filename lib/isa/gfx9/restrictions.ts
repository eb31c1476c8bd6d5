/**
 * The rules that span operands on the CDNA processors: instructions that have an encoding, but that the hardware would
 * run wrongly.
 *
 * @module
 */

import { fieldOf, findOperand, operandCode, operandOf, readBit, readField } from "../fields.ts";
import { FIRST_VGPR_OPERAND, M0 } from "../registers.ts";
import { Role } from "../roles.ts";
import { type Blame, checkConstantBus } from "../syntax/restrictions.ts";
import { reject } from "../syntax/tokens.ts";
import { type Isa, type Opcode, Trait } from "../types.ts";

const FLAT_OFFSET_LIMIT = 4096;
const ROW_NEWBCAST = 0x15;

function checkMemory(opcode: Opcode, words: Uint32Array, blame: Blame): void {
  if (opcode.format === "FLAT" && readField(fieldOf(opcode, "offset"), words, 0) >= FLAT_OFFSET_LIMIT) {
    reject(blame(), `a flat offset must be from 0 to ${FLAT_OFFSET_LIMIT - 1}`);
  }
  const data = opcode.name.startsWith("ds_gws_") ? findOperand(opcode, "data0") : undefined;
  if (data !== undefined && operandCode(data, words, 0) % 2 !== 0) {
    reject(blame(data), `${opcode.name} takes an even register`);
  }
}

/** An MFMA writes a wide result in several passes, while it still reads C. */
function checkAccumulator(opcode: Opcode, words: Uint32Array, blame: Blame): void {
  const [result, addend] = [operandOf(opcode, "vdst"), operandOf(opcode, "src2")];
  const code = operandCode(addend, words, 0);
  const distance = Math.abs(operandCode(result, words, 0) - code);
  if (addend.words > 4 && code >= FIRST_VGPR_OPERAND && distance > 0 && distance < result.words) {
    reject(blame(addend), "src2 must be the same registers as the result, or share none with it");
  }
}

function checkWideDpp(opcode: Opcode, words: Uint32Array, blame: Blame): void {
  const isWide = opcode.operands.some(({ kind, words }) => kind === "vector" && words === 2);
  if (isWide && readField(fieldOf(opcode, "dpp_ctrl"), words, 0) >> 4 !== ROW_NEWBCAST) {
    reject(blame(), "row_newbcast is the only DPP control for 64-bit operands");
  }
}

/** After gfx90a, a dot product cannot swap or repeat the halves of its sources. */
function checkDotProduct(opcode: Opcode, words: Uint32Array, blame: Blame): void {
  const swapped = opcode.operands.find(({ opSel, opSelHigh }) =>
    opSelHigh !== undefined && (readBit(opSel, words, 0) === 1 || readBit(opSelHigh, words, 0) === 0)
  );
  if (swapped !== undefined) reject(blame(swapped), `${opcode.name} takes op_sel and op_sel_hi only on gfx90a`);
}

/** Throws a `Rejection` if the encoded instruction breaks a rule. */
export function checkRestrictions(isa: Isa, opcode: Opcode, words: Uint32Array, blame: Blame): void {
  if (!(opcode.traits & Trait.Valu)) return checkMemory(opcode, words, blame);
  // M0 reaches a lane select without the constant bus.
  const selectsByM0 = opcode.role === Role.WriteLane &&
    isa.registers.scalarOf(operandCode(operandOf(opcode, "src1"), words, 0)) === M0;
  if (!selectsByM0) checkConstantBus(isa, opcode, words, 1, blame);
  if (opcode.traits & Trait.Matrix) checkAccumulator(opcode, words, blame);
  if (opcode.dpp !== "none") checkWideDpp(opcode, words, blame);
  if (opcode.name.startsWith("v_dot") && isa.processor !== "gfx90a") checkDotProduct(opcode, words, blame);
}
