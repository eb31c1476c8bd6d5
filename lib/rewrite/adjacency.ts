/**
 * Tells layout where it may put no jump. Some fixes work, or are recognised, only while their instructions touch.
 *
 * @module
 */

import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import type { MustFollow } from "../layout/patches.ts";
import { hints } from "../passes/hints.ts";
import { passesFor } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";

/** Besides those that `ran`, every built-in pass of the target has its say: the source may have had its fix already. */
export function adjacencyIn(program: Program, ran: readonly NamedPass[]): MustFollow {
  const passes = [...new Set([...passesFor(program.target), hints, ...ran])].filter(({ mustTouch }) =>
    mustTouch !== undefined
  );
  return (index, block) => {
    if (index <= program.blockStarts[block] || index >= program.blockStarts[block + 1]) return false;
    if (program.originOf(index) === program.originOf(index - 1)) return true;
    const previous = new Instruction(program, index - 1, block);
    const instruction = new Instruction(program, index, block);
    return passes.some((pass) => pass.mustTouch!(previous, instruction));
  };
}
