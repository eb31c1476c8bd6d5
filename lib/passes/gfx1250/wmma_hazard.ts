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

interface Facts {
  readonly needsWait: boolean;
  readonly exists: boolean;
  readonly result: VgprRange;
  readonly inputs: readonly VgprRange[];
}

const factsOf = memoize(({ name, operands }): Facts => {
  const vgprs = Object.values(operands).filter(({ kind }) => kind === "vgpr");
  return {
    needsWait: /^v_wmma.*_(fp8|bf8|f8f6f4|f4)$/.test(name),
    // LLVM assembles the 4-bit integer forms, but the ISA lacks them.
    exists: !name.endsWith("_iu4"),
    result: operands.vdst,
    inputs: vgprs.filter(({ isWritten }) => !isWritten),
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

/** Whether the `reader`th WMMA reads the result of one from the `first` on. */
function readsResults(facts: readonly Facts[], first: number, reader: number): boolean {
  for (const input of facts[reader].inputs) {
    for (let n = first; n < reader; n++) if (mayOverlap(input, facts[n].result)) return true;
  }
  return false;
}

function plan(sites: readonly Instruction[]): Outcome[] {
  const outcomes: Outcome[] = [];
  const facts = sites.map((site) => factsOf(site));
  /** The first of the WMMAs that one wait will cover. */
  let first = 0;
  for (let n = 0; n < sites.length; n++) {
    const site = sites[n];
    if (!facts[n].exists) outcomes.push(refuseAs(site, "no-lowering", "gfx1250 has no 4-bit integer WMMA", REBUILD));
    if (facts[n].needsWait) {
      const next = nextOpaque(site);
      const mayJoin = n + 1 < sites.length && next?.position === sites[n + 1].position && facts[n + 1].needsWait;
      if (mayJoin && n + 1 - first < LONGEST_RUN && !readsResults(facts, first, n + 1)) continue;
      if (next === undefined || !isCompletionWait(next)) outcomes.push({ kind: "edit", site, after: VALU_WAIT });
    }
    first = n + 1;
  }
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
