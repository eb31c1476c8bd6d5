/**
 * The relations that scalar and vector comparisons test, by the name in their mnemonics.
 *
 * @module
 */

type Relation = <T extends number | bigint>(a: T, b: T) => boolean;

export const INTEGER_COMPARISONS: Readonly<Record<string, Relation>> = {
  lt: (a, b) => a < b,
  eq: (a, b) => a === b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ne: (a, b) => a !== b,
  ge: (a, b) => a >= b,
};

/** The negated forms hold where either operand is NaN. */
export const FLOAT_COMPARISONS: Readonly<Record<string, Relation>> = {
  lt: (a, b) => a < b,
  eq: (a, b) => a === b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  lg: (a, b) => a < b || a > b,
  ge: (a, b) => a >= b,
  o: (a, b) => a === a && b === b,
  u: (a, b) => a !== a || b !== b,
  nge: (a, b) => !(a >= b),
  nlg: (a, b) => !(a < b || a > b),
  ngt: (a, b) => !(a > b),
  nle: (a, b) => !(a <= b),
  neq: (a, b) => a !== b,
  nlt: (a, b) => !(a < b),
};
