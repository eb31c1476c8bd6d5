/**
 * Carries what is in flight through the whole program until nothing changes, and lists the shortfalls.
 *
 * The marks at a head only grow. There is a row for each range of registers at most, and none outgrows its length, so a
 * stretch is walked a bounded number of times.
 *
 * @module
 */

import type { Timing } from "../../isa/rules/timing.ts";
import { cached } from "../../support/cached.ts";
import { modeAfter } from "../program/banks.ts";
import { Fact } from "../program/encodings.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Mark, NOT_SOURCES, REPLACED, Site } from "../program/listing.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { makerOf } from "./in_flight.ts";
import type { NewEdge } from "./new_ways.ts";
import { NO_BLOCK, type Stretches, Worklist } from "./stretches.ts";
import type { Survey } from "./survey.ts";
import type { Effect, Shortfall, State, Wave } from "./wave.ts";

/** The source's view has the new code's graph. It skips added code and routes, and runs what each site replaces. */
export type View = "new" | "source";

export function findShortfalls(survey: Survey, stretches: Stretches, wave: Wave, view: View): Shortfall[] {
  return new HazardWalk(survey, stretches, wave, view === "source").run();
}

class HazardWalk {
  readonly #worklist: Worklist;
  /** By rank: the marks that arrive, and the shortfalls of the last walk from there. */
  readonly #states: (State | undefined)[];
  readonly #found: (Shortfall[] | undefined)[];
  readonly #takenAsDone = cached((lost: Timing): Effect => this.wave.translate(lost));

  constructor(
    private readonly survey: Survey,
    private readonly stretches: Stretches,
    private readonly wave: Wave,
    private readonly isSource: boolean,
  ) {
    this.#worklist = new Worklist(stretches.order.length);
    this.#states = Array(stretches.order.length).fill(undefined);
    this.#found = Array(stretches.order.length).fill(undefined);
  }

  run(): Shortfall[] {
    const { wave, stretches: { order, kernels, functions, returnSites, anyEntry, anyReturn } } = this;
    for (const [kind, heads] of [["launch", kernels], ["call", functions], ["return", returnSites]] as const) {
      if (heads.length > 0) this.#passToAll(wave.startingState(kind), heads);
    }
    for (let rank; (rank = this.#worklist.take()) !== undefined;) {
      const [node, state] = [order[rank], this.#states[rank]];
      if (node !== anyEntry && node !== anyReturn) {
        wave.load(state);
        this.#found[rank] = wave.shortfalls = [];
        this.#walkStretch(node);
      } else if (state !== undefined) this.#passToAll(state, node === anyEntry ? functions : returnSites);
    }
    wave.shortfalls = [];
    return this.#found.flatMap((shortfalls) => shortfalls ?? []);
  }

  #passToAll(state: Readonly<State>, heads: readonly number[]): void {
    for (const head of heads) this.#pass(state, head);
  }

  #pass(state: Readonly<State>, head: number): void {
    const rank = this.stretches.ranks[head];
    const known = this.#states[rank];
    if (known === undefined) this.#states[rank] = state.slice();
    if (known === undefined || this.wave.join(known, state)) this.#worklist.add(rank);
  }

