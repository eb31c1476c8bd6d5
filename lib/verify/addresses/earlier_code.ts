/**
 * What earlier rewrites put into the old object behind a source instruction's address. A computed jump aims at that
 * address, and not at the code behind it.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { type AddressRange, provenanceOf } from "../../object/provenance.ts";
import type { Listing } from "../program/listing.ts";

/** Positions in the old code, by the old object's own provenance. */
export function earlierCode(listing: Listing): ReadonlySet<number> {
  const { old, isa } = listing;
  const { map, earlierTrampolines = [] } = provenanceOf(old.object) ?? {};
  const found = new Set<number>();
  if (map === undefined) return found;
  for (const [start, end] of earlierTrampolines) {
    for (let address = start; address < end && old.position(address) !== 0; address += 4) {
      found.add(old.position(address));
    }
  }
  const claims: { at: number; origin: number }[] = [];
  /** The addresses that hold something else than the earlier source had there, fill aside. */
  const reused = new Set<number>();
  for (let span = 0; span < map.count; span++) {
    const kind = map.kind(span);
    if (kind === SpanKind.Fill) continue;
    for (let offset = 0; offset < map.size(span); offset += 4) {
      const address = map.newAddress(span) + offset;
      const at = old.position(address);
      if (at === 0) break;
      const origin = map.oldAddress(span) + (kind === SpanKind.Copy ? offset : 0);
      if (origin === address) continue;
      reused.add(address);
      // A route that replaced a relative jump names that jump's target, and yet lies where the jump did.
      const mayBeJump = kind === SpanKind.Route && (offset === 0 || isa.flow[listing.sourceId(at)] === Flow.Branch);
      if (!mayBeJump) claims.push({ at, origin });
    }
  }
  const isVacated = (address: number): boolean => {
    const span = map.find(address);
    return reused.has(address) || (span >= 0 && map.kind(span) === SpanKind.Fill);
  };
  const behind = claims.filter(({ origin }) => !isVacated(origin) || found.has(old.position(origin)));
  for (const { at } of behind) found.add(at);
  return found;
}

/** The new object's provenance may pass on only what the old one's says. */
export function checkEarlierTrampolines(listing: Listing, claimed: readonly AddressRange[]): void {
  const known = earlierCode(listing);
  for (const [start, end] of claimed) {
    let address = start;
    while (address < end && known.has(listing.old.position(address))) address += 4;
    if (address === end) continue;
    const message = "the provenance calls this an earlier trampoline, and the source's does not";
    listing.findings.atAddress({ kind: "bad-map" }, address, undefined, message);
  }
}
