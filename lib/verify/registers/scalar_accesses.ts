/**
 * Searches backward from a point for an access to a scalar register that may still be in flight there. As in the
 * forward search, a block found quiet for a register is never entered again for it.
 *
 * @module
 */

import { SCC } from "../../isa/registers.ts";
import { ScalarEffect, Trait } from "../../isa/types.ts";
import { release } from "../../support/release.ts";
import { FIRST_VGPR } from "../passes.ts";
import { PREFETCHES } from "../program/encodings.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Mark } from "../program/listing.ts";
import { includes } from "../program/operands.ts";
import { Drain } from "../program/rules.ts";
import type { NamedRegisters } from "./named.ts";
import { BlockRecords, Frontier, PagedMarks } from "./search.ts";

const LATE_WRITE = 0;
const SCALAR_SOURCE = 1;
const VECTOR_SOURCE = 2;
const VALU_ACCESS = 3;
const KINDS = 4;
const DRAINED_BY_JUMP = 1 << SCALAR_SOURCE | 1 << VECTOR_SOURCE;

/** By kind: what is wrong, the wait that mends it, and every `Drain` that does. */
const HAZARDS = [
  { reason: "a scalar load may still write it", wait: Drain.ScalarMemory, drains: Drain.ScalarMemory },
  {
    reason: "a scalar memory instruction may be replayed and read it",
    wait: Drain.Replay,
    drains: Drain.Replay | Drain.ScalarMemory,
  },
  { reason: "a vector memory instruction may be replayed and read it", wait: Drain.Replay, drains: Drain.Replay },
  {
    reason: "a VALU instruction may still be using it",
    wait: Drain.VectorUseOfScalars,
    drains: Drain.VectorUseOfScalars,
  },
];

/** A block's record: by kind, the registers busy at its end; then the kinds it drains. */
const BUSY = 0;
const DRAINS = 4 * KINDS;
const RECORD = DRAINS + 1;

export interface BusyRegister {
  readonly reason: string;
  /** Positions, from the block of the access to the point asked about. */
  readonly path: readonly number[];
}

export class ScalarAccesses {
  readonly #graph: Graph;
  readonly #named: NamedRegisters;
  readonly #records: BlockRecords;
  /** By register and kind, the blocks at whose end it has been found quiet. */
  readonly #quiet = new PagedMarks(KINDS * FIRST_VGPR);
  readonly #frontier = new Frontier();
  /** The record of the part of a block before `#headEnd`. */
  readonly #head = new Int32Array(RECORD);
  #headEnd = 0;

