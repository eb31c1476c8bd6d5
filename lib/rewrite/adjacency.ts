/**
 * Says where no jump and no mend may be put. Some fixes work, or are recognised, only while their instructions touch.
 *
 * @module
 */

import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { barredJumps } from "../hazard/jumps.ts";
import { Role } from "../isa/roles.ts";
import { blockFrom, type MustFollow } from "../layout/patches.ts";
import { clauseLength, hints, MAX_CLAUSE } from "../passes/hints.ts";
import { passesFor } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";
import { cached } from "../support/cached.ts";
import type { Target } from "../target/target.ts";

export type MustTouch = (previous: Instruction, instruction: Instruction) => boolean;

/** Besides those that `ran`, every built-in pass of the target has its say: the source may have had its fix already. */
export function touchingFor(target: Target, ran: readonly NamedPass[]): MustTouch {
  const passes = [...new Set([...passesFor(target), hints, ...ran])].filter(({ mustTouch }) => mustTouch !== undefined);
  return (previous, instruction) => {
    for (const pass of passes) if (pass.mustTouch!(previous, instruction)) return true;
    return isInsideClause(previous);
  };
}

const hasClauses = cached(({ opcodes, isa }: Program) => opcodes.some((id) => isa.roles[id] === Role.Clause));

/** Whether a clause goes on after an instruction. No jump may enter one that a recipe has kept. */
function isInsideClause({ program, index, block }: Instruction): boolean {
  if (!hasClauses(program)) return false;
  const { ids, isa: { roles } } = program;
  const earliest = Math.max(program.blockStarts[block], index + 1 - MAX_CLAUSE);
  for (let before = index; before >= earliest; before--) {
    if (roles[ids[before]] === Role.Clause) return index - before < clauseLength(program.wordOf(before));
  }
  return false;
}

export function adjacencyIn(program: Program, ran: readonly NamedPass[]): MustFollow {
  const mustTouch = touchingFor(program.target, ran);
  let barred: Uint8Array | undefined;
  return (index, block) => {
    if (index <= 0 || index >= program.length) return false;
    if (program.originOf(index) === program.originOf(index - 1)) return true;
    block = blockFrom(program, block, index);
    if (index === program.blockStarts[block]) return false;
    if (barred === undefined) {
      barred = barredJumps(program);
      // Memory peaks during layout, which usually needs the program's timings and bank modes for nothing else.
      program.forgetLargeAnalyses();
    }
    if (barred[index]) return true;
    return mustTouch(new Instruction(program, index - 1, block), new Instruction(program, index, block));
  };
}
