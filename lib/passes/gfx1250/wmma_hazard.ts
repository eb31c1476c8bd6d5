/**
 * `wmma-hazard`
 *
 * Trigger: a WMMA that is too close to an instruction that depends on it. The hardware does not interlock them, and A0
 * runs the low-precision forms more slowly than B0. Also, a dense 8-, 6- or 4-bit float WMMA with no completion wait.
 * Rewrite: `v_nop`s before the dependant, by the table of hazards, and `s_wait_alu depctr_va_vdst(0)` after the WMMA.
 * One wait closes a straight run of independent WMMAs.
 * Source: the slots are those that LLVM leaves for A0; the wait is rocjitsu's. Both AMD tools pad only integer forms.
 * Doubt: whether the wait alone would do. We do both.
 *
 * @module
 */

import { type Instruction, memoize } from "../instruction.ts";
import { type NamedPass, type Outcome, refuseAs } from "../pass.ts";
import { mayOverlap, type VgprRange } from "../vgprs.ts";
import { REBUILD } from "./_advice.ts";
import { AluWait, drains } from "./_encoding.ts";
import { VALU_WAIT } from "./_sequences.ts";
import { isMatrix } from "./_wmma.ts";

/** In a longer run, checking each newcomer would be slow, and no island could get past it. */
const LONGEST_RUN = 256;

const factsOf = memoize(({ name, operands }) => {
  const vgprs = Object.values(operands).filter(({ kind }) => kind === "vgpr");
  return {
    needsWait: /^v_wmma.*_(fp8|bf8|f8f6f4|f4)$/.test(name),
    // LLVM assembles the 4-bit integer forms, but the ISA lacks them.
    exists: !name.endsWith("_iu4"),
    result: operands.vdst as VgprRange,
    inputs: vgprs.filter(({ isWritten }) => !isWritten) as readonly VgprRange[],
  };
});

function needsWait(instruction: Instruction): boolean {
  return instruction.is("matrix") && factsOf(instruction).needsWait;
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
  const outcomes: Outcome[] = [];
  /** The results of the WMMAs that one wait will cover. */
  let run: VgprRange[] = [];
  sites.forEach((site, n) => {
    const { exists, needsWait: isUnfinished, result } = factsOf(site);
    if (!exists) outcomes.push(refuseAs(site, "no-lowering", "gfx1250 has no 4-bit integer WMMA", REBUILD));
    if (!isUnfinished) return;
    const next = nextOpaque(site);
    if (next !== undefined && next.position === sites[n + 1]?.position && needsWait(next)) {
      run.push(result);
      const readsRun = factsOf(next).inputs.some((input) => run.some((earlier) => mayOverlap(input, earlier)));
      if (run.length < LONGEST_RUN && !readsRun) return;
    }
    if (run.length > 0) run = [];
    if (next === undefined || !isCompletionWait(next)) outcomes.push({ kind: "edit", site, after: VALU_WAIT });
  });
  return outcomes;
}

export const wmmaHazard: NamedPass = {
  name: "wmma-hazard",
  summary: "pads and waits after WMMAs, which take longer on A0",
  role: "erratum",
  mends: ["wmma-gap", "wmma-addend", "wmma-margin"],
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
