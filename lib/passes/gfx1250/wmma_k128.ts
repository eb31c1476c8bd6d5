/**
 * `wmma-k128`
 *
 * Trigger: the K=128 FP8 and BF8 WMMAs, whose opcodes A0 lacks.
 * Rewrite: one scaled f8f6f4 WMMA with the same formats and scales of 1.0. For f32, banks, overlap and rounding are
 * unaffected. For f16, it accumulates in scratch VGPRs.
 * Source: rocjitsu. comgr splits K in two, which rounds once more; that is `wmma-k-split`.
 * Doubt: the f16 form takes `v_cvt_pk_f16_f32` to ignore the rounding mode, as the ISA guide says.
 *
 * @module
 */

import type { Instruction, Opcode } from "../instruction.ts";
import type { NamedPass, Outcome, PassContext } from "../pass.ts";
import {
  bodyOf,
  checkWmma,
  F4_32X16,
  FIRST_K128_F16,
  FIRST_K128_F32,
  isMatrix,
  NEUTRAL_PREFIX,
  scaledWmma,
  withStaleReuseCleared,
} from "./_wmma.ts";
import { throughF32 } from "./_wmma_f16.ts";

export function isK128(opcode: Opcode): boolean {
  return isMatrix(opcode) && opcode.code >= FIRST_K128_F32 && opcode.code < F4_32X16;
}

function lower(site: Instruction, context: PassContext): Outcome {
  const body = bodyOf(site);
  const objection = checkWmma(site);
  if (objection !== undefined) return objection;
  const { code } = site.opcode;
  // The opcode's low bits are the formats of A and B.
  const formatA = code >> 1 & 1;
  const formatB = code & 1;
  if (code >= FIRST_K128_F16) return throughF32(site, body, [formatA, formatB], context);
  return { kind: "edit", site, replace: scaledWmma(NEUTRAL_PREFIX, body, formatA, formatB) };
}

export const wmmaK128: NamedPass = {
  name: "wmma-k128",
  summary: "replaces the K=128 FP8 and BF8 WMMAs that A0 lacks",
  role: "erratum",
  matches: isK128,
  plan: (sites, context) => withStaleReuseCleared(sites.map((site) => lower(site, context))),
};
