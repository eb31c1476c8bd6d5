/**
 * Checks that each kernel declares the registers and the private memory that the added code it can reach uses.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import type { Kernel } from "../object/types.ts";
import { Block, type Graph } from "./graph.ts";
import { EntryKind, Mark } from "./listing.ts";
import type { NamedRegisters } from "./named.ts";
import { type Obligations, Resource, SPILL_LIMIT } from "./obligations.ts";

export interface KernelPair {
  readonly old: Kernel;
  readonly kernel: Kernel;
}

const SCRATCH_ENABLED = 1;

export function checkResources(
  graph: Graph,
  named: NamedRegisters,
  { needs }: Obligations,
  kernels: readonly KernelPair[],
): void {
  const { code, ids, findings } = graph.listing;
  const most = [0, 0, 0, 0];
  for (let row = 0; row < needs.count; row++) {
    most[needs.get(row, 0)] = Math.max(most[needs.get(row, 0)], needs.get(row, 2));
  }
  const reach = new Reach(graph);
  const memo = new Map<unknown, Uint32Array>();
  const reached = (key: unknown, values: () => Uint32Array, { entry }: Kernel): number => {
    if (!memo.has(key)) memo.set(key, reach.greatest(values()));
    return memo.get(key)![graph.blockOf(code.position(entry))];
  };
  const needed = (resource: number, kernel: Kernel): number =>
    reached(resource, () => {
      const values = new Uint32Array(graph.count);
      for (let row = 0; row < needs.count; row++) {
        const block = graph.blockOf(needs.get(row, 1));
        if (needs.get(row, 0) === resource) values[block] = Math.max(values[block], needs.get(row, 2));
      }
      return values;
    }, kernel);

  for (const { old, kernel } of kernels) {
    if (ids[code.position(kernel.entry)] === 0) continue;
    const { descriptor, sgprCount, vgprCount } = kernel;
    const exceeds = (resource: number, limit: number | undefined): boolean =>
      limit !== undefined && most[resource] > limit && needed(resource, kernel) > limit;
    const fail = (message: string): void => findings.inKernel({ kind: "missing-resource" }, kernel.name, message);

    // Counts written by hand may be too low for the source itself, and the rewrite need not mend that.
    if (
      exceeds(Resource.Sgprs, sgprCount) &&
      exceeds(Resource.Sgprs, reached("source SGPRs", () => named.sgprCounts(), kernel))
    ) fail(`added code uses s${needed(Resource.Sgprs, kernel) - 1}, and .sgpr_count is ${sgprCount}`);
    if (exceeds(Resource.Vgprs, descriptor.allocatedVgprs)) {
      fail(
        `added code uses v${needed(Resource.Vgprs, kernel) - 1}, and a wave gets ${descriptor.allocatedVgprs} VGPRs`,
      );
    } else if (
      exceeds(Resource.Vgprs, vgprCount) &&
      exceeds(Resource.Vgprs, reached("source VGPRs", () => named.vgprCounts(), kernel))
    ) fail(`added code uses v${needed(Resource.Vgprs, kernel) - 1}, and .vgpr_count is ${vgprCount}`);

    if (!exceeds(Resource.SpillDepth, 0)) continue;
    if (exceeds(Resource.SpillEnd, descriptor.rsrc2 & SCRATCH_ENABLED ? descriptor.scratchBytes : 0)) {
      fail(`a spill needs ${needed(Resource.SpillEnd, kernel)} bytes of private memory, more than the kernel asks for`);
    } else if (exceeds(Resource.SpillDepth, SPILL_LIMIT - old.descriptor.scratchBytes)) {
      fail(`a spill lies inside the kernel's own ${old.descriptor.scratchBytes} bytes of private memory`);
    } else if (descriptor.usesDynamicStack) fail("a spill lies where the kernel's stack may grow");
  }
}

/** Which blocks lead to which, through calls and function pointers too. */
class Reach {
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

  #findLinks(): { referrers: Map<number, number[]>; inTables: Set<number>; throughTables: number[] } {
    const graph = this.#graph;
    const { references, entries, ids, marks, isa } = graph.listing;
    const referrers = new Map<number, number[]>();
    for (let row = 0; row < references.count; row++) {
      if (ids[references.get(row, 1)] === 0) continue;
      const target = graph.blockOf(references.get(row, 1));
      if (graph.facts[target] & Block.StartsKernel) continue;
      if (!referrers.has(target)) referrers.set(target, []);
      referrers.get(target)!.push(graph.blockOf(references.get(row, 0)));
    }
    const inTables = new Set<number>();
    for (let row = 0; row < entries.count; row++) {
      const at = entries.get(row, 0);
      if (entries.get(row, 1) === EntryKind.Table && ids[at] !== 0) inTables.add(graph.blockOf(at));
    }
    const throughTables: number[] = [];
    for (let block = 0; block < graph.count; block++) {
      const last = graph.last(block);
      if (isa.flow[ids[last]] === Flow.IndirectCall && !(marks[last] & Mark.Resolved)) throughTables.push(block);
    }
    return { referrers, inTables, throughTables };
  }
}
