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

import { bankOf } from "../../analysis/banks.ts";
import type { Instruction } from "../../analysis/instruction.ts";
import { BANK_SIZE, BankSlot, withBank } from "../../isa/registers.ts";
import { inBanks } from "../../target/gfx1250/banks.ts";
import { mayOverlap, requireKnownBanks, vgprRange } from "./_banks.ts";
import { inAllLanes, VALU_WAIT, VectorCode } from "./_vector_code.ts";
import {
  type Body,
  bodyOf,
  checkWmma,
  F4_32X16,
  isMatrix,
  isScaled,
  isVgpr,
  MatrixFormat,
  NEUTRAL_PREFIX,
  REUSE_BITS,
  scaledWmma,
  sourceRange,
  withSpareSourceFixed,
  withStaleReuseCleared,
} from "./_wmma.ts";
import type { Outcome, Pass, PassContext } from "../pass.ts";

/** VGPRs in one half of A, C or D, and in all of B. */
const HALF = 8;
const A_SCALE_LANES_BIT = 1 << 11;
const BLOCK16_PREFIX = 0x3a;

/** Whether the first half's result would overwrite something before the second half reads it. */
function harmsSecondHalf(mode: number, { d, a, b, c }: Body, prefix: readonly number[]): boolean {
  const result = vgprRange(mode, BankSlot.Dst, d, HALF);
  const hits = (slot: BankSlot, code: number, count: number): boolean =>
    mayOverlap(result, sourceRange(mode, slot, code, count));
  if (hits(BankSlot.Src0, a + HALF, HALF) || hits(BankSlot.Src1, b, HALF)) return true;
  if (isVgpr(c) && hits(BankSlot.Src2, c + HALF, HALF)) return true;
  const scaleWords = (prefix[0] >> 16 & 0xff) === BLOCK16_PREFIX ? 2 : 1;
  // Scales are in bank 0 whatever the mode.
  const hitsScale = (code: number): boolean => isVgpr(code) && hits(BankSlot.None, code, scaleWords);
  return hitsScale(prefix[1] & 0x1ff) || hitsScale(prefix[1] >> 9 & 0x1ff);
}

function split(site: Instruction, context: PassContext): Outcome {
  const body = bodyOf(site);
  const objection = checkWmma(site, body) ?? requireKnownBanks(site);
  if (objection !== undefined) return objection;
  const mode = site.bankMode;
  const prefix = isScaled(site.opcode)
    ? [site.word(0) & ~(REUSE_BITS | A_SCALE_LANES_BIT), withSpareSourceFixed(site.word(1))]
    : NEUTRAL_PREFIX;

  let secondMode = mode;
  const secondHalf = (slot: BankSlot, code: number): number => {
    if (code % BANK_SIZE + HALF < BANK_SIZE) return code + HALF;
    secondMode = withBank(secondMode, slot, bankOf(mode, slot)! + 1);
    return code + HALF - BANK_SIZE;
  };
  const second: Body = {
    d: secondHalf(BankSlot.Dst, body.d),
    a: secondHalf(BankSlot.Src0, body.a),
    b: body.b,
    c: isVgpr(body.c) ? secondHalf(BankSlot.Src2, body.c) : body.c,
    absC: body.absC,
    negateC: body.negateC,
  };
  const { Fp4 } = MatrixFormat;
  const secondCode = inBanks(
    mode,
    secondMode,
    scaledWmma([prefix[0] | A_SCALE_LANES_BIT, prefix[1]], second, Fp4, Fp4),
  );
  if (!harmsSecondHalf(mode, body, prefix)) {
    return { kind: "edit", site, replace: [scaledWmma(prefix, body, Fp4, Fp4), secondCode] };
  }

  const loan = context.borrowVgprs(site, HALF, { allLanes: true });
  if (loan.kind === "refusal") return loan;
  const firstCode = new VectorCode(mode).select(loan.first)
    .add(scaledWmma(prefix, { ...body, d: loan.first % BANK_SIZE }, Fp4, Fp4)).finish();
  const result = vgprRange(mode, BankSlot.Dst, body.d, HALF).first;
  const moves = new VectorCode(mode);
  for (let n = 0; n < HALF; n++) moves.valu("v_mov_b32", result + n, loan.first + n);
  // A WMMA writes every lane, so the moves must.
  const replace = [firstCode, secondCode, VALU_WAIT, inAllLanes(moves.finish())];
  return { kind: "edit", site, replace, borrowed: [loan] };
}

export const wmmaMSplit: Pass = {
  name: "wmma-m-split",
  summary: "splits the 32x16x128 FP4 WMMA that A0 lacks into two",
  role: "erratum",
  matches: (opcode) => isMatrix(opcode) && opcode.code === F4_32X16,
  plan: (sites, context) => withStaleReuseCleared(sites.map((site) => split(site, context))),
};