  constructor(graph: Graph, named: NamedRegisters) {
    this.#graph = graph;
    this.#named = named;
    this.#records = new BlockRecords(
      graph.count,
      RECORD,
      (block, record) => this.#summarise(graph.first(block), graph.last(block) + 1, this.#records.words, record),
    );
  }

  /** Nothing may be asked afterwards. */
  release(): void {
    release(this.#records.words);
  }

  find(register: number, at: number): BusyRegister | undefined {
    const start = this.#graph.blockOf(at);
    if (this.#headEnd !== at) this.#summarise(this.#graph.first(start), this.#headEnd = at, this.#head.fill(0), 0);
    const { waitNames } = this.#graph.listing.rules;
    for (let kind = 0; kind < KINDS; kind++) {
      const { reason, wait } = HAZARDS[kind];
      const found = wait in waitNames ? this.#search(register, kind, start) : -1;
      if (found >= 0) {
        return { reason: `${reason}; it needs ${waitNames[wait]}`, path: this.#giveUp(register, kind, found, at) };
      }
    }
    return undefined;
  }

  /** The index in the frontier of a block where the register may be busy, or -1. */
  #search(register: number, kind: number, start: number): number {
    const graph = this.#graph;
    const frontier = this.#frontier;
    frontier.count = 0;
    frontier.add(start, -1);
    for (let index = 0; index < frontier.count; index++) {
      const block = frontier.items[index];
      const record = index === 0 ? 0 : this.#records.of(block);
      const sets = index === 0 ? this.#head : this.#records.words;
      if (includes(sets, record + BUSY + 4 * kind, register)) return index;
      if (sets[record + DRAINS] & 1 << kind) continue;
      const followsCall = graph.isFallenInto(block) && graph.facts[block - 1] & Block.Calls;
      // Nothing is handed to or from a function in SCC.
      const followsStranger = register !== SCC && (followsCall || graph.facts[block] & Block.StartsFunction);
      if (followsStranger && !(DRAINED_BY_JUMP & 1 << kind) && this.#named.hasScalar(register)) return index;
      if (graph.isFallenInto(block)) this.#visit(block - 1, register, kind, index);
      if (DRAINED_BY_JUMP & 1 << kind) continue;
      for (let jumper = graph.firstJumper(block); jumper >= 0; jumper = graph.nextJumper(jumper)) {
        this.#visit(jumper, register, kind, index);
      }
    }
    return -1;
  }

  #visit(block: number, register: number, kind: number, parent: number): void {
    if (DRAINED_BY_JUMP & 1 << kind && this.#graph.facts[block] & Block.Calls) return;
    if (this.#quiet.claim(KINDS * register + kind, block)) this.#frontier.add(block, parent);
  }

  #giveUp(register: number, kind: number, found: number, end: number): number[] {
    const graph = this.#graph;
    const frontier = this.#frontier;
    for (let index = 1; index < frontier.count; index++) {
      this.#quiet.release(KINDS * register + kind, frontier.items[index]);
    }
    const path = frontier.pathTo(found).reverse().map((block) => graph.first(block));
    const limit = found === 0 ? end : graph.last(frontier.items[found]) + 1;
    const sets = new Int32Array(RECORD);
    for (let at = path[0]; at < limit; at = graph.listing.next(at)) {
      this.#summarise(at, at + 1, sets.fill(0), 0);
      if (includes(sets, BUSY + 4 * kind, register)) path[0] = at;
    }
    return path.at(-1) === end ? path : [...path, end];
  }

  #summarise(from: number, end: number, sets: Int32Array, record: number): void {
    const { isa, marks, encodingAt, encodings, table } = this.#graph.listing;
    const effects = table.scalarSets;
    /** The sets of the last VALU, if nothing has been drained since. Most VALUs name only EXEC. */
    let lastValu = -1;
    for (let at = from; at < end; at += marks[at] & Mark.Length) {
      const id = this.#graph.listing.id(at);
      const traits = isa.traits[id];
      const drains = encodings.drains[encodingAt[at]];
      const start = table.scalarStarts[encodingAt[at]];
      if (drains !== 0) lastValu = -1;
      for (let kind = 0; drains !== 0 && kind < KINDS; kind++) {
        if (drains & HAZARDS[kind].drains) drain(sets, record, kind);
      }
      // Prefetches and tensor copies are never replayed. Added arithmetic on scratch is ordered like compiled code.
      if (PREFETCHES[isa.roles[id]]) continue;
      if (!(traits & (Trait.LateScalarWrite | Trait.Smem | Trait.Vmem | Trait.Valu))) continue;
      if (marks[at] & Mark.Added && (traits & (Trait.Valu | Trait.Matrix)) === Trait.Valu) continue;
      const reads = start + ScalarEffect.Reads;
      const writes = start + ScalarEffect.Writes;
      if (traits & Trait.LateScalarWrite) addBusy(sets, record, LATE_WRITE, effects, writes);
      if (traits & Trait.Smem) addBusy(sets, record, SCALAR_SOURCE, effects, reads);
      if (traits & Trait.Vmem) addBusy(sets, record, VECTOR_SOURCE, effects, reads);
      if (!(traits & Trait.Valu) || start === lastValu) continue;
      lastValu = start;
      addBusy(sets, record, VALU_ACCESS, effects, reads);
      addBusy(sets, record, VALU_ACCESS, effects, writes);
    }
  }
}

function addBusy(sets: Int32Array, record: number, kind: number, effects: Int32Array, set: number): void {
  for (let word = 0; word < 4; word++) sets[record + BUSY + 4 * kind + word] |= effects[set + word];
}

function drain(sets: Int32Array, record: number, kind: number): void {
  for (let word = 0; word < 4; word++) sets[record + BUSY + 4 * kind + word] = 0;
  sets[record + DRAINS] |= 1 << kind;
}
