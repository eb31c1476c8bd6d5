/**
 * The registers of one instruction, as ranges of *places*. A scalar register's place is its number, and the physical
 * vector registers follow.
 *
 * @module
 */

import { BANK_SIZE, BankSlot, VGPR_LIMIT } from "../../isa/registers.ts";
import { isVectorUse, NO_USE, useBit, useCount, useFirst, useSlot } from "../../isa/rules/uses.ts";
import { FIRST_VGPR } from "../passes.ts";

/** A tuple may run past the last bank. */
export const PLACES = FIRST_VGPR + VGPR_LIMIT + BANK_SIZE;
const PLACE_BITS = 11;
const PLACE_MASK = (1 << PLACE_BITS) - 1;
/** A range is one number, which leaves the bits from here up free. */
export const RANGE_BITS = 2 * PLACE_BITS;

export const rangeOf = (first: number, end: number): number => first << PLACE_BITS | end;
export const firstOf = (range: number): number => range >> PLACE_BITS & PLACE_MASK;
export const endOf = (range: number): number => range & PLACE_MASK;
/** Every register, or the wave as a whole. */
export const WHOLE = rangeOf(0, PLACES);

/** Sixteen operands, each in any of four banks. */
const MOST_RANGES = 64;
const UNREAD = -1;

export class OperandRanges {
  #count = 0;
  readonly ranges: Int32Array = new Int32Array(MOST_RANGES);
  /** For each range, the set that holds only its operand's `operandBit`. */
  readonly operands: Int32Array = new Int32Array(MOST_RANGES);
  /** The number that a0 has. */
  accumOffset: number = BANK_SIZE;

  #uses: Int32Array = new Int32Array(1);
  #start = 0;
  #mode = 0;

  /** Names the list of uses of the next instruction. Most instructions never need it read. */
  select(uses: Int32Array, start: number, mode: number): void {
    this.#uses = uses;
    this.#start = start;
    this.#mode = mode;
    this.#count = UNREAD;
  }

  /** Gives the number of ranges. An operand whose bank is not known is in all of them. */
  read(): number {
    return this.#count === UNREAD ? this.#count = this.#place(this.#uses, this.#start, this.#mode) : this.#count;
  }

  #place(uses: Int32Array, start: number, mode: number): number {
    const { ranges, operands } = this;
    let count = 0;
    for (let use; (use = uses[start++]) !== NO_USE;) {
      let first = useFirst(use);
      let banks = 1;
      if (isVectorUse(use)) {
        const slot = useSlot(use);
        first += FIRST_VGPR;
        if (slot > BankSlot.None) first += this.accumOffset;
        else if (slot < BankSlot.None && mode !== 0) {
          if (mode >> 8 + 2 * slot & 1) banks = VGPR_LIMIT / BANK_SIZE;
          else first += BANK_SIZE * (mode >> 2 * slot & 3);
        }
      }
      for (; banks > 0; banks--, first += BANK_SIZE) {
        operands[count] = 1 << useBit(use);
        ranges[count++] = rangeOf(first, first + useCount(use));
      }
    }
    return count;
  }
}
