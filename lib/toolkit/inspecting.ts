/**
 * What a code object is, for any AMDGPU processor, and for those that hotswap knows, what its kernels cost.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import { type CostOrProblem, kernelCost } from "../explain/resources.ts";
import { type Provenance, provenanceOf } from "../object/provenance.ts";
import { readCodeObject, sectionAt } from "../object/read.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { Occupancy } from "../target/occupancy.ts";
import { kernelOccupancy } from "../target/targets.ts";
import { checkOptions } from "./options.ts";
import { type FileSource, readOneObject } from "./sources.ts";

export type { Cost, FunctionCost, LoopCost } from "../analysis/cost.ts";
export type { KernelArgument } from "../object/types.ts";
export type { Occupancy, OccupancyLimit } from "../target/occupancy.ts";

export interface InspectOptions {
  /** Only these kernels: a name or a glob, as `namesMatching` takes. There may be none. */
  readonly kernel?: string;
  /** Whether to read the kernels' code, for their `cost`. That is the default, and takes most of the time. */
  readonly code?: boolean;
}

/** From the kernel's descriptor and its metadata, and from its code if that was read. */
export interface KernelDescription extends
  CostOrProblem,
  Omit<Kernel, "entry" | "descriptor">,
  Pick<
    Kernel["descriptor"],
    "waveSize" | "allocatedVgprs" | "ldsBytes" | "scratchBytes" | "kernargBytes" | "usesDynamicStack"
  > {
  readonly address: number;
  readonly size: number;
  /** Undefined unless the processor is one of `PROCESSORS`. */
  readonly occupancy: Occupancy | undefined;
}

export interface ObjectDescription extends Place, Pick<CodeObject, "processor" | "target" | "version"> {
  readonly size: number;
  readonly codeSize: number;
  /** If hotswap made it. */
  readonly provenance: Omit<Provenance, "map"> | undefined;
  /** Of the whole object. */
  readonly kernelCount: number;
  readonly kernels: readonly KernelDescription[];
}

/**
 * What `hotswap inspect --json` prints for one code object.
 *
 * ```ts
 * import { inspect } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const [{ occupancy, cost, vgprCount }] = inspect("fixtures/kernels/lds.O2.co", { kernel: "tiled_*" }).kernels;
 * assert.equal(occupancy!.waves, 16);
 * assert.ok(cost!.liveVgprs <= vgprCount! && cost!.loops[0].mix.lds > 0);
 * ```
 */
export function inspect(source: FileSource, options: InspectOptions = {}): ObjectDescription {
  checkOptions(options, ["kernel", "code"]);
  const { path, member, bytes } = readOneObject(source);
  const object = readCodeObject(bytes);
  const sizeAt = codeSizes(object);
  const names = object.kernels.map(({ name }) => name);
  const picked = new Set(options.kernel === undefined ? names : namesMatching(options.kernel, names));
  return {
    path,
    member,
    processor: object.processor,
    target: object.target,
    version: object.version,
    size: object.bytes.length,
    codeSize: object.codeSections.reduce((sum, { size }) => sum + size, 0),
    provenance: withoutMap(provenanceOf(object)),
    kernelCount: names.length,
    kernels: object.kernels.filter(({ name }) => picked.has(name)).map((kernel) => {
      const { name, entry, descriptor, ...metadata } = kernel;
      return {
        name,
        address: entry,
        size: sizeAt(entry),
        waveSize: descriptor.waveSize,
        allocatedVgprs: descriptor.allocatedVgprs,
        ldsBytes: descriptor.ldsBytes,
        scratchBytes: descriptor.scratchBytes,
        kernargBytes: descriptor.kernargBytes,
        usesDynamicStack: descriptor.usesDynamicStack,
        ...metadata,
        occupancy: kernelOccupancy(object, kernel),
        ...options.code === false ? {} : kernelCost(object, kernel),
      };
    }),
  };
}

function withoutMap(provenance: Provenance | undefined): Omit<Provenance, "map"> | undefined {
  if (provenance === undefined) return undefined;
  const { map: _, ...description } = provenance;
  return description;
}

/** Hand-written kernels often have symbols of size zero; those reach to the next function, or their section's end. */
function codeSizes(object: CodeObject): (entry: number) => number {
  const functions = object.symbols.filter(({ kind }) => kind === "function");
  const declared = new Map(functions.filter(({ size }) => size > 0).map(({ address, size }) => [address, size]));
  const starts = [...functions.map(({ address }) => address), ...object.kernels.map(({ entry }) => entry)]
    .sort((a, b) => a - b);
  return (entry) => {
    const { address, size } = sectionAt(object, entry)!;
    const next = starts[lastAtOrBelow(starts.length, (n) => starts[n], entry) + 1] ?? Infinity;
    return declared.get(entry) ?? Math.min(next, address + size) - entry;
  };
}
