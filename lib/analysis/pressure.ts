/**
 * How many registers hold a value at once.
 *
 * This counts as a compiler does, and so differs from the liveness by which registers are lent: a write ends the old
 * value whichever lanes are on, and a call or a return reads nothing.
 *
 * @module
 */

import { BANK_SIZE, VGPR_LIMIT } from "../isa/registers.ts";
import { Access, effectAccess, effectCount, effectFirst, ScalarEffect, Trait } from "../isa/types.ts";
import { VectorMode } from "../target/target.ts";
import { agprBase } from "./agprs.ts";
import { bankModes, physicalVgpr } from "./banks.ts";
import type { CodeFunction } from "./graph.ts";
import type { Program } from "./program.ts";
import { addRegisters, emptySet, SET_WORDS } from "./scalar_set.ts";
import { modesOn } from "./vector_modes.ts";

/** The most that are live between two instructions. AGPRs count as VGPRs, and only numbered SGPRs count. */
export interface Pressure {
  sgprs: number;
  vgprs: number;
}

/** The registers that a wave has, which is as far as an index can reach. */
export interface IndexReach {
  readonly sgprs: number;
  readonly vgprs: number;
}

/** A set has the scalar registers, and then the vector ones. */
const FIRST_VGPR = 32 * SET_WORDS;
const WORDS = SET_WORDS + VGPR_LIMIT / 32;

function bitCount(bits: number): number {
  bits -= bits >>> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >>> 2 & 0x33333333);
  return Math.imul(bits + (bits >>> 4) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/** Walks blocks backwards, and keeps count of what is live. */
class Walker {
  readonly live = new Int32Array(WORDS);
  readonly #program: Program;
  readonly #agprBase: number;
  readonly #vgprReach: number;
  readonly #numberedSgprs = emptySet();
  readonly #reachedSgprs = emptySet();
  readonly #banks: Uint16Array | undefined;
  #sgprs = 0;
  #vgprs = 0;

  constructor(program: Program, code: CodeFunction, reach: IndexReach) {
    this.#program = program;
    this.#agprBase = agprBase(program, code.blocks[0]);
    this.#vgprReach = reach.vgprs;
    this.#banks = program.target.modes && bankModes(program);
    addRegisters(this.#numberedSgprs, 0, program.isa.registers.sgprCount);
    addRegisters(this.#reachedSgprs, 0, Math.min(reach.sgprs, program.isa.registers.sgprCount));
  }

  /** Leaves in `live` what is live before the block. */
  walk(block: number, liveOut: Int32Array): Pressure {
    const { live } = this;
    const { blockStarts } = this.#program;
    live.set(liveOut);
    this.#sgprs = this.#vgprs = 0;
    for (let word = 0; word < SET_WORDS; word++) this.#sgprs += bitCount(live[word]);
    for (let word = SET_WORDS; word < WORDS; word++) this.#vgprs += bitCount(live[word]);
    const peak = { sgprs: this.#sgprs, vgprs: this.#vgprs };
    for (let index = blockStarts[block + 1] - 1; index >= blockStarts[block]; index--) {
      this.#stepScalars(index);
      this.#stepVectors(index);
      peak.sgprs = Math.max(peak.sgprs, this.#sgprs);
      peak.vgprs = Math.max(peak.vgprs, this.#vgprs);
    }
    return peak;
  }

  #stepScalars(index: number): void {
    const { live } = this;
    const { table: { scalarSets }, isa, ids } = this.#program;
    const sets = this.#program.scalarsOf(index);
    const counted = isa.traits[ids[index]] & Trait.IndexedSgpr ? this.#reachedSgprs : this.#numberedSgprs;
    for (let word = 0; word < SET_WORDS; word++) {
      const before = live[word] & ~scalarSets[sets + ScalarEffect.Kills + word] |
        scalarSets[sets + ScalarEffect.Reads + word] & counted[word];
      if (before === live[word]) continue;
      this.#sgprs += bitCount(before) - bitCount(live[word]);
      live[word] = before;
    }
  }

  #stepVectors(index: number): void {
    const program = this.#program;
    const { vectorStarts, vectorEffects } = program.table;
    const start = vectorStarts[program.encodings[index]];
    const end = vectorStarts[program.encodings[index] + 1];
    if (start === end) return;
    const mode = this.#banks?.[index] ?? 0;
    const isIndexed = program.isa.traits[program.ids[index]] & Trait.IndexedVgpr ||
      modesOn(program, index) & VectorMode.Indexed;
    for (let n = start; n < end && !isIndexed; n++) {
      const effect = vectorEffects[n];
      const first = effectAccess(effect) === Access.Write ? physicalVgpr(effect, mode, this.#agprBase) : undefined;
      if (first !== undefined) this.#setVgprs(first, effectCount(effect), 0);
    }
    for (let n = start; n < end; n++) {
      const effect = vectorEffects[n];
      if (!(effectAccess(effect) & (Access.Read | Access.Partial))) continue;
      const known = physicalVgpr(effect, mode, this.#agprBase);
      if (known !== undefined) {
        this.#setVgprs(known, Math.max(effectCount(effect), isIndexed ? this.#vgprReach - known : 0), -1);
        continue;
      }
      for (let first = effectFirst(effect); first < this.#vgprReach; first += BANK_SIZE) {
        this.#setVgprs(first, effectCount(effect), -1);
      }
    }
  }

  /** `bits` is -1 for live, and 0 for dead. */
  #setVgprs(first: number, count: number, bits: number): void {
    const { live } = this;
    const end = FIRST_VGPR + Math.min(first + count, VGPR_LIMIT);
    for (let bit = FIRST_VGPR + first; bit < end; bit = (bit | 31) + 1) {
      const changed = (live[bit >> 5] ^ bits) & -1 >>> 32 - Math.min(end - bit, 32) << bit;
      if (changed === 0) continue;
      live[bit >> 5] ^= changed;
      this.#vgprs += bits === 0 ? -bitCount(changed) : bitCount(changed);
    }
  }
}

/** By block. The last walk of a block starts from all that is live after it, so it gives the block's peak. */
export function pressureByBlock(program: Program, code: CodeFunction, reach: IndexReach): Map<number, Pressure> {
  const { graph } = program;
  const walker = new Walker(program, code, reach);
  const sets = new Int32Array(code.blocks.length * WORDS);
  const liveOuts = new Map(code.blocks.map((block, n) => [block, sets.subarray(n * WORDS, (n + 1) * WORDS)]));
  const peaks = new Map<number, Pressure>();
  // A set visits what is added to it while it is being walked.
  const pending = new Set(code.blocks.toReversed());
  for (const block of pending) {
    pending.delete(block);
    peaks.set(block, walker.walk(block, liveOuts.get(block)!));
    for (let n = 0; n < graph.predecessorCount(block); n++) {
      const predecessor = graph.predecessor(block, n);
      const liveOut = liveOuts.get(predecessor)!;
      for (let word = 0; word < WORDS; word++) {
        if (walker.live[word] & ~liveOut[word]) pending.add(predecessor);
        liveOut[word] |= walker.live[word];
      }
    }
  }
  return peaks;
}
