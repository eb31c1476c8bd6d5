/**
 * `flat-scratch-base`
 *
 * Trigger: `src_flat_scratch_base` in a 64-bit source. A0 gives the whole base only for the low selector, and only in
 * scalar instructions.
 * Rewrite: none yet; the object is refused.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { type Operand, Trait } from "../isa/types.ts";
import { eachSite, type Pass, REBUILD, refuse } from "./pass.ts";

const BASE_LOW = 230;
const BASE_HIGH = 231;

function isWideSource(operand: Operand): boolean {
  return operand.kind === "source" && operand.words === 2;
}

function readsBaseWrongly(site: Instruction): boolean {
  const isScalar = (site.opcode.traits & Trait.Salu) !== 0;
  return site.opcode.operands.some((operand) => {
    const code = isWideSource(operand) ? site.field(operand.name) : 0;
    return code === BASE_HIGH || (code === BASE_LOW && !isScalar);
  });
}

export const flatScratchBase: Pass = {
  name: "flat-scratch-base",
  summary: "refuses the 64-bit reads of the flat scratch base that A0 gets wrong",
  role: "erratum",
  matches: (opcode) => opcode.operands.some(isWideSource),
  plan: eachSite((site) =>
    readsBaseWrongly(site) ? refuse(site, "no-lowering", "A0 gives only half of the base here", REBUILD) : undefined
  ),
};
