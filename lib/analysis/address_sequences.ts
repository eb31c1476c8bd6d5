/**
 * Where an address of code is half made: between a get-pc and the additions, or the long branch, that finish it.
 * Layout corrects such a sequence as a whole, so no new way may lead into it or out of it.
 *
 * @module
 */

import { Role } from "../isa/roles.ts";
import { Flow, ScalarEffect } from "../isa/types.ts";
import { BlockFlag } from "./graph.ts";
import { Instruction } from "./instruction.ts";
import type { Program } from "./program.ts";
import { addSet, emptySet } from "./scalar_set.ts";

/** The instructions before which one is. `additions` are source words. */
export function insideAddressSequences(program: Program, additions: ReadonlySet<number>): Set<number> {
  const { graph, blockStarts, isa, ids, at } = program;
  const ends = Array.from(additions, (word) => at.indexOf(word, program.indexOfOrigin(word)));
  for (let block = 0; block < graph.blockCount; block++) {
    const last = blockStarts[block + 1] - 1;
    if (isa.flow[ids[last]] === Flow.IndirectJump && !(graph.flags[block] & BlockFlag.Returns)) ends.push(last);
  }
  return new Set(ends.flatMap((end) => [...sequenceEndingAt(program, end)]));
}

/** Goes back as far as a get-pc whose result the instruction at `end` may depend on. */
function sequenceEndingAt(program: Program, end: number): Set<number> {
  const { scalarSets } = program.table;
  const needed = emptySet();
  const need = (index: number): boolean => addSet(needed, 0, scalarSets, program.scalarsOf(index) + ScalarEffect.Reads);
  const inside = new Set([end]);
  need(end);
  for (const later of inside) {
    for (const { index, role } of new Instruction(program, later).predecessors) {
      const writes = program.scalarsOf(index) + ScalarEffect.Writes;
      const isNeeded = needed.some((bits, word) => bits & scalarSets[writes + word]);
      if (isNeeded && role === Role.GetPc) continue;
      if (isNeeded) need(index);
      inside.add(index);
    }
  }
  return inside;
}
