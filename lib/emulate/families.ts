/**
 * The processors that can be emulated.
 *
 * @module
 */

import type { FeatureSetting } from "../object/processor.ts";
import { cdnaFamily } from "./cdna/family.ts";
import { VARIANTS } from "./cdna/variant.ts";
import type { Family } from "./family.ts";
import { GFX1250 } from "./gfx1250/family.ts";
import { RDNA4 } from "./rdna4/family.ts";

const FAMILIES: ReadonlyMap<string, Family> = new Map([
  ["gfx1250", GFX1250],
  ["gfx1250-strict", GFX1250],
  ["gfx12-5-generic", GFX1250],
  ["gfx1200", RDNA4],
  ["gfx1201", RDNA4],
  ["gfx12-generic", RDNA4],
]);

export const EMULATED_PROCESSORS: readonly string[] = [...FAMILIES.keys(), ...VARIANTS.keys()];

export function familyOf(processor: string, sramecc: FeatureSetting = "any"): Family | undefined {
  return FAMILIES.get(processor) ?? cdnaFamily(processor, sramecc !== "off");
}
