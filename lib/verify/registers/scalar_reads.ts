/**
 * Searches forward from a point for an instruction that can see the value a scalar register has there.
 *
 * A search that finds nothing has shown every block it entered to be safe for that register, and no later search
 * enters them again. So all searches together visit a block once per register.
 *
 * @module
 */

import { ScalarEffect } from "../../isa/types.ts";
import { release } from "../../support/release.ts";
import { FIRST_VGPR } from "../passes.ts";
import { Block, type Graph, SHOWS_EVERYTHING } from "../program/graph.ts";
import { Mark } from "../program/listing.ts";
import { includes } from "../program/operands.ts";
import { VectorMode } from "../program/rules.ts";
import { modesActingOn } from "../program/vector_modes.ts";
import type { NamedRegisters } from "./named.ts";
import { BlockRecords, Frontier } from "./search.ts";

/** A block's record: the registers that it reads before it overwrites them, those it overwrites, those found safe. */
const READS = 0;
const KILLS = 4;
const SAFE = 8;
const RECORD = 12;

export class ScalarReads {
  readonly #graph: Graph;
  readonly #named: NamedRegisters;
  readonly #preserved: ReadonlyMap<number, readonly number[]>;
  readonly #records: BlockRecords;
  readonly #effects = new Int32Array(ScalarEffect.Length);
  readonly #frontier = new Frontier();
  /** The record of the rest of a block, from `#restFrom` on. */
  readonly #rest = new Int32Array(RECORD);
  #restFrom = 0;

  constructor(graph: Graph, named: NamedRegisters, preserved: ReadonlyMap<number, readonly number[]>) {
    this.#graph = graph;
    this.#named = named;
    this.#preserved = preserved;
    this.#records = new BlockRecords(
      graph.count,
      RECORD,
      (block, record) => this.#summarise(graph.first(block), block, this.#records.words, record),
    );
  }

  /** Nothing may be asked afterwards. */
  release(): void {
    release(this.#records.words);
  }

  /** The positions on a path from `from` to a reader, or to a call or return; undefined if there is none. */
  find(register: number, from: number): number[] | undefined {
    const graph = this.#graph;
    const frontier = this.#frontier;
    const start = graph.blockOf(from);
    if (this.#restFrom !== from) this.#summarise(this.#restFrom = from, start, this.#rest.fill(0), 0);
    frontier.count = 0;
    frontier.add(start, -1);
    for (let index = 0; index < frontier.count; index++) {
      const block = frontier.items[index];
      const record = index === 0 ? 0 : this.#records.of(block);
      const sets = index === 0 ? this.#rest : this.#records.words;
      const isRead = includes(sets, record + READS, register);
      if (!isRead && includes(sets, record + KILLS, register)) continue;
      if (isRead || (graph.facts[block] & SHOWS_EVERYTHING && this.#named.hasScalar(register))) {
        return this.#giveUp(register, from, index);
      }
      if (graph.facts[block] & Block.Falls) this.#visit(block + 1, register, index);
      if (graph.taken[block] >= 0) this.#visit(graph.taken[block], register, index);
    }
    return undefined;
  }

  #visit(block: number, register: number, parent: number): void {
    const word = this.#records.of(block) + SAFE + (register >> 5);
    if (this.#records.words[word] & 1 << register) return;
    this.#records.words[word] |= 1 << register;
    this.#frontier.add(block, parent);
  }

  #giveUp(register: number, from: number, found: number): number[] {
    const graph = this.#graph;
    const frontier = this.#frontier;
    for (let index = 1; index < frontier.count; index++) {
      this.#records.words[this.#records.of(frontier.items[index]) + SAFE + (register >> 5)] &= ~(1 << register);
    }
    const path = frontier.pathTo(found).map((block, index) => index === 0 ? from : graph.first(block));
    let at = path.at(-1)!;
    for (; at < graph.last(frontier.items[found]); at = graph.listing.next(at)) {
      if (includes(this.#effectsAt(at), ScalarEffect.Reads, register)) break;
    }
    return at === path.at(-1) ? path : [...path, at];
  }

  #summarise(from: number, block: number, sets: Int32Array, record: number): void {
    const { marks } = this.#graph.listing;
    for (let at = from, last = this.#graph.last(block); at <= last; at += marks[at] & Mark.Length) {
      const effects = this.#effectsAt(at);
      for (let word = 0; word < 4; word++) {
        sets[record + READS + word] |= effects[ScalarEffect.Reads + word] & ~sets[record + KILLS + word];
        sets[record + KILLS + word] |= effects[ScalarEffect.Kills + word];
      }
    }
  }

  #effectsAt(at: number): Int32Array {
    const { isa, table, encodingAt, marks } = this.#graph.listing;
    const effects = this.#effects;
    const start = table.scalarStarts[encodingAt[at]];
    for (let word = 0; word < ScalarEffect.Length; word++) effects[word] = table.scalarSets[start + word];
    if (modesActingOn(this.#graph, at, isa.traits[this.#graph.listing.id(at)]) & VectorMode.Skipped) {
      effects.fill(0, ScalarEffect.Kills);
    }
    if (!(marks[at] & Mark.Preserves)) return effects;
    for (const register of this.#preserved.get(at)!) {
      if (register >= FIRST_VGPR) continue;
      effects[ScalarEffect.Reads + (register >> 5)] &= ~(1 << register);
      effects[ScalarEffect.Kills + (register >> 5)] &= ~(1 << register);
    }
    return effects;
  }
}
