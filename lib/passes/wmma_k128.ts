/**
 * `wmma-k128`
 *
 * Trigger: the K=128 FP8 and BF8 WMMAs, whose opcodes A0 lacks.
 * Rewrite: one scaled f8f6f4 WMMA with the same formats and scales of 1.0. Banks, overlap and rounding are unaffected.
 * Source: rocjitsu. comgr splits K in two, which rounds once more.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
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
import { type Outcome, type Pass, REBUILD, refuse } from "./pass.ts";

function lower(site: Instruction): Outcome {
  const body = bodyOf(site);
  const { code } = site.opcode;
  if (code >= FIRST_K128_F16) return refuse(site, "no-lowering", "A0 lacks this f16 WMMA", REBUILD);
  // The opcode's low bits are the formats of A and B.
  return checkWmma(site, body) ??
    { kind: "edit", site, replace: scaledWmma(NEUTRAL_PREFIX, body, code >> 1 & 1, code & 1) };
}

export const wmmaK128: Pass = {
  name: "wmma-k128",
  summary: "replaces the K=128 FP8 and BF8 WMMAs that A0 lacks",
  role: "erratum",
  matches: (opcode) => isMatrix(opcode) && opcode.code >= FIRST_K128_F32 && opcode.code < F4_32X16,
  plan: (sites) => withStaleReuseCleared(sites.map(lower)),
};
