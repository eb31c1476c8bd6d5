/**
 * Cuts the rewritten program's own code into steps: each site, and each route. A step runs beside the source
 * instruction that it stands for, if any. Every path through the new code is a chain of steps and plain copies.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { Flow } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import type { PassRules } from "../passes.ts";
import type { BranchingSite } from "../program/branching.ts";
import type { Graph } from "../program/graph.ts";
import { BESIDE, Mark, REPLACED, Site } from "../program/listing.ts";
import { type OldInstruction, sequencesOf } from "../sequences/claims.ts";

export interface Step {
  readonly subject: "site" | "route";
  /** Positions in the new code and the old. */
  readonly start: number;
  readonly source: number;
  /** How many instructions run in the new code; undefined for a route, which runs until it leaves route code. */
  readonly length: number | undefined;
  /** Whether the source instruction runs. */
  readonly runsSource: boolean;
  /** If the site has a part in a sequence, the instructions that run in place of its source: all of them, or none. */
  readonly members?: readonly OldInstruction[];
  /** If the site is not straight-line, its own run says how many instructions it takes, and how often its source runs. */
  readonly branching?: BranchingSite;
  readonly passes: readonly PassRules[];
  /** The position of a kept instruction whose constant is part of an address, and so changed; else 0. */
  readonly readdressed: number;
}

export function* sitesOf(graph: Graph, rules: readonly PassRules[]): Generator<Step> {
  const { listing } = graph;
  const { sites, pieces, isa, code, old } = listing;
  for (let site = 0; site < sites.count; site++) {
    const [start, end, source, kept] = [Site.Start, Site.End, Site.Source, Site.Kept].map((key) =>
      sites.get(site, key)
    );
    let length = 0;
    let runsSource = kept !== BESIDE;
    for (let at = start; at < end; at = listing.next(at), length++) {
      const flow = isa.flow[listing.id(at)];
      const isCopy = at === kept || (kept === REPLACED && flow !== Flow.Branch && flow !== Flow.Trap);
      // A jump's target and a get-pc's result mean nothing in a random state, so such a site stops short of its copy.
      if (isCopy && (flow !== Flow.Next || (at === kept && listing.role(at) === Role.GetPc))) {
        runsSource = false;
        break;
      }
    }
    const branching = listing.branching.get(start);
    if (branching !== undefined) runsSource = isa.flow[listing.sourceId(source)] === Flow.Next;
    const passes = new Set<PassRules>();
    for (let piece = sites.get(site, Site.Piece); piece < pieces.count && pieces.start(piece) < end; piece++) {
      if (pieces.kind(piece) === SpanKind.Added) passes.add(rules[pieces.pass(piece)]);
    }
    const isChanged = kept !== REPLACED && kept !== BESIDE &&
      code.words.subarray(kept, listing.next(kept)).some((word, index) => word !== old.words[source + index]);
    const sequence = sequencesOf(graph).at(start);
    yield {
      subject: "site",
      start,
      source,
      length,
      runsSource,
      members: sequence === null ? [] : sequence?.members,
      branching,
      passes: [...passes],
      readdressed: isChanged ? kept : 0,
    };
  }
}

/** The routes that other code enters. One that is only the tail of another is run as part of that. */
export function* routesOf(graph: Graph): Generator<Step> {
  const { listing } = graph;
  const isRoute = (at: number): boolean => (listing.marks[at] & Mark.Route) !== 0;
  const continues = (at: number): boolean => isRoute(at) && !listing.corrections.has(at);
  for (let block = 0; block < graph.count; block++) {
    let isTail = graph.isFallenInto(block) && continues(graph.last(block - 1));
    for (let jumper = graph.firstJumper(block); jumper >= 0; jumper = graph.nextJumper(jumper)) {
      isTail ||= isRoute(graph.last(jumper));
    }
    for (let start = graph.first(block); start <= graph.last(block); start = listing.next(start)) {
      if (continues(start) && !isTail) {
        const source = listing.pieces.originOf(start);
        yield { subject: "route", start, source, length: undefined, runsSource: false, passes: [], readdressed: 0 };
      }
      isTail = continues(start);
    }
  }
}
