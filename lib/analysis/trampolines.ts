/**
 * The code of an earlier rewrite that a computed jump cannot aim at. Such a jump was written for the source, so it leads
 * to the address of a source instruction. Where that address still leads to the instruction's code, the trampoline or
 * the rest of the replacement is entered only from there. A relocated function does not count: its addresses moved.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import { type AddressMap, SpanKind } from "../object/address_map.ts";
import type { Reach } from "./reach.ts";

export function isInTrampoline(map: AddressMap, reach: Reach, word: number): boolean {
  const address = reach.space.addressOf(word);
  const span = map.find(address);
  if (span < 0 || map.kind(span) === SpanKind.Fill) return false;
  if (map.kind(span) === SpanKind.Route) {
    // It may be at the address of a relative jump, for which it stands.
    const isBranch = reach.startsInstruction(word) && reach.isa.flow[reach.idAt(word)] === Flow.Branch;
    if (isBranch || address === map.newAddress(span)) return false;
  }
  const source = sourceOf(map, address);
  return source !== address && sourceOf(map, source) === source;
}

/** The source address that the code at `address` stands for; -1 in fill. */
function sourceOf(map: AddressMap, address: number): number {
  const span = map.find(address);
  if (span < 0) return address;
  if (map.kind(span) === SpanKind.Fill) return -1;
  return map.oldAddress(span) + (map.kind(span) === SpanKind.Copy ? address - map.newAddress(span) : 0);
}
