/**
 * The layout of a generated table, and where each format keeps its opcode. The generator shares both.
 *
 * @module
 */

import type { Format, ImplicitUse, Modifier, Operand } from "./types.ts";

/** A format is known by the top nine bits of its first word: `firstTop` to `lastTop`. */
export interface Encoding {
  readonly format: Format;
  readonly firstTop: number;
  readonly lastTop: number;
  readonly opcodeShift: number;
  readonly opcodeWidth: number;
}

function encoding(format: Format, firstTop: number, lastTop: number, opcodeShift: number, opcodeWidth: number) {
  return { format, firstTop, lastTop, opcodeShift, opcodeWidth };
}

export const ENCODINGS: readonly Encoding[] = [
  encoding("VOP2", 0x000, 0x0f7, 25, 6),
  encoding("VOPC", 0x0f8, 0x0fb, 17, 8),
  encoding("VOP1", 0x0fc, 0x0ff, 9, 8),
  encoding("SOP2", 0x100, 0x15f, 23, 7),
  encoding("SOPK", 0x160, 0x17c, 23, 5),
  encoding("SOP1", 0x17d, 0x17d, 8, 8),
  encoding("SOPC", 0x17e, 0x17e, 16, 7),
  encoding("SOPP", 0x17f, 0x17f, 16, 7),
  encoding("VBUFFER", 0x188, 0x18f, 14, 8),
  encoding("VOPD", 0x190, 0x197, 17, 9),
  encoding("VOP3P", 0x198, 0x199, 16, 8),
  encoding("VOPD3", 0x19e, 0x19f, 12, 12),
  encoding("VIMAGE", 0x1a0, 0x1a7, 14, 8),
  encoding("VOP3", 0x1a8, 0x1af, 16, 10),
  encoding("DS", 0x1b0, 0x1b7, 18, 8),
  encoding("VFLAT", 0x1d8, 0x1d9, 14, 8),
  encoding("VSCRATCH", 0x1da, 0x1db, 14, 8),
  encoding("VGLOBAL", 0x1dc, 0x1dd, 14, 8),
  encoding("SMEM", 0x1e8, 0x1ef, 13, 6),
  // It starts as a VOP3P, so no top bits lead here; the opcode is in the third word.
  encoding("VOP3PX2", 1, 0, 80, 8),
];

/** The opcode that tells the block-16 scale prefix from the plain one. */
export const SCALE16_PREFIX = 0x3a;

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
  /** The operations' names, sorted, with `,` between them. */
  readonly names: string;
  /** By name, and one more: the operation's first row. */
  readonly firstRows: readonly number[];
  /** By row: `shape << 16 | flow << 12 | opcode`. */
  readonly rows: readonly number[];
  /** By shape: `length << 8 | variant << 5 | index in ENCODINGS`. */
  readonly heads: readonly number[];
  /** By shape. */
  readonly traits: readonly number[];
  readonly shapes: readonly StoredShape[];
  readonly operands: readonly StoredOperand[];
  readonly modifiers: readonly Modifier[];
  readonly implicit: readonly ImplicitUse[];
}
