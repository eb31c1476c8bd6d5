/**
 * How a wave must start on gfx1250: with a harmless VALU, and with a vector memory instruction outside any clause.
 *
 * @module
 */

import { NULL_OPERAND } from "../../registers.ts";
import { Role } from "../../roles.ts";
import type { Rule, Subject, Track } from "../../rules/types.ts";
import { Access, Trait } from "../../types.ts";
import { justAfter } from "./common.ts";
import { isValu } from "./instructions.ts";

function untilFirst(name: string, ends: (it: Subject) => boolean): Track {
  const clock = { name, ticks: ends };
  return { name: `the start of a wave`, clock, kind: "wave", marks: () => false, length: 1, startsPending: ["launch"] };
}

const isVmem = (it: Subject): boolean => it.is(Trait.Vmem);
const writesVgpr = ({ opcode }: Subject): boolean =>
  opcode.operands.some(({ kind, access }) => kind === "vector" && access & Access.Write);

export const LAUNCH_RULES: readonly Rule[] = [
  {
    name: "null-prefetch",
    summary: "prefetches through v[0:1] before anything has written v1, which faults",
    source: "llvm/llvm-project#217215",
    certainty: "certain",
    erratum: "null-prefetch",
    cases: [{
      after: untilFirst("writes to VGPRs", writesVgpr),
      second: (it) => it.name === "global_prefetch_b8" && it.field("saddr") === NULL_OPERAND,
      instead: "global_wb",
    }],
  },
  {
    name: "first-valu",
    summary: "is the wave's first VALU, and is not v_nop",
    source: "llvm/llvm-project#209517, which LLVM 22 lacks",
    certainty: "disputed",
    isRoutine: true,
    cases: [{
      after: untilFirst("VALUs since launch", isValu),
      second: (it) => isValu(it) && it.role !== Role.VectorNop,
      mend: () => "v_nop",
    }],
  },
  {
    name: "first-clause",
    summary: "is the wave's first vector memory instruction, and opens a clause, which must go",
    source: "llvm/llvm-project#209517, which LLVM 22 lacks",
    certainty: "disputed",
    isRoutine: true,
    cases: [{
      after: justAfter("clauses", ({ role }) => role === Role.Clause),
      also: [untilFirst("vector memory instructions since launch", isVmem)],
      second: isVmem,
      // No clause covers code that was added in it: `hints` takes it out.
      mend: () => "s_nop 0",
    }],
  },
];
