/**
 * Packs rows into tables, storing each distinct operand, modifier and shape once.
 *
 * @module
 */

import { Role } from "../../../lib/isa/roles.ts";
import {
  Head,
  Length,
  type Pools,
  Row,
  type Rows,
  type SharedTables,
  type StoredShape,
  type Table,
} from "../../../lib/isa/schema.ts";
import { type BitRange, Sizing } from "../../../lib/isa/types.ts";
import type { Draft } from "./draft.ts";
import type { Family } from "./family.ts";
import { wordsOf } from "./probe.ts";
import { flowOf, roleOf, traitsOf } from "./rows.ts";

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
  "56+8": Length.Scalar56,
};

function literalWords(row: Draft): number {
  return row.operands.find(({ kind }) => kind === "literal")?.words ?? 0;
}

function lengthBits(family: Family, row: Draft, hasLiteral64: boolean): number {
  let bits = row.probed.bytes / 4 - literalWords(row) | literalWords(row) << Length.LiteralShift;
  for (const { kind, shift, width } of row.operands) if (kind === "source") bits |= SOURCE_FIELDS[`${shift}+${width}`];
  if (roleOf(family, row.name) === Role.MatrixPrefix) return bits | Length.ScalePrefix;
  if (row.isDpp || row.isSdwa || !family.literalFormats.test(row.format)) return bits;
  // Even an operation with no source has DPP and SDWA forms there, which its source field announces.
  if (family.generation === 9 && row.format === "VOP1" && row.operands.length === 0) return bits | Length.Vector0;
  const takes64 = hasLiteral64 && /^[SV]OP[12C]$/.test(row.format) && literalWords(row) !== 1;
  return bits | (literalWords(row) === 2 ? 0 : Length.MayHaveLiteral32) | (takes64 ? Length.MayHaveLiteral64 : 0);
}

/** The sample's words without its opcode and fields. */
function template(family: Family, row: Draft): number[] {
  const words = wordsOf(row.probed);
  const { opcodeShift, opcodeWidth } = family.encodings(row.processor)[row.encoding];
  const cleared: BitRange[] = [
    { shift: opcodeShift, width: opcodeWidth },
    ...row.operands,
    ...row.modifiers.flatMap(({ bits, elements }) =>
      elements?.map((shift) => ({ shift, width: shift < 0 ? 0 : 1 })) ?? bits
    ),
  ];
  for (const { sizing, sizedBy, isScalar } of row.operands) {
    if (sizing === Sizing.Sve) cleared.push({ shift: sizedBy!, width: 1 });
    if (isScalar !== undefined) cleared.push({ shift: isScalar, width: 1 });
  }
  for (const { shift, width } of cleared) {
    for (let bit = shift; bit < shift + width; bit++) words[bit >> 5] &= ~(1 << bit);
  }
  return [...words.subarray(0, words.length - literalWords(row))];
}

/** Makes the tables of processors that share their pools. */
export class Packer {
  readonly #operands = new Pool<Pools["operands"][number]>();
  readonly #modifiers = new Pool<Pools["modifiers"][number]>();
  readonly #implicit = new Pool<Pools["implicit"][number]>();
  readonly #shapes = new Pool<{ head: number; traits: number; shape: StoredShape }>();

  constructor(readonly family: Family) {}

  add(processor: string, waveSize: 32 | 64, drafts: readonly Draft[]): Rows {
    const { family } = this;
    const hasLiteral64 = drafts.some((row) => literalWords(row) === 2);
    const names: string[] = [];
    const firstRows: number[] = [];
    const rows = [0];
    for (const row of drafts) {
      if (row.name !== names.at(-1)) {
        names.push(row.name);
        firstRows.push(rows.length);
      }
      const shape = this.#shapes.add({
        head: Head.pack(lengthBits(family, row, hasLiteral64), row.variant, row.encoding),
        traits: traitsOf(family, row),
        shape: [
          row.suffix,
          template(family, row),
          row.operands.map((operand) => this.#operands.add(operand)),
          row.modifiers.map((modifier) => this.#modifiers.add(modifier)),
          row.implicit.map((use) => this.#implicit.add(use)),
        ],
      });
      rows.push(Row.pack(shape, flowOf(family, row), row.code));
    }
    return {
      processor,
      generation: family.generation,
      waveSize,
      encodings: family.encodings(processor),
      scale16Prefix: family.scale16Prefix,
      registers: family.registers(processor, waveSize),
      names: names.join(","),
      roles: names.map((name) => roleOf(family, name)),
      firstRows: [...firstRows, rows.length],
      rows,
    };
  }

  pools(): Pools {
    const shapes = this.#shapes.items;
    return {
      heads: shapes.map(({ head }) => head),
      traits: shapes.map(({ traits }) => traits),
      shapes: shapes.map(({ shape }) => shape),
      operands: this.#operands.items,
      modifiers: this.#modifiers.items,
      implicit: this.#implicit.items,
    };
  }
}

/** JSON with one pooled item to a line. */
export function serialize(table: Table | SharedTables): string {
  const members = Object.entries({ generated: "by `deno task tables` from LLVM 22; do not edit", ...table })
    .map(([key, value]) => {
      const isPool = Array.isArray(value) && typeof value[0] === "object";
      const text = isPool ? `[\n${value.map((item) => JSON.stringify(item)).join(",\n")}\n]` : JSON.stringify(value);
      return `"${key}":${text}`;
    });
  return `{\n${members.join(",\n")}\n}\n`;
}
