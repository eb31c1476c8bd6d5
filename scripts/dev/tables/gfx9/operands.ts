/**
 * Where the operands and the memory modifiers of the CDNA processors are, and what decides their sizes and their
 * register files.
 *
 * @module
 */

import { BankSlot } from "../../../../lib/isa/registers.ts";
import { Accepts, Access, type Format, type Modifier, Sizing } from "../../../../lib/isa/types.ts";
import { type DraftOperand, type Identity, modifier } from "../draft.ts";
import type { Place, Places } from "../family.ts";
import { hasOperand, operandName } from "../probe.ts";
import { hasFlatLdsBit, SOE_BIT } from "./encodings.ts";

const SOP: Places = { sdst: [16, 7], src0: [0, 8], src1: [8, 8] };
const VOP: Places = { vdst: [17, 8], src0: [0, 9], src1: [9, 8] };
const VOP3: Places = { vdst: [0, 8], sdst: [8, 7], src0: [32, 9], src1: [41, 9], src2: [50, 9] };
const FLAT: Places = { vaddr: [32, 8], vdata: [40, 8], saddr: [48, 7], vdst: [56, 8] };
const BUFFER: Places = { vaddr: [32, 8], vdata: [40, 8], srsrc: [48, 5], soffset: [56, 8] };

/** The register fields of the ISA guide's encodings. */
// deno-fmt-ignore
const PLACES: Partial<Record<Format, Places>> = {
  SOP1: SOP, SOP2: SOP, SOPC: SOP, SOPK: SOP,
  SMEM: { sbase: [0, 6], sdst: [6, 7], sdata: [6, 7], soffset: [57, 7] },
  VOP1: VOP, VOP2: VOP, VOPC: VOP, VOP3, VOP3P: VOP3,
  VOP3PX2: { scale_src0: [32, 9], scale_src1: [41, 9], vdst: [64, 8], src0: [96, 9], src1: [105, 9], src2: [114, 9] },
  DS: { addr: [32, 8], data0: [40, 8], data1: [48, 8], vdst: [56, 8] },
  FLAT, GLOBAL: FLAT, SCRATCH: FLAT, MUBUF: BUFFER, MTBUF: BUFFER,
};

const OFFEN = 12;
const SVE = 13;
const CBSZ = 8;
const BLGP = 61;
const DST_SEL = 40;
/** By operand, the bit that makes it an AGPR in a matrix instruction, and a scalar in an SDWA form. */
const MATRIX_ACC: Readonly<Record<string, number>> = { vdst: 15, src0: 59, src1: 60, src2: 15 };
const SDWA_SCALAR: Readonly<Record<string, number>> = { sdst: 47, src0: 55, src1: 63 };

const isBuffer = ({ format }: Identity): boolean => format === "MUBUF" || format === "MTBUF";
/** Where the instruction proper starts, after any prefix. */
const bodyOf = ({ format }: Identity): number => format === "VOP3PX2" ? 64 : 0;
/** `glc` or `sc0`, which also makes an atomic return. */
const coherentBit = (row: Identity): number => isBuffer(row) ? 14 : 16;

export function place(row: Identity, name: string): Place | undefined {
  if ((row.isDpp || row.isSdwa) && name === "src0") return [32, 8];
  if (row.isSdwa && name === "sdst") return [40, 7];
  if (row.format === "VOP3" && name === "sdst" && row.name.startsWith("v_cmp")) return VOP3.vdst;
  // Without SOE, the offset field names the register.
  if (row.format === "SMEM" && name === "soffset" && !row.probed.setBits.includes(SOE_BIT)) return [32, 7];
  if (row.name.startsWith("ds_gws_")) return PLACES.DS!.addr;
  return PLACES[row.format]?.[name];
}

function sizing(row: Identity, { name, access }: DraftOperand): readonly [sizing: Sizing, sizedBy: number] | undefined {
  const [saddr] = FLAT.saddr;
  if (name === "saddr") return [Sizing.UnlessOff, saddr];
  if (name === "vaddr" && isBuffer(row)) return [Sizing.BufferAddress, OFFEN];
  if (name === "vaddr" && row.format === "GLOBAL") return [Sizing.WiderIfOff, saddr];
  if (name === "vaddr" && row.format === "SCRATCH") {
    return hasFlatLdsBit(row.processor) ? [Sizing.OnlyIfOff, saddr] : [Sizing.Sve, SVE];
  }
  if (row.name.includes("_atomic_")) {
    if (name === "vdst") return [Sizing.Returned, coherentBit(row)];
    if (name === "sdata" || (name === "vdata" && isBuffer(row))) return [Sizing.ReturnedInPlace, coherentBit(row)];
  }
  if (row.name.endsWith("_f8f6f4") && /^src[01]$/.test(name)) {
    return [Sizing.MfmaFormat, bodyOf(row) + (name === "src0" ? CBSZ : BLGP)];
  }
  const isSelected = name === "vdst" && access === Access.Write && hasOperand(row.probed, "dst_sel");
  return isSelected && !row.name.includes("fmac") ? [Sizing.SdwaResult, DST_SEL] : undefined;
}

