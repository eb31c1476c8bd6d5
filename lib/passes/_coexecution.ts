/**
 * Measures how many more slots a WMMA needs before the instructions that depend on it, on every path.
 *
 * A slot is a `v_nop` or an independent VALU; scalar and memory instructions are none. After a write to EXEC only
 * `v_nop` counts, since the hardware may skip the others.
 *
 * @module
 */

import { BANK_SIZE, bankModes } from "../analysis/banks.ts";
import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { hasAnyOf } from "../analysis/scalar_set.ts";
import { BankSlot, EXEC_LO } from "../isa/registers.ts";
import {
  Access,
  effectAccess,
  effectCount,
  effectFirst,
  effectSlot,
  MAX_VECTOR_EFFECTS,
  ScalarEffect,
  Trait,
} from "../isa/types.ts";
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

  mayOverlap(n: number, first: number, size: number): boolean {
    return rangesOverlap(this.#firsts[n], this.size(n), first, size, (this.#firsts[n] | first) < UNKNOWN_BANK);
  }
}

export class SlotCounter {
  readonly #program: Program;
  readonly #modes: Uint16Array;
  readonly #producer = new Operands();
  readonly #consumer = new Operands();
  readonly #scalarEffects = new Int32Array(ScalarEffect.Length);
  readonly #nop: number;
  /** By instruction, the `v_nop`s that the pass has decided to put after it. */
  readonly padding: Uint8Array;
  #producerIsSparse = false;
  #needed = 0;
  #deficit = 0;

  constructor(program: Program, readonly isSparse: (id: number) => boolean) {
    this.#program = program;
    this.#modes = bankModes(program);
    this.#nop = program.isa.idsNamed("v_nop")[0];
    this.padding = new Uint8Array(program.length);
  }

  /** The slots missing after the WMMA at `index`, which needs `needed` before a VALU and one more before a WMMA. */
  deficit(index: number, block: number, needed: number): number {
    const { graph, blockStarts, ids } = this.#program;
    this.#producer.load(this.#program, index, this.#modes[index]);
    this.#producerIsSparse = this.isSparse(ids[index]);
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
    let slots = state & 0xff;
    let execWritten = state & EXEC_WRITTEN;
    for (let index = start; index < end; index++) {
      const id = ids[index];
      const traits = isa.traits[id];
      if (id === this.#nop) {
        slots++;
      } else if (traits & Trait.Valu) {
        const required = this.#dependence(index, traits);
        if (required > slots) this.#require(required, slots);
        else if (execWritten === 0) slots++;
      }
      slots += this.padding[index];
      if (slots > this.#needed) return -1;
      if (execWritten === 0 && this.#writesExec(index, traits)) execWritten = EXEC_WRITTEN;
    }
    return slots | execWritten;
  }

  #require(required: number, slots: number): void {
    this.#deficit = Math.max(this.#deficit, required - slots);
  }

  #writesExec(index: number, traits: number): boolean {
    if (traits & Trait.WritesExec) return true;
    if (traits & (Trait.Matrix | Trait.Lds | Trait.Vmem | Trait.Tensor)) return false;
    const { isa, ids, at, space } = this.#program;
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
        const slot = producer.slot(input);
        const isHeld = slot === BankSlot.Src0 || slot === BankSlot.Src1 ||
          (slot === BankSlot.Src2 && this.#producerIsSparse);
        if (isHeld && consumer.mayOverlap(n, producer.first(input), producer.size(input))) return this.#needed;
      }
    }
    return 0;
  }
}
