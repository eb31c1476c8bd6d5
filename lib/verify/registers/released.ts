/**
 * Checks the places where a wave gives up its VGPRs: the rewrite may bring about no use of one afterwards.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { newWaysOf } from "../program/branching.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Edge, Mark } from "../program/listing.ts";

export function checkReleases(graph: Graph): void {
  const { listing, releases } = graph;
  if (releases.length === 0) return;
  const { marks, findings, pieces, code, table, encodingAt } = listing;
  const newWays = [...listing.branching.values()].flatMap((site) =>
    newWaysOf(site).map(({ at, falls }) => ({ from: at, to: falls ? site.end : site.branches.get(at)!.to }))
  ).filter(({ to }) => listing.has(to));
  // An added release answers for all code after it, and one of the source's only for added code and new ways.
  for (const added of [Mark.Added, 0]) {
    const starts = releases.filter((at) => (marks[at] & Mark.Added) === added);
    const reached = reachedFrom(graph, starts);
    const anew = reachedFrom(graph, newWays.filter(({ from }) => reached.has(from)).map(({ to }) => to));
    for (const [at, release] of reached) {
      const namesVgprs = table.vectorStarts[encodingAt[at] + 1] > table.vectorStarts[encodingAt[at]];
      if (!namesVgprs || !(added || marks[at] & Mark.Added || anew.has(at))) continue;
      const message = `${listing.name(at)} at ${hex(code.address(at))} uses a VGPR ` +
        `after the wave gave them up at ${hex(code.address(release))}`;
      const culprit = added ? release : at;
      findings.inCode({ kind: "released-vgprs" }, culprit, pieces.originOf(culprit), message);
    }
  }
}

/** By the position of each instruction that can run after one of `starts`, such a start. */
function reachedFrom(graph: Graph, starts: readonly number[]): Map<number, number> {
  const reached = new Map(starts.map((at) => [at, at]));
  for (const [at, start] of reached) {
    const block = graph.blockOf(at);
    const onward = at === graph.last(block)
      ? blocksAfter(graph, block).map((next) => graph.first(next))
      : [graph.listing.next(at)];
    for (const next of onward) if (!reached.has(next)) reached.set(next, start);
  }
  return reached;
}

function blocksAfter(graph: Graph, block: number): number[] {
  const { facts, taken, listing: { calls } } = graph;
  const blocks = taken[block] >= 0 ? [taken[block]] : [];
  if (facts[block] & Block.Falls) blocks.push(block + 1);
  if (!(facts[block] & (Block.Calls | Block.Leaves))) return blocks;
  const callees: number[] = [];
  for (let row = 0; row < calls.count; row++) {
    const to = calls.get(row, Edge.To);
    if (calls.get(row, Edge.From) === graph.last(block) && graph.listing.has(to)) callees.push(graph.blockOf(to));
  }
  if (callees.length > 0) return [...blocks, ...callees];
  for (let other = 0; other < graph.count; other++) {
    const followsCall = graph.isFallenInto(other) && facts[other - 1] & Block.Calls;
    if (facts[other] & Block.StartsFunction || (facts[block] & Block.Leaves && followsCall)) blocks.push(other);
  }
  return blocks;
}
