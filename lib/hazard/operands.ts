/**
 * The places that the operands of one instruction name.
 *
 * @module
 */

import { BANK_SIZE, BankSlot, VGPR_LIMIT } from "../isa/registers.ts";
import { isVectorUse, NO_USE, useBit, useCount, useFirst, useSlot } from "../isa/rules/uses.ts";
import { FIRST_VGPR_PLACE } from "./marks.ts";

export class Operands {
  /** The instruction's uses begin at `start`, which is 0 for none. */
  uses: Int32Array = new Int32Array(1);
  start = 0;
  bankMode = 0;
  /** The place of the first AGPR. */
  agprPlace: number = FIRST_VGPR_PLACE + BANK_SIZE;

  /** -1 if its bank is not known. */
  firstPlace(use: number): number {
    if (!isVectorUse(use)) return useFirst(use);
    const slot = useSlot(use);
    if (slot >= BankSlot.None) return (slot === BankSlot.None ? FIRST_VGPR_PLACE : this.agprPlace) + useFirst(use);
    const mode = this.bankMode >> 2 * slot;
    return mode & 0x300 ? -1 : FIRST_VGPR_PLACE + (mode & 3) * BANK_SIZE + useFirst(use);
  }

  /** An operand whose bank is not known is in each bank below `limit`. */
  placesOf(operands: number, limit: number = VGPR_LIMIT): number[] {
    const places: number[] = [];
    for (let n = this.start, use; (use = this.uses[n]) !== NO_USE; n++) {
      if ((operands >> useBit(use) & 1) === 0) continue;
      const known = this.firstPlace(use);
      for (let bank = 0; bank < (known < 0 ? limit : 1); bank += BANK_SIZE) {
        const first = known < 0 ? FIRST_VGPR_PLACE + bank + useFirst(use) : known;
        for (let place = first; place < first + useCount(use); place++) places.push(place);
      }
    }
    return places;
  }
}
