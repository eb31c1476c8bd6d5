/**
 * The report's record of each site.
 *
 * @module
 */

import { branchingSites } from "../analysis/branching_sites.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { scalarName, tupleName } from "../isa/registers.ts";
import { type Patch, type Placed } from "../layout/patches.ts";
import type { BranchingClaim } from "../object/provenance.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { PassRecord } from "./pipeline.ts";
import type { BorrowedRegisters, SiteRecord } from "./result.ts";
import { byAddress } from "./scan.ts";

export function listSites(
  program: Program,
  records: readonly PassRecord[],
  patches: readonly Patch[],
  placed: readonly Placed[],
): SiteRecord[] {
  return records.flatMap(({ pass, origins, loans }) =>
    origins.map((origin): SiteRecord => {
      const patch = lastAtOrBelow(patches.length, (n) => patches[n].origin, origin);
      // An edit that only repeats its instruction leaves no patch.
      const { placement, jumpRegisters } = patches[patch]?.origin === origin
        ? placed[patch]
        : { placement: "in-place" as const, jumpRegisters: [] };
      const borrowed: BorrowedRegisters[] = (loans.get(origin) ?? []).map(({ file, first, count, source }) => (
        { registers: file === "sgpr" ? scalarName(first, count) : tupleName("v", first, count), source, use: "scratch" }
      ));
      for (const { first, count, source } of new Map(jumpRegisters.map((pair) => [pair.first, pair])).values()) {
        borrowed.push({ registers: scalarName(first, count), source, use: "jump" });
      }
      return {
        kernel: ownerName(program, origin),
        address: program.space.addressOf(origin),
        pass: pass.name,
        placement,
        borrowed,
      };
    })
  ).sort(byAddress);
}

/** What `Provenance.originals` holds, so that a fault in new code can be explained without the source. */
export function listOriginals(program: Program, patches: readonly Patch[]): Uint32Array {
  const { space } = program;
  const originals = new Uint32Array(patches.reduce((words, { sourceWords }) => words + 1 + sourceWords, 0));
  let length = 0;
  for (const { origin, sourceWords } of patches) {
    originals[length++] = space.addressOf(origin);
    for (let word = origin, end = origin + sourceWords; word < end; word++) {
      originals[length++] = space.words[word];
    }
  }
  return originals;
}

/** What `Provenance.branching` holds. It is taken from the program, and so owes nothing to layout. */
export function listBranching(program: Program): BranchingClaim[] {
  const wordsBetween = (from: number, to: number): number =>
    program.encodings.subarray(from, to).reduce((words, encoding) => words + program.table.lengths[encoding], 0);
  return Array.from(branchingSites(program).values(), ({ origin, first, end, branches }) => ({
    site: program.space.addressOf(origin),
    branches: branches.map(({ index, to }) =>
      to > first && to < end
        ? { by: wordsBetween(index + 1, to) - wordsBetween(to, index + 1) }
        : { to: program.addressOf(to) }
    ),
  }));
}

/** By the name of each pass. One that ran twice has two records. */
export function countSites(records: readonly PassRecord[]): Record<string, number> {
  const counts = new Map<string, number>();
  for (const { pass: { name }, origins } of records) counts.set(name, (counts.get(name) ?? 0) + origins.length);
  return Object.fromEntries(counts);
}
