/**
 * A decoded instruction, and the shape in which each family gives it meaning.
 *
 * @module
 */

import { findField, operandCode, operandOf, readBit, readField } from "../isa/fields.ts";
import type { Opcode, Operand } from "../isa/types.ts";
import type { Wave } from "./wave.ts";

/** Carries an instruction out. `wave.pc` already names the next one. */
export type Execute = (wave: Wave) => void;

/** Does all the work that the encoding alone decides, once for each address. */
export type Compile = (instruction: Instruction) => Execute;

/** Gives undefined for an operation that is not the family's. */
export type Family = (opcode: Opcode) => Compile | undefined;

export class Instruction {
  /** Set when it first runs. */
  execute: Execute | undefined = undefined;

  /** `address` is in the object, and `words` are this instruction's alone. */
  constructor(
    readonly address: number,
    readonly opcode: Opcode,
    readonly words: Uint32Array,
    readonly isGfx1250: boolean,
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
}

/** A family that is a plain table of operations by name. */
export function familyOf(table: Readonly<Record<string, Compile>>): Family {
  return ({ name }) => table[name];
}

export const doNothing: Compile = () => () => {};
