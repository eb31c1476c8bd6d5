/**
 * Merges LLVM's opcodes into table rows, and classifies each row.
 *
 * @module
 */

import { EXEC_LO, M0, SCC, VCC_LO } from "../../../lib/isa/registers.ts";
import { Variant } from "../../../lib/isa/schema.ts";
import { Access, Flow, type ImplicitUse, Trait } from "../../../lib/isa/types.ts";
import { CORRECTIONS } from "./corrections.ts";
import type { Draft, Identity } from "./draft.ts";
import { ENCODINGS, SCALE16_PREFIX } from "./gfx12.ts";
import { modifiersOf } from "./modifiers.ts";
import { completeTypes, operandsOf } from "./operands.ts";
import type { Probed } from "./probe.ts";

/** Only graphics shaders use these, and their encodings are not in the tables. */
const GRAPHICS = /^(image_|export|v_interp_|ds_(param|direct)_load)/;

/** LLVM pairs these on gfx1250, but AMD's guide has no such opcodes there, and LLVM's own checks on them go wrong. */
const NOT_IN_GFX1250 = /v_dual_dot2acc/;

export function wordsOf(probed: Probed): Uint32Array {
  const words = new Uint32Array(probed.bytes / 4);
  for (const bit of probed.setBits) words[bit >> 5] |= 1 << bit;
  return words;
}

function identify(probed: Probed, processor: string, waveSize: number): Identity {
  const words = wordsOf(probed);
  const isScaled = words.length === 4;
  const top = words[0] >>> 23;
  const encoding = ENCODINGS.find((e) => isScaled ? e.format === "VOP3PX2" : e.firstTop <= top && top <= e.lastTop);
  if (encoding === undefined) throw new Error(`${probed.llvmName} has no known format`);
  const { format, opcodeShift, opcodeWidth } = encoding;
  const mnemonic = probed.text.split(" :: ").map((half) => half.split(" ")[0]).join(" :: ");
  const name = mnemonic.replace(/(_e32|_e64)?(_dpp)?$/, "");
  const isDpp = probed.llvmName.includes("_dpp");
  let variant: number = isDpp ? (probed.llvmName.includes("_dpp8") ? Variant.Dpp8 : Variant.Dpp16) : Variant.Plain;
  if (isScaled && (words[0] >>> 16 & 255) === SCALE16_PREFIX) variant = Variant.Scale16;
  const code = words[opcodeShift >> 5] >>> opcodeShift & (1 << opcodeWidth) - 1;
  return { probed, name, suffix: mnemonic.slice(name.length), format, code, variant, isDpp, processor, waveSize };
}

/**
 * LLVM has an opcode for each addressing mode, and for atomics with and without a result. The one with the most
 * operands has every field. A barrier's M0 form has none, as M0 is just another source code.
 */
function generality({ probed }: Identity): number {
  if (probed.llvmName.includes("_TFE")) return -1;
  return 2 * probed.operands.length + (probed.llvmName.includes("BOTHEN") ? 1 : 0);
}

function implicitUses({ probed, waveSize }: Identity): ImplicitUse[] {
  const registers = { VCC: VCC_LO, SCC, M0, EXEC: EXEC_LO };
  return Object.entries(registers).map(([name, first]) => ({
    first,
    // LLVM names the whole pair in either wave size.
    count: first === VCC_LO || first === EXEC_LO ? waveSize / 32 : 1,
    access: (probed.uses.includes(name) ? Access.Read : 0) | (probed.defines.includes(name) ? Access.Write : 0),
  })).filter(({ access }) => access !== 0);
}

/** Sorted by name, and within a name the plain encodings first, the shortest first. */
export function draftRows(all: readonly Probed[], processor: string, waveSize: number): Draft[] {
  const chosen = new Map<string, Identity>();
  for (const probed of all) {
    if (GRAPHICS.test(probed.text) || (processor === "gfx1250" && NOT_IN_GFX1250.test(probed.text))) continue;
    const row = identify(probed, processor, waveSize);
    const key = `${row.format} ${row.code} ${row.variant}`;
    const rival = chosen.get(key);
    if (rival !== undefined && rival.name !== row.name) {
      throw new Error(`${rival.name} and ${row.name} are both ${key}`);
    }
    if (rival === undefined || generality(row) > generality(rival)) chosen.set(key, row);
  }

  const anyTuple = !all.some(({ operands }) => operands.some((operand) => operand.class?.endsWith("Align2")));
  const rows = [...chosen.values()].map((row): Draft => {
    const operands = operandsOf(row, anyTuple);
    return { ...row, operands, modifiers: modifiersOf(row, operands), implicit: implicitUses(row) };
  });
  const order = (row: Draft) =>
    (row.isDpp ? 100 : 0) + 4 * row.probed.bytes + (row.format === "VOPD3" ? 1 : 0) + row.variant;
  rows.sort((a, b) => a.name === b.name ? order(a) - order(b) : a.name < b.name ? -1 : 1);

  const widest = new Map(rows.filter((row) => /^VOP3/.test(row.format) && !row.isDpp).map((row) => [row.name, row]));
  for (const row of rows) {
    completeTypes(row, row.operands, widest.get(row.name)?.operands ?? []);
    for (const { names, apply } of CORRECTIONS) {
      if (row.name.split(" :: ").some((half) => names.test(half))) apply(row);
    }
  }
  return rows;
}

const FLOWS: readonly (readonly [RegExp, Flow])[] = [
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

export function flowOf(row: Draft): Flow {
  return FLOWS.find(([names]) => names.test(row.name))?.[1] ?? Flow.Next;
}

const TRAITS_BY_FORMAT: readonly (readonly [RegExp, number])[] = [
  [/^SOP/, Trait.Salu],
  [/^VOP/, Trait.Valu],
  [/^SMEM/, Trait.Smem],
  [/^DS/, Trait.Lds],
  [/^VIMAGE/, Trait.Tensor],
  [/./, Trait.Vmem],
];

const TRAITS_BY_NAME: readonly (readonly [RegExp, number])[] = [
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

/** LLVM marks these as loads or stores only to keep them in order. */
const MOVES_NO_DATA = /prefetch|probe|_inv$|_wb(inv)?$|^ds_(nop|b?permute|swizzle)|^tensor_stop/;

export function traitsOf(row: Draft): number {
  let traits = TRAITS_BY_FORMAT.find(([formats]) => formats.test(row.format))![1];
  if (!(traits & (Trait.Salu | Trait.Valu)) && !MOVES_NO_DATA.test(row.name)) {
    traits |= (row.probed.loads ? Trait.Loads : 0) | (row.probed.stores ? Trait.Stores : 0);
  }
  for (const [names, bits] of TRAITS_BY_NAME) if (names.test(row.name)) traits |= bits;
  return row.isDpp ? traits | Trait.CrossLane : traits;
}
