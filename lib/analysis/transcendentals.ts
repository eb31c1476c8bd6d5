/**
 * Whether a transcendental may still be using its registers.
 *
 * @module
 */

import { Trait } from "../isa/types.ts";
import type { Instruction } from "./instruction.ts";

const LOOK_BACK = 32;

/** False only if the last VALU before the instruction is surely none. */
export function mayFollowTranscendental(
  { program: { isa, ids, blockStarts, graph }, index, block }: Instruction,
): boolean {
  for (let before = index - 1; before >= blockStarts[block]; before--) {
    const traits = isa.traits[ids[before]];
    if (traits & Trait.Valu) return (traits & Trait.Transcendental) !== 0;
    if (index - before === LOOK_BACK) return true;
  }
  return graph.predecessorCount(block) > 0 || graph.functions[graph.functionOf[block]].isCallable;
}
