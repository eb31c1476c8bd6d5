/**
 * Measures how many more slots a WMMA needs before the instructions that depend on it, on every path.
 *
 * A slot is a `v_nop` or an independent VALU; scalar and memory instructions are none. After a write to EXEC only
 * `v_nop` counts, since the hardware may skip the others.
 *
 * @module
 */

import { type Instruction, memoize } from "../instruction.ts";
import { mayOverlap, type VgprRange } from "../vgprs.ts";

/** How an instruction uses the vector unit and its registers. */
interface Use {
  readonly kind: "none" | "nop" | "valu" | "indexed" | "matrix";
  readonly writesExec: boolean;
  readonly written: readonly VgprRange[];
  /** Its VGPR operands that it does not write. */
  readonly inputs: readonly VgprRange[];
  /** Those of a WMMA but its C. To use an earlier result as C, or to overwrite it, is interlocked. */
  readonly unlocked: readonly VgprRange[];
  /** What a WMMA goes on reading while it runs: A, B and the sparse index. */
  readonly held: readonly VgprRange[];
}

const NONE: readonly VgprRange[] = [];
const NO_USE: Use = { kind: "none", writesExec: false, written: NONE, inputs: NONE, unlocked: NONE, held: NONE };

export function isSparse({ name }: Instruction): boolean {
  return name.startsWith("v_swmmac");
}

export const useOf: (instruction: Instruction) => Use = memoize((instruction): Use => {
  const writesExec = instruction.writes("exec_lo");
  if (!instruction.is("valu")) return writesExec ? { ...NO_USE, writesExec } : NO_USE;
  if (instruction.name === "v_nop") return { ...NO_USE, kind: "nop" };
  if (instruction.is("indexes-vgprs")) return { ...NO_USE, kind: "indexed" };
  const vgprs = Object.values(instruction.operands).filter(({ kind }) => kind === "vgpr");
  const written = vgprs.filter(({ isWritten }) => isWritten);
  const inputs = vgprs.filter(({ isWritten }) => !isWritten);
  if (!instruction.is("matrix")) return { kind: "valu", writesExec, written, inputs, unlocked: NONE, held: NONE };
  const unlocked = inputs.filter(({ name }) => name !== "src2" || isSparse(instruction));
  const held = unlocked.filter(({ name }) => !name.startsWith("scale_"));
  return { kind: "matrix", writesExec, written, inputs, unlocked, held };
});

export function anyOverlap(these: readonly VgprRange[], those: readonly VgprRange[]): boolean {
  for (let n = 0; n < these.length; n++) {
    for (let m = 0; m < those.length; m++) if (mayOverlap(these[n], those[m])) return true;
  }
  return false;
}

/** The slots that must come between a WMMA and a later VALU: 0 if that is independent. */
function slotsBetween(producer: Use, consumer: Use, needed: number): number {
  if (consumer.kind === "matrix") return anyOverlap(consumer.unlocked, producer.written) ? needed + 1 : 0;
  const depends = consumer.kind === "indexed" || anyOverlap(consumer.inputs, producer.written) ||
    anyOverlap(consumer.written, producer.written) || anyOverlap(consumer.written, producer.held);
  return depends ? needed : 0;
}

/** A way from the WMMA, as far as it has been followed. */
interface Path {
  readonly last: Instruction;
  readonly slots: number;
  readonly isExecWritten: boolean;
}

/**
 * The slots missing after a WMMA, which needs `needed` before a VALU and one more before a WMMA. `padding` has the
 * `v_nop`s that will follow other WMMAs, by position.
 */
export function missingSlots(site: Instruction, needed: number, padding: ReadonlyMap<number, number>): number {
  const producer = useOf(site);
  const pending: Path[] = [];
  let missing = 0;

  /** Goes from `start` to the end of its block, unless there are slots enough before that. */
  function follow(start: Instruction, slots: number, isExecWritten: boolean): void {
    let last = start;
    for (let at: Instruction | undefined = start; at !== undefined; at = at.next) {
      const use = useOf(last = at);
      if (use.kind === "nop") {
        slots++;
      } else if (use.kind !== "none") {
        const required = slotsBetween(producer, use, needed);
        if (required > slots) missing = Math.max(missing, required - slots);
        else if (!isExecWritten) slots++;
        if (use.kind === "matrix") slots += padding.get(at.position) ?? 0;
      }
      if (slots > needed) return;
      isExecWritten ||= use.writesExec;
    }
    pending.push({ last, slots, isExecWritten });
  }

  const next = site.next;
  if (next === undefined) pending.push({ last: site, slots: 0, isExecWritten: false });
  else follow(next, 0, false);
  let seen: Set<string> | undefined;
  while (pending.length > 0) {
    const { last, slots, isExecWritten } = pending.pop()!;
    if (last.flow === "call" || last.flow === "return") {
      missing = Math.max(missing, needed + 1 - slots);
      continue;
    }
    for (const start of last.successors) {
      const key = `${start.position} ${slots} ${isExecWritten}`;
      if ((seen ??= new Set()).has(key)) continue;
      seen.add(key);
      follow(start, slots, isExecWritten);
    }
  }
  return missing;
}
