/**
 * `ds-addtid`
 *
 * Trigger: every `ds_load_addtid_b32` and `ds_store_addtid_b32`. A0 uses only 16 of the 20 bits of the base in M0, and
 * dynamic LDS hides how large the base can be.
 * Rewrite: compute `M0[19:0] + 4 * lane` in a VGPR, for an ordinary load or store. A load uses its own destination.
 * Source: comgr and rocjitsu. They cut the sum to 20 bits; the ISA guide cuts M0, and so do we.
 * comgr also ignores banks, and skips a store when it has no VGPR.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import { eachSite, type NamedPass, type Outcome, type PassContext, refuseAs } from "../pass.ts";
import { requireKnownBanks, VectorCode, vgprName } from "../vgprs.ts";
import { REBUILD } from "./_advice.ts";
import { READERS_WAIT, transcendentalGap, VALU_WAIT } from "./_sequences.ts";

const GDS_BIT = 1 << 17;

/** Counts in words first, so that one register is enough. With a full mask, the count does not depend on EXEC. */
function laneAddresses(site: Instruction, address: number): VectorCode {
  return new VectorCode(site.bankMode).workIn(address)
    .valu("v_bfe_u32", address, "m0", "2", "18")
    .valu("v_mbcnt_lo_u32_b32", address, "-1", address)
    .valu("v_lshlrev_b32", address, "2", address)
    .valu("v_and_or_b32", address, "m0", "3", address)
    .add(VALU_WAIT);
}

function lower(site: Instruction, context: PassContext): Outcome {
  if (site.word(0) & GDS_BIT) return refuseAs(site, "malformed-instruction", "gfx1250 has no GDS", REBUILD);
  const unknownBanks = requireKnownBanks(site);
  if (unknownBanks !== undefined) return unknownBanks;
  const offset = `offset:${site.field("offset")}`;

  if (site.name === "ds_load_addtid_b32") {
    const result = site.operands.vdst.first;
    const load = laneAddresses(site, result).add(`ds_load_b32 ${vgprName(result)}, ${vgprName(result)} ${offset}`);
    // The original stayed in order with earlier LDS instructions that use its destination. A VALU does not.
    return {
      kind: "edit",
      site,
      replace: ["s_wait_dscnt 0", READERS_WAIT, transcendentalGap(site, context), load.finish()],
    };
  }
  const loan = context.borrowVgprs(site, 1);
  if (loan.kind === "refusal") return loan;
  const data = site.operands.data0.first;
  const store = laneAddresses(site, loan.first).select(undefined, loan.first, data)
    .add(`ds_store_b32 ${vgprName(loan.first)}, ${vgprName(data)} ${offset}`);
  return { kind: "edit", site, replace: store.finish(), borrowed: [loan] };
}

export const dsAddtid: NamedPass = {
  name: "ds-addtid",
  summary: "computes the addresses of LDS addtid operations, whose base A0 cuts to 16 bits",
  role: "erratum",
  matches: (opcode) => /^ds_(load|store)_addtid_b32$/.test(opcode.name),
  plan: eachSite(lower),
};
