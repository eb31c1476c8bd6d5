/**
 * Says where no jump and no mend may be put. Some fixes work, or are recognised, only while their instructions touch.
 *
 * @module
 */

import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { barredJumps } from "../hazard/jumps.ts";
import { blockFrom, type MustFollow } from "../layout/patches.ts";
import { hints } from "../passes/hints.ts";
import { passesFor } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { Target } from "../target/target.ts";

export type MustTouch = (previous: Instruction, instruction: Instruction) => boolean;

/** Besides those that `ran`, every built-in pass of the target has its say: the source may have had its fix already. */
export function touchingFor(target: Target, ran: readonly NamedPass[]): MustTouch {
  const passes = [...new Set([...passesFor(target), hints, ...ran])].filter(({ mustTouch }) => mustTouch !== undefined);
  return (previous, instruction) => passes.some((pass) => pass.mustTouch!(previous, instruction));
}

export function adjacencyIn(program: Program, ran: readonly NamedPass[]): MustFollow {
  const mustTouch = touchingFor(program.target, ran);
  return (index, block) => {
    if (index <= 0 || index >= program.length) return false;
    if (program.originOf(index) === program.originOf(index - 1)) return true;
    block = blockFrom(program, block, index);
    if (index === program.blockStarts[block]) return false;
    if (barredJumps(program)[index]) return true;
    return mustTouch(new Instruction(program, index - 1, block), new Instruction(program, index, block));
  };
}
