/**
 * The registers that are named anywhere in the program. That is quickly found, and often settles a question for all its
 * parts.
 *
 * @module
 */

import { ScalarEffect } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import type { Graph } from "./graph.ts";
import { type Listing, REPLACED, Site } from "./listing.ts";

export class Named {
  /** The set of scalar registers. */
  readonly scalars: Int32Array = new Int32Array(4);
  /** One more than the highest VGPR, within a bank, and than the highest AGPR. */
  vgprs = 0;
  agprs = 0;
  #lastSets = 0;

  constructor(private readonly listing: Listing, positions: readonly number[]) {
    const { encodingAt } = listing;
    for (let n = 0; n < positions.length; n++) this.add(encodingAt[positions[n]]);
  }

  add(encoding: number): void {
    const { vgprEnds, agprEnds, scalarStarts, scalarSets } = this.listing.table;
    this.vgprs = Math.max(this.vgprs, vgprEnds[encoding]);
    this.agprs = Math.max(this.agprs, agprEnds[encoding]);
    const sets = scalarStarts[encoding];
    if (sets === this.#lastSets) return;
    this.#lastSets = sets;
    for (let word = 0; word < 4; word++) this.scalars[word] |= namedIn(scalarSets, sets, word);
  }
}

/** One word of the set of registers that the `ScalarEffect` sets at `start` read or write. */
export function namedIn(scalarSets: Int32Array, start: number, word: number): number {
  return scalarSets[start + ScalarEffect.Reads + word] | scalarSets[start + ScalarEffect.Writes + word];
}

/** By the source's reachable instructions, those that are replaced too. */
export const namedBySource: (graph: Graph) => Named = cached(({ listing, copied }: Graph) => {
  const named = new Named(listing, copied);
  const { sites } = listing;
  for (let site = 0; site < sites.count; site++) {
    if (sites.get(site, Site.Kept) === REPLACED) named.add(listing.siteEncodings[site]);
  }
  return named;
});

/** By added code and routes. */
export const namedByAdded: (graph: Graph) => Named = cached(({ listing, added }: Graph) => new Named(listing, added));
