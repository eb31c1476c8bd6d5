/**
 * What each kernel's code names of a file that VGPRs and AGPRs share.
 *
 * The checks number a0 as 256, above every VGPR, unless the new code of a kernel may reach an AGPR by a v-name too.
 * Then it is the VGPR that the new descriptor says.
 *
 * @module
 */

import { BANK_SIZE } from "../../isa/registers.ts";
import type { Kernel } from "../../object/types.ts";
import { cached } from "../../support/cached.ts";
import { Block, type Graph } from "./graph.ts";
import { Mark, REPLACED, Site } from "./listing.ts";
import { namedByAdded, namedBySource } from "./named_anywhere.ts";
import { Reach } from "./reach.ts";
import { VectorMode } from "./rules.ts";
import { modesActingOn, modesEverOn } from "./vector_modes.ts";

const COLUMNS = ["vgprs", "agprs", "indexes", "addedVgprs", "addedAgprs", "calls"] as const;
/**
 * One more than the highest register that the source names, and that added code does; 1 if the source indexes; and 1 if
 * it calls or jumps to what may be another object's code.
 */
export type FileUse = Record<typeof COLUMNS[number], number>;

/** By a kernel of the new object. */
export const fileUses: (graph: Graph) => ReadonlyMap<Kernel, FileUse> = cached((graph: Graph) => {
  const { listing } = graph;
  const { isa, table, encodingAt, marks, sites, code } = listing;
  const columns = COLUMNS.map(() => new Uint32Array(graph.count));
  const [vgprs, agprs, indexes, addedVgprs, addedAgprs, calls] = columns;
  const note = (block: number, at: number, encoding: number, isAdded: boolean): void => {
    const vgprEnds = isAdded ? addedVgprs : vgprs;
    const agprEnds = isAdded ? addedAgprs : agprs;
    vgprEnds[block] = Math.max(vgprEnds[block], table.vgprEnds[encoding]);
    agprEnds[block] = Math.max(agprEnds[block], table.agprEnds[encoding]);
    if (!isAdded && modesActingOn(graph, at, isa.traits[table.ids[encoding]]) & VectorMode.Indexed) indexes[block] = 1;
  };
  for (let block = 0; block < graph.count; block++) {
    if (graph.facts[block] & (Block.Calls | Block.Leaves)) calls[block] = 1;
    for (let at = graph.first(block), last = graph.last(block); at <= last; at += marks[at] & Mark.Length) {
      note(block, at, encodingAt[at], (marks[at] & Mark.Added) !== 0);
    }
  }
  for (let site = 0; site < sites.count; site++) {
    if (sites.get(site, Site.Kept) !== REPLACED) continue;
    const start = sites.get(site, Site.Start);
    note(graph.blockOf(start), start, listing.siteEncodings[site], false);
  }
  const reach = new Reach(graph);
  const reached = columns.map((values) => reach.greatest(values));
  return new Map(code.object.kernels.map((kernel) => {
    const blocks = listing.entriesOf(kernel).map((at) => graph.blockOf(at));
    const values = reached.map((greatest, n) => [COLUMNS[n], Math.max(0, ...blocks.map((block) => greatest[block]))]);
    return [kernel, Object.fromEntries(values) as FileUse];
  }));
});

/** False if all the code together, and so that of each kernel, keeps its VGPRs and AGPRs apart. */
function mayAlias(graph: Graph): boolean {
  const source = namedBySource(graph);
  const added = namedByAdded(graph);
  if (source.agprs + added.agprs === 0) return false;
  const vgprs = Math.max(source.vgprs, added.vgprs);
  return (modesEverOn(graph) & VectorMode.Indexed) !== 0 ||
    graph.listing.code.object.kernels.some(({ descriptor }) => vgprs > descriptor.accumOffset!);
}

/** By block; null if a0 is `BANK_SIZE` in all. */
const basesOf = cached((graph: Graph): Uint16Array | null => {
  if (!mayAlias(graph)) return null;
  const bases = new Uint16Array(graph.count).fill(BANK_SIZE);
  for (const [kernel, use] of fileUses(graph)) {
    const accumOffset = kernel.descriptor.accumOffset!;
    if (use.agprs + use.addedAgprs === 0 || (!use.indexes && Math.max(use.vgprs, use.addedVgprs) <= accumOffset)) {
      continue;
    }
    const starts = graph.listing.entriesOf(kernel).map((at) => graph.blockOf(at));
    new Reach(graph).from(starts).forEach((isReached, block) => {
      if (isReached) bases[block] = Math.min(bases[block], accumOffset);
    });
  }
  return bases;
});

/** The number that a0 has in a block. */
export function agprBaseIn(graph: Graph, block: number): number {
  return graph.listing.isa.registers.agprCount === 0 ? BANK_SIZE : basesOf(graph)?.[block] ?? BANK_SIZE;
}
