/**
 * The metadata and the descriptors of a built object's kernels.
 *
 * @module
 */

import { encode } from "@msgpack/msgpack";
import { alignUp } from "../elf.ts";
import { ACCUM_GRANULE, generationOf, hasUnifiedVgprs, SGPR_GRANULE, targetOf, vgprGranule } from "../processor.ts";
import type { Output } from "./output.ts";
import { flagsOfSpec, type KernelSpec, type ObjectSpec, processorOfSpec } from "./spec.ts";

const DEFAULT_REGISTERS = 32;
const NAMED_VGPRS = 256;
/** In `rsrc2`: workgroup ID X, and two user SGPRs for the kernarg pointer. */
const USUAL_INPUTS = 0x84;
/** The bits that compilers set in `rsrc1`: always, from GFX10 on, and before it. */
const KEEPS_DENORMALS = 0x000f0000;
const ORDERED_AND_FAIR = 0xc0000000;
const IEEE_AND_CLAMP = 0x00a00000;

function waveSizeOf(spec: ObjectSpec): 32 | 64 {
  return spec.waveSize ?? (generationOf(processorOfSpec(spec)) >= 10 ? 32 : 64);
}

function argumentsOf(kernel: KernelSpec): { list: Record<string, unknown>[]; size: number } {
  let end = 0;
  const list = (kernel.arguments ?? []).map(({ name, size = 8, kind = "global_buffer", offset }) => {
    offset ??= alignUp(end, Math.min(size, 8) || 1);
    end = offset + size;
    const space = kind === "global_buffer" ? "global" : undefined;
    return { ".address_space": space, ".name": name, ".offset": offset, ".size": size, ".value_kind": kind };
  });
  return { list, size: kernel.kernargBytes ?? end };
}

function accumOffsetOf({ accumOffset, vgprCount }: KernelSpec): number {
  return accumOffset ?? Math.min(NAMED_VGPRS, alignUp(vgprCount ?? DEFAULT_REGISTERS, ACCUM_GRANULE));
}

export function metadataOf(spec: ObjectSpec): Uint8Array {
  const hasAgprs = hasUnifiedVgprs(processorOfSpec(spec));
  const orDefault = (value: number | null | undefined, fallback: number): number | undefined =>
    value === null ? undefined : value ?? fallback;
  const kernels = (spec.kernels ?? []).map((kernel) => {
    const { list, size } = argumentsOf(kernel);
    return {
      ".agpr_count": hasAgprs
        ? Math.max(0, (kernel.vgprCount ?? DEFAULT_REGISTERS) - accumOffsetOf(kernel))
        : undefined,
      ".args": list,
      ".cluster_dims": kernel.clusterDims,
      ".gfx1250_revision": kernel.revision,
      ".group_segment_fixed_size": kernel.ldsBytes ?? 0,
      ".kernarg_segment_align": 8,
      ".kernarg_segment_size": size,
      ".max_flat_workgroup_size": orDefault(kernel.maxWorkgroupSize, 256),
      ".name": kernel.name,
      ".private_segment_fixed_size": kernel.scratchBytes ?? 0,
      ".sgpr_count": orDefault(kernel.sgprCount, DEFAULT_REGISTERS),
      ".symbol": `${kernel.name}.kd`,
      ".uses_dynamic_stack": kernel.usesDynamicStack ?? false,
      ".vgpr_count": orDefault(kernel.vgprCount, DEFAULT_REGISTERS),
      ".wavefront_size": waveSizeOf(spec),
      ...kernel.metadata,
    };
  });
  return encode({
    "amdhsa.kernels": kernels,
    "amdhsa.target": targetOf(flagsOfSpec(spec)),
    "amdhsa.version": [1, spec.version === 4 ? 1 : 2],
  }, { ignoreUndefined: true });
}

/** How a descriptor counts registers: in blocks, less one. */
function blocks(count: number | null | undefined, size: number): number {
  return Math.max(1, Math.ceil((count ?? DEFAULT_REGISTERS) / size)) - 1;
}

function resourcesOf(spec: ObjectSpec, kernel: KernelSpec): { rsrc1: number; rsrc3: number } {
  const { sgprCount, vgprCount } = kernel;
  const processor = processorOfSpec(spec), granule = vgprGranule(processor, waveSizeOf(spec));
  const rsrc1 = KEEPS_DENORMALS + blocks(vgprCount, granule);
  if (generationOf(processor) >= 10) return { rsrc1: rsrc1 + ORDERED_AND_FAIR, rsrc3: 0 };
  const rsrc3 = hasUnifiedVgprs(processor) ? blocks(accumOffsetOf(kernel), ACCUM_GRANULE) : 0;
  return { rsrc1: rsrc1 + IEEE_AND_CLAMP + (blocks(sgprCount, SGPR_GRANULE) << 6), rsrc3 };
}

export function writeDescriptor(out: Output, spec: ObjectSpec, kernel: KernelSpec, entryOffset: number): void {
  const waveSize = waveSizeOf(spec);
  const { scratchBytes = 0, usesDynamicStack = false, preloadCount = 0 } = kernel;
  const resources = resourcesOf(spec, kernel);
  const {
    rsrc1 = resources.rsrc1,
    rsrc2 = USUAL_INPUTS + (preloadCount << 1) | Number(scratchBytes > 0 || usesDynamicStack),
    rsrc3 = resources.rsrc3,
    properties = 1 << 3 | Number(waveSize === 32) << 10 | Number(usesDynamicStack) << 11,
    kernargPreload = preloadCount,
  } = kernel.descriptor ?? {};
  out.put(4, kernel.ldsBytes ?? 0, scratchBytes, argumentsOf(kernel).size, 0).put(8, entryOffset).copy(20);
  out.put(4, rsrc3, rsrc1, rsrc2).put(2, properties, kernargPreload).copy(4);
}
