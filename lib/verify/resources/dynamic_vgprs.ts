/**
 * Which VGPRs a wave owns, where it allocates them as it runs.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { FIRST_VGPR } from "../passes.ts";
import { UNKNOWN_BANK } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import { Site } from "../program/listing.ts";
import { integerSource } from "../program/operands.ts";
import { Operands } from "../sites/operands.ts";

/** Gives, for added code, how many VGPRs the wave owns there if its source instruction is right. */
export function ownedVgprs(graph: Graph): (at: number) => number {
  const { listing } = graph;
  const { isa, rules, encodingAt, code, pieces, sites } = listing;
  const block = rules.dynamicVgprBlock;
  const allocates = (id: number): boolean => isa.roles[id] === Role.AllocateVgprs;
  // A wave starts with one block.
  const keepsOne = encodingAt.every((_, at) =>
    !allocates(listing.id(at)) || rules.allocatedBy(integerSource(code.words, at, 0) ?? 0) > 0
  );
  const starts = new Map(
    Array.from({ length: sites.count }, (_, row) => [sites.get(row, Site.Source), sites.get(row, Site.Start)]),
  );
  const operands = new Operands();
  return (at) => {
    const source = pieces.originOf(at);
    if (allocates(listing.sourceId(source))) return 0;
    operands.load(listing.table, listing.sourceEncoding(source), graph.modeAt(starts.get(source) ?? at));
    const named = [
      ...operands.reads.subarray(0, operands.readCount),
      ...operands.writes.subarray(0, operands.writeCount),
    ]
      .map((register) => register - FIRST_VGPR).filter((vgpr) => vgpr >= 0 && vgpr < UNKNOWN_BANK);
    if (named.length === 0) return keepsOne ? block : 0;
    return (Math.floor(Math.max(...named) / block) + 1) * block;
  };
}
