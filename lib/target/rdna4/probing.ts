/**
 * Probes on RDNA4. The waits between their scalar steps are left to the hazard pass.
 *
 * @module
 */

import { scalarName } from "../../isa/registers.ts";
import { type Clock, gfx12Probing } from "../gfx12/probing.ts";
import type { Probing } from "../probing.ts";
import type { AddToAddress } from "../target.ts";

/** The halves are read one by one. If the high one changes meanwhile, the low one has just been zero. */
const CLOCK: Clock = {
  sgprs: [2, 1],
  read: ([low, earlier]) => [
    `s_getreg_b32 s${earlier}, hwreg(HW_REG_SHADER_CYCLES_HI)`,
    `s_getreg_b32 s${low}, hwreg(HW_REG_SHADER_CYCLES_LO)`,
    `s_getreg_b32 s${low + 1}, hwreg(HW_REG_SHADER_CYCLES_HI)`,
    `s_cmp_eq_u32 s${earlier}, s${low + 1}`,
    `s_cselect_b32 s${low}, s${low}, 0`,
  ],
};

export function rdna4Probing(waveSize: 32 | 64, addToAddress: AddToAddress): Probing {
  return {
    ...gfx12Probing(waveSize, CLOCK),
    // The PC comes with zeros above its 48 bits, and an address needs its sign there.
    address: (pair, amount) => [
      `s_getpc_b64 ${scalarName(pair, 2)}`,
      `s_sext_i32_i16 s${pair + 1}, s${pair + 1}`,
      addToAddress.words(pair, amount),
    ],
    opensKernel: ({ name }) => name === "s_version",
  };
}
