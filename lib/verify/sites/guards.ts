/**
 * Where a processor's hazards are not known one by one, what a pass adds must wait for everything on both sides. Hazards
 * inside a site are the business of the pass, which may also put the source's instruction in the midst of its own code.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { Fact } from "../program/encodings.ts";
import type { Listing } from "../program/listing.ts";

/** For the site from `start` to `end`, in which the source's instruction is at `kept`. */
export function checkGuards(listing: Listing, start: number, end: number, kept: number, source: number): void {
  const { rules: { guard }, code: { words }, isa, ids, findings } = listing;
  const fail = (at: number, side: string): void => {
    const message = `no wait for everything comes ${side} this added ${listing.name(at)}`;
    findings.inCode({ kind: "missing-guard" }, at, source, message);
  };
  let isOpen = false;
  let unguarded = 0;
  for (let at = start; at < end; at = listing.next(at)) {
    if (at + guard.length <= end && guard.every((word, index) => words[at + index] === word)) {
      isOpen = true;
      unguarded = 0;
    }
    // A jump that ends a replacement is the source's own, as the walk has shown.
    const isSources = at === kept || (isa.flow[ids[at]] !== Flow.Next && isa.flow[ids[at]] !== Flow.Trap);
    if (isSources || listing.facts(at) & Fact.OnlyTakesTime) continue;
    if (!isOpen) return fail(at, "before");
    unguarded = at;
  }
  if (unguarded !== 0) fail(unguarded, "after");
}
