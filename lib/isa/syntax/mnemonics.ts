/**
 * Finds the operation that a mnemonic names, or the nearest one.
 *
 * @module
 */

import { editDistance } from "../../support/text.ts";
import type { Isa } from "../types.ts";

/** Older spellings that LLVM still takes, and that much hand-written code uses. */
const ALIASES: readonly (readonly [RegExp, string])[] = [
  [/^s_(add|sub|addk)_([iu]32)$/, "s_$1_co_$2"],
  [/^s_(add|sub)[cb]_u32$/, "s_$1_co_ci_u32"],
  [/^s_(add|sub)_u64$/, "s_$1_nc_u64"],
  [/^s_(get|set|swap)pc_b64$/, "s_$1_pc_i64"],
  [/^s_(call|rfe)_b64$/, "s_$1_i64"],
  [/^s_(and|or)n2_/, "s_$1_not1_"],
  [/^s_(and|or)n1_/, "s_$1_not0_"],
  [/^s_waitcnt_depctr$/, "s_wait_alu"],
  [/^v_(add|sub|subrev)_u32$/, "v_$1_nc_u32"],
  [/^([sv]_(?:pk_|dual_)?(?:min|max|min3|max3|med3))_(f16|f32|f64)$/, "$1_num_$2"],
];

/** The name that the tables use for an operation. */
export function currentName(name: string): string {
  const alias = ALIASES.find(([pattern]) => pattern.test(name));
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
