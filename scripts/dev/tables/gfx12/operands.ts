/**
 * Where the operands and the memory modifiers of the GFX12 processors are, and what decides their sizes.
 *
 * @module
 */

import { BankSlot } from "../../../../lib/isa/registers.ts";
import { Accepts, type Format, type Modifier, Sizing } from "../../../../lib/isa/types.ts";
import { type DraftOperand, type Identity, modifier } from "../draft.ts";
import type { Place, Places } from "../family.ts";
import { hasOperand, operandName } from "../probe.ts";

const SOP: Places = { sdst: [16, 7], src0: [0, 8], src1: [8, 8] };
const VOP: Places = { vdst: [17, 8], src0: [0, 9], src1: [9, 8] };
const VOP3: Places = { vdst: [0, 8], sdst: [8, 7], src0: [32, 9], src1: [41, 9], src2: [50, 9] };
const FLAT: Places = { saddr: [0, 7], vdst: [32, 8], vdata: [55, 8], vaddr: [64, 8] };

/** The register fields of the ISA guide's encodings. */
// deno-fmt-ignore
const PLACES: Partial<Record<Format, Places>> = {
  SOP1: SOP, SOP2: SOP, SOPC: SOP, SOPK: SOP, SOPP: {},
  SMEM: { sbase: [0, 6], sdst: [6, 7], soffset: [57, 7] },
  VOP1: VOP, VOP2: VOP, VOPC: VOP, VOP3, VOP3P: VOP3,
  VOP3PX2: { scale_src0: [32, 9], scale_src1: [41, 9], vdst: [64, 8], src0: [96, 9], src1: [105, 9], src2: [114, 9] },
  VOPD: { src0X: [0, 9], vsrc1X: [9, 8], src0Y: [32, 9], vsrc1Y: [41, 8], vdstY: [49, 7], vdstX: [56, 8] },
  VOPD3: {
    src0X: [0, 9], vsrc1X: [48, 8], vsrc2X: [56, 8], vdstX: [64, 8],
    src0Y: [32, 9], vsrc1Y: [72, 8], vsrc2Y: [80, 8], vdstY: [88, 8],
  },
  DS: { addr: [32, 8], data0: [40, 8], data1: [48, 8], vdst: [56, 8] },
  VFLAT: FLAT, VGLOBAL: FLAT, VSCRATCH: FLAT,
  VBUFFER: { soffset: [0, 7], vdata: [32, 8], srsrc: [41, 7], vaddr: [64, 8] },
  VIMAGE: { vaddr0: [64, 7], vaddr1: [72, 7], vaddr2: [80, 7], vaddr3: [88, 7] },
};

const TFE = 22;
const SVE = 49;
const RETURNS = 52;
const OFFEN = 62;

export function place(row: Identity, name: string): Place | undefined {
  if (row.isDpp && name === "src0") return [row.format.startsWith("VOP3") ? 64 : 32, 8];
  if (row.format === "VOP3" && name === "sdst" && row.name.startsWith("v_cmp")) return VOP3.vdst;
  return PLACES[row.format]?.[name];
}

function sizing(row: Identity, name: string): readonly [sizing: Sizing, sizedBy: number] | undefined {
  const isAtomic = row.name.includes("_atomic_");
  const body = row.format === "VOP3PX2" ? 64 : 0;
  if (row.format === "VBUFFER") {
    if (name === "vaddr") return [Sizing.BufferAddress, OFFEN];
    if (name === "vdata" && isAtomic) return [Sizing.ReturnedInPlace, RETURNS];
    if (name === "vdata" && row.name.startsWith("buffer_load")) return [Sizing.Tfe, TFE];
  } else if (name === "vaddr") {
    if (row.format === "VSCRATCH") return [Sizing.Sve, SVE];
    return hasOperand(row.probed, "saddr") ? [Sizing.Saddr, FLAT.saddr[0]] : undefined;
  }
  if (name === "vdst" && isAtomic && row.format !== "DS") return [Sizing.Returned, RETURNS];
  if (name === "src0" && hasOperand(row.probed, "matrix_a_fmt")) return [Sizing.MatrixA, body + 11];
  if (name === "src1" && hasOperand(row.probed, "matrix_b_fmt")) return [Sizing.MatrixB, body + 59];
  return undefined;
}

export function refineOperands(row: Identity, operands: DraftOperand[]): void {
  for (const operand of operands) {
    [operand.sizing, operand.sizedBy] = sizing(row, operand.name) ?? [Sizing.Fixed];
    if (operand.sizing === Sizing.Saddr) operand.words = 2;
    if (row.format === "VBUFFER" && operand.name === "vdata") operand.slot = BankSlot.Dst;
    if (/^(saddr|vaddr[23])$/.test(operand.name)) operand.accepts |= Accepts.Null;
  }
}

function cachePolicy(row: Identity, bits: readonly (readonly number[])[]): Modifier[] {
  const isAtomic = row.name.includes("_atomic_");
  const isStore = row.name.includes("store") || (row.probed.stores && !row.probed.loads);
  const policy = isAtomic ? "atomic" : isStore ? "store" : "load";
  const takesScale = /^(s_load|(flat|global|scratch|cluster)_(load|store|atomic|prefetch))/.test(row.name) &&
    !row.name.includes("addtid");
  const found: Modifier[] = [
    // LLVM fixes the lowest bit in an atomic, where it tells two of its opcodes apart.
    { ...modifier("th", [bits[1][0] - 1, ...bits[1], ...bits[2]]), policy },
    modifier("scope", [...bits[3], ...bits[4]]),
    modifier("nv", bits[5]),
    modifier("scale_offset", takesScale ? bits[11] : []),
  ];
  // LLVM encodes the last two on every processor, but its assembler takes them only on gfx1250.
  return found.slice(0, row.processor === "gfx1250" ? 4 : 2).filter(({ bits }) => bits.length > 0);
}

export function otherModifiers(row: Identity, operands: readonly DraftOperand[]): Modifier[] {
  const policy = row.probed.operands.find((operand) => operandName(operand) === "cpol")?.valueBits;
  const modifiers = policy === undefined ? [] : cachePolicy(row, policy);
  if (row.format === "VBUFFER") modifiers.push(modifier("offen", [OFFEN]), modifier("idxen", [OFFEN + 1]));
  if (operands.some(({ sizing }) => sizing === Sizing.Tfe)) modifiers.push(modifier("tfe", [TFE]));
  return modifiers;
}
