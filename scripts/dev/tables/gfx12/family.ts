/**
 * The GFX12 processors, for the generator.
 *
 * @module
 */

import { Flow, type ImmediateSyntax, Trait } from "../../../../lib/isa/types.ts";
import type { ByName, Family } from "../family.ts";
import type { Probed } from "../probe.ts";
import { CORRECTIONS } from "./corrections.ts";
import { ENCODINGS, registersOf, SCALE16_PREFIX } from "./encodings.ts";
import { otherModifiers, place, refineOperands } from "./operands.ts";
import { ROLES } from "./roles.ts";

/** Only graphics shaders use these, and their encodings are not in the tables. */
const GRAPHICS = /^(image_|export|v_interp_|ds_(param|direct)_load)/;

/** LLVM pairs these on gfx1250, but AMD's guide has no such opcodes there, and LLVM's own checks on them go wrong. */
const NOT_IN_GFX1250 = /v_dual_dot2acc/;

const SYNTAXES: ByName<ImmediateSyntax> = [
  [/^s_[gs]etreg/, "hwreg"],
  [/^s_sendmsg/, "sendmsg"],
  [/^s_delay_alu$/, "delay"],
  [/^s_wait_alu$/, "depctr"],
  [/^s_waitcnt$/, "waitcnt"],
  [/^s_version$/, "version"],
  [/^s_endpgm$/, "optional"],
];

const FLOWS: ByName<Flow> = [
  [/^s_branch$/, Flow.Branch],
  [/^s_cbranch_/, Flow.ConditionalBranch],
  [/^s_call_/, Flow.Call],
  [/^s_swap_?pc_/, Flow.IndirectCall],
  [/^s_set_?pc_/, Flow.IndirectJump],
  [/^s_add_pc_/, Flow.RelativeJump],
  [/^s_endpgm/, Flow.End],
  [/^s_trap$/, Flow.Trap],
  [/^s_rfe_/, Flow.Leave],
  [/^(s_code_end|v_illegal)$/, Flow.Fault],
];

const TRAITS_BY_NAME: ByName<number> = [
  [/^v_(wmma|swmmac)_(?!ld_scale)/, Trait.Matrix | Trait.CrossLane],
  [/^s_(c?branch|call_|(get|swap|add)_?pc_)|_pc_rel$/, Trait.ReadsPc],
  [/^s_((buffer_)?load_|sendmsg_rtn|get_barrier_state|barrier_(signal_isfirst|leave))/, Trait.LateScalarWrite],
  [/^s_movrel/, Trait.IndexedSgpr],
  [/^v_(mov|swap)rel|_block$/, Trait.IndexedVgpr],
  [/^v_(permlane(?!_idx_gen)|read(first)?lane|wmma_ld_scale)|^ds_(b?permute|swizzle)|_load_tr/, Trait.CrossLane],
  [/^v_cmpx_|^s_.*exec_b/, Trait.WritesExec],
  [/^v_(s_)?(sin|cos|sqrt|rcp|rsq|tanh|exp|log)_/, Trait.Transcendental],
  [/^(s_(cselect|cmov|movrel)|[sv]_(bit)?cmp|v_(dual_)?(mov|cndmask)|v_writelane)/, Trait.NoArithmetic],
  [/^scratch_/, Trait.Private],
  [/^(s_buffer|t?buffer|tensor)_|_addtid_/, Trait.ImplicitAddress],
];

/**
 * LLVM has an opcode for each addressing mode, and for atomics with and without a result. The one with the most
 * operands has every field. A barrier's M0 form has none, as M0 is just another source code.
 */
function generality(probed: Probed): number {
  if (probed.llvmName.includes("_TFE")) return -1;
  return 2 * probed.operands.length + (probed.llvmName.includes("BOTHEN") ? 1 : 0);
}

export const GFX12: Family = {
  generation: 12,
  candidates: /gfx12|^V_ILLEGAL$/,
  features: (waveSize) => `+real-true16,+wavefrontsize${waveSize}`,
  select: (all, processor) =>
    all.filter(({ text }) => !GRAPHICS.test(text) && !(processor === "gfx1250" && NOT_IN_GFX1250.test(text))),
  generality,
  encodings: () => ENCODINGS,
  scale16Prefix: SCALE16_PREFIX,
  registers: registersOf,
  literalFormats: /^(?!VOPD3|VOP3PX2)/,
  place,
  offsetIsOperand: ({ name }) => name.includes("prefetch"),
  refineOperands,
  untyped: /wmma|swmmac|_pk(8|16)_/,
  syntaxes: SYNTAXES,
  otherModifiers,
  memoryOrder: () => "format idxen offen offset offset0 offset1 scale_offset th scope nv tfe".split(" "),
  corrections: CORRECTIONS,
  roles: ROLES,
  flows: FLOWS,
  traits: TRAITS_BY_NAME,
  movesNoData: /prefetch|probe|_inv$|_wb(inv)?$|^ds_(nop|b?permute|swizzle)|^tensor_stop/,
};
