/**
 * The report's record of each site.
 *
 * @module
 */

import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { scalarName, tupleName } from "../isa/registers.ts";
import type { Patch } from "../layout/patches.ts";
import { lastAtOrBelow } from "../search.ts";
import type { PassRecord } from "./pipeline.ts";
import type { BorrowedRegisters, SiteRecord } from "./result.ts";
import { byAddress } from "./scan.ts";

export function listSites(program: Program, records: readonly PassRecord[], patches: readonly Patch[]): SiteRecord[] {
  return records.flatMap(({ pass, origins, loans }) =>
    origins.map((origin): SiteRecord => {
      const patch = patches[lastAtOrBelow(patches.length, (n) => patches[n].origin, origin)];
      // An edit that only repeats its instruction leaves no patch.
      const { placement, jumpRegisters } = patch?.origin === origin
        ? patch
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
