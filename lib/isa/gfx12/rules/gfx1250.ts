/**
 * The hazards of gfx1250.
 *
 * @module
 */

import { findOperand, operandCode } from "../../fields.ts";
import { FIRST_VGPR_OPERAND } from "../../registers.ts";
import { Role } from "../../roles.ts";
import { gets, sets } from "../../rules/hardware_registers.ts";
import { explicitlyWritten, readsSource, scalarsRead, writesScalars } from "../../rules/places.ts";
import { softClauseRules } from "../../rules/soft_clauses.ts";
import type { Clock, Question, Rule, RuleTable, Stepping, Subject, Track, Xnack } from "../../rules/types.ts";
import { Access, Flow, Trait } from "../../types.ts";
import { matrixRules, TRANSCENDENTAL_RULES } from "./coexecution.ts";
import { GAP_RULES, INSTRUCTIONS, justAfter, RECOGNISER } from "./common.ts";
import { RESULT_RULES, TENSORS } from "./counters.ts";
import { expertRules } from "./expert.ts";
import {
  aluWait,
  aluWaitText,
  GUIDES,
  HardwareRegister,
  isAsyncArrival,
  isMatrix,
  isValu,
  repeated,
  waitsForIdle,
} from "./instructions.ts";
import { LAUNCH_RULES } from "./launch.ts";
import { orderRules } from "./memory_order.ts";
import { REPLAY_INTERLOCK, REPLAY_RULES } from "./replay.ts";

const { Mode, Status, StatePriv, ExceptionsPriv, ExceptionsUser, ScratchBaseLow, ScratchBaseHigh } = HardwareRegister;
const { XnackState, XnackMask } = HardwareRegister;
const MOST_TENSORS = 11;
/** The codes of `src_flat_scratch_base_lo`, and of the SGPR that it is forwarded from. The high halves follow. */
const SCRATCH_BASE = { source: 230, sgpr: 102 } as const;

/** VALUs that hold the pipeline for two cycles or more. */
const SLOW_VALU =
  /_[fiub]64(_|\b)|^v_(mul_(lo|hi)_[iu]32$|mad_u32$|swap|permlane16_swap|m?qsad|cvt_scale|perm_pk16|s_)/;

const isPermute = ({ name }: Subject): boolean => name.startsWith("v_perm_pk16");

function mayFollowPermute(it: Subject): boolean {
  if (isMatrix(it)) return !it.name.endsWith("x4_f32");
  return isValu(it) && it.opcode.dpp === "none" && !SLOW_VALU.test(it.name);
}

const PERMUTES: Track = { ...justAfter("16-way permutes", isPermute), clock: { name: "words", ticks: () => true } };

const ALL_BUT_VECTOR_NOPS: Track = {
  name: "instructions other than v_nop",
  clock: { name: "v_nop", ticks: ({ role }) => role === Role.VectorNop },
  kind: "wave",
  marks: ({ role }) => role !== Role.VectorNop,
  length: 2,
  startsPending: ["launch"],
};

const hasEffect = (it: Subject): boolean =>
  !it.is(Trait.Salu) || it.opcode.implicit.length > 0 || it.opcode.format !== "SOPP";

/** Any work at all since a wait. */
function activity(name: string, isWait: (it: Subject) => boolean): Track {
  return {
    name: "instructions",
    clock: { name, waits: (it) => isWait(it) ? 0 : undefined },
    kind: "wave",
    marks: hasEffect,
  };
}

const ALU_WORK = activity(
  "s_wait_alu",
  (it) => waitsForIdle(it) || (it.role === Role.WaitAlu && it.field("simm16") === 0),
);
const ANY_WORK = activity("s_wait_idle", waitsForIdle);

const writesScalar = ({ opcode }: Subject): boolean =>
  opcode.implicit.some(({ access }) => access & Access.Write) ||
  opcode.operands.some(({ kind, access }) => kind !== "vector" && access & Access.Write);

const SCALAR_WRITES: Clock = {
  name: "ALU instructions with a scalar result",
  ticks: (it) => it.is(Trait.Salu | Trait.Valu) && writesScalar(it),
  waits: (it) => aluWait(it, "sa_sdst") === 0 && aluWait(it, "va_sdst") === 0 ? 0 : undefined,
};

const MEMORY_SOURCES: Clock = { name: "vm_vsrc", waits: (it) => aluWait(it, "vm_vsrc") };
const drainsSources = (it: Subject): boolean => aluWait(it, "vm_vsrc") === 0;
const sourceReads = (name: string, marks: Track["marks"]): Track => ({
  name,
  clock: MEMORY_SOURCES,
  kind: "wave",
  marks,
});

/** Whether a 64-bit first half of a VOPD3 is paired with a read of the last VGPR of a block of 16. */
const READS_LAST_VGPR: Question = (opcode, words, at) =>
  Number(["src0Y", "vsrc1Y", "vsrc2Y"].some((name) => {
    const operand = findOperand(opcode, name);
    const code = operand === undefined ? 0 : operandCode(operand, words, at);
    return code >= FIRST_VGPR_OPERAND && code % 16 === 15;
  }));

const PERMUTE_RULE: Rule = {
  name: "perm-follower",
  summary: "directly follows v_perm_pk16, and is neither a one-cycle VALU nor a WMMA",
  source: "llvm/llvm-project#214406, which LLVM 22 lacks",
  certainty: "disputed",
  erratum: "perm-follower",
  cases: [{ after: PERMUTES, second: (it) => !mayFollowPermute(it), mend: () => "v_nop" }],
};

