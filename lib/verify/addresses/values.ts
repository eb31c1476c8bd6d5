/**
 * The new code as the searches for addresses see it: the data flow of each instruction, and the calls whose target the
 * walk found.
 *
 * @module
 */

import { type DataFlow, dataFlow, mayTouch } from "../../isa/data_flow.ts";
import { BankSlot } from "../../isa/registers.ts";
import { Flow } from "../../isa/types.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Edge, Entry, EntryKind, type Listing, Mark } from "../program/listing.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { modesActingOn } from "../program/vector_modes.ts";

/** Some lanes of a register or of a word of the stack frame. */
export interface Lanes {
  readonly place: number;
  readonly lanes: number;
}

/** Calls, entries and returns are named by their blocks. */
export class Values {
  readonly listing: Listing;
  /** By call, the entries that it is known to go to; by entry, those calls. */
  readonly callees: Map<number, number[]> = new Map();
  readonly callers: Map<number, number[]> = new Map();
  /** The entries that relocations name. */
  readonly tabled: number[] = [];
  readonly #bodies = new Map<number, readonly number[]>();

  constructor(readonly graph: Graph) {
    const { calls, entries } = this.listing = graph.listing;
    const link = (map: Map<number, number[]>, from: number, to: number): void => {
      if (!map.get(from)?.push(to)) map.set(from, [to]);
    };
    for (let row = 0; row < calls.count; row++) {
      if (!this.listing.has(calls.get(row, Edge.To))) continue;
      const [call, entry] = [graph.blockOf(calls.get(row, Edge.From)), graph.blockOf(calls.get(row, Edge.To))];
      link(this.callees, call, entry);
      link(this.callers, entry, call);
    }
    for (let row = 0; row < entries.count; row++) {
      const at = entries.get(row, Entry.At);
      if (entries.get(row, Entry.Kind) === EntryKind.Table && this.listing.has(at)) this.tabled.push(graph.blockOf(at));
    }
  }

  /** Undefined if the instruction does not name the place. */
  flowThrough(at: number, place: number): DataFlow | undefined {
    const { table, encodingAt, code: { words } } = this.listing;
    return mayTouch(table, encodingAt[at], words, at, place) ? this.flowAt(at) : undefined;
  }

  flowAt(at: number): DataFlow {
    const { isa, code } = this.listing;
    const id = this.listing.id(at);
    let mode: number | undefined;
    const bankOf = (slot: BankSlot): number =>
      slot === BankSlot.None ? 0 : (mode ??= this.graph.modeAt(at)) >> 2 * slot & 3;
    const flow = dataFlow(isa, id, code.words, at, bankOf, agprBaseIn(this.graph, this.graph.blockOf(at)));
    if (modesActingOn(this.graph, at, isa.traits[id]) === 0) return flow;
    return { ...flow, writes: flow.writes.map((write) => ({ ...write, kills: 0, constant: undefined })) };
  }

  /** The position after a block's last instruction. */
  end(block: number): number {
    return this.listing.next(this.graph.last(block));
  }

  /** A chain of islands may have hundreds of hops. They touch no register, so this gives where the chain ends. */
  successors(block: number): number[] {
    const { facts, taken } = this.graph;
    let target = taken[block];
    while (target >= 0 && this.#isHop(target)) target = taken[target];
    return [facts[block] & Block.Falls ? block + 1 : -1, target].filter((next) => next >= 0);
  }

  /** Of a chain of hops that nothing else joins, it gives only the first. */
  predecessors(block: number): number[] {
    const { graph } = this;
    const found = graph.isFallenInto(block) ? [block - 1] : [];
    for (let jumper = graph.firstJumper(block); jumper >= 0; jumper = graph.nextJumper(jumper)) {
      let first = jumper;
      while (this.#followsOneHop(first)) first = graph.firstJumper(first);
      found.push(first);
    }
    return found;
  }

  /** Whether a block is one branch of a route, and no entry. The walk has shown that routes do not go round. */
  #isHop(block: number): boolean {
    const { graph, listing, listing: { marks, isa } } = this;
    const at = graph.first(block);
    return (marks[at] & Mark.Route) !== 0 && isa.flow[listing.id(at)] === Flow.Branch && graph.facts[block] === 0;
  }

  #followsOneHop(block: number): boolean {
    const { graph } = this;
    if (!this.#isHop(block) || graph.isFallenInto(block)) return false;
    const jumper = graph.firstJumper(block);
    return jumper >= 0 && graph.nextJumper(jumper) < 0 && this.#isHop(jumper);
  }

  /** The returns that an entry leads to. */
  exitsOf(entry: number): readonly number[] {
    let exits = this.#bodies.get(entry);
    if (exits !== undefined) return exits;
    const body = new Set([entry]);
    for (const block of body) for (const next of this.successors(block)) body.add(next);
    this.#bodies.set(entry, exits = [...body].filter((block) => this.graph.facts[block] & Block.Leaves));
    return exits;
  }
}

/** Records lanes under a key, and gives those that were not there. */
export function unseenLanes(seen: Map<string, number>, key: string, lanes: number): number {
  const known = seen.get(key) ?? 0;
  seen.set(key, known | lanes);
  return lanes & ~known;
}
