/**
 * Builds and runs `probe.cpp`, and names the numbers in its answers.
 *
 * @module
 */

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { DataType } from "../../../lib/isa/types.ts";

export interface ProbedOperand {
  /** See `operandName`. */
  readonly id: number;
  /** LLVM's `OperandType`. */
  readonly type: number;
  readonly defined: boolean;
  readonly tiedTo: number;
  /** In a register operand: its class, size in bits, sample text, and the bits that change with it. */
  readonly class?: string;
  readonly size?: number;
  readonly text?: string;
  readonly moved?: readonly number[];
  /** In any other: by bit of the value, the bits that change with it, and for a source's modifiers the text with it set. */
  readonly valueBits?: readonly (readonly number[])[];
  readonly texts?: readonly string[];
}

export interface Probed {
  readonly llvmName: string;
  readonly text: string;
  /** With no modifier at its default. */
  readonly fullText: string;
  readonly bytes: number;
  readonly setBits: readonly number[];
  readonly loads: boolean;
  readonly stores: boolean;
  readonly uses: readonly string[];
  readonly defines: readonly string[];
  readonly operands: readonly ProbedOperand[];
}

/** LLVM 22's `OpName` values. Its libraries hold no strings for them; `operands.ts` checks each against its bits. */
// deno-fmt-ignore
const OPERAND_NAMES: Readonly<Record<number, string>> = {
  0: "vdst", 1: "src0", 2: "vdata", 3: "vaddr", 4: "srsrc", 5: "soffset", 6: "offset", 7: "cpol", 8: "vdata_in",
  10: "saddr", 11: "addr", 12: "data0", 14: "addr_in", 15: "data1", 20: "offset0", 21: "offset1", 22: "vdst_in",
  24: "src1", 25: "src2", 31: "clamp", 32: "omod", 44: "src2", 48: "sdst", 49: "simm16", 50: "sdata", 51: "sbase", 53: "imm",
  54: "format", 55: "vaddr0", 56: "vaddr1", 57: "vaddr2", 58: "vaddr3", 60: "old", 61: "dpp_ctrl", 62: "row_mask",
  63: "bank_mask", 64: "bound_ctrl", 66: "dst_sel", 67: "dst_unused", 68: "src0_sel", 69: "src1_sel",
  71: "bitop3", 72: "byte_sel", 73: "scale_sel", 79: "cbsz", 80: "blgp", 81: "abid", 82: "scale_src0",
  83: "scale_src1", 84: "src0", 85: "fi", 86: "src0", 87: "src_c", 88: "index_key", 89: "matrix_a_reuse",
  90: "matrix_b_reuse", 91: "index_key", 92: "index_key", 93: "matrix_a_fmt", 94: "matrix_b_fmt",
  95: "matrix_a_scale", 96: "matrix_b_scale", 97: "matrix_a_scale_fmt", 98: "matrix_b_scale_fmt", 120: "dpp8",
  121: "vdstX", 122: "vdstY", 124: "src0X", 126: "vsrc1X", 128: "src0Y", 130: "vsrc1Y", 131: "vsrc2Y", 132: "src2Y",
  134: "vsrc2X", 135: "src2X", 136: "imm",
};
const UNNAMED = 138;

/** Empty for an operand that plays no part here. LLVM names no SOP1 operand, so their bits tell them apart. */
export function operandName(operand: ProbedOperand): string {
  if (operand.id !== UNNAMED) return OPERAND_NAMES[operand.id] ?? "";
  if (operand.moved?.length === 0) return "";
  return operand.moved !== undefined && operand.moved[0] >= 16 ? "sdst" : "src0";
}

export function wordsOf(probed: Probed): Uint32Array {
  const words = new Uint32Array(probed.bytes / 4);
  for (const bit of probed.setBits) words[bit >> 5] |= 1 << bit;
  return words;
}

export function hasOperand(probed: Probed, name: string): boolean {
  return probed.operands.some((operand) => operandName(operand) === name);
}

export const OperandType = {
  BranchTarget: 4,
  FirstInlineOnly: 27,
  Barrier: 37,
  LastLiteral: 40,
  Modifiers: 45,
} as const;

/** By `OperandType`: operands that take any constant, then those that take inline ones, then trailing literals. */
// deno-fmt-ignore
export const DATA_TYPES: Readonly<Record<number, DataType>> = {
  13: "i32", 14: "u64", 15: "i16", 16: "f32", 17: "f64", 18: "bf16", 19: "f16", 20: "v2bf16", 21: "v2f16",
  22: "v2f16", 23: "v2i16", 24: "v2f16", 25: "v2i32", 26: "v2f32",
  27: "i16", 28: "i32", 29: "u64", 30: "bf16", 31: "f16", 32: "f32", 33: "f64", 34: "v2i16", 35: "v2bf16",
  36: "v2f16", 37: "i32",
  38: "f32", 39: "f16", 40: "f64",
};
/** A packed f16 source that takes a literal but no inline constant. */
export const NO_INLINE_TYPE = 24;
/** One whose inline floats fill both halves. */
export const SPLAT_TYPE = 22;

function run(command: string, args: readonly string[]): string {
  return execFileSync(command, args, { encoding: "utf8", maxBuffer: 1 << 30, stdio: ["ignore", "pipe", "inherit"] });
}

/** Needs `clang-22`, `lld-22` and `llvm-22-dev`. Gives the program's path. */
export function buildProbe(directory: string, source: URL = new URL("probe.cpp", import.meta.url)): string {
  const config = (...args: string[]) => run("llvm-config-22", args).trim().split(/\s+/);
  const program = join(directory, "probe");
  run("clang++-22", [
    ...config("--cxxflags"),
    fileURLToPath(source),
    ...["-o", program, "-fuse-ld=lld", "-Wl,--gc-sections"],
    ...config("--ldflags", "--link-static", "--libs", "amdgpudesc", "amdgpudisassembler", "amdgpuinfo", "amdgpuutils"),
  ]);
  return program;
}

export function runProbe(program: string, processor: string, features: string, candidates: RegExp): Probed[] {
  const output = run(program, [processor, features, candidates.source]);
  return output.trimEnd().split("\n").map((line) => JSON.parse(line));
}
