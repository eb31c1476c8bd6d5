/**
 * Finds accesses to memory that have lost their wait by being moved.
 *
 * To the engine a moved line is new code, whose order in memory is its own business. But a listing that puts a read of
 * LDS before the wait for the copy that fills it has lost that wait. So wherever an instruction of the output meets an
 * access on its way, under a rule that depends on addresses, the same two must have met so in the source. Two that have
 * changed places are exempt: that is what the listing asked for.
 *
 * @module
 */

import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { timed } from "../hazard/steps.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import type { Mark, Timing, Timings } from "../isa/rules/timing.ts";
import type { Rule, Track } from "../isa/rules/types.ts";
import { Trait } from "../isa/types.ts";
import { NEW } from "./lineage.ts";
import type { Output, Traced } from "./output.ts";

export interface LostWait {
  readonly access: Traced;
  readonly second: Traced;
  readonly rule: Rule;
  /** The wait that would do, before the second. */
  readonly mend: string | undefined;
}

type Meeting = Pick<LostWait, "rule" | "mend">;

class Accesses {
  readonly #timings: Timings;
  readonly #tracks: ReadonlySet<Track>;
  readonly #ids: Uint32Array;

  constructor(readonly program: Program) {
    const timings = timingsFor(program.isa, "a0", program.object.xnack);
    this.#ids = timed(program)(timings).ids;
    this.#timings = timings;
    const cases = timings.table.rules.flatMap(({ certainty, cases }) => certainty === "addresses" ? cases : []);
    this.#tracks = new Set(cases.flatMap(({ after }) => after?.kind === "wave" ? after : []));
  }

  timing(index: number): Timing {
    return this.#timings.all[this.#ids[index]];
  }

  /** By index, the instructions that may meet the access at `first` while it is on its way. */
  meetings(first: number): Map<number, Meeting> {
    const met = new Map<number, Meeting>();
    for (const mark of this.timing(first).marks) {
      if (this.#tracks.has(mark.track)) this.#follow(first, mark, met);
    }
    return met;
  }

  #follow(first: number, mark: Mark, met: Map<number, Meeting>): void {
    const { graph, blockStarts } = this.program;
    const longest = new Map<number, number>();
    const pending = [{ block: this.program.blockOf(first), index: first + 1, remaining: mark.length }];
    for (let { block, index, remaining } of pending) {
      for (; index < blockStarts[block + 1] && remaining > 0; index++) {
        remaining = this.#step(first, index, mark, remaining, met);
      }
      const exit = graph.flags[block] & BlockFlag.Calls
        ? "call"
        : graph.flags[block] & BlockFlag.Returns
        ? "return"
        : undefined;
      const check = exit && this.#timings.exitChecks[exit].find((each) => each.case.after === mark.track);
      if (check && remaining > 0) met.set(index - 1, { rule: check.rule, mend: check.case.mend?.(remaining) });
      for (const next of [graph.next[block], graph.taken[block]]) {
        if (next === NO_BLOCK || remaining <= (longest.get(next) ?? 0)) continue;
        longest.set(next, remaining);
        pending.push({ block: next, index: blockStarts[next], remaining });
      }
    }
  }

  /** Gives the ticks that the mark has left after the instruction. */
  #step(first: number, index: number, { track }: Mark, remaining: number, met: Map<number, Meeting>): number {
    const { waits, checks, ticks } = this.timing(index);
    const { capacity } = track.clock;
    for (const { clock, count } of waits) {
      if (clock === track.clock && (capacity === undefined ? count === 0 : remaining <= capacity - count)) return 0;
    }
    for (const { rule, case: { after, mend } } of checks) {
      if (after !== track || rule.certainty !== "addresses" || met.has(index)) continue;
      if (!rule.isRoutine || !this.#needNoWait(first, index)) met.set(index, { rule, mend: mend?.(remaining) });
    }
    return ticks.reduce((left, { clock, amount }) => clock === track.clock ? left - amount : left, remaining);
  }

  /**
   * Whether both reach only LDS, which keeps a wave's accesses in order, or one does and the other reaches only memory. A
   * flat access, which may reach either, is on LDS's counter.
   */
  #needNoWait(a: number, b: number): boolean {
    const { isa, ids } = this.program;
    const [lds, other] = isa.traits[ids[a]] & Trait.Lds ? [a, b] : [b, a];
    const traits = isa.traits[ids[other]];
    if (!(isa.traits[ids[lds]] & Trait.Lds) || traits & (Trait.LdsDma | Trait.Tensor)) return false;
    if (traits & Trait.Lds) return true;
    if (!(traits & (Trait.Loads | Trait.Stores))) return false;
    const counters = this.timing(lds).ticks.filter(({ clock }) => clock.capacity).map(({ clock }) => clock.name);
    return (traits & Trait.Smem) !== 0 ||
      !this.timing(other).marks.some(({ track }) => counters.includes(track.clock.name));
  }
}

/** At most one for each second instruction. */
export function lostWaits(source: Program, { view, traced }: Output): LostWait[] {
  const [old, now] = [new Accesses(source), new Accesses(view.program)];
  const originOf = (each: Traced | undefined): number | undefined => {
    if (each === undefined || each.addedBy !== undefined || each.line === each.revision.starts[each.site + 1]) {
      return undefined;
    }
    const site = each.revision.lineage.origins[each.line];
    return site === NEW ? undefined : each.revision.source.indexes[site];
  };
  const lost = new Map<number, LostWait>();
  for (const [index, access] of traced) {
    const first = originOf(access);
    if (first === undefined) continue;
    let known: Map<number, Meeting> | undefined;
    for (const [at, meeting] of now.meetings(index)) {
      const second = traced.get(at);
      const origin = originOf(second);
      if (origin === undefined || (first < origin) !== (access.line < second!.line)) continue;
      if (!(known ??= old.meetings(first)).has(origin)) lost.set(at, { access, second: second!, ...meeting });
    }
  }
  return [...lost.values()];
}
