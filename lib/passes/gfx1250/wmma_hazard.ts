/**
 * `wmma-hazard`
 *
 * Trigger: a WMMA that is too close to an instruction that depends on it. The hardware does not interlock them, and A0
 * runs the low-precision forms more slowly than B0. Also, a dense 8-, 6- or 4-bit float WMMA with no completion wait.
 * Rewrite: `v_nop`s after the WMMA for the worst path, and `s_wait_alu depctr_va_vdst(0)`. One wait closes a straight
 * run of independent WMMAs.
 * Source: the slots are those that LLVM leaves for A0; the wait is rocjitsu's.
 * Doubt: whether the wait alone would do. We do both.
 *
 * @module
 */

import { type Instruction, memoize } from "../instruction.ts";
import { type Code, type NamedPass, type Outcome, refuseAs } from "../pass.ts";
import { REBUILD } from "./_advice.ts";
import { isSparse, SlotCounter, VgprSet } from "./_coexecution.ts";
import { AluWait, drains } from "./_encoding.ts";
import { VALU_WAIT } from "./_sequences.ts";
import { F4_32X16, F8F6F4, FIRST_K128_F32, formatsOf, isMatrix, MatrixFormat } from "./_wmma.ts";

const MOST_SLOTS = 8;
/** In a longer run, checking each newcomer would be slow, and no island could get past it. */
const LONGEST_RUN = 256;

/** Every choice of what follows a WMMA: by whether there is a wait, then by the number of `v_nop`s. */
const FOLLOWERS: readonly (readonly Code[])[] = [[], [VALU_WAIT]].map((wait) =>
  Array.from({ length: MOST_SLOTS + 2 }, (_, nops) => [...wait, ...Array(nops).fill("v_nop")].join("\n"))
);

/** The slots before a dependent VALU on A0. */
function slotsNeeded(wmma: Instruction): number {
  const { name, code } = wmma.opcode;
  if (code === F8F6F4) return Math.min(...formatsOf(wmma)) <= MatrixFormat.Bf8 ? MOST_SLOTS : 4;
  if (name.includes("_iu") || (code >= FIRST_K128_F32 && code < F4_32X16)) return MOST_SLOTS;
  return isSparse(wmma) ? 2 : name.endsWith("x4_f32") ? 0 : 4;
}

const ruleOf = memoize((wmma) => ({
  slots: slotsNeeded(wmma),
  needsWait: !isSparse(wmma) && /_(fp8|bf8|f8f6f4|f4)$/.test(wmma.name),
  // LLVM assembles the 4-bit integer forms, but the ISA lacks them.
  exists: !wmma.name.endsWith("_iu4"),
}));

function needsWait(instruction: Instruction): boolean {
  return instruction.is("matrix") && ruleOf(instruction).needsWait;
}

/** Whether the instruction may stand inside a run. */
function isTransparent({ name }: Instruction): boolean {
  return name === "s_set_vgpr_msb" || name === "s_wait_xcnt";
}

function isCompletionWait(instruction: Instruction): boolean {
  return drains(instruction, AluWait.VectorResults);
}

/** The next instruction of the block that is not transparent. */
function nextOpaque(instruction: Instruction): Instruction | undefined {
  let next = instruction.next;
  while (next !== undefined && isTransparent(next)) next = next.next;
  return next;
}

function plan(sites: readonly Instruction[]): Outcome[] {
  const counter = new SlotCounter(sites);
  const rules = sites.map(ruleOf);
  // Backwards, so that a WMMA is credited with the padding of those after it.
  for (let n = sites.length - 1; n >= 0; n--) {
    counter.wmmas[n].padding = counter.missingAfter(counter.wmmas[n], rules[n].slots);
  }

  const outcomes: Outcome[] = [];
  /** The results of the WMMAs that one wait will cover. */
  let run = new VgprSet();
  let runLength = 0;
  for (let n = 0; n < sites.length; n++) {
    const { instruction: site, padding: nops, use, nextWmma } = counter.wmmas[n];
    if (!rules[n].exists) {
      outcomes.push(refuseAs(site, "no-lowering", "gfx1250 has no 4-bit integer WMMA", REBUILD));
      continue;
    }
    let anchor = site;
    let lacksWait = false;
    if (rules[n].needsWait) {
      const next = nextOpaque(site);
      if (nops === 0 && nextWmma && next?.position === nextWmma.instruction.position && rules[n + 1].needsWait) {
        run.add(use.written);
        if (++runLength < LONGEST_RUN && !nextWmma.use.inputs.mayOverlap(run)) continue;
      }
      if (runLength > 0) [run, runLength] = [new VgprSet(), 0];
      lacksWait = next === undefined || !isCompletionWait(next);
      if (!lacksWait && nops > 0) anchor = next!;
    }
    if (lacksWait || nops > 0) outcomes.push({ kind: "edit", site: anchor, after: FOLLOWERS[Number(lacksWait)][nops] });
  }
  return outcomes;
}

export const wmmaHazard: NamedPass = {
  name: "wmma-hazard",
  summary: "pads and waits after WMMAs, which take longer on A0",
  role: "erratum",
  matches: isMatrix,
  mustTouch: continuesWmmaRun,
  plan,
};

/** A wait covers a WMMA only while no jump comes between them. */
function continuesWmmaRun(previous: Instruction, instruction: Instruction): boolean {
  if (!isTransparent(instruction) && !isCompletionWait(instruction) && !needsWait(instruction)) return false;
  let before: Instruction | undefined = previous;
  while (before !== undefined && isTransparent(before)) before = before.previous;
  return before !== undefined && needsWait(before);
}
