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
  /** Where encodings share their top bits: this one is for the first words that have `value` under `mask`. */
  readonly select?: { readonly mask: number; readonly value: number };
}

/** Tells apart rows that share a format and an opcode. */
export const Variant = { Plain: 0, Dpp8: 1, Dpp16: 2, Sdwa: 3, Scale16: 1, Count: 4 } as const;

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
  /** A buffer instruction's offset, where that is a source field. */
  Scalar56: 1 << 14,
} as const;

/** The columns of a number in `Table.rows`. */
export const Row = {
  pack: (shape: number, flow: number, code: number): number => shape << 16 | flow << 12 | code,
  shape: (row: number): number => row >> 16,
  flow: (row: number): number => row >> 12 & 15,
  code: (row: number): number => row & 0xfff,
} as const;

/** The columns of a number in `Table.heads`: `Length` bits, a `Variant`, and an index in `Table.encodings`. */
export const Head = {
  pack: (length: number, variant: number, encoding: number): number => length << 8 | variant << 5 | encoding,
  length: (head: number): number => head >> 8,
  variant: (head: number): number => head >> 5 & 3,
  encoding: (head: number): number => head & 31,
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

/** What rows are made of. The processors of a family may share one set. */
export interface Pools {
  /** By shape: see `Head`. */
  readonly heads: readonly number[];
  /** By shape. */
  readonly traits: readonly number[];
  readonly shapes: readonly StoredShape[];
  readonly operands: readonly StoredOperand[];
  readonly modifiers: readonly Modifier[];
  readonly implicit: readonly ImplicitUse[];
}

/** One processor's rows, sorted by name. Row 0 is a placeholder. */
export interface Rows {
  readonly processor: string;
  readonly generation: 9 | 12;
  readonly waveSize: 32 | 64;
  readonly encodings: readonly Encoding[];
  /** The opcode that tells a matrix prefix with scales for blocks of 16 from the plain one. */
  readonly scale16Prefix?: number;
  readonly registers: RegisterFiles;
  /** The operations' names, sorted, with `,` between them. */
  readonly names: string;
  /** By name, and one more: the operation's first row. */
  readonly firstRows: readonly number[];
  /** By name: its `Role`. */
  readonly roles: readonly number[];
  /** By row: see `Row`. */
  readonly rows: readonly number[];
}

export interface Table extends Rows, Pools {}

export interface SharedTables extends Pools {
  readonly processors: readonly Rows[];
}