  #walkStretch(head: number): void {
    const { wave, stretches, survey: { graph, newEdges } } = this;
    const { marks } = graph.listing;
    wave.operands.accumOffset = agprBaseIn(graph, head);
    for (let block = head, onward; block !== NO_BLOCK; block = onward) {
      this.#walkBlock(block);
      const edge = newEdges.size > 0 ? newEdges.get(graph.last(block)) : undefined;
      if (edge?.falls) this.#cross(edge);
      onward = stretches.onward[block];
      const facts = graph.facts[block];
      const taken = graph.taken[block];
      const next = stretches.fallsTo(block);
      const exits = facts & (Block.Calls | Block.Leaves);
      if (taken < 0 && !exits) {
        if (next !== onward) this.#pass(wave.save(), next);
        continue;
      }
      const beforeJump = next === NO_BLOCK ? undefined : wave.save();
      if (edge !== undefined) this.#cross(edge);
      if (!this.isSource || !(marks[graph.last(block)] & Mark.Route)) wave.jump();
      if (next === NO_BLOCK && onward !== NO_BLOCK) continue;
      const state = wave.save();
      if (taken >= 0) this.#pass(state, taken);
      if (exits) this.#pass(state, stretches.anyEntry);
      if (facts & Block.Leaves) this.#pass(state, stretches.anyReturn);
      if (beforeJump === undefined) continue;
      if (next === onward) wave.load(beforeJump);
      else this.#pass(beforeJump, next);
    }
  }

  #cross({ lost, isDeclared, isReordered }: NewEdge): void {
    if (this.isSource) this.wave.run(this.#takenAsDone(lost), 0, 0, false);
    else if (!isDeclared) { for (const { clock } of lost.waits) this.wave.expose(clock, 0, isReordered); }
  }

  #walkBlock(block: number): void {
    const { wave, isSource, survey: { graph, timingIds, losses, uses: { uses, starts } } } = this;
    const { listing } = graph;
    const { marks, encodingAt, encodings: { facts }, code: { words } } = listing;
    const last = graph.last(block);
    const exit = graph.facts[block] & (Block.Calls | Block.Leaves) ? last : 0;
    const hasCorrections = listing.corrections.size > 0;
    const hasSitesToEnter = isSource || losses.size > 0;
    let mode = graph.modeOnEntry(block);
    for (let at = graph.first(block), next; at <= last; at = next) {
      const encoding = encodingAt[at];
      const isAdded = (marks[at] & NOT_SOURCES) !== 0;
      next = at + (marks[at] & Mark.Length);
      if (hasSitesToEnter && isAdded) this.#enterSite(at, mode);
      if (!isSource || !isAdded) {
        if (at === exit) this.#leave(block, at, isAdded);
        const effect = wave.effectOf(timingIds.of(encoding, words, at));
        if (wave.isChangedBy(effect)) {
          wave.operands.select(uses, starts[encoding], mode);
          // The correction of a get-pc is judged by the get-pc's own shortfalls.
          wave.run(effect, at, makerOf(at, isAdded), !isAdded && !(hasCorrections && listing.corrections.has(next)));
        }
      }
      if (facts[encoding] & Fact.SetsBanks) mode = modeAfter(listing, mode, at);
    }
  }

  #leave(block: number, at: number, isAdded: boolean): void {
    const { wave } = this;
    wave.run(this.survey.graph.facts[block] & Block.Calls ? wave.exits.call : wave.exits.return, at, 0, !isAdded);
  }

  /** Does nothing unless a site that replaces an instruction starts at `at`. */
  #enterSite(at: number, mode: number): void {
    const { wave, survey: { graph, timingIds, uses, losses } } = this;
    if (this.isSource) {
      const source = replacedIn(graph).get(at);
      if (source === undefined) return;
      const encoding = graph.listing.sourceEncoding(source);
      const effect = wave.effectOf(timingIds.of(encoding, graph.listing.old.words, source));
      wave.operands.select(uses.uses, uses.starts[encoding], mode);
      return wave.run(effect, at, makerOf(at, false), true);
    }
    const loss = losses.get(at);
    if (loss === undefined) return;
    if (loss.isDeclared) return wave.run(this.#takenAsDone(loss.lost), at, 0, false);
    for (const { clock, count } of loss.lost.waits) wave.expose(clock, count, loss.mayRace);
    for (const { clock } of loss.lost.ticks) wave.expose(clock, 0, loss.isReordered);
  }
}

/** By the start of each site that replaces an instruction, the old position of that. */
const replacedIn = cached(({ listing: { sites } }: Graph): Map<number, number> => {
  const sources = new Map<number, number>();
  for (let site = 0; site < sites.count; site++) {
    if (sites.get(site, Site.Kept) === REPLACED) sources.set(sites.get(site, Site.Start), sites.get(site, Site.Source));
  }
  return sources;
});
