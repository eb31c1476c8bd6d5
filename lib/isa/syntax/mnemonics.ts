/**
 * Finds the operation that a mnemonic names, or the nearest one.
 *
 * @module
 */

import { editDistance } from "../../support/text.ts";
import type { Isa } from "../types.ts";
import { DIALECTS } from "./dialects.ts";

/** The name that the tables use for an operation. */
export function currentName(name: string, generation: Isa["generation"] = 12): string {
  const alias = DIALECTS[generation].aliases.find(([pattern]) => pattern.test(name));
  return alias === undefined ? name : name.replace(alias[0], alias[1]);
}

/** The operation, or half of a VOPD, whose name is at most three edits away and nearest. */
export function nearestName(isa: Isa, name: string): string | undefined {
  const known = new Set<string>();
  for (let id = 1; id < isa.opcodeCount; id++) for (const half of isa.name(id).split(" :: ")) known.add(half);
  let nearest: string | undefined;
  let least = 4;
  for (const candidate of known) {
    const distance = Math.abs(candidate.length - name.length) < least ? editDistance(name, candidate) : least;
    if (distance < least) [nearest, least] = [candidate, distance];
  }
  return nearest;
}
