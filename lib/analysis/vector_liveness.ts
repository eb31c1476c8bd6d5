/**
 * Which VGPRs may still be read, by a backward fixed point over a function.
 *
 * A write reaches only the lanes that EXEC has on, so there are two sets: one for the lanes that are on at this point,
 * and one for those that are off. A write kills in the first alone, a cross-lane read needs both, and a change of EXEC
 * mixes them. Before a call, a return, a trap or an M0-indexed instruction, every register is live. Under GPR
 * indexing, an operand may be any register from its own upwards; there and under VSKIP, a write kills nothing.
 *
 * AGPRs are numbered as `agprs.ts` says.
 *
 * @module
 */

import { BANK_SIZE, EXEC_LO, VGPR_LIMIT } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { inlineCode } from "../isa/scalar_operands.ts";
import { Access, effectAccess, effectCount, effectFirst, ScalarEffect, Trait } from "../isa/types.ts";
import { VectorMode } from "../target/target.ts";
import { agprBase } from "./agprs.ts";
import { bankModes, physicalVgpr } from "./banks.ts";
import { BlockFlag, type CodeFunction, NO_BLOCK } from "./graph.ts";
import { perProgram, type Program } from "./program.ts";
import { addRegisters } from "./scalar_set.ts";
import { mayBeIndexed, modesOn } from "./vector_modes.ts";

/** A set of VGPRs has a bit for each, like a set of scalar registers. */
export const VGPR_SET_WORDS = VGPR_LIMIT / 32;
/** A state is the set for active lanes, then the one for inactive lanes. */
const INACTIVE = VGPR_LIMIT;
const STATE_WORDS = 2 * VGPR_SET_WORDS;
/** A block keeps the state at every so many instructions, so that a query replays few of them. */
const STRIDE = 64;

/** Adds the registers of one effect: in every bank if its own is not known, and all that an index may reach. */
function addEffect(set: Int32Array, base: number, effect: number, mode: number, agprs: number, reach: number): void {
  const known = physicalVgpr(effect, mode, agprs);
  for (let first = known ?? effectFirst(effect); first < VGPR_LIMIT; first += BANK_SIZE) {
    addRegisters(set, base + first, Math.min(effectCount(effect) + reach, VGPR_LIMIT - first));
    if (known !== undefined) return;
  }
}

/** Adds the VGPRs and AGPRs that an instruction names to `set`. An index is taken to stay below `end`. */
export function addNamedVgprs(program: Program, index: number, block: number, set: Int32Array, end: number): void {
  const { vectorStarts, vectorEffects } = program.table;
  const encoding = program.encodings[index];
  if (vectorStarts[encoding] === vectorStarts[encoding + 1]) return;
  const [mode, agprs, isIndexed] = [bankModes(program)[index], agprBase(program, block), mayBeIndexed(program, index)];
  for (let n = vectorStarts[encoding]; n < vectorStarts[encoding + 1]; n++) {
    const effect = vectorEffects[n];
    const reach = isIndexed ? Math.max(0, end - physicalVgpr(effect, mode, agprs)! - effectCount(effect)) : 0;
    addEffect(set, 0, effect, mode, agprs, reach);
  }
}

export function writesExec(program: Program, index: number): boolean {
  return program.hasScalar(index, ScalarEffect.Writes, EXEC_LO, program.isa.waveSize / 32);
}

/** Whether an instruction that writes EXEC moves -1 into the whole of it. */
function setsAllLanes(program: Program, index: number): boolean {
  const wholeMove = program.isa.waveSize === 32 ? Role.Move32 : Role.Move64;
  return program.roleOf(index) === wholeMove && (program.wordOf(index) & 0xff) === inlineCode(-1);
}

class VectorLiveness {
  readonly #program: Program;
  readonly #modes: Uint16Array;
  /** By block, for the functions that have been asked about. */
  readonly #liveOut = new Map<number, Int32Array>();
  #detailedBlock = NO_BLOCK;
  /** The states before the block's end, and before every `STRIDE`th instruction back from it. */
  #checkpoints: Int32Array[] = [];

  constructor(program: Program) {
    this.#program = program;
    this.#modes = bankModes(program);
  }

