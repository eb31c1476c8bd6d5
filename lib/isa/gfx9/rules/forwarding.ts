/**
 * The wait states where a VALU's result is not forwarded to its reader, and where a wide store reads its data late.
 *
 * @module
 */

import { findField, findOperand, operandCode, readBit } from "../../fields.ts";
import { EXEC_LO, INLINE_ZERO, SRC_EXECZ, SRC_VCCZ, VCC_LO } from "../../registers.ts";
import { Role } from "../../roles.ts";
import {
  readsSource,
  scalarsWritten,
  vectors,
  vectorsRead,
  vectorsWritten,
  writesScalars,
} from "../../rules/places.ts";
import type { Demand, Interlock, Places, Question, Rule, Subject, Track, Use } from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import {
  busy,
  type Chips,
  GUIDES,
  isBuffer,
  isMatrix,
  isPlainValu,
  isValu,
  isVectorMemory,
  isVmem,
  padded,
  recent,
  RECOGNISER,
  WAIT_STATES,
} from "./instructions.ts";

const SELECTS_DWORD = 6;
/** In a VOP3, the bits of `op_sel` that belong to src2 and to the result. */
const OP_SEL_BITS = { src2: 13, result: 14 } as const;
const LONGEST_SCALAR_GAP = 5;
const DOT_GAP = 3;

const WRITES_EXEC = writesScalars(EXEC_LO, 2);
const READS_ZERO_FLAG = [readsSource(SRC_VCCZ), readsSource(SRC_EXECZ)];
const HAS_REGISTER_OFFSET: Question = (opcode, words, at) =>
  Number(operandCode(findOperand(opcode, "soffset")!, words, at) < INLINE_ZERO);
const SELECTS_HIGH_HALF: Question = (_, words, at) => readBit(OP_SEL_BITS.result, words, at);
const SELECTS_ODD_BYTE: Question = (_, words, at) => readBit(OP_SEL_BITS.src2, words, at);

const isDpp = ({ opcode }: Subject): boolean => opcode.dpp !== "none";
const isSwap = ({ name }: Subject): boolean => name.startsWith("v_permlane");
const isDot = ({ name }: Subject): boolean => name.startsWith("v_dot");
const selectsLane = ({ role }: Subject): boolean => role === Role.ReadLane || role === Role.WriteLane;
const readsLane = ({ role }: Subject): boolean => role === Role.ReadLane || role === Role.ReadFirstLane;
const narrowsTo8Bits = ({ name }: Subject): boolean => /^v_cvt_(pk|sr)_(fp|bf)8_f32$/.test(name);
const isPermuted = (use: Use): boolean => use.isVector && use.name === "src0";
const isExplicitScalar = (use: Use): boolean => !use.isVector && use.isRead && use.name !== "";

/** It has a clock of its own, so that its interlock leaves other marks alone. */
const SCALAR_RESULTS: Track = {
  ...busy("scalar results of VALUs", LONGEST_SCALAR_GAP, (it) => isValu(it) && scalarsWritten),
  clock: { ...WAIT_STATES },
};

/** An SALU that reads a VALU's result waits until it is written. LLVM makes no allowance for that. */
export const SALU_INTERLOCK: Interlock = {
  after: SCALAR_RESULTS,
  second: (it) => it.is(Trait.Salu) && isExplicitScalar,
};

const EXEC_WRITES = recent(
  "VALUs that write EXEC",
  LONGEST_SCALAR_GAP,
  (it) => isValu(it) && it.ask(WRITES_EXEC) === 1,
);
export const VECTOR_RESULTS: Track = busy("results of VALUs", 2, (it) => isPlainValu(it) && vectorsWritten);

/** Of a track of scalar results, or of writes to EXEC. */
const needs = (states: number, places: Places = "everything"): Demand => ({
  places,
  slack: LONGEST_SCALAR_GAP - states,
});

/** The carry into an addition, or the condition of `v_cndmask`. */
function isMask({ opcode }: Subject, use: Use): boolean {
  return use.name === "src2" && findOperand(opcode, use.name)!.type === "mask";
}

/** Whether its result goes to another place in the register than the lowest. */
function shiftsResult(it: Subject): boolean {
  const { opcode, name } = it;
  if (it.is(Trait.Sdwa)) return findField(opcode, "dst_sel") !== undefined && it.field("dst_sel") !== SELECTS_DWORD;
  if (opcode.format !== "VOP3" || findField(opcode, "op_sel") === undefined) return false;
  const selectsByte = /^v_cvt_(scalef32_)?(sr_(fp|bf)8|(sr_)?pk_fp4)_/.test(name);
  return it.ask(SELECTS_HIGH_HALF) === 1 || (selectsByte && it.ask(SELECTS_ODD_BYTE) === 1);
}

