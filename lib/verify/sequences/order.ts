/**
 * Shows that the source means the same with each sequence gathered at its site. The old instructions are sorted into
 * their new order by swapping neighbours, and every pair that is swapped must be independent.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { Trait } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import { FIRST_VGPR } from "../passes.ts";
import { mayOverlap, UNKNOWN_BANK } from "../program/banks.ts";
import { Fact, roleSet } from "../program/encodings.ts";
import { type Listing, Site } from "../program/listing.ts";
import { registerName } from "../program/obligations.ts";
import { Operands } from "../sites/operands.ts";
import { MEMORY, MODE_WRITES } from "../sites/run.ts";
import type { OldInstruction, Sequence } from "./claims.ts";

/** The check of hazards sees to what these are for. */
const PADDING = roleSet(Role.Nop, Role.VectorNop, Role.Delay, Role.WaitAlu, Role.Clause);
/** They write registers, and do more. */
const CONTROLS = roleSet(Role.GetRegister, Role.AllocateVgprs, Role.BarrierSignal, Role.GprIndexChange);
const UNNAMED_EFFECTS = Trait.ReadsPc | Trait.IndexedSgpr | Trait.IndexedVgpr;

interface Placed extends OldInstruction {
  /** The source of the site at which it now runs. */
  readonly place: number;
  /** If it is a member, that site's row. */
  readonly site: number | undefined;
  readonly role: number;
  readonly traits: number;
  readonly reads: Uint16Array;
  readonly writes: Uint16Array;
}

export function checkOrder(listing: Listing, sequences: readonly Sequence[]): void {
  const { findings, sites, old, isa, table } = listing;
  const order = placeAll(listing, sequences);
  const quoted = ({ source, encoding }: Placed): string =>
    `${isa.name(table.ids[encoding])} at ${hex(old.address(source))}`;
  for (let next = 1; next < order.length && !findings.isFull; next++) {
    const later = order[next];
    let slot = next;
    for (; slot > 0 && order[slot - 1].place > later.place; slot--) {
      const earlier = order[slot] = order[slot - 1];
      const bond = bondBetween(listing, earlier, later);
      if (bond === undefined) continue;
      const site = earlier.place === earlier.source ? later.site! : earlier.site!;
      const message = `the source's ${quoted(later)} now runs before its ${quoted(earlier)}, but ${bond}`;
      findings.inCode({ kind: "bad-replacement" }, sites.get(site, Site.Start), sites.get(site, Site.Source), message);
    }
    order[slot] = later;
  }
}

/** The instructions of all spans, each once, in their old order. */
function placeAll({ sites, table, isa }: Listing, sequences: readonly Sequence[]): Placed[] {
  const homes = new Map(sequences.flatMap(({ site, members }) => members.map(({ source }) => [source, site])));
  const operands = new Operands();
  const placed = new Map<number, Placed>();
  for (const { span, agprBase } of sequences) {
    for (const instruction of span) {
      const { source, encoding, mode } = instruction;
      if (placed.has(source)) continue;
      const site = homes.get(source);
      operands.load(table, encoding, mode, agprBase);
      placed.set(source, {
        ...instruction,
        place: site === undefined ? source : sites.get(site, Site.Source),
        site,
        role: isa.roles[table.ids[encoding]],
        traits: isa.traits[table.ids[encoding]],
        reads: operands.reads.slice(0, operands.readCount),
        writes: operands.writes.slice(0, operands.writeCount),
      });
    }
  }
  return [...placed.values()].sort((a, b) => a.source - b.source);
}

/** Why the two must keep their order, if they must. */
function bondBetween({ encodings: { facts }, isa }: Listing, earlier: Placed, later: Placed): string | undefined {
  const pair = [earlier, later];
  if (pair.some(({ role }) => PADDING[role])) return undefined;
  if (pair.some(({ role }) => role === Role.SetBanks)) {
    const isLost = ({ reads, writes }: Placed): boolean =>
      [...reads, ...writes].some((register) => register >= FIRST_VGPR + UNKNOWN_BANK);
    return pair.some(isLost) ? "the banks of its VGPRs are not known" : undefined;
  }
  const isWait = ({ encoding }: Placed): boolean => (facts[encoding] & Fact.OnlyTakesTime) !== 0;
  if (isWait(earlier)) return "nothing may be done ahead of a wait";
  if (pair.some((each) => !isWait(each) && hasUnnamedEffects(each))) return "one does more than its operands say";
  if (earlier.traits & MEMORY && (isWait(later) || later.traits & MEMORY)) return "memory accesses keep their order";
  if (earlier.traits & later.traits & Trait.Matrix) return "matrix instructions keep their order";
  const shared = overlapOf(earlier.writes, later.reads) ?? overlapOf(earlier.writes, later.writes) ??
    overlapOf(earlier.reads, later.writes);
  return shared === undefined ? undefined : `one writes ${registerName(isa, shared)} and the other uses it`;
}

function hasUnnamedEffects({ role, traits, writes }: Placed): boolean {
  if (traits & UNNAMED_EFFECTS || MODE_WRITES[role] || CONTROLS[role]) return true;
  return !(traits & MEMORY) && (writes.length === 0 || (traits & Trait.LateScalarWrite) !== 0);
}

function overlapOf(some: Uint16Array, others: Uint16Array): number | undefined {
  return some.find((one) =>
    others.some((other) =>
      one < FIRST_VGPR || other < FIRST_VGPR ? one === other : mayOverlap(one - FIRST_VGPR, 1, other - FIRST_VGPR, 1)
    )
  );
}
