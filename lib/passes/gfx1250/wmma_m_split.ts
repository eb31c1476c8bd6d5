/**
 * `wmma-m-split`
 *
 * Trigger: the 32x16x128 FP4 WMMA, with any prefix or none. A0 lacks its opcode.
 * Rewrite: two scaled 16x16x128 WMMAs, for rows 0-15 and 16-31. Rows are independent, so the split is exact. Each half
 * takes its A scales from its own sixteen lanes. A first result that would overwrite an input of the second half waits
 * in scratch VGPRs.
 * Source: rocjitsu.
 *
 * @module
 */

import { type Instruction, memoize } from "../instruction.ts";
import type { Code, NamedPass, Outcome, PassContext } from "../pass.ts";
import { mayOverlap, requireKnownBanks, VectorCode } from "../vgprs.ts";
import { BANK_SIZE, partOf, vgprCode } from "./_encoding.ts";
import { inAllLanes, VALU_WAIT } from "./_sequences.ts";
import {
  bodyOf,
  checkWmma,
  F4_32X16,
  isMatrix,
  isScaled,
  MatrixFormat,
  NEUTRAL_PREFIX,
  REUSE_BITS,
  scaledWmma,
  withSpareSourceFixed,
  withStaleReuseCleared,
} from "./_wmma.ts";

/** VGPRs in one half of A, C or D, and in all of B. */
const HALF = 8;
const A_SCALE_LANES_BIT = 1 << 11;
const { Fp4 } = MatrixFormat;

/** Whether the first half's result would overwrite something before the second half reads it. */
function harmsSecondHalf(site: Instruction): boolean {
  const result = partOf(site.operands.vdst, 0, HALF);
  return Object.values(site.operands).some((input) =>
    input.kind === "vgpr" && input.name !== "vdst" &&
    mayOverlap(result, input.name === "src0" || input.name === "src2" ? partOf(input, HALF, HALF) : input)
  );
}

function prefixOf(site: Instruction): readonly number[] {
  return isScaled(site.opcode)
    ? [site.word(0) & ~(REUSE_BITS | A_SCALE_LANES_BIT), withSpareSourceFixed(site.word(1))]
    : NEUTRAL_PREFIX;
}

/** Rows 0-15, with their result at `result`. */
function firstHalf(site: Instruction, result: number): Code {
  const body = { ...bodyOf(site), d: result % BANK_SIZE };
  return new VectorCode(site.bankMode).select(result).add(scaledWmma(prefixOf(site), body, Fp4, Fp4)).finish();
}

/** Rows 16-31, whose operands may lie in the next banks. */
function secondHalf(site: Instruction): Code {
  const { vdst, src0, src2 } = site.operands;
  const [d, a, c] = [vdst, src0, src2].map(({ kind, first }) => kind === "vgpr" ? first + HALF : undefined);
  const body = { ...bodyOf(site), d: d! % BANK_SIZE, a: vgprCode(a!), c: c === undefined ? src2.code : vgprCode(c) };
  const [first, second] = prefixOf(site);
  return new VectorCode(site.bankMode).select(d, a, undefined, c)
    .add(scaledWmma([first | A_SCALE_LANES_BIT, second], body, Fp4, Fp4)).finish();
}

/** Both halves; undefined if they need scratch VGPRs. */
const plainSplit = memoize((site): Code | undefined =>
  harmsSecondHalf(site) ? undefined : [firstHalf(site, site.operands.vdst.first), secondHalf(site)]
);

function split(site: Instruction, context: PassContext): Outcome {
  const objection = checkWmma(site) ?? requireKnownBanks(site);
  if (objection !== undefined) return objection;
  const plain = plainSplit(site);
  if (plain !== undefined) return { kind: "edit", site, replace: plain };

  const loan = context.borrowVgprs(site, HALF, { allLanes: true });
  if (loan.kind === "refusal") return loan;
  const moves = new VectorCode(site.bankMode);
  for (let n = 0; n < HALF; n++) moves.valu("v_mov_b32", site.operands.vdst.first + n, loan.first + n);
  // A WMMA writes every lane, so the moves must.
  const replace = [firstHalf(site, loan.first), secondHalf(site), VALU_WAIT, inAllLanes(moves.finish())];
  return { kind: "edit", site, replace, borrowed: [loan] };
}

export const wmmaMSplit: NamedPass = {
  name: "wmma-m-split",
  summary: "splits the 32x16x128 FP4 WMMA that A0 lacks into two",
  role: "erratum",
  matches: (opcode) => isMatrix(opcode) && opcode.code === F4_32X16,
  plan: (sites, context) => withStaleReuseCleared(sites.map((site) => split(site, context))),
};
