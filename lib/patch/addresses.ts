/**
 * Keeps a listing from changing how an address is made from the PC. Layout corrects such a sequence by what the object's
 * code did, so until its last addition the registers need not hold what the listing would give them.
 *
 * @module
 */

import type { Reference } from "../analysis/references.ts";
import { registerUses } from "../explain/registers.ts";
import { SCC, VCC_HI } from "../isa/registers.ts";
import { Flow } from "../isa/types.ts";
import { hex } from "../support/text.ts";
import type { Anchor } from "./anchors.ts";
import type { Code } from "./code.ts";
import type { Edited } from "./edited.ts";
import type { Complaint } from "./places.ts";
import type { Source } from "./source.ts";

/** How many instructions before a get-pc may set a constant that is added to it. */
const LEAD = 8;
const LONGEST_SEQUENCE = 256;

function scalarsAt({ program }: Source, code: Code, at: number): { reads: number[]; writes: number[] } {
  const { reads, writes } = registerUses(program.table, code.operations[at].encoding, 0);
  const general = (registers: readonly number[]): number[] => registers.filter((register) => register <= VCC_HI);
  return { reads: general(reads), writes: general(writes) };
}

function usesCarry({ program }: Source, code: Code, at: number, use: "reads" | "writes"): boolean {
  return registerUses(program.table, code.operations[at].encoding, 0)[use].includes(SCC);
}

/** The positions after one, in order but for the jumps to trampolines and back, until the path `isWhole`. */
function pathAfter({ operations, targets }: Code, at: number, isWhole: (path: Set<number>) => boolean): number[] {
  const path = new Set<number>();
  for (; !isWhole(path); path.add(at)) {
    at = operations[at].flow === Flow.Branch ? targets[at] : at + 1;
    if (operations[at] === undefined || path.has(at)) break;
  }
  return [...path];
}

export function* addressComplaints(
  source: Source,
  edited: Edited,
  references: readonly Reference[],
  required: readonly Anchor[],
): Generator<Complaint> {
  const { space } = source.program;
  const lines = new Map(required.flatMap(({ site, line, isInstruction }) => isInstruction ? [[site, line]] : []));
  for (const { source: word, kind } of references) {
    const getPc = source.siteAt(space.addressOf(word));
    if (getPc < 0 || kind === "prefetch") continue;
    const held = new Set(scalarsAt(source, source, getPc).writes);
    const live = new Set(held);
    const constants = new Set<number>();
    const additions: number[] = [];
    for (const site of pathAfter(source, getPc, (path) => path.size === LONGEST_SEQUENCE)) {
      if (live.size === 0 || source.operations[site].flow === Flow.End) break;
      const { reads, writes } = scalarsAt(source, source, site);
      const usesAddress = reads.some((register) => live.has(register));
      if (!usesAddress) { for (const register of writes) live.delete(register); }
      if (!usesAddress || !source.formsAddress(site)) continue;
      additions.push(site);
      // What is added to an address of data may change, since that keeps its value.
      for (const register of kind === "code" ? reads : []) if (!held.has(register)) constants.add(register);
      for (const register of writes) for (const set of [held, live]) set.add(register);
    }
    if (additions.length === 0) continue;
    // An address of data is right once both its halves have been added to.
    const last = kind === "code" ? additions.at(-1)! : additions[1] ?? additions[0];
    const hasCarry = usesCarry(source, source, last, "reads");

    const partsOf = (code: Code, positionOf: (site: number) => number): number[] => {
      const [from, low, to] = [getPc, additions[0], last].map(positionOf);
      const path = pathAfter(code, from, (path) => path.has(to));
      const lead = Array.from({ length: Math.min(LEAD, from) }, (_, n) => from - 1 - n).reverse();
      return [
        ...lead.filter((at) => scalarsAt(source, code, at).writes.some((register) => constants.has(register))),
        ...path.filter((at, n) =>
          (hasCarry && n > path.indexOf(low) && usesCarry(source, code, at, "writes")) ||
          Object.values(scalarsAt(source, code, at)).flat().some((each) => constants.has(each) || held.has(each))
        ),
      ];
    };
    const old = partsOf(source, (site) => site);
    const now = partsOf(edited, (site) => lines.get(site)!);
    const differs = now.findIndex((line, n) => edited.operations[line].key !== source.operations[old[n]]?.key);
    if (differs < 0 && now.length === old.length) continue;
    yield {
      code: "unsupported-edit",
      line: now.at(differs) ?? lines.get(getPc)!,
      site: old.at(differs) ?? getPc,
      reason: `this changes the registers or the carry of the address that is made from the PC at ${
        hex(source.address(getPc))
      }`,
      advice: "Use that address only after its last addition, and leave the instructions that make it as they were.",
    };
  }
}
