/**
 * `wmma-k-split`, opt-in and inexact
 *
 * Trigger: that of `wmma-k128`, which it runs before.
 * Rewrite: two K=64 WMMAs, the second adding to the first's result. That is far less code for f16, but the sum is
 * rounded once more. If D overlaps the second half of A or B, the first result goes to scratch VGPRs.
 * Source: comgr, which does not check for overlap.
 *
 * @module
 */

import type { Instruction } from "../../analysis/instruction.ts";
import { encode } from "../../isa/encode.ts";
import { BANK_SIZE, BankSlot, FIRST_VGPR_OPERAND } from "../../isa/registers.ts";
import { mayOverlap, requireKnownBanks, type VgprRange, vgprRange } from "./_banks.ts";
import { VectorCode } from "./_vector_code.ts";
import { bodyOf, checkWmma, FIRST_K128_F16, REUSE_BITS, sourceRange, withStaleReuseCleared } from "./_wmma.ts";
import type { Outcome, Pass, PassContext } from "../pass.ts";
import { isK128 } from "./wmma_k128.ts";

/** VGPRs in one half of A or B. */
const HALF = 8;
/** From a K=128 opcode down to its K=64 one, in place in the first word. */
const OPCODE_DISTANCE = 0x16 << 16;

function sourceCode({ first }: VgprRange): number {
  return FIRST_VGPR_OPERAND + first % BANK_SIZE;
}

function split(site: Instruction, context: PassContext): Outcome {
  const body = bodyOf(site);
  const objection = checkWmma(site, body) ?? requireKnownBanks(site);
  if (objection !== undefined) return objection;
  const mode = site.bankMode;
  const d = vgprRange(mode, BankSlot.Dst, body.d, site.opcode.code >= FIRST_K128_F16 ? 4 : 8);
  const a = sourceRange(mode, BankSlot.Src0, body.a + HALF, HALF);
  const b = sourceRange(mode, BankSlot.Src1, body.b + HALF, HALF);
  const loan = mayOverlap(d, a) || mayOverlap(d, b)
    ? context.borrowVgprs(site, d.count, { allLanes: true })
    : undefined;
  if (loan?.kind === "refusal") return loan;
  const sums = { ...d, first: loan?.first ?? d.first };
  const first = site.words();
  first[0] = (first[0] & ~(REUSE_BITS | 0xff) | sums.first % BANK_SIZE) - OPCODE_DISTANCE;
  const second = encode(site.program.isa, site.name.replace("x128", "x64"), {
    vdst: body.d,
    src0: sourceCode(a),
    src1: sourceCode(b),
    src2: sourceCode(sums),
  });
  const code = new VectorCode(mode).select(sums.first).add(first).select(d.first, a.first, b.first, sums.first);
  return { kind: "edit", site, replace: code.add(second).finish(), borrowed: loan && [loan] };
}

export const wmmaKSplit: Pass = {
  name: "wmma-k-split",
  summary: "splits K=128 FP8 and BF8 WMMAs in two, which is short but rounds once more",
  role: "opt-in",
  matches: isK128,
  plan: (sites, context) => withStaleReuseCleared(sites.map((site) => split(site, context))),
};
