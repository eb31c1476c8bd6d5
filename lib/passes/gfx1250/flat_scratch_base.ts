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

import { hasTrait, type Instruction, type Operand } from "../instruction.ts";
import { type Code, eachSite, type NamedPass, type Outcome, type PassContext, refuseAs } from "../pass.ts";
import { mayOverlap, requireKnownBanks, VectorCode } from "../vgprs.ts";
import { REBUILD } from "./_advice.ts";
import { BANK_SIZE, vgprCode } from "./_encoding.ts";

const BASE_LOW = 230;
const BASE_HIGH = 231;
/** In a bank mode. */
const RESULT_BANK_SHIFT = 6;
/** Other instructions, such as packed ones, may read a pair of VGPRs otherwise than a scalar pair. */
const PLAIN_FORMATS: readonly string[] = ["VOP1", "VOP2", "VOPC", "VOP3"];
/** The base may have been written through s102 and s103. */
const BASE_WAIT = "s_wait_alu 0";

/** Whether either selector stands in any place that a source can have. */
function mayNameBase([first, second = 0]: readonly number[]): boolean {
  return (first & 0xfe) === BASE_LOW || (first >>> 8 & 0xfe) === BASE_LOW || (second & 0x1fe) === BASE_LOW ||
    (second >>> 9 & 0x1fe) === BASE_LOW || (second >>> 18 & 0x1fe) === BASE_LOW;
}

function withSources(site: Instruction, operands: readonly Operand[], code: number): Uint32Array {
  return site.with(Object.fromEntries(operands.map(({ name }) => [name, code])));
}

/** The destination pair, if the instruction reads none of it. */
function freeDestination({ operands }: Instruction): number | undefined {
  const result = operands.vdst;
  if (result?.kind !== "vgpr" || result.count !== 2 || result.isRead || result.first % 2 !== 0) return undefined;
  const isRead = Object.values(operands).some((operand) =>
    operand !== result && operand.kind === "vgpr" && mayOverlap(operand, result)
  );
  return isRead ? undefined : result.first;
}

function throughVgprs(site: Instruction, operands: readonly Operand[], pair: number): Code {
  const resultBank = (site.bankMode >> RESULT_BANK_SHIFT) * BANK_SIZE;
  const sources = ["src0", "src1", "src2"].map((source) =>
    operands.some(({ name }) => name === source) ? pair : undefined
  );
  return new VectorCode(site.bankMode).add(BASE_WAIT)
    .valu("v_mov_b32", pair, "src_flat_scratch_base_lo")
    .valu("v_mov_b32", pair + 1, "src_flat_scratch_base_hi")
    .select(resultBank, ...sources)
    .add(withSources(site, operands, vgprCode(pair)))
    .finish();
}

function readCopy(site: Instruction, operands: readonly Operand[], context: PassContext): Outcome {
  if (operands.some(({ acceptsSgpr }) => !acceptsSgpr)) {
    return refuseAs(site, "no-lowering", "A0 gives only half of the base here, and no copy can stand in", REBUILD);
  }
  const sgprs = context.borrowSgprs(site, 2);
  if (sgprs.kind === "loan") {
    const copy = `s_mov_b64 ${sgprs.name}, src_flat_scratch_base_lo`;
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

export const flatScratchBase: NamedPass = {
  name: "flat-scratch-base",
  summary: "mends the 64-bit reads of the flat scratch base that A0 gets wrong",
  role: "erratum",
  matches: (opcode) =>
    (hasTrait(opcode, "salu") || hasTrait(opcode, "valu")) && opcode.operands.some(({ words }) => words === 2),
  mayApply: mayNameBase,
  plan: eachSite((site, context) => {
    const isScalar = site.is("salu");
    const operands = Object.values(site.operands).filter(({ kind, count, code, isRead }) =>
      kind === "special" && count === 2 && isRead && (code === BASE_HIGH || (code === BASE_LOW && !isScalar))
    );
    if (operands.length === 0) return undefined;
    if (!isScalar) return readCopy(site, operands, context);
    return { kind: "edit", site, replace: withSources(site, operands, BASE_LOW) };
  }),
};
