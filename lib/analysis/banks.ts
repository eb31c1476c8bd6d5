/**
 * The VGPR bank mode before each instruction, by forward dataflow.
 *
 * A mode is 16 bits: a low byte with two bits for each `BankSlot`, and a high byte that has both bits of a bank set where
 * paths disagree about it. So a mode below 256 is fully known.
 *
 * @module
 */

import { BANK_SIZE, BankSlot } from "../isa/registers.ts";
import { opcodesWith, Role } from "../isa/roles.ts";
import { effectFirst, effectSlot } from "../isa/types.ts";
import { withRoom } from "../support/arrays.ts";
import { cached } from "../support/cached.ts";
import { releasable } from "../support/release.ts";
import type { Modes, Target } from "../target/target.ts";
import { BlockFlag, NO_BLOCK } from "./graph.ts";
import type { Program } from "./program.ts";

export const UNKNOWN_MODE = 0xff00;
/** No path has arrived yet; or, of a block, that it leaves the mode alone. */
const NONE = -1;

export function isKnown(mode: number): boolean {
  return mode < 0x100;
}

/** The bank of one operand position; undefined if paths disagree. */
export function bankOf(mode: number, slot: BankSlot): number | undefined {
  if (slot >= BankSlot.None) return 0;
  return mode >> 8 + 2 * slot & 3 ? undefined : mode >> 2 * slot & 3;
}

/** The first register of a vector effect, out of 1024; undefined if its bank is not known. a0 is `agprBase`. */
export function physicalVgpr(effect: number, mode: number, agprBase: number = BANK_SIZE): number | undefined {
  if (effectSlot(effect) === BankSlot.Accumulator) return agprBase + effectFirst(effect);
  const bank = bankOf(mode, effectSlot(effect));
  return bank === undefined ? undefined : bank * BANK_SIZE + effectFirst(effect);
}

/** The mode where two paths meet. */
export function joinModes(a: number, b: number): number {
  if (a === NONE) return b;
  const differing = (a ^ b) & 0xff;
  const unknown = ((differing | differing >> 1) & 0x55) * 3 | (a | b) >> 8;
  return a & ~unknown & 0xff | unknown << 8;
}

/** The mode that an instruction leaves, or `NONE`. */
function modeAfter({ ids, at, isa: { roles }, space: { words } }: Program, rules: Modes, index: number): number {
  const role = roles[ids[index]];
  if (!rules.areSetBy(role, words[at[index]])) return NONE;
  const previousRole = index > 0 ? roles[ids[index - 1]] : Role.None;
  return rules.after(role, words, at[index], previousRole, index > 0 ? words[at[index - 1]] : 0) ?? UNKNOWN_MODE;
}

/** By opcode id, 1 if it may set the banks. */
const settersOf = cached(({ isa, modes }: Target) => opcodesWith(isa, modes!.roles));

/**
 * Fills in the mode before each instruction that follows a switch of its own block. Gives the mode that each block
 * leaves, or `NONE`, and how many of its instructions run in the mode that it is entered with.
 */
function modesWithinBlocks(program: Program, rules: Modes, modes: Uint16Array): [Int32Array, Uint32Array] {
  const { ids, blockStarts, graph: { blockCount } } = program;
  const isSetter = settersOf(program.target);
  const left = new Int32Array(blockCount);
  const inherited = new Uint32Array(blockCount);
  for (let block = 0; block < blockCount; block++) {
    const [first, end] = [blockStarts[block], blockStarts[block + 1]];
    let mode = NONE;
    inherited[block] = end - first;
    for (let index = first; index < end; index++) {
      modes[index] = mode;
      if (isSetter[ids[index]] === 0) continue;
      const after = modeAfter(program, rules, index);
      if (after === NONE) continue;
      if (mode === NONE) inherited[block] = index + 1 - first;
      mode = after;
    }
    left[block] = mode;
  }
  return [left, inherited];
}

function modesAtBlockEntry({ graph }: Program, left: Int32Array): Int32Array {
  const entering = new Int32Array(graph.blockCount).fill(NONE);
  const afterTransfer: number[] = [];
  const pending: number[] = [];
  const arrive = (block: number, mode: number): void => {
    if (block === NO_BLOCK || joinModes(entering[block], mode) === entering[block]) return;
    entering[block] = joinModes(entering[block], mode);
    pending.push(block);
  };
  for (let block = graph.blockCount - 1; block >= 0; block--) {
    if (graph.flags[block] & BlockFlag.CallableEntry) afterTransfer.push(block);
    if (graph.flags[block] & BlockFlag.Calls) afterTransfer.push(graph.next[block]);
    if (graph.flags[block] & BlockFlag.KernelEntry) arrive(block, 0);
  }

  // The ABI has mode 0 across calls and returns. Every call and return in the object is held to that.
  let transferMode = 0;
  for (const block of afterTransfer) arrive(block, transferMode);
  while (pending.length > 0) {
    const block = pending.pop()!;
    const mode = left[block] === NONE ? entering[block] : left[block];
    if (graph.flags[block] & (BlockFlag.Calls | BlockFlag.Returns)) {
      if (joinModes(transferMode, mode) === transferMode) continue;
      transferMode = joinModes(transferMode, mode);
      for (const successor of afterTransfer) arrive(successor, transferMode);
    } else {
      arrive(graph.taken[block], mode);
      arrive(graph.next[block], mode);
    }
  }
  return entering;
}

/** The mode before each instruction. */
export function bankModes(program: Program): Uint16Array {
  return program.bankModes ??= findModes(program);
}

/** Code that an edit has cut off is still rewritten, as if it ran where it did. */
function modeIfUnreached({ source, graph }: Program, block: number): number {
  return graph === source.graph ? UNKNOWN_MODE : bankModes(source)[source.indexOfOrigin(graph.firstWords[block])];
}

/** The modes of every program without banks. */
let zeros = new Uint16Array(0);

function findModes(program: Program): Uint16Array {
  if (program.target.modes === undefined) return (zeros = withRoom(zeros, program.length)).subarray(0, program.length);
  const modes = releasable(Uint16Array, program.length);
  program.attachments.push(modes);
  const [left, inherited] = modesWithinBlocks(program, program.target.modes, modes);
  const entering = modesAtBlockEntry(program, left);
  for (let block = 0; block < entering.length; block++) {
    const mode = entering[block] === NONE ? modeIfUnreached(program, block) : entering[block];
    for (let index = program.blockStarts[block], end = index + inherited[block]; index < end; index++) {
      modes[index] = mode;
    }
  }
  return modes;
}
