/**
 * Packs rows into a `Table`, storing each distinct operand, modifier and shape once.
 *
 * @module
 */

import { Head, Length, Row, type StoredShape, type Table } from "../../../lib/isa/schema.ts";
import type { BitRange } from "../../../lib/isa/types.ts";
import type { Draft } from "./draft.ts";
import { ENCODINGS, registersOf, SCALE16_PREFIX } from "./gfx12.ts";
import { roleOf } from "./roles.ts";
import { flowOf, traitsOf, wordsOf } from "./rows.ts";

class Pool<T> {
  readonly items: T[] = [];
  readonly #indexes = new Map<string, number>();

  add(item: T): number {
    const key = JSON.stringify(item);
    if (!this.#indexes.has(key)) this.#indexes.set(key, this.items.push(item) - 1);
    return this.#indexes.get(key)!;
  }
}

const SOURCE_FIELDS: Readonly<Record<string, number>> = {
  "0+8": Length.Scalar0,
  "8+8": Length.Scalar8,
  "0+9": Length.Vector0,
  "32+9": Length.Vector32,
  "41+9": Length.Vector41,
  "50+9": Length.Vector50,
};

function literalWords(row: Draft): number {
  return row.operands.find(({ kind }) => kind === "literal")?.words ?? 0;
}

function lengthBits(row: Draft, hasLiteral64: boolean): number {
  let bits = row.probed.bytes / 4 - literalWords(row) | literalWords(row) << Length.LiteralShift;
  for (const { kind, shift, width } of row.operands) if (kind === "source") bits |= SOURCE_FIELDS[`${shift}+${width}`];
  if (row.name.startsWith("v_wmma_ld_scale")) return bits | Length.ScalePrefix;
  if (row.isDpp || row.format === "VOPD3" || row.format === "VOP3PX2") return bits;
  const takes64 = hasLiteral64 && /^[SV]OP[12C]$/.test(row.format) && literalWords(row) !== 1;
  return bits | (literalWords(row) === 2 ? 0 : Length.MayHaveLiteral32) | (takes64 ? Length.MayHaveLiteral64 : 0);
}

/** The sample's words without its opcode and fields. */
function template(row: Draft): number[] {
  const words = wordsOf(row.probed);
  const { opcodeShift, opcodeWidth } = ENCODINGS.find(({ format }) => format === row.format)!;
  const cleared: BitRange[] = [
    { shift: opcodeShift, width: opcodeWidth },
    ...row.operands,
    ...row.modifiers.flatMap(({ bits, elements }) =>
      elements?.map((shift) => ({ shift, width: shift < 0 ? 0 : 1 })) ?? bits
    ),
  ];
  if (row.format === "VSCRATCH") cleared.push({ shift: 49, width: 1 });
  for (const { shift, width } of cleared) {
    for (let bit = shift; bit < shift + width; bit++) words[bit >> 5] &= ~(1 << bit);
  }
  return [...words.subarray(0, words.length - literalWords(row))];
}

export function compact(processor: string, waveSize: 32 | 64, drafts: readonly Draft[]): Table {
  const hasLiteral64 = drafts.some((row) => literalWords(row) === 2);
  const operands = new Pool<Table["operands"][number]>();
  const modifiers = new Pool<Table["modifiers"][number]>();
  const implicit = new Pool<Table["implicit"][number]>();
  const shapes = new Pool<{ head: number; traits: number; shape: StoredShape }>();
  const names: string[] = [];
  const firstRows: number[] = [];
  const rows = [0];
  for (const row of drafts) {
    if (row.name !== names.at(-1)) {
      names.push(row.name);
      firstRows.push(rows.length);
    }
    const encoding = ENCODINGS.findIndex(({ format }) => format === row.format);
    const shape = shapes.add({
      head: Head.pack(lengthBits(row, hasLiteral64), row.variant, encoding),
      traits: traitsOf(row),
      shape: [
        row.suffix,
        template(row),
        row.operands.map((operand) => operands.add(operand)),
        row.modifiers.map((modifier) => modifiers.add(modifier)),
        row.implicit.map((use) => implicit.add(use)),
      ],
    });
    rows.push(Row.pack(shape, flowOf(row), row.code));
  }
  return {
    processor,
    waveSize,
    encodings: ENCODINGS,
    scale16Prefix: SCALE16_PREFIX,
    registers: registersOf(processor, waveSize),
    names: names.join(","),
    roles: names.map(roleOf),
    firstRows: [...firstRows, rows.length],
    rows,
    heads: shapes.items.map(({ head }) => head),
    traits: shapes.items.map(({ traits }) => traits),
    shapes: shapes.items.map(({ shape }) => shape),
    operands: operands.items,
    modifiers: modifiers.items,
    implicit: implicit.items,
  };
}

/** JSON with one pooled item to a line. */
export function serialize(table: Table): string {
  const members = Object.entries({ generated: "by `deno task tables` from LLVM 22; do not edit", ...table })
    .map(([key, value]) => {
      const isPool = Array.isArray(value) && typeof value[0] === "object";
      const text = isPool ? `[\n${value.map((item) => JSON.stringify(item)).join(",\n")}\n]` : JSON.stringify(value);
      return `"${key}":${text}`;
    });
  return `{\n${members.join(",\n")}\n}\n`;
}
