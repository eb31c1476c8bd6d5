/**
 * The sites at which a user's pass replaces one instruction. The provenance claims nothing about those, but each is held
 * to its instruction's results like a sequence of one.
 *
 * @module
 */

import { SpanKind } from "../../object/address_map.ts";
import { changeOfFlow } from "../control_flow/new_ways.ts";
import type { PassRules } from "../passes.ts";
import type { Graph } from "../program/graph.ts";
import { type Listing, REPLACED, Site } from "../program/listing.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { type Sequence, sequencesOf } from "./claims.ts";

/** The numbers of the passes that have code at a site. */
export function passesAt({ sites, pieces }: Listing, site: number): number[] {
  const [passes, end]: [number[], number] = [[], sites.get(site, Site.End)];
  for (let piece = sites.get(site, Site.Piece); piece < pieces.count && pieces.start(piece) < end; piece++) {
    if (pieces.kind(piece) === SpanKind.Added) passes.push(pieces.pass(piece));
  }
  return passes;
}

export function singleReplacements(graph: Graph, passes: readonly PassRules[]): Sequence[] {
  const { listing, listing: { sites, isa } } = graph;
  const singles: Sequence[] = [];
  if (passes.every(({ builtIn }) => builtIn !== undefined)) return singles;
  for (let site = 0; site < sites.count; site++) {
    const [start, source] = [sites.get(site, Site.Start), sites.get(site, Site.Source)];
    if (sites.get(site, Site.Kept) !== REPLACED || sequencesOf(graph).at(start) !== undefined) continue;
    const own = passesAt(listing, site);
    const pass = own.find((each) => passes[each].builtIn === undefined);
    // A built-in replacement has a stricter check of its own.
    const name = isa.name(listing.sourceId(source));
    if (pass === undefined || own.some((each) => passes[each].builtIn?.replaces?.test(name))) continue;
    const branching = listing.branching.get(start);
    if (branching !== undefined && changeOfFlow(listing, branching) !== undefined) continue;
    const members = [{ source, encoding: listing.sourceEncoding(source), mode: graph.modeAt(start) }];
    singles.push({ site, pass, members, span: members, dead: [], agprBase: agprBaseIn(graph, graph.blockOf(start)) });
  }
  return singles;
}
