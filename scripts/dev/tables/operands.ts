/**
 * Turns LLVM's operand lists into ours: one entry per operand in the text, with its field, type and access.
 *
 * @module
 */

import { BankSlot } from "../../../lib/isa/registers.ts";
import { Accepts, Access, type DataType, Sizing } from "../../../lib/isa/types.ts";
import { type DraftOperand, type Identity, tokens } from "./draft.ts";
import type { Family } from "./family.ts";
import { DATA_TYPES, NO_INLINE_TYPE, operandName, OperandType, type ProbedOperand, SPLAT_TYPE } from "./probe.ts";

const SLOTS: readonly (readonly [RegExp, BankSlot])[] = [
  [/^vdst/, BankSlot.Dst],
  [/^(src0|v?addr$)/, BankSlot.Src0],
  [/^(v?src1|data0|vdata)/, BankSlot.Src1],
  [/^(v?src2|data1)/, BankSlot.Src2],
];

function accepts(operand: ProbedOperand, anyTuple: boolean): number {
  const name = operand.class!;
  let bits = 0;
  if (/^A?V/.test(name)) bits |= Accepts.Vgpr | (anyTuple || /^(VReg|AV)_96$/.test(name) ? Accepts.OddTuple : 0);
  if (name.startsWith("A")) bits |= Accepts.Agpr;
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

function registerOperand(family: Family, row: Identity, operand: ProbedOperand, anyTuple: boolean): DraftOperand {
  const name = operandName(operand);
  const place = family.place(row, name);
  if (place === undefined) throw new Error(`${row.probed.llvmName}: ${row.format} has no field named ${name}`);
  const [shift, width] = place;
  const opSel = name === "vdst" ? 14 : 11 + Number(name.at(-1));
  const half = operand.size !== 16 ? undefined : row.format === "VOP3" ? opSel : shift + 7;
  const isOutside = (bit: number) => bit !== half && (bit < shift || bit >= shift + width);
  if (operand.moved!.length === 0 || operand.moved!.some(isOutside)) {
    throw new Error(`${row.probed.llvmName}: ${name} moves bits ${operand.moved}, not ${width} bits from ${shift}`);
  }
  const isVector = /^[AV]/.test(operand.class!);
  const isSource = width === 9 || (width === 8 && (row.format.startsWith("SOP") || operand.type in DATA_TYPES));
  const slot = operand.class!.startsWith("AGPR") ? BankSlot.Accumulator : SLOTS.find(([n]) => n.test(name))?.[1];
  return {
    name,
    shift,
    width,
    kind: isSource ? "source" : isVector ? "vector" : "scalar",
    type: DATA_TYPES[operand.type] ?? "bits",
    words: Math.ceil(operand.size! / 32),
    sizing: Sizing.Fixed,
    access: access(row, operand),
    slot: isVector && slot !== undefined ? slot : BankSlot.None,
    accepts: accepts(operand, anyTuple) & (isSource ? ~0 : ~(Accepts.Inline | Accepts.Literal)),
    splat: operand.type === SPLAT_TYPE || undefined,
    half,
  };
}

const NO_REGISTER = { words: 1, sizing: Sizing.Fixed, access: Access.Read, slot: BankSlot.None, accepts: 0 } as const;

function immediateOperand(family: Family, row: Identity, operand: ProbedOperand, token: string): DraftOperand {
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
  const syntax = family.syntaxes.find(([pattern]) => pattern.test(row.name))?.[1] ??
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
export function operandsOf(family: Family, row: Identity, anyTuple: boolean): DraftOperand[] {
  const { probed } = row;
  const registers = probed.operands.filter((operand) => operand.text !== undefined && operand.tiedTo < 0);
  const offsetIsOperand = row.format === "SMEM" && family.offsetIsOperand(row);
  const immediates = probed.operands.filter((operand) => {
    const name = operand.class === undefined ? operandName(operand) : "";
    return /^(simm16|imm|sdata|src[01])$/.test(name) || (name === "offset" && offsetIsOperand);
  });
  // The text has the hardware register first.
  if (row.name === "s_setreg_imm32_b32") immediates.reverse();

  const operands: DraftOperand[] = [];
  let component: "X" | "Y" | undefined = row.format.startsWith("VOPD") ? "X" : undefined;
  for (const token of row.name === "s_endpgm" ? ["0"] : tokens(probed.text)) {
    const index = registers.findIndex((operand) => operand.text === token);
    let operand: DraftOperand | undefined;
    if (index >= 0) operand = registerOperand(family, row, registers.splice(index, 1)[0], anyTuple);
    else if (token === "::") component = "Y";
    else if (/^vcc(_lo)?$/.test(token)) operand = vccOperand(row, !operands.some(({ name }) => name === "src0"));
    else if (/^(0|\w+\()/.test(token) && immediates.length > 0) {
      operand = immediateOperand(family, row, immediates.shift()!, token);
    }
    if (operand === undefined) continue;
    if (component !== undefined && operand.name === "imm") operand.name += component;
    operands.push({ ...operand, component });
  }
  const lost = [...registers.filter(({ moved }) => moved!.length > 0), ...immediates];
  if (lost.some((operand) => operand.valueBits?.flat().length !== 0) && row.name !== "s_barrier_leave") {
    throw new Error(`${probed.llvmName}: ${lost.map(operandName)} not found in "${probed.text}"`);
  }
  family.refineOperands(row, operands);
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
export function completeTypes(
  family: Family,
  row: Identity,
  operands: DraftOperand[],
  widest: readonly DraftOperand[],
): void {
  if (!/^(SOP|VOP)/.test(row.format)) return;
  for (const operand of operands) {
    if (operand.kind === "immediate") continue;
    const name = row.name.split(" :: ")[operand.component === "Y" ? 1 : 0];
    const isScalarOnly = (operand.accepts & (Accepts.Vgpr | Accepts.Agpr | Accepts.Inline)) === 0 &&
      operand.kind !== "literal";
    const sibling = widest.find((other) => other.name === operand.name)?.type ?? "bits";
    if (row.format.startsWith("VOP") && isScalarOnly && /^(sdst|v?src2)/.test(operand.name)) operand.type = "mask";
    else if (operand.type === "bits" && sibling !== "bits") operand.type = sibling;
    else if (operand.type === "bits" && !family.untyped.test(name)) {
      const isResult = /dst/.test(operand.name) && !name.includes("dot2acc");
      const isShiftedInteger = name.endsWith("rev_b64") || /rev_[bi]32$/.test(name);
      operand.type = typeInName(name, !isResult && !isShiftedInteger, operand.half ? 16 : 32 * operand.words);
      if (name.includes("dot2acc") && /dst/.test(operand.name)) operand.type = "f32";
    }
    if (operand.type === "u64" && name.includes("_i64") && !/^s_(set|swap)_pc|^s_rfe/.test(name)) operand.type = "i64";
  }
}
