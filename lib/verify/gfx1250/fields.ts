/**
 * The fields of gfx1250 instructions that its errata turn on.
 *
 * @module
 */

import { operandCode } from "../../isa/fields.ts";
import { Role } from "../../isa/roles.ts";
import { type Opcode, Trait } from "../../isa/types.ts";

const FLAT_SCRATCH_LOW = 230;
const FLAT_SCRATCH_HIGH = 231;

/** Of a vector memory or tensor instruction. */
export function scopeOf(words: Uint32Array, at: number): number {
  return words[at + 1] >>> 18 & 3;
}

/** Whether this is an `s_setreg*` of any part of MODE. */
export function writesMode(role: number, word: number): boolean {
  return (role === Role.SetRegister || role === Role.SetRegisterImmediate) && (word & 0x3f) === 1;
}

export function readsWholeScratchBase({ operands, traits }: Opcode, words: Uint32Array, at: number): boolean {
  return operands.some((operand) => {
    if (operand.kind !== "source" || operand.words !== 2) return false;
    const code = operandCode(operand, words, at);
    return code === FLAT_SCRATCH_HIGH || (code === FLAT_SCRATCH_LOW && !(traits & Trait.Salu));
  });
}
