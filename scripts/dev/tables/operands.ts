/**
 * Turns LLVM's operand lists into ours: one entry per operand in the text, with its field, type and access.
 *
 * @module
 */

import { BankSlot } from "../../../lib/isa/registers.ts";
import { Accepts, Access, type DataType, type Format, type ImmediateSyntax, Sizing } from "../../../lib/isa/types.ts";
import { type DraftOperand, type Identity, tokens } from "./draft.ts";
import { DATA_TYPES, NO_INLINE_TYPE, operandName, OperandType, type ProbedOperand, SPLAT_TYPE } from "./probe.ts";

type Places = Readonly<Record<string, readonly [shift: number, width: number]>>;

const SOP: Places = { sdst: [16, 7], src0: [0, 8], src1: [8, 8] };
const VOP: Places = { vdst: [17, 8], src0: [0, 9], src1: [9, 8] };
const VOP3: Places = { vdst: [0, 8], sdst: [8, 7], src0: [32, 9], src1: [41, 9], src2: [50, 9] };
const FLAT: Places = { saddr: [0, 7], vdst: [32, 8], vdata: [55, 8], vaddr: [64, 8] };

/** The register fields of the ISA guide's encodings. */
// deno-fmt-ignore
const PLACES: Readonly<Record<Format, Places>> = {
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

const SLOTS: readonly (readonly [RegExp, BankSlot])[] = [
  [/^vdst/, BankSlot.Dst],
  [/^(src0|v?addr$)/, BankSlot.Src0],
  [/^(v?src1|data0|vdata)/, BankSlot.Src1],
  [/^(v?src2|data1)/, BankSlot.Src2],
];

const SYNTAXES: readonly (readonly [RegExp, ImmediateSyntax])[] = [
  [/^s_[gs]etreg/, "hwreg"],
  [/^s_sendmsg/, "sendmsg"],
  [/^s_delay_alu$/, "delay"],
  [/^s_wait_alu$/, "depctr"],
  [/^s_waitcnt$/, "waitcnt"],
  [/^s_version$/, "version"],
  [/^s_endpgm$/, "optional"],
];

function place(row: Identity, name: string): readonly [number, number] {
  if (row.isDpp && name === "src0") return [row.format.startsWith("VOP3") ? 64 : 32, 8];
  if (row.format === "VOP3" && name === "sdst" && row.name.startsWith("v_cmp")) return VOP3.vdst;
  const found = PLACES[row.format][name];
  if (found === undefined) throw new Error(`${row.probed.llvmName}: ${row.format} has no field named ${name}`);
  return found;
}

function accepts(operand: ProbedOperand, anyTuple: boolean): number {
  const name = operand.class!;
  let bits = 0;
  if (name.startsWith("V")) bits |= Accepts.Vgpr | (anyTuple || name === "VReg_96" ? Accepts.OddTuple : 0);
  if (/^(S|VS_)/.test(name)) {
    bits |= Accepts.Sgpr;
    if (!name.includes("XNULL")) bits |= Accepts.Null;
    if (!name.includes("XM0") && operand.size! <= 32) bits |= Accepts.M0;
    if (!name.includes("XEXEC") && operand.size! <= 64) bits |= Accepts.Exec;
  }
  if (operand.type in DATA_TYPES && operand.type !== NO_INLINE_TYPE) bits |= Accepts.Inline;
  if (operand.type in DATA_TYPES && operand.type < OperandType.FirstInlineOnly) bits |= Accepts.Literal;
  return bits;
}

/** An operand tied to a result is either an accumulator, or only there to say that old bits survive. */
function access(row: Identity, operand: ProbedOperand): number {
  const all = row.probed.operands;
  if (!operand.defined) return Access.Read;
  const name = operandName(operand);
  const tied = all.find((other) => all[other.tiedTo] === operand);
  if (tied !== undefined && /^(src|addr_in)/.test(operandName(tied))) {
    return Access.Read | Access.Write | (operand.size === 16 || row.isDpp ? Access.Partial : 0);
  }
  const keepsOld = all.some((other) => operandName(other) === "vdst_in");
  const partial = name.startsWith("vd") && (operand.size === 16 || row.isDpp || keepsOld);
  return Access.Write | (partial ? Access.Partial : 0);
}

function sizing(row: Identity, name: string): Sizing {
  const has = (other: string) => row.probed.operands.some((operand) => operandName(operand) === other);
  const isAtomic = row.name.includes("_atomic_");
  if (row.format === "VBUFFER") {
    if (name === "vaddr") return Sizing.BufferAddress;
    if (name === "vdata" && isAtomic) return Sizing.ReturnedInPlace;
    if (name === "vdata" && row.name.startsWith("buffer_load")) return Sizing.Tfe;
  } else if (name === "vaddr") {
    return row.format === "VSCRATCH" ? Sizing.Sve : has("saddr") ? Sizing.Saddr : Sizing.Fixed;
  }
  if (name === "vdst" && isAtomic && row.format !== "DS") return Sizing.Returned;
  if (name === "src0" && has("matrix_a_fmt")) return Sizing.MatrixA;
  if (name === "src1" && has("matrix_b_fmt")) return Sizing.MatrixB;
  return Sizing.Fixed;
}

function registerOperand(row: Identity, operand: ProbedOperand, anyTuple: boolean): DraftOperand {
  const name = operandName(operand);
  const [shift, width] = place(row, name);
  const opSel = name === "vdst" ? 14 : 11 + Number(name.at(-1));
  const half = operand.size !== 16 ? undefined : row.format === "VOP3" ? opSel : shift + 7;
  const isOutside = (bit: number) => bit !== half && (bit < shift || bit >= shift + width);
  if (operand.moved!.length === 0 || operand.moved!.some(isOutside)) {
    throw new Error(`${row.probed.llvmName}: ${name} moves bits ${operand.moved}, not ${width} bits from ${shift}`);
  }
  const isVector = operand.class!.startsWith("V");
  const isSource = width === 9 || (width === 8 && row.format.startsWith("SOP"));
  const rule = sizing(row, name);
  const slot = row.format === "VBUFFER" && name === "vdata" ? BankSlot.Dst : SLOTS.find(([n]) => n.test(name))?.[1];
  return {
    name,
    shift,
    width,
    kind: isSource ? "source" : isVector ? "vector" : "scalar",
    type: DATA_TYPES[operand.type] ?? "bits",
    words: rule === Sizing.Saddr ? 2 : Math.ceil(operand.size! / 32),
    sizing: rule,
    access: access(row, operand),
    slot: isVector && slot !== undefined ? slot : BankSlot.None,
    accepts: accepts(operand, anyTuple) & (isSource ? ~0 : ~(Accepts.Inline | Accepts.Literal)) |
      (/^(saddr|vaddr[23])$/.test(name) ? Accepts.Null : 0),
    splat: operand.type === SPLAT_TYPE || undefined,
    half,
  };
}

const NO_REGISTER = { words: 1, sizing: Sizing.Fixed, access: Access.Read, slot: BankSlot.None, accepts: 0 } as const;

function immediateOperand(row: Identity, operand: ProbedOperand, token: string): DraftOperand {
  const name = operandName(operand);
  if (operand.type === OperandType.Barrier) {
    return {
      name,
      shift: 0,
      width: 8,
      kind: "source",
      type: "i32",
      ...NO_REGISTER,
      accepts: Accepts.Inline | Accepts.M0,
    };
  }
  if (name === "imm") {
    const type = DATA_TYPES[operand.type] ?? "i32";
    const words = type === "f64" ? 2 : 1;
    return { name, shift: 8 * row.probed.bytes - 32 * words, width: 32, kind: "literal", type, ...NO_REGISTER, words };
  }
  const bits = operand.valueBits!.flat();
  const syntax = SYNTAXES.find(([pattern]) => pattern.test(row.name))?.[1] ??
    (operand.type === OperandType.BranchTarget
      ? "branch"
      : name === "offset"
      ? "signed-hex"
      : token.startsWith("0x")
      ? "hex"
      : "small");
  return { name, shift: bits[0], width: bits.length, kind: "immediate", type: "bits", ...NO_REGISTER, syntax };
}

function vccOperand(row: Identity, isResult: boolean): DraftOperand {
  const use = { words: row.waveSize / 32, access: isResult ? Access.Write : Access.Read, accepts: Accepts.Sgpr };
  return { name: isResult ? "sdst" : "src2", shift: 0, width: 0, kind: "vcc", type: "mask", ...NO_REGISTER, ...use };
}

/** Walks the sample's text, and finds the operand behind each token. `anyTuple`: VGPR tuples need no alignment. */
export function operandsOf(row: Identity, anyTuple: boolean): DraftOperand[] {
  const { probed } = row;
  const registers = probed.operands.filter((operand) => operand.text !== undefined && operand.tiedTo < 0);
  const offsetIsOperand = row.format === "SMEM" && row.name.includes("prefetch");
  const immediates = probed.operands.filter((operand) => {
    const name = operand.class === undefined ? operandName(operand) : "";
    return /^(simm16|imm|sdata|src0)$/.test(name) || (name === "offset" && offsetIsOperand);
  });
  // The text has the hardware register first.
  if (row.name === "s_setreg_imm32_b32") immediates.reverse();

  const operands: DraftOperand[] = [];
  let component: "X" | "Y" | undefined = row.format.startsWith("VOPD") ? "X" : undefined;
  for (const token of row.name === "s_endpgm" ? ["0"] : tokens(probed.text)) {
    const index = registers.findIndex((operand) => operand.text === token);
    let operand: DraftOperand | undefined;
    if (index >= 0) operand = registerOperand(row, registers.splice(index, 1)[0], anyTuple);
    else if (token === "::") component = "Y";
    else if (/^vcc(_lo)?$/.test(token)) operand = vccOperand(row, !operands.some(({ name }) => name === "src0"));
    else if (/^(0|\w+\()/.test(token) && immediates.length > 0) {
      operand = immediateOperand(row, immediates.shift()!, token);
    }
    if (operand === undefined) continue;
    if (component !== undefined && operand.name === "imm") operand.name += component;
    operands.push({ ...operand, component });
  }
  const lost = [...registers.filter(({ moved }) => moved!.length > 0), ...immediates];
  if (lost.some((operand) => operand.valueBits?.flat().length !== 0) && row.name !== "s_barrier_leave") {
    throw new Error(`${probed.llvmName}: ${lost.map(operandName)} not found in "${probed.text}"`);
  }
  return operands;
}

/** The type that a mnemonic gives its result, or with `last` its sources, if it fits an operand of that size. */
function typeInName(name: string, last: boolean, bits: number): DataType {
  const found = name.match(/(?<=_)(bf|[fiub])(16|32|64)(?=_|$)/g)?.at(last ? -1 : 0) ?? `b${bits}`;
  const size = Number(found.slice(-2));
  const type = found.includes("f") ? found : size === 64 ? (found === "i64" ? "i64" : "u64") : `i${size}`;
  if (size * 2 === bits && /_(pk|pack|dot2acc)_/.test(name) && size < 64) return `v2${type}` as DataType;
  if (size === bits || (size === 16 && bits === 32 && /^(s|v_s)_.*f16/.test(name))) return type as DataType;
  return bits === 32 ? "i32" : bits === 16 ? "i16" : "bits";
}

/**
 * LLVM types only the operands that take constants. The rest get their type from the operation's widest encoding,
 * or from its name.
 */
export function completeTypes(row: Identity, operands: DraftOperand[], widest: readonly DraftOperand[]): void {
  if (!/^(SOP|VOP)/.test(row.format)) return;
  for (const operand of operands) {
    if (operand.kind === "immediate") continue;
    const name = row.name.split(" :: ")[operand.component === "Y" ? 1 : 0];
    const isScalarOnly = (operand.accepts & (Accepts.Vgpr | Accepts.Inline)) === 0 && operand.kind !== "literal";
    const sibling = widest.find((other) => other.name === operand.name)?.type ?? "bits";
    if (row.format.startsWith("VOP") && isScalarOnly && /^(sdst|v?src2)/.test(operand.name)) operand.type = "mask";
    else if (operand.type === "bits" && sibling !== "bits") operand.type = sibling;
    else if (operand.type === "bits" && !/wmma|swmmac|_pk(8|16)_/.test(name)) {
      const isResult = /dst/.test(operand.name) && !name.includes("dot2acc");
      const isShiftedInteger = name.endsWith("rev_b64") || /rev_[bi]32$/.test(name);
      operand.type = typeInName(name, !isResult && !isShiftedInteger, operand.half ? 16 : 32 * operand.words);
      if (name.includes("dot2acc") && /dst/.test(operand.name)) operand.type = "f32";
    }
    if (operand.type === "u64" && name.includes("_i64") && !/^s_(set|swap)_pc|^s_rfe/.test(name)) operand.type = "i64";
  }
}
