/**
 * The conditions that `where` puts on a capture.
 *
 * @module
 */

import { bankOf } from "../analysis/banks.ts";
import { evaluate, looksLikeRegister } from "../isa/syntax/tokens.ts";
import { InputError } from "../support/errors.ts";
import { readComparison } from "./comparison.ts";
import { unknownName } from "./names.ts";
import { type Capture } from "./operands.ts";
import { type Captures, isSpelt, sameText } from "./pattern.ts";

export interface Condition {
  /** Texts that may satisfy it, for trying the replacement. */
  readonly examples: readonly string[];
  readonly isNumeric?: boolean;
  holds(value: Capture, captures: Captures, bankMode: number): boolean;
}

const KINDS: ReadonlyMap<string, RegExp> = new Map([
  ["vgpr", /\bv(\d|\[)/],
  ["agpr", /\ba(\d|\[)/],
  ["sgpr", /\bs(\d|\[)/],
  ["constant", /^-?\d/],
]);

/** Two VGPRs are the same only if their banks are known to be. */
export function sameOperand(a: Capture, b: Capture, bankMode: number): boolean {
  if (!sameText(a.text, b.text)) return false;
  if (a.slot === undefined || b.slot === undefined || a.slot === b.slot) return true;
  return bankOf(bankMode, a.slot) !== undefined && bankOf(bankMode, a.slot) === bankOf(bankMode, b.slot);
}

function numberIn({ text }: Capture): number {
  return /^-?\d+\.\d/.test(text) ? Number(text) : Number(evaluate(text) ?? NaN);
}

/** A comparison, a kind of operand, another capture or an operand's text; all but the first may follow `!=`. */
export function readCondition(given: string | number, names: ReadonlySet<string>): Condition {
  const comparison = readComparison(given);
  if (comparison !== undefined) {
    return {
      examples: comparison.bounds.flatMap((bound) => [bound - 1, bound, bound + 1]).filter(comparison.holds).map(
        String,
      ),
      isNumeric: true,
      holds: (value) => !Number.isNaN(numberIn(value)) && comparison.holds(numberIn(value)),
    };
  }
  const [, operator, text] = /^(!=|==|=|)\s*(.*)$/s.exec(String(given).trim())!;
  const wanted = operator !== "!=";
  const kind = KINDS.get(text.toLowerCase());
  if (kind !== undefined) return { examples: [], holds: (value) => kind.test(value.text) === wanted };
  if (text.startsWith("$")) {
    const other = text.slice(1);
    if (!names.has(other)) throw new InputError(unknownName("capture", text, [...names].map((name) => `$${name}`)));
    return {
      examples: [],
      holds: (value, captures, mode) => sameOperand(value, captures.get(other)!, mode) === wanted,
    };
  }
  if (!looksLikeRegister(text) && !/^(off|[A-Z]+_[A-Z_\d]+|(\w+\(|\[)[^;#\n]*)$/.test(text)) {
    throw new InputError(`${unknownName("condition", text, [...KINDS.keys()])} (or a comparison, or a register)`);
  }
  return { examples: wanted ? [text] : [], holds: (value) => isSpelt(value, text) === wanted };
}
