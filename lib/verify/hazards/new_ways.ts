/**
 * The edges on which the source's instructions follow one another as they did not in the source. What is in flight there
 * has no excuse in the source's view, and has lost whatever waits it would have met.
 *
 * @module
 */

import type { Timing, Timings } from "../../isa/rules/timing.ts";
import type { PassRules } from "../passes.ts";
import { authorsOf, crossingsOf, newWaysOf } from "../program/branching.ts";
import type { Listing } from "../program/listing.ts";

export interface NewEdge {
  /** Waits for all that may fare worse on this edge. */
  readonly lost: Timing;
  /** Whether control takes it by falling out of the site. */
  readonly falls: boolean;
  /** Whether a pass of the site has declared that it changes waits. */
  readonly isDeclared: boolean;
  /** Whether one has declared that it changes the order of accesses. */
  readonly isReordered: boolean;
}

/** By the position of the instruction that each starts from. */
export function newEdgesIn(
  listing: Listing,
  passes: readonly PassRules[],
  timings: Timings,
  timingAt: (at: number) => Timing,
): Map<number, NewEdge> {
  const edges = new Map<number, NewEdge>();
  if (listing.branching.size === 0) return edges;
  const waitingFor = (clocks: Timings["clocks"]): Timing => (
    { ...timings.all[0], waits: clocks.map((clock) => ({ clock, count: 0 })) }
  );
  const everything = waitingFor(timings.clocks);
  for (const site of listing.branching.values()) {
    const authors = authorsOf(listing.pieces, site, passes);
    const isDeclared = authors.some(({ changesWaits }) => changesWaits);
    const isReordered = authors.some(({ changesOrder }) => changesOrder);
    const { waits, ticks, marks } = site.kept === 0 ? timings.all[0] : timingAt(site.kept);
    const own = [...waits, ...ticks, ...marks.map(({ track }) => track)].map(({ clock }) => clock);
    for (const at of crossingsOf(site)) {
      edges.set(at, { lost: waitingFor([...new Set(own)]), falls: false, isDeclared, isReordered });
    }
    for (const { at, falls } of newWaysOf(site)) edges.set(at, { lost: everything, falls, isDeclared, isReordered });
  }
  return edges;
}
