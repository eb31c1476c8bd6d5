/**
 * Reads the short sequences that add a constant to the result of a get-pc: a correction, and a far jump.
 *
 * @module
 */

import { NO_REGISTER } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import type { Encodings } from "../program/encodings.ts";
import { integerSource, scalarResult, scalarSource } from "../program/operands.ts";
import { Drain } from "../program/rules.ts";

export interface Sum {
  readonly amount: number;
  /** The position after the sequence. */
  readonly end: number;
  /** The position of the addition that writes SCC, or 0. */
  readonly carry: number;
  /** Whether it has the waits that the processor needs before and after it. */
  readonly hasWaits: boolean;
}

/** Undefined unless the words from `at` add a constant to `pair` in place, with nothing but waits around that. */
export function readSum(
  encodings: Encodings,
  words: Uint32Array,
  at: number,
  end: number,
  pair: number,
): Sum | undefined {
  const { table, rules: { isa, waitsForScalarResults } } = encodings;
  let hasWaits = true;
  const takeWait = (): void => {
    if (!waitsForScalarResults) return;
    const encoding = encodings.find(words, at, end);
    if (encodings.drains[encoding] & Drain.ScalarResults) at += table.lengths[encoding];
    else hasWaits = false;
  };
  const take = (role: Role, register: number): number | undefined => {
    const encoding = encodings.find(words, at, end);
    const isInPlace = scalarResult(isa, words[at]) === register && scalarSource(isa, words[at], 0) === register;
    const amount = isa.roles[table.ids[encoding]] === role && isInPlace ? integerSource(words, at, 1) : undefined;
    if (amount !== undefined) at += table.lengths[encoding];
    return amount;
  };

  if (pair === NO_REGISTER) return undefined;
  takeWait();
  const first = at;
  const low = take(Role.AddLow, pair);
  const amount = low === undefined
    ? take(Role.Add64, pair) ?? -(take(Role.Subtract64, pair) ?? NaN)
    : (low >>> 0) + signed(take(Role.AddHigh, pair + 1)) * 2 ** 32;
  if (Number.isNaN(amount)) return undefined;
  takeWait();
  return { amount, end: at, carry: low === undefined ? 0 : first, hasWaits };
}

function signed(word: number | undefined): number {
  return word === undefined ? NaN : word | 0;
}
