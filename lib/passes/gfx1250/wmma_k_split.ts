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

import type { Instruction } from "../instruction.ts";
import type { NamedPass, Outcome, PassContext } from "../pass.ts";
import { mayOverlap, requireKnownBanks, VectorCode } from "../vgprs.ts";
import { BANK_SIZE, partOf, vgprCode } from "./_encoding.ts";
import { checkWmma, REUSE_BITS, withStaleReuseCleared } from "./_wmma.ts";
import { isK128 } from "./wmma_k128.ts";

/** VGPRs in one half of A or B. */
const HALF = 8;
/** From a K=128 opcode down to its K=64 one, in place in the first word. */
const OPCODE_DISTANCE = 0x16 << 16;

function split(site: Instruction, context: PassContext): Outcome {
  const objection = checkWmma(site) ?? requireKnownBanks(site);
  if (objection !== undefined) return objection;
  const { vdst: d, src0, src1 } = site.operands;
  const a = partOf(src0, HALF, HALF);
  const b = partOf(src1, HALF, HALF);
  const loan = mayOverlap(d, a) || mayOverlap(d, b)
    ? context.borrowVgprs(site, d.count, { allLanes: true })
    : undefined;
  if (loan?.kind === "refusal") return loan;
  const sums = loan?.first ?? d.first;
  const first = site.words();
  first[0] = (first[0] & ~(REUSE_BITS | 0xff) | sums % BANK_SIZE) - OPCODE_DISTANCE;
  const second = context.encode(site.name.replace("x128", "x64"), {
    vdst: d.first % BANK_SIZE,
    src0: vgprCode(a.first),
    src1: vgprCode(b.first),
    src2: vgprCode(sums),
  });
  const code = new VectorCode(site.bankMode).select(sums).add(first).select(d.first, a.first, b.first, sums);
  return { kind: "edit", site, replace: code.add(second).finish(), borrowed: loan && [loan] };
}

export const wmmaKSplit: NamedPass = {
  name: "wmma-k-split",
  summary: "splits K=128 FP8 and BF8 WMMAs in two, which is short but rounds once more",
  role: "opt-in",
  matches: isK128,
  plan: (sites, context) => withStaleReuseCleared(sites.map((site) => split(site, context))),
};
