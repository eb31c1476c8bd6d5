/**
 * The VGPR bank mode. A mode is the low byte of `s_set_vgpr_msb`; above it, a byte masks the fields that are unknown.
 *
 * @module
 */

import { BankSlot } from "../../isa/registers.ts";
import { effectFirst, effectSlot } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import type { Listing } from "./listing.ts";
import { Op, writesMode } from "./opcodes.ts";

export const UNKNOWN_MODE = 0xff00;
export const VGPR_COUNT = 1024;
/** Above the real VGPRs lies one imaginary bank for each operand slot whose bank is unknown, and room for a tuple. */
export const UNKNOWN_BANK = VGPR_COUNT + 256;
export const VGPR_SPACE = UNKNOWN_BANK + 5 * 256;

/** The mode after the instruction at `words[at]`, whose `Op` is `op`. */
export function modeAfter(mode: number, op: number, words: Uint32Array, at: number): number {
  if (op === Op.SetBanks) return words[at] & 0xff;
  if (!writesMode(op, words[at])) return mode;
  if (op === Op.SetRegister) return UNKNOWN_MODE;
  // The immediate reloads every bank, whatever field it names. MODE has the destination's bank first.
  const banks = words[at + 1] >>> 12 & 0xff;
  return banks >> 2 | (banks & 3) << 6;
}

/** As `modeAfter`, for a reachable instruction. A switch that directly follows a write to MODE may be dropped. */
export function modeAfterListed(listing: Listing, mode: number, at: number): number {
  const { ops, ids, code: { words } } = listing;
  const op = ops[ids[at]];
  if (op === Op.Other || op > Op.SetRegisterImmediate) return mode;
  const followsWrite = writesMode(ops[ids[at - 1]], words[at - 1]) ||
    (ops[ids[at - 2]] === Op.SetRegisterImmediate && writesMode(Op.SetRegisterImmediate, words[at - 2]));
  return op === Op.SetBanks && followsWrite ? UNKNOWN_MODE : modeAfter(mode, op, words, at);
}

export function joinModes(a: number, b: number): number {
  const differing = (a ^ b) & 0xff | (a | b) >> 8;
  const fields = (differing | differing >> 1) & 0x55;
  const unknown = fields | fields << 1;
  return a & 0xff & ~unknown | unknown << 8;
}

/** The first physical register of a VGPR operand; `UNKNOWN_BANK` or more if its bank is unknown. */
export function physical(effect: number, mode: number): number {
  const slot = effectSlot(effect);
  if (slot === BankSlot.None) return effectFirst(effect);
  if (mode >> 8 + 2 * slot & 1) return UNKNOWN_BANK + 256 * slot + effectFirst(effect);
  return 256 * (mode >> 2 * slot & 3) + effectFirst(effect);
}

/** Whether two tuples may share a register. Where a bank is unknown, the low eight bits decide. */
export function mayOverlap(a: number, aCount: number, b: number, bCount: number): boolean {
  if (a < UNKNOWN_BANK && b < UNKNOWN_BANK) return a < b + bCount && b < a + aCount;
  return (b - a & 0xff) < aCount || (a - b & 0xff) < bCount;
}

export function vgprName(register: number): string {
  return register < UNKNOWN_BANK ? `v${register}` : `v${register & 0xff} of an unknown bank`;
}

export function describeMode(mode: number): string {
  return mode > 0xff ? "unknown" : hex(mode);
}
