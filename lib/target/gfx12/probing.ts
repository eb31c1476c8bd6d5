/**
 * GFX12 has no scalar atomics, so a counter is a vector atomic in one lane. It returns nothing, and so is counted with
 * the stores.
 *
 * @module
 */

import { BANK_SIZE, scalarName, tupleName } from "../../isa/registers.ts";
import type { Code } from "../../isa/types.ts";
import { commonProbing } from "../common/probing.ts";
import type { Amount, Probing } from "../probing.ts";

const isClock = (amount: Amount): boolean => amount === "clock" || amount === "minus-clock";

/** How a family reads the shader's clock: into the first of these ranges of SGPRs, which is a pair. */
export interface Clock {
  readonly sgprs: readonly number[];
  read(sgprs: readonly number[]): Code;
}

export function gfx12Probing(waveSize: 32 | 64, clock: Clock): Omit<Probing, "address"> {
  return {
    ...commonProbing(waveSize),
    counterNeeds: (amounts) =>
      amounts.some(isClock)
        ? { sgprs: [2, ...clock.sgprs], vgprs: 3, lanes: "first" }
        : { sgprs: [2], vgprs: 2, lanes: "first" },
    addToCounter(amount, offset, { sgprs: [address, ...forClock], vgpr, savedExec }) {
      const low = vgpr! % BANK_SIZE;
      // The atomic adds a VGPR to its address. A small amount's high half is the zero for that.
      const zero = isClock(amount) ? low + 2 : low + 1;
      const load: Code[] = [];
      if (typeof amount === "number") load.push(`v_mov_b32 v${low}, ${amount}`);
      else if (amount === "active-lanes") {
        load.push(`v_bcnt_u32_b32 v${low}, s${savedExec}, 0`);
        if (waveSize === 64) load.push(`v_bcnt_u32_b32 v${low}, s${savedExec! + 1}, v${low}`);
      } else load.push(clock.read(forClock), [0, 1].map((half) => `v_mov_b32 v${low + half}, s${forClock[0] + half}`));
      const operands = `v${zero}, ${tupleName("v", low, 2)}, ${scalarName(address, 2)} offset:${offset}`;
      const operation = amount === "minus-clock" ? "sub" : "add";
      return [load, `v_mov_b32 v${zero}, 0`, `global_atomic_${operation}_u64 ${operands} scope:SCOPE_DEV`];
    },
  };
}
