/**
 * The VGPR banks, which MODE keeps in the order dst, src0, src1, src2.
 *
 * Doubt: that a write from a register loads the banks whichever field it names rests on a proposed fix to LLVM.
 *
 * @module
 */

import { Stop } from "../fault.ts";
import { immediate } from "../common/control.ts";
import { registerField } from "../common/hardware_registers.ts";
import { Register } from "../gfx12/hardware_registers.ts";
import type { Compile } from "../semantics.ts";
import type { WaveRules } from "../wave.ts";

const BANK_BITS = 0xff000;

export const BANKS: WaveRules["banks"] = {
  inMode: (mode) => mode >> 14 & 0x3f | (mode >> 12 & 3) << 6,
  intoMode: (mode, banks) => mode & ~BANK_BITS | (banks & 0x3f) << 14 | (banks >> 6 & 3) << 12,
};

/** Any write loads the banks from bits 19:12 of its source, whichever field it names. */
export function modeAfterWrite(merged: number, source: number): number {
  return merged & ~BANK_BITS | source & BANK_BITS;
}

export const setBanks: Compile = (instruction) => {
  const banks = immediate(instruction) & 0xff;
  return (wave) => {
    const { previous } = wave;
    if (previous?.opcode.name.startsWith("s_setreg") && registerField(previous).id === Register.Mode) {
      if (banks !== wave.banks) throw new Stop("hazard", "a bank switch directly after a write to MODE is lost");
    }
    wave.banks = banks;
  };
};
