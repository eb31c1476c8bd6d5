/**
 * `flat-scratch-base`
 *
 * Trigger: `src_flat_scratch_base` in a 64-bit source. A0 gives the whole base only for the low selector, and only in
 * scalar instructions.
 * Rewrite: a scalar instruction gets the low selector. A vector instruction reads a copy of the base: in an SGPR pair,
 * else in its own destination, else in a scratch VGPR pair.
 * Source: rocjitsu.
 * Doubt: the copy in VGPRs reads the high selector as 32 bits. LLVM does that too; the ISA guide calls it undefined.
 *
 * @module
 */

import type { Instruction } from "../../analysis/instruction.ts";
import { findOperand, writeField } from "../../isa/fields.ts";
import { BANK_SIZE, BankSlot, FIRST_VGPR_OPERAND, scalarName } from "../../isa/registers.ts";
import { Accepts, Access, type Format, type Operand, Trait } from "../../isa/types.ts";
import { mayOverlap, requireKnownBanks, vgprRange } from "./_banks.ts";
import { VectorCode } from "./_vector_code.ts";
import { type Code, eachSite, type Outcome, type Pass, type PassContext, REBUILD, refuse } from "../pass.ts";

const BASE_LOW = 230;
const BASE_HIGH = 231;
/** Other instructions, such as packed ones, may read a pair of VGPRs otherwise than a scalar pair. */
const PLAIN_FORMATS: readonly Format[] = ["VOP1", "VOP2", "VOPC", "VOP3"];
/** The base may have been written through s102 and s103. */
const BASE_WAIT = "s_wait_alu 0";

function isWideSource(operand: Operand): boolean {
  return operand.kind === "source" && operand.words === 2;
}

/** Whether either selector stands in any place that a source can have. */
function mayNameBase(words: Uint32Array, at: number): boolean {
  const first = words[at];
  const second = at + 1 < words.length ? words[at + 1] : 0;
  return (first & 0xfe) === BASE_LOW || (first >>> 8 & 0xfe) === BASE_LOW || (second & 0x1fe) === BASE_LOW ||
    (second >>> 9 & 0x1fe) === BASE_LOW || (second >>> 18 & 0x1fe) === BASE_LOW;
}

function withSources(site: Instruction, operands: readonly Operand[], code: number): Uint32Array {
  const words = site.words();
  for (const { field } of operands) writeField(field, words, 0, code);
  return words;
}

/** The destination pair, if the instruction reads none of it. */
function freeDestination(site: Instruction): number | undefined {
  const result = findOperand(site.opcode, "vdst");
  if (result?.kind !== "vector" || result.words !== 2 || result.access !== Access.Write) return undefined;
  const rangeOf = ({ name, slot, words }: Operand) =>
    vgprRange(site.bankMode, slot, site.operand(name) - FIRST_VGPR_OPERAND, words);
  const isRead = site.opcode.operands.some((operand) =>
    operand !== result && (operand.kind === "source" || operand.kind === "vector") &&
    site.operand(operand.name) >= FIRST_VGPR_OPERAND && mayOverlap(rangeOf(operand), rangeOf(result))
  );
  return isRead || rangeOf(result).first % 2 !== 0 ? undefined : rangeOf(result).first;
}

function throughVgprs(site: Instruction, operands: readonly Operand[], pair: number): Code {
  const resultBank = vgprRange(site.bankMode, BankSlot.Dst, 0, 1).first;
  const sources = [BankSlot.Src0, BankSlot.Src1, BankSlot.Src2]
    .map((slot) => operands.some((operand) => operand.slot === slot) ? pair : undefined);
  return new VectorCode(site.bankMode).add(BASE_WAIT)
    .valu("v_mov_b32", pair, "src_flat_scratch_base_lo")
    .valu("v_mov_b32", pair + 1, "src_flat_scratch_base_hi")
    .select(resultBank, ...sources)
    .add(withSources(site, operands, FIRST_VGPR_OPERAND + pair % BANK_SIZE))
    .finish();
}

function readCopy(site: Instruction, operands: readonly Operand[], context: PassContext): Outcome {
  if (operands.some(({ accepts }) => !(accepts & Accepts.Sgpr))) {
    return refuse(site, "no-lowering", "A0 gives only half of the base here, and no copy can stand in", REBUILD);
  }
  const sgprs = context.borrowSgprs(site, 2);
  if (sgprs.kind === "loan") {
    const copy = `s_mov_b64 ${scalarName(sgprs.first, 2)}, src_flat_scratch_base_lo`;
    const replace = [BASE_WAIT, copy, withSources(site, operands, sgprs.first)];
    return { kind: "edit", site, replace, borrowed: [sgprs] };
  }
  if (!PLAIN_FORMATS.includes(site.opcode.format) || requireKnownBanks(site) !== undefined) return sgprs;
  const destination = freeDestination(site);
  if (destination !== undefined) return { kind: "edit", site, replace: throughVgprs(site, operands, destination) };
  const vgprs = context.borrowVgprs(site, 2);
  if (vgprs.kind === "refusal") return sgprs;
  return { kind: "edit", site, replace: throughVgprs(site, operands, vgprs.first), borrowed: [vgprs] };
}

export const flatScratchBase: Pass = {
  name: "flat-scratch-base",
  summary: "mends the 64-bit reads of the flat scratch base that A0 gets wrong",
  role: "erratum",
  matches: (opcode) => opcode.operands.some(isWideSource),
  mayApply: mayNameBase,
  plan: eachSite((site, context) => {
    const isScalar = (site.opcode.traits & Trait.Salu) !== 0;
    const operands = site.opcode.operands.filter((operand) => {
      const code = isWideSource(operand) ? site.field(operand.name) : 0;
      return code === BASE_HIGH || (code === BASE_LOW && !isScalar);
    });
    if (operands.length === 0) return undefined;
    if (!isScalar) return readCopy(site, operands, context);
    return { kind: "edit", site, replace: withSources(site, operands, BASE_LOW) };
  }),
};
