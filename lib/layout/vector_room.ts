/**
 * How many vector registers a kernel has and may get, and what its descriptor must then say.
 *
 * Where VGPRs and AGPRs share a file, new VGPRs push the AGPRs up, which changes no instruction. Only code that may
 * reach a register by both names must keep its division.
 *
 * @module
 */

import { mayAlias, type VectorExtent, vectorExtent } from "../analysis/agprs.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { owners } from "../analysis/owners.ts";
import { BANK_SIZE } from "../isa/registers.ts";
import { alignUp } from "../object/elf.ts";
import { ACCUM_GRANULE } from "../object/processor.ts";
import type { Kernel, KernelChanges } from "../object/types.ts";
import { cached, entryOf } from "../support/cached.ts";

/** Counts of registers, each from the first of its kind. Any use of VGPRs up to `ceiling` leaves `agprCeiling` whole. */
export interface VectorRoom {
  /** The VGPRs that its metadata counts. */
  readonly declared: number;
  readonly allocated: number;
  readonly ceiling: number;
  readonly agprCeiling: number;
  /** Where a0 is, if the offset must stay; and how many registers of each kind the code then uses. */
  readonly overlap?: { readonly accumOffset: number; readonly vgprEnd: number; readonly agprEnd: number };
  /** What gives it so many registers of each kind, and all that it had. */
  covering(vgprs: number, agprs: number): KernelChanges;
}

const functionsByKernel = cached((decoded: DecodedObject) => {
  const functions = new Map<Kernel, CodeFunction[]>();
  for (const code of decoded.program.graph.functions) {
    for (const kernel of owners(decoded).of(code)) entryOf(functions, kernel, () => []).push(code);
  }
  return functions;
});

/** `claimedAgprs` are those that passes keep values in. */
export function vectorRoom(decoded: DecodedObject, kernel: Kernel, claimedAgprs: number): VectorRoom {
  const { program } = decoded;
  const { allocatedVgprs: allocated, accumOffset } = kernel.descriptor;
  const ceiling = program.target.limits(kernel).vgprCeiling;
  const declared = Math.min(allocated, kernel.vgprCount ?? Infinity);
  if (accumOffset === undefined) {
    const covering = (vgprCount: number): KernelChanges => vgprCount > declared ? { vgprCount } : {};
    return { declared, allocated, ceiling, agprCeiling: 0, covering };
  }
  const functions = functionsByKernel(decoded).get(kernel)!;
  const file = { allocated, declared, ceiling, accumOffset };
  const named = vectorExtent(program, functions);
  const unseenAgprs = functions.every(({ isSelfContained }) => isSelfContained) ? 0 : agprsSetAside(file);
  const extent = { ...named, agprEnd: Math.max(named.agprEnd, unseenAgprs) };
  if (!mayAlias(extent, accumOffset)) return movableRoom(file, extent, claimedAgprs);
  const [{ isSelfContained, kernels }] = functions;
  // The analyses know of the overlap only within one function, and for one offset.
  const isExact = isSelfContained && kernels.every(({ descriptor }) => descriptor.accumOffset === accumOffset);
  return fixedRoom(file, extent, isExact);
}

/** A kernel's whole file, as its descriptor and metadata have it. */
interface SharedFile {
  readonly allocated: number;
  readonly declared: number;
  readonly ceiling: number;
  readonly accumOffset: number;
}

/** A callee in another object may use all of these. Up to four registers above the offset may be mere rounding. */
function agprsSetAside({ allocated, declared, accumOffset }: SharedFile): number {
  return declared > accumOffset || allocated - accumOffset > ACCUM_GRANULE ? allocated - accumOffset : 0;
}

function movableRoom(file: SharedFile, extent: VectorExtent, claimedAgprs: number): VectorRoom {
  const { accumOffset } = file;
  const vgprEnd = extent.isIndexed ? file.allocated : Math.min(extent.vgprEnd, file.allocated);
  const agprEnd = Math.min(extent.agprEnd, Math.max(0, file.allocated - accumOffset));
  const allocated = Math.min(BANK_SIZE, file.allocated, Math.max(accumOffset, vgprEnd));
  const spare = file.ceiling - alignUp(Math.max(agprEnd, claimedAgprs), ACCUM_GRANULE);
  const ceiling = Math.max(allocated, Math.min(BANK_SIZE, spare));
  return {
    declared: Math.min(allocated, Math.max(file.declared, vgprEnd)),
    allocated,
    ceiling,
    agprCeiling: vgprEnd > BANK_SIZE ? 0 : Math.min(BANK_SIZE, file.ceiling - alignUp(ceiling, ACCUM_GRANULE)),
    covering(vgprs, agprs) {
      const mustClear = vgprs > accumOffset || agprs > 0 ? Math.min(BANK_SIZE, Math.max(vgprs, vgprEnd)) : 0;
      const offset = Math.max(accumOffset, alignUp(mustClear, ACCUM_GRANULE));
      return changesFor(file, { vgprEnd, agprEnd }, offset, vgprs, agprs);
    },
  };
}

function fixedRoom(file: SharedFile, extent: VectorExtent, isExact: boolean): VectorRoom {
  const { accumOffset } = file;
  // A v-name above the offset is lent only where the source shows that it works.
  const most = isExact && extent.vgprEnd > accumOffset ? BANK_SIZE : accumOffset;
  const allocated = Math.min(most, file.allocated);
  const used = {
    vgprEnd: Math.min(extent.vgprEnd, file.allocated),
    agprEnd: Math.min(extent.agprEnd, Math.max(0, file.allocated - accumOffset)),
  };
  return {
    declared: allocated,
    allocated,
    ceiling: Math.min(most, file.ceiling),
    agprCeiling: isExact ? Math.min(BANK_SIZE, file.ceiling - accumOffset) : 0,
    overlap: { accumOffset, ...used },
    covering: (vgprs, agprs) => changesFor(file, used, accumOffset, vgprs, agprs),
  };
}

function changesFor(
  file: SharedFile,
  { vgprEnd, agprEnd }: Omit<VectorExtent, "isIndexed">,
  accumOffset: number,
  vgprs: number,
  agprs: number,
): KernelChanges {
  const totalFor = (vgprs: number, agprs: number): number => Math.max(vgprs, agprs > 0 ? accumOffset + agprs : 0);
  const isMoved = accumOffset !== file.accumOffset;
  return {
    ...isMoved && { accumOffset },
    ...agprs > agprEnd && { agprCount: agprs },
    ...(isMoved || totalFor(vgprs, agprs) > file.declared) &&
      { vgprCount: totalFor(Math.max(vgprs, vgprEnd), Math.max(agprs, agprEnd)) },
  };
}
