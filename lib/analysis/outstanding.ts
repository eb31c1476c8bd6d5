/**
 * Which scalar registers an earlier instruction may still be using, by forward dataflow. Such a register can be dead
 * and yet unsafe to write: a scalar load may land in it late, or a memory instruction may be replayed from it.
 *
 * @module
 */

import type { EncodingTable } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { ScalarEffect, Trait } from "../isa/types.ts";
import { type Target, Wait } from "../target/target.ts";
import { BlockFlag, type CodeFunction, NO_BLOCK } from "./graph.ts";
import { perProgram, type Program } from "./program.ts";
import { addSet, hasAnyOf, SET_WORDS } from "./scalar_set.ts";

/** A state is one register set per wait, in the order of their bits. */
const KINDS = 3;
export const OUTSTANDING_WORDS = KINDS * SET_WORDS;
const SCALAR_MEMORY = 0;
const REPLAY = SET_WORDS;
const VECTOR_ALU = 2 * SET_WORDS;
const HOLDS_REGISTERS = Trait.LateScalarWrite | Trait.Smem | Trait.Vmem | Trait.Tensor | Trait.Valu;

/** The waits that must come before a write to these registers. */
export function waitsFor(state: Int32Array, first: number, count: number): number {
  let waits = 0;
  for (let kind = 0; kind < KINDS; kind++) if (hasAnyOf(state, first, count, kind * SET_WORDS)) waits |= 1 << kind;
  return waits;
}

/** Updates `state` for one instruction, and gives the waits that it performs. */
export function stepOutstanding(
  target: Target,
  table: EncodingTable,
  encoding: number,
  word: number,
  state: Int32Array,
): number {
  const { isa, ids, scalarSets } = table;
  const traits = isa.traits[ids[encoding]];
  if (traits & HOLDS_REGISTERS) {
    const sets = table.scalarStarts[encoding];
    const isLate = traits & Trait.LateScalarWrite ? -1 : 0;
    const isReplayed = traits & (Trait.Smem | Trait.Vmem | Trait.Tensor) ? -1 : 0;
    const isValu = traits & Trait.Valu ? -1 : 0;
    for (let word = 0; word < SET_WORDS; word++) {
      const reads = scalarSets[sets + ScalarEffect.Reads + word];
      const writes = scalarSets[sets + ScalarEffect.Writes + word];
      if ((reads | writes) === 0) continue;
      state[SCALAR_MEMORY + word] |= writes & isLate;
      state[REPLAY + word] |= reads & isReplayed;
      state[VECTOR_ALU + word] |= (reads | writes) & isValu;
    }
    return 0;
  }
  const waits = target.waitsOf(isa.roles[ids[encoding]], word);
  if (waits !== 0) clear(state, waits);
  return waits;
}

function clear(state: Int32Array, waits: number): void {
  for (let word = 0; word < OUTSTANDING_WORDS; word++) if (waits >> (word >> 2) & 1) state[word] = 0;
}

class Outstanding {
  readonly #program: Program;
  /** By block: the state on entry, the uses that it starts and does not wait for, and the waits that it performs. */
  readonly #entering: Int32Array;
  readonly #started: Int32Array;
  readonly #waits: Uint8Array;
  readonly #isSolved: Uint8Array;
  /** Queries come in address order, so each goes on from the last. */
  readonly #cursorState = new Int32Array(OUTSTANDING_WORDS);
  #cursorBlock = NO_BLOCK;
  #cursor = 0;

  constructor(program: Program) {
    this.#program = program;
    this.#entering = new Int32Array(program.graph.blockCount * OUTSTANDING_WORDS);
    this.#started = new Int32Array(this.#entering.length);
    this.#waits = new Uint8Array(program.graph.blockCount);
    this.#isSolved = new Uint8Array(program.graph.functions.length);
  }

  /** The state just before an instruction, valid until the next query. */
  before(index: number): Int32Array {
    return this.#seek(this.#program.blockOf(index), index);
  }

  /** The state just after an instruction, valid until the next query. */
  after(index: number): Int32Array {
    const block = this.#program.blockOf(index);
    const isBack = index + 1 === this.#program.blockStarts[block + 1] &&
      this.#program.graph.flags[block] & BlockFlag.Open;
    return isBack ? EVERYTHING : this.#seek(block, index + 1);
  }

  #seek(block: number, position: number): Int32Array {
    const state = this.#cursorState;
    if (block !== this.#cursorBlock || position < this.#cursor) {
      this.#solve(this.#program.functionOf(block));
      for (let word = 0; word < OUTSTANDING_WORDS; word++) {
        state[word] = this.#entering[block * OUTSTANDING_WORDS + word];
      }
      this.#cursorBlock = block;
      this.#cursor = this.#program.blockStarts[block];
    }
    this.#run(this.#cursor, position, state);
    this.#cursor = position;
    return state;
  }

  #run(from: number, to: number, state: Int32Array): number {
    const { target, table, encodings, at, space: { words } } = this.#program;
    const { ids, isa: { traits, roles } } = this.#program;
    let waits = 0;
    for (let index = from, lastValuSets = -1; index < to; index++) {
      const id = ids[index];
      if ((traits[id] & HOLDS_REGISTERS) === Trait.Valu) {
        // Most name no scalar but EXEC, and the same again changes nothing until there has been a wait.
        if (lastValuSets === (lastValuSets = table.scalarStarts[encodings[index]])) continue;
      } else if (!(traits[id] & HOLDS_REGISTERS)) {
        if (roles[id] === Role.None) continue;
        lastValuSets = -1;
      }
      waits |= stepOutstanding(target, table, encodings[index], words[at[index]], state);
    }
    return waits;
  }

  #solve(owner: CodeFunction): void {
    if (this.#isSolved[owner.index]) return;
    this.#isSolved[owner.index] = 1;
    const { graph, blockStarts } = this.#program;
    const state = this.#cursorState;
    for (const block of owner.blocks) {
      this.#waits[block] = this.#run(blockStarts[block], blockStarts[block + 1], state.fill(0));
      this.#started.set(graph.flags[block] & BlockFlag.Open ? EVERYTHING : state, block * OUTSTANDING_WORDS);
      if (graph.flags[block] & BlockFlag.CallableEntry) this.#arrive(block, EVERYTHING);
    }
    const pending = owner.blocks.toReversed();
    while (pending.length > 0) {
      const block = pending.pop()!;
      for (let word = 0; word < OUTSTANDING_WORDS; word++) {
        state[word] = this.#entering[block * OUTSTANDING_WORDS + word];
      }
      clear(state, this.#waits[block]);
      for (let word = 0; word < OUTSTANDING_WORDS; word++) {
        state[word] |= this.#started[block * OUTSTANDING_WORDS + word];
      }
      if (this.#arrive(graph.next[block], state)) pending.push(graph.next[block]);
      clear(state, Wait.Replay);
      if (this.#arrive(graph.taken[block], state)) pending.push(graph.taken[block]);
    }
  }

  #arrive(block: number, state: Int32Array): boolean {
    if (block === NO_BLOCK) return false;
    let changed = false;
    for (let base = 0; base < OUTSTANDING_WORDS; base += SET_WORDS) {
      changed = addSet(this.#entering, block * OUTSTANDING_WORDS + base, state, base) || changed;
    }
    return changed;
  }
}

const EVERYTHING = new Int32Array(OUTSTANDING_WORDS).fill(-1);

export const outstandingUses: (program: Program) => Outstanding = perProgram((program: Program) =>
  new Outstanding(program)
);
