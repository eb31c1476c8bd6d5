/**
 * The wait states after an MFMA, which reads C and writes D over several passes while other instructions go on.
 *
 * The guides' names for the three kinds: a DGEMM has f64 factors, an SGEMM f32, and the rest, sparse ones too, are XDL.
 *
 * @module
 */

import { findOperand, operandCode } from "../../fields.ts";
import { vectors, vectorsRead, vectorsWritten } from "../../rules/places.ts";
import type { Case, Places, Question, Rule, Subject, Track } from "../../rules/types.ts";
import { VECTOR_RESULTS } from "./forwarding.ts";
import { busy, type Chips, isMatrix, isPlainValu, isVectorMemory, padded, recent, RECOGNISER } from "./instructions.ts";

const GUIDES = "the ISA guides, chapter 7";
const KINDS = ["XDL", "SGEMM", "DGEMM"] as const;
type Kind = typeof KINDS[number];
/** The formats of an f8f6f4 factor up to this one have 8 bits. */
const BF8 = 1;
const WIDEST_RESULT = 32;

function kindOf(it: Subject): Kind | undefined {
  if (!isMatrix(it)) return undefined;
  return it.name.endsWith("f64") ? "DGEMM" : /[^x]f32$/.test(it.name) ? "SGEMM" : "XDL";
}

const isSparse = ({ name }: Subject): boolean => name.startsWith("v_smfmac");
const isSmall = ({ name }: Subject): boolean => name.includes("_4x4x");
const isDgemm = (it: Subject): boolean => kindOf(it) === "DGEMM";
const addendName = (it: Subject): string => isSparse(it) ? "vdst" : "src2";
const addend = (it: Subject): Places => (use) => use.isVector && use.name === addendName(it);
/** A, B, and the index or the scales. */
const factors = (it: Subject): Places => (use) => vectorsRead(use) && use.name !== addendName(it);

/** Two ranges of registers that overlap are the same if they have the same answer. */
function alignmentOf(name: string): Question {
  return (opcode, words, at) => {
    const operand = findOperand(opcode, name)!;
    // Each starts at an even register.
    return (operand.words + operandCode(operand, words, at) % operand.words) >> 1;
  };
}

const ALIGNMENTS: Readonly<Record<string, Question>> = { vdst: alignmentOf("vdst"), src2: alignmentOf("src2") };
const resultRange = (it: Subject): number => it.ask(ALIGNMENTS.vdst);
const addendRange = (it: Subject): number => it.ask(ALIGNMENTS[addendName(it)]);

/** Of an XDL or an SGEMM. */
function passesOf(it: Subject, { gfx90a }: Chips): number {
  if (isSmall(it)) return 2;
  const isSlow = gfx90a || kindOf(it) === "SGEMM" || /_\d+b_/.test(it.name) ||
    (it.name.endsWith("f8f6f4") && Math.min(it.field("cbsz"), it.field("blgp")) <= BF8);
  return (it.name.includes("_16x16x") ? 4 : 8) * (isSlow ? 2 : 1);
}

/** Before any use of an XDL's or an SGEMM's result but as C. */
function resultGap(it: Subject, chips: Chips): number {
  const passes = passesOf(it, chips);
  if (chips.gfx90a) return passes + 3;
  return kindOf(it) === "SGEMM" ? passes + 2 : passes + (chips.gfx950 && passes > 2 ? 4 : 3);
}

/** Before an MFMA of the kind `next` whose C overlaps the result, and is not the same registers. */
function overlapGap(it: Subject, next: Kind, chips: Chips): number {
  if (isDgemm(it)) {
    if (next === "XDL" || (next === "SGEMM" && chips.gfx90a)) return 0;
    return isSmall(it) ? 4 : chips.gfx950 ? 17 : 9;
  }
  const passes = passesOf(it, chips);
  if (chips.gfx90a) return next === "DGEMM" ? passes + 1 : passes;
  if (kindOf(it) === "SGEMM") return next === "XDL" ? 0 : passes;
  return passes + (chips.gfx950 && (passes > 2 || next === "XDL") ? 2 : 1);
}

function resultsOf(name: string, isOfKind: (it: Subject) => boolean, length: (it: Subject) => number): Track {
  return busy(name, length, (it) => isOfKind(it) && vectorsWritten);
}

