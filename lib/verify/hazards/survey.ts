/**
 * What a rewrite has changed, in the terms of a table of hazards: what added code checks and marks, and which waits and
 * ticks are gone.
 *
 * @module
 */

import { ALL_PLACES, type Mark, type Timing, type TimingIds, type Timings } from "../../isa/rules/timing.ts";
import type { Case, Clock, Track } from "../../isa/rules/types.ts";
import { isVectorUse, NO_USE, useBit, useCount, useFirst, type Uses, usesOf } from "../../isa/rules/uses.ts";
import type { PassRules } from "../passes.ts";
import { mayBypass } from "../program/branching.ts";
import type { Graph } from "../program/graph.ts";
import { REPLACED, Site } from "../program/listing.ts";
import { type NewEdge, newEdgesIn } from "./new_ways.ts";

/** The waits and ticks of a source's instruction that the site which stands for it lacks. */
export interface Loss {
  readonly lost: Timing;
  /** Whether a pass of the site has declared that it changes waits. */
  readonly isDeclared: boolean;
  /** Whether one has declared that it changes the order of accesses. */
  readonly isReordered: boolean;
  /** Whether one has declared that it answers for the waits between accesses too. */
  readonly mayRace: boolean;
}

/** Sites repeat, so what is lost is kept in a trie, by the timing of the source and then those of the replacement. */
class Replacement {
  readonly #longer = new Map<Timing, Replacement>();
  #lost: Timing | null | undefined;

  constructor(private readonly timings: readonly Timing[]) {}

  followedBy(timing: Timing): Replacement {
    let longer = this.#longer.get(timing);
    if (longer === undefined) this.#longer.set(timing, longer = new Replacement([...this.timings, timing]));
    return longer;
  }

  get lost(): Timing | null {
    if (this.#lost === undefined) this.#lost = lostFrom(this.timings[0], this.timings.slice(1));
    return this.#lost;
  }
}

export class Survey {
  readonly timingIds: TimingIds;
  readonly uses: Uses;
  /** By the start of each site that has one. */
  readonly losses: Map<number, Loss> = new Map();
  readonly newEdges: ReadonlyMap<number, NewEdge>;
  /** The cases that added code may break as the second instruction, each with whether only by its scalar registers. */
  readonly checkedByAdded: Map<Case, boolean> = new Map();
  readonly markedByAdded: Set<Track> = new Set();
  /** The clocks that have lost a wait or a tick, and those for which no pass has declared that. */
  readonly weakened: Set<Clock> = new Set();
  readonly exposed: Set<Clock> = new Set();
  readonly #scalarsOfAdded = new Set<number>();

  constructor(readonly graph: Graph, readonly timings: Timings, readonly passes: readonly PassRules[]) {
    const { listing } = graph;
    this.timingIds = timings.idsFor(listing.table);
    this.uses = usesOf(listing.table);
    this.#surveyAdded();
    this.#findLosses();
    this.newEdges = newEdgesIn(listing, passes, timings, (at) => this.timingAt(at));
    for (const { lost, isDeclared } of this.newEdges.values()) this.#noteLoss(lost, isDeclared);
  }

  /** Of a reachable instruction. From then on `uses` has its encoding too. */
  timingAt(at: number): Timing {
    const { encodingAt, code } = this.graph.listing;
    return this.timings.all[this.timingIds.of(encodingAt[at], code.words, at)];
  }

