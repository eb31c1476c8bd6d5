/**
 * Every place where the printer or the assembler departs from LLVM 22 on purpose, on GFX12.
 *
 * @module
 */

import type { Opcode } from "../../lib/isa/types.ts";

export interface TextDifference {
  readonly reason: string;
  /** The words of a gfx1250 or gfx950 instruction that shows it. */
  readonly example: string;
  /** Turns our text into LLVM's. */
  translate(text: string, opcode: Opcode, theirs: string): string;
}

// deno-fmt-ignore
const HALF_FLOATS: Record<string, string> = {
  "0.5": "0x3800", "-0.5": "0xb800", "1.0": "0x3c00", "-1.0": "0xbc00", "2.0": "0x4000", "-2.0": "0xc000",
  "4.0": "0x4400", "-4.0": "0xc400", "0.15915494": "0x3118",
};

const INLINE_TEXTS: Record<number, string> = Object.fromEntries([
  ...Array.from({ length: 81 }, (_, n) => [128 + n, String(n <= 64 ? n : 64 - n)]),
  ...Object.keys(HALF_FLOATS).map((text, n) => [240 + n, text]),
]);

export const SIGNED_LITERAL: TextDifference = {
  reason: "LLVM prints a sign-extended literal without its sign, which assembles to another value.",
  example: "d71a00c2 0001e4ff f26ac52f",
  translate: (text, { operands }) =>
    operands.some(({ type }) => type === "i64")
      ? text.replace(/-(0x\w+)/g, (_, digits) => `0x${(2 ** 32 - Number(digits)).toString(16)}`)
      : text,
};

export const INLINE_FLOAT_AS_BITS: TextDifference = {
  reason: "LLVM prints an inline float in a 16-bit integer operand as bits, which assemble to a literal.",
  example: "d76448ef 0001eefa 7a0d28bd",
  translate(text, { name, operands }) {
    let index = 0;
    return text.replace(/(?<=^\S+ |, )[^ ,]+/g, (piece) => {
      const isInteger = operands[index++]?.type === "i16" || /^s_cmp_.*_f16$/.test(name);
      return isInteger ? piece.replace(/-?\d\.\d+/, (float) => HALF_FLOATS[float]) : piece;
    });
  },
};

export const LOSSY_SWIZZLE: TextDifference = {
  reason: "LLVM prints a swizzle even where it assembles to other bits.",
  example: "d8d428f6 630000a8",
  translate: (text, { name }, theirs) =>
    name === "ds_swizzle_b32"
      ? text.replace(/offset:\d+$/, (ours) => /offset:swizzle.*/.exec(theirs)?.[0] ?? ours)
      : text,
};

export const TEXT_DIFFERENCES: readonly TextDifference[] = [
  SIGNED_LITERAL,
  INLINE_FLOAT_AS_BITS,
  {
    reason: "For an atomic's unnamed `th` values LLVM prints a name that drops the return bit, or that it cannot read.",
    example: "ee12c07c 077000c0 438b00ee",
    translate: (text, { name }, theirs) =>
      name.includes("atomic")
        ? text.replace(/th:0x[4-7]/, (ours) => /th:TH_ATOMIC_(0x.|CASCADE_.T)/.exec(theirs)?.[0] ?? ours)
        : text,
  },
  LOSSY_SWIZZLE,
  {
    reason: "LLVM closes the bars of `|src1|` after the VCC operand.",
    example: "02aa76fa ff914013",
    translate: (text, { mnemonic }) =>
      mnemonic === "v_cndmask_b32_dpp" ? text.replace(/\|(, vcc(_lo)?) /, "$1| ") : text,
  },
  {
    reason: "LLVM prints the source code, not the value, of an inline constant in FMAC's three-word DPP forms.",
    example: "d52b009d 7001e6fa 0004cc81",
    translate(text, { name, dpp, format }, theirs) {
      if (!name.startsWith("v_fmac") || dpp === "none" || format !== "VOP3") return text;
      const [, code] = /, [^ ,]*?(0x[89a-f].)\b[^ ,]* /.exec(theirs) ?? [];
      const value = code && INLINE_TEXTS[Number(code)];
      return value ? text.replace(new RegExp(`(, (?:neg\\(|-?\\|)?)${value}([|)]? )`), `$1${code}$2`) : text;
    },
  },
  {
    reason: "In DPP16 forms that keep part of their result, LLVM's disassembler garbles the control, or crashes.",
    example: "d76a02d3 000350fa ff048a1c",
    translate(text, { name, dpp }, theirs) {
      if (dpp !== "dpp16" || !/^v_(cvt_(pk|sr)_(fp8|bf8)|fma_mix(lo|hi))/.test(name)) return text;
      const control = /(\/\*.*\*\/|\S+)(?= row_mask)/;
      return theirs && text.replace(control, control.exec(theirs)![0]);
    },
  },
  {
    reason: "LLVM takes the sources of a scalar f16 compare for integers, so it sees no inline float in a literal.",
    example: "bf58f1ff 00003c00",
    translate: (text, { name }) => /^s_cmp_.*_f16$/.test(name) ? text.replace(/lit\((0x\w{4})\)/g, "$1") : text,
  },
  {
    reason: "LLVM reads an f16 FMAMK or FMAAK constant from 0x80 to 0xff as a source code.",
    example: "70c256f1 00000091",
    translate: (text, { name }, theirs) =>
      /^v_fma[am]k_f16$/.test(name) ? text.replace(/0x[89a-f].\b/g, (ours) => /0x\w+/.exec(theirs)?.[0] ?? ours) : text,
  },
  {
    reason: "LLVM prints two spaces after `tensor_stop`.",
    example: "ee1bc0fc 00680000 00000000",
    translate: (text) => text.replace("tensor_stop ", "tensor_stop  "),
  },
];

