/**
 * The CDNA processors, for the generator.
 *
 * @module
 */

import { Flow, type ImmediateSyntax, Trait } from "../../../../lib/isa/types.ts";
import type { Identity } from "../draft.ts";
import type { ByName, Family } from "../family.ts";
import { hasOperand, type Probed } from "../probe.ts";
import { CORRECTIONS } from "./corrections.ts";
import { encodingsOf, REGISTERS, SOE_BIT } from "./encodings.ts";
import { otherModifiers, place, refineOperands } from "./operands.ts";
import { ROLES } from "./roles.ts";

/** Images are not in the tables. The others differ from another opcode only in a bit that the row has a field for. */
const LEFT_OUT = /^IMAGE_|_agpr_|_acd$|^S_.*_RTN/;

const SYNTAXES: ByName<ImmediateSyntax> = [
  [/^s_[gs]etreg/, "hwreg"],
  [/^s_sendmsg/, "sendmsg"],
  [/^s_waitcnt$/, "waitcnt"],
  [/^s_set_gpr_idx_/, "gpr_idx"],
  [/^s_endpgm$/, "optional"],
];

const FLOWS: ByName<Flow> = [
  [/^s_branch$/, Flow.Branch],
  // A fork keeps addresses on a stack of SGPRs, and a join goes to one of them.
  [/^s_(rfe_|cbranch_(._fork|join))/, Flow.Leave],
  [/^s_cbranch_/, Flow.ConditionalBranch],
  [/^s_call_/, Flow.Call],
  [/^s_swappc_/, Flow.IndirectCall],
  [/^s_setpc_/, Flow.IndirectJump],
  [/^s_endpgm/, Flow.End],
  [/^s_trap$/, Flow.Trap],
];

const TRAITS: ByName<number> = [
  [/^v_(mfma|smfmac)_(?!ld_scale)/, Trait.Matrix | Trait.CrossLane],
  [/^s_(c?branch|call_|(get|swap)pc_)/, Trait.ReadsPc],
  [/^s_((buffer_|scratch_)?(load|atomic)_|mem(real)?time)/, Trait.LateScalarWrite],
  [/^s_movrel/, Trait.IndexedSgpr],
  [/^v_(permlane|read(first)?lane|mfma_ld_scale)|^ds_(b?permute|swizzle|read_.*_tr_)/, Trait.CrossLane],
  [/^v_cmpx_|^s_.*exec_b|^s_cbranch_(._fork|join)/, Trait.WritesExec],
  [/^v_(sin|cos|sqrt|rcp|rsq|exp|log)_/, Trait.Transcendental],
  [/^(s_(cselect|cmov|movrel)|[sv]_(bit)?cmp|v_(mov|cndmask|accvgpr|writelane))/, Trait.NoArithmetic],
  [/^scratch_/, Trait.Private],
  [/^(s_buffer|s_scratch|t?buffer)_|_addtid_/, Trait.ImplicitAddress],
];

/** LLVM keeps a GWS instruction's register, which must be even, as a pair. */
function withSingleData(probed: Probed): Probed {
  const operands = probed.operands.map((operand) => ({
    ...operand,
    size: 32,
    text: operand.text?.replace(/\[(\d+).*/, "$1"),
  }));
  return { ...probed, operands };
}

/** LLVM ignores SOE in a scalar memory instruction that has no address, so such an instruction gets a row for each setting. */
function withUnusedSoe(probed: Probed): Probed[] {
  const hasNoAddress = /^s_(dcache_(inv|wb)|mem(real)?time)/.test(probed.text);
  return hasNoAddress ? [probed, { ...probed, setBits: [...probed.setBits, SOE_BIT] }] : [probed];
}

/** The opcode with the most operands has every field. Of two with as many, the one with a VGPR address is better. */
function generality(probed: Probed): number {
  return 4 * probed.operands.length + Number(hasOperand(probed, "vaddr")) + Number(probed.llvmName.includes("BOTHEN"));
}

function memoryOrder({ name }: Identity): string[] {
  const flags = name === "buffer_store_lds_dword" ? "lds glc slc scc" : "glc slc scc sc0 nt sc1 lds gds";
  return `format idxen offen offset offset0 offset1 ${flags}`.split(" ");
}

export const GFX9: Family = {
  generation: 9,
  candidates: /_(vi|gfx9[0-9a-z]*)(_|$)/,
  features: () => "+wavefrontsize64",
  select: (all) =>
    all.filter(({ llvmName }) => !LEFT_OUT.test(llvmName))
      .map((probed) => probed.llvmName.startsWith("DS_GWS") ? withSingleData(probed) : probed).flatMap(withUnusedSoe),
  generality,
  encodings: encodingsOf,
  registers: () => REGISTERS,
  literalFormats: /^[SV]OP[12CK]$/,
  place,
  offsetIsOperand: ({ probed }) => !hasOperand(probed, "soffset"),
  refineOperands,
  untyped: /mfma|pk(16|32)_/,
  syntaxes: SYNTAXES,
  otherModifiers,
  memoryOrder,
  corrections: CORRECTIONS,
  roles: ROLES,
  flows: FLOWS,
  traits: TRAITS,
  isLdsDma: ({ probed }) => probed.llvmName.includes("_LDS_"),
  movesNoData: /probe|dcache|^buffer_(inv|wb)|^ds_(nop|b?permute|swizzle|gws_)/,
};