function wideStores(name: string, length: number, hasRegisterOffset: boolean): Track {
  const isWide = (it: Subject): boolean =>
    isVmem(it) && it.is(Trait.Stores) && (findOperand(it.opcode, "vdata")?.words ?? 0) > 2;
  const isOfKind = (it: Subject): boolean => (isBuffer(it) && it.ask(HAS_REGISTER_OFFSET) === 1) === hasRegisterOffset;
  return busy(name, length, (it) => isWide(it) && isOfKind(it) && ((use) => use.name === "vdata"));
}

function storeRules({ gfx90a }: Chips): Rule[] {
  const length = gfx90a ? 1 : 2;
  const data = wideStores("data of wide stores", length, false);
  return [
    {
      name: "store-data",
      summary: "overwrites the data of a store of more than 64 bits, which is still being read",
      source: GUIDES,
      certainty: "certain",
      cases: padded({ after: data, second: (it) => isValu(it) && vectorsWritten }),
    },
    {
      name: "store-data-offset",
      summary: "overwrites the data of a wide buffer store with an SGPR offset, directly after it",
      source: "llvm/llvm-project#197267, measured on gfx950; the guides and LLVM 22 lack it",
      certainty: "certain",
      cases: gfx90a ? [] : padded({
        after: wideStores("data of wide stores with an SGPR offset", 1, true),
        second: (it) => isValu(it) && vectorsWritten,
      }),
    },
    {
      name: "store-data-load",
      summary: "loads into the data of a store of more than 64 bits, directly after it",
      source: `${GUIDES}; LLVM leaves no gap`,
      certainty: "disputed",
      isRoutine: true,
      cases: padded({
        after: data,
        second: (it) => isVectorMemory(it) && { places: vectorsWritten, slack: length - 1 },
      }),
    },
  ].filter(({ cases }) => cases.length > 0) as Rule[];
}

/** Tells the dot products apart, and the encodings of each. */
const dotTag = ({ opcode: { code, format, dpp } }: Subject): number =>
  code % 64 + (format === "VOP3" ? 64 : dpp !== "none" ? 128 : 0);

const DOT_RESULTS: Track = {
  ...busy("results of dot products", DOT_GAP, (it) => isDot(it) && vectorsWritten),
  tag: dotTag,
};

function afterDot(it: Subject): Places | Demand[] {
  if (!isDot(it)) return vectors;
  const isSum = ({ name }: Use): boolean => name === "src2" || name === "vdst";
  return [
    { places: (use) => use.isVector && !isSum(use) },
    { places: (use) => use.isVector && isSum(use), except: dotTag(it) },
  ];
}

