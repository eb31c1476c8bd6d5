/**
 * The places that the operands of one instruction name. A set of operands is a word of `operandBit`s.
 *
 * @module
 */

import { BANK_SIZE, BankSlot, VGPR_LIMIT } from "../isa/registers.ts";
import { isVectorUse, NO_USE, useBit, useCount, useFirst, useSlot } from "../isa/rules/uses.ts";
import { FIRST_VGPR_PLACE } from "./marks.ts";

const OPERAND_BITS = 32;

/** The number of the lowest member of a set. */
export const lowestOf = (set: number): number => 31 - Math.clz32(set & -set);

export class Operands {
  /** The operands that name registers, and those of them whose bank is not known. */
  named: number = 0;
  anyBank: number = 0;
  /** By operand, its first place and the one after its last; in the first bank, if its own is not known. */
  readonly firsts: Int32Array = new Int32Array(OPERAND_BITS);
  readonly ends: Int32Array = new Int32Array(OPERAND_BITS);
  /** The place of the first AGPR. */
  agprPlace: number = FIRST_VGPR_PLACE + BANK_SIZE;

  /** Takes the instruction whose `uses` begin at `start`. */
  select(uses: Int32Array, start: number, bankMode: number): void {
    const { firsts, ends } = this;
    let named = 0;
    let anyBank = 0;
    for (let use; (use = uses[start++]) !== NO_USE;) {
      const operand = useBit(use);
      let first = useFirst(use);
      if (isVectorUse(use)) {
        const slot = useSlot(use);
        const bank = slot < BankSlot.None ? bankMode >> 2 * slot : 0;
        first += slot > BankSlot.None ? this.agprPlace : FIRST_VGPR_PLACE;
        if (bank & 0x300) anyBank |= 1 << operand;
        else first += (bank & 3) * BANK_SIZE;
      }
      named |= 1 << operand;
      firsts[operand] = first;
      ends[operand] = first + useCount(use);
    }
    this.named = named;
    this.anyBank = anyBank;
  }

  /** To be added to the places of an operand: each multiple of `BANK_SIZE` below this. */
  banksEnd(operand: number): number {
    return this.anyBank >> operand & 1 ? VGPR_LIMIT : 1;
  }

  /** Whether one of these operands is known to name a place. */
  surelyName(operands: number, place: number): boolean {
    for (let rest = operands & this.named & ~this.anyBank; rest !== 0; rest &= rest - 1) {
      if (place >= this.firsts[lowestOf(rest)] && place < this.ends[lowestOf(rest)]) return true;
    }
    return false;
  }
}
