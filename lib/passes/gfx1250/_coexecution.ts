/**
 * Measures how many more slots a WMMA needs before the instructions that depend on it, on every path.
 *
 * A slot is a `v_nop` or an independent VALU; scalar and memory instructions are none. After a write to EXEC only
 * `v_nop` counts, since the hardware may skip the others.
 *
 * @module
 */

import { entryOf } from "../../support/cached.ts";
import { lastAtOrBelow } from "../../support/search.ts";
import { type Instruction, memoize } from "../instruction.ts";
import { mayOverlap, type VgprRange } from "../vgprs.ts";

/** Some VGPRs. */
export class VgprSet {
  readonly #ranges: VgprRange[] = [];
  /** One bit for each eight registers of a bank. Sets that share none cannot overlap. */
  #granules = 0;
  /** One bit for each 32 registers of all banks. The same holds. */
  #regions = 0;

  constructor(ranges: readonly VgprRange[] = []) {
    for (const { first, count, isPhysical } of ranges) {
      this.#ranges.push({ first, count, isPhysical });
      for (let granule = first >> 3; granule <= first + count - 1 >> 3; granule++) {
        this.#granules |= 1 << granule;
        this.#regions |= isPhysical ? 1 << (granule >> 2) : -1;
      }
    }
  }

  add(other: VgprSet): void {
    for (const range of other.#ranges) this.#ranges.push(range);
    this.#granules |= other.#granules;
    this.#regions |= other.#regions;
  }

  mayOverlap(other: VgprSet): boolean {
    return (this.#granules & other.#granules) !== 0 && (this.#regions & other.#regions) !== 0 &&
      this.#ranges.some((ours) => other.#ranges.some((theirs) => mayOverlap(ours, theirs)));
  }
}

/** How an instruction uses the vector unit and its registers. */
interface Use {
  readonly kind: "none" | "nop" | "valu" | "indexed" | "matrix";
  readonly writesExec: boolean;
  readonly written: VgprSet;
  /** Its VGPR operands that it does not write. */
  readonly inputs: VgprSet;
  /** Those that must not be a running WMMA's result. To use that as a WMMA's C or D is interlocked. */
  readonly unlocked: VgprSet;
  /** What a WMMA goes on reading while it runs: A, B and the sparse index. */
  readonly held: VgprSet;
}

const NONE = new VgprSet();
const NO_USE: Use = { kind: "none", writesExec: false, written: NONE, inputs: NONE, unlocked: NONE, held: NONE };

export function isSparse({ name }: Instruction): boolean {
  return name.startsWith("v_swmmac");
}

const useOf = memoize((instruction): Use => {
  const writesExec = instruction.writes("exec_lo");
  const kind = instruction.is("matrix") ? "matrix" : instruction.is("indexes-vgprs") ? "indexed" : "valu";
  const vgprs = Object.values(instruction.operands).filter(({ kind }) => kind === "vgpr");
  const written = new VgprSet(vgprs.filter(({ isWritten }) => isWritten));
  if (kind !== "matrix") {
    const unlocked = new VgprSet(vgprs);
    return {
      kind: instruction.name === "v_nop" ? "nop" : kind,
      writesExec,
      written,
      inputs: NONE,
      unlocked,
      held: NONE,
    };
  }
  const inputs = vgprs.filter(({ isWritten }) => !isWritten);
  const unlocked = inputs.filter(({ name }) => name !== "src2" || isSparse(instruction));
  const held = new VgprSet(unlocked.filter(({ name }) => !name.startsWith("scale_")));
  return { kind, writesExec, written, inputs: new VgprSet(inputs), unlocked: new VgprSet(unlocked), held };
});

/** The slots that must come between a WMMA and a later VALU: 0 if that is independent. */
function slotsBetween(producer: Use, consumer: Use, needed: number): number {
  const usesResult = consumer.unlocked.mayOverlap(producer.written);
  if (consumer.kind === "matrix") return usesResult ? needed + 1 : 0;
  return usesResult || consumer.kind === "indexed" || consumer.written.mayOverlap(producer.held) ? needed : 0;
}

const WRITES_EXEC: Use = { ...NO_USE, writesExec: true };

/** An instruction on a WMMA's way. Several WMMAs in a row pass the same ones, so each is linked to the next. */
export class Step {
  readonly use: Use;
  /** The `v_nop`s that will follow it. */
  padding = 0;
  #next: Step | undefined;

  /** `nextWmma` is the step of the first WMMA after it in address order. */
  constructor(readonly instruction: Instruction, readonly nextWmma: Step | undefined) {
    this.use = instruction.is("valu") ? useOf(instruction) : instruction.writes("exec_lo") ? WRITES_EXEC : NO_USE;
  }

  /** The next of its block that is a VALU, that writes EXEC, or that is the last. */
  get next(): Step | undefined {
    if (this.#next !== undefined) return this.#next;
    let at = this.instruction.next;
    if (at === undefined) return undefined;
    for (let next; !at.is("valu") && !at.writes("exec_lo") && (next = at.next) !== undefined;) at = next;
    return this.#next = stepAt(at, this.nextWmma);
  }
}

function stepAt(instruction: Instruction, nextWmma: Step | undefined): Step {
  return instruction.position === nextWmma?.instruction.position ? nextWmma : new Step(instruction, nextWmma);
}

/** A way from a WMMA to the end of a block. */
interface Path {
  readonly last: Instruction;
  readonly slots: number;
  readonly isExecWritten: boolean;
}

/** Counts slots in one function. */
export class SlotCounter {
  /** In address order. */
  readonly wmmas: readonly Step[];
  /** By position, the first steps of blocks. */
  readonly #starts = new Map<number, Step>();
  readonly #pending: Path[] = [];

  constructor(sites: readonly Instruction[]) {
    const wmmas: Step[] = [];
    for (const site of sites.toReversed()) wmmas.push(new Step(site, wmmas.at(-1)));
    this.wmmas = wmmas.reverse();
  }

  /** The slots missing after a WMMA, which needs `needed` before a VALU and one more before a WMMA. */
  missingAfter(wmma: Step, needed: number): number {
    let missing = this.#follow(wmma, needed, wmma.next, 0, false);
    let seen: Set<number> | undefined;
    while (this.#pending.length > 0) {
      const { last, slots, isExecWritten } = this.#pending.pop()!;
      const { flow } = last;
      if (flow === "call" || flow === "return") {
        missing = Math.max(missing, needed + 1 - slots);
        continue;
      }
      for (const start of last.successors) {
        const key = (start.position * (needed + 1) + slots) * 2 + Number(isExecWritten);
        if ((seen ??= new Set()).has(key)) continue;
        seen.add(key);
        missing = Math.max(missing, this.#follow(wmma, needed, this.#startAt(start), slots, isExecWritten));
      }
    }
    return missing;
  }

  /** Gives the slots missing up to the end of a block, and leaves the path pending unless it has slots enough. */
  #follow(wmma: Step, needed: number, start: Step | undefined, slots: number, isExecWritten: boolean): number {
    let missing = 0;
    let last = wmma;
    for (let step = start; step !== undefined; step = step.next) {
      const { use } = last = step;
      if (use.kind === "nop") {
        slots++;
      } else if (use.kind !== "none") {
        const required = slotsBetween(wmma.use, use, needed);
        if (required > slots) missing = Math.max(missing, required - slots);
        else if (!isExecWritten) slots++;
      }
      slots += step.padding;
      if (slots > needed) return missing;
      isExecWritten ||= use.writesExec;
    }
    this.#pending.push({ last: last.instruction, slots, isExecWritten });
    return missing;
  }

  #startAt(start: Instruction): Step {
    return entryOf(this.#starts, start.position, () => {
      const before = lastAtOrBelow(this.wmmas.length, (n) => this.wmmas[n].instruction.position, start.position - 1);
      return stepAt(start, this.wmmas[before + 1]);
    });
  }
}
