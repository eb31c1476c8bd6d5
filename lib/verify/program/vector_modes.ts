/**
 * Where GPR indexing or VSKIP may be on in the new code. Each instruction that may turn one on is followed until
 * another writes that mode.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { Fact } from "./encodings.ts";
import { Block, type Graph } from "./graph.ts";
import type { Listing } from "./listing.ts";
import { type ModeAccess, VectorMode } from "./rules.ts";

/** What an instruction of the new code writes to the modes, if anything. */
function modeWriteAt(listing: Listing, at: number): ModeAccess | undefined {
  if (!(listing.facts(at) & Fact.MayAccessModes) || listing.role(at) === Role.GetRegister) return undefined;
  return listing.rules.modeAccess!(listing.role(at), listing.code.words, at);
}

/** The `VectorMode`s that some instruction may turn on. */
export function modesEverOn({ listing, modeAccesses }: Graph): number {
  return modeAccesses.reduce((modes, at) => modes | (modeWriteAt(listing, at)?.mayBeOn ?? 0), 0);
}

/** By position; undefined if no mode is ever on. */
const modesOf = cached((graph: Graph): Uint8Array | undefined => {
  const { listing } = graph;
  let modes: Uint8Array | undefined;
  for (const mode of Object.values(VectorMode)) {
    const work: number[] = [];
    let hasLeft = false;
    const goOn = (at: number, block: number): void => {
      if (at < graph.last(block) || graph.facts[block] & Block.Falls) work.push(listing.next(at));
      if (at < graph.last(block)) return;
      if (graph.taken[block] >= 0) work.push(graph.first(graph.taken[block]));
      if (hasLeft || !(graph.facts[block] & (Block.Calls | Block.Leaves))) return;
      hasLeft = true;
      graph.facts.forEach((facts, other) => {
        if (facts & Block.StartsFunction) work.push(graph.first(other));
        if (facts & Block.Calls && facts & Block.Falls) work.push(graph.first(other + 1));
      });
    };
    for (const at of graph.modeAccesses) {
      if ((modeWriteAt(listing, at)?.mayBeOn ?? 0) & mode) goOn(at, graph.blockOf(at));
    }
    for (let at; (at = work.pop()) !== undefined;) {
      modes ??= new Uint8Array(listing.encodingAt.length);
      if (modes[at] & mode) continue;
      modes[at] |= mode;
      if (!((modeWriteAt(listing, at)?.modes ?? 0) & mode)) goOn(at, graph.blockOf(at));
    }
  }
  return modes;
});

/** The `VectorMode`s that may be on just before an instruction. */
export function vectorModesAt(graph: Graph, at: number): number {
  return graph.modeAccesses.length === 0 ? 0 : modesOf(graph)?.[at] ?? 0;
}

/** Those that would change what an instruction with these traits does there. */
export function modesActingOn(graph: Graph, at: number, traits: number): number {
  const modes = vectorModesAt(graph, at);
  return traits & Trait.Valu ? modes : traits & (Trait.Vmem | Trait.Lds) ? modes & VectorMode.Skipped : 0;
}
