/**
 * Tells LLVM's caution from a wait that code lacks, by looking back from the place along every path. LLVM gives up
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

interface Counter {
  /** The traits of the instructions that it counts. */
  readonly counts: number;
  readonly capacity: number;
  /** What else, between the two instructions, may settle it. */
  readonly settledBy?: RegExp;
  readonly isSettledByJump?: boolean;
  /** Whether a wait on it is only ever for an instruction's results, so that its sources are no reason. */
  readonly isForResults?: boolean;
}

const COUNTERS: Readonly<Record<string, Counter>> = {
  xcnt: {
    counts: Trait.Vmem | Trait.Smem,
    capacity: 63,
    settledBy: /^s_(wait_(load|store|km)cnt|load)/,
    isSettledByJump: true,
  },
  vm_vsrc: { counts: ACCESSES, capacity: 7, settledBy: /^s_wait_(load|store|ds)cnt/ },
  va_vdst: { counts: Trait.Valu, capacity: 15 },
  vmcnt: { counts: Trait.Vmem, capacity: 63, isForResults: true },
  lgkmcnt: { counts: ACCESSES | Trait.Smem, capacity: 15, isForResults: true },
  // LLVM takes the return address for still being written when the callee has returned through it.
  sa_sdst: { counts: Trait.Salu, capacity: Infinity, settledBy: /^s_swappc/ },
};

function dependsOn(second: Instruction, first: Instruction, isForResults: boolean): boolean {
  // Before a call, LLVM waits for every scalar result.
  if (second.name.startsWith("s_swappc")) return Object.values(first.operands).some(({ isWritten }) => isWritten);
  const isMasked = !isForResults && second.writes("exec") && first.reads("exec");
  return isMasked ||
    Object.values(first.operands).some(({ registers, isWritten }) =>
      (isWritten || !isForResults) &&
      registers.some((register) => second.writes(register) || (isWritten && second.reads(register)))
    );
}

function isSettled(program: Program, index: number, name: string): boolean {
  const { counts, capacity, settledBy, isSettledByJump, isForResults = false } = COUNTERS[name];
  const second = new Instruction(program, index);
  if (name === "xcnt" && second.is("smem")) return true;
  /** By position, the fewest younger instructions with which it has been reached. */
  const seen = new Map<number, number>();
  for (const work = [{ after: second, younger: 0 }]; work.length > 0;) {
    const { after, younger } = work.pop()!;
    for (const each of after.predecessors) {
      if (isSettledByJump && each.position !== after.position - 1) continue;
      if (younger >= (seen.get(each.position) ?? capacity)) continue;
      seen.set(each.position, younger);
      const text = each.text();
      if (settledBy?.test(text) || (isPadding(text) && name in paddingOf([text]))) continue;
      const isCounted = (program.isa.traits[program.ids[each.position]] & counts) !== 0;
      if (isCounted && dependsOn(second, each, isForResults)) return false;
      work.push({ after: each, younger: younger + Number(isCounted) });
    }
  }
  return true;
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
