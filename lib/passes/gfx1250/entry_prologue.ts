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
 * Doubt: that the prologue may follow `s_version`.
 *
 * @module
 */

import { cached } from "../../support/cached.ts";
import type { Instruction } from "../instruction.ts";
import type { NamedPass, Outcome, PassContext, PassObject } from "../pass.ts";
import { isModeWrite } from "./_encoding.ts";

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

function startsWith(start: Instruction | undefined, [words, ...rest]: readonly (readonly number[])[]): boolean {
  if (words === undefined) return true;
  return start !== undefined && words.every((word, n) => start.word(n) === word) && startsWith(start.following, rest);
}

/** The length in instructions of the prologue that starts here, or 0. */
function prologueAt(start: Instruction | undefined): number {
  return ALL_FORMS.find((form) => startsWith(start, form))?.length ?? 0;
}

/** What every wave runs first, through a trampoline's jumps, up to and with its first vector work other than `v_nop`. */
function opening(entry: Instruction): Instruction[] {
  const run = new Map<number, Instruction>();
  for (let at: Instruction | undefined = entry; at !== undefined && !run.has(at.position); at = at.successors[0]) {
    run.set(at.position, at);
    if (at.name === "s_clause" || (at.name !== "v_nop" && !at.is("salu") && !at.is("smem"))) break;
    if ((at.flow !== "next" && at.flow !== "jump") || at.name === "s_add_pc_i64") break;
  }
  return [...run.values()];
}

function hasPrologue(entry: Instruction): boolean {
  return opening(entry).some((start) => prologueAt(start) > 0);
}

function writesReplayMode(instruction: Instruction): boolean {
  const word = instruction.word(0);
  const first = word >> 6 & 31;
  const last = first + (word >> 11 & 31);
  return isModeWrite(instruction) && first <= REPLAY_MODE_BIT &&
    REPLAY_MODE_BIT <= last;
}

/** The instructions that must come before the prologue. */
function preamble(entry: Instruction): Instruction[] {
  const start = opening(entry);
  let length = start.findLastIndex(writesReplayMode) + 1;
  if (length === 0) return entry.name === "s_version" ? [entry] : [];
  // A gap would bring a bank switch after the write to life.
  if (start[length - 1].next?.name === "s_set_vgpr_msb") length++;
  return start.slice(0, length);
}

const hasScalarPrefetch = cached((object: PassObject) =>
  object.find(({ name }) => /^s_(buffer_)?prefetch_/.test(name)).length > 0
);

function insert(entry: Instruction, { object }: PassContext): Outcome {
  const before = preamble(entry);
  const last = before.at(-1);
  const next = last === undefined ? entry : last.next;
  const runsAgain = entry.predecessors.length > 0 || entry.entries.includes("call");
  const isAsLaunched = !runsAgain && (last === undefined || last.position === entry.position || next?.bankMode === 0) &&
    before.every(({ previous, name }, n) => (n === 0 || previous !== undefined) && SETS_NO_REGISTER.test(name));
  const form = (isAsLaunched ? FORMS.prefetchZero : FORMS.writeBack).flat();
  const prologue = [form, hasScalarPrefetch(object) ? "s_wait_xcnt 0" : []];
  return next === undefined
    ? { kind: "edit", site: last!, after: prologue }
    : { kind: "edit", site: next, before: prologue };
}

export const entryPrologue: NamedPass = {
  name: "entry-prologue",
  summary: "starts each kernel with a harmless VALU and an unclaused memory instruction",
  role: "opt-in",
  changes: ["s[64:65]"],
  mustTouch: continuesPrologue,
  plan: (_sites, context) => {
    // Several kernels may share an entry.
    const entries = new Map(context.kernelEntries().map(({ entry }) => [entry.position, entry]));
    return [...entries.values()].filter((entry) => !hasPrologue(entry)).map((entry) => insert(entry, context));
  },
};

/** A prologue is recognised only while it is whole. */
function continuesPrologue(previous: Instruction, instruction: Instruction): boolean {
  // Every form has a `v_nop` on one side of each seam.
  if (instruction.word(0) !== V_NOP && previous.word(0) !== V_NOP) return false;
  return prologueAt(previous) > 1 || prologueAt(previous.previous) > 2;
}
