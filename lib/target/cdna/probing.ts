/**
 * Counters on CDNA are scalar atomics, so they need no VGPR, and neither EXEC nor VSKIP affects them.
 *
 * @module
 */

import { scalarName } from "../../isa/registers.ts";
import type { Code } from "../../isa/types.ts";
import { commonProbing } from "../common/probing.ts";
import type { Amount, Probing } from "../probing.ts";
import type { AddToAddress } from "../target.ts";

const LARGEST_INLINE = 64;

function load(amount: Amount, pair: number): Code {
  const [whole, clearHigh] = [scalarName(pair, 2), `s_mov_b32 s${pair + 1}, 0`];
  if (amount === "active-lanes") return [`s_bcnt1_i32_b64 s${pair}, exec`, clearHigh];
  if (typeof amount === "string") return [`s_memtime ${whole}`, "s_waitcnt lgkmcnt(0)"];
  return amount <= LARGEST_INLINE ? `s_mov_b64 ${whole}, ${amount}` : [`s_mov_b32 s${pair}, ${amount}`, clearHigh];
}

export function cdnaProbing(addToAddress: AddToAddress): Probing {
  return {
    ...commonProbing(64),
    address: (pair, amount) => [`s_getpc_b64 ${scalarName(pair, 2)}`, addToAddress.words(pair, amount)],
    counterNeeds: () => ({ sgprs: [2, 2] }),
    addToCounter: (amount, offset, { sgprs: [address, data] }) => [
      load(amount, data),
      `s_atomic_${amount === "minus-clock" ? "sub" : "add"}_x2 ${scalarName(data, 2)}, ${
        scalarName(address, 2)
      }, ${offset}`,
      // The guides want an atomic to be alone in its clause.
      "s_nop 0",
    ],
  };
}