const CONTROL_RULES: readonly Rule[] = [
  {
    name: "tensor-count",
    summary: `starts a tensor copy while more than ${MOST_TENSORS - 1} may be in flight`,
    source: "llvm/llvm-project#214885, which LLVM 22 lacks",
    certainty: "certain",
    erratum: "tensor-count",
    cases: [{
      after: {
        name: "tensor copies",
        clock: TENSORS,
        kind: "count",
        marks: (it) => it.is(Trait.Tensor),
        length: MOST_TENSORS + 1,
      },
      second: (it) => it.is(Trait.Tensor) && { places: "everything", slack: MOST_TENSORS - 1 },
      mend: () => `s_wait_tensorcnt ${MOST_TENSORS - 1}`,
    }],
  },
  {
    name: "tensor-descriptor",
    summary: "reads its descriptor directly after an SALU wrote part of it",
    source: "ROCm/rocm-libraries#9696; neither LLVM nor the guide has it",
    certainty: "disputed",
    isRoutine: true,
    cases: [{
      after: {
        name: "SALU results",
        clock: INSTRUCTIONS,
        kind: "registers",
        marks: (it) => it.is(Trait.Salu) && explicitlyWritten,
        length: 1,
      },
      second: (it) => it.is(Trait.Tensor) && scalarsRead,
      mend: () => aluWaitText("sa_sdst"),
    }],
  },
  {
    name: "async-arrival",
    summary: "is, or directly follows, an asynchronous barrier arrival, with no wait for vm_vsrc between",
    source: `${RECOGNISER}, fixDsAtomicAsyncBarrierArriveB64`,
    certainty: "certain",
    cases: [
      { after: sourceReads("memory instructions", (it) => it.is(Trait.Vmem | Trait.Lds)), second: isAsyncArrival },
      {
        after: sourceReads("asynchronous arrivals", isAsyncArrival),
        second: (it: Subject) => !drainsSources(it) && (hasEffect(it) || it.opcode.flow === Flow.End),
      },
    ].map((each) => ({ ...each, mend: () => aluWaitText("vm_vsrc") })),
  },
  {
    name: "scratch-base",
    summary: "reads the flat scratch base too soon after a write to s102 or s103",
    source: `${RECOGNISER}, fixScratchBaseForwardingHazard`,
    certainty: "certain",
    cases: [0, 1].map((half) => {
      const [writes, reads] = [writesScalars(SCRATCH_BASE.sgpr + half), readsSource(SCRATCH_BASE.source + half)];
      const name = `writes to s${SCRATCH_BASE.sgpr + half}`;
      return {
        after: { name, clock: SCALAR_WRITES, kind: "wave", marks: (it) => it.ask(writes) === 1, length: 10 },
        second: (it) => it.ask(reads) === 1 || gets(it, ScratchBaseLow + half),
        mend: () => "s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)",
      };
    }),
  },
  {
    name: "status-read",
    summary: "reads the wave's status or exceptions, or touches its XNACK state, with no wait for earlier instructions",
    source: `${GUIDES}.2, and ${RECOGNISER}`,
    certainty: "certain",
    cases: [
      {
        after: ALU_WORK,
        second: (it) => gets(it, Status, StatePriv, ExceptionsPriv, ExceptionsUser),
        mend: () => "s_wait_alu 0",
      },
      {
        after: ANY_WORK,
        second: (it) => gets(it, XnackState, XnackMask) || sets(it, XnackState, XnackMask),
        mend: () => "s_wait_idle",
      },
    ],
  },
  {
    name: "scratch-base-read",
    summary: "reads the scratch base with no wait for earlier instructions",
    source: "the gfx1250 guide, 5.7.2; LLVM does not wait",
    certainty: "disputed",
    isRoutine: true,
    cases: [{ after: ALU_WORK, second: (it) => gets(it, ScratchBaseLow, ScratchBaseHigh), mend: () => "s_wait_alu 0" }],
  },
  {
    name: "dual-last-vgpr",
    summary: "pairs a 64-bit operation with a read of what may be the wave's last VGPR",
    source: "llvm/llvm-project#224741, which LLVM 22 lacks",
    certainty: "disputed",
    isRoutine: true,
    cases: [{ second: (it) => it.opcode.components?.[0].endsWith("_f64") === true && it.ask(READS_LAST_VGPR) === 1 }],
  },
  {
    name: "bank-switch",
    summary: "switches VGPR banks directly after a write to MODE, and is lost",
    source: "the gfx1250 guide, 5.7.2, and llvm/llvm-project#184904, which LLVM 22 lacks",
    certainty: "certain",
    erratum: "bank-switch",
    cases: [{
      after: justAfter("writes to MODE", (it) => sets(it, Mode)),
      second: ({ role }) => role === Role.SetBanks,
      mend: () => "s_nop 0",
    }],
  },
  {
    name: "mode-write",
    summary: "writes MODE without two v_nop directly before it",
    source: `rocjitsu, for A0; ${RECOGNISER} pads only a write of bit 0`,
    certainty: "disputed",
    isRoutine: true,
    cases: [{ after: ALL_BUT_VECTOR_NOPS, second: (it) => sets(it, Mode), mend: repeated("v_nop") }],
  },
];

export function gfx1250Rules(stepping: Stepping, xnack: Xnack): RuleTable {
  return {
    rules: [
      PERMUTE_RULE,
      ...RESULT_RULES,
      ...expertRules(true),
      ...REPLAY_RULES,
      ...matrixRules(stepping),
      ...TRANSCENDENTAL_RULES,
      ...GAP_RULES,
      ...LAUNCH_RULES,
      ...orderRules(true),
      ...CONTROL_RULES,
      ...softClauseRules(xnack, {
        trait: Trait.Smem,
        hasStores: false,
        end: "s_nop 0",
        passesForStore: ({ name }) => name.includes("_prefetch_"),
      }),
    ],
    interlocks: [REPLAY_INTERLOCK],
  };
}
