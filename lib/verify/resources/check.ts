/**
 * Checks that each kernel declares the registers and the private memory that the added code it can reach uses.
 *
 * @module
 */

import type { Kernel } from "../../object/types.ts";
import type { Graph } from "../program/graph.ts";
import type { KernelPair } from "../program/kernels.ts";
import { Need, type Obligations, Resource, SPILL_LIMIT } from "../program/obligations.ts";
import { Reach } from "../program/reach.ts";
import type { NamedRegisters } from "../registers/named.ts";
import { checkDivision } from "./agprs.ts";
import { ownedVgprs } from "./dynamic_vgprs.ts";
import { checkUnknownCallers } from "./unknown_callers.ts";

export function checkResources(
  graph: Graph,
  named: NamedRegisters,
  obligations: Obligations,
  kernels: readonly KernelPair[],
  ownCallers: boolean,
): void {
  const { listing } = graph;
  const { rules, findings } = listing;
  const { needs } = obligations;
  checkUnknownCallers(graph, named, obligations, ownCallers);
  const most = Object.values(Resource).map(() => 0);
  for (let row = 0; row < needs.count; row++) {
    most[needs.get(row, Need.Resource)] = Math.max(most[needs.get(row, Need.Resource)], needs.get(row, Need.Amount));
  }
  const reach = new Reach(graph);
  const memo = new Map<unknown, Uint32Array>();
  const reached = (key: unknown, values: () => Uint32Array, kernel: Kernel): number => {
    if (!memo.has(key)) memo.set(key, reach.greatest(values()));
    return Math.max(...listing.entriesOf(kernel).map((at) => memo.get(key)![graph.blockOf(at)]));
  };
  const needed = (resource: number, kernel: Kernel): number =>
    reached(resource, () => {
      const values = new Uint32Array(graph.count);
      for (let row = 0; row < needs.count; row++) {
        const block = graph.blockOf(needs.get(row, Need.At));
        if (needs.get(row, Need.Resource) === resource) {
          values[block] = Math.max(values[block], needs.get(row, Need.Amount));
        }
      }
      return values;
    }, kernel);
  const unownedVgprs = (): Uint32Array => {
    const values = new Uint32Array(graph.count);
    const ownedAt = ownedVgprs(graph);
    for (let row = 0; row < needs.count; row++) {
      const [resource, at, count] = [Need.Resource, Need.At, Need.Amount].map((column) => needs.get(row, column));
      if (resource === Resource.Vgprs && count > ownedAt(at)) values[graph.blockOf(at)] = count;
    }
    return values;
  };

  for (const { old, kernel } of kernels) {
    if (listing.entriesOf(kernel).length === 0) continue;
    checkDivision(graph, { old, kernel });
    const { descriptor, sgprCount, vgprCount } = kernel;
    const exceeds = (resource: number, limit: number | undefined): boolean =>
      limit !== undefined && most[resource] > limit && needed(resource, kernel) > limit;
    const fail = (message: string): void => findings.inKernel({ kind: "missing-resource" }, kernel.name, message);

    // Counts written by hand may be too low for the source itself, and the rewrite need not mend that.
    const sourceSgprs = (): number => reached("source SGPRs", () => named.sgprCounts(), kernel);
    const usesSgpr = (): string => `added code uses s${needed(Resource.Sgprs, kernel) - 1}`;
    const numbered = (descriptor.allocatedSgprs ?? Infinity) - (rules.sgprAllocation?.special ?? 0);
    const allocation = `a wave gets ${descriptor.allocatedSgprs} SGPRs, special ones included`;
    if (exceeds(Resource.Sgprs, numbered) && exceeds(Resource.Sgprs, sourceSgprs())) {
      fail(`${usesSgpr()}, and ${allocation}`);
    } else if (exceeds(Resource.Sgprs, sgprCount) && exceeds(Resource.Sgprs, sourceSgprs())) {
      fail(`${usesSgpr()}, and .sgpr_count is ${sgprCount}`);
    }
    if (
      numbered < Infinity && exceeds(Resource.Vcc, 0) && sourceSgprs() > numbered &&
      reached("source VCC", () => named.vccUses(), kernel) === 0
    ) fail(`added code uses vcc, the source uses s${sourceSgprs() - 1}, and ${allocation}`);
    if (exceeds(Resource.Vgprs, descriptor.allocatedVgprs)) {
      fail(
        `added code uses v${needed(Resource.Vgprs, kernel) - 1}, and a wave gets ${descriptor.allocatedVgprs} VGPRs`,
      );
    } else if (
      exceeds(Resource.Vgprs, vgprCount) &&
      exceeds(Resource.Vgprs, reached("source VGPRs", () => named.vgprCounts(), kernel))
    ) fail(`added code uses v${needed(Resource.Vgprs, kernel) - 1}, and .vgpr_count is ${vgprCount}`);

    const unowned = rules.hasDynamicVgprs(descriptor) ? reached("unowned VGPRs", unownedVgprs, kernel) : 0;
    if (unowned > 0) fail(`added code uses v${unowned - 1}, which a wave with dynamic VGPRs may not own there`);

    if (!exceeds(Resource.SpillDepth, 0)) continue;
    if (exceeds(Resource.SpillEnd, rules.hasPrivateMemory(descriptor) ? descriptor.scratchBytes : 0)) {
      fail(`a spill needs ${needed(Resource.SpillEnd, kernel)} bytes of private memory, more than the kernel asks for`);
    } else if (exceeds(Resource.SpillDepth, SPILL_LIMIT - old.descriptor.scratchBytes)) {
      fail(`a spill lies inside the kernel's own ${old.descriptor.scratchBytes} bytes of private memory`);
    } else if (descriptor.usesDynamicStack) fail("a spill lies where the kernel's stack may grow");
  }
}
