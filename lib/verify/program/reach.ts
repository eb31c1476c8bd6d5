/**
 * Which blocks lead to which, through calls and function pointers too.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { Block, type Graph } from "./graph.ts";
import { Edge, Entry, EntryKind, Mark } from "./listing.ts";

export class Reach {
  readonly #graph: Graph;
  #links: { referrers: Map<number, number[]>; inTables: Set<number>; throughTables: number[] } | undefined;

  constructor(graph: Graph) {
    this.#graph = graph;
  }

  /** By block, the greatest of `values` over all the blocks that it leads to. */
  greatest(values: Uint32Array): Uint32Array {
    const graph = this.#graph;
    const { referrers, inTables, throughTables } = this.#links ??= this.#findLinks();
    const greatest = new Uint32Array(graph.count);
    const sources = new Uint32Array(graph.count).map((_, block) => block).filter((block) => values[block] > 0);
    let hasUsedTables = false;
    for (const source of sources.sort((a, b) => values[b] - values[a])) {
      const work = [source];
      for (let block; (block = work.pop()) !== undefined;) {
        if (greatest[block] !== 0) continue;
        greatest[block] = values[source];
        if (graph.isFallenInto(block)) work.push(block - 1);
        for (let jumper = graph.firstJumper(block); jumper >= 0; jumper = graph.nextJumper(jumper)) work.push(jumper);
        for (const referrer of referrers.get(block) ?? []) work.push(referrer);
        if (hasUsedTables || !inTables.has(block)) continue;
        hasUsedTables = true;
        for (const caller of throughTables) work.push(caller);
      }
    }
    return greatest;
  }

  /** Pairs of blocks, enough to connect each caller with all that it may call. */
  calls(): number[][] {
    const { referrers, inTables, throughTables } = this.#links ??= this.#findLinks();
    const direct = [...referrers].flatMap(([to, froms]) => froms.map((from) => [from, to]));
    const isReached = this.fromKernels();
    const indirect = throughTables.filter((block) => isReached[block]);
    if (indirect.length === 0 || inTables.size === 0) return direct;
    return direct.concat([...indirect, ...inTables].map((block) => [indirect[0], block]));
  }

  /** By block, 1 if some kernel leads to it. */
  fromKernels(): Uint8Array {
    const { facts } = this.#graph;
    return this.from([...facts.keys()].filter((block) => facts[block] & Block.StartsKernel));
  }

  /** By block, 1 if one of these leads to it, without running on into a block that has any of the `barred` facts. */
  from(starts: readonly number[], barred: number = 0): Uint8Array {
    const graph = this.#graph;
    const { referrers, inTables, throughTables } = this.#links ??= this.#findLinks();
    const referred = Map.groupBy(
      [...referrers].flatMap(([to, froms]) => froms.map((from) => ({ from, to }))),
      ({ from }) => from,
    );
    const usesTables = new Set(throughTables);
    const isReached = new Uint8Array(graph.count);
    const work = [...starts];
    for (let block; (block = work.pop()) !== undefined;) {
      if (isReached[block]) continue;
      isReached[block] = 1;
      if (graph.facts[block] & Block.Falls && !(graph.facts[block + 1] & barred)) work.push(block + 1);
      if (graph.taken[block] >= 0) work.push(graph.taken[block]);
      for (const { to } of referred.get(block) ?? []) work.push(to);
      if (!usesTables.has(block)) continue;
      usesTables.clear();
      for (const target of inTables) work.push(target);
    }
    return isReached;
  }

  #findLinks(): { referrers: Map<number, number[]>; inTables: Set<number>; throughTables: number[] } {
    const graph = this.#graph;
    const { references, entries, marks, isa } = graph.listing;
    const referrers = new Map<number, number[]>();
    for (let row = 0; row < references.count; row++) {
      if (!graph.listing.has(references.get(row, Edge.To))) continue;
      const target = graph.blockOf(references.get(row, Edge.To));
      if (graph.facts[target] & Block.StartsKernel) continue;
      if (!referrers.has(target)) referrers.set(target, []);
      referrers.get(target)!.push(graph.blockOf(references.get(row, Edge.From)));
    }
    const inTables = new Set<number>();
    for (let row = 0; row < entries.count; row++) {
      const at = entries.get(row, Entry.At);
      if (entries.get(row, Entry.Kind) === EntryKind.Table && graph.listing.has(at)) inTables.add(graph.blockOf(at));
    }
    const throughTables: number[] = [];
    for (let block = 0; block < graph.count; block++) {
      const last = graph.last(block);
      if (isa.flow[graph.listing.id(last)] === Flow.IndirectCall && !(marks[last] & Mark.Resolved)) {
        throughTables.push(block);
      }
    }
    return { referrers, inTables, throughTables };
  }
}