export interface AssemblyDifference {
  readonly reason: string;
  /** The words of a gfx1250 or gfx950 instruction that shows it. */
  readonly example: string;
  /** Each side is the words as text, or its complaint. */
  explains(text: string, ours: string, theirs: string): boolean;
}

export const ASSEMBLY_DIFFERENCES: readonly AssemblyDifference[] = [
  {
    reason: "We read a number for `th`, since some values have no name.",
    example: "d0710001 7c740000 441c4818",
    explains: (text, _, theirs) => text.includes("th:0x") && theirs === "expected an identifier",
  },
  {
    reason: "LLVM takes an atomic's value 3 for a load's BYPASS, and rejects it at system scope.",
    example: "ee0f8046 4abc004e b45e35f4",
    explains: (text, _, theirs) =>
      text.includes("TH_ATOMIC_NT_RETURN scope:SCOPE_SYS") && theirs.includes("scope and th"),
  },
  {
    reason: "LLVM rejects the absolute value or negation of a double's literal, which its own disassembler prints.",
    example: "d59700d4 200000ff 0e98b595",
    explains: (text, _, theirs) => /f64.*(\||neg\()0x/.test(text) && theirs === "invalid operand for instruction",
  },
  {
    reason: "LLVM's assembler looks for the result's half in another element of op_sel than its disassembler prints.",
    example: "d5364af3 1803aafa c4051f7b",
    explains: (text, _, theirs) => text.startsWith("v_fmac_f16_e64") && theirs.includes("op_sel operand conflicts"),
  },
  {
    reason: "LLVM assembles the inline float that it prints for v_pk_fmac_f16 to a literal with an empty high half.",
    example: "7819b0f4",
    explains: (text, ours, theirs) =>
      /^v_pk_fmac_f16 v\d+, -?\d\./.test(text) && /^\w{8} \w{8}$/.test(theirs) && /^\w{8}$/.test(ours),
  },
  {
    reason: "LLVM rejects the inline 1/(2*pi) in an i16 or bf16 operand that cannot fall back on a literal.",
    example: "cc6306a0 5be3e59a",
    explains: (text, _, theirs) =>
      /^v_(\w*([iub]16|bf16)|align|ldexp_f16).*0\.159/.test(text) && theirs === "invalid operand for instruction",
  },
  {
    reason: "Beside a move, LLVM folds neg() into a pair's constant and takes the two-word form. We keep the bit.",
    example: "cf20616a 000010b4 2d008ee3",
    explains: (text, ours) => /^v_dual_mov_b32.*neg\(/.test(text) && ours.startsWith("cf"),
  },
  {
    reason: "Operands of two widths may share a short literal. LLVM rejects that, or gives one of them a long one.",
    example: "d6fb8034 03ff06ff d38f5ebb",
    explains: (text, ours, theirs) =>
      /64.*0x\w+,.*0x/.test(text) && /^\w{8}( \w{8})+$/.test(ours) &&
      (theirs.includes("one unique literal") || /^\w{4}(fffe|feff) \w{8} 0{8}$/.test(theirs)),
  },
  {
    reason: "LLVM ignores lit() between the bars of an absolute value.",
    example: "d408116a 4002e4ff 00000020",
    explains: (text, ours, theirs) => text.includes("|lit(") && /^\w{8} \w{8}$/.test(theirs) && ours.length === 26,
  },
  {
    reason: "LLVM cannot read the `-lit()` that it prints.",
    example: "d5335a24 6001ecff 0000003c",
    explains: (text, _, theirs) => text.includes("-lit(") && theirs === "not a valid operand.",
  },
  {
    reason:
      "LLVM rejects op_sel bits on a scalar source of packed f32 math. They are ignored, and real code sets them.",
    example: "cc284000 18002900",
    explains: (text, _, theirs) => /^v_pk_\w+_f32/.test(text) && theirs === "invalid op_sel operand",
  },
  {
    reason: "The guide allows a 64-bit shift one scalar value; LLVM checks that only in some of them.",
    example: "d73d0038 0000f0ff e8a0b453",
    explains: (text, ours) =>
      /^v_(lshrrev_b|ashrrev_i|lshlrev_b)64/.test(text) && ours.includes("only one scalar value"),
  },
];
