/**
 * `entry-prologue`, opt-in
 *
 * Trigger: a kernel that does not start with one of AMD's three prologues. On both steppings a wave's first vector
 * memory instruction must be outside a clause, and its first VALU must be a harmless one.
 * Rewrite: a `v_nop` and a prefetch from address 0, after any leading `s_version`. Where code can come back to the entry,
 * the form that writes no SGPR. A scalar prefetch needs XCNT at zero (ISA guide 8.5.1) and may count on a new wave's, so
 * in an object that has one the prologue ends with a wait.
 * Source: AMD's libraries. comgr prefetches through s[0:1], which may hold anything.
 *
 * @module
 */

import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { cached } from "../cached.ts";
import { Flow, Trait } from "../isa/types.ts";
import type { Outcome, Pass } from "./pass.ts";

const V_NOP = 0x7e000000;
/** Each prologue's instructions, as words. */
const FORMS = {
  /** `global_wb`, `v_nop` */
  writeBack: [[0xee0b007c, 0, 0], [V_NOP]],
  /** `global_prefetch_b8 v0, s[0:1] scope:SCOPE_SE`, `v_nop` */
  prefetchArguments: [[0xee174000, 0x00040000, 0], [V_NOP]],
  /** `s_mov_b64 s[64:65], 0`, `v_nop`, `global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE` */
  prefetchZero: [[0xbec00180], [V_NOP], [0xee174040, 0x00040000, 0]],
} as const;
const ALL_FORMS = Object.values(FORMS);

/** The length in instructions of the prologue that starts at `index`, or 0. */
function prologueAt({ at, length, space: { words } }: Program, index: number): number {
  return ALL_FORMS.find((form) =>
    index + form.length <= length &&
    form.every((instruction, n) => instruction.every((word, w) => words[at[index + n] + w] === word))
  )?.length ?? 0;
}

/** Looks past what cannot be a wave's first vector work: scalar code, a trampoline's jumps, and `v_nop`. */
function hasPrologue({ program, block }: Instruction): boolean {
  const { isa, ids, graph, blockStarts } = program;
  for (const seen = new Set<number>(); block !== NO_BLOCK && !seen.has(block);) {
    seen.add(block);
    let flow: number = Flow.Next;
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      if (prologueAt(program, index) > 0) return true;
      const name = isa.name(ids[index]);
      if (name === "s_clause" || (name !== "v_nop" && !(isa.traits[ids[index]] & Trait.Salu))) return false;
      flow = isa.flow[ids[index]];
    }
    const jumps = flow === Flow.Branch || flow === Flow.IndirectJump;
    block = flow === Flow.Next ? graph.next[block] : jumps ? graph.taken[block] : NO_BLOCK;
  }
  return false;
}

const hasScalarPrefetch = cached(({ opcodes, isa }: Program) =>
  opcodes.some((id) => /^s_(buffer_)?prefetch_/.test(isa.name(id)))
);

function insert(entry: Instruction): Outcome {
  const { graph } = entry.program;
  const runsAgain = graph.predecessorCount(entry.block) > 0 || graph.flags[entry.block] & BlockFlag.CallableEntry;
  const form = (runsAgain ? FORMS.writeBack : FORMS.prefetchZero).flat();
  const prologue = [form, hasScalarPrefetch(entry.program) ? "s_wait_xcnt 0" : []];
  if (entry.name !== "s_version") return { kind: "edit", site: entry, before: prologue };
  const { next } = entry;
  return next === undefined
    ? { kind: "edit", site: entry, after: prologue }
    : { kind: "edit", site: next, before: prologue };
}

export const entryPrologue: Pass = {
  name: "entry-prologue",
  summary: "starts each kernel with a harmless VALU and an unclaused memory instruction",
  role: "opt-in",
  changes: ["s[64:65]"],
  plan: (_sites, context) => {
    // Several kernels may share an entry.
    const entries = new Map(context.kernelEntries().map(({ entry }) => [entry.index, entry]));
    return [...entries.values()].filter((entry) => !hasPrologue(entry)).map(insert);
  },
};

/** A prologue is recognised only while it is whole. */
export function continuesPrologue({ program, index, block }: Instruction): boolean {
  // Every form has a `v_nop` on one side of each seam.
  if (program.wordOf(index) !== V_NOP && program.wordOf(index - 1) !== V_NOP) return false;
  return [1, 2].some((back) => index - back >= program.blockStarts[block] && prologueAt(program, index - back) > back);
}
