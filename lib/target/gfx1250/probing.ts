/**
 * Probes on gfx1250, where the banks may be unknown and a kernel's opening must stay first.
 *
 * @module
 */

import { namesModeRegister } from "../../isa/gfx12/wave_control.ts";
import { scalarName } from "../../isa/registers.ts";
import { gfx12Probing } from "../gfx12/probing.ts";
import type { Probing } from "../probing.ts";
import type { AddToAddress } from "../target.ts";
import { switchBanks } from "./banks.ts";

/** From bit 0, so that the banks are in their place whether or not a write shifts them by the field's offset. */
const UP_TO_BANKS = "hwreg(HW_REG_WAVE_MODE, 0, 20)";

export function gfx1250Probing(addToAddress: AddToAddress): Probing {
  return {
    ...gfx12Probing(32, { sgprs: [2], read: ([pair]) => `s_get_shader_cycles_u64 ${scalarName(pair, 2)}` }),
    address: (pair, amount) => [`s_get_pc_i64 ${scalarName(pair, 2)}`, addToAddress.words(pair, amount)],
    keepBanks: (sgpr, mode) => ({
      setup: [`s_getreg_b32 s${sgpr}, ${UP_TO_BANKS}`, switchBanks(undefined, mode)],
      // A0 needs two `v_nop` before a write to MODE, and a switch of banks directly after one is dropped.
      cleanup: ["s_wait_xcnt 0", "v_nop", "v_nop", `s_setreg_b32 ${UP_TO_BANKS}, s${sgpr}`, "s_nop 0"],
    }),
    // The version, the replay mode, and the instructions of AMD's prologues.
    opensKernel: (it) =>
      it.name.startsWith("s_setreg")
        ? namesModeRegister(it.word(0))
        : /^(s_version|s_set_vgpr_msb|v_nop|global_wb|global_prefetch_b8)$/.test(it.name),
  };
}
