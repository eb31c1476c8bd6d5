/**
 * Finds the sites that repeat one which has passed its check. The same words, from the same passes, for the same source
 * instruction and in the same modes, leave the same obligations at another place.
 *
 * @module
 */

import { SpanKind } from "../../object/address_map.ts";
import type { PassRules } from "../passes.ts";
import { Fact } from "../program/encodings.ts";
import type { Graph } from "../program/graph.ts";
import { BESIDE, type Listing, REPLACED, Site } from "../program/listing.ts";
import { Borrow, Clobber, Need, type Obligations } from "../program/obligations.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { vectorModesAt } from "../program/vector_modes.ts";

/** A site that has passed, and the rows that it added to each list of obligations. */
interface Proof {
  readonly site: number;
  /** The banks, the vector modes and the number of a0, as one. */
  readonly mode: number;
  readonly sourceEncoding: number;
  readonly before: Counts;
  readonly after: Counts;
}

interface Counts {
  readonly clobbers: number;
  readonly borrows: number;
  readonly needs: number;
  /** All else that a check may record. A site that adds to it is checked each time. */
  readonly others: number;
}

export class Repeats {
  readonly #listing: Listing;
  /** By a hash of the words. */
  readonly #proofs = new Map<number, Proof>();

  constructor(
    private readonly graph: Graph,
    private readonly passes: readonly PassRules[],
    private readonly obligations: Obligations,
  ) {
    this.#listing = graph.listing;
  }

  /** Calls `check` for the site, unless it repeats an earlier one. */
  prove(site: number, check: (site: number) => void): void {
    if (this.#dependsOnPlace(site)) return check(site);
    const hash = this.#hashOf(site);
    const { graph } = this;
    const start = this.#listing.sites.get(site, Site.Start);
    const mode = graph.modeAt(start) | vectorModesAt(graph, start) << 16 |
      agprBaseIn(graph, graph.blockOf(start)) << 18;
    const sourceEncoding = this.#listing.siteEncodings[site];
    const proof = this.#proofs.get(hash);
    if (proof?.mode === mode && proof.sourceEncoding === sourceEncoding && this.#isSame(proof, site)) {
      return this.#copyObligations(proof, site);
    }
    const before = this.#counts();
    check(site);
    const after = this.#counts();
    if (after.others === before.others) this.#proofs.set(hash, { site, mode, sourceEncoding, before, after });
  }

  /** The rights of a prologue or a reservation depend on where it is, a switch of banks on what is before it, and a clobber on what follows. */
  #dependsOnPlace(site: number): boolean {
    const listing = this.#listing;
    const { sites, pieces } = listing;
    const start = sites.get(site, Site.Start);
    const end = sites.get(site, Site.End);
    for (let piece = sites.get(site, Site.Piece); piece < pieces.count && pieces.start(piece) < end; piece++) {
      if (pieces.kind(piece) !== SpanKind.Added) continue;
      const { builtIn, reserves } = this.passes[pieces.pass(piece)];
      if (builtIn?.prologuePair !== undefined || reserves !== undefined) return true;
    }
    return !listing.has(end) || (listing.facts(start) & listing.facts(listing.previous(start)) & Fact.SetsBanks) !== 0;
  }

  #hashOf(site: number): number {
    const { sites, code: { words } } = this.#listing;
    let hash = 0;
    for (let at = sites.get(site, Site.Start), end = sites.get(site, Site.End); at < end; at++) {
      hash = Math.imul(hash ^ hash >>> 15 ^ words[at], 0x9e3779b1);
    }
    // Small integers are the quickest keys.
    return hash >> 2;
  }

  #isSame({ site: earlier, sourceEncoding }: Proof, site: number): boolean {
    const listing = this.#listing;
    const { sites, pieces, code: { words }, old } = listing;
    const start = sites.get(site, Site.Start);
    const end = sites.get(site, Site.End);
    const shift = start - sites.get(earlier, Site.Start);
    const kept = sites.get(site, Site.Kept);
    const keptEarlier = kept === REPLACED || kept === BESIDE ? kept : kept - shift;
    if (sites.get(earlier, Site.End) !== end - shift || sites.get(earlier, Site.Kept) !== keptEarlier) return false;
    if (!areSameWords(words, start - shift, start, end - start)) return false;
    const source = sites.get(site, Site.Source);
    if (!areSameWords(old.words, sites.get(earlier, Site.Source), source, listing.table.lengths[sourceEncoding])) {
      return false;
    }
    for (let piece = sites.get(site, Site.Piece), other = sites.get(earlier, Site.Piece);; piece++, other++) {
      if (pieces.kind(piece) !== pieces.kind(other) || pieces.pass(piece) !== pieces.pass(other)) return false;
      if (Math.min(pieces.end(piece), end) !== Math.min(pieces.end(other) + shift, end)) return false;
      if (pieces.end(piece) >= end) return true;
    }
  }

  #counts(): Counts {
    const { clobbers, borrows, needs, stackSpills, preserved, execDetours, unparks } = this.obligations;
    const others = this.#listing.findings.violations.length + stackSpills.count + preserved.size + execDetours.size +
      unparks.size;
    return { clobbers: clobbers.count, borrows: borrows.count, needs: needs.count, others };
  }

  #copyObligations({ site: earlier, before, after }: Proof, site: number): void {
    const { sites } = this.#listing;
    const { clobbers, borrows, needs } = this.obligations;
    const shift = sites.get(site, Site.Start) - sites.get(earlier, Site.Start);
    for (let row = before.clobbers; row < after.clobbers; row++) {
      clobbers.add(
        clobbers.get(row, Clobber.Register),
        clobbers.get(row, Clobber.Write) + shift,
        clobbers.get(row, Clobber.Onward) + shift,
        clobbers.get(row, Clobber.IsExposed),
      );
    }
    for (let row = before.borrows; row < after.borrows; row++) {
      borrows.add(borrows.get(row, Borrow.Register), borrows.get(row, Borrow.At) + shift);
    }
    for (let row = before.needs; row < after.needs; row++) {
      needs.add(needs.get(row, Need.Resource), needs.get(row, Need.At) + shift, needs.get(row, Need.Amount));
    }
  }
}

function areSameWords(words: Uint32Array, first: number, second: number, count: number): boolean {
  for (let word = 0; word < count; word++) if (words[first + word] !== words[second + word]) return false;
  return true;
}
