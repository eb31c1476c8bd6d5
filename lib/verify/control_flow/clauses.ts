/**
 * Checks the clauses that a rewrite keeps.
 *
 * @module
 */

import { Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { type Listing, Mark } from "../program/listing.ts";

/** As positions in the old code. */
const newTargetsOf = cached(({ branching }: Listing) =>
  new Set([...branching.values()].flatMap(({ branches }) => Array.from(branches.values(), ({ source }) => source)))
);

/** A clause that stays must still cover memory instructions of one kind, with nothing of ours between them. */
export function checkClause(listing: Listing, clause: number): void {
  const { ids, marks, isa, findings, pieces } = listing;
  const kindOf = (id: number): number => isa.traits[id] & (Trait.Valu | Trait.Smem | Trait.Vmem | Trait.Lds);
  const source = pieces.originOf(clause);
  let at = listing.next(clause);
  for (
    let left = listing.rules.clauseLength(listing.code.words[clause]);
    left > 0 && ids[at] !== 0;
    left--, at = listing.next(at)
  ) {
    if (marks[at] & Mark.Join && newTargetsOf(listing).has(pieces.originOf(at))) {
      return findings.inCode({ kind: "broken-clause" }, clause, source, "an added branch leads into this clause");
    }
    if (!(marks[at] & (Mark.Added | Mark.Route))) continue;
    const oldAt = pieces.originOf(at);
    const isAlone = pieces.originOf(listing.previous(at)) !== oldAt &&
      (!(marks[listing.next(at)] & Mark.Added) || pieces.originOf(listing.next(at)) !== oldAt);
    if (marks[at] & Mark.Added && isAlone && kindOf(ids[at]) === kindOf(listing.sourceId(oldAt))) continue;
    return findings.inCode({ kind: "broken-clause" }, clause, source, `this clause now covers ${listing.name(at)}`);
  }
}
