/**
 * A table row while the generator works on it.
 *
 * @module
 */

import type { StoredOperand } from "../../../lib/isa/schema.ts";
import type { BitRange, Format, ImplicitUse, Modifier } from "../../../lib/isa/types.ts";
import type { Probed } from "./probe.ts";

export type DraftOperand = { -readonly [Key in keyof StoredOperand]: StoredOperand[Key] };

/** What identifies a row, and LLVM's most general opcode for it. */
export interface Identity {
  readonly probed: Probed;
  readonly name: string;
  readonly suffix: string;
  readonly format: Format;
  /** Its index in the processor's encodings. */
  readonly encoding: number;
  readonly code: number;
  readonly variant: number;
  readonly isDpp: boolean;
  readonly isSdwa: boolean;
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

function ranges(bits: readonly number[]): BitRange[] {
  const found: { shift: number; width: number }[] = [];
  for (const bit of bits) {
    const last = found.at(-1);
    if (last !== undefined && last.shift + last.width === bit && bit % 32 !== 0) last.width++;
    else found.push({ shift: bit, width: 1 });
  }
  return found;
}

/** A modifier with these bits, the lowest of its value first. */
export function modifier(name: string, bits: readonly number[]): Modifier {
  return { name, bits: ranges(bits) };
}
