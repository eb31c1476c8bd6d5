/**
 * The `VectorMode`s that may be on before each instruction, by forward dataflow.
 *
 * @module
 */

import { opcodesWith } from "../isa/roles.ts";
import { Trait } from "../isa/types.ts";
import { cached } from "../support/cached.ts";
import { type Target, VectorMode, type VectorModes } from "../target/target.ts";
import { BlockFlag, NO_BLOCK } from "./graph.ts";
import type { Program } from "./program.ts";

const ALWAYS_OFF = new Uint8Array(0);

/** The modes that change what an instruction with these traits does. */
export function modesAffecting(traits: number): number {
  if (traits & Trait.Valu) return VectorMode.Indexed | VectorMode.Skipped;
  return traits & (Trait.Vmem | Trait.Lds) ? VectorMode.Skipped : 0;
}

export function hasVectorModes(program: Program): boolean {
  return modesOf(program) !== ALWAYS_OFF;
}

export function modesBefore(program: Program, index: number): number {
  const modes = modesOf(program);
  return modes === ALWAYS_OFF ? 0 : modes[index];
}

/** Those that may be on, and that matter to the instruction. */
export function modesOn(program: Program, index: number): number {
  const modes = modesBefore(program, index);
  return modes && modes & modesAffecting(program.isa.traits[program.ids[index]]);
}

export function mayBeSkipped(program: Program, index: number): boolean {
  return (modesOn(program, index) & VectorMode.Skipped) !== 0;
}

export function mayBeIndexed(program: Program, index: number): boolean {
  return (modesOn(program, index) & VectorMode.Indexed) !== 0;
}

function modesOf(program: Program): Uint8Array {
  return program.vectorModes ??= findModes(program, program.target.vectorModes);
}

/** By opcode id, 1 if it may switch a mode. */
const settersOf = cached(({ isa, vectorModes }: Target) => opcodesWith(isa, vectorModes!.roles));

function findModes(program: Program, rules: VectorModes | undefined): Uint8Array {
  const { isa, ids, at, graph, blockStarts, space: { words } } = program;
  if (rules === undefined) return ALWAYS_OFF;
  const isSetter = settersOf(program.target);
  if (!program.opcodes.some((id) => isSetter[id])) return ALWAYS_OFF;

  const modes = new Uint8Array(program.length);
  const entering = new Uint8Array(graph.blockCount);
  // A set visits what is added to it while it is being walked.
  const pending = new Set(entering.keys());
  const arrive = (block: number, on: number): void => {
    if (block === NO_BLOCK || (on & ~entering[block]) === 0) return;
    entering[block] |= on;
    pending.add(block);
  };
  let atTransfers = 0;
  for (const block of pending) {
    pending.delete(block);
    let on = entering[block];
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      modes[index] = on;
      if (isSetter[ids[index]]) on = rules.after(isa.roles[ids[index]], words, at[index], on);
    }
    arrive(graph.taken[block], on);
    arrive(graph.next[block], on);
    // Compilers have every mode off at a call or a return. One that is on at any may be on after all.
    if (!(graph.flags[block] & (BlockFlag.Calls | BlockFlag.Returns)) || (on & ~atTransfers) === 0) continue;
    atTransfers |= on;
    graph.flags.forEach((flags, other) => {
      if (flags & BlockFlag.CallableEntry) arrive(other, atTransfers);
      if (flags & BlockFlag.Calls) arrive(graph.next[other], atTransfers);
    });
  }
  return modes.some((on) => on !== 0) ? modes : ALWAYS_OFF;
}