  /** The VGPRs whose value just before an instruction may be read: in the lanes that are on there, or in any. */
  before(index: number, allLanes: boolean): Int32Array {
    const block = this.#program.blockOf(index);
    const end = this.#program.blockStarts[block + 1];
    if (block !== this.#detailedBlock) {
      if (!this.#liveOut.has(block)) this.#solve(this.#program.functionOf(block));
      this.#detailedBlock = block;
      this.#checkpoints = [this.#liveOut.get(block)!];
    }
    const checkpoints = this.#checkpoints;
    const nearest = Math.floor((end - index) / STRIDE);
    for (let n = checkpoints.length; n <= nearest; n++) {
      checkpoints.push(this.#runBack(checkpoints[n - 1], end - n * STRIDE, end - (n - 1) * STRIDE));
    }
    const state = this.#runBack(checkpoints[nearest], index, end - nearest * STRIDE);
    if (allLanes) mixLanes(state);
    return state.subarray(0, VGPR_SET_WORDS);
  }

  #solve({ blocks }: CodeFunction): void {
    const { graph, blockStarts } = this.#program;
    for (const block of blocks) {
      this.#liveOut.set(block, new Int32Array(STATE_WORDS).fill(graph.flags[block] & BlockFlag.Open ? -1 : 0));
    }
    // A set visits what is added to it while it is being walked.
    const pending = new Set(blocks.toReversed());
    for (const block of pending) {
      pending.delete(block);
      const liveIn = this.#runBack(this.#liveOut.get(block)!, blockStarts[block], blockStarts[block + 1]);
      for (let n = 0; n < graph.predecessorCount(block); n++) {
        const predecessor = graph.predecessor(block, n);
        const liveOut = this.#liveOut.get(predecessor)!;
        for (let word = 0; word < STATE_WORDS; word++) {
          if (liveIn[word] & ~liveOut[word]) pending.add(predecessor);
          liveOut[word] |= liveIn[word];
        }
      }
    }
  }

  /** The state before `start`, given the one before `end`. */
  #runBack(after: Int32Array, start: number, end: number): Int32Array {
    const state = after.slice();
    const agprs = agprBase(this.#program, this.#program.blockOf(start));
    for (let index = end - 1; index >= start; index--) this.#step(index, agprs, state);
    return state;
  }

  #step(index: number, agprs: number, state: Int32Array): void {
    const program = this.#program;
    const { isa, ids, encodings, table: { vectorStarts, vectorEffects } } = program;
    const traits = isa.traits[ids[index]];
    if (traits & Trait.IndexedVgpr) return void state.fill(-1);
    if (writesExec(program, index)) {
      if (setsAllLanes(program, index)) state.fill(0, VGPR_SET_WORDS);
      mixLanes(state);
    }
    const mode = this.#modes[index];
    const start = vectorStarts[encodings[index]];
    const stop = vectorStarts[encodings[index] + 1];
    const vectorModes = modesOn(program, index);
    const reach = vectorModes & VectorMode.Indexed ? VGPR_LIMIT : 0;
    for (let n = start; n < stop && vectorModes === 0; n++) {
      const kills = effectAccess(vectorEffects[n]) === Access.Write;
      const first = kills ? physicalVgpr(vectorEffects[n], mode, agprs) : undefined;
      if (first === undefined) continue;
      const end = Math.min(first + effectCount(vectorEffects[n]), VGPR_LIMIT);
      for (let register = first; register < end; register++) state[register >> 5] &= ~(1 << register);
    }
    for (let n = start; n < stop; n++) {
      // A partial write counts as a read, since a later pass may turn it into one.
      if (!(effectAccess(vectorEffects[n]) & (Access.Read | Access.Partial))) continue;
      addEffect(state, 0, vectorEffects[n], mode, agprs, reach);
      if (traits & Trait.CrossLane) addEffect(state, INACTIVE, vectorEffects[n], mode, agprs, reach);
    }
  }
}

function mixLanes(state: Int32Array): void {
  for (let word = 0; word < VGPR_SET_WORDS; word++) {
    state[word + VGPR_SET_WORDS] = state[word] |= state[word + VGPR_SET_WORDS];
  }
}

export const vectorLiveness: (program: Program) => VectorLiveness = perProgram((program: Program) =>
  new VectorLiveness(program)
);
