/**
 * Where the tables of the GFX12 processors depart from LLVM, and why.
 *
 * @module
 */

import { BankSlot, EXEC_LO, M0, SCC, VCC_LO } from "../../../../lib/isa/registers.ts";
import { Access } from "../../../../lib/isa/types.ts";
import { change, type Correction, implicit } from "../corrections.ts";

const { Read, Write, Partial } = Access;

export const CORRECTIONS: readonly Correction[] = [
  change(/^s_cmovk?_/, /^sdst$/, { access: Write | Partial }, "It writes only if SCC is set."),
  change(/^s_bitset/, /^sdst$/, { access: Read | Write }, "It changes one bit of the old value."),
  change(
    /^(s_(?!cmp|fmac|cvt).*_f16|s_cvt_f16_f32|v_s_.*_f16)$/,
    /^[sv]dst$/,
    { access: Write | Partial },
    "The guide zeroes the high half in its prose but not in its pseudocode, so a 16-bit result kills nothing.",
  ),
  change(/^s_fmac_f16$/, /^sdst$/, { access: Read | Write | Partial }, "A 16-bit accumulator."),
  change(/^s_movrels?d/, /^sdst$/, { access: Write | Partial }, "M0 selects the register that is written."),
  change(/^v_movrels?d/, /^vdst$/, { access: Write | Partial }, "M0 selects the register that is written."),
  change(/^v_swaprel/, /./, { access: Read | Write | Partial }, "M0 selects both registers."),
  change(/^v_permlane16_swap/, /./, { access: Read | Write | Partial }, "Each operand gives half of its lanes away."),
  change(/^v_pk_fmac_f16$/, /^vdst$/, { access: Read | Write }, "LLVM does not list its accumulator."),
  change(/^v_ashr_pk_/, /^vdst$/, { access: Write | Partial }, "The result has 16 bits."),
  change(/_load_.*d16/, /^vd(st|ata)$/, { access: Write | Partial }, "It may fill only half of a register."),
  change(/_load_block$/, /^vdst$/, { access: Write | Partial }, "M0 masks the registers that are loaded."),
  change(/^buffer_atomic_(?!cmpswap)/, /^vdata$/, { access: Read | Write }, "The old value replaces the data."),
  change(/^buffer_atomic_cmpswap/, /^vdata$/, { access: Read | Write | Partial }, "It returns into the first half."),
  change(/^v_(dual_)?fmamk_/, /^v?src1/, { slot: BankSlot.Src2 }, "Its second VGPR is the addend."),
  change(/^v_wmma_ld_scale/, /^src/, { slot: BankSlot.None }, "Scales are always in bank 0."),

  change(/^s_(?!cvt_hi).*_f16$/, /^src/, { type: "f16" }, "LLVM gives some scalar floats an integer type."),
  change(/^s_.*_f32$/, /^src/, { type: "f32" }, "LLVM gives some scalar floats an integer type."),
  change(/^v_wmma.*_f4$/, /^src2$/, { type: "f32" }, "LLVM gives its C operand an integer type."),
  change(/^v_cvt_pk_(fp8|bf8)_/, /^vdst$/, { type: "i16" }, "The type in its name is the source's."),
  change(/^v_cvt_(sr_(fp8|bf8)|pk_u8)_/, /^vdst$/, { type: "i32" }, "The type in its name is the source's."),

  implicit(/^s_.*exec_b32$/, EXEC_LO, Read | Write, "It touches only the low half, in any wave size.", 1),
  implicit(/^s_.*exec_b64$/, EXEC_LO, Read | Write, "It touches both halves, in any wave size.", 2),
  implicit(
    /^s_barrier_(signal_isfirst|leave)$/,
    SCC,
    Write | Partial,
    "SCC arrives later, so the old value can still be read until the wait.",
  ),
  implicit(/^s_barrier_init$/, M0, Read, "M0 holds the member count even when a constant names the barrier."),
  implicit(/^s_sendmsg_rtn/, M0, Read, "A message's payload is in M0."),
  {
    names: /^v_(cmp_|.*_co_)/,
    reason: "The guide does not say what DPP's row and bank masks leave in a lane mask.",
    apply(row) {
      if (!row.isDpp) return;
      for (const operand of row.operands) if (operand.name === "sdst") operand.access |= Partial;
      row.implicit = row.implicit.map((use) => use.access & Write ? { ...use, access: use.access | Partial } : use);
    },
  },
  {
    names: /^v_dual_/,
    reason: "Only the two-word form of cndmask reads VCC; the three-word form names its mask.",
    apply(row) {
      const readsVcc = row.format === "VOPD" && row.name.includes("cndmask");
      implicit(/./, VCC_LO, readsVcc ? Read : 0, "").apply(row);
    },
  },
];
