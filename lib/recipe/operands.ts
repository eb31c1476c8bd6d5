/**
 * An instruction as the texts that patterns compare and capture, and made-up instructions on which a pattern and its
 * replacement can be tried before any object is read.
 *
 * @module
 */

import { findField, writeField } from "../isa/fields.ts";
import { printOperands } from "../isa/print.ts";
import { type BankSlot, FIRST_VGPR_OPERAND, INLINE_ZERO, NULL_OPERAND } from "../isa/registers.ts";
import {
  Accepts,
  decodedId,
  effectSlot,
  type Isa,
  MAX_VECTOR_EFFECTS,
  type Opcode,
  type Operand,
  UNDECODABLE,
} from "../isa/types.ts";

export const NAMES_VGPR = /\bv(\d|\[)/;

export interface Capture {
  readonly text: string;
  /** If it names a VGPR: the operand position whose bank completes the number. */
  readonly slot?: BankSlot;
  /** It is the value of a modifier that the instruction leaves out. */
  readonly isAbsent?: boolean;
  /** Its text in the other wave size, where that is to count too: `vcc_lo` for `vcc`. */
  readonly otherText?: string;
}

export interface Parts {
  readonly opcode: Opcode;
  readonly operands: readonly Capture[];
  readonly modifiers: readonly string[];
}

const effects = new Int32Array(MAX_VECTOR_EFFECTS);

/** The position of each VGPR operand, in the order of the text. */
export function vgprSlots(isa: Isa, words: Uint32Array, at: number): BankSlot[] {
  const count = isa.vectorEffects(decodedId(isa.decode(words, at, words.length)), words, at, effects);
  return Array.from(effects.subarray(0, count), effectSlot);
}

export function partsOf(isa: Isa, words: Uint32Array, at: number): Parts {
  const { operands, modifiers, second } = printOperands(isa, words, at);
  const slots = vgprSlots(isa, words, at);
  return {
    opcode: isa.opcode(decodedId(isa.decode(words, at, words.length))),
    operands: [...operands, ...second?.operands ?? []]
      .map((text) => NAMES_VGPR.test(text) ? { text, slot: slots.shift() } : { text }),
    modifiers: [...modifiers, ...second?.modifiers ?? []],
  };
}

/** With each operand's `otherText`, as `other` prints the same words. */
export function partsInBothSizes(isa: Isa, other: Isa, words: Uint32Array, at: number): Parts {
  const parts = partsOf(isa, words, at);
  if (other.decode(words, at, words.length) === UNDECODABLE) return parts;
  const { operands } = partsOf(other, words, at);
  return { ...parts, operands: parts.operands.map((operand, n) => ({ ...operand, otherText: operands[n]?.text })) };
}

/** Operands get registers of their own, far enough apart for any tuple. */
function sampleValue({ kind, accepts, field }: Operand, position: number, variant: number): number | undefined {
  const sgpr = 16 * position % 96;
  if (kind === "vector") return field.bits[0].width === 8 ? 32 * position % 256 + position % 4 * 2 : undefined;
  if (kind === "scalar") return field.bits[0].width === 6 ? sgpr / 2 : variant === 2 ? NULL_OPERAND : sgpr;
  if (kind === "immediate") return variant === 1 ? 0 : 1;
  if (kind !== "source") return undefined;
  if (variant === 0 && accepts & Accepts.Vgpr) return FIRST_VGPR_OPERAND + 32 * position % 256 + position % 4 * 2;
  return variant === 2 && accepts & Accepts.Inline ? INLINE_ZERO + 1 : sgpr;
}

/** The opcode with VGPR sources, with SGPR sources, and with constants and nulls. */
export function samplesOf(isa: Isa, opcode: Opcode): Parts[] {
  return [0, 1, 2].map((variant) => {
    const words = Uint32Array.of(...opcode.template, 0, 0);
    opcode.operands.forEach((operand, position) => {
      const value = sampleValue(operand, position, variant);
      if (value !== undefined) writeField(operand.field, words, 0, value % 2 ** operand.field.bits[0].width);
    });
    // These two decide whether an operand is there at all: a scratch address, and an atomic's result.
    const isAtomic = opcode.modifiers.some(({ policy }) => policy === "atomic");
    const optional = findField(opcode, "sve") ?? (isAtomic ? findField(opcode, "th") : undefined);
    if (optional !== undefined && variant !== 1) writeField(optional, words, 0, 1);
    return partsOf(isa, words, 0);
  });
}

/** Each way to pick one value from every list. */
export function* combinations<T>(lists: readonly (readonly T[])[]): Generator<T[]> {
  if (lists.length === 0) return yield [];
  for (const rest of combinations(lists.slice(1))) for (const first of lists[0]) yield [first, ...rest];
}
