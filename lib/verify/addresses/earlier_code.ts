/**
 * What an earlier rewrite put into the old object behind a source instruction's address. A computed jump aims at that
 * address, and not at the code behind it.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { provenanceOf } from "../../object/provenance.ts";
import type { Listing } from "../program/listing.ts";

/** Positions in the old code, by the old object's own provenance. */
export function earlierCode(listing: Listing): ReadonlySet<number> {
  const { old, isa } = listing;
  const map = provenanceOf(old.object)?.map;
  if (map === undefined) return new Set();
  const claims: { at: number; origin: number }[] = [];
  /** The addresses that no longer lead to what the earlier source had there. */
  const vacated = new Set<number>();
  for (let span = 0; span < map.count; span++) {
    const kind = map.kind(span);
    for (let offset = 0; offset < map.size(span); offset += 4) {
      const address = map.newAddress(span) + offset;
      const at = old.position(address);
      if (at === 0) break;
      const origin = map.oldAddress(span) + (kind === SpanKind.Copy ? offset : 0);
      if (kind !== SpanKind.Fill && origin === address) continue;
      vacated.add(address);
      // A route that replaced a relative jump names that jump's target, and yet lies where the jump did.
      const mayBeJump = kind === SpanKind.Route && (offset === 0 || isa.flow[listing.sourceId(at)] === Flow.Branch);
      if (kind !== SpanKind.Fill && !mayBeJump) claims.push({ at, origin });
    }
  }
  return new Set(claims.filter(({ origin }) => !vacated.has(origin)).map(({ at }) => at));
}
