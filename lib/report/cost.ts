/**
 * What the rewrites of a run cost together, in figures and in words.
 *
 * @module
 */

import { type Place, placeName } from "../container/place.ts";
import type { KernelCost, OldAndNew, RewriteCost } from "../rewrite/cost.ts";
import { demangle } from "../support/demangle.ts";
import { counted } from "../support/text.ts";

export interface PlacedKernelCost extends KernelCost, Place {}

/** Of the objects that changed. */
export interface TotalCost {
  readonly objects: number;
  /** How many of them have no figures but their size, as in a report of release 0.1. */
  readonly unmeasured: number;
  readonly instructions: OldAndNew;
  readonly loopInstructions: OldAndNew;
  /** Of the objects, apart from their containers. */
  readonly objectBytes: OldAndNew;
  /** Of the files that hold them, where that is known. */
  readonly fileBytes: OldAndNew;
  /** Those whose resources changed. */
  readonly kernels: readonly PlacedKernelCost[];
}

/** One object that changed. */
export interface Costed extends Place {
  readonly sourceSize?: number;
  readonly outputSize?: number;
  readonly cost?: RewriteCost;
}

const NOTHING: OldAndNew = { old: 0, new: 0 };
const RESOURCES = { sgprs: "SGPRs", vgprs: "VGPRs", scratchBytes: "bytes of scratch memory" } as const;

function sum(a: OldAndNew, b: OldAndNew = NOTHING): OldAndNew {
  return { old: a.old + b.old, new: a.new + b.new };
}

export class CostTotals implements TotalCost {
  objects = 0;
  unmeasured = 0;
  instructions: OldAndNew = NOTHING;
  loopInstructions: OldAndNew = NOTHING;
  objectBytes: OldAndNew = NOTHING;
  fileBytes: OldAndNew = NOTHING;
  readonly kernels: PlacedKernelCost[] = [];

  addObject({ path, member, sourceSize = 0, outputSize = 0, cost }: Costed): void {
    this.objects++;
    if (cost === undefined) this.unmeasured++;
    this.instructions = sum(this.instructions, cost?.instructions);
    this.loopInstructions = sum(this.loopInstructions, cost?.loopInstructions);
    this.objectBytes = sum(this.objectBytes, { old: sourceSize, new: outputSize });
    for (const kernel of cost?.kernels ?? []) this.kernels.push({ path, member, ...kernel });
  }

  addFile(bytes: OldAndNew | undefined): void {
    this.fileBytes = sum(this.fileBytes, bytes);
  }
}

/** `+1,200 instructions (+3.1%)`. */
export function describeGrowth({ old, new: now }: OldAndNew, unit: string): string {
  const sign = now < old ? "-" : "+";
  const change = Math.abs(now - old);
  const share = old === 0 || change === 0 ? "" : ` (${sign}${(100 * change / old).toFixed(1)}%)`;
  // `toLocaleString` would load the locale's data, which takes longer than a small rewrite.
  const figure = String(change).replace(/\B(?=(\d{3})+$)/g, ",");
  return `${sign}${figure} ${change === 1 ? unit : `${unit}s`}${share}`;
}

/** A heading and a figure for each kind of cost. Not yet escaped. */
export function costRows(cost: TotalCost): [string, string][] {
  const { objects, unmeasured, instructions, loopInstructions, objectBytes, fileBytes, kernels } = cost;
  const size: [string, string] = fileBytes.old > 0 && unmeasured === 0
    ? ["File size", describeGrowth(fileBytes, "byte")]
    : ["Object size", describeGrowth(objectBytes, "byte")];
  const gap: [string, string][] = unmeasured === 0
    ? []
    : [["Not measured", `the instructions, registers and occupancy of ${counted(unmeasured, "object")}`]];
  if (unmeasured === objects) return [size, ...gap];
  const registers = Object.entries(RESOURCES).flatMap(([key, unit]) => {
    const rises = kernels.flatMap((kernel) => kernel[key as keyof typeof RESOURCES] ?? [])
      .map((count) => count.new - count.old);
    const most = rises.reduce((a, b) => Math.max(a, b), 0);
    return rises.length === 0 ? [] : `more ${unit} in ${counted(rises.length, "kernel")} (at most +${most})`;
  });
  const slowed = lostOccupancy(cost).length;
  return [
    ["In loops", describeGrowth(loopInstructions, "instruction")],
    ["In all", describeGrowth(instructions, "instruction")],
    size,
    ["Registers", registers.join(", ") || "no kernel has more"],
    ["Occupancy", slowed === 0 ? "no kernel lost any" : `lower in ${counted(slowed, "kernel")}`],
    ...gap,
  ];
}

/** The kernels that lost the largest share come first. */
export function lostOccupancy({ kernels }: TotalCost): PlacedKernelCost[] {
  const kept = ({ occupancy }: KernelCost): number => occupancy === undefined ? 1 : occupancy.new / occupancy.old;
  return kernels.filter((kernel) => kept(kernel) < 1).sort((a, b) => kept(a) - kept(b));
}

/** `lib.so(0/...): gemm: 8 -> 7 waves per SIMD, 128 -> 130 VGPRs`. Not yet escaped. */
export function describeKernelCost(kernel: PlacedKernelCost): string {
  const changes = Object.entries({ occupancy: "waves per SIMD", ...RESOURCES }).flatMap(([key, unit]) => {
    const count = kernel[key as keyof typeof RESOURCES | "occupancy"];
    return count === undefined ? [] : `${count.old} -> ${count.new} ${unit}`;
  });
  return `${placeName(kernel)}: ${demangle(kernel.name)}: ${changes.join(", ")}`;
}
