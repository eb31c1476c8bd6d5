/**
 * On gfx1250 a WMMA or a transcendental goes on while later VALUs run, and the hardware does not interlock them. Only
 * VALUs fill the gap: `v_nop`, or one that is independent.
 *
 * @module
 */

import { EXEC_LO } from "../../registers.ts";
import { Role } from "../../roles.ts";
import {
  explicitlyRead,
  explicitlyWritten,
  operandsNamed,
  vectors,
  vectorsWritten,
  writesScalars,
} from "../../rules/places.ts";
import {
  type Case,
  type Clock,
  type Demand,
  EVERYTHING,
  type Places,
  type Rule,
  type Stepping,
  type Subject,
  type Track,
  WHILE_BUSY,
} from "../../rules/types.ts";
import { Trait } from "../../types.ts";
import { RECOGNISER } from "./common.ts";
import {
  aluWait,
  aluWaitText,
  GUIDES,
  Half,
  isMatrix,
  isSparse,
  isValu,
  repeated,
  resultHalf,
} from "./instructions.ts";

const nops = repeated("v_nop");
const WRITES_EXEC = writesScalars(EXEC_LO);
const MatrixFormat = { Bf8: 1, Fp4: 4 } as const;

const isTranscendental = (it: Subject): boolean => it.is(Trait.Transcendental);
const isPlainValu = (it: Subject): boolean => isValu(it) && !isMatrix(it);
const waitsForValus = (it: Subject): boolean => aluWait(it, "va_vdst") === 0;

/** LLVM does not let a wait stand for slots. */
const VALUS: Clock = { name: "VALUs", ticks: isValu, mayDrain: waitsForValus };

function transcendentals(what: string, places: Places): Track {
  const name = `${what} of transcendentals`;
  return { name, clock: VALUS, kind: "registers", marks: (it) => isTranscendental(it) && places, length: 1 };
}

const HALF_RESULTS: Track = {
  name: "16-bit results of transcendentals",
  clock: { name: "VALUs since a 16-bit transcendental", ticks: isValu, waits: (it) => aluWait(it, "va_vdst") },
  kind: "registers",
  marks: (it) => isTranscendental(it) && resultHalf(it) !== Half.Both && vectorsWritten,
  length: 4,
  tag: resultHalf,
};

const unlessTranscendental = (places: Places) => (it: Subject): Places => isValu(it) && !isTranscendental(it) && places;

const TRANSCENDENTAL_CASES: readonly Case[] = [
  { after: transcendentals("results", explicitlyWritten), second: unlessTranscendental(explicitlyRead), mend: nops },
  {
    after: transcendentals("sources", explicitlyRead),
    second: unlessTranscendental((use) => explicitlyWritten(use) && use.name.startsWith("vdst")),
    mend: nops,
  },
];

const BEFORE_SCALAR_NOP: Track = {
  name: "transcendentals with no s_nop after them",
  clock: { name: "s_nop", ticks: ({ role }) => role === Role.Nop },
  kind: "wave",
  marks: isTranscendental,
};

export const TRANSCENDENTAL_RULES: readonly Rule[] = [
  {
    name: "transcendental-gap",
    summary: "reads a transcendental's result, or overwrites its source, with no VALU between the two",
    source: `${GUIDES}.2, and ${RECOGNISER}`,
    certainty: "certain",
    cases: TRANSCENDENTAL_CASES.map((each) => ({ ...each, also: [BEFORE_SCALAR_NOP] })),
  },
  {
    name: "transcendental-nop",
    summary: "reads a transcendental's result, or overwrites its source, with an s_nop but no VALU between the two",
    source: `${RECOGNISER}; the guide asks for "1 independent op", and shipped kernels use s_nop`,
    certainty: "disputed",
    cases: TRANSCENDENTAL_CASES,
  },
  {
    name: "half-write",
    summary: "writes one half of a VGPR while a transcendental is writing the other",
    source: `${RECOGNISER}, fixTransF16ToPartialVGPRWriteHazard, which LLVM 22 lacks`,
    certainty: "disputed",
    erratum: "half-write",
    cases: [{
      after: HALF_RESULTS,
      second: (it) => isValu(it) && resultHalf(it) !== Half.Both && { places: vectorsWritten, except: resultHalf(it) },
      mend: () => aluWaitText("va_vdst"),
    }],
  },
];

