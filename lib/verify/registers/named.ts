/**
 * The registers that the source's reachable instructions name. A callee, a caller or a trap handler may hold anything
 * in those, and nothing in the others.
 *
 * @module
 */

import type { EncodingTable } from "../../isa/encodings.ts";
import { BANK_SIZE, SGPR_LIMIT, VGPR_LIMIT } from "../../isa/registers.ts";
import { effectCount, ScalarEffect, Trait } from "../../isa/types.ts";
import { modeAfter, physical, UNKNOWN_BANK } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import { Mark, REPLACED, Site } from "../program/listing.ts";
import { includes } from "../program/operands.ts";

type Visit = (block: number, encoding: number, mode: number) => void;

export class NamedRegisters {
  readonly #graph: Graph;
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
      this.#eachVgprRange(
        (_, first, end) => set.fill(1, first, end),
        allocated || this.#graph.listing.isa.registers.vgprCount,
      );
    }
    return this.#vectorSet[register] === 1;
  }

  /** By block, one more than the highest SGPR named. */
  sgprCounts(): Uint32Array {
    const counts = new Uint32Array(this.#graph.count);
    const { table } = this.#graph.listing;
    this.#eachInstruction((block, encoding) => {
      for (let word = 0; word < 4; word++) {
        const bits = namedBy(table, encoding, word) & (word === 3 ? (1 << SGPR_LIMIT) - 1 : -1);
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

  #findScalars(): Int32Array {
    const graph = this.#graph;
    const { listing } = graph;
    const { table, sites } = listing;
    const named = new Int32Array(4);
    let last = 0;
    const add = (encoding: number): void => {
      if (table.scalarStarts[encoding] === last) return;
      last = table.scalarStarts[encoding];
      for (let word = 0; word < 4; word++) named[word] |= namedBy(table, encoding, word);
    };
    for (const encoding of graph.copied) add(encoding);
    for (let site = 0; site < sites.count; site++) {
      if (sites.get(site, Site.Kept) === REPLACED) add(listing.sourceEncoding(sites.get(site, Site.Source)));
    }
    return named;
  }

  /** An M0-indexed instruction counts as naming the first `indexed` VGPRs. */
  #eachVgprRange(visit: (block: number, first: number, end: number) => void, indexed: number): void {
    const { isa, table } = this.#graph.listing;
    this.#eachInstruction((block, encoding, mode) => {
      if (isa.traits[table.ids[encoding]] & Trait.IndexedVgpr) visit(block, 0, indexed);
      for (let index = table.vectorStarts[encoding]; index < table.vectorStarts[encoding + 1]; index++) {
        const first = physical(table.vectorEffects[index], mode);
        const count = effectCount(table.vectorEffects[index]);
        if (first < UNKNOWN_BANK) visit(block, first, first + count);
        else for (let bank = first % BANK_SIZE; bank < VGPR_LIMIT; bank += BANK_SIZE) visit(block, bank, bank + count);
      }
    });
  }

  #eachInstruction(visit: Visit): void {
    const graph = this.#graph;
    const { listing } = graph;
    const { encodingAt, marks, sites } = listing;
    for (let block = 0; block < graph.count; block++) {
      let mode = graph.modeOnEntry(block);
      for (let at = graph.first(block), last = graph.last(block); at <= last; at += marks[at] & Mark.Length) {
        if (!(marks[at] & (Mark.Added | Mark.Route))) visit(block, encodingAt[at], mode);
        mode = modeAfter(listing, mode, at);
      }
    }
    for (let site = 0; site < sites.count; site++) {
      if (sites.get(site, Site.Kept) !== REPLACED) continue;
      const start = sites.get(site, Site.Start);
      const source = sites.get(site, Site.Source);
      visit(graph.blockOf(start), listing.sourceEncoding(source), graph.modeAt(start));
    }
  }
}

/** One word of the set of scalar registers that an encoding reads or writes. */
function namedBy({ scalarSets, scalarStarts }: EncodingTable, encoding: number, word: number): number {
  const start = scalarStarts[encoding] + word;
  return scalarSets[start + ScalarEffect.Reads] | scalarSets[start + ScalarEffect.Writes];
}
