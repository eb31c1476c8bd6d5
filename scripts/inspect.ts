/**
 * `hotswap inspect`: what a code object is, for any AMDGPU processor.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { type Provenance, provenanceOf } from "../lib/object/provenance.ts";
import { readCodeObject, sectionAt } from "../lib/object/read.ts";
import type { CodeObject } from "../lib/object/types.ts";
import { lastAtOrBelow } from "../lib/support/search.ts";
import { counted, hex, printable } from "../lib/support/text.ts";
import { visitObjects } from "../lib/batch/visit.ts";
import { listInputs } from "../lib/batch/walk.ts";
import { type Place, placeName } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { table } from "./_cli/table.ts";

const EXAMPLES = examples(
  ["hotswap inspect libfoo.so", "Every code object in a library"],
  ["hotswap inspect lib --json | jq -r '.kernels[]? | select(.sgprCount > 100) | .name'", "Kernels short of SGPRs"],
);

export function command(): CommandUnknownOpts {
  return new Command("inspect")
    .description("Show the target, kernels, registers and sizes of code objects, for any AMDGPU processor.")
    .argument("<in...>", "code objects, containers of them, folders, or - for standard input")
    .option("--json", "print one line of JSON for each object, with each kernel's arguments too")
    .addHelpText("after", EXAMPLES)
    .action(async (inputs, { json }) => {
      await visitObjects(await listInputs(inputs), {
        wants: () => true,
        visit: (place, bytes) => (json ? printJson : show)(describe(place, readCodeObject(bytes))),
        passOver(place, { status, reason }) {
          if (!json && status === "copied") print(printable(`${placeName(place)}: ${reason}`));
        },
      });
    });
}

function describe(place: Place, object: CodeObject) {
  const sizeAt = codeSizes(object);
  return {
    ...place,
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

function show(object: ReturnType<typeof describe>): void {
  const { kernels, provenance } = object;
  print(printable(`${placeName(object)}: ${object.target}, code object version ${object.version}`));
  print(`  ${object.size} bytes, ${object.codeSize} of them code; ${counted(kernels.length, "kernel")}`);
  if (provenance !== undefined) {
    print(printable(`  Rewritten by the recipe ${provenance.recipe} from SHA-256 ${provenance.sourceHash}`));
  }
  if (kernels.length === 0) return;
  const rows = kernels.map((kernel) => [
    hex(kernel.address),
    kernel.size,
    kernel.sgprCount ?? "?",
    kernel.vgprCount ?? kernel.allocatedVgprs,
    kernel.ldsBytes,
    kernel.usesDynamicStack ? `${kernel.scratchBytes}+` : kernel.scratchBytes,
    kernel.kernargBytes,
    kernel.waveSize,
    printable(kernel.revision ?? "-"),
    printable(kernel.name),
  ]);
  const heading = ["address", "bytes", "SGPRs", "VGPRs", "LDS", "scratch", "kernarg", "wave", "revision", "kernel"];
  for (const line of table([heading, ...rows], "  ")) print(line);
}

if (import.meta.main) await runAlone(command);
