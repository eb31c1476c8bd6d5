/**
 * A decoded instruction.
 *
 * @module
 */

import { findField, operandCode, operandOf, readBit, readField } from "../isa/fields.ts";
import type { Isa, Opcode, Operand } from "../isa/types.ts";

export class Instruction {
  /** `address` is in the object, and `words` are this instruction's alone. */
  constructor(
    readonly address: number,
    readonly opcode: Opcode,
    readonly words: Uint32Array,
    readonly isa: Isa,
  ) {}

  /** 0 if the encoding has no such field. */
  field(name: string): number {
    const field = findField(this.opcode, name);
    return field ? readField(field, this.words, 0) : 0;
  }

  bit(position: number | undefined): number {
    return readBit(position, this.words, 0);
  }

  operand(name: string): Operand {
    return operandOf(this.opcode, name);
  }

  code(operand: Operand): number {
    return operandCode(operand, this.words, 0);
  }

  /** The number of the first scalar register that the operand names, or `NO_REGISTER`. */
  scalar(operand: Operand): number {
    return this.isa.registers.scalarOf(this.code(operand));
  }

  isNull(operand: Operand): boolean {
    return this.isa.registers.isNull(this.code(operand));
  }
}
