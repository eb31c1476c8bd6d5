/**
 * Makes the object that LLVM built from raised IR a drop-in for its source, and checks that it is one.
 *
 * @module
 */

import { readCodeObject } from "../object/read.ts";
import type { CodeObject, Kernel, KernelChanges } from "../object/types.ts";
import { writeCodeObject } from "../object/write.ts";
import { DataImage } from "./data.ts";
import { namedBarriers } from "./entry.ts";
import type { RaiseFailure } from "./failure.ts";
import type { Profile } from "./profile.ts";

export type Finished =
  | { readonly ok: true; readonly bytes: Uint8Array; readonly kernels: readonly string[] }
  | { readonly ok: false; readonly failures: readonly RaiseFailure[] };

/** The keys of a kernel's metadata that describe its machine code. All others are the source's. */
// deno-fmt-ignore
const KEYS_OF_THE_BUILD = [
  ".symbol", ".wavefront_size", ".sgpr_count", ".vgpr_count", ".agpr_count", ".sgpr_spill_count", ".vgpr_spill_count",
  ".group_segment_fixed_size", ".private_segment_fixed_size", ".uses_dynamic_stack", ".workgroup_processor_mode",
  ".max_flat_workgroup_size", ".gfx1250_revision",
];

/** A dynamic stack holds the source's fixed frame too, above the output's own. */
function scratchNeeded(before: Kernel, after: Kernel): number {
  const { usesDynamicStack, scratchBytes } = before.descriptor;
  return after.descriptor.scratchBytes + (usesDynamicStack ? scratchBytes : 0);
}

function mismatchOf(before: Kernel, after: Kernel | undefined, profile: Profile): string | undefined {
  if (after === undefined) return "the output lacks it";
  const old = before.descriptor, built = after.descriptor;
  const hidden = after.arguments.find(({ kind }) => kind.startsWith("hidden_"));
  if (hidden) return `LLVM added the argument ${hidden.kind}`;
  // LLVM rounds the segment up to whole dwords.
  if (Math.ceil(built.kernargBytes / 4) !== Math.ceil(old.kernargBytes / 4)) {
    return `it takes ${built.kernargBytes} bytes of arguments, not ${old.kernargBytes}`;
  }
  if (built.ldsBytes !== old.ldsBytes) return `it has ${built.ldsBytes} bytes of LDS, not ${old.ldsBytes}`;
  if (profile.isGfx1250 && namedBarriers(after) !== namedBarriers(before)) {
    return `it has ${namedBarriers(after)} named barriers, not ${namedBarriers(before)}`;
  }
  if (built.waveSize !== profile.waveSize) return `it is wave${built.waveSize}`;
  if (built.usesDynamicStack && !old.usesDynamicStack) return "it needs a dynamic stack, which its source does not";
  const scratch = scratchNeeded(before, after);
  if (scratch > profile.scratchLimit) {
    return `it needs ${scratch} bytes of scratch, over the ${profile.scratchLimit} of a lane`;
  }
}

/** Checks the kernels named, then gives them their source's metadata, so that the same launch works. */
export function finishObject(
  source: CodeObject,
  linked: Uint8Array,
  names: readonly string[],
  profile: Profile,
): Finished {
  const output = readCodeObject(linked), wanted = new Set(names);
  const built = new Map(output.kernels.map((kernel) => [kernel.name, kernel]));
  const failures: RaiseFailure[] = [];
  const fail = (detail: string, kernel?: string): void => {
    failures.push({ reason: "output-mismatch", detail, kernel, source: source.processor, target: profile.name });
  };
  if (output.processor !== profile.processor) fail(`the output is for ${output.processor}`);
  const exported = new Map(output.symbols.filter(({ isGlobal }) => isGlobal).map(({ name, size }) => [name, size]));
  for (const { name, size } of new DataImage(source).variables()) {
    if (exported.get(name) !== size) fail(`the output lacks the variable ${name} of ${size} bytes`);
  }

  const except = profile.isGfx1250 ? KEYS_OF_THE_BUILD : [...KEYS_OF_THE_BUILD, ".cluster_dims"];
  const changes = new Map<Kernel, KernelChanges>();
  for (const kernel of source.kernels.filter(({ name }) => wanted.has(name))) {
    const after = built.get(kernel.name), mismatch = mismatchOf(kernel, after, profile);
    if (mismatch !== undefined) fail(mismatch, kernel.name);
    else {changes.set(after!, {
        metadataFrom: { object: source, kernel, except },
        scratchBytes: scratchNeeded(kernel, after!),
      });}
  }
  if (failures.length > 0) return { ok: false, failures };
  const metadataFrom = { object: source, except: ["amdhsa.target", "amdhsa.version"] };
  return { ok: true, bytes: writeCodeObject(output, { kernels: changes, metadataFrom }).bytes, kernels: names };
}
