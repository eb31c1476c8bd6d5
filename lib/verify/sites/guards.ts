/**
 * Where a processor's hazards are not known one by one, what a pass adds must wait for everything on both sides. Hazards
 * inside a site are the business of the pass, which may also put the source's instruction in the midst of its own code.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { Fact } from "../program/encodings.ts";
import { type Listing, REPLACED } from "../program/listing.ts";

function standsAt({ code: { words } }: Listing, guard: readonly number[], at: number, end: number): boolean {
  return guard.length > 0 && at + guard.length <= end && guard.every((word, index) => words[at + index] === word >>> 0);
}

/** Steps over a guard for vector code at `at`, which changes nothing, as far as the waits with which it ends. */
export function skipVectorGuard(listing: Listing, at: number, end: number): number {
  const { guard, vectorGuard } = listing.rules;
  return standsAt(listing, vectorGuard, at, end) ? at + vectorGuard.length - guard.length : at;
}

/** For the site from `start` to `end`, in which the source's instruction is at `kept`. */
export function checkGuards(listing: Listing, start: number, end: number, kept: number, source: number): void {
  const { rules, isa, ids, findings } = listing;
  const removed = kept === REPLACED ? listing.sourceId(source) : 0;
  const check = (
    guard: readonly number[],
    what: string,
    isNeeded: (at: number) => boolean,
    isRequired: boolean,
  ): boolean => {
    const fail = (at: number, place: string): false => {
      findings.inCode({ kind: "missing-guard" }, at, source, `no ${what} comes ${place}`);
      return false;
    };
    let isOpen = false;
    let unguarded = 0;
    for (let at = start; at < end;) {
      if (standsAt(listing, guard, at, end)) {
        isOpen = true;
        unguarded = 0;
        at += guard.length;
        continue;
      }
      // A jump that ends a replacement is the source's own, as the walk has shown.
      const isSources = at === kept || (isa.flow[ids[at]] !== Flow.Next && isa.flow[ids[at]] !== Flow.Trap);
      if (!isSources && isNeeded(at)) {
        if (!isOpen) return fail(at, `before this added ${listing.name(at)}`);
        unguarded = at;
      }
      at = listing.next(at);
    }
    if (unguarded !== 0) return fail(unguarded, `after this added ${listing.name(unguarded)}`);
    return isOpen || !isRequired || fail(start, `in place of ${isa.name(removed)}`);
  };

  const takesEffect = (at: number): boolean => !(listing.facts(at) & Fact.OnlyTakesTime);
  const isValu = (id: number): boolean => (isa.traits[id] & Trait.Valu) !== 0;
  // The source's waits may have counted an instruction that is gone, unless that was a hint.
  const wasCounted = removed !== 0 && isa.roles[removed] !== Role.Clause && isa.roles[removed] !== Role.Delay;
  if (!check(rules.guard, "wait for everything", takesEffect, wasCounted)) return;
  check(rules.vectorGuard, "guard for vector code", (at) => takesEffect(at) && isValu(ids[at]), isValu(removed));
}