const COMMON_RULES: readonly Rule[] = [
  {
    name: "vmem-sgpr-gap",
    summary: "accesses memory through an SGPR that a VALU has only just written",
    source: GUIDES,
    certainty: "certain",
    cases: padded({ after: SCALAR_RESULTS, second: (it) => isVmem(it) && isExplicitScalar }),
  },
  {
    name: "vmem-exec-gap",
    summary: "accesses memory just after a VALU wrote EXEC, or another register that it does not name",
    source: `${RECOGNISER}; the guides speak only of SGPRs`,
    certainty: "disputed",
    cases: padded({ after: SCALAR_RESULTS, second: (it) => isVmem(it) && ((use) => use.name === "") }),
  },
  {
    name: "lane-select-gap",
    summary: "selects a lane by an SGPR that a VALU has only just written",
    source: GUIDES,
    certainty: "certain",
    cases: padded({
      after: SCALAR_RESULTS,
      second: (it) => selectsLane(it) && needs(4, ({ name }) => name === "src1"),
    }),
  },
  {
    name: "vcc-gap",
    summary: "is v_div_fmas, or reads VCCZ or EXECZ as data, just after a VALU wrote that mask",
    source: GUIDES,
    certainty: "certain",
    cases: padded({
      after: SCALAR_RESULTS,
      second: (it) =>
        isValu(it) && [
          needs(4, it.name.startsWith("v_div_fmas") && (({ register }) => register === VCC_LO)),
          needs(5, READS_ZERO_FLAG.some((question) => it.ask(question)) && isExplicitScalar),
        ],
    }),
  },
  {
    name: "dpp-gap",
    summary: "moves data between lanes just after a VALU wrote that VGPR, or EXEC",
    source: GUIDES,
    certainty: "certain",
    cases: padded(
      { after: EXEC_WRITES, second: (it) => isDpp(it) ? needs(5) : isSwap(it) && needs(4) },
      { after: VECTOR_RESULTS, second: (it) => isDpp(it) ? isPermuted : isSwap(it) && vectorsRead },
    ),
  },
  {
    name: "dpp-operand-gap",
    summary: "is a DPP form whose destination, or whose source from its own lane, a VALU has only just written",
    source: `${RECOGNISER}; shipped kernels leave no gap`,
    certainty: "disputed",
    cases: padded({ after: VECTOR_RESULTS, second: (it) => isDpp(it) && ((use) => use.isVector && !isPermuted(use)) }),
  },
  {
    name: "mfma-source-gap",
    summary: "is an MFMA that reads a VGPR, or EXEC, that a VALU has only just written",
    source: "the ISA guides, chapter 7",
    certainty: "certain",
    cases: padded(
      { after: EXEC_WRITES, second: (it) => isMatrix(it) && needs(4) },
      { after: VECTOR_RESULTS, second: (it) => isMatrix(it) && vectorsRead },
    ),
  },
  {
    name: "dot-gap",
    summary: "uses a dot product's result too soon, other than as the sum of the same operation",
    source: "the ISA guides, chapter 7",
    certainty: "certain",
    cases: padded({ after: DOT_RESULTS, second: afterDot }),
  },
];

/** gfx90a interlocks these. */
const LATER_RULES: readonly Rule[] = [
  {
    name: "valu-sgpr-gap",
    summary: "reads a scalar register that another VALU has only just written",
    source: GUIDES,
    certainty: "certain",
    cases: padded({
      after: SCALAR_RESULTS,
      second: (it) => isValu(it) && needs(2, (use) => isExplicitScalar(use) && !isMask(it, use)),
    }),
  },
  {
    name: "valu-mask-gap",
    summary: "takes its carry or its condition from a mask that another VALU has only just written",
    source: `${RECOGNISER}; the guides ask for no gap before a carry, and shipped kernels leave none`,
    certainty: "disputed",
    cases: padded({
      after: SCALAR_RESULTS,
      second: (it) => isValu(it) && needs(2, (use) => !use.isVector && isMask(it, use)),
    }),
  },
  {
    name: "lane-read-gap",
    summary: "reads or writes one lane just after a VALU wrote EXEC, or the VGPR that it reads",
    source: GUIDES,
    certainty: "certain",
    cases: padded(
      { after: EXEC_WRITES, second: (it) => (readsLane(it) || selectsLane(it)) && needs(4) },
      { after: VECTOR_RESULTS, second: (it) => readsLane(it) && { places: vectorsRead, slack: 1 } },
    ),
  },
  {
    name: "transcendental-gap",
    summary: "reads a transcendental's result directly after it",
    source: GUIDES,
    certainty: "certain",
    cases: padded({
      after: busy("results of transcendentals", 1, (it) => it.is(Trait.Transcendental) && vectorsWritten),
      second: (it) => isValu(it) && !it.is(Trait.Transcendental) && vectorsRead,
    }),
  },
  {
    name: "partial-result-gap",
    summary: "uses a VGPR directly after a VALU wrote a byte or a half of it",
    source: `${GUIDES}, and ${RECOGNISER}`,
    certainty: "certain",
    cases: padded(
      {
        after: busy("shifted results", 1, (it) => isValu(it) && shiftsResult(it) && vectorsWritten),
        second: (it) => isValu(it) && vectors,
      },
    ),
  },
  {
    name: "fp8-pair-gap",
    summary: "converts to 8 bits into a VGPR directly after another such conversion",
    source: "the CDNA3 guide, 7.2; LLVM leaves a gap only after a write to an upper part",
    certainty: "disputed",
    cases: padded({
      after: busy("8-bit results", 1, (it) => narrowsTo8Bits(it) && vectorsWritten),
      second: (it) => narrowsTo8Bits(it) && vectorsWritten,
    }),
  },
];

export function forwardingRules(chips: Chips): Rule[] {
  return [...COMMON_RULES, ...chips.gfx90a ? [] : LATER_RULES, ...storeRules(chips)];
}
