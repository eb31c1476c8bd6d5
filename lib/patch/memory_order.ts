/**
 * Finds accesses to memory that have lost their wait by being moved.
 *
 * To the engine a moved line is new code, whose order in memory is its own business. But a listing that puts a read of
 * LDS before the wait for the copy that fills it has lost that wait. So wherever an instruction of the output meets an
 * access on its way, under a rule that depends on addresses, that access must have been on its way there in the source
 * too. Two that have changed places are exempt: that is what the listing asked for.
 *
 * @module
 */

import { NO_BLOCK } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { FlowGraph } from "../hazard/flow_graph.ts";
import { timed } from "../hazard/steps.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import type { Mark, Timing, Timings } from "../isa/rules/timing.ts";
import type { Rule, Track } from "../isa/rules/types.ts";
import { Flow, Trait } from "../isa/types.ts";
import { NEW } from "./lineage.ts";
import type { Output, Traced } from "./output.ts";

export interface LostWait {
  readonly access: Traced;
  readonly second: Traced;
  readonly rule: Rule;
  /** The wait that would do, before the second. */
  readonly mend: string | undefined;
}

type Objection = Pick<LostWait, "rule" | "mend">;

class Accesses {
  readonly #timings: Timings;
  readonly #tracks: ReadonlySet<Track>;
  readonly #ids: Uint32Array;
  /** By block, its place in reverse postorder. */
  readonly #ranks: number[] = [];

  constructor(readonly program: Program) {
    const timings = this.#timings = timingsFor(program.isa, "a0", program.object.xnack);
    this.#ids = timed(program)(timings).ids;
    const cases = timings.table.rules.flatMap(({ certainty, cases }) => certainty === "addresses" ? cases : []);
    this.#tracks = new Set(cases.flatMap(({ after }) => after?.kind === "wave" ? after : []));
    new FlowGraph(program.graph, undefined).order().forEach((block, rank) => this.#ranks[block] = rank);
  }

  /** In the order in which they run, going once round any loop. */
  comesBefore(a: number, b: number): boolean {
    const [rankOfA, rankOfB] = [a, b].map((index) => this.#ranks[this.program.blockOf(index)]);
    return rankOfA === rankOfB ? a < b : rankOfA < rankOfB;
  }

  #timing(index: number): Timing {
    return this.#timings.all[this.#ids[index]];
  }

  /** Those that say that the instruction is an access on its way. */
  marksOf(index: number): Mark[] {
    return this.#timing(index).marks.filter(({ track }) => this.#tracks.has(track));
  }

  /** By index, the ticks that a mark of `first` may have left at each instruction that may need it retired. */
  pendingAt(first: number, { track, length }: Mark): Map<number, number> {
    const { graph, blockStarts, isa, ids } = this.program;
    const { capacity } = track.clock;
    const [found, longest] = [new Map<number, number>(), new Map<number, number>()];
    const pending = [{ block: this.program.blockOf(first), index: first + 1, remaining: length }];
    for (let { block, index, remaining } of pending) {
      for (; index < blockStarts[block + 1] && remaining > 0; index++) {
        const { waits, ticks } = this.#timing(index);
        for (const { clock, count } of waits) {
          if (clock === track.clock && (capacity === undefined ? count === 0 : remaining <= capacity - count)) {
            remaining = 0;
          }
        }
        if (!(isa.traits[ids[index]] & Trait.Valu) && remaining > (found.get(index) ?? 0)) found.set(index, remaining);
        for (const { clock, amount } of ticks) if (clock === track.clock) remaining -= amount;
      }
      for (const next of [graph.next[block], graph.taken[block]]) {
        if (next === NO_BLOCK || remaining <= (longest.get(next) ?? 0)) continue;
        longest.set(next, remaining);
        pending.push({ block: next, index: blockStarts[next], remaining });
      }
    }
    return found;
  }

  /** Why `second` may not meet that mark, if it may not. */
  objection(first: number, second: number, { track }: Mark, remaining: number): Objection | undefined {
    const { isa, ids } = this.program;
    const flow = isa.flow[ids[second]] === Flow.Next ? "next" : new Instruction(this.program, second).flow;
    const checks = flow === "call" || flow === "return" ? this.#timings.exitChecks[flow] : this.#timing(second).checks;
    const check = checks.find(({ rule, case: { after } }) =>
      after === track && rule.certainty === "addresses" && !(rule.isRoutine && this.#needNoWait(first, second))
    );
    return check && { rule: check.rule, mend: check.case.mend?.(remaining) };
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
    const counters = this.#timing(lds).ticks.filter(({ clock }) => clock.capacity).map(({ clock }) => clock.name);
    return (traits & Trait.Smem) !== 0 ||
      !this.#timing(other).marks.some(({ track }) => counters.includes(track.clock.name));
  }
}

/** At most one for each second instruction. */
export function lostWaits(source: Program, { view, traced }: Output): LostWait[] {
  const [old, now] = [new Accesses(source), new Accesses(view.program)];
  const originOf = (each: Traced | undefined): number | undefined => {
    if (each === undefined || each.addition !== undefined) return undefined;
    const site = each.revision.lineage.likeliestOrigin(each.line);
    return site === NEW ? undefined : each.revision.source.indexes[site];
  };
  const lost = new Map<number, LostWait>();
  for (const [index, access] of traced) {
    const first = originOf(access);
    if (first === undefined) continue;
    for (const mark of now.marksOf(index)) {
      const oldMark = old.marksOf(first).find(({ track }) => track === mark.track);
      if (oldMark === undefined) continue;
      let before: Map<number, number> | undefined;
      for (const [at, remaining] of now.pendingAt(index, mark)) {
        const objection = now.objection(index, at, mark, remaining);
        const second = objection && traced.get(at);
        const origin = originOf(second);
        // A routine rule says less than one of the others.
        if (objection?.rule.isRoutine && lost.has(at)) continue;
        if (origin === undefined || old.comesBefore(first, origin) !== now.comesBefore(index, at)) continue;
        if (!(before ??= old.pendingAt(first, oldMark)).has(origin)) {
          lost.set(at, { access, second: second!, ...objection! });
        }
      }
    }
  }
  return [...lost.values()];
}
