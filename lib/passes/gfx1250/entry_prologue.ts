/**
 * `entry-prologue`, opt-in
 *
 * Trigger: a kernel that does not start with one of AMD's three prologues. On both steppings a wave's first vector
 * memory instruction must be outside a clause, and its first VALU must be a harmless one.
 * Rewrite: a `v_nop` and a prefetch from address 0. They follow any leading `s_version`, and the write of the replay
 * mode, which must come before a wave's first vector memory instruction. Where an SGPR may be in use by then, the form
 * that writes none. A scalar prefetch needs XCNT at zero (ISA guide 8.5.1) and may count on a new wave's, so in an
 * object that has one the prologue ends with a wait.
 * Source: AMD's libraries. comgr prefetches through s[0:1], which may hold anything.
 *
 * @module
 */

import { BlockFlag, NO_BLOCK } from "../../analysis/graph.ts";
import { Instruction } from "../../analysis/instruction.ts";
import type { Program } from "../../analysis/program.ts";
import { namesModeRegister } from "../../isa/gfx12/wave_control.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import type { Outcome, Pass } from "../pass.ts";

const V_NOP = 0x7e000000;
const REPLAY_MODE_BIT = 25;
const SETS_NO_REGISTER = /^(s_version|s_setreg_imm32_b32|v_nop)$/;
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

/** What every wave runs first, through a trampoline's jumps, up to and with its first vector work other than `v_nop`. */
function* opening({ program, block }: Instruction): Generator<Instruction> {
  const { isa, ids, graph, blockStarts } = program;
  for (const seen = new Set<number>(); block !== NO_BLOCK && !seen.has(block);) {
    seen.add(block);
    let flow: number = Flow.Next;
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      yield new Instruction(program, index, block);
      const name = isa.name(ids[index]);
      if (name === "s_clause" || (name !== "v_nop" && !(isa.traits[ids[index]] & (Trait.Salu | Trait.Smem)))) return;
      flow = isa.flow[ids[index]];
    }
    const jumps = flow === Flow.Branch || flow === Flow.IndirectJump;
    block = flow === Flow.Next ? graph.next[block] : jumps ? graph.taken[block] : NO_BLOCK;
  }
}

function hasPrologue(entry: Instruction): boolean {
  return opening(entry).some(({ program, index }) => prologueAt(program, index) > 0);
}

function writesReplayMode(instruction: Instruction): boolean {
  const word = instruction.word(0);
  const first = word >> 6 & 31;
  const last = first + (word >> 11 & 31);
  return instruction.name.startsWith("s_setreg") && namesModeRegister(word) && first <= REPLAY_MODE_BIT &&
    REPLAY_MODE_BIT <= last;
}

/** The instructions that must come before the prologue. */
function preamble(entry: Instruction): Instruction[] {
  const start = [...opening(entry)];
  let length = start.findLastIndex(writesReplayMode) + 1;
  if (length === 0) return entry.name === "s_version" ? [entry] : [];
  // A gap would bring a bank switch after the write to life.
  if (start[length - 1].next?.name === "s_set_vgpr_msb") length++;
  return start.slice(0, length);
}

const hasScalarPrefetch = cached(({ opcodes, isa }: Program) =>
  opcodes.some((id) => /^s_(buffer_)?prefetch_/.test(isa.name(id)))
);

function insert(entry: Instruction): Outcome {
  const { graph } = entry.program;
  const before = preamble(entry);
  const last = before.at(-1);
  const next = last === undefined ? entry : last.next;
  const runsAgain = graph.predecessorCount(entry.block) > 0 || graph.flags[entry.block] & BlockFlag.CallableEntry;
  const isAsLaunched = !runsAgain && (last === undefined || last === entry || next?.bankMode === 0) &&
    before.every(({ block, name }) => block === entry.block && SETS_NO_REGISTER.test(name));
  const form = (isAsLaunched ? FORMS.prefetchZero : FORMS.writeBack).flat();
  const prologue = [form, hasScalarPrefetch(entry.program) ? "s_wait_xcnt 0" : []];
  return next === undefined
    ? { kind: "edit", site: last!, after: prologue }
    : { kind: "edit", site: next, before: prologue };
}

export const entryPrologue: Pass = {
  name: "entry-prologue",
  summary: "starts each kernel with a harmless VALU and an unclaused memory instruction",
  role: "opt-in",
  changes: ["s[64:65]"],
  mustTouch: (_, instruction) => continuesPrologue(instruction),
  plan: (_sites, context) => {
    // Several kernels may share an entry.
    const entries = new Map(context.kernelEntries().map(({ entry }) => [entry.index, entry]));
    return [...entries.values()].filter((entry) => !hasPrologue(entry)).map(insert);
  },
};

/** A prologue is recognised only while it is whole. */
function continuesPrologue({ program, index, block }: Instruction): boolean {
  // Every form has a `v_nop` on one side of each seam.
  if (program.wordOf(index) !== V_NOP && program.wordOf(index - 1) !== V_NOP) return false;
  return [1, 2].some((back) => index - back >= program.blockStarts[block] && prologueAt(program, index - back) > back);
}
