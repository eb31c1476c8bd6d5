/**
 * Measures how many more slots a WMMA needs before the instructions that depend on it, on every path.
 *
 * A slot is a `v_nop` or an independent VALU; scalar and memory instructions are none. After a write to EXEC only
 * `v_nop` counts, since the hardware may skip the others.
 *
 * @module
 */

import { bankModes } from "../../analysis/banks.ts";
import { BlockFlag, NO_BLOCK } from "../../analysis/graph.ts";
import type { Program } from "../../analysis/program.ts";
import { hasAnyOf } from "../../analysis/scalar_set.ts";
import { BANK_SIZE, BankSlot, EXEC_LO } from "../../isa/registers.ts";
import {
  Access,
  effectAccess,
  effectCount,
  effectFirst,
  effectSlot,
  MAX_VECTOR_EFFECTS,
  ScalarEffect,
  Trait,
} from "../../isa/types.ts";
import { rangesOverlap } from "./_banks.ts";

const UNKNOWN_BANK = 1 << 24;
const EXEC_WRITTEN = 1 << 8;

/** The VGPR operands of one instruction, with banks applied. */
export class Operands {
  count = 0;
  readonly #effects = new Int32Array(MAX_VECTOR_EFFECTS);
  readonly #firsts = new Int32Array(MAX_VECTOR_EFFECTS);

