/**
 * The rules that span operands: instructions that have an encoding, but that the hardware would run wrongly. Each
 * dialect has its own; this one is common to them.
 *
 * @module
 */

import { constantBits } from "../constants.ts";
import { operandCode } from "../fields.ts";
import { LITERAL32, LITERAL64, VCC_LO } from "../registers.ts";
import { Access, type Isa, type Opcode, type Operand } from "../types.ts";
import { reject, SPECIAL_SOURCES, type Token } from "./tokens.ts";

/** The token to blame: an operand's, or else the mnemonic. */
export type Blame = (operand?: Operand) => Token;

export function checkConstantBus(isa: Isa, opcode: Opcode, words: Uint32Array, limit: 1 | 2, blame: Blame): void {
  const values = new Set<string>();
  if (opcode.implicit.some(({ first, access }) => first === VCC_LO && access & Access.Read)) values.add(`${VCC_LO} 2`);
  for (const operand of opcode.operands) {
    if (!(operand.access & Access.Read) || operand.kind === "immediate" || operand.kind === "vcc") continue;
    const code = operand.kind === "literal" ? LITERAL32 : operandCode(operand, words, 0);
    if (code === LITERAL32 || code === LITERAL64) values.add(`literal ${constantBits(operand.type) === 64}`);
    else if ((code < 128 && !isa.registers.isNull(code)) || SPECIAL_SOURCES.has(code)) {
      values.add(`${code} ${operand.words}`);
    }
    if (values.size <= limit) continue;
    const allowed = limit === 1 ? "one scalar value" : "two scalar values";
    reject(
      blame(operand),
      `${opcode.name} can read only ${allowed} over the constant bus; SGPRs, VCC and literals count`,
    );
  }
}
