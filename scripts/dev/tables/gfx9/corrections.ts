/**
 * Where the tables of the CDNA processors depart from LLVM, and why. Every partial write of a vector register also
 * counts as a read of it.
 *
 * @module
 */

import { BankSlot, EXEC_LO, FLAT_SCRATCH_LO, M0, SCC, VCC_LO } from "../../../../lib/isa/registers.ts";
import { Access } from "../../../../lib/isa/types.ts";
import { change, type Correction, implicit } from "../corrections.ts";
import { REGISTERS } from "./encodings.ts";

const { Read, Write, Partial } = Access;
const Merge = Read | Write | Partial;
const FORK_OR_JOIN = /^s_cbranch_(._fork|join)$/;

export const CORRECTIONS: readonly Correction[] = [
  change(/^s_cmovk?_/, /^sdst$/, { access: Write | Partial }, "It writes only if SCC is set."),
  change(/^s_bitset/, /^sdst$/, { access: Read | Write }, "It changes one bit of the old value."),
  change(/^s_movreld/, /^sdst$/, { access: Write | Partial }, "M0 selects the register that is written."),
  change(/_atomic_(?!cmpswap)/, /^sdata$/, { access: Read | Write }, "The old value replaces the data."),
  change(/^buffer_atomic_(?!cmpswap)/, /^vdata$/, { access: Read | Write }, "The old value replaces the data."),
  change(/^(s|s_buffer|buffer)_atomic_cmpswap/, /^[sv]data$/, { access: Merge }, "It returns into the first half."),
  change(/_(load|read)_.*d16/, /^vd(st|ata)$/, { access: Merge }, "SRAMECC decides whether the other half survives."),
  change(/^v_permlane\d+_swap/, /./, { access: Merge }, "Each operand gives half of its lanes away."),
  change(/^v_pk_fmac_f16$/, /^vdst$/, { access: Read | Write }, "LLVM does not list its accumulator."),
  change(/^v_cvt_pkaccum/, /^vdst$/, { access: Merge }, "It replaces one byte of its result."),
  change(
    /^v_((mac|mad[am]k|(mad|fma|div_fixup)(_legacy)?|m(in|ax|ed)3|bitop3)_[fiub]16|(add|sub)_i16|(ashr|sat)_pk_.*)$/,
    /^vdst$/,
    { access: Merge },
    "Its result has 16 bits. Most such operations of VOP1 and VOP2 zero the other half; these keep it, or may.",
  ),
  change(
    /^v_cvt_(sr_|pk_[fb][pf]8_|scalef32_(f16_|sr_(pk_fp4|[fb][pf]8)_|pk_([fb][pf]8|fp4)_))/,
    /^vdst$/,
    { access: Merge },
    "`op_sel` picks the byte or the half that it writes.",
  ),
  change(/^v_(mad|fma)mk_/, /^src1/, { slot: BankSlot.Src2 }, "Its second VGPR is the addend."),
  change(/^v_mfma_ld_scale/, /^src/, { slot: BankSlot.None }, "As in the scaled instruction that it is half of."),

  change(
    /^v_cvt_(sr_|scalef32_(sr_)?)?(pk_)?(fp8|bf8|fp4|u8)_/,
    /^vdst$/,
    { type: "i32" },
    "The type in its name is the source's.",
  ),
  change(/^v_cvt_pkaccum/, /^vdst$/, { type: "i32" }, "The type in its name is the source's."),
  change(/^v_mad[am]k_f16$/, /^src1$/, { type: "f16" }, "It has no wider encoding to take the type from."),
  change(/^v_mfma_(scale_)?f32_/, /^src2$/, { type: "f32" }, "LLVM types C by the inputs."),
  change(/^v_mfma_i32_/, /^src2$/, { type: "i32" }, "LLVM types C by the inputs."),
  {
    names: /^v_(?!.*(pk|pack|dot|sad|mfma|sr_[fb][pf]8))/,
    reason: "LLVM gives a 16-bit result a whole register, so only the name tells its type.",
    apply(row) {
      const [, kind, bits] = /_(bf|[fiub])(16|32|64)(?=_|$)/.exec(row.name) ?? [];
      const result = row.operands.find(({ name }) => name === "vdst");
      if (bits === "16" && result !== undefined) result.type = kind === "f" ? "f16" : kind === "bf" ? "bf16" : "i16";
    },
  },

  implicit(/^s_set_gpr_idx_(on|idx|mode)$/, M0, Merge, "It replaces only some bits of M0."),
  implicit(/^s_setvskip$/, SCC, 0, "It has a comparison's format, but leaves SCC alone."),
  implicit(/^ds_(?!gws_|append|consume|.*addtid)/, M0, 0, "M0 bounds LDS only before GFX9; compilers leave it unset."),
  implicit(/^scratch_load_/, FLAT_SCRATCH_LO, Read, "LLVM leaves it out of the loads into LDS.", 2),
  implicit(FORK_OR_JOIN, 0, Merge, "MODE selects the SGPRs that hold the branch stack.", REGISTERS.sgprCount),
  implicit(FORK_OR_JOIN, EXEC_LO, Merge, "It runs the two sides of a branch under their own masks."),
  {
    names: /^v_cmp/,
    reason: "An SDWA comparison names its result, which need not be VCC.",
    apply(row) {
      if (row.isSdwa) implicit(/./, VCC_LO, 0, "").apply(row);
    },
  },
  {
    names: /^v_.*_co_/,
    reason: "The guide does not say what DPP's row and bank masks leave in a lane mask.",
    apply(row) {
      if (!row.isDpp) return;
      for (const operand of row.operands) if (operand.name === "sdst") operand.access |= Partial;
      row.implicit = row.implicit.map((use) => use.access & Write ? { ...use, access: use.access | Partial } : use);
    },
  },
  {
    names: /^v_/,
    reason: "The hardware merges a partial result with the old value, so wait states and waits apply as to a source.",
    apply(row) {
      for (const operand of row.operands) {
        if (operand.name === "vdst" && operand.access & Partial) operand.access = Merge;
      }
    },
  },
];
