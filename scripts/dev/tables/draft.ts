/**
 * A table row while the generator works on it.
 *
 * @module
 */

import type { StoredOperand } from "../../../lib/isa/schema.ts";
import type { Format, ImplicitUse, Modifier } from "../../../lib/isa/types.ts";
import type { Probed } from "./probe.ts";

export type DraftOperand = { -readonly [Key in keyof StoredOperand]: StoredOperand[Key] };

/** What identifies a row, and LLVM's most general opcode for it. */
export interface Identity {
  readonly probed: Probed;
  readonly name: string;
  readonly suffix: string;
  readonly format: Format;
  readonly code: number;
  readonly variant: number;
  readonly isDpp: boolean;
  readonly processor: string;
  readonly waveSize: number;
}

export interface Draft extends Identity {
  operands: DraftOperand[];
  modifiers: Modifier[];
  implicit: ImplicitUse[];
}

/** Splits an instruction's text, without its mnemonic, at the spaces and commas outside brackets. */
export function tokens(text: string): string[] {
  return (text.match(/(?:\[[^\]]*\]|\([^)]*\)|[^\s,])+/g) ?? []).slice(1);
}
