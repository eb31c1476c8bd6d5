/**
 * Checks the clauses that a rewrite keeps or adds.
 *
 * @module
 */

import { type Isa, Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { type Listing, Mark } from "../program/listing.ts";

/** As positions in the old code. */
const newTargetsOf = cached(({ branching }: Listing) =>
  new Set([...branching.values()].flatMap(({ branches }) => Array.from(branches.values(), ({ source }) => source)))
);

const MEMORY = Trait.Smem | Trait.Vmem | Trait.Lds;

/** Instructions that may share a clause reach one kind of memory in one way, and all load, all store or all do both. */
function clauseKind(isa: Isa, id: number): string | undefined {
  const traits = isa.traits[id];
  return traits & MEMORY
    ? `${isa.name(id).split("_")[0]} ${traits & (MEMORY | Trait.Loads | Trait.Stores)}`
    : undefined;
}

/** A clause that stays must still cover memory instructions of one kind, with nothing of ours between them. */
export function checkClause(listing: Listing, clause: number): void {
  const { marks, isa, findings, pieces } = listing;
  const kindOf = (id: number): number => isa.traits[id] & (Trait.Valu | Trait.Smem | Trait.Vmem | Trait.Lds);
  const source = pieces.originOf(clause);
  let at = listing.next(clause);
  const kind = clauseKind(isa, listing.id(at));
  for (
    let left = listing.rules.clauseLength(listing.code.words[clause]);
    left > 0 && listing.has(at);
    left--, at = listing.next(at)
  ) {
    if (marks[at] & Mark.Join && newTargetsOf(listing).has(pieces.originOf(at))) {
      return findings.inCode({ kind: "broken-clause" }, clause, source, "an added branch leads into this clause");
    }
    if (marks[clause] & Mark.Added && (kind === undefined || clauseKind(isa, listing.id(at)) !== kind)) {
      const message = `this new clause covers ${listing.name(at)}, and may cover only memory accesses of one kind`;
      return findings.inCode({ kind: "broken-clause" }, clause, source, message);
    }
    if (!(marks[at] & (Mark.Added | Mark.Route))) continue;
    const oldAt = pieces.originOf(at);
    const isAlone = pieces.originOf(listing.previous(at)) !== oldAt &&
      (!(marks[listing.next(at)] & Mark.Added) || pieces.originOf(listing.next(at)) !== oldAt);
    if (marks[at] & Mark.Added && isAlone && kindOf(listing.id(at)) === kindOf(listing.sourceId(oldAt))) continue;
    return findings.inCode({ kind: "broken-clause" }, clause, source, `this clause now covers ${listing.name(at)}`);
  }
}
