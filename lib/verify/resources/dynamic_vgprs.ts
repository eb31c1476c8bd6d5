/**
 * Which VGPRs a wave owns, where it allocates them as it runs.
 *
 * @module
 */

import { decodedId } from "../../isa/types.ts";
import { UNKNOWN_BANK } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import { Site } from "../program/listing.ts";
import { integerSource } from "../program/opcodes.ts";
import { FIRST_VGPR } from "../passes.ts";
import { Operands } from "../sites/state.ts";

/** A wave starts with one block, and has whole blocks from v0 up. */
export const VGPR_BLOCK = 16;

/** Gives, for added code, how many VGPRs the wave owns there if its source instruction is right. */
export function ownedVgprs(graph: Graph): (at: number) => number {
  const { listing } = graph;
  const { isa, ids, code, old, pieces, sites } = listing;
  const allocate = isa.id("s_alloc_vgpr");
  const keepsOne = ids.every((id, at) => id !== allocate || (integerSource(code.words, at, 0) ?? 0) % 512 > 0);
  const starts = new Map(
    Array.from({ length: sites.count }, (_, row) => [sites.get(row, Site.Source), sites.get(row, Site.Start)]),
  );
  const operands = new Operands();
  return (at) => {
    const source = pieces.originOf(at);
    const id = decodedId(listing.decodeSource(source));
    if (id === allocate) return 0;
    operands.load(isa, id, old.words, source, graph.modeAt(starts.get(source) ?? at));
    const named = [
      ...operands.reads.subarray(0, operands.readCount),
      ...operands.writes.subarray(0, operands.writeCount),
    ]
      .map((register) => register - FIRST_VGPR).filter((vgpr) => vgpr >= 0 && vgpr < UNKNOWN_BANK);
    if (named.length === 0) return keepsOne ? VGPR_BLOCK : 0;
    return (Math.floor(Math.max(...named) / VGPR_BLOCK) + 1) * VGPR_BLOCK;
  };
}