  /** Whether the instruction at `at`, whose timing has `mark`, may make it on a scalar register that added code names. */
  mayMarkScalarOfAdded(at: number, { track, operands }: Mark): boolean {
    if (operands === ALL_PLACES || track.coversPairs) return true;
    const { uses, starts } = this.uses;
    for (let n = starts[this.graph.listing.encodingAt[at]]; uses[n] !== NO_USE; n++) {
      if (isVectorUse(uses[n]) || !(operands & 1 << useBit(uses[n]))) continue;
      for (let register = useFirst(uses[n]); register < useFirst(uses[n]) + useCount(uses[n]); register++) {
        if (this.#scalarsOfAdded.has(register)) return true;
      }
    }
    return false;
  }

  /** A timing speaks of every operand that may be a register, so only those that are one count here. */
  #surveyAdded(): void {
    const { added, listing: { encodingAt } } = this.graph;
    const byTiming = new Map<Timing, { scalars: number; vectors: number }>();
    for (const at of added) {
      const timing = this.timingAt(at);
      let named = byTiming.get(timing);
      if (named === undefined) byTiming.set(timing, named = { scalars: 0, vectors: 0 });
      const { uses, starts } = this.uses;
      for (let n = starts[encodingAt[at]]; uses[n] !== NO_USE; n++) {
        if (isVectorUse(uses[n])) named.vectors |= 1 << useBit(uses[n]);
        else {
          named.scalars |= 1 << useBit(uses[n]);
          for (let word = 0; word < useCount(uses[n]); word++) this.#scalarsOfAdded.add(useFirst(uses[n]) + word);
        }
      }
    }
    for (const [{ checks, marks }, { scalars, vectors }] of byTiming) {
      for (const { case: each, operands } of checks) {
        if (operands === ALL_PLACES || each.after?.kind !== "registers" || operands & vectors) {
          this.checkedByAdded.set(each, false);
        } else if (operands & scalars && !this.checkedByAdded.has(each)) this.checkedByAdded.set(each, true);
      }
      for (const { track, operands } of marks) {
        const isMarked = operands === ALL_PLACES || track.kind !== "registers" || operands & (scalars | vectors);
        if (isMarked) this.markedByAdded.add(track);
      }
    }
  }

  #findLosses(): void {
    const { passes, graph: { listing } } = this;
    const { sites, pieces, old } = listing;
    const root = new Replacement([]);
    for (let site = 0; site < sites.count; site++) {
      if (sites.get(site, Site.Kept) !== REPLACED) continue;
      const start = sites.get(site, Site.Start);
      const end = sites.get(site, Site.End);
      let isDeclared = false;
      let isReordered = false;
      let mayRace = false;
      for (let piece = sites.get(site, Site.Piece); piece < pieces.count && pieces.start(piece) < end; piece++) {
        const { changesWaits, changesOrder, changesRaces } = passes[pieces.pass(piece)];
        isDeclared ||= changesWaits;
        isReordered ||= changesOrder;
        mayRace ||= changesRaces;
      }
      const source = sites.get(site, Site.Source);
      const sourceId = this.timingIds.of(listing.siteEncodings[site], old.words, source);
      const branching = listing.branching.get(start);
      let replacement = root.followedBy(this.timings.all[sourceId]);
      for (let at = start, piece = sites.get(site, Site.Piece); at < end; at = listing.next(at)) {
        while (at >= pieces.end(piece)) piece++;
        // A mend comes on top of what is taken as done.
        if (isDeclared && passes[pieces.pass(piece)].builtIn?.standsApart) continue;
        if (branching === undefined || !mayBypass(branching, at)) {
          replacement = replacement.followedBy(this.timingAt(at));
        }
      }
      const { lost } = replacement;
      if (lost === null) continue;
      this.losses.set(start, { lost, isDeclared, isReordered, mayRace });
      this.#noteLoss(lost, isDeclared);
    }
  }

  #noteLoss({ waits, ticks }: Timing, isDeclared: boolean): void {
    for (const { clock } of [...waits, ...ticks]) {
      this.weakened.add(clock);
      if (!isDeclared) this.exposed.add(clock);
    }
  }
}

function lostFrom(source: Timing, replacement: readonly Timing[]): Timing | null {
  const waits = source.waits.filter((wait) =>
    replacement.every((added) => added.waits.every(({ clock, count }) => clock !== wait.clock || count > wait.count))
  );
  const ticks = source.ticks.flatMap((tick) => {
    let { amount } = tick;
    for (const other of replacement.flatMap((added) => added.ticks)) {
      // One that may be paused cannot stand for one that may not.
      if (other.clock === tick.clock && (other.pausedBy === undefined || tick.pausedBy)) amount -= other.amount;
    }
    return amount > 0 ? { clock: tick.clock, amount, pausedBy: undefined } : [];
  });
  return waits.length + ticks.length === 0 ? null : { ...source, waits, ticks, checks: [], marks: [] };
}
