/**
 * GPR indexing and VSKIP, which are two neighbouring bits of MODE.
 *
 * @module
 */

import { GPR_INDEX_BIT, placeInField, VSKIP_BIT } from "../../isa/gfx9/mode_register.ts";
import { scalarName } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { integerOperand } from "../../isa/scalar_operands.ts";
import { VectorMode, type VectorModes } from "../target.ts";

const { Indexed, Skipped } = VectorMode;
const BITS = [{ mode: Indexed, bit: GPR_INDEX_BIT }, { mode: Skipped, bit: VSKIP_BIT }];
const BY_FIELD: readonly number[] = [Role.GetRegister, Role.SetRegister, Role.SetRegisterImmediate];

/** The modes whose bits are in the field that `word` names, and are set in its `value`. */
function modesIn(word: number, value: number): number {
  return BITS.reduce((modes, { mode, bit }) => {
    const place = placeInField(word, bit);
    return place !== undefined && value >> place & 1 ? modes | mode : modes;
  }, 0);
}

function touchedBy(role: number, word: number): number {
  if (role === Role.GprIndexOn || role === Role.GprIndexOff) return Indexed;
  if (role === Role.SetVectorSkip) return Skipped;
  return BY_FIELD.includes(role) ? modesIn(word, -1) : 0;
}

function mayStartSkipping(words: Uint32Array, at: number): boolean {
  const [value, bit] = [words[at] & 0xff, words[at] >> 8 & 0xff].map((code) => integerOperand(code, words, at));
  return value === undefined || (bit === undefined ? value : value >> bit & 1) !== 0;
}

export const VECTOR_MODES: VectorModes = {
  roles: [Role.GprIndexOn, Role.GprIndexOff, Role.SetVectorSkip, ...BY_FIELD],
  touchedBy,
  after(role, words, at, before) {
    const touched = role === Role.GetRegister ? 0 : touchedBy(role, words[at]);
    if (role === Role.SetRegisterImmediate) return before & ~touched | modesIn(words[at], words[at + 1]);
    const turnsOff = role === Role.GprIndexOff || (role === Role.SetVectorSkip && !mayStartSkipping(words, at));
    return turnsOff ? before & ~touched : before | touched;
  },
  suspend(modes, sgpr) {
    const bits = BITS.filter(({ mode }) => modes & mode);
    const field = `hwreg(HW_REG_MODE, ${bits[0].bit}, ${bits.length})`;
    // The guide asks for two wait states after a write to VSKIP, and says nothing of the other bit.
    const settle = "s_nop 1";
    return {
      setup: [`s_getreg_b32 ${scalarName(sgpr)}, ${field}`, `s_setreg_imm32_b32 ${field}, 0`, settle],
      cleanup: [`s_setreg_b32 ${field}, ${scalarName(sgpr)}`, settle],
    };
  },
};
