/**
 * The code of earlier rewrites that a computed jump cannot aim at. Such a jump was written for the source, so it leads
 * to the address of a source instruction. Where that address still leads to the instruction's code, the trampoline or
 * the rest of the replacement is entered only from there. A relocated function does not count: its addresses moved.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import { type AddressMap, SpanKind } from "../object/address_map.ts";
import type { AddressRange, Provenance } from "../object/provenance.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { CodeSpace } from "./code_space.ts";
import type { Reach } from "./reach.ts";

export function isInTrampoline(provenance: Provenance, reach: Reach, word: number): boolean {
  const { map } = provenance;
  const address = reach.space.addressOf(word);
  const span = map.find(address);
  // A route may be at the address of a relative jump, for which it stands.
  const mayBeJump = span >= 0 && map.kind(span) === SpanKind.Route &&
    (address === map.newAddress(span) ||
      reach.startsInstruction(word) && reach.isa.flow[reach.idAt(word)] === Flow.Branch);
  return isEarlier(provenance, address) || (!mayBeJump && isBehindSource(provenance, address));
}

/** What the provenance of the next rewrite must keep. Routes are left out, as it does no harm to enter one. */
export function listTrampolines(provenance: Provenance, space: CodeSpace): AddressRange[] {
  const { map } = provenance;
  const ranges: [number, number][] = [];
  for (let word = 0; word < space.sourceWords; word++) {
    const address = space.addressOf(word);
    const span = map.find(address);
    const isBody = span >= 0 && map.kind(span) !== SpanKind.Route && isBehindSource(provenance, address);
    if (!isBody && !isEarlier(provenance, address)) continue;
    const last = ranges.at(-1);
    if (last?.[1] === address) last[1] += 4;
    else ranges.push([address, address + 4]);
  }
  return ranges;
}

function isEarlier({ earlierTrampolines: ranges = [] }: Provenance, address: number): boolean {
  const index = lastAtOrBelow(ranges.length, (n) => ranges[n][0], address);
  return index >= 0 && address < ranges[index][1];
}

function isBehindSource(provenance: Provenance, address: number): boolean {
  const source = sourceOf(provenance.map, address);
  if (source < 0 || source === address) return false;
  return sourceOf(provenance.map, source) === source || isEarlier(provenance, source);
}

/** The source address that the code at `address` stands for; -1 in fill. */
function sourceOf(map: AddressMap, address: number): number {
  const span = map.find(address);
  if (span < 0) return address;
  if (map.kind(span) === SpanKind.Fill) return -1;
  return map.oldAddress(span) + (map.kind(span) === SpanKind.Copy ? address - map.newAddress(span) : 0);
}
