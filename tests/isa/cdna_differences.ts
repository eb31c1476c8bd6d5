/**
 * Every place where the printer or the assembler departs from LLVM 22 on purpose, on the CDNA processors.
 *
 * @module
 */

import {
  type AssemblyDifference,
  INLINE_FLOAT_AS_BITS,
  LOSSY_SWIZZLE,
  SIGNED_LITERAL,
  type TextDifference,
} from "./differences.ts";

const RETURNS_INTO_AGPR = /^global_atomic_(add_f32|pk_add_f16) a\d+, v\S+, a\d+, /;

export const TEXT_DIFFERENCES: readonly TextDifference[] = [
  { ...SIGNED_LITERAL, example: "90a423ff 809e86a0" },
  { ...INLINE_FLOAT_AS_BITS, example: "4dad88f3" },
  { ...LOSSY_SWIZZLE, example: "da7a7cdf e900002e" },
  {
    reason:
      "LLVM has no opcode for two float atomics when they return into an AGPR, though it has one for every other.",
    example: "dd358000 c0f477df",
    translate: (text, _, theirs) => RETURNS_INTO_AGPR.test(text) && theirs === "" ? "" : text,
  },
];

export const ASSEMBLY_DIFFERENCES: readonly AssemblyDifference[] = [
  {
    reason: "Nor can LLVM assemble those two atomics.",
    example: "dd358000 c0f477df",
    explains: (text, _, theirs) => RETURNS_INTO_AGPR.test(text) && theirs.startsWith("operands are not valid"),
  },
  {
    reason: "LLVM rejects the inline 1/(2*pi) in some i16 and bf16 operands that cannot fall back on a literal.",
    example: "7d7bccf9 068600f8",
    explains: (text, _, theirs) =>
      /^v_\w*([iub]16|bf16).*0\.159/.test(text) && theirs === "invalid operand for instruction",
  },
  {
    reason:
      "LLVM cannot read the `sext()` that it prints in a conversion from fp8 or bf8, or around the constant of an ldexp.",
    example: "7f28aaf9 000d06fd",
    explains: (text, _, theirs) =>
      /^v_cvt_\w+8_sdwa .*sext\(/.test(text)
        ? theirs === "not a valid operand."
        : /^v_ldexp_f16_sdwa .*sext\([-\d]/.test(text) && theirs === "failed parsing operand.",
  },
  {
    reason: "LLVM forbids an MFMA's C to overlap part of a wide result, but misses that in some f8f6f4 forms.",
    example: "d3ae82c6 06f39904",
    explains: (text, ours) => /^v_mfma_\w+_f8f6f4/.test(text) && ours.startsWith("src2 must be the same registers"),
  },
];
