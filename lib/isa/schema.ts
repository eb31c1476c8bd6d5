/**
 * The layout of a generated table, which the generator shares.
 *
 * @module
 */

import type { RegisterFiles } from "./registers.ts";
import type { Format, ImplicitUse, Modifier, Operand } from "./types.ts";

/** A format is known by the top nine bits of its first word: `firstTop` to `lastTop`. */
export interface Encoding {
  readonly format: Format;
  readonly firstTop: number;
  readonly lastTop: number;
  readonly opcodeShift: number;
  readonly opcodeWidth: number;
}

/** Tells apart rows that share a format and an opcode. */
export const Variant = { Plain: 0, Dpp8: 1, Dpp16: 2, Scale16: 1, Count: 3 } as const;

/** What the decoder must know about a row to find its length, as bits. */
export const Length = {
  /** The length without a literal. */
  Words: 7,
  /** The length of a literal that always follows, shifted by `LiteralShift`. */
  Literal: 3 << 3,
  LiteralShift: 3,
  /** Source fields, by their first bit: eight bits wide in the SOP formats, nine in the others. */
  Scalar0: 1 << 5,
  Scalar8: 1 << 6,
  Vector0: 1 << 7,
  Vector32: 1 << 8,
  Vector41: 1 << 9,
  Vector50: 1 << 10,
  MayHaveLiteral32: 1 << 11,
  MayHaveLiteral64: 1 << 12,
  ScalePrefix: 1 << 13,
} as const;

/** An `Operand` with its field as two numbers. */
export type StoredOperand = Omit<Operand, "field"> & { readonly shift: number; readonly width: number };

/** What rows that differ only in name and opcode have in common. Operands, modifiers and uses are table indexes. */
export type StoredShape = readonly [
  suffix: string,
  template: readonly number[],
  operands: readonly number[],
  modifiers: readonly number[],
  implicit: readonly number[],
];

/** Rows are sorted by name. Row 0 is a placeholder. */
export interface Table {
  readonly processor: string;
  readonly waveSize: 32 | 64;
  readonly encodings: readonly Encoding[];
  /** The opcode that tells a matrix prefix with scales for blocks of 16 from the plain one. */
  readonly scale16Prefix: number;
  readonly registers: RegisterFiles;
  /** The operations' names, sorted, with `,` between them. */
  readonly names: string;
  /** By name, and one more: the operation's first row. */
  readonly firstRows: readonly number[];
  /** By name: its `Role`. */
  readonly roles: readonly number[];
  /** By row: `shape << 16 | flow << 12 | opcode`. */
  readonly rows: readonly number[];
  /** By shape: `length << 8 | variant << 5 | index in encodings`. */
  readonly heads: readonly number[];
  /** By shape. */
  readonly traits: readonly number[];
  readonly shapes: readonly StoredShape[];
  readonly operands: readonly StoredOperand[];
  readonly modifiers: readonly Modifier[];
  readonly implicit: readonly ImplicitUse[];
}
