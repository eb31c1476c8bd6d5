/**
 * An instruction as the texts that patterns compare and capture, and made-up instructions on which a pattern and its
 * replacement can be tried before any object is read.
 *
 * @module
 */

import { bankOf } from "../analysis/banks.ts";
import { constantBits, constantOf, shortConstantOf } from "../isa/constants.ts";
import { droppedBits, findField, operandAccess, operandCode, operandWords, writeField } from "../isa/fields.ts";
import { printOperands } from "../isa/print.ts";
import { BankSlot, FIRST_VGPR_OPERAND, INLINE_ZERO, LITERAL32, LITERAL64 } from "../isa/registers.ts";
import {
  Accepts,
  type DataType,
  decodedId,
  effectSlot,
  type Isa,
  MAX_VECTOR_EFFECTS,
  type Opcode,
  type Operand,
  Sizing,
  UNDECODABLE,
} from "../isa/types.ts";

/** Of a VGPR or an AGPR. */
export const NAMES_VECTOR = /\b[va](\d|\[)/;

export interface Capture {
  readonly text: string;
  /** If it names a VGPR: the operand position whose bank completes the number. */
  readonly slot?: BankSlot;
  /** How many banks above that position's it lies. `BankSlot.None` has bank 0. */
  readonly bank?: number;
  /** Of an operand, its `Access` bits. */
  readonly access?: number;
  /** Of an operand, what its instruction takes it for. */
  readonly type?: DataType;
  /** Of a constant, the bits that its instruction gets, before any `neg` or `abs`. */
  readonly bits?: bigint;
  /** It is a constant that takes a word of its own. */
  readonly isLiteral?: boolean;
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

/** Of two constants, as far as the narrower goes. */
export function areSameBits(a: Capture, b: Capture, ignoresSign: boolean = false): boolean {
  const width = Math.min(constantBits(a.type!), constantBits(b.type!) - Number(ignoresSign));
  return BigInt.asUintN(width, a.bits! ^ b.bits!) === 0n;
}

function isLiteral(operand: Operand, words: Uint32Array, at: number): boolean {
  return operand.kind === "literal" ||
    (operand.kind === "source" && [LITERAL32, LITERAL64].includes(operandCode(operand, words, at)));
}

export function partsOf(isa: Isa, words: Uint32Array, at: number): Parts {
  const { operands, modifiers, second } = printOperands(isa, words, at);
  const slots = vgprSlots(isa, words, at);
  const opcode = isa.opcode(decodedId(isa.decode(words, at, words.length)));
  // Any other operand that the text leaves out comes last.
  const printed = opcode.operands.filter((each) =>
    each.sizing !== Sizing.Returned || operandWords(each, words, at) > 0
  );
  return {
    opcode,
    operands: [...operands, ...second?.operands ?? []].map((text, n) => ({
      text,
      access: printed[n] && operandAccess(printed[n], words, at),
      type: printed[n]?.type,
      bits: printed[n] && (constantOf(opcode, printed[n], words, at) ?? shortConstantOf(opcode, printed[n], words[at])),
      isLiteral: printed[n] && isLiteral(printed[n], words, at),
      ...NAMES_VECTOR.test(text) && { slot: slots.shift() },
    })),
    modifiers: [...modifiers, ...second?.modifiers ?? []],
  };
}

/** Gives each VGPR its bank, where `bankMode` knows it. It then means the same in any position and any mode. */
export function inBanks(parts: Parts, bankMode: number): Parts {
  const placed = (operand: Capture): Capture => {
    const bank = operand.slot === undefined || operand.slot >= BankSlot.None
      ? undefined
      : bankOf(bankMode, operand.slot);
    return bank === undefined ? operand : { ...operand, slot: BankSlot.None, bank };
  };
  return { ...parts, operands: parts.operands.map(placed) };
}

/** With each operand's `otherText`, as `other` prints the same words. */
export function partsInBothSizes(isa: Isa, other: Isa, words: Uint32Array, at: number): Parts {
  const parts = partsOf(isa, words, at);
  if (other.decode(words, at, words.length) === UNDECODABLE) return parts;
  const { operands } = partsOf(other, words, at);
  return { ...parts, operands: parts.operands.map((operand, n) => ({ ...operand, otherText: operands[n]?.text })) };
}

const ALL_ONES = 0x7f;
/** What the sources of a sample are, where they may be. */
const Variant = { Vgprs: 0, Sgprs: 1, Constants: 2, Agprs: 3 } as const;

/** Operands get registers of their own, far enough apart for any tuple. */
function sampleValue({ registers }: Isa, operand: Operand, position: number, variant: number): number | undefined {
  const { kind, accepts, field, sizing } = operand;
  const [sgpr, vgpr] = [16 * position % 96, 32 * position % 256 + position % 4 * 2];
  if (kind === "vector") return field.bits[0].width === 8 ? vgpr : undefined;
  if (kind === "scalar") {
    const absent = sizing === Sizing.UnlessOff ? ALL_ONES : registers.nullCode;
    return droppedBits(operand) > 0 ? sgpr >> droppedBits(operand) : variant === Variant.Constants && absent || sgpr;
  }
  if (kind === "immediate") return variant === Variant.Sgprs ? 0 : 1;
  if (kind !== "source") return undefined;
  const wantsVector = variant === Variant.Vgprs || variant === Variant.Agprs;
  if (wantsVector && accepts & (Accepts.Vgpr | Accepts.Agpr)) return FIRST_VGPR_OPERAND + vgpr;
  return variant === Variant.Constants && accepts & Accepts.Inline ? INLINE_ZERO + 1 : sgpr;
}

/** The opcode with VGPR sources, with SGPR sources, with constants and nulls, and with AGPRs if it can have any. */
export function samplesOf(isa: Isa, opcode: Opcode): Parts[] {
  const hasAgprs = opcode.operands.some(({ acc }) => acc !== undefined);
  return Object.values(Variant).filter((variant) => hasAgprs || variant !== Variant.Agprs).map((variant) => {
    const words = Uint32Array.of(...opcode.template, 0, 0);
    const setBit = (bit: number | undefined): void => {
      if (bit !== undefined) words[bit >> 5] |= 1 << bit;
    };
    opcode.operands.forEach((operand, position) => {
      const value = sampleValue(isa, operand, position, variant);
      if (value === undefined) return;
      writeField(operand.field, words, 0, value % 2 ** operand.field.bits[0].width);
      if (variant === Variant.Agprs) setBit(operand.acc);
      if (value < FIRST_VGPR_OPERAND) setBit(operand.isScalar);
      if (operand.sizing === Sizing.Returned && variant !== Variant.Sgprs) setBit(operand.sizedBy);
      if (operand.sizing !== Sizing.BufferAddress || variant === Variant.Constants) return;
      // One VGPR for an offset, and a second for an index.
      setBit(operand.sizedBy);
      if (variant === Variant.Sgprs) setBit(operand.sizedBy! + 1);
    });
    // These two decide whether an operand is there at all: a scratch address, and an atomic's result.
    const isAtomic = opcode.modifiers.some(({ policy }) => policy === "atomic");
    const optional = findField(opcode, "sve") ?? (isAtomic ? findField(opcode, "th") : undefined);
    if (optional !== undefined && variant !== Variant.Sgprs) writeField(optional, words, 0, 1);
    return partsOf(isa, words, 0);
  });
}

/** Each way to pick one value from every list. */
export function* combinations<T>(lists: readonly (readonly T[])[]): Generator<T[]> {
  if (lists.length === 0) return yield [];
  for (const rest of combinations(lists.slice(1))) for (const first of lists[0]) yield [first, ...rest];
}
