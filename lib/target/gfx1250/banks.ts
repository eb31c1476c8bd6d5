/**
 * gfx1250 has four banks of VGPRs. MODE says which one each operand position names.
 *
 * @module
 */

import { banksOfModeValue, namesModeRegister } from "../../isa/gfx12/wave_control.ts";
import { Role } from "../../isa/roles.ts";
import type { Code } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import type { Modes } from "../target.ts";

const BANK_BITS = { first: 12, end: 20 };

function writesMode(role: number, word: number): boolean {
  return (role === Role.SetRegister || role === Role.SetRegisterImmediate) && namesModeRegister(word);
}

export const BANK_MODES: Modes = {
  roles: [Role.SetBanks, Role.SetRegister, Role.SetRegisterImmediate],
  areSetBy: (role, word) => role === Role.SetBanks || writesMode(role, word),
  areNamedBy(role, word) {
    const [offset, size] = [word >> 6 & 31, (word >> 11 & 31) + 1];
    return role === Role.SetBanks || (offset < BANK_BITS.end && offset + size > BANK_BITS.first);
  },
  after(role, words, at, previousRole, previousWord) {
    // The hardware drops a switch that directly follows a write to MODE.
    if (role === Role.SetBanks) return writesMode(previousRole, previousWord) ? undefined : words[at] & 0xff;
    // The immediate form loads the banks whichever field it names.
    return role === Role.SetRegisterImmediate ? banksOfModeValue(words[at + 1]) : undefined;
  },
  restated(role, word, from) {
    const isRight = role !== Role.SetBanks || (word >> 8 & 0xff) === from;
    return isRight ? undefined : `s_set_vgpr_msb ${hex(from << 8 | word & 0xff)}`;
  },
  switch: switchBanks,
};

/**
 * Goes from one mode to another. The wait keeps a replayed memory instruction from seeing the new banks, and
 * separates the switch from any write to MODE. The high byte is the old mode, which trap recovery needs.
 */
export function switchBanks(from: number | undefined, to: number): Code {
  return from === to ? [] : ["s_wait_xcnt 0", `s_set_vgpr_msb ${(from ?? to) << 8 | to}`];
}

/** Runs `code` in another mode, and comes back. */
export function inBanks(from: number, to: number, code: Code): Code {
  return from === to ? code : [switchBanks(from, to), code, switchBanks(to, from)];
}
