/**
 * What a code object is, for any AMDGPU processor. No instruction is decoded.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import { type Provenance, provenanceOf } from "../object/provenance.ts";
import { readCodeObject, sectionAt } from "../object/read.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { type FileSource, readOneObject } from "./sources.ts";

/** From the kernel's descriptor and its metadata. */
export interface KernelDescription extends
  Omit<Kernel, "entry" | "descriptor">,
  Pick<
    Kernel["descriptor"],
    "waveSize" | "allocatedVgprs" | "ldsBytes" | "scratchBytes" | "kernargBytes" | "usesDynamicStack"
  > {
  readonly address: number;
  readonly size: number;
}

export interface ObjectDescription extends Place, Pick<CodeObject, "processor" | "target" | "version"> {
  readonly size: number;
  readonly codeSize: number;
  /** If hotswap made it. */
  readonly provenance: Omit<Provenance, "map"> | undefined;
  readonly kernels: readonly KernelDescription[];
}

/** What `hotswap inspect --json` prints for one code object. */
export function inspect(source: FileSource): ObjectDescription {
  const { path, member, bytes } = readOneObject(source);
  const object = readCodeObject(bytes);
  const sizeAt = codeSizes(object);
  return {
    path,
    member,
    processor: object.processor,
    target: object.target,
    version: object.version,
    size: object.bytes.length,
    codeSize: object.codeSections.reduce((sum, { size }) => sum + size, 0),
    provenance: withoutMap(provenanceOf(object)),
    kernels: object.kernels.map(({ name, entry, descriptor, ...metadata }) => ({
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
    })),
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
