/**
 * What the generator must be told about a family of processors, beyond what LLVM's opcodes say.
 *
 * @module
 */

import type { RegisterFiles } from "../../../lib/isa/registers.ts";
import type { Role } from "../../../lib/isa/roles.ts";
import type { Encoding } from "../../../lib/isa/schema.ts";
import type { Flow, Format, ImmediateSyntax, Modifier } from "../../../lib/isa/types.ts";
import type { Correction } from "./corrections.ts";
import type { DraftOperand, Identity } from "./draft.ts";
import type { Probed } from "./probe.ts";

/** Values by a pattern for an operation's name. */
export type ByName<T> = readonly (readonly [RegExp, T])[];

export type Place = readonly [shift: number, width: number];
export type Places = Readonly<Record<string, Place>>;

export type RoleNames = Readonly<Partial<Record<keyof typeof Role, RegExp>>>;

export interface Family {
  readonly generation: 9 | 12;
  /** LLVM's names for the opcodes that are worth trying. */
  readonly candidates: RegExp;
  features(waveSize: number): string;
  /** The opcodes to make rows of. */
  select(all: readonly Probed[], processor: string): Probed[];
  /** LLVM has an opcode for each addressing mode of a row, and more. The row is made of the one that scores highest. */
  generality(probed: Probed): number;

  encodings(processor: string): readonly Encoding[];
  readonly scale16Prefix?: number;
  registers(processor: string, waveSize: number): RegisterFiles;
  /** The formats in which a source may be a 32-bit literal. */
  readonly literalFormats: RegExp;

  /** Where a register operand's field is. */
  place(row: Identity, name: string): Place | undefined;
  /** Whether a scalar memory instruction's offset is written among its operands. */
  offsetIsOperand(row: Identity): boolean;
  /** Adds what LLVM expresses by having several opcodes: operands that change their size, or their register file. */
  refineOperands(row: Identity, operands: DraftOperand[]): void;
  /** The operations whose names do not give the types of their operands. */
  readonly untyped: RegExp;
  readonly syntaxes: ByName<ImmediateSyntax>;
  /** The modifiers that LLVM has no operand of their own for. */
  otherModifiers(row: Identity, operands: DraftOperand[]): Modifier[];
  /** The names of a memory instruction's modifiers, in assembly order. */
  memoryOrder(row: Identity): readonly string[];

  readonly corrections: readonly Correction[];
  /** The first that matches applies, in this and the next. */
  readonly roles: RoleNames;
  readonly flows: ByName<Flow>;
  /** All that match apply. */
  readonly traits: ByName<number>;
  isLdsDma?(row: Identity): boolean;
  /** LLVM marks these as loads or stores only to keep them in order. */
  readonly movesNoData: RegExp;
}

export function encoding(
  format: Format,
  firstTop: number,
  lastTop: number,
  opcodeShift: number,
  opcodeWidth: number,
  select?: Encoding["select"],
): Encoding {
  return { format, firstTop, lastTop, opcodeShift, opcodeWidth, select };
}
