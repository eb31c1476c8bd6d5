/**
 * The VGPR bank mode before each instruction, by forward dataflow.
 *
 * A mode is 16 bits: a low byte with two bits for each `BankSlot`, and a high byte that has both bits of a bank set where
 * paths disagree about it. So a mode below 256 is fully known.
 *
 * @module
 */

import { BANK_SIZE, BankSlot } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { effectFirst, effectSlot } from "../isa/types.ts";
import { cached } from "../support/cached.ts";
import type { Modes } from "../target/target.ts";
import { BlockFlag, NO_BLOCK } from "./graph.ts";
import type { Program } from "./program.ts";

const UNKNOWN = 0xff00;
/** No path has arrived yet; or, of a block, that it leaves the mode alone. */
const NONE = -1;

export function isKnown(mode: number): boolean {
  return mode < 0x100;
}

/** The bank of one operand position; undefined if paths disagree. */
export function bankOf(mode: number, slot: BankSlot): number | undefined {
  if (slot === BankSlot.None) return 0;
  return mode >> 8 + 2 * slot & 3 ? undefined : mode >> 2 * slot & 3;
}

/** The first register of a vector effect, out of 1024; undefined if its bank is not known. */
export function physicalVgpr(effect: number, mode: number): number | undefined {
  const bank = bankOf(mode, effectSlot(effect));
  return bank === undefined ? undefined : bank * BANK_SIZE + effectFirst(effect);
}

function join(a: number, b: number): number {
  if (a === NONE) return b;
  const differing = (a ^ b) & 0xff;
  const unknown = ((differing | differing >> 1) & 0x55) * 3 | (a | b) >> 8;
  return a & ~unknown & 0xff | unknown << 8;
}

/** The instructions that set the banks, in order, and the mode that each leaves. */
interface Switches {
  readonly indexes: readonly number[];
  readonly modes: readonly number[];
}

function findSwitches(program: Program, rules: Modes): Switches {
  const { ids, at, isa: { roles }, space: { words } } = program;
  const indexes: number[] = [];
  const modes: number[] = [];
  for (let index = 0; index < ids.length; index++) {
    const role = roles[ids[index]];
    if (role === Role.None || !rules.areSetBy(role, words[at[index]])) continue;
    const previousRole = index > 0 ? roles[ids[index - 1]] : Role.None;
    indexes.push(index);
    modes.push(rules.after(role, words, at[index], previousRole, index > 0 ? words[at[index - 1]] : 0) ?? UNKNOWN);
  }
  return { indexes, modes };
}

function modesAtBlockEntry(program: Program, switches: Switches): Int32Array {
  const { graph, blockStarts } = program;
  const left = new Int32Array(graph.blockCount).fill(NONE);
  const entering = new Int32Array(graph.blockCount).fill(NONE);
  const afterTransfer: number[] = [];
  const pending: number[] = [];
  const arrive = (block: number, mode: number): void => {
    if (block === NO_BLOCK || join(entering[block], mode) === entering[block]) return;
    entering[block] = join(entering[block], mode);
    pending.push(block);
  };
  for (let n = 0, block = 0; n < switches.indexes.length; n++) {
    while (blockStarts[block + 1] <= switches.indexes[n]) block++;
    left[block] = switches.modes[n];
  }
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
      if (join(transferMode, mode) === transferMode) continue;
      transferMode = join(transferMode, mode);
      for (const successor of afterTransfer) arrive(successor, transferMode);
    } else {
      arrive(graph.taken[block], mode);
      arrive(graph.next[block], mode);
    }
  }
  return entering;
}

/** The mode before each instruction. */
export const bankModes: (program: Program) => Uint16Array = cached((program: Program) => {
  const modes = new Uint16Array(program.length);
  program.attachments.push(modes);
  if (program.target.modes === undefined) return modes;
  const switches = findSwitches(program, program.target.modes);
  const entering = modesAtBlockEntry(program, switches);
  for (let block = 0, n = 0; block < entering.length; block++) {
    let mode = entering[block] === NONE ? UNKNOWN : entering[block];
    for (let index = program.blockStarts[block], end = program.blockStarts[block + 1]; index < end; index++) {
      modes[index] = mode;
      if (n < switches.indexes.length && switches.indexes[n] === index) mode = switches.modes[n++];
    }
  }
  return modes;
});
