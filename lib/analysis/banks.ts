/**
 * The VGPR bank mode before each instruction, by forward dataflow.
 *
 * A mode is 16 bits: the low byte as `s_set_vgpr_msb` writes it, and a high byte that has both bits of a bank set where
 * paths disagree about it. So a mode below 256 is fully known.
 *
 * @module
 */

import { cached } from "../cached.ts";
import { BankSlot } from "../isa/registers.ts";
import { effectFirst, effectSlot } from "../isa/types.ts";
import { banksOfModeValue, namesModeRegister } from "../isa/wave_control.ts";
import { BlockFlag, NO_BLOCK } from "./graph.ts";
import type { Program } from "./program.ts";

export const BANK_SIZE = 256;
export const VGPR_LIMIT = 1024;
const UNKNOWN = 0xff00;
/** No path has arrived yet; or, of an instruction, that it leaves the mode alone. */
const NONE = -1;

export function isKnown(mode: number): boolean {
  return mode < 0x100;
}

/** The bank of one operand position; undefined if paths disagree. */
export function bankOf(mode: number, slot: BankSlot): number | undefined {
  if (slot === BankSlot.None) return 0;
  return mode >> 8 + 2 * slot & 3 ? undefined : mode >> 2 * slot & 3;
}

export function withBank(mode: number, slot: BankSlot, bank: number): number {
  return mode & ~(3 << 2 * slot) | bank << 2 * slot;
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

class ModeWriters {
  readonly #setBanks: number;
  readonly #setImmediate: number;
  readonly #setFromSgpr: number;

  constructor(readonly program: Program) {
    this.#setBanks = program.isa.idsNamed("s_set_vgpr_msb")[0] ?? -1;
    this.#setImmediate = program.isa.id("s_setreg_imm32_b32");
    this.#setFromSgpr = program.isa.id("s_setreg_b32");
  }

  mayWrite(id: number): boolean {
    return id === this.#setBanks || id === this.#setImmediate || id === this.#setFromSgpr;
  }

  /** The mode that an instruction leaves, or `NONE`. */
  modeAfter(index: number): number {
    const { ids, at, space: { words } } = this.program;
    const id = ids[index];
    if (id === this.#setBanks) {
      // The hardware drops a switch that directly follows a write to MODE.
      return index > 0 && this.#writesMode(index - 1) ? UNKNOWN : words[at[index]] & 0xff;
    }
    if (!this.#writesMode(index)) return NONE;
    // The immediate form loads the banks whichever field it names.
    return id === this.#setImmediate ? banksOfModeValue(words[at[index] + 1]) : UNKNOWN;
  }

  #writesMode(index: number): boolean {
    const id = this.program.ids[index];
    return (id === this.#setImmediate || id === this.#setFromSgpr) && namesModeRegister(this.program.wordOf(index));
  }
}

function modesAtBlockEntry(program: Program, writers: ModeWriters): Int32Array {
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
  for (let block = graph.blockCount - 1; block >= 0; block--) {
    for (let i = blockStarts[block + 1] - 1; i >= blockStarts[block] && left[block] === NONE; i--) {
      left[block] = writers.modeAfter(i);
    }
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
  const writers = new ModeWriters(program);
  const entering = modesAtBlockEntry(program, writers);
  const modes = new Uint16Array(program.length);
  program.attachments.push(modes);
  for (let block = 0; block < entering.length; block++) {
    let mode = entering[block] === NONE ? UNKNOWN : entering[block];
    for (let index = program.blockStarts[block], end = program.blockStarts[block + 1]; index < end; index++) {
      modes[index] = mode;
      const after = writers.mayWrite(program.ids[index]) ? writers.modeAfter(index) : NONE;
      if (after !== NONE) mode = after;
    }
  }
  return modes;
});
