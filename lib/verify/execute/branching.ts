/**
 * Runs a site that is not straight-line, and finds how often its source must run for the two to be compared.
 *
 * @module
 */

import type { Fault } from "../../emulate/fault.ts";
import type { Wave } from "../../emulate/wave.ts";
import { Role } from "../../isa/roles.ts";
import { Flow } from "../../isa/types.ts";
import { type BranchingSite, newWaysOf } from "../program/branching.ts";
import type { Listing } from "../program/listing.ts";
import type { PassRules } from "../passes.ts";
import type { Outcome } from "./types.ts";

const LONGEST_RUN = 1 << 16;

/** It stops short of a kept jump or get-pc, which mean nothing in a random state. `passes` are the site's. */
export function runBranchingSite(
  wave: Wave,
  listing: Listing,
  site: BranchingSite,
  passes: readonly PassRules[],
): { fault?: Fault; sourceRuns: number } | Outcome {
  const { code, isa } = listing;
  const { start, end, kept, source } = site;
  const id = listing.sourceId(source);
  const canRun = isa.flow[id] === Flow.Next && isa.roles[id] !== Role.GetPc;
  const marker = kept || builtInReplacement(listing, site, passes);
  let [sourceRuns, last, hasLeft] = [0, 0, false];
  const fault = wave.run(LONGEST_RUN, (pc) => {
    // The emulator's clock counts instructions, and added ones must not show in it.
    wave.executed = 0;
    const at = code.position(pc);
    if ((hasLeft = at < start || at >= end || (at === kept && !canRun))) return true;
    if ((last = at) === marker) sourceRuns++;
    return false;
  });
  if (fault === undefined && !hasLeft && wave.state === "running") {
    return { kind: "not-run", reason: `the new code is still in its loop after ${LONGEST_RUN} instructions` };
  }
  if (marker !== 0 || !canRun || fault !== undefined) return { fault, sourceRuns: canRun ? sourceRuns : 0 };
  const tookNewWay = newWaysOf(site).some(({ at }) =>
    at === last && site.branches.get(at)?.to === code.position(wave.pc)
  );
  return tookNewWay || wave.state === "ended"
    ? { kind: "not-compared", reason: "the replacement leaves by a way that its source does not have" }
    : { sourceRuns: 1 };
}

/** The first instruction of it, or 0. */
function builtInReplacement(
  listing: Listing,
  { start, end, source }: BranchingSite,
  passes: readonly PassRules[],
): number {
  const { pieces, isa } = listing;
  const replacers = passes.filter(({ builtIn }) => builtIn?.replaces?.test(isa.name(listing.sourceId(source))));
  for (let piece = pieces.find(start); piece < pieces.count && pieces.start(piece) < end; piece++) {
    if (replacers.some(({ name }) => name === pieces.passes[pieces.pass(piece)])) return pieces.start(piece);
  }
  return 0;
}
