/**
 * Runs the source instructions of a sequence as if they stood together at its site.
 *
 * @module
 */

import type { Fault } from "../../emulate/fault.ts";
import type { Wave } from "../../emulate/wave.ts";
import type { Listing } from "../program/listing.ts";
import type { OldInstruction } from "../sequences/claims.ts";

/** Visits each member with the wave in that member's banks. A member of several sets no banks itself. */
export function inTheirBanks(wave: Wave, members: readonly OldInstruction[], visit: (source: number) => void): void {
  if (members.length === 1) return visit(members[0].source);
  const { banks } = wave;
  for (const { source, mode } of members) {
    wave.banks = mode & 0xff | banks & mode >> 8;
    visit(source);
  }
  wave.banks = banks;
}

/** Leaves the wave after the instruction at `site`. */
export function runMembers(
  wave: Wave,
  listing: Listing,
  site: number,
  members: readonly OldInstruction[],
): Fault | undefined {
  let fault: Fault | undefined;
  inTheirBanks(wave, members, (source) => {
    wave.pc = listing.old.address(source);
    // As in the new code, the clock stands still.
    wave.executed = 0;
    fault ??= wave.step();
  });
  wave.pc = listing.old.address(site) + 4 * listing.sourceLength(site);
  return fault;
}