/** The slots that a dependent VALU needs after a matrix instruction. A dependent matrix instruction needs one more. */
function slotsAfter(it: Subject, stepping: Stepping): number {
  const { name } = it;
  const isA0 = stepping === "a0";
  if (isSparse(it)) return name.includes("_iu") ? 4 : 2;
  if (name.includes("_iu")) return 8;
  if (name.endsWith("_f8f6f4")) {
    const widest = Math.min(it.field("matrix_a_fmt"), it.field("matrix_b_fmt"));
    return isA0 ? (widest <= MatrixFormat.Bf8 ? 8 : 4) : widest === MatrixFormat.Fp4 ? 1 : 3;
  }
  // A0 has no such opcode, and its replacement is an f8f6f4 WMMA.
  if (name.includes("x128_")) return isA0 ? (name.endsWith("_f4") ? 4 : 8) : 3;
  if (/_(fp|bf)8$/.test(name)) return isA0 ? 4 : 1;
  return name.endsWith("x4_f32") ? 0 : 4;
}

export function matrixRules(stepping: Stepping): Rule[] {
  const isA0 = stepping === "a0";
  // With no lane left, the hardware may skip any VALU but `v_nop` and a WMMA. LLVM makes no allowance for that.
  const pause: Clock["pause"] = {
    track: () => execWrites,
    affects: (it) => isPlainValu(it) && it.role !== Role.VectorNop,
  };
  const clock: Clock = { ...VALUS, name: "VALUs since a WMMA", pause: isA0 ? pause : undefined };
  const execWrites: Track = {
    name: "writes to EXEC",
    clock,
    kind: "wave",
    marks: (it) => it.ask(WRITES_EXEC) === 1,
    length: WHILE_BUSY,
  };
  const track = (what: string, places: (it: Subject) => Places, length: (it: Subject) => number): Track => ({
    name: `${what} of WMMAs`,
    clock,
    kind: "registers",
    marks: (it) => isMatrix(it) && places(it),
    length,
  });
  const slots = (it: Subject): number => slotsAfter(it, stepping);
  const factors = (it: Subject): Places => (use) =>
    use.isVector && operandsNamed("src0", "src1", isSparse(it) ? "src2" : "src0")(use);
  const results = track("results", () => vectorsWritten, (it) => slots(it) + 1);
  const sources = track("factors", factors, slots);
  const addends = track("addends", (it) => !isSparse(it) && ((use) => use.isVector && use.name === "src2"), slots);

  const valuUse = (places: Places, slack: number = 0) => (it: Subject): Demand | false =>
    isPlainValu(it) && { places: it.is(Trait.IndexedVgpr) && isA0 ? EVERYTHING : places, slack };
  // To use a result as the addend is interlocked.
  const matrixUse = (it: Subject): Places =>
    isMatrix(it) && ((use) => use.isVector && use.name !== "vdst" && (use.name !== "src2" || isSparse(it)));
  const padded = (cases: readonly Case[]): Case[] => cases.map((each) => ({ ...each, mend: nops }));
  const erratum = isA0 ? "wmma-hazard" : undefined;

  const rules: Rule[] = [
    {
      name: "wmma-gap",
      summary: "uses a running WMMA's result, or overwrites one of its factors",
      source: isA0 ? `${RECOGNISER}, with A0's latencies` : "the gfx1250 guide, 7.12.1",
      certainty: "certain",
      erratum,
      cases: padded([
        { after: results, second: matrixUse },
        { after: results, second: valuUse(vectors, 1) },
        { after: sources, second: valuUse(vectorsWritten) },
      ]),
    },
    {
      name: "wmma-addend",
      summary: "overwrites the C operand of a running WMMA",
      source: "llvm/llvm-project#222932, which LLVM 22 lacks",
      certainty: "disputed",
      erratum,
      cases: padded([{ after: addends, second: valuUse(vectorsWritten) }]),
    },
  ];
  if (!isA0) return rules;
  const sparseIntegers = track("operands", (it) => isSparse(it) && it.name.includes("_iu") && vectors, () => 8);
  return [...rules, {
    name: "wmma-margin",
    summary:
      "calls or returns while a WMMA is running, or comes within 8 slots of an integer SWMMAC that it depends on",
    source: "comgr's figures for A0; LLVM asks for less",
    certainty: "disputed",
    isRoutine: true,
    erratum,
    cases: padded([{ after: results, at: ["call", "return"] }, { after: sparseIntegers, second: valuUse(vectors) }]),
  }];
}
