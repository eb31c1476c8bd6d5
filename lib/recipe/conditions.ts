/**
 * The conditions that `where` puts on a capture.
 *
 * @module
 */

import { floatOf } from "../isa/constants.ts";
import { evaluate, looksLikeRegister } from "../isa/syntax/tokens.ts";
import { InputError } from "../support/errors.ts";
import { readComparison } from "./comparison.ts";
import { unknownName } from "./names.ts";
import type { Capture } from "./operands.ts";
import { type Captures, isSpelt, sameOperand } from "./pattern.ts";

export interface Condition {
  /** Texts that may satisfy it, for trying the replacement. */
  readonly examples: readonly string[];
  readonly isNumeric?: boolean;
  /** Whether it asks what later code reads. */
  readonly isLiveness?: boolean;
  /** The capture that the value must be. */
  readonly equals?: string;
  /** `isDead` gives undefined for a value that is no register. */
  holds(value: Capture, captures: Captures, isDead: () => boolean | undefined): boolean;
}

const KINDS = new Map<string, (value: Capture) => boolean>([
  ["vgpr", ({ text }) => /\bv(\d|\[)/.test(text)],
  ["agpr", ({ text }) => /\ba(\d|\[)/.test(text)],
  ["sgpr", ({ text }) => /\bs(\d|\[)/.test(text)],
  ["constant", ({ text, bits }) => bits !== undefined || /^-?\d/.test(text)],
  ["literal", ({ isLiteral }) => isLiteral === true],
]);

/**
 * A constant is the number that its instruction takes it for: `2.0` is no 2 to an integer operand, nor `2` to a float
 * one. A float's literal also answers to its bits, if `bounds` is just those.
 */
function numberIn({ text, bits, type = "bits" }: Capture, bounds: readonly number[] = []): number {
  const isFloat = /f\d/.test(type);
  if (/^-?\d+\.\d/.test(text)) return Number(isFloat ? text : bits ?? text);
  const spelt = Number(evaluate(text) ?? NaN);
  const isNamed = text.startsWith("0x") && bounds.length === 1 && bounds[0] === spelt;
  return !isFloat || isNamed || bits === undefined || Number.isNaN(spelt) ? spelt : floatOf(bits, type);
}

/** `$other`, or for a number `$other+4`. */
function relationTo(text: string, wanted: boolean, names: ReadonlySet<string>): Condition {
  const [, other, offset] = /^\$(.*?)\s*([-+]\s*(?:\d+|0x[\da-f]+))?$/is.exec(text)!;
  if (!names.has(other)) {
    throw new InputError(unknownName("capture", `$${other}`, [...names].map((name) => `$${name}`)));
  }
  if (offset === undefined) {
    const equals = wanted ? other : undefined;
    return { examples: [], equals, holds: (value, captures) => sameOperand(value, captures.get(other)!) === wanted };
  }
  const step = Number(evaluate(offset));
  return {
    examples: [],
    isNumeric: true,
    holds: (value, captures) => (numberIn(value) === numberIn(captures.get(other)!) + step) === wanted,
  };
}

const LIVENESS = ["dead", "live"];

/** One condition, or several with `and` between them. */
export function readCondition(given: string | number, names: ReadonlySet<string>): Condition {
  const parts = String(given).split(/\s+and\s+/i).map((part) => readPart(part, names));
  return {
    examples: parts.flatMap(({ examples }) => examples),
    isNumeric: parts.some(({ isNumeric }) => isNumeric),
    isLiveness: parts.some(({ isLiveness }) => isLiveness),
    equals: parts.find(({ equals }) => equals !== undefined)?.equals,
    holds: (value, captures, isDead) => parts.every((part) => part.holds(value, captures, isDead)),
  };
}

/** A comparison, a kind of operand, its liveness, another capture or an operand's text; all but the first may follow `!=`. */
function readPart(given: string, names: ReadonlySet<string>): Condition {
  const comparison = readComparison(given);
  if (comparison !== undefined) {
    return {
      examples: comparison.bounds.flatMap((bound) => [bound - 1, bound, bound + 1]).filter(comparison.holds).map(
        String,
      ),
      isNumeric: true,
      holds(value): boolean {
        const number = numberIn(value, comparison.bounds);
        return !Number.isNaN(number) && comparison.holds(number);
      },
    };
  }
  const [, operator, text] = /^(!=|==|=|)\s*(.*)$/s.exec(given.trim())!;
  const wanted = operator !== "!=";
  const kind = KINDS.get(text.toLowerCase());
  if (kind !== undefined) return { examples: [], holds: (value) => kind(value) === wanted };
  if (LIVENESS.includes(text.toLowerCase())) {
    const isToBeDead = (text.toLowerCase() === "dead") === wanted;
    return { examples: [], isLiveness: true, holds: (_value, _captures, isDead) => isDead() === isToBeDead };
  }
  if (text.startsWith("$")) return relationTo(text, wanted, names);
  if (!looksLikeRegister(text) && !/^(off|[A-Z]+_[A-Z_\d]+|(\w+\(|\[)[^;#\n]*)$/.test(text)) {
    throw new InputError(
      `${unknownName("condition", text, [...KINDS.keys(), ...LIVENESS])} (or a comparison, or a register)`,
    );
  }
  return { examples: wanted ? [text] : [], holds: (value) => isSpelt(value, text) === wanted };
}
