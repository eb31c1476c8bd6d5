/**
 * The processors that hotswap can rewrite.
 *
 * @module
 */

import type { CodeObject, Kernel } from "../object/types.ts";
import { entryOf } from "../support/cached.ts";
import { demangle } from "../support/demangle.ts";
import { InputError } from "../support/errors.ts";
import { printable, unsupportedProcessor } from "../support/text.ts";
import { cdnaTarget } from "./cdna/target.ts";
import { gfx1250Target } from "./gfx1250/target.ts";
import { type Occupancy, occupancyOf } from "./occupancy.ts";
import { rdna4Target } from "./rdna4/target.ts";
import type { Target } from "./target.ts";

type WaveSize = 32 | 64;

interface Family {
  readonly waveSizes: readonly WaveSize[];
  make(processor: string, waveSize: WaveSize): Target;
}

const GFX1250: Family = { waveSizes: [32], make: gfx1250Target };
const RDNA4: Family = { waveSizes: [32, 64], make: rdna4Target };
const CDNA: Family = { waveSizes: [64], make: cdnaTarget };

const FAMILIES: ReadonlyMap<string, Family> = new Map([
  ["gfx1250", GFX1250],
  ["gfx1250-strict", GFX1250],
  ["gfx12-5-generic", GFX1250],
  ["gfx1200", RDNA4],
  ["gfx1201", RDNA4],
  ["gfx12-generic", RDNA4],
  ["gfx90a", CDNA],
  ["gfx942", CDNA],
  ["gfx950", CDNA],
  ["gfx9-4-generic", CDNA],
]);

export const PROCESSORS: readonly string[] = [...FAMILIES.keys()];
/** The one that a recipe is for, unless it says otherwise. */
export const DEFAULT_PROCESSOR: string = PROCESSORS[0];

const targets = new Map<string, Target>();

/** A processor in each of its wave sizes; none if it is not supported. */
export function targetsOf(processor: string): Target[] {
  return FAMILIES.get(processor)?.waveSizes.map((waveSize) => findTarget(processor, waveSize)!) ?? [];
}

/** Equal questions get the same object. */
export function findTarget(processor: string, waveSize: WaveSize): Target | undefined {
  const family = FAMILIES.get(processor);
  if (!family?.waveSizes.includes(waveSize)) return undefined;
  return entryOf(targets, `${processor} ${waveSize}`, () => family.make(processor, waveSize));
}

/** Undefined if hotswap does not know the processor. */
export function kernelOccupancy({ processor }: CodeObject, kernel: Kernel): Occupancy | undefined {
  const target = findTarget(processor, kernel.descriptor.waveSize);
  return target && occupancyOf(target.computeUnit(kernel), kernel, target.limits(kernel).hasDynamicVgprs);
}

/**
 * The target for one kernel, or for all the code of an object.
 *
 * @throws {InputError} If hotswap has none, or if the object's kernels have not all the same.
 */
export function targetFor(object: CodeObject, kernel?: Kernel): Target {
  const { processor, codeSections } = object;
  const family = FAMILIES.get(processor);
  if (family === undefined) {
    throw new InputError(unsupportedProcessor(processor, PROCESSORS));
  }
  const kernels = kernel === undefined ? object.kernels : [kernel];
  if (kernels.length === 0 && codeSections.length > 0 && family.waveSizes.length > 1) {
    throw new InputError("Cannot decode the object: it has no kernel to tell its wave size");
  }
  const waveSize = family.waveSizes.find((size) => size === kernels[0]?.descriptor.waveSize) ?? family.waveSizes[0];
  const other = kernels.find(({ descriptor }) => descriptor.waveSize !== waveSize);
  if (other !== undefined) {
    const rest = family.waveSizes.length > 1
      ? `${
        printable(demangle(kernels[0].name))
      } is wave${waveSize}. Link the kernels of each wave size into an object of their own`
      : `${processor} is wave${waveSize} only`;
    throw new InputError(
      `Cannot decode ${printable(demangle(other.name))}: it is wave${other.descriptor.waveSize}, and ${rest}`,
    );
  }
  return findTarget(processor, waveSize)!;
}
