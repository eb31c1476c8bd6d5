/**
 * What a table of hazards says of each instruction of a rewrite, and so which of its cases have to be followed.
 *
 * @module
 */

import type { Part, Timing, TimingIds, Timings } from "../../isa/rules/timing.ts";
import type { Case, Clock, Track } from "../../isa/rules/types.ts";
import { type Uses, usesOf } from "../../isa/rules/uses.ts";
import { cached } from "../../support/cached.ts";
import type { PassRules } from "../passes.ts";
import { mayBypass } from "../program/branching.ts";
import type { Graph } from "../program/graph.ts";
import { Mark, REPLACED, Site } from "../program/listing.ts";
import { type NewEdge, newEdgesIn } from "./new_ways.ts";
import { clocksOf, tracksOf } from "./wave.ts";

export const NOT_SOURCES = Mark.Added | Mark.Route;
const Seen = { InSource: 1, Added: 2 } as const;

/** A source's instruction that a site stands for. */
export interface Replaced {
  readonly timing: number;
  readonly encoding: number;
  /** Its waits and ticks that the site lacks, if there are any. */
  readonly lost: Timing | undefined;
  /** Whether a pass of the site has declared that it changes waits. */
  readonly isDeclared: boolean;
  /** Whether one has declared that it changes the order of accesses. */
  readonly isReordered: boolean;
  /** Whether one has declared that it answers for the waits between accesses too. */
  readonly mayRace: boolean;
}

const dependenciesOf = cached((timings: Timings) =>
  cached((each: Case) => {
    const tracks = [...tracksOf(each, timings)];
    return { tracks, clocks: tracks.flatMap(clocksOf) };
  })
);

export class Survey {
  /** By position, the id of the timing of the instruction that starts there. */
  readonly timingAt: Uint32Array;
  readonly uses: Uses;
  readonly hasAddedCode: boolean;
  /** By the start of each site that replaces an instruction. */
  readonly replaced: Map<number, Replaced> = new Map();
  readonly newEdges: ReadonlyMap<number, NewEdge>;
  /** The cases that are checked and the tracks that are marked: by any instruction, and by added code. */
  readonly #used: Pick<ReadonlySet<Part>, "has">;
  readonly #usedByAdded: Pick<ReadonlySet<Part>, "has">;
  /** The clocks that have lost a wait or a tick, and those for which no pass has declared that. */
  readonly #weakened = new Set<Clock>();
  readonly #exposed = new Set<Clock>();

  constructor(readonly graph: Graph, readonly timings: Timings, private readonly passes: readonly PassRules[]) {
    const { table, encodingAt } = graph.listing;
    const timingIds = timings.idsFor(table);
    this.timingAt = new Uint32Array(encodingAt.length);
    this.uses = usesOf(table);
    const seen = this.#findTimings(timingIds);
    this.hasAddedCode = seen.some((where) => where & Seen.Added);
    this.#used = timings.partsOf(timings.all.filter(({ id }) => seen[id] > 0));
    this.#usedByAdded = timings.partsOf(timings.all.filter(({ id }) => seen[id] & Seen.Added));
    this.#findReplaced(timingIds);
    this.newEdges = newEdgesIn(graph.listing, passes, timings, this.timingAt);
    for (const { lost, isDeclared } of this.newEdges.values()) this.#noteLoss(lost, isDeclared);
  }

