/**
 * Checks the sites that change where a wave goes. A pass must have declared that, and the code that a wave comes to must
 * find the modes that it finds in the source.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import type { PassRules } from "../passes.ts";
import { describeMode, modeAfter } from "../program/banks.ts";
import { authorsOf, type BranchingSite, crossingsOf, type NewWay, newWaysOf } from "../program/branching.ts";
import { Fact } from "../program/encodings.ts";
import type { Graph } from "../program/graph.ts";
import type { Listing } from "../program/listing.ts";
import { vectorModesAt } from "../program/vector_modes.ts";

/** `walkSource` gives the graph of the old code alone. It is called at most once. */
export function checkNewWays(graph: Graph, passes: readonly PassRules[], walkSource: () => Graph | undefined): void {
  const { listing } = graph;
  let source: { graph: Graph | undefined } | undefined;
  for (const site of listing.branching.values()) {
    const authors = authorsOf(listing.pieces, site, passes);
    const change = changeOfFlow(listing, site);
    if (change !== undefined && !authors.some(({ changesFlow }) => changesFlow)) {
      const message = `${change.what}, and no pass of the site declares a change of flow`;
      listing.findings.inCode({ kind: "bad-replacement" }, change.at, site.source, message);
    }
    const setsModes = authors.some(({ changesMode }) => changesMode);
    const [crossing] = listing.facts(site.kept) & Fact.MayAccessModes && !setsModes ? crossingsOf(site) : [];
    if (crossing !== undefined) {
      const message = `this skips or repeats ${listing.name(site.kept)}, which may switch GPR indexing or VSKIP`;
      listing.findings.inCode({ kind: "vector-mode" }, crossing, site.source, message);
    }
    for (const way of newWaysOf(site)) {
      source ??= { graph: walkSource() };
      checkArrival(graph, source.graph, site, way, setsModes);
    }
  }
}

/** Undefined if the site leads on just as its source did. */
export function changeOfFlow(listing: Listing, site: BranchingSite): { at: number; what: string } | undefined {
  const { isa, old } = listing;
  const { start, end, last, kept, source, branches, fallsOut, following } = site;
  const [way] = newWaysOf(site);
  if (way !== undefined) return { at: way.at, what: `this leads to the code for ${hex(old.address(way.to))}` };
  for (let at = start; at < end; at = listing.next(at)) {
    if (at !== kept && isa.flow[listing.id(at)] === Flow.End) return { at, what: "this ends the program" };
  }
  const id = listing.sourceId(source);
  if (isa.flow[id] === Flow.Next) {
    const goesOn = fallsOut || [...branches.values()].some((branch) => branch.source === following);
    return goesOn ? undefined : { at: start, what: "this site never comes to its end" };
  }
  // A branch stands for a relative jump.
  const closing = isa.flow[id] === Flow.RelativeJump && isa.flow[listing.id(last)] === Flow.Branch ? last : kept;
  const isIntact = closing === last && branches.get(last)?.source !== 0 &&
    crossingsOf({ ...site, kept: last }).length === 0;
  return isIntact ? undefined : { at: start, what: `this site does not end in its ${isa.name(id)}` };
}

function checkArrival(
  graph: Graph,
  source: Graph | undefined,
  site: BranchingSite,
  way: NewWay,
  setsModes: boolean,
): void {
  const { listing, listing: { findings, old } } = graph;
  const place = hex(old.address(way.to));
  if (source === undefined || !source.listing.has(way.to)) {
    const message = `this leads to ${place}, where no instruction of the source is known to start`;
    return findings.inCode({ kind: "wrong-target" }, way.at, site.source, message);
  }
  if (setsModes) return;
  const [mode, expected] = [modeAfter(listing, graph.modeAt(way.at), way.at), source.modeAt(way.to)];
  // Where the source's own paths disagree about a bank, any will do.
  if ((mode ^ expected | mode >> 8) & ~(expected >> 8) & 0xff) {
    const message = `this leads to ${place} in bank mode ${describeMode(mode)}, not ${describeMode(expected)}`;
    findings.inCode({ kind: "bank-mode" }, way.at, site.source, message);
  }
  // The check of the site shows that it leaves these as its source has them.
  const isAfterSwitch = site.kept !== 0 && way.at > site.kept && listing.facts(site.kept) & Fact.MayAccessModes;
  if (vectorModesAt(source, isAfterSwitch ? site.following : site.source) !== vectorModesAt(source, way.to)) {
    const message = `this leads to ${place}, where GPR indexing or VSKIP is not as it is here`;
    findings.inCode({ kind: "vector-mode" }, way.at, site.source, message);
  }
}
