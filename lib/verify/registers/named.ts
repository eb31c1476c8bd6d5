/**
 * The registers that the source's reachable instructions name. A callee, a caller or a trap handler may hold anything
 * in those, and nothing in the others.
 *
 * @module
 */

import { decodedId, effectCount, MAX_VECTOR_EFFECTS, ScalarEffect, Trait } from "../../isa/types.ts";
import { SGPR_LIMIT } from "../../isa/registers.ts";
import { modeAfterListed, physical, UNKNOWN_BANK, VGPR_COUNT } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import { Mark, REPLACED, Site } from "../program/listing.ts";
import { includes } from "../program/obligations.ts";
import { ScalarFilter } from "./scalar_filter.ts";

type Visit = (block: number, id: number, words: Uint32Array, at: number, mode: number) => void;

export class NamedRegisters {
  readonly #graph: Graph;
  readonly #scalars = new Int32Array(ScalarEffect.Length);
  readonly #vectors = new Int32Array(MAX_VECTOR_EFFECTS);
  #scalarSet: Int32Array | undefined;
  #vectorSet: Uint8Array | undefined;

  constructor(graph: Graph) {
    this.#graph = graph;
  }

  hasScalar(register: number): boolean {
    return includes(this.#scalarSet ??= this.#findScalars(), 0, register);
  }

  hasVgpr(register: number): boolean {
    if (this.#vectorSet === undefined) {
      const set = this.#vectorSet = new Uint8Array(UNKNOWN_BANK);
      const { kernels } = this.#graph.listing.old.object;
      const allocated = kernels.reduce((most, { descriptor }) => Math.max(most, descriptor.allocatedVgprs), 0);
      this.#eachVgprRange((_, first, end) => set.fill(1, first, end), allocated || VGPR_COUNT);
    }
    return this.#vectorSet[register] === 1;
  }

  /** By block, one more than the highest SGPR named. */
  sgprCounts(): Uint32Array {
    const counts = new Uint32Array(this.#graph.count);
    const sets = this.#scalars;
    this.#eachInstruction((block, id, words, at) => {
      this.#graph.listing.isa.scalarEffects(id, words, at, sets);
      for (let word = 0; word < 4; word++) {
        const bits = (sets[word] | sets[ScalarEffect.Writes + word]) & (word === 3 ? (1 << SGPR_LIMIT) - 1 : -1);
        if (bits !== 0) counts[block] = Math.max(counts[block], 32 * word + 32 - Math.clz32(bits));
      }
    });
    return counts;
  }

  /** By block, one more than the highest VGPR named. */
  vgprCounts(): Uint32Array {
    const counts = new Uint32Array(this.#graph.count);
    this.#eachVgprRange((block, _, end) => counts[block] = Math.max(counts[block], end), 0);
    return counts;
  }

  /** As `#eachInstruction` would, but most rewrites need this one, so it takes every short cut. */
  #findScalars(): Int32Array {
    const graph = this.#graph;
    const { isa, ids, marks, sites, code: { words }, old } = graph.listing;
    const filter = ScalarFilter.of(isa);
    const isMet = new Uint8Array(isa.opcodeCount);
    const named = new Int32Array(4);
    const sets = this.#scalars;
    const add = (id: number, words: Uint32Array, at: number): void => {
      if (isMet[id] === 1 && !filter.mayName(id, words, at)) return;
      isMet[id] = 1;
      isa.scalarEffects(id, words, at, sets);
      for (let word = 0; word < 4; word++) named[word] |= sets[word] | sets[ScalarEffect.Writes + word];
    };
    for (let block = 0; block < graph.count; block++) {
      for (let at = graph.first(block), last = graph.last(block); at <= last; at += marks[at] & Mark.Length) {
        if (!(marks[at] & (Mark.Added | Mark.Route))) add(ids[at], words, at);
      }
    }
    for (let site = 0; site < sites.count; site++) {
      const source = sites.get(site, Site.Source);
      if (sites.get(site, Site.Kept) === REPLACED) {
        add(decodedId(graph.listing.decodeSource(source)), old.words, source);
      }
    }
    return named;
  }

  /** An M0-indexed instruction counts as naming the first `indexed` VGPRs. */
  #eachVgprRange(visit: (block: number, first: number, end: number) => void, indexed: number): void {
    const { isa } = this.#graph.listing;
    this.#eachInstruction((block, id, words, at, mode) => {
      if (isa.traits[id] & Trait.IndexedVgpr) visit(block, 0, indexed);
      for (let index = isa.vectorEffects(id, words, at, this.#vectors) - 1; index >= 0; index--) {
        const first = physical(this.#vectors[index], mode);
        const count = effectCount(this.#vectors[index]);
        if (first < UNKNOWN_BANK) visit(block, first, first + count);
        else for (let bank = first & 0xff; bank < VGPR_COUNT; bank += 256) visit(block, bank, bank + count);
      }
    });
  }

  #eachInstruction(visit: Visit): void {
    const graph = this.#graph;
    const { listing } = graph;
    const { ids, marks, sites, code, old } = listing;
    for (let block = 0; block < graph.count; block++) {
      let mode = graph.modeOnEntry(block);
      for (let at = graph.first(block), last = graph.last(block); at <= last; at += marks[at] & Mark.Length) {
        if (!(marks[at] & (Mark.Added | Mark.Route))) visit(block, ids[at], code.words, at, mode);
        mode = modeAfterListed(listing, mode, at);
      }
    }
    for (let site = 0; site < sites.count; site++) {
      if (sites.get(site, Site.Kept) !== REPLACED) continue;
      const start = sites.get(site, Site.Start);
      const source = sites.get(site, Site.Source);
      visit(graph.blockOf(start), decodedId(listing.decodeSource(source)), old.words, source, graph.modeAt(start));
    }
  }
}
