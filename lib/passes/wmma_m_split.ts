/**
 * `wmma-m-split`
 *
 * Trigger: the 32x16x128 FP4 WMMA, with any prefix or none. A0 lacks its opcode.
 * Rewrite: two scaled 16x16x128 WMMAs, for rows 0-15 and 16-31. Rows are independent, so the split is exact. Each half
 * takes its A scales from its own sixteen lanes.
 * Source: rocjitsu.
 *
 * @module
 */

import { BANK_SIZE, bankOf, withBank } from "../analysis/banks.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { BankSlot } from "../isa/registers.ts";
import { inBanks, mayOverlap, requireKnownBanks, vgprRange } from "./_banks.ts";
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
import { type Outcome, type Pass, REBUILD, refuse } from "./pass.ts";

/** VGPRs in one half of A, C or D, and in all of B. */
const HALF = 8;
const A_SCALE_LANES_BIT = 1 << 11;
const BLOCK16_PREFIX = 0x3a;

/** What the first half's result would overwrite before the second half reads it. */
function overwritten(mode: number, { d, a, b, c }: Body, prefix: readonly number[]): string | undefined {
  const result = vgprRange(mode, BankSlot.Dst, d, HALF);
  const hits = (slot: BankSlot, code: number, count: number): boolean =>
    mayOverlap(result, sourceRange(mode, slot, code, count));
  if (hits(BankSlot.Src0, a + HALF, HALF)) return "the second half of A";
  if (hits(BankSlot.Src1, b, HALF)) return "B";
  if (isVgpr(c) && hits(BankSlot.Src2, c + HALF, HALF)) return "the second half of C";
  const scaleWords = (prefix[0] >> 16 & 0xff) === BLOCK16_PREFIX ? 2 : 1;
  // Scales are in bank 0 whatever the mode.
  const hitsScale = (code: number): boolean => isVgpr(code) && hits(BankSlot.None, code, scaleWords);
  return hitsScale(prefix[1] & 0x1ff) || hitsScale(prefix[1] >> 9 & 0x1ff) ? "a scale" : undefined;
}

function split(site: Instruction): Outcome {
  const body = bodyOf(site);
  const objection = checkWmma(site, body) ?? requireKnownBanks(site);
  if (objection !== undefined) return objection;
  const mode = site.bankMode;
  const prefix = isScaled(site.opcode)
    ? [site.word(0) & ~(REUSE_BITS | A_SCALE_LANES_BIT), withSpareSourceFixed(site.word(1))]
    : NEUTRAL_PREFIX;
  const clash = overwritten(mode, body, prefix);
  if (clash !== undefined) return refuse(site, "operand-overlap", `the first half of D overlaps ${clash}`, REBUILD);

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
  return {
    kind: "edit",
    site,
    replace: [
      scaledWmma(prefix, body, Fp4, Fp4),
      inBanks(mode, secondMode, scaledWmma([prefix[0] | A_SCALE_LANES_BIT, prefix[1]], second, Fp4, Fp4)),
    ],
  };
}

export const wmmaMSplit: Pass = {
  name: "wmma-m-split",
  summary: "splits the 32x16x128 FP4 WMMA that A0 lacks into two",
  role: "erratum",
  matches: (opcode) => isMatrix(opcode) && opcode.code === F4_32X16,
  plan: (sites) => withStaleReuseCleared(sites.map(split)),
};
