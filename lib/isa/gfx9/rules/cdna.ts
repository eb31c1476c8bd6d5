/**
 * The hazards of gfx90a, gfx942 and gfx950. Those of image and GDS instructions are missing, as are those instructions
 * from the tables.
 *
 * @module
 */

import { findOperand, operandCode } from "../../fields.ts";
import { FIRST_VGPR_OPERAND } from "../../registers.ts";
import { type ClauseKind, softClauseRules } from "../../rules/soft_clauses.ts";
import type { Question, Rule, RuleTable, Xnack } from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import { CONTROL_RULES } from "./control.ts";
import { RESULT_RULES } from "./counters.ts";
import { forwardingRules, SALU_INTERLOCK } from "./forwarding.ts";
import { type Chips, RECOGNISER } from "./instructions.ts";
import { matrixRules } from "./matrix.ts";
import { ORDER_RULES } from "./memory_order.ts";

const FAULTY_OP_SEL = 0b010;

const SHIFTS_BY_EIGHTH_VGPR: Question = (opcode, words, at) => {
  const code = operandCode(findOperand(opcode, "src0")!, words, at);
  return Number(code >= FIRST_VGPR_OPERAND && code % 8 === 7);
};

const SHIFT_RULE: Rule = {
  name: "shift-last-vgpr",
  summary: "shifts 64 bits by what may be the wave's last VGPR, which is read wrongly",
  source: `${RECOGNISER}, fixShift64HighRegBug`,
  certainty: "disputed",
  isRoutine: true,
  cases: [{ second: (it) => /^v_(lshl|lshr|ashr)rev_[bi]64$/.test(it.name) && it.ask(SHIFTS_BY_EIGHTH_VGPR) === 1 }],
};

const PACKED_FMA_RULE: Rule = {
  name: "packed-fma",
  summary: "is v_pk_fma_f32 with op_sel:[0,1,0], whose low half now and then loses its product",
  source: "ROCm/rocMLIR#2459, which LLVM 22 lacks",
  certainty: "disputed",
  cases: [{ second: (it) => it.name === "v_pk_fma_f32" && it.field("op_sel") === FAULTY_OP_SEL }],
};

const CLAUSES: readonly ClauseKind[] = [
  { trait: Trait.Smem, hasStores: true, end: "s_nop 0" },
  { trait: Trait.Vmem, hasStores: true, end: "s_nop 0", keepsResult: ({ name }) => name.includes("load_format_d16") },
];

export function cdnaRules(processor: string, xnack: Xnack): RuleTable {
  const runsOn = (name: string): boolean => processor === name || processor === "gfx9-4-generic";
  const chips: Chips = { gfx90a: processor === "gfx90a", gfx942: runsOn("gfx942"), gfx950: runsOn("gfx950") };
  return {
    rules: [
      ...RESULT_RULES,
      ...ORDER_RULES,
      ...CONTROL_RULES,
      ...matrixRules(chips),
      ...forwardingRules(chips),
      ...softClauseRules(xnack, ...CLAUSES),
      ...chips.gfx90a ? [SHIFT_RULE] : [],
      ...chips.gfx950 ? [PACKED_FMA_RULE] : [],
    ],
    interlocks: [SALU_INTERLOCK],
  };
}