  /** The cases that some pair of instructions may break, if they are errata or the rewrite may have a part in that. */
  cases(hasExits: boolean, hasFunctions: boolean, wantsErrata: boolean): Case[] {
    const mayBePending = (track: Track): boolean =>
      this.#used.has(track) ||
      (track.startsPending?.some((kind) => kind === "launch" || hasExits || hasFunctions) ?? false);
    return this.timings.table.rules.flatMap(({ cases, certainty, erratum }) =>
      cases.filter((each) => {
        const { after, also = [], at } = each;
        if (at === undefined ? !this.#used.has(each) : !hasExits) return false;
        if ((after !== undefined && !mayBePending(after)) || !also.every(mayBePending)) return false;
        if (certainty === "addresses") return after !== undefined && this.#exposed.has(after.clock);
        return (wantsErrata && erratum !== undefined) || this.#usedByAdded.has(each) ||
          (at !== undefined && this.hasAddedCode) || (after !== undefined && this.#usedByAdded.has(after)) ||
          this.mayDeepen(each);
      })
    );
  }

  /** The cases that two of the source's instructions may break, since they can only do so as they did before. */
  excusedInSource(wantsErrata: boolean): Set<Case> {
    return new Set(
      this.timings.table.rules
        .filter(({ certainty, erratum }) => certainty !== "addresses" && !(wantsErrata && erratum !== undefined))
        .flatMap(({ cases }) => cases.filter((each) => !this.mayDeepen(each))),
    );
  }

  /**
   * Whether two of the source's instructions may fall shorter than they did. They cannot if the clocks have lost nothing,
   * and no mark of added code bears on theirs: other code in between only retires a mark sooner.
   */
  mayDeepen(each: Case): boolean {
    const { tracks, clocks } = dependenciesOf(this.timings)(each);
    const bearsOnOthers = (track: Track): boolean =>
      track !== each.after || track.kind === "count" || (track.companions ?? track.clock.pause) !== undefined;
    // In other banks, the source's instructions name other registers.
    return this.passes.some(({ changesMode }) => changesMode) || clocks.some((clock) => this.#weakened.has(clock)) ||
      tracks.some((track) => this.#usedByAdded.has(track) && bearsOnOthers(track));
  }

  /** Gives, by the id of a timing, where it is `Seen`. */
  #findTimings(timingIds: TimingIds): number[] {
    const { graph, timingAt } = this;
    const { encodingAt, marks, code: { words } } = graph.listing;
    const seen: number[] = [];
    for (let block = 0; block < graph.count; block++) {
      for (let at = graph.first(block), last = graph.last(block); at <= last; at += marks[at] & Mark.Length) {
        const id = timingAt[at] = timingIds.of(encodingAt[at], words, at);
        while (id >= seen.length) seen.push(0);
        seen[id] |= marks[at] & NOT_SOURCES ? Seen.Added : Seen.InSource;
      }
    }
    return seen;
  }

  #findReplaced(timingIds: TimingIds): void {
    const { listing } = this.graph;
    const { sites, pieces, old } = listing;
    const { all } = this.timings;
    /** Sites repeat, so this has what is lost by the timings of the source and of the replacement. */
    const known = new Map<string, Timing | undefined>();
    for (let site = 0; site < sites.count; site++) {
      if (sites.get(site, Site.Kept) !== REPLACED) continue;
      const [start, end, source] = [
        sites.get(site, Site.Start),
        sites.get(site, Site.End),
        sites.get(site, Site.Source),
      ];
      const encoding = listing.sourceEncoding(source);
      const timing = timingIds.of(encoding, old.words, source);
      const ids: number[] = [];
      const withoutMends: number[] = [];
      const branching = listing.branching.get(start);
      let [isDeclared, isReordered, mayRace] = [false, false, false];
      for (let at = start, piece = sites.get(site, Site.Piece); at < end; at = listing.next(at)) {
        while (at >= pieces.end(piece)) piece++;
        const { changesWaits, changesOrder, changesRaces, builtIn } = this.passes[pieces.pass(piece)];
        isDeclared ||= changesWaits;
        isReordered ||= changesOrder;
        mayRace ||= changesRaces;
        if (branching !== undefined && mayBypass(branching, at)) continue;
        ids.push(this.timingAt[at]);
        if (!builtIn?.standsApart) withoutMends.push(this.timingAt[at]);
      }
      // A mend comes on top of what is taken as done.
      const replacement = isDeclared ? withoutMends : ids;
      const key = `${timing} ${replacement}`;
      if (!known.has(key)) known.set(key, lostFrom(all[timing], replacement.map((id) => all[id])));
      const lost = known.get(key);
      this.replaced.set(start, { timing, encoding, lost, isDeclared, isReordered, mayRace });
      if (lost !== undefined) this.#noteLoss(lost, isDeclared);
    }
  }

  #noteLoss({ waits, ticks }: Timing, isDeclared: boolean): void {
    for (const { clock } of [...waits, ...ticks]) {
      this.#weakened.add(clock);
      if (!isDeclared) this.#exposed.add(clock);
    }
  }
}

function lostFrom(source: Timing, replacement: readonly Timing[]): Timing | undefined {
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
  return waits.length + ticks.length === 0 ? undefined : { ...source, waits, ticks, checks: [], marks: [] };
}
