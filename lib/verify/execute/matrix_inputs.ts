/**
 * Gives a matrix instruction inputs whose every partial sum is exact, so that the order of summation, which is not
 * published, cannot show in the result.
 *
 * @module
 */

import type { Wave } from "../../emulate/wave.ts";
import { findField, operandCode, operandSlot, operandWords, readField } from "../../isa/fields.ts";
import { FIRST_VGPR_OPERAND, SGPR_LIMIT } from "../../isa/registers.ts";
import type { Opcode, Operand } from "../../isa/types.ts";
import type { Random } from "../../support/random.ts";
import { mfmaFormats } from "./cdna/matrix_formats.ts";
import { wmmaFormats } from "./gfx12/matrix_formats.ts";

const FORMATS = { 9: mfmaFormats, 12: wmmaFormats };

interface Elements {
  readonly bits: number;
  /** Encodings of a few small multiples of a power of two, without their sign. */
  readonly codes: readonly number[];
  readonly isSigned: boolean;
}

const floats = (bits: number, ...codes: number[]): Elements => ({ bits, codes: [0, ...codes], isSigned: true });
const scales = (...codes: number[]): Elements => ({ bits: 8, codes, isSigned: false });

/** 0.5, 1, 1.5 and 2. */
const FLOATS: Readonly<Record<string, Elements>> = {
  f32: floats(32, 0x3f000000, 0x3f800000, 0x3fc00000, 0x40000000),
  f16: floats(16, 0x3800, 0x3c00, 0x3e00, 0x4000),
  bf16: floats(16, 0x3f00, 0x3f80, 0x3fc0, 0x4000),
  fp8: floats(8, 0x30, 0x38, 0x3c, 0x40),
  bf8: floats(8, 0x38, 0x3c, 0x3e, 0x40),
  fp6: floats(6, 0x04, 0x08, 0x0c, 0x10),
  bf6: floats(6, 0x08, 0x0c, 0x0e, 0x10),
  f4: floats(4, 1, 2, 3, 4),
};
/** By the value of a field that picks the format. */
const MIXED_FORMATS = ["fp8", "bf8", "fp6", "bf6", "f4"];
/** 0.5, 1 and 2. */
const SCALES: Readonly<Record<string, Elements>> = {
  e8m0: scales(0x7e, 0x7f, 0x80),
  e5m3: scales(0x70, 0x78, 0x80),
  e4m3: scales(0x30, 0x38, 0x40),
};

/** Integers are exact whatever they hold, and any sparse index is as good as another; those stay as they are. */
export function fillMatrixInputs(wave: Wave, opcode: Opcode, words: Uint32Array, at: number, random: Random): void {
  const field = (name: string): number => {
    const found = findField(opcode, name);
    return found === undefined ? 0 : readField(found, words, at);
  };
  for (const [name, format] of FORMATS[wave.program.isa.generation](opcode, field)) {
    const operand = opcode.operands.find((candidate) => candidate.name === name);
    const elements = typeof format === "number" ? FLOATS[MIXED_FORMATS[format]] : FLOATS[format] ?? SCALES[format];
    if (operand !== undefined && elements !== undefined) fillOperand(wave, operand, words, at, elements, random);
  }
}

function fillOperand(
  wave: Wave,
  operand: Operand,
  words: Uint32Array,
  at: number,
  { bits, codes, isSigned }: Elements,
  random: Random,
): void {
  const code = operandCode(operand, words, at);
  if (code < SGPR_LIMIT) wave.sgprs[code] = random.pick(codes);
  if (code < FIRST_VGPR_OPERAND) return;
  const first = wave.vgprOffsets[operandSlot(operand, words, at)] + code - FIRST_VGPR_OPERAND;
  const count = operandWords(operand, words, at);
  const { vgprs, size } = wave;
  vgprs.fill(0, first * size, (first + count) * size);
  for (let lane = 0; lane < size; lane++) {
    for (let bit = 0; bit + bits <= 32 * count; bit += bits) {
      const draw = random.word();
      const element = codes[(draw >>> 1) % codes.length] | (isSigned ? draw & 1 : 0) << bits - 1;
      const index = (first + (bit >> 5)) * size + lane;
      vgprs[index] |= element << bit;
      if ((bit & 31) + bits > 32) vgprs[index + size] |= element >>> 32 - (bit & 31);
    }
  }
}