function resultCases(chips: Chips): Case[] {
  const ofDgemm = (what: string, small: number, large: number): Track =>
    resultsOf(`results of DGEMMs, ${what}`, isDgemm, (it) => isSmall(it) ? small : large);
  return [
    {
      after: resultsOf("results of MFMAs", (it) => isMatrix(it) && !isDgemm(it), (it) => resultGap(it, chips)),
      second: (it) => isMatrix(it) ? factors(it) : vectors,
    },
    {
      after: ofDgemm("for VALUs", 6, chips.gfx950 ? 19 : 11),
      second: (it) => isMatrix(it) ? factors(it) : isPlainValu(it) && vectorsRead,
    },
    { after: ofDgemm("for memory", 9, 18), second: (it) => isVectorMemory(it) && vectorsRead },
    { after: ofDgemm("to overwrite", 6, 11), second: (it) => !isMatrix(it) && vectorsWritten },
  ];
}

function accumulatorCases(chips: Chips): Case[] {
  const overlaps = KINDS.map((next): Case => ({
    after: {
      ...resultsOf(`results of MFMAs, as C of ${next}`, isMatrix, (it) => overlapGap(it, next, chips)),
      // The small DGEMM is not forwarded even to itself.
      tag: (it) => isDgemm(it) && isSmall(it) ? 0 : resultRange(it),
    },
    second: (it) => kindOf(it) === next && { places: addend(it), except: addendRange(it) },
  }));
  if (chips.gfx90a) return overlaps;
  return [...overlaps, {
    after: resultsOf("results of two-pass MFMAs", (it) => isMatrix(it) && !isDgemm(it) && isSmall(it), () => 2),
    second: (it) => isMatrix(it) && addend(it),
  }];
}

/** The guides forward an accumulator only between MFMAs of equal passes, and gfx950 reportedly only within an opcode. */
function mixedCase(chips: Chips): Case {
  const isCovered = (it: Subject): boolean =>
    kindOf(it) === "XDL" || (kindOf(it) === "SGEMM" && (chips.gfx90a || chips.gfx942));
  const tagOf = (it: Subject, range: number): number =>
    chips.gfx950 ? it.opcode.code : Math.log2(passesOf(it, chips)) * WIDEST_RESULT + range;
  return {
    after: {
      ...resultsOf("results of MFMAs, as C of another", isCovered, (it) => overlapGap(it, "SGEMM", chips)),
      tag: (it) => tagOf(it, resultRange(it)),
    },
    second: (it) => isCovered(it) && { places: addend(it), except: tagOf(it, addendRange(it)) },
  };
}

function dgemmCases({ gfx90a }: Chips): Case[] {
  const beforeFma: Case = { after: recent("DGEMMs", 2, isDgemm), second: ({ name }) => /^v_fmac?_f64$/.test(name) };
  const beforeMemory: Case = {
    after: VECTOR_RESULTS,
    also: [recent("the last instruction, if a DGEMM", 1, isDgemm)],
    second: (it) => isVectorMemory(it) && vectorsRead,
  };
  return gfx90a ? [beforeFma, beforeMemory] : [beforeFma];
}

export function matrixRules(chips: Chips): Rule[] {
  const readsLate = (it: Subject): boolean => kindOf(it) === "XDL" || (kindOf(it) === "SGEMM" && chips.gfx90a);
  return [
    {
      name: "mfma-result",
      summary: "uses a running MFMA's result",
      source: GUIDES,
      certainty: "certain",
      cases: padded(...resultCases(chips)),
    },
    {
      name: "mfma-accumulator",
      summary: "takes its C from a running MFMA that cannot forward it",
      source: GUIDES,
      certainty: "certain",
      cases: padded(...accumulatorCases(chips)),
    },
    {
      name: "mfma-addend",
      summary: "overwrites the C operand of a running MFMA",
      source: GUIDES,
      certainty: "certain",
      cases: padded({
        after: busy("addends of MFMAs", (it) => passesOf(it, chips) - 1, (it) => readsLate(it) && addend(it)),
        second: (it) => !isMatrix(it) && vectorsWritten,
      }),
    },
    {
      name: "dgemm-gap",
      summary: "is an f64 FMA just after an f64 MFMA, or stores a VALU's result across one",
      source: `${RECOGNISER}, checkMAIVALUHazards`,
      certainty: "certain",
      cases: padded(...dgemmCases(chips)),
    },
    {
      name: "mfma-mixed",
      summary: "takes its C from a running MFMA of another kind",
      source: `${GUIDES}, and llvm/llvm-project#218363; LLVM leaves no gap`,
      certainty: "disputed",
      cases: padded(mixedCase(chips)),
    },
  ];
}
