/**
 * Keeps a listing from changing how an address is made from the PC. Layout corrects such a sequence by what the object's
 * code did, so until its last addition the registers need not hold what the listing would give them.
 *
 * @module
 */

import type { Reference } from "../analysis/references.ts";
import { registerUses } from "../explain/registers.ts";
import { VCC_HI } from "../isa/registers.ts";
import { hex } from "../support/text.ts";
import type { Anchor } from "./anchors.ts";
import type { Code } from "./code.ts";
import type { Edited } from "./edited.ts";
import type { Complaint } from "./places.ts";
import type { Source } from "./source.ts";

/** How many instructions before a get-pc may set a constant that is added to it. */
const LEAD = 8;

function scalarsAt({ program }: Source, code: Code, at: number): { reads: number[]; writes: number[] } {
  const { reads, writes } = registerUses(program.table, code.operations[at].encoding, 0);
  const general = (registers: readonly number[]): number[] => registers.filter((register) => register <= VCC_HI);
  return { reads: general(reads), writes: general(writes) };
}

export function* addressComplaints(
  source: Source,
  edited: Edited,
  references: readonly Reference[],
  required: readonly Anchor[],
): Generator<Complaint> {
  const { space } = source.program;
  const lines = new Map(required.flatMap(({ site, line, isInstruction }) => isInstruction ? [[site, line]] : []));
  for (const { source: word, kind, uses } of references) {
    const getPc = source.siteAt(space.addressOf(word));
    if (getPc < 0 || kind === "prefetch") continue;
    const held = new Set(scalarsAt(source, source, getPc).writes);
    const constants = new Set<number>();
    const additions: number[] = [];
    const end = source.siteAt(space.addressOf(uses.reduce((last, use) => Math.max(last, use.word), word)));
    for (let site = getPc + 1; site <= end; site++) {
      if (source.operations[site].key === source.operations[getPc].key) break;
      if (!source.formsAddress(site)) continue;
      const { reads, writes } = scalarsAt(source, source, site);
      if (!reads.some((register) => held.has(register))) continue;
      additions.push(site);
      // What is added to an address of data may change, since that keeps its value.
      for (const register of kind === "code" ? reads : []) if (!held.has(register)) constants.add(register);
      for (const register of writes) held.add(register);
    }
    if (additions.length === 0) continue;
    // An address of data is right once both its halves have been added to.
    const last = kind === "code" ? additions.at(-1)! : additions[1] ?? additions[0];

    const partsOf = (code: Code, from: number, to: number): number[] => {
      const parts: number[] = [];
      for (let at = constants.size > 0 ? Math.max(0, from - LEAD) : from; at <= to; at++) {
        const { reads, writes } = scalarsAt(source, code, at);
        const named = at < from ? writes : [...reads, ...writes];
        const isPart = (register: number): boolean => constants.has(register) || (at >= from && held.has(register));
        if (named.some(isPart)) parts.push(at);
      }
      return parts;
    };
    const old = partsOf(source, getPc, last);
    const now = partsOf(edited, lines.get(getPc)!, lines.get(last)!);
    const differs = now.findIndex((line, n) => edited.operations[line].key !== source.operations[old[n]]?.key);
    if (differs < 0 && now.length === old.length) continue;
    yield {
      code: "unsupported-edit",
      line: now.at(differs)!,
      site: old.at(differs) ?? getPc,
      reason: `this changes the registers of the address that is made from the PC at ${hex(source.address(getPc))}`,
      advice: "Use that address only after its last addition, and leave the instructions that make it as they were.",
    };
  }
}
