/**
 * The parts of the assembly syntax that differ between generations of processors.
 *
 * @module
 */

import type { Field, Isa, Opcode } from "../types.ts";
import type { Blame } from "./restrictions.ts";
import type { Token } from "./tokens.ts";

/** One `name(value)` of an operand that is a list of them. */
export interface Part extends Field {
  readonly values?: readonly string[];
}

export function part(name: string, shift: number, width: number, values?: readonly string[]): Part {
  return { name, bits: [{ shift, width }], values };
}

/** For a modifier whose value is more than a number. */
export interface ModifierSyntax {
  /** What follows the colon; undefined to leave the modifier out. */
  print(value: number): string | undefined;
  /** Reads `text`, which follows the colon in `token`. */
  parse(token: Token, text: string, opcode: Opcode): number;
}

/** A DPP16 control: its first value, and the arguments that stand for that and the next values. */
export type RowControl = readonly [base: number, allowed?: readonly number[]];

export interface Dialect {
  /** The modifiers that take no value. */
  readonly flags: ReadonlySet<string>;
  readonly modifiers: Readonly<Record<string, ModifierSyntax>>;
  readonly rowControls: ReadonlyMap<string, RowControl>;
  /** The counters of `s_waitcnt`. */
  readonly counters: readonly Part[];
  /** Other spellings of mnemonics that LLVM takes, each with its replacement. */
  readonly aliases: readonly (readonly [RegExp, string])[];

  hardwareRegisterName(id: number, processor: string): string | undefined;
  /** The arguments of `sendmsg()`; undefined if they would not keep the value whole. */
  printMessage(value: number, processor: string): string | undefined;
  parseMessage(token: Token, call: readonly string[], processor: string): number;
  /** Throws a `Rejection` if the encoded instruction breaks a rule that spans its operands. */
  checkRestrictions(isa: Isa, opcode: Opcode, words: Uint32Array, blame: Blame): void;
}

/** The numbers from `first` to 15. */
export function lanesFrom(first: number): number[] {
  return Array.from({ length: 16 - first }, (_, n) => first + n);
}

export const COMMON_ROW_CONTROLS: readonly (readonly [string, RowControl])[] = [
  ["row_shl", [0x101, lanesFrom(1)]],
  ["row_shr", [0x111, lanesFrom(1)]],
  ["row_ror", [0x121, lanesFrom(1)]],
  ["row_mirror", [0x140]],
  ["row_half_mirror", [0x141]],
];
