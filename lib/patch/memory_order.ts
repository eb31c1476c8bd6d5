/**
 * Finds accesses to memory that have lost their wait by being moved.
 *
 * To the engine a moved line is new code, whose order in memory is its own business. But a listing that puts a read of
 * LDS before the wait for the copy that fills it has lost that wait. So wherever an instruction of the output meets an
 * access on its way, under a rule that depends on addresses, that access must have been on its way there in the source
 * too, and in a loop for as many iterations. Two that have changed places are exempt: the listing asked for that.
 *
 * @module
 */

import { NO_BLOCK } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import { loopForest } from "../analysis/loops.ts";
import type { Program } from "../analysis/program.ts";
import { flowGraphOf } from "../hazard/flow_graph.ts";
import { timed } from "../hazard/timed.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import type { Mark, Timing, Timings } from "../isa/rules/timing.ts";
import type { Rule, Track } from "../isa/rules/types.ts";
import { Flow, Trait } from "../isa/types.ts";
import { entryOf } from "../support/cached.ts";
import type { Operation } from "./code.ts";
import { NEW } from "./lineage.ts";
import type { Output, Traced } from "./output.ts";

export interface LostWait {
  readonly access: Traced;
  readonly second: Traced;
  /** Whether the two met in the source as well, but for fewer iterations of a loop. */
  readonly isLater: boolean;
  readonly rule: Rule;
  /** The wait that would do, before the second. */
  readonly mend: string | undefined;
}

type Objection = Pick<LostWait, "rule" | "mend">;

interface Meeting {
  /** The most ticks that the mark may have left. */
  remaining: number;
  times: number;
}

/** An access that stays on its way for this many iterations is taken to be one that its loop does not wait for. */
const MOST_STAGES = 8;
const KIND_OF_ACCESS = Trait.Smem | Trait.Vmem | Trait.Lds | Trait.Tensor | Trait.LdsDma | Trait.Loads | Trait.Stores;

class Accesses {
  readonly #timings: Timings;
  readonly #tracks: ReadonlySet<Track>;
  readonly #ids: Uint32Array;
  /** By block, its place in reverse postorder. */
  readonly #ranks: Int32Array;

  constructor(readonly program: Program) {
    const timings = this.#timings = timingsFor(program.isa, "a0", program.object.xnack);
    this.#ids = timed(program)(timings).ids;
    const cases = timings.table.rules.flatMap(({ certainty, cases }) => certainty === "addresses" ? cases : []);
    this.#tracks = new Set(cases.flatMap(({ after }) => after?.kind === "wave" ? after : []));
    this.#ranks = flowGraphOf(program.graph).ranks;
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

  isInLoop(index: number): boolean {
    const { program } = this;
    const block = program.blockOf(index);
    return loopForest(program.graph, program.functionOf(block)).innermostAt(block) !== undefined;
  }

  /**
   * By index, the instructions that a mark of `first` may meet and that may need it retired. Only in the block `watched`
   * are the meetings counted.
   */
  meetingsOf(first: number, { track, length }: Mark, watched: number = NO_BLOCK): Map<number, Meeting> {
    const { graph, blockStarts, isa, ids } = this.program;
    const { capacity } = track.clock;
    const [found, longest] = [new Map<number, Meeting>(), new Map<number, number>()];
    const start = this.program.blockOf(first);
    const pending = [{ block: start, index: first + 1, remaining: length, entries: 0 }];
    for (let { block, index, remaining, entries } of pending) {
      for (; index < blockStarts[block + 1] && remaining > 0; index++) {
        const { waits, ticks } = this.#timing(index);
        for (const { clock, count } of waits) {
          if (clock === track.clock && (capacity === undefined ? count === 0 : remaining <= capacity - count)) {
            remaining = 0;
          }
        }
        if (!(isa.traits[ids[index]] & Trait.Valu) && remaining > 0) {
          const meeting = entryOf(found, index, () => ({ remaining, times: 0 }));
          meeting.remaining = Math.max(meeting.remaining, remaining);
          meeting.times = Math.max(meeting.times, entries + Number(block === start && index > first));
        }
        for (const { clock, amount } of ticks) if (clock === track.clock) remaining -= amount;
      }
      for (const next of [graph.next[block], graph.taken[block]]) {
        const count = entries + Number(next === watched);
        const state = count * graph.blockCount + next;
        if (next === NO_BLOCK || count > MOST_STAGES || remaining <= (longest.get(state) ?? 0)) continue;
        longest.set(state, remaining);
        pending.push({ block: next, index: blockStarts[next], remaining, entries: count });
      }
    }
    return found;
  }

  /** Gives how often an instruction may run while one mark of `first` is on its way, up to `MOST_STAGES`. */
  counter(first: number, mark: Mark): (second: number) => number {
    const byBlock = new Map<number, Map<number, Meeting>>();
    return (second) => {
      const block = this.program.blockOf(second);
      const times = entryOf(byBlock, block, () => this.meetingsOf(first, mark, block)).get(second)?.times ?? 0;
      return Math.min(times, MOST_STAGES);
    };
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

/** The source's instruction that a line is. Another form of an access, such as a wider one, is the one that it replaces. */
function originOf({ revision: { source, edited, lineage }, site, line, addition }: Traced): number | undefined {
  if (addition !== undefined) return undefined;
  const own = lineage.likeliestOrigin(line);
  if (own !== NEW) return source.indexes[own];
  const { isa, table } = source.program;
  const kindOf = ({ encoding }: Operation): number => isa.traits[table.ids[encoding]] & KIND_OF_ACCESS;
  const kind = kindOf(edited.operations[line]);
  if (kind === 0) return undefined;
  const replaced = lineage.removedAround(site).find((each) => kindOf(source.operations[each]) === kind);
  return replaced === undefined ? undefined : source.indexes[replaced];
}

/** At most one for each second instruction. */
export function lostWaits(source: Program, { view, traced }: Output): LostWait[] {
  const [old, now] = [new Accesses(source), new Accesses(view.program)];
  const origins = new Map(Array.from(traced, ([index, each]) => [index, originOf(each)]));
  const lost = new Map<number, LostWait>();
  for (const [index, access] of traced) {
    const first = origins.get(index);
    if (first === undefined) continue;
    for (const mark of now.marksOf(index)) {
      const oldMark = old.marksOf(first).find(({ track }) => track === mark.track);
      if (oldMark === undefined) continue;
      const [oldTimes, newTimes] = [old.counter(first, oldMark), now.counter(index, mark)];
      let before: Map<number, Meeting> | undefined;
      for (const [at, { remaining }] of now.meetingsOf(index, mark)) {
        const objection = now.objection(index, at, mark, remaining);
        const origin = origins.get(at);
        // A routine rule says less than one of the others.
        if (objection === undefined || (objection.rule.isRoutine && lost.has(at))) continue;
        if (origin === undefined || old.comesBefore(first, origin) !== now.comesBefore(index, at)) continue;
        const isNew = !(before ??= old.meetingsOf(first, oldMark)).has(origin);
        if (isNew || (old.isInLoop(origin) && newTimes(at) > oldTimes(origin))) {
          lost.set(at, { access, second: traced.get(at)!, isLater: !isNew, ...objection });
        }
      }
    }
  }
  return [...lost.values()];
}
