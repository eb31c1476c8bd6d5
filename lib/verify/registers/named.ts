/**
 * The registers that the source's reachable instructions name. A callee, a caller or a trap handler may hold anything
 * in those, and nothing in the others.
 *
 * @module
 */

import type { EncodingTable } from "../../isa/encodings.ts";
import { BANK_SIZE, BankSlot, VCC_LO, VGPR_LIMIT } from "../../isa/registers.ts";
import { effectCount, effectSlot, Trait } from "../../isa/types.ts";
import { modeAfter, physical, UNKNOWN_BANK } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import { Mark, REPLACED, Site } from "../program/listing.ts";
import { namedBySource, namedIn } from "../program/named_anywhere.ts";
import { includes } from "../program/operands.ts";
import { VectorMode } from "../program/rules.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { modesActingOn } from "../program/vector_modes.ts";

type Visit = (block: number, encoding: number, mode: number, at: number) => void;

export class NamedRegisters {
  readonly #graph: Graph;
  #scalarSet: Int32Array | undefined;
  #vectorSet: Uint8Array | undefined;

  constructor(graph: Graph) {
    this.#graph = graph;
  }

  hasScalar(register: number): boolean {
    return includes(this.#scalarSet ??= namedBySource(this.#graph).scalars, 0, register);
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
    const { table, isa } = this.#graph.listing;
    this.#eachInstruction((block, encoding) => {
      for (let word = 0; word < 4; word++) {
        const bits = namedBy(table, encoding, word) & (word === 3 ? (1 << isa.registers.sgprCount) - 1 : -1);
        if (bits !== 0) counts[block] = Math.max(counts[block], 32 * word + 32 - Math.clz32(bits));
      }
    });
    return counts;
  }

  /** By block, 1 if it names VCC. */
  vccUses(): Uint32Array {
    const uses = new Uint32Array(this.#graph.count);
    const { table } = this.#graph.listing;
    this.#eachInstruction((block, encoding) =>
      uses[block] |= Number((namedBy(table, encoding, VCC_LO >> 5) & 3 << VCC_LO) !== 0)
    );
    return uses;
  }

  /** By block, one more than the highest VGPR named. */
  vgprCounts(): Uint32Array {
    const counts = new Uint32Array(this.#graph.count);
    this.#eachVgprRange((block, _, end, isAgpr) => counts[block] = Math.max(counts[block], isAgpr ? 0 : end), 0);
    return counts;
  }

  /** An index may reach the first `indexed` VGPRs. An AGPR is given in both its numberings, for callers that differ. */
  #eachVgprRange(visit: (block: number, first: number, end: number, isAgpr?: boolean) => void, indexed: number): void {
    const graph = this.#graph;
    const { isa, table } = graph.listing;
    this.#eachInstruction((block, encoding, mode, at) => {
      const isIndexed = (modesActingOn(graph, at, isa.traits[table.ids[encoding]]) & VectorMode.Indexed) !== 0;
      if (isa.traits[table.ids[encoding]] & Trait.IndexedVgpr) visit(block, 0, indexed);
      for (let index = table.vectorStarts[encoding]; index < table.vectorStarts[encoding + 1]; index++) {
        const first = physical(table.vectorEffects[index], mode);
        const count = effectCount(table.vectorEffects[index]);
        if (effectSlot(table.vectorEffects[index]) === BankSlot.Accumulator) {
          const place = first - BANK_SIZE + agprBaseIn(graph, block);
          visit(block, first, first + count, true);
          visit(block, place, Math.max(place + count, isIndexed ? indexed : 0), true);
        } else if (first < UNKNOWN_BANK) visit(block, first, Math.max(first + count, isIndexed ? indexed : 0));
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
        if (!(marks[at] & (Mark.Added | Mark.Route))) visit(block, encodingAt[at], mode, at);
        mode = modeAfter(listing, mode, at);
      }
    }
    for (let site = 0; site < sites.count; site++) {
      if (sites.get(site, Site.Kept) !== REPLACED) continue;
      const start = sites.get(site, Site.Start);
      visit(graph.blockOf(start), listing.siteEncodings[site], graph.modeAt(start), start);
    }
  }
}

/** One word of the set of scalar registers that an encoding reads or writes. */
function namedBy({ scalarSets, scalarStarts }: EncodingTable, encoding: number, word: number): number {
  return namedIn(scalarSets, scalarStarts[encoding], word);
}
