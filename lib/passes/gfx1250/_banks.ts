/**
 * VGPR banks in replacements: switching them, and comparing registers across them.
 *
 * @module
 */

import { bankOf, isKnown } from "../../analysis/banks.ts";
import type { Instruction } from "../../analysis/instruction.ts";
import { BANK_SIZE, type BankSlot, VGPR_LIMIT } from "../../isa/registers.ts";
import { type Objection, REBUILD, refuse } from "../pass.ts";

/** Consecutive VGPRs. Where `isPhysical` is false the bank is unknown, and `first` is within it. */
export interface VgprRange {
  readonly first: number;
  readonly count: number;
  readonly isPhysical: boolean;
}

export function vgprRange(mode: number, slot: BankSlot, first: number, count: number): VgprRange {
  const bank = bankOf(mode, slot);
  return { first: (bank ?? 0) * BANK_SIZE + first, count, isPhysical: bank !== undefined };
}

/** Whether two ranges share a register in some choice of the unknown banks. */
export function mayOverlap(a: VgprRange, b: VgprRange): boolean {
  return rangesOverlap(a.first, a.count, b.first, b.count, a.isPhysical && b.isPhysical);
}

export function rangesOverlap(a: number, aCount: number, b: number, bCount: number, arePhysical: boolean): boolean {
  if (arePhysical) return a < b + bCount && b < a + aCount;
  return (b - a & BANK_SIZE - 1) < aCount || (a - b & BANK_SIZE - 1) < bCount;
}

export function endsPastLastVgpr({ first, count }: VgprRange): boolean {
  return first + count > VGPR_LIMIT;
}

/** A refusal, unless all four banks are the same on every path to the site. */
export function requireKnownBanks(site: Instruction): Objection | undefined {
  return isKnown(site.bankMode) ? undefined : refuse(
    site,
    "unknown-bank-mode",
    "its replacement depends on the VGPR banks, and they are not the same on every path to it",
    `Put an s_set_vgpr_msb before it. ${REBUILD}`,
  );
}