function accumulatorBit(row: Identity, name: string): number | undefined {
  if (/^v_(mfma(?!_ld_)|smfmac)/.test(row.name)) {
    const isIndex = name === "src2" && row.name.startsWith("v_smfmac");
    return name in MATRIX_ACC && !isIndex ? bodyOf(row) + MATRIX_ACC[name] : undefined;
  }
  if (/^[SV]OP/.test(row.format) || !/^(vdst|vdata|data[01])$/.test(name)) return undefined;
  return row.format === "DS" ? 25 : 55;
}

export function refineOperands(row: Identity, operands: DraftOperand[]): void {
  // On gfx90a a scratch address is a VGPR or an SGPR, so no opcode of LLVM's has both.
  if (row.format === "SCRATCH" && !hasOperand(row.probed, "saddr")) {
    const [shift, width] = FLAT.saddr;
    const address = operands.find(({ name }) => name === "vaddr")!;
    const accepts = Accepts.Sgpr | Accepts.M0;
    operands.push({ ...address, name: "saddr", shift, width, kind: "scalar", slot: BankSlot.None, accepts });
  }
  for (const operand of operands) {
    [operand.sizing, operand.sizedBy] = sizing(row, operand) ?? [Sizing.Fixed];
    if (operand.sizing === Sizing.WiderIfOff) operand.words = 2;
    if (operand.sizing === Sizing.SdwaResult) operand.access |= Access.Read | Access.Partial;
    operand.accepts &= ~Accepts.Null;
    if (!/^[SV]OP[12C]$/.test(row.format)) operand.accepts &= ~Accepts.Literal;
    operand.acc = accumulatorBit(row, operand.name);
    if (operand.acc !== undefined) operand.accepts |= Accepts.Agpr;
    if (row.isSdwa && operand.kind !== "vcc") operand.isScalar = SDWA_SCALAR[operand.name];
  }
}

function cachePolicy(row: Identity): Modifier[] {
  const bits = row.probed.operands.find((operand) => operandName(operand) === "cpol")?.valueBits;
  if (bits === undefined) return [];
  const isOld = row.processor === "gfx90a";
  const [glc, slc, scc] = isOld || row.format === "SMEM" ? ["glc", "slc", "scc"] : ["sc0", "nt", "sc1"];
  // LLVM encodes the bits, but its printer shows them only where the text has a place for them.
  if (!row.probed.fullText.includes(` ${glc}`)) return [];
  // LLVM fixes the first bit in an atomic, where it tells two of its opcodes apart.
  return [modifier(glc, [coherentBit(row)]), modifier(slc, bits[1]), modifier(scc, bits[4])]
    .filter((found) => found.bits.length > 0);
}

/** A scaled MFMA's `op_sel` and `op_sel_hi` pick a byte of each scale. */
function scaleSelectors(operands: readonly DraftOperand[]): Modifier[] {
  const scales = operands.filter(({ name }) => name.startsWith("scale_src"));
  return ([["op_sel", "opSel", 11], ["op_sel_hi", "opSelHigh", 59]] as const).map(([name, member, first]) => {
    scales.forEach((scale, index) => scale[member] = first + index);
    return {
      ...modifier(name, [first, first + 1]),
      elements: [first, first + 1, -1],
      isAlwaysWritten: name === "op_sel_hi" || undefined,
    };
  });
}

export function otherModifiers(row: Identity, operands: readonly DraftOperand[]): Modifier[] {
  if (row.format === "VOP3PX2") return scaleSelectors(operands);
  const modifiers = cachePolicy(row);
  if (operands.some(({ sizing }) => sizing === Sizing.BufferAddress)) {
    modifiers.push(modifier("offen", [OFFEN]), modifier("idxen", [OFFEN + 1]));
  }
  for (const name of ["lds", "gds"]) if (row.probed.text.includes(` ${name}`)) modifiers.push(modifier(name, []));
  return modifiers;
}
