/**
 * Tells LLVM's caution from a wait that code lacks, by looking back from the place in a straight line. LLVM gives up
 * counting where kinds mix on a counter, and takes no completed access, full counter or taken jump as proof that
 * sources have been read. `tests/hazard/differences.ts` shows these on a few instructions each.
 *
 * @module
 */

import { Instruction } from "../../../lib/analysis/instruction.ts";
import type { Program } from "../../../lib/analysis/program.ts";
import { Trait } from "../../../lib/isa/types.ts";
import { type Addition, textOf } from "./compiled.ts";
import { isPadding, paddingOf } from "./oracle.ts";

const ACCESSES = Trait.Vmem | Trait.Lds;
const FINISHES_ACCESS = /^s_wait_(load|store|ds|km)cnt/;

interface Counter {
  /** The traits of the instructions that it counts. */
  readonly counts: number;
  readonly capacity: number;
  /** What else, between the two instructions, may settle it. */
  readonly settledBy?: readonly RegExp[];
}

const COUNTERS: Readonly<Record<string, Counter>> = {
  xcnt: {
    counts: Trait.Vmem | Trait.Smem,
    capacity: 63,
    settledBy: [FINISHES_ACCESS, /^s_(branch|endpgm|set_pc|load)/],
  },
  vm_vsrc: { counts: ACCESSES, capacity: 7, settledBy: [FINISHES_ACCESS] },
  va_vdst: { counts: Trait.Valu, capacity: 15 },
  vmcnt: { counts: Trait.Vmem, capacity: 63 },
  lgkmcnt: { counts: ACCESSES | Trait.Smem, capacity: 15 },
};

function dependsOn(second: Instruction, first: Instruction): boolean {
  const isMasked = second.writes("exec") && first.reads("exec");
  return isMasked ||
    Object.values(first.operands).some(({ registers, isWritten }) =>
      registers.some((register) => second.writes(register) || (isWritten && second.reads(register)))
    );
}

function isSettled(program: Program, index: number, name: string): boolean {
  const { counts, capacity, settledBy = [] } = COUNTERS[name];
  const second = new Instruction(program, index);
  if (name === "xcnt" && second.is("smem")) return true;
  let younger = 0;
  for (let before = index - 1; before >= 0; before--) {
    const text = textOf(program, before);
    if (settledBy.some((pattern) => pattern.test(text))) return true;
    if (isPadding(text) && name in paddingOf([text])) return true;
    if (!(program.isa.traits[program.ids[before]] & counts)) continue;
    if (dependsOn(second, new Instruction(program, before))) return false;
    if (++younger === capacity) return true;
  }
  return false;
}

/** The parts of an addition that are more than caution. How large a partial wait may be is judged on probes. */
export function beyondCaution(program: Program, { index, padding }: Addition): string[] {
  // For speed, LLVM waits ahead of a loop for the loads whose results the loop uses.
  const isHoisted = (name: string): boolean =>
    /^(load|ds|vm)cnt$/.test(name) && /^s_c?branch/.test(textOf(program, index));
  return Object.keys(padding).filter((name) =>
    !isHoisted(name) && !(name in COUNTERS && isSettled(program, index, name))
  );
}
