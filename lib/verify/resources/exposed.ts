/**
 * Finds the code that a kernel of another object may run.
 *
 * @module
 */

import { Block, type Graph } from "../program/graph.ts";
import { Entry, EntryKind } from "../program/listing.ts";
import { Reach } from "../program/reach.ts";
import { functionAround } from "../program/regions.ts";

/** Clang makes a callable copy of each OpenCL kernel. Only the static linker has a use for its symbol. */
export function isKernelCopy(name: string): boolean {
  return name.startsWith("__clang_ocl_kern_imp_");
}

/** By block, 1 if a global symbol or a pointer to a function leads to it. */
export function findExposed(graph: Graph): Uint8Array {
  const { facts, listing: { code, entries, pieces, storedTargets } } = graph;
  const starts = code.object.symbols
    .filter(({ name, isGlobal, kind, section }) =>
      isGlobal && kind !== "object" && section !== 0 && !isKernelCopy(name)
    )
    .map(({ address }) => code.position(address));
  for (let row = 0; row < entries.count; row++) {
    const kind = entries.get(row, Entry.Kind);
    const at = entries.get(row, Entry.At);
    if (kind === EntryKind.Table || kind === EntryKind.Pointer || storedTargets.has(pieces.originOf(at))) {
      starts.push(at);
    }
  }
  const blocks = starts.filter((at) => graph.listing.has(at)).map((at) => graph.blockOf(at))
    .filter((block) => (facts[block] & (Block.StartsFunction | Block.StartsKernel)) === Block.StartsFunction);
  if (blocks.length === 0) return new Uint8Array(graph.count);

  // A pointer into a kernel's own code is to a label, unless a symbol says that a function starts there.
  const inKernels = kernelBlocks(graph);
  const named = new Set(code.functions.map(({ address }) => code.position(address)));
  const functions = blocks.filter((block) => !inKernels.has(block) || named.has(graph.first(block)));
  // A function that ends in a trap only seems to run on into the kernel after it.
  return new Reach(graph).from(functions, Block.StartsKernel);
}

function kernelBlocks(graph: Graph): Set<number> {
  const blocks = new Set<number>();
  graph.facts.forEach((facts, start) => {
    if (!(facts & Block.StartsKernel) || blocks.has(start)) return;
    for (const block of functionAround(graph, start)) blocks.add(block);
  });
  return blocks;
}
