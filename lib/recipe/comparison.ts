/**
 * Conditions on a number: `64`, `>=104`, `!=0`, `32..64`, `>64k`.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";

export interface Comparison {
  /** The numbers in it. */
  readonly bounds: readonly number[];
  holds(value: number): boolean;
}

const NUMBER = String.raw`(-?)(0x[\da-f]+|\d+(?:\.\d+)?)\s*(?:([km])i?b?)?`;
const RANGE = new RegExp(String.raw`^${NUMBER}\s*\.\.\s*${NUMBER}$`, "i");
const RELATION = new RegExp(String.raw`^(>=|<=|==|!=|>|<|=|)\s*${NUMBER}$`, "i");

function numberOf([sign, digits, unit = ""]: readonly string[]): number {
  return (sign === "-" ? -1 : 1) * Number(digits) * 1024 ** ["", "k", "m"].indexOf(unit.toLowerCase());
}

/** Undefined if the text is no comparison. */
export function readComparison(given: string | number): Comparison | undefined {
  const text = String(given).trim();
  const range = RANGE.exec(text);
  if (range !== null) {
    const [low, high] = [numberOf(range.slice(1, 4)), numberOf(range.slice(4))];
    if (low > high) throw new InputError(`the range ${text} ends before it starts`);
    return { bounds: [low, high], holds: (value) => low <= value && value <= high };
  }
  const [, operator, ...number] = RELATION.exec(text) ?? [];
  if (operator === undefined) return undefined;
  const bound = numberOf(number);
  const holds = (value: number): boolean =>
    value === bound
      ? ["", "=", "==", ">=", "<="].includes(operator)
      : operator === "!=" || operator.startsWith(value > bound ? ">" : "<");
  return { bounds: [bound], holds };
}
