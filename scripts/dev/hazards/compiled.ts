/**
 * Puts the functions of a code object before LLVM's passes.
 *
 * @module
 */

import type { CodeFunction } from "../../../lib/analysis/graph.ts";
import type { Program } from "../../../lib/analysis/program.ts";
import { printInstruction } from "../../../lib/isa/print.ts";
import type { Machine } from "./machines.ts";
import { type MirInstruction, toMir } from "./mir.ts";
import { llvmAdditions, type Padding } from "./oracle.ts";

/** What LLVM adds before one instruction. */
export interface Addition {
  readonly index: number;
  readonly padding: Padding;
}

export function textOf({ isa, space, at }: Program, index: number): string {
  return printInstruction(isa, space.words, at[index]);
}

export function machineOf(program: Program): Machine {
  const { object: { processor, xnack }, isa: { waveSize }, length } = program;
  const isExpert = Array.from({ length }).some((_, index) =>
    program.isa.name(program.ids[index]) === "s_setreg_imm32_b32" && /SCHED_MODE.*, 2$/.test(textOf(program, index))
  );
  return { processor, waveSize, xnack, isExpert };
}

function indexesOf({ blockStarts }: Program, { blocks }: CodeFunction): number[] {
  const [first, end] = [blockStarts[blocks[0]], blockStarts[blocks.at(-1)! + 1]];
  return Array.from({ length: end - first }, (_, n) => first + n);
}

/** MIR names registers through all banks, and has its own forms of jumps to computed addresses. */
function isJudgeable(code: readonly (MirInstruction | undefined)[]): code is MirInstruction[] {
  return code.every((each) => each !== undefined && !/^(s_set_vgpr_msb|s_add_pc|v_movrel)/.test(each.text));
}

/**
 * LLVM takes each function for a kernel, and calls for plain instructions. Undefined for a function that it cannot be
 * given.
 */
export function additionsTo(
  machine: Machine,
  functions: readonly (readonly [Program, CodeFunction])[],
): (Addition[] | undefined)[] {
  const indexes = functions.map(([program, code]) => indexesOf(program, code));
  const converted = toMir(
    machine,
    functions.flatMap(([program], n) =>
      indexes[n].map((index) =>
        program.space.words.subarray(program.at[index], program.at[index] + program.wordCount(index))
      )
    ),
  ).reverse();
  const bodies = indexes.map((each) => each.map(() => converted.pop()));
  const answers = llvmAdditions(machine, bodies.filter(isJudgeable)).reverse();
  return bodies.map((body, n) =>
    isJudgeable(body)
      ? Array.from(answers.pop()!, ([position, padding]) => ({ index: indexes[n][position], padding }))
      : undefined
  );
}
