/**
 * The hazards of gfx1200 and gfx1201. Those of exports, images and LDS parameter loads are missing, as are those
 * instructions from the tables.
 *
 * @module
 */

import { VCC_HI, VCC_LO } from "../../registers.ts";
import { Role } from "../../roles.ts";
import { type CountedTrack, waitingFor } from "../../rules/counters.ts";
import { operandsNamed, vectorsWritten } from "../../rules/places.ts";
import type { Places, Rule, RuleTable, Subject, Track, Use } from "../../rules/types.ts";
import { Flow, Trait } from "../../types.ts";
import { GAP_RULES } from "./common.ts";
import { RESULT_RULES } from "./counters.ts";
import { expertRules } from "./expert.ts";
import {
  type AluCounter,
  aluWait,
  aluWaitText,
  isAtomic,
  isMatrix,
  isSparse,
  isValu,
  isVectorStore,
} from "./instructions.ts";
import { orderRules, READS, SCALAR_READS, WRITES } from "./memory_order.ts";

const MSG_DEALLOC_VGPRS = 3;
const SCOPE_SYSTEM = 3;

const isSalu = (it: Subject): boolean => it.is(Trait.Salu);
const isGuarded = (use: Use): boolean => !use.isVector && (use.name !== "" || use.register === VCC_LO);
const guardedReads = (use: Use): boolean => isGuarded(use) && use.isRead;
const guardedWrites = (use: Use): boolean => isGuarded(use) && use.isWritten;

/** The hardware remembers each pair of SGPRs that a VALU has read. A run of `ds_nop` makes it forget. */
const READ_BY_VALU: Track = {
  name: "pairs of SGPRs that a VALU has read",
  clock: { name: "the VALU's memory of SGPRs", mayDrain: ({ name }) => name === "ds_nop" },
  kind: "registers",
  marks: (it) => isValu(it) && guardedReads,
  coversPairs: true,
  within: [[0, VCC_HI + 16]],
  startsPending: ["call", "return"],
};

function rewritten(counter: AluCounter, isWriter: (it: Subject) => boolean, within: Track["within"]): CountedTrack {
  return {
    name: `SGPRs under ${counter}`,
    clock: {
      name: counter,
      // These two kinds of instruction wait for every scalar result by themselves.
      waits: (it) => it.is(Trait.Smem) || it.opcode.format === "VBUFFER" ? 0 : aluWait(it, counter),
      mend: () => aluWaitText(counter),
    },
    kind: "registers",
    marks: (it) => isWriter(it) && guardedWrites,
    within,
    onlyIf: READ_BY_VALU,
  };
}

const ALL_BUT_VCC: Track["within"] = [[0, VCC_LO - 1], [VCC_HI + 1, VCC_HI + 16]];
/** A write to either half counts for both. */
const WHOLE_VCC: Partial<Pick<Track, "within" | "coversPairs">> = { within: [[VCC_LO, VCC_HI]], coversPairs: true };

/** LLVM lets a callee use its return address at once. */
const BY_SALU = rewritten("sa_sdst", (it) => isSalu(it) && it.opcode.flow === Flow.Next, ALL_BUT_VCC);
const BY_VALU = rewritten("va_sdst", isValu, ALL_BUT_VCC);
const VCC_BY_SALU: CountedTrack = { ...BY_SALU, ...WHOLE_VCC, name: "VCC under sa_sdst" };
const VCC_BY_VALU: CountedTrack = { ...rewritten("va_vcc", isValu, undefined), ...WHOLE_VCC };
const valuReads = (it: Subject): Places => isValu(it) && guardedReads;
const saluReads = (it: Subject): Places => isSalu(it) && guardedReads;

const MATRIX_RESULTS: Track = {
  name: "WMMA results",
  clock: { name: "VALUs", ticks: isValu },
  kind: "registers",
  marks: (it) => isMatrix(it) && vectorsWritten,
  length: 1,
};

const ALL_BUT_NOPS: Track = {
  name: "instructions other than s_nop",
  clock: { name: "s_nop", ticks: ({ role }) => role === Role.Nop },
  kind: "wave",
  marks: ({ role }) => role !== Role.Nop,
  length: 1,
  startsPending: ["launch"],
};

const RULES: readonly Rule[] = [
  ...RESULT_RULES,
  ...expertRules(false),
  {
    name: "sgpr-reread",
    summary: "reads an SGPR that was rewritten after a VALU had read its pair",
    source: "the RDNA4 guide, 5.7, and LLVM's AMDGPUWaitSGPRHazards",
    certainty: "certain",
    cases: [
      ...[BY_SALU, VCC_BY_SALU].map((track) =>
        waitingFor(track, { second: (it) => valuReads(it) || saluReads(it), also: [READ_BY_VALU] })
      ),
      ...[BY_VALU, VCC_BY_VALU].map((track) => waitingFor(track, { second: valuReads, also: [READ_BY_VALU] })),
    ],
  },
  {
    name: "sgpr-at-call",
    summary: "calls or returns while such an SGPR is being written, for which compiled code there does not wait",
    source: "LLVM's AMDGPUWaitSGPRHazards",
    certainty: "disputed",
    isRoutine: true,
    cases: [BY_SALU, BY_VALU, VCC_BY_SALU, VCC_BY_VALU].map((track) => waitingFor(track, { at: ["call", "return"] })),
  },
  {
    name: "wmma-gap",
    summary: "multiplies a WMMA's result with no VALU between the two",
    source: "the RDNA4 guide, 7.12.1",
    certainty: "certain",
    cases: [{
      after: MATRIX_RESULTS,
      second: (it) => isMatrix(it) && operandsNamed("src0", "src1", isSparse(it) ? "src2" : "src0"),
      mend: () => "v_nop",
    }],
  },
  ...GAP_RULES,
  {
    name: "system-store",
    summary: "stores at system scope while other accesses are on their way",
    source: "LLVM's SIMemoryLegalizer, which spares atomic stores",
    certainty: "disputed",
    isRoutine: true,
    cases: [READS, WRITES, SCALAR_READS].map((track) =>
      waitingFor(track, { second: (it) => isVectorStore(it) && !isAtomic(it) && it.field("scope") === SCOPE_SYSTEM })
    ),
  },
  ...orderRules(false),
  {
    name: "release-nop",
    summary: "gives up the VGPRs with no s_nop directly before",
    source: "LLVM's SIInsertWaitcnts, which does not say what goes wrong",
    certainty: "disputed",
    cases: [{
      after: ALL_BUT_NOPS,
      second: (it) => it.role === Role.SendMessage && (it.field("simm16") & 0xff) === MSG_DEALLOC_VGPRS,
      mend: () => "s_nop 0",
    }],
  },
];

const TABLE: RuleTable = {
  rules: RULES,
  interlocks: [
    // An SALU that reads such a pair waits for the VALU's scalar results.
    { after: READ_BY_VALU, second: saluReads, frees: BY_VALU.clock },
    { after: VCC_BY_VALU, second: saluReads, frees: VCC_BY_VALU.clock },
    { after: VCC_BY_VALU, second: saluReads, frees: BY_SALU.clock },
    // LLVM guards only the last write to VCC.
    { after: VCC_BY_SALU, second: (it) => isValu(it) && guardedWrites },
    { after: VCC_BY_VALU, second: (it) => isSalu(it) && guardedWrites },
  ],
};

export function rdna4Rules(): RuleTable {
  return TABLE;
}