  load({ isa, ids, at, space }: Program, index: number, mode: number): void {
    this.count = isa.vectorEffects(ids[index], space.words, at[index], this.#effects);
    for (let n = 0; n < this.count; n++) {
      const shift = 2 * effectSlot(this.#effects[n]);
      const bank = shift === 2 * BankSlot.None
        ? 0
        : mode >> 8 + shift & 3
        ? UNKNOWN_BANK
        : (mode >> shift & 3) * BANK_SIZE;
      this.#firsts[n] = bank + effectFirst(this.#effects[n]);
    }
  }

  /** Out of 1024; or within the bank, plus a large multiple of the bank size, if the bank is unknown. */
  first(n: number): number {
    return this.#firsts[n];
  }

  size(n: number): number {
    return effectCount(this.#effects[n]);
  }

  isWritten(n: number): boolean {
    return (effectAccess(this.#effects[n]) & Access.Write) !== 0;
  }

  isRead(n: number): boolean {
    return (effectAccess(this.#effects[n]) & Access.Read) !== 0;
  }

  slot(n: number): BankSlot {
    return effectSlot(this.#effects[n]);
  }

  /** One bit for each eight registers of a bank that the operand covers. Operands that share none cannot overlap. */
  granules(n: number): number {
    const first = this.#firsts[n] >> 3;
    const bits = -1 >>> 31 - ((this.#firsts[n] + this.size(n) - 1 >> 3) - first);
    return bits << first | bits >>> -first;
  }

  mayOverlap(n: number, first: number, size: number): boolean {
    return rangesOverlap(this.#firsts[n], this.size(n), first, size, (this.#firsts[n] | first) < UNKNOWN_BANK);
  }
}

/** Each instruction is looked at for several WMMAs in a row, so the last few are remembered, by index modulo this. */
const RECENT = 256;
const Recent = { Index: 0, Sensitive: 1, Written: 2, WritesExec: 3, Length: 4 } as const;

export class SlotCounter {
  readonly #program: Program;
  readonly #modes: Uint16Array;
  readonly #producer = new Operands();
  readonly #consumer = new Operands();
  readonly #scalarEffects = new Int32Array(ScalarEffect.Length);
  readonly #nop: number;
  /** By opcode id, whether it has a scalar result of any kind. */
  readonly #mayWriteExec: Uint8Array;
  /** By instruction, the `v_nop`s that the pass has decided to put after it. */
  readonly padding: Uint8Array;
  readonly #recent = new Int32Array(RECENT * Recent.Length).fill(-1);
  #producerIsSparse = false;
  #resultGranules = 0;
  #inputGranules = 0;
  #needed = 0;
  #deficit = 0;

  constructor(program: Program, readonly isSparse: (id: number) => boolean) {
    this.#program = program;
    this.#modes = bankModes(program);
    this.#nop = program.isa.idsNamed("v_nop")[0];
    this.padding = new Uint8Array(program.length);
    this.#mayWriteExec = new Uint8Array(program.isa.opcodeCount);
    for (const id of program.opcodes) {
      const { traits, operands } = program.isa.opcode(id);
      const hasResult = operands.some(({ kind, access }) => kind !== "vector" && access & Access.Write);
      this.#mayWriteExec[id] = Number(hasResult || (traits & Trait.WritesExec) !== 0);
    }
  }

  /** The slots missing after the WMMA at `index`, which needs `needed` before a VALU and one more before a WMMA. */
  deficit(index: number, block: number, needed: number): number {
    const { graph, blockStarts, ids } = this.#program;
    this.#producer.load(this.#program, index, this.#modes[index]);
    this.#producerIsSparse = this.isSparse(ids[index]);
    this.#resultGranules = this.#producer.granules(0);
    this.#inputGranules = 0;
    for (let n = 1; n < this.#producer.count; n++) {
      if (this.#isHeld(n)) this.#inputGranules |= this.#producer.granules(n);
    }
    this.#needed = needed;
    this.#deficit = 0;
    const state = this.#scan(index + 1, blockStarts[block + 1], 0);
    if (state < 0) return this.#deficit;

    const seen = new Set<number>();
    const pending = [block, state];
    while (pending.length > 0) {
      const leaving = pending.pop()!;
      const from = pending.pop()!;
      if (graph.flags[from] & (BlockFlag.Calls | BlockFlag.Returns)) {
        this.#require(needed + 1, leaving & 0xff);
        continue;
      }
      for (const to of [graph.next[from], graph.taken[from]]) {
        const key = to * 2 * EXEC_WRITTEN + leaving;
        if (to === NO_BLOCK || seen.has(key)) continue;
        seen.add(key);
        const after = this.#scan(blockStarts[to], blockStarts[to + 1], leaving);
        if (after >= 0) pending.push(to, after);
      }
    }
    return this.#deficit;
  }

  /** A state is the slots so far, plus `EXEC_WRITTEN`. Gives the state at `end`, or -1 once there are slots enough. */
  #scan(start: number, end: number, state: number): number {
    const { isa, ids } = this.#program;
    const recent = this.#recent;
    let slots = state & 0xff;
    let execWritten = state & EXEC_WRITTEN;
    for (let index = start; index < end; index++) {
      const id = ids[index];
      const traits = isa.traits[id];
      if ((traits & Trait.Valu) === 0 && !this.#mayWriteExec[id]) continue;
      const row = this.#recall(index, traits);
      if (id === this.#nop) {
        slots++;
      } else if (traits & Trait.Valu) {
        const mayDepend = recent[row + Recent.Sensitive] & this.#resultGranules |
          recent[row + Recent.Written] & this.#inputGranules;
        const required = mayDepend === 0 ? 0 : this.#dependence(index, traits);
        if (required > slots) this.#require(required, slots);
        else if (execWritten === 0) slots++;
      }
      slots += this.padding[index];
      if (slots > this.#needed) return -1;
      execWritten |= recent[row + Recent.WritesExec];
    }
    return slots | execWritten;
  }

  /** The row of `#recent` that describes an ALU instruction. */
  #recall(index: number, traits: number): number {
    const recent = this.#recent;
    const row = index % RECENT * Recent.Length;
    if (recent[row + Recent.Index] === index) return row;
    let sensitive = traits & Trait.IndexedVgpr ? -1 : 0;
    let written = 0;
    if (traits & Trait.Valu) {
      const operands = this.#consumer;
      operands.load(this.#program, index, this.#modes[index]);
      for (let n = traits & Trait.Matrix ? 1 : 0; n < operands.count; n++) {
        sensitive |= operands.granules(n);
        if (operands.isWritten(n)) written |= operands.granules(n);
      }
    }
    recent[row + Recent.Index] = index;
    recent[row + Recent.Sensitive] = sensitive;
    recent[row + Recent.Written] = written;
    recent[row + Recent.WritesExec] = this.#writesExec(index, traits) ? EXEC_WRITTEN : 0;
    return row;
  }

  /** Whether the producer goes on reading this operand while it runs: A, B and the sparse index. */
  #isHeld(n: number): boolean {
    const slot = this.#producer.slot(n);
    return slot === BankSlot.Src0 || slot === BankSlot.Src1 || (slot === BankSlot.Src2 && this.#producerIsSparse);
  }

  #require(required: number, slots: number): void {
    this.#deficit = Math.max(this.#deficit, required - slots);
  }

  #writesExec(index: number, traits: number): boolean {
    if (traits & Trait.WritesExec) return true;
    const { isa, ids, at, space } = this.#program;
    if (!this.#mayWriteExec[ids[index]]) return false;
    isa.scalarEffects(ids[index], space.words, at[index], this.#scalarEffects);
    return hasAnyOf(this.#scalarEffects, EXEC_LO, 1, ScalarEffect.Writes);
  }

  /** The slots that must come before this VALU: 0 if it is independent. */
  #dependence(index: number, traits: number): number {
    if (traits & Trait.IndexedVgpr) return this.#needed;
    const producer = this.#producer;
    const consumer = this.#consumer;
    consumer.load(this.#program, index, this.#modes[index]);
    const result = producer.first(0);
    const resultSize = producer.size(0);
    if (traits & Trait.Matrix) {
      // Using the result as C, or overwriting it, is interlocked.
      const indexed = this.isSparse(this.#program.ids[index]);
      for (let n = 1; n < consumer.count; n++) {
        if ((indexed || consumer.slot(n) !== BankSlot.Src2) && consumer.mayOverlap(n, result, resultSize)) {
          return this.#needed + 1;
        }
      }
      return 0;
    }
    for (let n = 0; n < consumer.count; n++) {
      if (consumer.mayOverlap(n, result, resultSize)) return this.#needed;
      if (!consumer.isWritten(n)) continue;
      for (let input = 1; input < producer.count; input++) {
        if (this.#isHeld(input) && consumer.mayOverlap(n, producer.first(input), producer.size(input))) {
          return this.#needed;
        }
      }
    }
    return 0;
  }
}
