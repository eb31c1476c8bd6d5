/**
 * The VGPR bank mode. A mode has two bits for each `BankSlot`; above those, a byte masks the fields that are unknown.
 * On a processor without banks it is always 0.
 *
 * @module
 */

import { BANK_SIZE, BankSlot, VGPR_LIMIT } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { effectFirst, effectSlot, type Isa } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import { Fact } from "./encodings.ts";
import type { Listing } from "./listing.ts";

export const UNKNOWN_MODE = 0xff00;
/** Above the real VGPRs lies one imaginary bank for each operand slot whose bank is unknown, and room for a tuple. */
export const UNKNOWN_BANK = VGPR_LIMIT + BANK_SIZE;
export const VGPR_SPACE = UNKNOWN_BANK + 5 * BANK_SIZE;

/** The mode after the old instruction at `oldAt`, which has this encoding. */
export function modeAfterSource(listing: Listing, mode: number, oldAt: number, encoding: number): number {
  if (!(listing.encodings.facts[encoding] & Fact.SetsBanks)) return mode;
  return listing.rules.banks!.after(
    listing.isa.roles[listing.table.ids[encoding]],
    listing.old.words,
    oldAt,
    Role.None,
  );
}

/** The mode after a reachable instruction of the new code. */
export function modeAfter(listing: Listing, mode: number, at: number): number {
  if (!(listing.facts(at) & Fact.SetsBanks)) return mode;
  const previous = listing.previous(at);
  const previousRole = listing.facts(previous) & Fact.SetsBanks ? listing.role(previous) : Role.None;
  return listing.rules.banks!.after(listing.role(at), listing.code.words, at, previousRole);
}

export function joinModes(a: number, b: number): number {
  const differing = (a ^ b) & 0xff | (a | b) >> 8;
  const fields = (differing | differing >> 1) & 0x55;
  const unknown = fields | fields << 1;
  return a & 0xff & ~unknown | unknown << 8;
}

/** The first physical register of a VGPR operand; `UNKNOWN_BANK` or more if its bank is unknown. a0 is `agprBase`. */
export function physical(effect: number, mode: number, agprBase: number = BANK_SIZE): number {
  const slot = effectSlot(effect);
  if (slot === BankSlot.Accumulator) return agprBase + effectFirst(effect);
  if (slot === BankSlot.None) return effectFirst(effect);
  if (mode >> 8 + 2 * slot & 1) return UNKNOWN_BANK + BANK_SIZE * slot + effectFirst(effect);
  return BANK_SIZE * (mode >> 2 * slot & 3) + effectFirst(effect);
}

/** Whether two tuples may share a register. Where a bank is unknown, the low eight bits decide. */
export function mayOverlap(a: number, aCount: number, b: number, bCount: number): boolean {
  if (a < UNKNOWN_BANK && b < UNKNOWN_BANK) return a < b + bCount && b < a + aCount;
  return (b - a & 0xff) < aCount || (a - b & 0xff) < bCount;
}

export function vgprName({ registers }: Isa, register: number): string {
  return register < UNKNOWN_BANK ? registers.vectorName(register) : `v${register & 0xff} of an unknown bank`;
}

export function describeMode(mode: number): string {
  return mode > 0xff ? "unknown" : hex(mode);
}
